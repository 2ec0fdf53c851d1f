//! How little of git a snapshot uses, and how little of the user's git can reach it.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use larkrein_core::ports::{SnapshotError, Span, Workspaces};
use larkrein_harness_adapter::LocalWorkspaces;

use super::{Scene, own_home, own_home_with_path, picture};

/// Puts a `git` on `PATH` that notes its arguments and environment.
const SPY: &str = r##"
    put ~/bin/git "#!/bin/sh
        echo \"\$*\" >> $HOME/calls; env >> $HOME/environment; exec $(command -v git) \"\$@\""
    chmod +x ~/bin/git
"##;

fn take_calls(home: &Path) -> Vec<String> {
    let calls = fs::read_to_string(home.join("calls")).unwrap_or_default();
    fs::write(home.join("calls"), "").unwrap();
    calls.lines().map(str::to_owned).collect()
}

/// Takes snapshots until one needs no git, and returns that one.
async fn settled(scene: &Scene, home: &Path) -> larkrein_core::SnapshotId {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let id = scene.snapshot().await;
        if take_calls(home).is_empty() {
            return id;
        }
        assert!(Instant::now() < deadline, "an unchanged workspace still starts git");
    }
}

#[tokio::test]
async fn the_users_repository_is_not_touched_and_its_programs_are_not_run() {
    let Some(home) = own_home() else { return };
    let scene = Scene::new(SPY);
    scene.sh(r##"
        git init -q; printf 'one\r\n$Id$\r\n' > a.txt; put b 1; commit; put b 2; git add b
        put .gitattributes '* text eol=lf ident filter=f diff=d'
        put ~/trap "#!/bin/sh
            touch $HOME/ran"; chmod +x ~/trap
        for hook in post-index-change reference-transaction; do cp ~/trap .git/hooks/$hook; done
        for file in .git/config ~/.gitconfig; do
            for key in core.fsmonitor filter.f.clean filter.f.smudge diff.external diff.d.textconv
            do git config -f $file $key ~/trap; done
            git config -f $file core.autocrlf true
        done
        rm ~/environment
    "##);
    let before = picture(&scene.work);
    let span = scene.task("put a.txt two").await;
    assert!(scene.local.diff(&scene.work, &span, 999).await.unwrap().contains("-one\r\n"));
    scene.restore(&span).await;

    assert_eq!(picture(&scene.work), before);
    assert!(!home.join("ran").exists());
    assert!(!fs::read_to_string(home.join("environment")).unwrap().contains("s3cret"));
    scene.sh("git status; test -e ~/ran");
}

#[tokio::test]
async fn skipping_git_misses_no_change() {
    let Some(home) = own_home() else { return };
    let scene = Scene::new(SPY);
    scene.sh("git init -q ..; put ../.gitignore '*.log'; mkdir -p empty/deep; put logs/a.log 1
         for name in a b c d e f g; do put $name 1; done; put own/.gitignore '*'; put own/a 1
         git init -q sub; put sub/a 1; ln -s a link");
    for change in [
        "cp -p a ../times; put a 2; touch -r ../times a",
        "chmod +x a",
        "put empty/deep/new 1",
        "put logs/new 1",
        "mv empty moved",
        "rm link; ln -s b link",
        "rm a",
        "echo b >> ../.gitignore",
        "git add -f b",
        "put ../.git/info/exclude c",
        "put sub/.git/info/exclude a",
        "echo '!a' >> own/.gitignore",
        "put ~/.config/git/ignore d",
        "put ~/mine e; git config -f ~/.gitconfig core.excludesFile '~/mine'",
        "echo f >> ~/mine",
        "put ~/other g; git config core.excludesFile ~/other",
        "rm -rf ../.git",
    ] {
        let before = settled(&scene, &home).await;
        scene.sh(change);
        let after = scene.snapshot().await;
        assert_ne!(after, before, "{change}");
        let from_scratch = LocalWorkspaces::new(&home.join(after.as_str()));
        assert_eq!(from_scratch.snapshot(&scene.work).await, Ok(after), "{change}");
    }
}

#[tokio::test]
async fn an_edit_in_place_takes_one_run_of_git() {
    let Some(home) = own_home() else { return };
    let scene = Scene::new(&format!("git init -q; put a 1; {SPY}"));
    let before = settled(&scene, &home).await;
    scene.sh("put a 2");
    let span = Span { before, after: scene.snapshot().await };
    assert_eq!(take_calls(&home).len(), 1);
    assert_eq!(scene.changed(&span).await, ["a"]);
}

#[tokio::test]
async fn a_missing_git_is_told_from_a_missing_workspace() {
    let Some(home) = own_home_with_path(|bin| bin.display().to_string()) else { return };
    let local = LocalWorkspaces::new(&home.join("state"));
    assert_eq!(local.snapshot(&home).await, Err(SnapshotError::NoGit));
    assert_eq!(local.snapshot(&home.join("gone")).await, Err(SnapshotError::Failed));
}
