use std::fs::{self, File};
use std::io::Write as _;
use std::ops::Range;

use larkrein_core::ports::{AuditRecord, Store, Write};
use larkrein_store::{SledStore, read_audit};

use crate::support::{copy_of, files_under, fresh, record};

fn records(numbers: Range<u64>) -> Vec<AuditRecord> {
    numbers.map(record).collect()
}

async fn append(store: &SledStore, records: &[AuditRecord]) {
    for batch in records.chunks(100) {
        store.commit(batch.iter().cloned().map(Write::Audit).collect()).await.unwrap();
    }
}

#[tokio::test]
async fn the_newest_records_can_be_read_while_the_store_is_open() {
    let (state, store) = fresh();
    assert_eq!(read_audit(state.path(), 5).unwrap(), []);
    append(&store, &records(0..1000)).await;
    store.load().await.unwrap();
    append(&store, &records(1000..2000)).await;
    for (count, expected) in [(0, 0..0), (3, 1997..2000), (1500, 500..2000), (usize::MAX, 0..2000)]
    {
        assert_eq!(read_audit(state.path(), count).unwrap(), records(expected));
    }
}

#[tokio::test]
async fn lines_that_a_power_cut_tore_come_back_once() {
    let (before, store) = fresh();
    append(&store, &records(0..10)).await;
    let state = copy_of(before.path());
    let path = state.path().join("audit/000000.jsonl");
    let whole = fs::read(&path).unwrap();
    fs::write(&path, [&whole[..whole.len() / 2 + 7], &[0; 20]].concat()).unwrap();
    assert_eq!(read_audit(state.path(), 99).unwrap(), records(0..5));

    append(&SledStore::open(state.path()).unwrap(), &records(10..11)).await;
    assert_eq!(read_audit(state.path(), 99).unwrap(), records(0..11));
}

#[tokio::test]
async fn a_commit_stands_if_its_line_cannot_be_copied_but_the_next_is_refused() {
    let (state, store) = fresh();
    store.load().await.unwrap();
    let obstacle = state.path().join("audit/000000.jsonl");
    fs::create_dir(&obstacle).unwrap();
    append(&store, &records(0..1)).await;
    assert!(store.commit(vec![Write::Audit(record(1))]).await.is_err());

    fs::remove_dir(obstacle).unwrap();
    store.load().await.unwrap();
    assert_eq!(read_audit(state.path(), 99).unwrap(), records(0..1));
}

#[tokio::test]
async fn a_full_file_starts_the_next_and_drops_the_oldest() {
    let (state, store) = fresh();
    let path = |number: u64| state.path().join(format!("audit/{number:06}.jsonl"));
    fs::create_dir(state.path().join("audit")).unwrap();
    for number in 0..8 {
        File::create(path(number)).unwrap().write_all(b"\n").unwrap();
    }
    fs::write(path(7), vec![b'\n'; (4 << 20) - 250]).unwrap();

    append(&store, &records(0..5)).await;
    let mut files = files_under(&state.path().join("audit"));
    files.sort();
    assert_eq!(files, Vec::from_iter((1..9).map(path)));
    assert_eq!(fs::read_to_string(path(8)).unwrap().lines().count(), 3);
    assert_eq!(read_audit(state.path(), 5).unwrap(), records(0..5));
}
