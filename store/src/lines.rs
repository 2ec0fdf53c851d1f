//! The numbered JSON Lines files of an audit trail.
//!
//! A line shares the fate and the sync of its commit, because the journal holds it with its place.
//! The files are synced before the journal lets go of it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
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

    /// How a file stands to `lines`, which all belong in it, in order.
    pub(crate) fn compare(&self, lines: &[Line]) -> io::Result<Found> {
        let Line { file: number, offset: start, .. } = lines[0];
        let mut tail = Vec::new();
        if let Some(mut file) = open_if_present(&self.file(number))? {
            file.seek(SeekFrom::Start(start))?;
            file.read_to_end(&mut tail)?;
        }
        let pairs = lines.iter().flat_map(|line| {
            let found = tail.get(line.offset.saturating_sub(start) as usize..).unwrap_or_default();
            found.iter().chain(std::iter::repeat(&0)).zip(&line.bytes)
        });
        let differing = pairs.filter(|(found, kept)| found != kept);
        Ok(match differing.map(|(found, _)| *found).max() {
            None => Found::Whole,
            Some(0) => Found::Lacking,
            Some(_) => Found::Altered,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Whole,
    /// Without what a power cut can take: its end, or stretches that then read as zeros.
    Lacking,
    /// Different in any other way.
    Altered,
}

pub(crate) fn by_file(lines: &[Line]) -> impl Iterator<Item = &[Line]> {
    lines.chunk_by(|a, b| a.file == b.file)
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

    /// Writes `lines` again, for the next sync. An altered file is evidence, and stays as it is.
    pub(crate) fn restore(&mut self, lines: &[Line]) -> io::Result<()> {
        for lines in by_file(lines) {
            let found = self.folder.compare(lines)?;
            if found != Found::Altered {
                lines.iter().try_for_each(|line| self.write(line))?;
            }
            // Someone who cuts a file leaves the same traces as a crash.
            if found == Found::Lacking {
                let file = self.folder.file(lines[0].file);
                tracing::warn!(
                    "{} lacked audit records, after a crash or because it was cut; those that the \
                     journal had are back",
                    file.display()
                );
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
