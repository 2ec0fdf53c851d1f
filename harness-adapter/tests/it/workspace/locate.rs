use larkrein_core::ports::Workspaces;

use super::{Scene, own_home};

#[tokio::test]
async fn a_path_or_a_name_finds_its_folders() {
    let scene = Scene::new(
        "mkdir -p a/app b/app 'a/我的 项目' a/x/Deep b/y/z/deep a/x/y/z/far a/x/app elsewhere
         mkdir -p a/node_modules/lib a/.hidden/lib
         touch a/file; ln -s app a/alias; ln -s ../elsewhere b/out; ln -s . a/x/loop",
    );
    let roots = ["a", "b", "a"].map(|root| scene.work.join(root));
    let absolute = scene.work.join("elsewhere/../a/alias");
    for (typed, expected) in [
        (absolute.to_str().unwrap(), &["a/app"][..]),
        ("app", &["a/app", "b/app"]),
        ("x/app/", &["a/x/app"]),
        ("我的 项目", &["a/我的 项目"]),
        ("b", &["b"]),
        ("B", &["b"]),
        ("DEEP", &["a/x/Deep", "b/y/z/deep"]),
        ("out", &["elsewhere"]),
        ("../elsewhere", &["elsewhere"]),
        ("z/deep", &[]),
        ("far", &[]),
        ("lib", &[]),
        ("file", &[]),
        ("", &[]),
        ("a\0b", &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|path| scene.work.join(path)).collect();
        assert_eq!(scene.local.locate(typed, &roots).await, expected, "{typed:?}");
    }
}

#[tokio::test]
async fn a_tilde_is_the_home_folder() {
    let Some(home) = own_home() else { return };
    let scene = Scene::new("put ~/代码/note hello");
    for (typed, expected) in
        [("~", ""), ("~/代码", "代码"), ("～/代码", "代码"), ("~//代码", "代码")]
    {
        assert_eq!(scene.local.locate(typed, &[]).await, [home.join(expected)], "{typed}");
    }
    assert_eq!(*scene.local.read(&home, "~/代码/note", 99).await.unwrap().bytes, *b"hello\n");
}
