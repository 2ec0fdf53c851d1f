//! Snapshots of workspaces, as git trees in repositories of our own.
//!
//! git never reads or writes a workspace's files for us. It says which are ignored (`ignore`),
//! packs the bytes that we hand it (`import`) and compares trees (`compare`). So no filter, hook
//! or line-ending rule can come into play. A `listing` of what the last snapshot saw shows when
//! nothing has changed, and then git is not started at all.
//!
//! A [`SnapshotError`] travels inside an `io::Error`; any other error means `Failed`.

mod compare;
mod git;
mod ignore;
mod import;
mod listing;
mod restore;
mod shelf;
mod survey;
mod uncaptured;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use larkrein_core::ports::SnapshotError;
use sha2::{Digest, Sha256};

use shelf::Shelf;

/// How long a workspace that was too large is not tried again, since each try delays a task.
const TOO_LARGE_REST: Duration = Duration::from_secs(30 * 60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60 * 60);

#[derive(Debug)]
pub(super) struct Snapshots {
    state_dir: PathBuf,
    /// A shelf is used under the lock that the first byte of its name picks.
    locks: [Mutex<()>; 256],
    too_large: Mutex<HashMap<PathBuf, Instant>>,
    last_sweep: Mutex<Option<Instant>>,
}

/// A workspace, with its shelf locked.
pub(super) struct Workspace<'a> {
    path: &'a Path,
    shelf: Shelf,
    snapshots: &'a Snapshots,
}

impl Snapshots {
    pub(super) fn new(state_dir: &Path) -> Self {
        Self {
            state_dir: std::path::absolute(state_dir).unwrap_or_else(|_| state_dir.to_owned()),
            locks: [const { Mutex::new(()) }; _],
            too_large: Mutex::default(),
            last_sweep: Mutex::default(),
        }
    }

    pub(super) fn with<T>(
        &self,
        path: &Path,
        work: impl FnOnce(&Workspace) -> io::Result<T>,
    ) -> Result<T, SnapshotError> {
        let shelves = self.state_dir.join("snapshots");
        if self.is_sweep_due() {
            shelf::sweep(&shelves, |name| self.lock_of(name).try_lock().ok());
        }
        let name = format!("{:.32x}", Sha256::digest(path.as_os_str().as_bytes()));
        let _held = lock(self.lock_of(&name));
        let workspace = Workspace { path, shelf: Shelf::new(&shelves.join(name)), snapshots: self };
        work(&workspace).map_err(|error| {
            error.downcast().unwrap_or_else(|error| {
                tracing::warn!(%error, "work on a snapshot failed");
                SnapshotError::Failed
            })
        })
    }

    fn lock_of(&self, shelf: &str) -> &Mutex<()> {
        let byte = shelf.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        &self.locks[usize::from(byte.unwrap_or_default())]
    }

    fn is_sweep_due(&self) -> bool {
        let mut last = lock(&self.last_sweep);
        last.take_if(|last| last.elapsed() > SWEEP_INTERVAL);
        last.is_none() && last.replace(Instant::now()).is_none()
    }
}

impl Workspace<'_> {
    /// The id of a tree that holds the workspace as it is now.
    pub(super) fn snapshot(&self) -> io::Result<String> {
        let too_large = || lock(&self.snapshots.too_large);
        too_large().retain(|_, since| since.elapsed() < TOO_LARGE_REST);
        if too_large().contains_key(self.path) {
            return fail(SnapshotError::TooLarge);
        }
        self.capture().inspect_err(|error| {
            if error.get_ref().and_then(|e| e.downcast_ref()) == Some(&SnapshotError::TooLarge) {
                too_large().insert(self.path.to_owned(), Instant::now());
            }
        })
    }

    fn capture(&self) -> io::Result<String> {
        self.shelf.prepare()?;
        let (last_tree, last) = self.shelf.last().unzip();
        let refreshed = last.as_ref().map(|last| last.refresh(self.path)).transpose()?.flatten();
        let (listing, uncaptured) = match refreshed {
            Some(listing) => (listing, None),
            None => survey::survey(self).map(|(listing, rest)| (listing, Some(rest)))?,
        };
        let last = last.unwrap_or_default();
        if let (Some(tree), None) = (&last_tree, &uncaptured)
            && listing.has_files_of(&last)
        {
            return Ok(tree.clone());
        }

        let tree = self.import(last_tree.as_deref(), &listing.edits_since(&last))?;
        let uncaptured = match uncaptured {
            Some(surveyed) => surveyed,
            None => self.shelf.uncaptured(&last_tree.unwrap_or_default())?,
        };
        self.shelf.keep(&tree, listing, uncaptured)?;
        Ok(tree)
    }
}

fn fail<T>(error: SnapshotError) -> io::Result<T> {
    Err(io::Error::other(error))
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
