//! The audit trail: numbered JSON Lines files, of which the oldest are dropped.
//!
//! A line is committed to sled with its batch and its position in the trail, and then copied to
//! its file. So it shares the batch's fate and the batch's sync, and copying it again after a
//! crash changes nothing. sled forgets the lines once their files have been synced.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use larkrein_core::ports::AuditRecord;

use crate::disk;

const FILE_LIMIT_BYTES: u64 = 4 << 20;
const FILE_LIMIT: u64 = 8;
const UNSYNCED_LIMIT: usize = 128;
const READ_BYTES: u64 = 64 << 10;
const SUFFIX: &str = ".jsonl";

/// The newest `count` audit records of the store in `state_dir`, oldest first.
///
/// It takes no lock, so it works while the daemon runs, and it reads from the end only as far as
/// it must. The trail keeps up to eight files of 4 MiB.
pub fn read_audit(state_dir: &Path, count: usize) -> io::Result<Vec<AuditRecord>> {
    let folder = folder(state_dir);
    let mut records = Vec::new();
    for number in present(disk::numbered(&folder, SUFFIX))?.into_iter().flatten().rev() {
        let Some(file) = present(File::open(path(&folder, number)))? else { continue };
        let mut unread = file.metadata()?.len();
        let mut tail = Vec::new();
        while unread > 0 && records.len() < count {
            let start = unread.saturating_sub(READ_BYTES);
            let mut chunk = vec![0; (unread - start) as usize];
            file.read_exact_at(&mut chunk, start)?;
            chunk.append(&mut tail);
            // A power cut can leave zeros or half a line, until the store is next loaded.
            let mut lines = chunk.split(|byte| matches!(byte, b'\n' | 0));
            if start > 0 {
                tail.extend(lines.next().unwrap_or_default());
            }
            let parsed = lines.rev().filter_map(|line| serde_json::from_slice(line).ok());
            records.extend::<Vec<AuditRecord>>(parsed.take(count - records.len()).collect());
            unread = start;
        }
    }
    records.reverse();
    Ok(records)
}

pub(crate) fn line(record: &AuditRecord) -> Vec<u8> {
    let mut line = serde_json::to_vec(record).expect("strings and numbers always serialise");
    line.push(b'\n');
    line
}

/// The writing end. A position counts bytes as if every earlier file were full.
pub(crate) struct Trail {
    folder: PathBuf,
    /// The file last written, with its number.
    current: Option<(u64, File)>,
    end: u64,
    unsynced: Vec<u64>,
}

impl Trail {
    pub(crate) fn open(state_dir: &Path) -> io::Result<Self> {
        let folder = folder(state_dir);
        disk::create_folder(&folder)?;
        let end = match disk::numbered(&folder, SUFFIX)?.last() {
            Some(&last) => {
                let length = fs::metadata(path(&folder, last))?.len();
                last.checked_mul(FILE_LIMIT_BYTES).ok_or(ErrorKind::InvalidFilename)? + length
            }
            None => 0,
        };
        Ok(Self { folder, current: None, end, unsynced: Vec::new() })
    }

    /// Chooses the position of a new line.
    pub(crate) fn reserve(&mut self, line: &[u8]) -> u64 {
        let length = line.len() as u64;
        if self.end % FILE_LIMIT_BYTES + length > FILE_LIMIT_BYTES {
            self.end = self.end.next_multiple_of(FILE_LIMIT_BYTES);
        }
        self.end += length;
        self.end - length
    }

    pub(crate) fn write(&mut self, position: u64, line: &[u8]) -> io::Result<()> {
        self.file(position / FILE_LIMIT_BYTES)?.write_all_at(line, position % FILE_LIMIT_BYTES)?;
        self.end = self.end.max(position + line.len() as u64);
        self.unsynced.push(position);
        Ok(())
    }

    /// Syncs the trail if enough lines wait for that, and returns their positions.
    pub(crate) fn settle(&mut self) -> io::Result<Vec<u64>> {
        if self.unsynced.len() < UNSYNCED_LIMIT {
            return Ok(Vec::new());
        }
        self.sync()?;
        disk::sync(&self.folder)?;
        Ok(std::mem::take(&mut self.unsynced))
    }

    fn sync(&self) -> io::Result<()> {
        self.current.as_ref().map_or(Ok(()), |(_, file)| file.sync_data())
    }

    fn file(&mut self, number: u64) -> io::Result<&File> {
        if self.current.as_ref().is_none_or(|(current, _)| *current != number) {
            self.sync()?;
            disk::create_folder(&self.folder)?;
            for old in disk::numbered(&self.folder, SUFFIX)? {
                if old + FILE_LIMIT <= number {
                    fs::remove_file(path(&self.folder, old))?;
                }
            }
            self.current = Some((number, disk::open(&path(&self.folder, number))?));
        }
        Ok(&self.current.as_ref().expect("opened above").1)
    }
}

fn folder(state_dir: &Path) -> PathBuf {
    state_dir.join("audit")
}

fn path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:06}{SUFFIX}"))
}

fn present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
