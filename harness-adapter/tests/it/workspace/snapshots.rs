//! What a snapshot holds, and how two are compared.

use larkrein_core::ports::{SnapshotError, Span, Workspaces};

use super::Scene;

#[tokio::test]
async fn changes_count_lines_and_the_diff_shows_them() {
    let scene = Scene::new("git init -q; put 说明.md 旧; put gone x; commit; put dirty mine");
    let span = scene.task(r"printf '新\n行\n' > 说明.md; rm gone; printf '\0' > image").await;
    let changes = scene.local.changes(&scene.work, &span).await.unwrap();
    let changes: Vec<_> = changes.iter().map(|change| (&*change.path, change.lines)).collect();
    assert_eq!(changes, [("gone", Some((0, 1))), ("image", None), ("说明.md", Some((2, 1)))]);

    let diff = scene.local.diff(&scene.work, &span, 9999).await.unwrap();
    assert!(
        diff.ends_with("--- a/说明.md\n+++ b/说明.md\n@@ -1 +1,2 @@\n-旧\n+新\n+行\n"),
        "{}",
        &*diff
    );
    assert_eq!(scene.local.diff(&scene.work, &span, diff.len()).await, Ok(diff.clone()));
    let cut = scene.local.diff(&scene.work, &span, diff.len() - 1).await;
    assert_eq!(cut, Err(SnapshotError::TooLarge));
}

#[tokio::test]
async fn equal_files_give_equal_ids() {
    let scene = Scene::new("put .gitignore '*.log'; put a 1");
    let span = scene.task("put a 2; put b 3").await;
    assert_ne!(span.before, span.after);
    scene.sh("put a 1; rm b; put run.log x; mkdir empty; git init -q");
    assert_eq!(scene.snapshot().await, span.before);
    assert_eq!(Scene::new("put .gitignore '*.log'; put a 1").snapshot().await, span.before);

    let same = Span { before: span.before.clone(), after: span.before };
    assert!(scene.changed(&same).await.is_empty());
    assert_eq!(scene.local.diff(&scene.work, &same, 0).await, Ok("".into()));
}

#[tokio::test]
async fn ignore_rules_decide_what_is_seen() {
    for (name, setup, task, expected) in [
        ("no repository", "put .gitignore '*.log'", "put a.log x; put a x", &["a"][..]),
        ("a broken one", "mkdir .git; put .gitignore '*.log'", "put a.log x; put a x", &["a"]),
        ("info/exclude", "git init -q; put .git/info/exclude b", "put a x; put b x", &["a"]),
        (
            "negation",
            r"printf '*.log\n!a.log' > .gitignore",
            "put a.log x; put b.log x",
            &["a.log"],
        ),
        (
            "a folder that held only ignored files",
            "git init -q; put .gitignore '*.log'; put logs/deep/a.log x",
            "put logs/deep/notes x",
            &["logs/deep/notes"],
        ),
        (
            "tracked despite a rule",
            "git init -q; put dist/kept 1; commit; put .gitignore dist/",
            "put dist/kept 2; put dist/other x",
            &["dist/kept"],
        ),
        (
            "a subfolder of a repository",
            "git init -q ..; put ../.gitignore '*.log'; put t.log 1; git add -f t.log",
            "put a.log x; put t.log 2; put a x; put ../beside x",
            &["a", "t.log"],
        ),
        (
            "ignored as a whole by the repository around it",
            "git init -q ..; put ../.gitignore '*'; put .gitignore b",
            "put a x; put b x",
            &["a"],
        ),
        (
            "a linked worktree",
            "cd ..; git init -q main; cd main; put a 1; commit; put .git/info/exclude b
             git worktree add -q ../work",
            "put a 2; put b x",
            &["a"],
        ),
        (
            "nested repositories",
            "git init -q; git init -q new; git init -q sub; cd sub; put a 1; commit
             put .git/info/exclude b; cd ..; git add sub",
            "put sub/a 2; put sub/b x; put new/a x; cd sub; commit",
            &["new/a", "sub/a"],
        ),
        ("a pipe", "", "mkfifo pipe; put a x", &["a"]),
    ] {
        let scene = Scene::new(setup);
        assert_eq!(scene.changed(&scene.task(task).await).await, expected, "{name}");
    }
}

#[tokio::test]
async fn the_state_folder_is_left_out_of_a_workspace_that_holds_it() {
    let scene = Scene::new("put a 1");
    let before = scene.local.snapshot(&scene.top).await.unwrap();
    scene.sh("put ../state/key secret");
    assert_eq!(scene.local.snapshot(&scene.top).await, Ok(before));
}

#[tokio::test]
async fn a_file_whose_only_change_is_being_ignored_is_not_shown() {
    let scene = Scene::new("put .gitignore .env; put .env TOKEN=hidden; put notes private");
    let span = scene.task("put .gitignore notes").await;
    assert_eq!(scene.changed(&span).await, [".gitignore"]);
    let diff = scene.local.diff(&scene.work, &span, 9999).await.unwrap();
    assert_eq!(diff.matches("diff --git").count(), 1, "{}", &*diff);
    assert!(diff.contains("-.env\n+notes\n"), "{}", &*diff);
}
