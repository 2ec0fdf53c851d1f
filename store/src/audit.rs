//! The bridge's audit trail: numbered JSON Lines files, of which the oldest are dropped.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use larkrein_core::ports::AuditRecord;

use crate::lines::{Line, LineFolder, LineWriter, open_if_present};

const FILE_LIMIT_BYTES: u64 = 4 << 20;
const FILE_LIMIT: u64 = 8;
const READ_BYTES: u64 = 64 << 10;

pub(crate) fn folder(state_dir: &Path) -> LineFolder {
    LineFolder { path: state_dir.join("audit"), digits: 6 }
}

/// The newest `count` audit records of the store in `state_dir`, oldest first.
///
/// It takes no lock, so it works while the daemon runs, and it reads from the end only as far as
/// it must. The trail keeps up to eight files of 4 MiB.
pub fn read_audit(state_dir: &Path, count: usize) -> io::Result<Vec<AuditRecord>> {
    let mut records = Vec::new();
    for (_, path) in folder(state_dir).files()?.into_iter().rev() {
        let Some(file) = open_if_present(&path)? else { continue };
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

/// A position counts bytes as if every earlier file were full.
pub(crate) fn line_at(position: u64, bytes: Vec<u8>) -> Line {
    Line { file: position / FILE_LIMIT_BYTES, offset: position % FILE_LIMIT_BYTES, bytes }
}

/// The writing end.
pub(crate) struct Trail {
    folder: LineFolder,
    /// The position of the next line.
    end: u64,
}

impl Trail {
    /// It must [find its end](Self::find_end) each time that the store has been loaded.
    pub(crate) fn new(folder: LineFolder) -> Self {
        Self { folder, end: 0 }
    }

    pub(crate) fn find_end(&mut self) -> io::Result<()> {
        self.end = match self.folder.files()?.pop() {
            Some((last, path)) => {
                let start = last.checked_mul(FILE_LIMIT_BYTES).ok_or(ErrorKind::InvalidFilename)?;
                start + fs::metadata(path)?.len()
            }
            None => 0,
        };
        Ok(())
    }

    pub(crate) fn place(&mut self, record: &AuditRecord) -> Line {
        let mut bytes = serde_json::to_vec(record).expect("strings and numbers always serialise");
        bytes.push(b'\n');
        let length = bytes.len() as u64;
        if self.end % FILE_LIMIT_BYTES + length > FILE_LIMIT_BYTES {
            self.end = self.end.next_multiple_of(FILE_LIMIT_BYTES);
        }
        self.end += length;
        line_at(self.end - length, bytes)
    }

    pub(crate) fn write(&self, line: &Line, writer: &mut LineWriter) -> io::Result<()> {
        if line.offset == 0 {
            let files = self.folder.files()?.into_iter();
            let dropped = files.filter(|(old, _)| old + FILE_LIMIT <= line.file);
            dropped.map(|(_, path)| path).try_for_each(fs::remove_file)?;
        }
        writer.write(line)
    }
}
