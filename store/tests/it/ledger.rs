//! The contract of the `Ledger` port, and what is particular to the one on sled.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use larkrein_contract::ledger::{DAY_MS, chain, check, check_trail, noted, verified};
use larkrein_core::Timestamp;
use larkrein_core::guard::{Entry, Ledger};
use larkrein_store::SledLedger;
use tempfile::TempDir;

async fn open(folder: &Path) -> SledLedger {
    SledLedger::open(folder, chain(1)).await.unwrap()
}

#[tokio::test]
async fn sled_reads_its_trail_by_pages() {
    let folder = TempDir::new().unwrap();
    check_trail(Arc::new(open(folder.path()).await)).await;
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
