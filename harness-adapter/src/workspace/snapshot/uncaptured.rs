//! What was in a workspace but is not in its snapshot.
//!
//! Without this, a file that was ignored before a task and is visible after it would pass for
//! the task's own work, and an undo would delete it.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::git::fields;

/// Holds `a` for a file, `a/` for a folder with all that is in it, and `a/.` for an empty folder.
#[derive(Default)]
pub(super) struct Uncaptured(BTreeSet<Vec<u8>>);

impl Uncaptured {
    pub(super) fn add_file(&mut self, path: &Path) {
        self.0.insert(entry(path, ""));
    }

    pub(super) fn add_folder(&mut self, path: &Path) {
        self.0.insert(entry(path, "/"));
    }

    pub(super) fn add_empty_folder(&mut self, path: &Path) {
        self.0.insert(entry(path, "/."));
    }

    /// Whether a file may have been at `path`.
    pub(super) fn covers(&self, path: &Path) -> bool {
        self.0.contains(&entry(path, ""))
            || path.ancestors().skip(1).any(|folder| self.0.contains(&entry(folder, "/")))
    }

    pub(super) fn has_folder(&self, path: &Path) -> bool {
        let start = entry(path, "/");
        let mut from_there =
            self.0.range::<Vec<u8>, _>((Bound::Included(&start), Bound::Unbounded));
        from_there.next().is_some_and(|entry| entry.starts_with(&start))
    }

    pub(super) fn add_encoded(&mut self, bytes: &[u8]) {
        self.0.extend(fields(bytes).map(<[u8]>::to_vec));
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        self.0.iter().flat_map(|entry| entry.iter().chain(&[0])).copied().collect()
    }
}

fn entry(path: &Path, suffix: &str) -> Vec<u8> {
    [path.as_os_str().as_bytes(), suffix.as_bytes()].concat()
}
