//! The store's folder: its lock, its making, and the small files beside sled.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{process, thread};

use crate::fault::Fault;
use crate::record::Seal;
use crate::sled_records::SledRecords;
use crate::{disk, journal};

const FORMAT: u64 = 2;
const LOCK_ATTEMPTS: u32 = 300;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub(crate) fn store(state_dir: &Path) -> PathBuf {
    state_dir.join("store")
}

/// Keeps other processes out until the file is dropped, even while sled is closed.
pub(crate) fn lock(state_dir: &Path) -> Result<File, Fault> {
    disk::create_folder(state_dir)?;
    let path = state_dir.join("store.lock");
    let mut file = disk::open(&path)?;
    patiently(|| {
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Fault::InUse(fs::read(&path).ok().and_then(number)),
            TryLockError::Error(error) => error.into(),
        })
    })?;
    // The id only improves a message, so a full disk need not stop us here.
    let _ = file.write_all(&digits(process::id().into()));
    Ok(file)
}

/// Outwaits a short-lived holder: a command that reads the store, or a closed sled's threads.
pub(crate) fn patiently<T>(mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
    for _ in 1..LOCK_ATTEMPTS {
        match attempt() {
            Err(Fault::InUse(_)) => thread::sleep(LOCK_PAUSE),
            outcome => return outcome,
        }
    }
    attempt()
}

/// Makes an empty store. It appears whole or not at all, so a missing part always means damage.
pub(crate) fn create(state_dir: &Path) -> Result<(), Fault> {
    let draft = state_dir.join("store.new");
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    disk::create_folder(&draft.join("bodies"))?;
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
    disk::write_synced(&draft.join("key"), &key)?;
    mark_format(&draft)?;
    create_journal(&draft)?;
    disk::write_synced(&draft.join("commits"), &digits(0))?;
    SledRecords::create(&draft, Seal::new(&key))?;
    disk::sync(&draft)?;
    fs::rename(&draft, store(state_dir))?;
    disk::sync(state_dir)?;
    Ok(disk::sync(&state_dir.join(".."))?)
}

/// Leaves one that is there as it is.
pub(crate) fn create_journal(store: &Path) -> io::Result<()> {
    disk::open(&journal::path(store))?;
    disk::sync(store)
}

pub(crate) fn format(store: &Path) -> Result<u64, Fault> {
    match read(store, "format", number)? {
        0 => Err(garbled("format")),
        known @ ..=FORMAT => Ok(known),
        newer => Err(Fault::NewerFormat(newer)),
    }
}

pub(crate) fn mark_format(store: &Path) -> io::Result<()> {
    disk::write_synced(&store.join("format"), format!("{FORMAT}\n").as_bytes())
}

pub(crate) fn install_key(store: &Path) -> Result<[u8; 32], Fault> {
    read(store, "key", |bytes| bytes.try_into().ok())
}

/// How many commits are known to be durable. It may lag, so it needs no sync.
pub(crate) struct CommitCounter(File);

impl CommitCounter {
    pub(crate) fn open(store: &Path) -> Result<(Self, u64), Fault> {
        let commits = read(store, "commits", number)?;
        Ok((Self(disk::open(&store.join("commits"))?), commits))
    }

    pub(crate) fn set(&self, commits: u64) -> io::Result<()> {
        self.0.write_all_at(&digits(commits), 0)
    }
}

fn read<T>(store: &Path, name: &str, parse: fn(Vec<u8>) -> Option<T>) -> Result<T, Fault> {
    let bytes = fs::read(store.join(name)).map_err(|error| Fault::reading(name, error))?;
    parse(bytes).ok_or_else(|| garbled(name))
}

fn garbled(name: &str) -> Fault {
    Fault::Damaged(format!("{name} is garbled"))
}

/// Of a fixed width, so that one number overwrites another in a single write.
fn digits(number: u64) -> Vec<u8> {
    format!("{number:020}\n").into_bytes()
}

fn number(bytes: Vec<u8>) -> Option<u64> {
    str::from_utf8(&bytes).ok()?.strip_suffix('\n')?.parse().ok()
}
