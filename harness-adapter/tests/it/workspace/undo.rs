use super::{Scene, picture, texts};

#[tokio::test]
async fn an_undo_puts_back_exactly_what_was_there_and_can_be_undone() {
    for (name, setup, task) in [
        (
            "uncommitted work",
            "git init -q; put a 1; put b 1; commit; put a mine; put untracked mine",
            "put a agent; rm b untracked; put new/deep/c x",
        ),
        ("everything deleted", "put d/a 1", "rm -r d"),
        ("an empty workspace", "", "put d/a 1"),
        ("a folder that was empty", "mkdir -p d/e", "put d/e/f/a 1"),
        ("a private folder", "put d/a 1; chmod 700 d", "mv d/a d/b"),
        ("bytes", r"printf 'a\r\nb\n\0\377' > a; : > empty", "put a x; put empty x"),
        ("odd names", "put '-a \"b\\\ndone' 1; put ':(x)*\t' 1; put git~1 1", "rm ./*; put 文 x"),
        ("the executable bit", "put a 1; put b 1; chmod +x a", "chmod -x a; chmod +x b"),
        ("private files", "put a 1; put b 1; chmod 600 a b", "rm a; put b 2"),
        ("permissions alone", "put a 1; put b 1; chmod 600 a", "chmod 644 a; chmod 666 b"),
        ("symlinks", "ln -s x a; ln -s y b; put c 1", "rm a b c; ln -s z a; put b 1; ln -s a c"),
        ("a file for a folder", "put a/b/c 1; put d 1", "rm -r a d; put a 2; put d/e/f 2"),
        ("a symlink for a folder", "put d/a 1; put ../out/a theirs", "rm -r d; ln -s ../out d"),
        ("a hard link", "put a 1; put ../out/a theirs", "rm a; ln ../out/a a"),
        ("a nested repository", "git init -q sub; put sub/a 1", "put sub/a 2"),
    ] {
        let scene = Scene::new(&format!("mkdir ../out; {setup}"));
        let look = || (picture(&scene.work), picture(&scene.top.join("out")));
        let before = look();
        let span = scene.task(task).await;
        let after = look();

        let undone = scene.restore(&span).await;
        assert_eq!(look(), before, "{name}");
        assert_eq!(texts(&undone.restored), scene.changed(&span).await, "{name}");
        assert_eq!(undone.skipped, [], "{name}");
        assert_eq!((&undone.span.before, &undone.span.after), (&span.after, &span.before));

        let redone = scene.restore(&undone.span).await;
        assert_eq!(look(), after, "{name}");
        assert_eq!(redone.restored, undone.restored, "{name}");
    }
}

#[tokio::test]
async fn an_undo_leaves_alone_and_names_what_it_cannot_vouch_for() {
    let large = "dd if=/dev/null of=a bs=1048576 seek=9";
    for (name, setup, task, since, skipped) in [
        ("edited since", "put a 1", "put a 2", "put a 3", &["a"][..]),
        ("added, and edited since", "", "put a 2", "put a 3", &["a"]),
        ("deleted, and made again since", "put a 1", "rm a", "put a 3", &["a"]),
        ("deleted since", "put a 1", "put a 2", "rm a", &["a"]),
        ("made private since", "put a 1", "put a 2", "chmod 600 a", &["a"]),
        ("a pipe since", "put a 1", "rm a", "mkfifo a", &["a"]),
        ("a folder since", "put a 1", "rm a", "put a/b mine", &["a"]),
        ("ignored since", "put a 1", "rm a", "put .gitignore a; put a mine", &["a"]),
        ("ignored before", "put .git/info/exclude a; put a 1", ": > .git/info/exclude", "", &["a"]),
        ("ignored after", "put a 1", "put .git/info/exclude a; put a 2", "", &["a"]),
        ("in an ignored folder", "put .gitignore d/; put d/e/a 1", "git add -f d", "", &["d/e/a"]),
        ("too large before", large, "put a small", "", &["a"]),
        ("too large after", "put a 1", large, "", &["a"]),
        ("too large, and deleted", large, "rm a", "", &["a"]),
        ("too large, and added", "", large, "", &["a"]),
        (
            "ignored files in the way",
            "put .gitignore '*.o'; put a 1",
            "rm a; put a/x.o 1",
            "",
            &["a"],
        ),
        (
            "a parent that has become a symlink",
            "put d/a 1; put d/b 1",
            "put d/a 2; rm d/b; put d/c 2",
            "mv d ../out/d; ln -s ../out/d d",
            &["d/a", "d/b", "d/c"],
        ),
    ] {
        let scene = Scene::new(&format!("git init -q; mkdir ../out; put plain 1; {setup}"));
        let span = scene.task(&format!("put plain 2; {task}")).await;
        scene.sh(since);
        let look = || (picture(&scene.work), picture(&scene.top.join("out")));
        let mut expected = look();
        expected.0.insert(scene.work.join("plain"), r"100644 1\n".into());

        let undone = scene.restore(&span).await;
        assert_eq!(texts(&undone.restored), ["plain"], "{name}");
        assert_eq!(texts(&undone.skipped), skipped, "{name}");
        assert!(look() == expected, "{name}");
        assert_eq!(scene.changed(&undone.span).await, ["plain"], "{name}");
    }
}

#[tokio::test]
async fn what_was_ignored_is_remembered_across_a_restart_and_a_later_equal_snapshot() {
    let mut scene = Scene::new("put .gitignore .env; put .env secret");
    let span = scene.task("put .gitignore other; put new x").await;
    scene.task("put .gitignore .env; mv .env new ..").await;
    assert_eq!(scene.snapshot().await, span.before);
    scene.sh("put .gitignore other; mv ../.env ../new .");
    scene.restart();

    let undone = scene.restore(&span).await;
    assert_eq!(texts(&undone.restored), [".gitignore", "new"]);
    assert_eq!(texts(&undone.skipped), [".env"]);
    assert_eq!(scene.sh("cat .env"), "secret\n");
}
