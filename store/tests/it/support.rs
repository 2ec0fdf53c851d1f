use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub(crate) use larkrein_contract::store::{put, record, row, rows, set};
use larkrein_store::SledStore;
use tempfile::TempDir;

const CHILD_STATE: &str = "LARKREIN_TEST_STATE";

pub(crate) fn fresh() -> (TempDir, SledStore) {
    let state = TempDir::new().unwrap();
    let store = SledStore::open(state.path()).unwrap();
    (state, store)
}

pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Of an open store, this is what a kill would leave.
pub(crate) fn copy_of(state: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in files_under(state) {
        let target = copy.path().join(file.strip_prefix(state).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
    if state.join("store/bodies").exists() {
        fs::create_dir_all(copy.path().join("store/bodies")).unwrap();
    }
    copy
}

pub(crate) fn holds(state: &Path, marker: &str) -> bool {
    let contents = files_under(state).into_iter().filter_map(|path| fs::read(path).ok());
    contents.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(marker))
}

pub(crate) fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came true");
        thread::sleep(Duration::from_millis(5));
    }
}

/// The running test again, in a process of its own started through `wrapper`.
pub(crate) fn child(wrapper: &[&str], state: &Path) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap()).env(CHILD_STATE, state);
    command.arg(thread::current().name().unwrap());
    command.args(["--exact", "--include-ignored", "--nocapture", "--quiet"]);
    command
}

/// The state folder that this process was given, if it is such a child. A child treats panics as
/// the binary does.
pub(crate) fn child_state() -> Option<PathBuf> {
    env::var_os(CHILD_STATE).map(PathBuf::from).inspect(|_| larkrein_store::hush_sled_panics())
}

/// Runs a child to its end. It must pass, and show no panic on the way.
pub(crate) fn passes(mut child: Command) {
    let output = child.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
}
