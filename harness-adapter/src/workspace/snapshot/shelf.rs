//! Where one workspace's snapshots are kept, and for how long.
//!
//! A shelf holds two bare repositories, `current` and `previous`. When `current` is old or full
//! it takes the place of `previous`, so nothing ever needs collecting or repacking. A repository
//! exists once it has its `HEAD`, whose time is its age. Beside git's files it has the last
//! `listing`, and in `uncaptured/` a file for each of its snapshots, named by the tree's id.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use larkrein_core::ports::SnapshotError;

use super::fail;
use super::git::Git;
use super::listing::Listing;
use super::uncaptured::Uncaptured;
use crate::workspace::folder::Folder;

const CURRENT_AGE_LIMIT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const AGE_LIMIT: Duration = CURRENT_AGE_LIMIT.saturating_mul(2);
const CURRENT_LIMIT_BYTES: u64 = 512 << 20;
/// A snapshot adds three files, and git opens every pack each time it starts.
const CURRENT_FILE_LIMIT: usize = 1000;
const ALL_SHELVES_LIMIT_BYTES: u64 = 2 << 30;

const PACKS: &str = "objects/pack";
const UNCAPTURED: &str = "uncaptured";
const LISTING: &str = "listing";

pub(super) struct Shelf {
    pub(super) current: PathBuf,
    previous: PathBuf,
}

impl Shelf {
    pub(super) fn new(folder: &Path) -> Self {
        Self { current: folder.join("current"), previous: folder.join("previous") }
    }

    /// Makes sure of a `current` that is not too old.
    pub(super) fn prepare(&self) -> io::Result<()> {
        match age(&self.current) {
            Some(age) if age < CURRENT_AGE_LIMIT => Ok(()),
            Some(_) => self.retire(),
            None => create(&self.current),
        }
    }

    fn retire(&self) -> io::Result<()> {
        remove(&self.previous)?;
        fs::rename(&self.current, &self.previous)?;
        create(&self.current)
    }

    /// git in `current`, also seeing the objects of `previous`.
    pub(super) fn git(&self, arguments: &str) -> Git {
        let mut git = Git::ours(&self.current, arguments);
        git.command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", "../previous/objects");
        git
    }

    /// The tree and listing of the last snapshot.
    pub(super) fn last(&self) -> Option<(String, Listing)> {
        Listing::decode(fs::read(self.current.join(LISTING)).ok()?)
    }

    /// Records a snapshot whose tree has just been imported.
    pub(super) fn keep(&self, tree: &str, listing: Listing, rest: Uncaptured) -> io::Result<()> {
        add_uncaptured(&self.current, tree, rest)?;
        let bytes = listing.encode(tree);
        Folder::open(&self.current)?.put_file(LISTING.as_ref(), &bytes, |_| Ok(()))?;
        let sizes = sizes(&self.current);
        if sizes.len() > CURRENT_FILE_LIMIT || sizes.iter().sum::<u64>() > CURRENT_LIMIT_BYTES {
            self.retire()?;
        }
        Ok(())
    }

    /// Records a tree that borrows objects from `source`, and so must expire with it.
    pub(super) fn keep_derived(&self, tree: &str, source: &str) -> io::Result<()> {
        let holder = self.holders(source).next().unwrap_or(&self.previous);
        add_uncaptured(holder, tree, Uncaptured::default())
    }

    /// Clears what a failed import left, so that the next one starts from nothing.
    pub(super) fn recover(&self) {
        for path in [entries(&self.current), entries(&self.current.join(PACKS))].concat() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if [LISTING, "tmp_", "fast_import_crash"].iter().any(|start| name.starts_with(start)) {
                let _ = fs::remove_file(&path);
            }
        }
    }

    /// All that any snapshot with this tree left out. Fails unless `tree` is the id of one.
    pub(super) fn uncaptured(&self, tree: &str) -> io::Result<Uncaptured> {
        let is_id = tree.len() == 40 && tree.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_id || self.holders(tree).next().is_none() {
            return fail(SnapshotError::Expired);
        }
        let mut uncaptured = Uncaptured::default();
        for repository in self.holders(tree) {
            uncaptured.add_encoded(&fs::read(repository.join(UNCAPTURED).join(tree))?);
        }
        Ok(uncaptured)
    }

    fn holders(&self, tree: &str) -> impl Iterator<Item = &PathBuf> {
        [&self.current, &self.previous].into_iter().filter(move |repository| {
            age(repository).is_some() && repository.join(UNCAPTURED).join(tree).exists()
        })
    }
}

/// Removes old repositories, and then the oldest until the rest fit. `lock` claims a shelf.
pub(super) fn sweep<Held>(shelves: &Path, lock: impl Fn(&str) -> Option<Held>) {
    let repositories = entries(shelves).into_iter().flat_map(|shelf| entries(&shelf));
    let mut repositories: Vec<_> = repositories.map(|path| (age(&path), path)).collect();
    repositories.sort();
    let mut total_bytes = 0;
    for (_, repository) in repositories {
        let Some(shelf) = repository.parent() else { continue };
        total_bytes += sizes(&repository).iter().sum::<u64>();
        if let Some(_held) = lock(&shelf.file_name().unwrap_or_default().to_string_lossy())
            && (age(&repository).is_none_or(|age| age > AGE_LIMIT)
                || total_bytes > ALL_SHELVES_LIMIT_BYTES)
        {
            if let Err(error) = remove(&repository) {
                tracing::warn!(%error, "could not clear old snapshots");
            }
            let _ = fs::remove_dir(shelf);
        }
    }
}

/// Adds to what is known, since snapshots with equal files share an id.
fn add_uncaptured(repository: &Path, tree: &str, mut uncaptured: Uncaptured) -> io::Result<()> {
    let folder = repository.join(UNCAPTURED);
    let known = present(fs::read(folder.join(tree)))?;
    uncaptured.add_encoded(known.as_deref().unwrap_or_default());
    let bytes = uncaptured.encode();
    if known.as_ref() == Some(&bytes) { Ok(()) } else { write_durably(&folder, tree, &bytes) }
}

fn create(repository: &Path) -> io::Result<()> {
    remove(repository)?;
    for name in [PACKS, "refs", UNCAPTURED] {
        DirBuilder::new().recursive(true).mode(0o700).create(repository.join(name))?;
    }
    write_durably(repository, "HEAD", b"ref: refs/heads/unused\n")
}

fn remove(repository: &Path) -> io::Result<()> {
    present(fs::remove_file(repository.join("HEAD")))?;
    present(fs::remove_dir_all(repository)).map(drop)
}

fn write_durably(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let folder = Folder::open(folder)?;
    folder.put_file(name.as_ref(), bytes, File::sync_data)?;
    folder.sync()
}

fn age(repository: &Path) -> Option<Duration> {
    let made = fs::metadata(repository.join("HEAD")).and_then(|head| head.modified()).ok()?;
    Some(made.elapsed().unwrap_or_default())
}

fn sizes(repository: &Path) -> Vec<u64> {
    let files = [PACKS, UNCAPTURED].into_iter().flat_map(|name| entries(&repository.join(name)));
    files.map(|path| fs::metadata(path).map_or(0, |file| file.len())).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
