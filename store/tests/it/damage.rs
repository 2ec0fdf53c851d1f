//! A damaged store stops with its cause and a way forward. It never starts empty or behind.

use std::fs;
use std::path::Path;

use larkrein_core::ports::BodyWrite::Keep;
use larkrein_core::ports::{Row, Store, StoreError};
use larkrein_store::SledStore;
use tempfile::TempDir;

use crate::support::{
    child, child_state, copy_of, files_under, fresh, passes, put, row, rows, set,
};

async fn filled() -> (TempDir, Vec<Row>) {
    let (state, store) = fresh();
    let mut rows = vec![row("body", "", Some("text"))];
    store.commit(vec![put("body", "", set("text"))]).await.unwrap();
    for n in 10..50 {
        let (key, value) = (format!("row/{n}"), n.to_string().repeat(50));
        store.commit(vec![put(&key, &value, Keep)]).await.unwrap();
        rows.push(row(&key, &value, None));
    }
    (state, rows)
}

async fn refusal(state: &Path) -> String {
    let store = SledStore::open(state).unwrap();
    // Opening repairs files as sled sees fit, which must not make the damage pass next time.
    assert!(matches!(store.load().await, Err(StoreError::Unusable(_))));
    assert!(store.commit(vec![put("k", "", Keep)]).await.is_err());
    match store.load().await {
        Err(StoreError::Unusable(text)) => text,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn each_missing_or_altered_file_is_named() {
    let (sound, _) = filled().await;
    for (name, contents, cause) in [
        ("sled/db", None, "sled/db is missing"),
        ("sled/db", Some(""), "its database"),
        ("key", None, "key is missing"),
        ("key", Some("short"), "key is garbled"),
        ("key", Some("another key of thirty-two bytes!"), "do not match their checksum"),
        ("format", None, "format is missing"),
        ("format", Some("one\n"), "format is garbled"),
        ("commits", None, "commits is missing"),
        ("commits", Some(""), "commits is garbled"),
        ("journal", None, "journal is missing"),
        ("bodies/0", None, "bodies/0 is missing"),
        ("bodies/0", Some("test"), "bodies/0 has been altered"),
    ] {
        let state = copy_of(sound.path());
        let path = state.path().join("store").join(name);
        contents.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        let text = refusal(state.path()).await;
        assert!(text.contains(cause) && text.contains("move it aside"), "{name}: {text}");
    }
}

#[tokio::test]
async fn a_database_that_rolled_back_is_refused_until_it_is_moved_aside() {
    let (state, _) = filled().await;
    let (earlier, store) = (copy_of(state.path()), state.path().join("store"));
    SledStore::open(state.path()).unwrap().commit(vec![put("k", "", set("new"))]).await.unwrap();
    fs::remove_dir_all(store.join("sled")).unwrap();
    fs::rename(earlier.path().join("store/sled"), store.join("sled")).unwrap();

    let text = refusal(state.path()).await;
    assert!(text.contains("only 41 of the 42 commits"), "{text}");
    assert!(store.join("bodies/1").exists(), "a damaged store keeps its bodies");
    fs::rename(&store, state.path().join("aside")).unwrap();
    assert_eq!(rows(&SledStore::open(state.path()).unwrap()).await, []);
}

#[tokio::test]
async fn a_newer_format_asks_for_an_upgrade() {
    let (state, _) = filled().await;
    let format = state.path().join("store/format");
    assert_eq!(fs::read_to_string(&format).unwrap(), "2\n");
    fs::write(format, "3\n").unwrap();
    let text = refusal(state.path()).await;
    assert!(text.contains("format 3") && text.contains("Upgrade"), "{text}");
}

#[tokio::test]
async fn flipped_and_cut_files_load_whole_or_not_at_all_and_print_no_panic() {
    if child_state().is_none() {
        return passes(child(&[], Path::new("unused")));
    }
    let (sound, expected) = filled().await;
    let mut refused = 0;
    // Once reopened, sled reads through a snapshot, and fails in other ways.
    for _ in 0..2 {
        for file in files_under(&sound.path().join("store/sled")) {
            let bytes = fs::read(&file).unwrap();
            let used = bytes.iter().rposition(|&byte| byte != 0).unwrap();
            let tries = if file.ends_with("db") { 24 } else { 3 };
            for at in (0..tries).map(|n| used * n / tries) {
                let mut flipped = bytes.clone();
                flipped[at] ^= 0x40;
                for damaged in [&flipped, &bytes[..at]] {
                    let state = copy_of(sound.path());
                    let name = file.strip_prefix(sound.path()).unwrap();
                    fs::write(state.path().join(name), damaged).unwrap();
                    match SledStore::open(state.path()).unwrap().load().await {
                        Ok(stored) => assert_eq!(stored.rows, expected),
                        Err(StoreError::Unusable(text)) if text.contains("damaged") => refused += 1,
                        Err(error) => panic!("{name:?} at {at}: {error}"),
                    }
                }
            }
        }
        assert_eq!(rows(&SledStore::open(sound.path()).unwrap()).await, expected);
    }
    assert!(refused > 48, "{refused}");
}
