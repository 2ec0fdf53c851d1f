//! Pages of the audit files. A bookmark is a file's number and a place in it, not an entry's number,
//! so a full scan meets every line even where lines were moved or forged.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use larkrein_core::guard::{Index, LedgerError, Page, Trail, TrailQuery};
use memchr::memmem::Finder;
use memchr::{memchr, memrchr};

use super::trail::{first_line, folder_in};
use super::{DISORDER, PAGE_BYTES, failed};
use crate::lines::{Found, LineFolder, by_file, open_if_present};
use crate::{journal, layout};

const BLOCK_BYTES: u64 = 64 << 10;
const EXAMINED_BYTES: usize = 16 << 20;

/// The audit trail of a [`SledLedger`](super::SledLedger). It takes no lock, so it can be read while
/// another process has the ledger.
#[derive(Clone, Debug)]
pub struct SledTrail {
    files: LineFolder,
    journal: PathBuf,
}

impl SledTrail {
    /// The trail of the ledger in `folder`. It is empty if there is none.
    pub fn new(folder: &Path) -> Self {
        Self { files: folder_in(folder), journal: journal::path(&layout::store(folder)) }
    }

    /// Whether it lacks records, as after a power cut, that opening the ledger will put back.
    pub fn is_behind(&self) -> bool {
        let frames = journal::frames(&fs::read(&self.journal).unwrap_or_default());
        let lines: Vec<_> = frames.into_iter().flat_map(|frame| frame.entry.lines).collect();
        by_file(&lines).any(|lines| matches!(self.files.compare(lines), Ok(Found::Lacking)))
    }
}

#[async_trait]
impl Trail for SledTrail {
    async fn page(&self, query: &TrailQuery) -> Result<Page, LedgerError> {
        let (folder, query) = (self.files.clone(), query.clone());
        let page = tokio::task::spawn_blocking(move || page(&folder, query)).await;
        page.map_err(failed)?.map_err(|error| {
            failed(format!("cannot read the audit trail in {}: {error}", self.files.path.display()))
        })
    }
}

type Numbered = (u64, PathBuf);

/// Judges by the file's name and first line, and by those of the file that `follows` it.
fn may_match(query: &TrailQuery, (first, path): &Numbered, follows: Option<&Numbered>) -> bool {
    let start = |path: &Path| Some(Index::of(&first_line(path).ok()?)?.at);
    let (back, on) = (query.newest_first, !query.newest_first);
    let ends_before = |seq| follows.is_some_and(|(next, _)| *next <= seq);
    let is_passed = query.from.is_some_and(|at| back && *first > at || on && ends_before(at));
    let is_early = || Some(start(&follows?.1)? + DISORDER < query.since?);
    let is_late = || Some(query.before? + DISORDER < start(path)?);
    !is_passed && (query.since.is_none() || is_early() != Some(true)) && is_late() != Some(true)
}

/// Some whole lines that start at `place`, or that end there; and where they start. It is empty at
/// the file's end. Half a line there is one that is being written.
fn block(file: &File, place: u64, length: u64, backwards: bool) -> io::Result<(u64, Vec<u8>)> {
    let mut size = BLOCK_BYTES;
    loop {
        let (start, end) = if backwards {
            (place.saturating_sub(size), place)
        } else {
            (place, length.min(place + size))
        };
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        bytes.truncate(memrchr(b'\n', &bytes).map_or(0, |last| last + 1));
        let cut = memchr(b'\n', &bytes).filter(|_| backwards && start > 0);
        let cut = bytes.drain(..cut.map_or(0, |first| first + 1)).len();
        if !bytes.is_empty() || if backwards { start == 0 } else { end == length } {
            return Ok((start + cut as u64, bytes));
        }
        size *= 4;
    }
}

/// Takes the first of some whole `lines`, or the last.
fn take_line<'a>(lines: &mut &'a [u8], backwards: bool) -> Option<&'a [u8]> {
    if backwards {
        let start = memrchr(b'\n', lines.split_last()?.1).map_or(0, |before| before + 1);
        lines.split_off(start..)
    } else {
        lines.split_off(..=memchr(b'\n', lines)?)
    }
}

fn text(line: &[u8]) -> Cow<'_, str> {
    // The strict check is many times faster than the lossy one.
    str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed)
}

fn page(folder: &LineFolder, query: TrailQuery) -> io::Result<Page> {
    let (files, backwards) = (folder.files()?, query.newest_first);
    let mut order: Vec<_> = (0..files.len()).collect();
    if backwards {
        order.reverse();
    }
    let (mut lines, mut kept, mut examined) = (Vec::new(), 0, 0);
    let ids: Vec<_> = query.ids.iter().map(Finder::new).collect();
    for index in order {
        let (number, path) = &files[index];
        let is_read = |(at, _): (u64, u64)| if backwards { *number > at } else { *number < at };
        if query.bookmark.is_some_and(is_read)
            || !may_match(&query, &files[index], files.get(index + 1))
        {
            continue;
        }
        let Some(file) = open_if_present(path)? else { continue };
        let length = file.metadata()?.len();
        let marked = query.bookmark.filter(|(at, _)| at == number).map(|(_, at)| at.min(length));
        let mut place = marked.unwrap_or(if backwards { length } else { 0 });
        while let (start, bytes) = block(&file, place, length, backwards)?
            && !bytes.is_empty()
        {
            place = if backwards { start + bytes.len() as u64 } else { start };
            let may_hold_any = ids.is_empty() || ids.iter().any(|id| id.find(&bytes).is_some());
            let mut unread = &bytes[..];
            while let Some(line) = take_line(&mut unread, backwards) {
                if lines.len() >= query.limit.max(1)
                    || kept >= PAGE_BYTES
                    || examined >= EXAMINED_BYTES
                {
                    let next = TrailQuery { bookmark: Some((*number, place)), ..query };
                    return Ok(Page { lines, next: Some(next) });
                }
                let size = line.len() as u64;
                place = if backwards { place - size } else { place + size };
                examined += line.len();
                if !may_hold_any {
                    continue;
                }
                let line = text(line);
                let line = line.trim_end_matches(['\n', '\r']);
                if query.admits(line) {
                    kept += line.len();
                    lines.push(line.to_owned());
                }
            }
        }
    }
    Ok(Page { lines, next: None })
}
