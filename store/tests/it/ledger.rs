//! The contract of the `Ledger` port, and what is particular to the one on sled.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use larkrein_contract::ledger::{DAY_MS, chain, check, check_trail, noted, verified};
use larkrein_core::Timestamp;
use larkrein_core::guard::{Entry, Ledger, TrailQuery};
use larkrein_store::{SledLedger, SledTrail};
use tempfile::TempDir;

use crate::support::{copy_of, files_under, holds};

async fn open(folder: &Path) -> SledLedger {
    SledLedger::open(folder, chain(1)).await.unwrap()
}

#[tokio::test]
async fn sled_reads_its_trail_by_pages() {
    let folder = TempDir::new().unwrap();
    check_trail(Arc::new(open(folder.path()).await)).await;
}

#[tokio::test]
async fn records_are_found_among_many_blocks_and_damaged_lines() {
    let (folder, chain) = (TempDir::new().unwrap(), chain(1));
    let (mut head, mut file) = (chain.start(), Vec::new());
    for seq in 1..=3000 {
        let (at, call) = (Timestamp::from_millis(seq), format!("call {}", seq % 1400));
        let line = chain.append(&mut head, Entry { at, call, ..Entry::default() });
        let line = match seq {
            1401 => line.replace("\":", "\": ").into_bytes(),
            1402 => [&line.as_bytes()[..30], b"\xff\n"].concat(),
            _ => line.into_bytes(),
        };
        file.extend(line.into_iter().chain(*b"\n"));
    }
    fs::create_dir(folder.path().join("trail")).unwrap();
    fs::write(folder.path().join("trail/000000000001.jsonl"), file).unwrap();
    let [since, before] = [1400, 1404].map(|at| Some(Timestamp::from_millis(at)));
    let all = TrailQuery { limit: 2, ..TrailQuery::default() };
    for (query, mut expected) in [
        (TrailQuery { ids: ["call 1".into()].into(), ..all.clone() }, [1, 1401, 2801]),
        (TrailQuery { since, before, ..all }, [1400, 1401, 1403]),
    ] {
        for newest_first in [false, true] {
            let query = TrailQuery { newest_first, ..query.clone() };
            let found = query.entries(&SledTrail::new(folder.path()), 10).await.unwrap();
            assert_eq!(Vec::from_iter(found.iter().map(|entry| entry.seq)), expected);
            expected.reverse();
        }
    }
}

#[tokio::test]
async fn sled_keeps_the_contract_and_its_records() {
    let folder = TempDir::new().unwrap();
    let ledger = Arc::new(open(folder.path()).await);
    check(ledger.clone()).await;
    let before = ledger.list("").await.unwrap();
    drop(ledger);
    assert!(
        SledLedger::open(folder.path(), chain(2))
            .await
            .is_err_and(|it| it.0.contains("another master key"))
    );
    let ledger = open(folder.path()).await;
    assert_eq!((ledger.list("").await.unwrap(), verified(&ledger).await), (before, Ok(4)));
}

#[tokio::test]
async fn records_newer_than_a_restored_store_are_set_aside_whole() {
    let folder = TempDir::new().unwrap();
    open(folder.path()).await.commit(noted(vec![], 1)).await.unwrap();
    let (backup, ledger) = (copy_of(folder.path()), open(folder.path()).await);
    for at in [2, 3, DAY_MS + 4, 2 * DAY_MS + 5] {
        ledger.commit(noted(vec![], at)).await.unwrap();
    }
    drop(ledger);
    let lines = || {
        let files = files_under(folder.path()).into_iter();
        let files = files.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
        let texts: String = files.map(|path| fs::read_to_string(path).unwrap()).collect();
        BTreeSet::from_iter(texts.lines().map(str::to_owned))
    };
    let before = lines();
    fs::remove_dir_all(folder.path().join("store")).unwrap();
    fs::rename(backup.path().join("store"), folder.path().join("store")).unwrap();

    let ledger = open(folder.path()).await;
    assert_eq!((before.len(), lines()), (5, before));
    assert!(folder.path().join("set-aside-2-2.jsonl").exists());
    ledger.commit(noted(vec![], 3 * DAY_MS)).await.unwrap();
    assert_eq!(verified(&ledger).await, Ok(2));
}

#[tokio::test]
async fn lines_of_a_commit_that_never_happened_are_cut_off() {
    let folder = TempDir::new().unwrap();
    let ledger = open(folder.path()).await;
    ledger.commit(noted(vec![], 1)).await.unwrap();
    let orphan = chain(1).append(&mut ledger.head().await.unwrap(), Entry::default());
    drop(ledger);
    let mut file = fs::File::options()
        .append(true)
        .open(folder.path().join("trail/000000000001.jsonl"))
        .unwrap();
    write!(file, "{orphan}\n{{\"seq\":3,").unwrap();
    let ledger = open(folder.path()).await;
    ledger.commit(noted(vec![], 2)).await.unwrap();
    assert_eq!(verified(&ledger).await, Ok(2));
}

#[tokio::test]
async fn lines_that_a_power_cut_took_come_back() {
    let before = TempDir::new().unwrap();
    let ledger = open(before.path()).await;
    for at in [1, DAY_MS + 1, DAY_MS + 2] {
        ledger.commit(noted(vec![], at)).await.unwrap();
    }
    let after = copy_of(before.path());
    assert!(!SledTrail::new(after.path()).is_behind());
    fs::write(after.path().join("trail/000000000002.jsonl"), [0; 100]).unwrap();
    assert!(SledTrail::new(after.path()).is_behind());

    let ledger = open(after.path()).await;
    ledger.commit(noted(vec![], DAY_MS + 3)).await.unwrap();
    assert_eq!(verified(&ledger).await, Ok(4));
}

#[tokio::test]
async fn a_retired_record_leaves_the_folder_even_if_a_crash_keeps_its_file() {
    let folder = TempDir::new().unwrap();
    let ledger = open(folder.path()).await;
    for at in [1, DAY_MS + 1] {
        ledger.commit(noted(vec![], at)).await.unwrap();
    }
    let oldest = folder.path().join("trail/000000000001.jsonl");
    let line = fs::read_to_string(&oldest).unwrap();
    ledger.sweep(Timestamp::default(), Timestamp::from_millis(DAY_MS + 2)).await.unwrap();
    assert!(!holds(folder.path(), &line));

    drop(ledger);
    fs::write(oldest, &line).unwrap();
    assert_eq!(verified(&open(folder.path()).await).await, Ok(1));
    assert!(!holds(folder.path(), &line));
}

#[tokio::test]
async fn retention_drops_old_files_and_any_other_removal_shows() {
    let folder = TempDir::new().unwrap();
    let ledger = open(folder.path()).await;
    for day in 1..=5 {
        ledger.commit(noted(vec![], day * DAY_MS)).await.unwrap();
    }
    ledger.sweep(Timestamp::default(), Timestamp::from_millis(3 * DAY_MS + 1)).await.unwrap();
    assert_eq!(
        (fs::read_dir(folder.path().join("trail")).unwrap().count(), verified(&ledger).await),
        (3, Ok(3))
    );
    fs::remove_file(folder.path().join("trail/000000000003.jsonl")).unwrap();
    assert!(verified(&ledger).await.unwrap_err().contains("record 3 is missing"));
}
