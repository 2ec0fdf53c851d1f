//! Splits the lines of a CSV file into records. CSV libraries let a quote that is never closed
//! swallow the rows after it; here it spoils its own line alone.

use std::collections::VecDeque;

use super::BadRow;

/// How many lines and bytes one record may span.
const MOST_LINES: usize = 1000;
const MOST_BYTES: usize = 2 << 20;

pub(super) struct Sheet {
    pub(super) delimiter: char,
    /// How many cells a record has, once the first has told.
    width: Option<usize>,
    waiting: VecDeque<(u64, String)>,
    /// The record that the first `read` of the waiting lines begin.
    cells: Vec<String>,
    read: usize,
    bytes: usize,
}

/// Adds a line to `cells`, going on with the last if that is open. Says whether the last stays open.
fn split(line: &str, delimiter: char, cells: &mut Vec<String>) -> Result<bool, &'static str> {
    let mut open = cells.pop().map(|cell| cell + "\n");
    let mut rest = line;
    loop {
        if open.is_none()
            && let Some(inside) = rest.trim_start_matches(' ').strip_prefix('"')
        {
            (open, rest) = (Some(String::new()), inside);
        }
        let next = if let Some(mut cell) = open.take() {
            let Some((text, after)) = rest.split_once('"') else {
                cells.push(cell + rest);
                return Ok(true);
            };
            cell.push_str(text);
            if let Some(inside) = after.strip_prefix('"') {
                (open, rest) = (Some(cell + "\""), inside);
                continue;
            }
            cells.push(cell);
            match after.trim_start_matches(' ') {
                "" => None,
                more => Some(
                    more.strip_prefix(delimiter)
                        .ok_or("a quote is not closed where its cell ends")?,
                ),
            }
        } else {
            let mut parts = rest.splitn(2, delimiter);
            cells.extend(parts.next().map(str::to_owned));
            parts.next()
        };
        let Some(next) = next else { return Ok(false) };
        rest = next;
    }
}

impl Sheet {
    pub(super) fn new(delimiter: char) -> Self {
        let (waiting, cells) = (VecDeque::new(), Vec::new());
        Self { delimiter, width: None, waiting, cells, read: 0, bytes: 0 }
    }

    pub(super) fn push(&mut self, number: u64, line: &str) {
        self.waiting.push_back((number, line.to_owned()));
    }

    /// The next record with the line that it starts on, if the lines so far hold all of it.
    pub(super) fn pop(&mut self, is_at_end: bool) -> Option<Result<(u64, Vec<String>), BadRow>> {
        let unclosed = || Err("a quote is never closed".to_owned());
        let line = self.waiting.front()?.0;
        let ended = loop {
            let Some((_, text)) = self.waiting.get(self.read) else {
                break is_at_end.then(unclosed)?;
            };
            (self.read, self.bytes) = (self.read + 1, self.bytes + text.len());
            match split(text, self.delimiter, &mut self.cells) {
                Ok(true) if self.read < MOST_LINES && self.bytes < MOST_BYTES => {}
                Ok(true) => break unclosed(),
                Ok(false) => break self.check_width(),
                Err(cause) => break Err(cause.to_owned()),
            }
        };
        self.waiting.drain(..if ended.is_ok() { self.read } else { 1 });
        (self.read, self.bytes) = (0, 0);
        let cells = std::mem::take(&mut self.cells);
        Some(ended.map(|()| (line, cells)).map_err(|error| BadRow { line, error }))
    }

    fn check_width(&mut self) -> Result<(), String> {
        let (found, wanted) = (self.cells.len(), *self.width.get_or_insert(self.cells.len()));
        if found == wanted || self.cells.iter().all(|cell| cell.trim().is_empty()) {
            return Ok(());
        }
        Err(format!("it has {found} cell(s), and the header has {wanted}"))
    }
}
