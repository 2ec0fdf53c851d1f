//! The guard's audit files. Each is named after its first record, and holds a day or 8 MiB.
//!
//! Lines are written before the commit that moves the head over them, so a full disk refuses that
//! commit. Whatever lies past the head belongs to one that never happened, or to a store that has since
//! been put back to an older copy. The next opening cannot tell which, and sets it aside.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use larkrein_core::Timestamp;
use larkrein_core::guard::{Chain, Entry, Head};

use crate::disk;
use crate::lines::{Line, LineFolder};

const FILE_LIMIT_BYTES: u64 = 8 << 20;
const FILE_SPAN: Duration = Duration::from_secs(24 * 3600);

pub(super) fn folder_in(ledger: &Path) -> LineFolder {
    LineFolder { path: ledger.join("trail"), digits: 12 }
}

pub(super) fn first_line(path: &Path) -> io::Result<String> {
    let mut line = Vec::new();
    BufReader::new(File::open(path)?).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).trim_end().to_owned())
}

struct Current {
    number: u64,
    length: u64,
    started_at: Timestamp,
}

pub(super) struct Trail {
    folder: LineFolder,
    current: Option<Current>,
}

impl Trail {
    pub(super) fn new(ledger: &Path) -> Self {
        Self { folder: folder_in(ledger), current: None }
    }

    pub(super) fn is_empty(&self) -> io::Result<bool> {
        Ok(self.folder.files()?.is_empty())
    }

    /// Moves out what lies past `head`, and nothing else: any other damage is evidence.
    pub(super) fn recover(&mut self, head: &Head) -> io::Result<()> {
        self.current = None;
        // A crash can come between the commit that retires a file and its removal.
        self.remove_retired(head)?;
        let files = self.folder.files()?;
        let holds_head = files.partition_point(|(first, _)| *first <= head.seq).saturating_sub(1);
        files[holds_head..].iter().try_for_each(|(number, path)| self.cut(*number, path, head))
    }

    fn cut(&mut self, number: u64, path: &Path, head: &Head) -> io::Result<()> {
        let entry = |line: &[u8]| serde_json::from_slice::<Entry>(line).ok();
        let bytes = fs::read(path)?;
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        // A power cut can leave half a line, or zeros.
        let is_uncommitted = |line: &&[u8]| {
            !line.ends_with(b"\n")
                || line.contains(&0)
                || entry(line).is_some_and(|it| it.seq > head.seq)
        };
        let surplus: usize = lines.clone().rev().take_while(is_uncommitted).map(<[u8]>::len).sum();
        let (kept, cut) = bytes.split_at(bytes.len() - surplus);
        if let Some(first) = cut.split(|byte| *byte == b'\n').find_map(entry) {
            self.set_aside(&first, cut)?;
        }
        if kept.is_empty() && number > head.seq {
            fs::remove_file(path)?;
            return disk::sync(&self.folder.path);
        }
        let (file, length) = (disk::open(path)?, kept.len() as u64);
        file.set_len(length)?;
        file.sync_data()?;
        let started_at = lines.take(1).find_map(entry).map(|it| it.at).unwrap_or_default();
        self.current = Some(Current { number, length, started_at });
        Ok(())
    }

    fn set_aside(&self, first: &Entry, lines: &[u8]) -> io::Result<()> {
        let name = format!("set-aside-{}-{}.jsonl", first.seq, first.at.as_millis());
        let path = self.folder.path.with_file_name(&name);
        disk::write_synced(&path, lines)?;
        disk::sync(&self.folder.path.join(".."))?;
        tracing::warn!(
            "audit records that the ledger does not know were moved to {name} in its folder: a crash \
             cut their commit short, or the store was put back to an older copy"
        );
        Ok(())
    }

    /// Finds room for `lines`. The first of them has the number `first` and the time `at`.
    pub(super) fn place(&mut self, lines: String, first: u64, at: Timestamp) -> io::Result<Line> {
        let has_room =
            |it: &Current| it.length < FILE_LIMIT_BYTES && at.since(it.started_at) < FILE_SPAN;
        let current = match self.current.take().filter(has_room) {
            Some(current) => current,
            None => {
                let length = disk::open(&self.folder.file(first))?.metadata()?.len();
                Current { number: first, length, started_at: at }
            }
        };
        self.current = Some(Current { length: current.length + lines.len() as u64, ..current });
        Ok(Line { file: current.number, offset: current.length, bytes: lines.into_bytes() })
    }

    /// Moves the start in `head` past the files that end before `horizon`.
    pub(super) fn retire(
        &self,
        chain: &Chain,
        head: &mut Head,
        horizon: Timestamp,
    ) -> io::Result<()> {
        for (_, path) in self.folder.files()?.iter().skip(1) {
            if !chain.start_at(head, &first_line(path)?, horizon) {
                break;
            }
        }
        Ok(())
    }

    /// Removes the files that lie before the start in `head`, once that is committed.
    pub(super) fn remove_retired(&self, head: &Head) -> io::Result<()> {
        let retired = self.folder.files()?.into_iter().filter(|(first, _)| *first <= head.dropped);
        retired.map(|(_, path)| path).try_for_each(fs::remove_file)
    }
}
