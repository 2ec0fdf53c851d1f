//! The numbered JSON Lines files of an audit trail.
//!
//! A line shares the fate and the sync of its commit, because the journal holds it with its place.
//! The files are synced before the journal lets go of it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::disk;

const SUFFIX: &str = ".jsonl";

/// One or more whole lines, and where they belong.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Line {
    #[prost(uint64, tag = "1")]
    pub(crate) file: u64,
    #[prost(uint64, tag = "2")]
    pub(crate) offset: u64,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) bytes: Vec<u8>,
}

/// The folder of a trail, and how many digits name a file in it.
#[derive(Clone, Debug)]
pub(crate) struct LineFolder {
    pub(crate) path: PathBuf,
    pub(crate) digits: usize,
}

impl LineFolder {
    pub(crate) fn file(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number:0digits$}{SUFFIX}", digits = self.digits))
    }

    /// Oldest first.
    pub(crate) fn files(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let numbers = present(disk::numbered(&self.path, SUFFIX))?.unwrap_or_default();
        Ok(numbers.into_iter().map(|number| (number, self.file(number))).collect())
    }
}

/// Retention may remove a file at any time.
pub(crate) fn open_if_present(path: &Path) -> io::Result<Option<File>> {
    present(File::open(path))
}

fn present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(crate) struct LineWriter {
    folder: LineFolder,
    /// The one file that is not synced, with its number.
    current: Option<(u64, File)>,
}

impl LineWriter {
    pub(crate) fn open(folder: LineFolder) -> io::Result<Self> {
        disk::create_folder(&folder.path)?;
        Ok(Self { folder, current: None })
    }

    pub(crate) fn write(&mut self, line: &Line) -> io::Result<()> {
        if self.current.as_ref().is_none_or(|(number, _)| *number != line.file) {
            self.sync()?;
            disk::create_folder(&self.folder.path)?;
            self.current = Some((line.file, disk::open(&self.folder.file(line.file))?));
        }
        let (_, file) = self.current.as_ref().expect("opened above");
        file.write_all_at(&line.bytes, line.offset)
    }

    /// Puts back what a power cut can take: a file's end, or stretches that then read as zeros. A
    /// file that differs in any other way is evidence, and stays as it is.
    pub(crate) fn restore(&mut self, lines: &[Line]) -> io::Result<()> {
        for lines in lines.chunk_by(|a, b| a.file == b.file) {
            let found = present(fs::read(self.folder.file(lines[0].file)))?.unwrap_or_default();
            let agrees = |line: &Line| {
                let found = found.get(line.offset as usize..).unwrap_or_default();
                found.iter().zip(&line.bytes).all(|(found, kept)| found == kept || *found == 0)
            };
            if lines.iter().all(agrees) {
                lines.iter().try_for_each(|line| self.write(line))?;
            }
        }
        Ok(())
    }

    pub(crate) fn sync(&mut self) -> io::Result<()> {
        let Some((_, file)) = self.current.take() else { return Ok(()) };
        file.sync_data()?;
        present(disk::sync(&self.folder.path)).map(drop)
    }
}
