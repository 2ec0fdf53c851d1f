//! The contract of the `Ledger` port, and what is particular to the one on sled.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use larkrein_core::Timestamp;
use larkrein_core::guard::{
    Chain, Change, Commit, Edit, Entry, Keyring, Ledger, TraceId, TrailQuery, Verifier,
};
use larkrein_store::SledLedger;
use tempfile::TempDir;
use tokio::task::JoinSet;

pub(crate) const DAY_MS: u64 = 24 * 3600 * 1000;

pub(crate) fn chain(master: u8) -> Chain {
    Chain::new(&Keyring::new([master; 32]))
}

async fn open(folder: &Path) -> SledLedger {
    SledLedger::open(folder, chain(1)).await.unwrap()
}

pub(crate) fn put(
    key: &str,
    expected: Option<u64>,
    value: &[u8],
    lapses_at: Option<u64>,
) -> Change {
    let (value, lapses_at) = (value.to_vec().into(), lapses_at.map(Timestamp::from_millis));
    Change { key: key.into(), expected, edit: Edit::Put { value, lapses_at, erasable: false } }
}

pub(crate) fn noted(changes: Vec<Change>, at: u64) -> Commit {
    Commit {
        changes,
        audit: vec![Entry { at: Timestamp::from_millis(at), ..Entry::default() }],
        is_new_work: false,
    }
}

pub(crate) async fn verified(ledger: &dyn Ledger) -> Result<u64, String> {
    let mut verifier = Verifier::new(chain(1), ledger.head().await.unwrap(), None);
    let mut pages = TrailQuery::default().pages(ledger);
    while let Some(page) = pages.next().await.unwrap() {
        page.lines.iter().try_for_each(|line| verifier.line(line))?;
    }
    verifier.finish()
}

/// How every ledger's trail must be read, starting empty.
pub(crate) async fn trail_contract(ledger: Arc<dyn Ledger>) {
    let (day, trace) = (|n: u64| Timestamp::from_millis(n * DAY_MS), |n| TraceId::new([n; 16]));
    for seq in 1..=12 {
        let entry = Entry {
            at: day(seq / 2),
            trace: Some(trace(seq as u8 % 3)),
            call: format!("call{seq}"),
            // Long enough to fill a page, and naming a trace that it does not belong to.
            note: trace(1).as_str().repeat(if seq % 4 == 0 { 20_000 } else { 1 }),
            ..Entry::default()
        };
        assert!(ledger.commit(Commit { audit: vec![entry], ..Commit::default() }).await.unwrap());
    }
    let all = TrailQuery::default;
    for (query, forwards, backwards) in [
        (all(), Vec::from_iter(1..=12), None),
        (TrailQuery { from: Some(9), ..all() }, vec![9, 10, 11, 12], Some(Vec::from_iter(1..=9))),
        (TrailQuery { since: Some(day(2)), before: Some(day(4)), ..all() }, vec![4, 5, 6, 7], None),
        (TrailQuery::of_trace(&trace(1)), vec![1, 4, 7, 10], None),
        (TrailQuery { ids: ["call1".into(), "call5".into()].into(), ..all() }, vec![1, 5], None),
        (TrailQuery { since: Some(day(7)), ..all() }, vec![], None),
    ] {
        let backwards = backwards.as_ref().unwrap_or(&forwards).iter().rev().copied().collect();
        for (newest_first, expected) in [(false, &forwards), (true, &backwards)] {
            for limit in [1, 5, 1000] {
                let query = TrailQuery { newest_first, limit, ..query.clone() };
                let (mut pages, mut found) = (query.clone().pages(&*ledger), Vec::new());
                while let Some(page) = pages.next().await.unwrap() {
                    assert!(page.lines.len() <= limit && page.lines.concat().len() < 1_500_000);
                    found.extend(page.entries().map(|entry| entry.seq));
                }
                assert_eq!(found, *expected, "{query:?}");
            }
        }
    }
    assert_eq!(verified(&*ledger).await, Ok(12));
}

#[tokio::test]
async fn sled_reads_its_trail_by_pages() {
    let folder = TempDir::new().unwrap();
    trail_contract(Arc::new(open(folder.path()).await)).await;
}

/// What every ledger must do, starting empty.
pub(crate) async fn contract(ledger: Arc<dyn Ledger>) {
    let commit = async |changes| ledger.commit(noted(changes, 1)).await.unwrap();
    let version = async |key| ledger.get(key).await.unwrap().map(|record| record.version);
    let changed = ledger.changed("a/");
    assert!(
        commit(vec![
            put("a/1", None, b"x", None),
            put("a/2", None, &[7; 100_000], Some(50)),
            put("b", None, b"", None)
        ])
        .await
    );
    changed.await;
    let listed = ledger.list("a/").await.unwrap();
    assert_eq!(
        listed.iter().map(|(key, it)| (&**key, it.value.len())).collect::<Vec<_>>(),
        [("a/1", 1), ("a/2", 100_000)]
    );

    let first = version("a/1").await;
    assert!(
        !commit(vec![
            put("c", None, b"", None),
            Change { key: "a/1".into(), expected: None, edit: Edit::Keep }
        ])
        .await
    );
    assert_eq!((version("c").await, ledger.head().await.unwrap().seq), (None, 1), "all or nothing");
    assert!(commit(vec![Change { key: "a/1".into(), expected: first, edit: Edit::Delete }]).await);
    assert!(commit(vec![put("a/1", None, b"x", None)]).await);
    assert!(!commit(vec![put("a/1", first, b"stale", None)]).await, "a version never returns");

    let current = version("b").await;
    let race = |ledger: Arc<dyn Ledger>| async move {
        ledger.commit(noted(vec![put("b", current, b"won", None)], 1)).await
    };
    let racers: JoinSet<_> = (0..20).map(|_| race(ledger.clone())).collect();
    assert_eq!(racers.join_all().await.into_iter().filter(|won| *won == Ok(true)).count(), 1);

    for (now, left) in [(49, 2), (50, 1)] {
        ledger.sweep(Timestamp::from_millis(now), Timestamp::default()).await.unwrap();
        assert_eq!(ledger.list("a/").await.unwrap().len(), left);
    }
    assert_eq!(ledger.head().await.unwrap().seq, 4);
}

#[tokio::test]
async fn sled_keeps_the_contract_and_its_records() {
    let folder = TempDir::new().unwrap();
    let ledger = Arc::new(open(folder.path()).await);
    contract(ledger.clone()).await;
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
