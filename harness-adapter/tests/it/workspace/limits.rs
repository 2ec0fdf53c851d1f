//! The bounds on size, time and age.

use std::fs::{self, File};
use std::path::PathBuf;

use larkrein_core::ports::SnapshotError::{Expired, Failed, TooLarge};
use larkrein_core::ports::{Span, Workspaces};

use super::{Scene, backdate, texts};

fn shelf(scene: &Scene) -> PathBuf {
    fs::read_dir(scene.top.join("state/snapshots")).unwrap().next().unwrap().unwrap().path()
}

fn sparse(path: PathBuf, mebibytes: u64) {
    File::create(path).unwrap().set_len(mebibytes << 20).unwrap();
}

#[tokio::test]
async fn a_workspace_that_is_too_large_is_not_tried_again_at_once() {
    let mut scene = Scene::new("");
    (0..33).for_each(|n| sparse(scene.work.join(n.to_string()), 8));
    assert_eq!(scene.local.snapshot(&scene.work).await, Err(TooLarge));
    scene.sh("put .gitignore '[0-9]*'");
    assert_eq!(scene.local.snapshot(&scene.work).await, Err(TooLarge));
    scene.restart();
    scene.snapshot().await;
}

#[tokio::test]
async fn a_git_that_hangs_is_given_up_on() {
    let scene = Scene::new("git init -q; mkfifo ../pipe; git config include.path ../../pipe");
    assert_eq!(scene.local.snapshot(&scene.work).await, Err(TooLarge));
}

#[tokio::test]
async fn a_large_file_is_seen_to_change() {
    let scene = Scene::new("");
    sparse(scene.work.join("video"), 900);
    let span = scene.task("echo more >> video").await;
    let changes = scene.local.changes(&scene.work, &span).await.unwrap();
    assert_eq!(Vec::from_iter(changes.iter().map(|c| (&*c.path, c.lines))), [("video", None)]);
}

#[tokio::test]
async fn a_snapshot_outlives_one_change_of_repository_and_not_two() {
    let retirements: [fn(PathBuf); 2] = [
        |current| backdate(&current.join("HEAD"), 8),
        |current| sparse(current.join("objects/pack/filler"), 513),
    ];
    for retire in retirements {
        let scene = Scene::new("put a 1; put b 1");
        let before = scene.snapshot().await;
        retire(shelf(&scene).join("current"));
        scene.sh("put a 2");
        let span = Span { before, after: scene.snapshot().await };
        assert_eq!(texts(&scene.restore(&span).await.restored), ["a"]);

        scene.sh("put a 3; put b 3");
        let before = scene.snapshot().await;
        retire(shelf(&scene).join("current"));
        scene.sh("put a 4");
        let later = Span { before, after: scene.snapshot().await };
        assert_eq!(scene.local.changes(&scene.work, &span).await, Err(Expired));
        assert_eq!(scene.local.restore(&scene.work, &span).await, Err(Expired));
        assert_eq!(scene.changed(&later).await, ["a"]);
    }
}

#[tokio::test]
async fn the_snapshots_of_other_workspaces_are_cleared_when_old_or_too_many() {
    let reasons: [(fn(PathBuf), bool); 3] = [
        (|current| backdate(&current.join("HEAD"), 13), true),
        (|current| backdate(&current.join("HEAD"), 15), false),
        (|current| sparse(current.join("objects/pack/filler"), 2049), false),
    ];
    for (apply, is_kept) in reasons {
        let mut scene = Scene::new("put a 1; mkdir ../other");
        scene.snapshot().await;
        let shelf = shelf(&scene);
        apply(shelf.join("current"));
        scene.restart();
        scene.local.snapshot(&scene.top.join("other")).await.unwrap();
        assert_eq!(shelf.exists(), is_kept);
    }
}

#[tokio::test]
async fn an_id_that_is_not_ours_has_expired() {
    let scene = Scene::new("");
    let before = scene.snapshot().await;
    for id in ["", "--output=x", "../HEAD", &"0".repeat(40)] {
        let span = Span { before: before.clone(), after: id.into() };
        assert_eq!(scene.local.diff(&scene.work, &span, 99).await, Err(Expired), "{id}");
    }
}

#[tokio::test]
async fn snapshots_recover_from_damage_to_their_own_files() {
    let scene = Scene::new("put a 1");
    let first = scene.snapshot().await;
    fs::write(shelf(&scene).join("current/listing"), [b'f'; 100]).unwrap();
    assert_eq!(scene.snapshot().await, first);

    scene.sh("rm ../state/snapshots/*/current/objects/pack/*; put a 2");
    assert_eq!(scene.local.snapshot(&scene.work).await, Err(Failed));
    assert_eq!(scene.changed(&scene.task("put a 3").await).await, ["a"]);
}
