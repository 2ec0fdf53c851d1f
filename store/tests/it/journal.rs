//! What a crash leaves in the journal.

use std::fs;
use std::path::Path;

use larkrein_core::ports::BodyWrite::{Erase, Keep};
use larkrein_core::ports::{Row, Store, StoreError, Write};
use larkrein_store::SledStore;
use tempfile::TempDir;

use crate::support::{copy_of, fresh, holds, put, row, rows, set};

fn journal(state: &TempDir) -> Vec<u8> {
    fs::read(state.path().join("store/journal")).unwrap()
}

fn used(journal: &[u8]) -> usize {
    journal.iter().rposition(|byte| *byte != 0).unwrap() + 1
}

async fn loaded_with(state: &Path, journal: &[u8]) -> (TempDir, Result<Vec<Row>, StoreError>) {
    let copy = copy_of(state);
    fs::write(copy.path().join("store/journal"), journal).unwrap();
    let loaded = SledStore::open(copy.path()).unwrap().load().await;
    (copy, loaded.map(|stored| stored.rows))
}

#[tokio::test]
async fn a_commit_that_was_torn_anywhere_never_happened_and_leaves_no_text() {
    let (state, store) = fresh();
    store.commit(vec![put("k", "1", set("old"))]).await.unwrap();
    let before = copy_of(state.path());
    let earlier = journal(&before);
    store.commit(vec![put("k", "2", set("MARKER and more"))]).await.unwrap();
    // The old body is erased only once the commit is durable.
    let mut whole = journal(&state);
    whole[..used(&earlier)].copy_from_slice(&earlier[..used(&earlier)]);

    assert_eq!(
        loaded_with(before.path(), &whole).await.1,
        Ok(vec![row("k", "2", Some("MARKER and more"))])
    );
    for at in (used(&earlier)..used(&whole)).filter(|at| whole[*at] != 0) {
        let mut torn = whole.clone();
        torn[at] = 0;
        let (after, rows) = loaded_with(before.path(), &torn).await;
        assert_eq!(rows, Ok(vec![row("k", "1", Some("old"))]), "at {at}");
        assert!(!holds(after.path(), "MARKER"));
    }
}

#[tokio::test]
async fn damage_to_an_answered_commit_is_refused() {
    let (state, store) = fresh();
    store.commit(vec![put("k", "1", set("text"))]).await.unwrap();
    store.commit(vec![put("l", "2", Keep)]).await.unwrap();
    let sound = journal(&state);
    for at in (0..used(&sound)).step_by(2) {
        let mut flipped = sound.clone();
        flipped[at] ^= 0x40;
        for damaged in [&flipped, &sound[..at]] {
            match loaded_with(state.path(), damaged).await.1 {
                Err(StoreError::Unusable(text)) if text.contains("damaged") => {}
                other => panic!("at {at}: {other:?}"),
            }
        }
    }
}

#[tokio::test]
async fn a_checkpoint_that_was_cut_short_is_made_again() {
    let (state, store) = fresh();
    store.commit(["a", "b", "c"].map(|key| put(key, "1", Keep)).into()).await.unwrap();
    store.load().await.unwrap();
    let writes = vec![Write::Delete("a".into()), put("b", "2", set("text")), put("c", "2", Keep)];
    store.commit(writes).await.unwrap();
    let killed = copy_of(state.path());
    fs::write(killed.path().join("store/bodies/0"), "te").unwrap();
    let db = sled::open(killed.path().join("store/sled")).unwrap();
    assert!(db.remove("ra").unwrap().is_some() && db.insert("rc", "\x002").unwrap().is_some());
    drop(db);

    let store = SledStore::open(killed.path()).unwrap();
    for _ in 0..2 {
        assert_eq!(rows(&store).await, [row("b", "2", Some("text")), row("c", "2", None)]);
    }
}

#[tokio::test]
async fn frames_that_outlive_their_checkpoint_are_not_applied_again() {
    let (state, store) = fresh();
    store.commit(vec![put("k", "1", set("MARKER"))]).await.unwrap();
    let stale = journal(&state);
    store.commit(vec![put("k", "2", Erase)]).await.unwrap();
    drop(store);
    let (after, rows) = loaded_with(state.path(), &stale).await;
    assert_eq!(rows, Ok(vec![row("k", "2", None)]));
    assert!(!holds(after.path(), "MARKER"));
}

#[tokio::test]
async fn a_body_longer_than_the_journal_is_kept_and_the_journal_shrinks_again() {
    let (state, store) = fresh();
    let long = "长".repeat(1 << 20);
    store.commit(vec![put("k", "", set(&long))]).await.unwrap();
    let killed = copy_of(state.path());
    assert_eq!(rows(&SledStore::open(killed.path()).unwrap()).await, [row("k", "", Some(&long))]);
    store.commit(vec![put("l", "", Keep)]).await.unwrap();
    assert_eq!([&state, &killed].map(|it| journal(it).len()), [512 << 10; 2]);
    assert_eq!(rows(&store).await, [row("k", "", Some(&long)), row("l", "", None)]);
}
