//! `LocalWorkspaces` against real folders and the real git.

mod files;
mod isolation;
mod limits;
mod locate;
mod snapshots;
mod undo;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{env, thread};

use larkrein_core::ports::{Restored, Span, Workspaces};
use larkrein_core::{Body, SnapshotId};
use larkrein_harness_adapter::LocalWorkspaces;
use tempfile::TempDir;

/// A workspace at `top/work`, and a state folder beside it.
struct Scene {
    _guard: TempDir,
    top: PathBuf,
    work: PathBuf,
    local: LocalWorkspaces,
}

impl Scene {
    fn new(script: &str) -> Self {
        let guard = TempDir::new().unwrap();
        let top = guard.path().canonicalize().unwrap();
        let local = LocalWorkspaces::new(&top.join("state"));
        let scene = Self { _guard: guard, work: top.join("work"), top, local };
        fs::create_dir(&scene.work).unwrap();
        scene.sh(script);
        scene
    }

    /// Runs `script` in the workspace. It may call `put PATH TEXT` and `commit`.
    fn sh(&self, script: &str) -> String {
        let helpers = r#"
            umask 022
            put() { mkdir -p -- "$(dirname -- "$1")"; printf '%s\n' "$2" > "$1"; }
            commit() { git add -A; git -c user.name=t -c user.email=t@example.com commit -qm t; }
        "#;
        let output = Command::new("sh")
            .args(["-ec", &format!("{helpers}{script}")])
            .current_dir(&self.work)
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    async fn snapshot(&self) -> SnapshotId {
        self.local.snapshot(&self.work).await.unwrap()
    }

    async fn task(&self, script: &str) -> Span {
        let before = self.snapshot().await;
        self.sh(script);
        Span { before, after: self.snapshot().await }
    }

    async fn changed(&self, span: &Span) -> Vec<String> {
        let changes = self.local.changes(&self.work, span).await.unwrap();
        changes.into_iter().map(|change| change.path.into()).collect()
    }

    async fn restore(&self, span: &Span) -> Restored {
        self.local.restore(&self.work, span).await.unwrap()
    }

    fn restart(&mut self) {
        self.local = LocalWorkspaces::new(&self.top.join("state"));
    }
}

fn texts(bodies: &[Body]) -> Vec<&str> {
    bodies.iter().map(|body| &**body).collect()
}

/// The mode and contents of everything under `folder`.
fn picture(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let metadata = path.symlink_metadata().unwrap();
        let contents = if metadata.is_dir() {
            all.extend(picture(&path));
            String::new()
        } else if metadata.is_file() {
            fs::read(&path).unwrap().escape_ascii().to_string()
        } else {
            format!("{:?}", fs::read_link(&path).ok())
        };
        all.insert(path, format!("{:o} {contents}", metadata.permissions().mode()));
    }
    all
}

fn backdate(path: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
    File::open(path).unwrap().set_modified(then).unwrap();
}

/// A home folder of the test's own, whose `bin` comes first on `PATH`.
///
/// Only a new process can have one. So this runs the test again in such a process and returns
/// `None`, and returns the folder there.
fn own_home() -> Option<PathBuf> {
    own_home_with_path(|bin| format!("{}:{}", bin.display(), env::var("PATH").unwrap()))
}

fn own_home_with_path(path: fn(&Path) -> String) -> Option<PathBuf> {
    const MARK: &str = "LARKREIN_TEST_OWN_HOME";
    if env::var_os(MARK).is_some() {
        return env::home_dir();
    }
    let guard = TempDir::new().unwrap();
    let home = guard.path().canonicalize().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env_clear()
        .env("HOME", &home)
        .envs([(MARK, "1"), ("PATH", &path(&home.join("bin"))), ("FEISHU_APP_SECRET", "s3cret")])
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains(" 1 passed"), "{report}");
    None
}
