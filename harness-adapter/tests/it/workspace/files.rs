use std::fs;

use larkrein_core::ports::FileError::{Missing, NotAFile, Outside, Refused, TooLarge};
use larkrein_core::ports::{FileError, Workspaces};

use super::{Scene, backdate, picture};

#[tokio::test]
async fn only_regular_files_inside_the_workspace_are_read() {
    let scene = Scene::new(
        "put 'docs/报告 v2.md' hello; put big 123456; put ../secret x; put ../work2/near x
         ln -s 'docs/报告 v2.md' inner; ln -s ../secret leak; ln -s .. up; mkfifo pipe",
    );
    let report = scene.work.join("docs/报告 v2.md");
    for (typed, expected) in [
        ("docs/报告 v2.md", Ok(())),
        (report.to_str().unwrap(), Ok(())),
        ("inner", Ok(())),
        ("up/work/inner", Ok(())),
        ("big", Err(TooLarge)),
        ("nothing", Err(Missing)),
        ("big/below", Err(Missing)),
        ("docs", Err(NotAFile)),
        ("", Err(NotAFile)),
        ("pipe", Err(NotAFile)),
        ("leak", Err(Outside)),
        ("up/secret", Err(Outside)),
        ("../secret", Err(Outside)),
        ("../nothing", Err(Outside)),
        ("../work2/near", Err(Outside)),
    ] {
        let read = scene.local.read(&scene.work, typed, 6).await;
        let expected = expected.map(|()| (report.clone(), b"hello\n".to_vec()));
        assert_eq!(read.map(|file| (file.path, file.bytes.to_vec())), expected, "{typed:?}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_folder_swapped_for_a_symlink_during_a_read_leaks_nothing() {
    use rustix::fs::{CWD, RenameFlags, renameat_with};

    let scene = Scene::new("put a/file inside; put ../out/file outside; ln -s ../out b");
    let (a, b) = (scene.work.join("a"), scene.work.join("b"));
    let (running, stopped) = std::sync::mpsc::channel::<()>();
    let swapper = std::thread::spawn(move || {
        while stopped.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
            renameat_with(CWD, &a, CWD, &b, RenameFlags::EXCHANGE).unwrap();
        }
    });
    let mut reads = 0;
    while reads < 200 {
        if let Ok(file) = scene.local.read(&scene.work, "a/file", 99).await {
            assert_eq!(*file.bytes, *b"inside\n");
            reads += 1;
        }
    }
    drop(running);
    swapper.join().unwrap();
}

async fn save(scene: &Scene, folder: &str, name: &str) -> Result<std::path::PathBuf, FileError> {
    scene.local.save(&scene.work, folder, name, b"sent".to_vec().into()).await
}

#[tokio::test]
async fn saved_files_stay_out_of_git_and_snapshots() {
    let scene = Scene::new("git init -q");
    let before = scene.snapshot().await;
    for _ in 0..2 {
        let path = save(&scene, "m1", "截图 1.png").await.unwrap();
        assert_eq!(path, scene.work.join(".larkrein/inbox/m1/截图 1.png"));
        assert_eq!(fs::read(path).unwrap(), b"sent");
    }
    assert_eq!(scene.sh("git status --porcelain"), "");
    scene.sh("rm .larkrein/inbox/.gitignore");
    assert_eq!(scene.snapshot().await, before);
}

#[tokio::test]
async fn saving_never_writes_outside_the_inbox() {
    let scene = Scene::new("");
    for bad in ["", ".", "..", "../x", "a/b", "/x", "a/"] {
        assert_eq!(save(&scene, bad, "name").await, Err(Outside), "{bad:?}");
        assert_eq!(save(&scene, "m1", bad).await, Err(Outside), "{bad:?}");
    }
    for (link, target, expected) in [
        (".larkrein", "out", Err(Refused)),
        (".larkrein/inbox", "out", Err(Refused)),
        (".larkrein/inbox/m1", "out", Err(Refused)),
        (".larkrein/inbox/m1/name", "out/file", Ok(())),
        (".larkrein/inbox/.gitignore", "out/file", Ok(())),
    ] {
        let scene = Scene::new(&format!(
            r#"put ../out/file mine; put {link} x; rm {link}; ln -s "$PWD/../{target}" {link}"#
        ));
        let outside = picture(&scene.top.join("out"));
        assert_eq!(save(&scene, "m1", "name").await.map(drop), expected, "{link}");
        assert_eq!(picture(&scene.top.join("out")), outside, "{link}");
    }
}

#[tokio::test]
async fn saving_clears_folders_older_than_a_week() {
    let scene = Scene::new(
        r#"put ../out/file mine; out="$PWD/../out"; mkdir -p .larkrein/inbox; cd .larkrein/inbox
           put old/unzipped/deep/a x; put old/b x; ln -s "$out" old/link; put recent/a x"#,
    );
    backdate(&scene.work.join(".larkrein/inbox/old"), 8);
    backdate(&scene.work.join(".larkrein/inbox/recent"), 6);
    save(&scene, "new", "name").await.unwrap();
    assert_eq!(scene.sh("ls .larkrein/inbox; cat ../out/file"), "new\nrecent\nmine\n");
}
