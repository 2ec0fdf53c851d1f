//! What a snapshot saw, from which the next one can tell what has changed without reading it.
//!
//! It stamps each captured file, and each landmark: the folders that were walked and the files
//! that decide what is ignored. While the landmarks stand, no file has come or gone.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use larkrein_core::ports::SnapshotError;

use super::{as_path, fail};

pub(super) const FILE_LIMIT_BYTES: u64 = 8 << 20;
const TOTAL_LIMIT_BYTES: u64 = 256 << 20;

/// A file changed twice within one tick of its disk's clock keeps its times. So the stamp of one
/// changed this recently is [`UNSETTLED`], which matches nothing.
const FINE_TICK: Duration = Duration::from_millis(25);
const COARSE_TICK: Duration = Duration::from_secs(2);
const UNSETTLED: u64 = 0;
const ABSENT: u64 = 1;

const FILE: u8 = b'f';
const LANDMARK: u8 = b'l';

/// Records of a kind, a stamp and a path ending in a zero, in one allocation.
#[derive(Default)]
pub(super) struct Listing {
    records: Vec<u8>,
    started: Duration,
    total_bytes: u64,
}

/// Paths relative to the workspace.
pub(super) struct Edits<'a> {
    pub(super) removed: Vec<&'a [u8]>,
    pub(super) changed: Vec<&'a [u8]>,
}

impl Listing {
    /// An empty listing. Make it before looking at anything that goes into it.
    pub(super) fn start() -> Self {
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { started, ..Self::default() }
    }

    pub(super) fn add_file(&mut self, path: &[u8], metadata: &Metadata) -> io::Result<()> {
        self.push(FILE, self.stamp(metadata), path);
        self.total_bytes += Some(metadata.len()).filter(|&n| n <= FILE_LIMIT_BYTES).unwrap_or(0);
        if self.total_bytes > TOTAL_LIMIT_BYTES { fail(SnapshotError::TooLarge) } else { Ok(()) }
    }

    /// `path` is absolute, or relative to `workspace`.
    pub(super) fn add_landmark(&mut self, workspace: &Path, path: &Path) -> u64 {
        let stamp = fs::metadata(workspace.join(path)).map_or(ABSENT, |found| self.stamp(&found));
        self.push(LANDMARK, stamp, path.as_os_str().as_bytes());
        stamp
    }

    /// The same entries as they are now, or `None` if there may be others by now.
    pub(super) fn refresh(&self, workspace: &Path) -> io::Result<Option<Self>> {
        let mut fresh = Self::start();
        fresh.records.reserve(self.records.capacity());
        for (stamp, path) in self.of_kind(LANDMARK) {
            if stamp == UNSETTLED || fresh.add_landmark(workspace, as_path(path)) != stamp {
                return Ok(None);
            }
        }
        for (_, path) in self.of_kind(FILE) {
            match fs::symlink_metadata(workspace.join(as_path(path))) {
                Ok(found) if found.is_file() || found.is_symlink() => {
                    fresh.add_file(path, &found)?
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(fresh))
    }

    pub(super) fn has_files_of(&self, earlier: &Self) -> bool {
        self.of_kind(FILE).eq(earlier.of_kind(FILE))
            && self.of_kind(FILE).all(|(stamp, _)| stamp != UNSETTLED)
    }

    pub(super) fn edits_since<'a>(&'a self, earlier: &'a Self) -> Edits<'a> {
        let mut earlier: HashMap<_, _> = earlier.of_kind(FILE).map(|(s, path)| (path, s)).collect();
        let changed = self
            .of_kind(FILE)
            .filter(|&(stamp, path)| earlier.remove(path) != Some(stamp) || stamp == UNSETTLED)
            .map(|(_, path)| path)
            .collect();
        Edits { changed, removed: earlier.into_keys().collect() }
    }

    /// With the id of its tree and a checksum, since it is written without a sync.
    pub(super) fn encode(self, tree: &str) -> Vec<u8> {
        let mut bytes = self.records;
        bytes.extend(tree.as_bytes());
        bytes.extend(hash(bytes.as_slice()).to_le_bytes());
        bytes
    }

    pub(super) fn decode(mut bytes: Vec<u8>) -> Option<(String, Self)> {
        let (checked, checksum) = bytes.split_last_chunk()?;
        let (records, tree) = checked.split_last_chunk::<40>()?;
        let tree = String::from_utf8(tree.to_vec()).ok()?;
        (hash(checked) == u64::from_le_bytes(*checksum)).then_some(())?;
        bytes.truncate(records.len());
        Some((tree, Self { records: bytes, ..Self::default() }))
    }

    fn stamp(&self, of: &Metadata) -> u64 {
        // Unlike the time of modification, no program can set this one.
        let changed = Duration::from_secs(of.ctime().unsigned_abs())
            + Duration::from_nanos(of.ctime_nsec().unsigned_abs());
        let tick = if of.ctime_nsec() == 0 { COARSE_TICK } else { FINE_TICK };
        if changed + tick > self.started {
            return UNSETTLED;
        }
        hash((of.ino(), of.mode(), of.len(), of.mtime(), of.mtime_nsec(), changed))
    }

    fn push(&mut self, kind: u8, stamp: u64, path: &[u8]) {
        for part in [&[kind][..], &stamp.to_le_bytes(), path, &[0]] {
            self.records.extend_from_slice(part);
        }
    }

    fn of_kind(&self, wanted: u8) -> impl Iterator<Item = (u64, &[u8])> {
        let mut unread = self.records.as_slice();
        let records = std::iter::from_fn(move || {
            let ([kind, stamp @ ..], rest) = unread.split_first_chunk::<9>()?;
            let path = std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_bytes();
            unread = &rest[path.len() + 1..];
            Some((*kind, u64::from_le_bytes(*stamp), path))
        });
        records.filter_map(move |(kind, stamp, path)| (kind == wanted).then_some((stamp, path)))
    }
}

/// Another build may hash differently, which costs one full snapshot and nothing else.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
