//! What is in the state folder, and who may have it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use larkrein_core::ports::BodyWrite::{Erase, Keep};
use larkrein_core::ports::{KEY_LIMIT_BYTES, Store, StoreError, VALUE_LIMIT_BYTES, Write};
use larkrein_store::{SledStore, read_stored};
use tempfile::TempDir;

use crate::support::{files_under, fresh, holds, put, record, row, rows, set, wait_until};

#[tokio::test]
async fn a_dropped_body_is_zeroed_and_leaves_the_state_folder() {
    let (state, store) = fresh();
    let (bodies, elsewhere) = (state.path().join("store/bodies"), TempDir::new().unwrap());
    for dropping in [put("k", "", Erase), Write::Delete("k".into()), put("k", "", set("other"))] {
        store.commit(vec![put("k", "", set("MARKER"))]).await.unwrap();
        assert!(holds(state.path(), "MARKER"));
        store.commit(vec![dropping.clone()]).await.unwrap();
        assert!(!holds(state.path(), "MARKER"), "while it is in the journal");

        store.commit(vec![put("k", "", set("MARKER"))]).await.unwrap();
        store.load().await.unwrap();
        // A second name for the file shows what became of its blocks.
        let link = elsewhere.path().join("link");
        let file = files_under(&bodies).pop().unwrap();
        fs::hard_link(&file, &link).unwrap();

        store.commit(vec![dropping]).await.unwrap();
        wait_until(|| !file.exists());
        assert!(!holds(state.path(), "MARKER"));
        assert_eq!(fs::read(&link).unwrap(), [0; 6]);
        fs::remove_file(link).unwrap();
    }
}

#[tokio::test]
async fn loading_erases_a_body_that_has_no_row() {
    let (state, store) = fresh();
    store.commit(vec![put("k", "", set("kept"))]).await.unwrap();
    fs::write(state.path().join("store/bodies/41"), "MARKER").unwrap();
    assert_eq!(rows(&store).await, [row("k", "", Some("kept"))]);
    assert!(!holds(state.path(), "MARKER"));
}

#[tokio::test]
async fn rows_at_the_limit_never_reach_sleds_unsynced_blobs() {
    let (state, store) = fresh();
    let value = "v".repeat(VALUE_LIMIT_BYTES);
    for (round, size) in [300, 1, 7, 300].into_iter().enumerate() {
        let key = |n: usize| format!("{:0KEY_LIMIT_BYTES$}", (n * 7919 + round) % 1000);
        let writes: Vec<_> = (0..300).map(|n| put(&key(n), &value, Keep)).collect();
        for batch in writes.chunks(size) {
            store.commit(batch.to_vec()).await.unwrap();
            assert_eq!(fs::read_dir(state.path().join("store/sled/blobs")).unwrap().count(), 0);
        }
    }
}

#[tokio::test]
async fn everything_is_private() {
    let parent = TempDir::new().unwrap();
    let state = parent.path().join("state");
    let store = SledStore::open(&state).unwrap();
    store.commit(vec![put("k", "", set("body")), Write::Audit(record(1))]).await.unwrap();
    store.load().await.unwrap();
    let mode = |name| fs::metadata(state.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "store", "store/bodies", "store/sled", "audit"].map(mode), [0o700; 5]);
    let files =
        ["store/key", "store/journal", "store/bodies/0", "store/sled/db", "audit/000000.jsonl"];
    assert_eq!(files.map(mode), [0o600; 5]);
}

#[tokio::test]
async fn each_store_has_its_own_key() {
    let ((_a, first), (_b, second)) = (fresh(), fresh());
    let (first, second) = (first.load().await.unwrap(), second.load().await.unwrap());
    assert_ne!(first.key.digest("test", ""), second.key.digest("test", ""));
}

#[tokio::test]
async fn a_second_opener_is_refused_and_told_the_first() {
    let (state, store) = fresh();
    store.commit(vec![put("k", "1", Keep)]).await.unwrap();
    let Err(StoreError::Unusable(text)) = SledStore::open(state.path()) else { panic!() };
    assert!(text.contains(&format!("(process {})", std::process::id())), "{text}");

    drop(store);
    assert_eq!(read_stored(state.path()).await.unwrap().unwrap().rows, [row("k", "1", None)]);
}

#[tokio::test]
async fn reading_makes_no_store() {
    let state = TempDir::new().unwrap();
    assert!(read_stored(state.path()).await.unwrap().is_none());
    assert_eq!(fs::read_dir(state.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_store_that_was_half_made_is_made_again() {
    let (state, store) = fresh();
    fs::create_dir_all(state.path().join("store.new/sled")).unwrap();
    fs::write(state.path().join("store.new/sled/conf"), "half of a file").unwrap();
    assert_eq!(rows(&store).await, []);
}

#[tokio::test]
async fn an_opening_that_was_cut_short_does_no_harm() {
    let (state, store) = fresh();
    store.commit(vec![put("k", "1", Keep)]).await.unwrap();
    fs::write(state.path().join("store/sled/snap.00000000000FFFFF.generating"), "").unwrap();
    assert_eq!(rows(&store).await, [row("k", "1", None)]);
}

#[test]
fn a_state_folder_that_is_a_file_is_refused_with_the_fix() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let Err(StoreError::Unusable(text)) = SledStore::open(file.path()) else { panic!() };
    assert!(text.contains("choose another state_dir"), "{text}");
}
