//! A full disk answers no commit, and the store goes on once there is room.

use std::fs;
use std::path::Path;
use std::process::Command;

use larkrein_core::ports::BodyWrite::Keep;
use larkrein_core::ports::{Store, StoreError};
use larkrein_store::SledStore;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;

use crate::support::{child, child_state, files_under, passes, put, row, rows, set};

#[tokio::test]
async fn the_store_outlasts_a_limit_on_file_size() {
    let Some(state) = child_state() else {
        let state = TempDir::new().unwrap();
        return passes(child(&["sh", "-c", r#"trap '' XFSZ; exec "$@""#, "sh"], state.path()));
    };
    let usual = getrlimit(Resource::Fsize);
    let set_limit = |current| setrlimit(Resource::Fsize, Rlimit { current, ..usual }).unwrap();
    check(&state, || set_limit(Some(64)), || set_limit(usual.current)).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "mounts a small tmpfs: cargo xtask test"]
async fn the_store_outlasts_a_full_disk() {
    let Some(disk) = child_state() else {
        let disk = TempDir::new().unwrap();
        let mount = r#"mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@""#;
        let wrapper = ["unshare", "-rm", "sh", "-c", mount, disk.path().to_str().unwrap()];
        if !Command::new("env").args(wrapper).arg("true").status().unwrap().success() {
            return eprintln!("skipped: this system does not let the test mount a tmpfs");
        }
        return passes(child(&wrapper, disk.path()));
    };
    let ballast = disk.join("ballast");
    let fill = || drop(fs::write(&ballast, vec![1; 9 << 20]).unwrap_err());
    check(&disk.join("state"), fill, || fs::remove_file(&ballast).unwrap()).await;
}

async fn check(state: &Path, fill: impl Fn(), make_room: impl Fn()) {
    let is_full = |error: StoreError| match error {
        StoreError::Unavailable(text) => assert!(text.contains("Free some space"), "{text}"),
        StoreError::Unusable(text) => panic!("{text}"),
    };
    let store = SledStore::open(state).unwrap();
    fill();
    is_full(store.load().await.unwrap_err());
    make_room();
    assert_eq!(rows(&store).await, []);

    let value = "v".repeat(4000);
    let mut answered = Vec::new();
    for body in [None, Some(value.repeat(10)), None] {
        let bodies = rows(&store).await.iter().filter(|row| row.body.is_some()).count();
        fill();
        // The journal has its room in hand, so commits may go on for a while.
        let (error, refused) = loop {
            let key = format!("{:05}", answered.len());
            let write = put(&key, &value, body.as_deref().map_or(Keep, set));
            let row = row(&key, &value, body.as_deref());
            match store.commit(vec![write]).await {
                Ok(()) => answered.push(row),
                Err(error) => break (error, row),
            }
        };
        is_full(error);
        assert_eq!(files_under(&state.join("store/bodies")).len(), bodies);
        is_full(store.commit(Vec::new()).await.unwrap_err());
        for _ in 0..2 {
            store.load().await.err().into_iter().for_each(is_full);
        }

        make_room();
        let mut loaded = rows(&store).await;
        loaded.retain(|row| *row != refused);
        assert_eq!(loaded, answered);
        store.commit(vec![put(&refused.key, "again", Keep)]).await.unwrap();
        answered.push(row(&refused.key, "again", None));
    }
    assert_eq!(rows(&store).await, answered);
}
