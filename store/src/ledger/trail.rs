//! The guard's audit files. Each is named after its first record, and holds a day or 8 MiB.
//!
//! Lines are synced before the commit that moves the head over them. So whatever lies past the head
//! belongs to a commit that never happened, and is cut off at the next opening.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use larkrein_core::Timestamp;
use larkrein_core::guard::{Chain, Entry, Head};

use crate::disk;

const FILE_LIMIT_BYTES: u64 = 8 << 20;
const FILE_SPAN: Duration = Duration::from_secs(24 * 3600);
const SUFFIX: &str = ".jsonl";

pub(super) fn folder_in(ledger: &Path) -> PathBuf {
    ledger.join("trail")
}

pub(super) fn files(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let numbers = match disk::numbered(folder, SUFFIX) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        numbers => numbers?,
    };
    Ok(numbers.into_iter().map(|first| (first, path(folder, first))).collect())
}

fn path(folder: &Path, first: u64) -> PathBuf {
    folder.join(format!("{first:012}{SUFFIX}"))
}

pub(super) fn first_line(path: &Path) -> io::Result<String> {
    let mut line = Vec::new();
    BufReader::new(File::open(path)?).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).trim_end().to_owned())
}

struct Current {
    file: File,
    length: u64,
    started_at: Timestamp,
}

pub(super) struct Trail {
    folder: PathBuf,
    current: Option<Current>,
}

impl Trail {
    pub(super) fn new(ledger: &Path) -> Self {
        Self { folder: folder_in(ledger), current: None }
    }

    pub(super) fn is_empty(&self) -> io::Result<bool> {
        Ok(files(&self.folder)?.is_empty())
    }

    /// Cuts off what lies past `head`, and nothing else: any other damage is evidence.
    pub(super) fn recover(&mut self, head: &Head) -> io::Result<()> {
        self.current = None;
        disk::create_folder(&self.folder)?;
        let Some((_, path)) = files(&self.folder)?.pop() else { return Ok(()) };
        let entry = |line: &[u8]| serde_json::from_slice::<Entry>(line).ok();
        let bytes = fs::read(&path)?;
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        // A power cut can leave half a line, or zeros.
        let is_uncommitted = |line: &&[u8]| {
            !line.ends_with(b"\n")
                || line.contains(&0)
                || entry(line).is_some_and(|it| it.seq > head.seq)
        };
        let surplus: usize = lines.clone().rev().take_while(is_uncommitted).map(<[u8]>::len).sum();
        let (file, length) = (disk::open(&path)?, (bytes.len() - surplus) as u64);
        file.set_len(length)?;
        file.sync_data()?;
        let started_at = lines.take(1).find_map(entry).map(|it| it.at).unwrap_or_default();
        self.current = Some(Current { file, length, started_at });
        Ok(())
    }

    /// Makes `lines` durable. The first of them has the number `first` and the time `at`.
    pub(super) fn append(&mut self, lines: &str, first: u64, at: Timestamp) -> io::Result<()> {
        let has_room =
            |it: &Current| it.length < FILE_LIMIT_BYTES && at.since(it.started_at) < FILE_SPAN;
        let mut current = match self.current.take().filter(has_room) {
            Some(current) => current,
            None => {
                let file = disk::open(&path(&self.folder, first))?;
                disk::sync(&self.folder)?;
                Current { length: file.metadata()?.len(), file, started_at: at }
            }
        };
        current.file.write_all_at(lines.as_bytes(), current.length)?;
        current.file.sync_data()?;
        current.length += lines.len() as u64;
        self.current = Some(current);
        Ok(())
    }

    /// Moves the start in `head` past the files that end before `horizon`.
    pub(super) fn retire(
        &self,
        chain: &Chain,
        head: &mut Head,
        horizon: Timestamp,
    ) -> io::Result<()> {
        for (_, path) in files(&self.folder)?.iter().skip(1) {
            if !chain.start_at(head, &first_line(path)?, horizon) {
                break;
            }
        }
        Ok(())
    }

    /// Removes the files that lie before the start in `head`, once that is committed.
    pub(super) fn remove_retired(&self, head: &Head) -> io::Result<()> {
        let retired = files(&self.folder)?.into_iter().filter(|(first, _)| *first <= head.dropped);
        retired.map(|(_, path)| path).try_for_each(fs::remove_file)
    }
}
