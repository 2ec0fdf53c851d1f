//! The file system, as the rules for coding agents see it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use larkrein_core::guard::Disk;

/// This machine's file system. Its calls block.
#[derive(Clone, Copy, Debug)]
pub struct LocalDisk;

impl Disk for LocalDisk {
    fn link(&self, path: &Path) -> Option<PathBuf> {
        path.read_link().ok()
    }

    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn names(&self, folder: &Path, limit: usize) -> Vec<String> {
        let entries = folder.read_dir().into_iter().flatten().flatten().take(limit);
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }
}

/// The [`LocalDisk`] for one judgement, whose paths share most of their folders. Each link is read
/// once.
#[derive(Default)]
pub(crate) struct Glance(RefCell<BTreeMap<OsString, Option<PathBuf>>>);

impl Disk for Glance {
    fn link(&self, path: &Path) -> Option<PathBuf> {
        self.0.borrow_mut().entry(path.into()).or_insert_with(|| LocalDisk.link(path)).clone()
    }

    fn exists(&self, path: &Path) -> bool {
        LocalDisk.exists(path)
    }

    fn names(&self, folder: &Path, limit: usize) -> Vec<String> {
        LocalDisk.names(folder, limit)
    }
}
