//! The file system, as the rules for coding agents see it.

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
