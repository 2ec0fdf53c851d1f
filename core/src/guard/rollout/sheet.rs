//! The records of a CSV file, each with the line that it starts on.

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::BadRow;
use super::rows::text_of;

pub(super) struct Sheet<'a> {
    reader: Reader<&'a [u8]>,
    bytes: &'a [u8],
    /// The line that the reader has come to.
    line: u64,
}

fn line_breaks(bytes: &[u8]) -> u64 {
    bytes.iter().filter(|byte| **byte == b'\n').count() as u64
}

impl<'a> Sheet<'a> {
    pub(super) fn new(bytes: &'a [u8], delimiter: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self { reader: builder.from_reader(bytes), bytes, line: 1 }
    }
}

/// A quote that is left open takes the next rows into its cell, and the reader does not object.
fn swallows_rows(record: &ByteRecord, written: &[u8]) -> bool {
    let written = String::from_utf8_lossy(written);
    let mut spanning = record.iter().filter(|cell| cell.contains(&b'\n'));
    let mut rest = &*written;
    spanning.any(|cell| {
        let quoted = format!("\"{}\"", String::from_utf8_lossy(cell).replace('"', "\"\""));
        rest.split_once(&quoted).map(|(_, after)| rest = after).is_none()
    })
}

impl Iterator for Sheet<'_> {
    type Item = Result<(u64, Vec<String>), BadRow>;

    fn next(&mut self) -> Option<Self::Item> {
        let (start, mut record) = (self.reader.position().byte() as usize, ByteRecord::new());
        let has_more = self.reader.read_byte_record(&mut record);
        has_more.expect("a flexible reader of memory does not fail").then_some(())?;
        let read = &self.bytes[start..self.reader.position().byte() as usize];
        // The reader's own count of lines is from before the blank ones that it skips.
        let (blank, written) =
            read.split_at(read.iter().take_while(|byte| b"\r\n".contains(byte)).count());
        let line = self.line + line_breaks(blank);
        self.line = line + line_breaks(written);
        let cells = if swallows_rows(&record, written) {
            let last = line + line_breaks(written.trim_ascii_end());
            Err(format!("a quote is not closed, so nothing was judged from here to line {last}"))
        } else {
            let cell = |cell| String::from_utf8_lossy(cell).replace("\r\n", "\n");
            text_of(written).map(|_| record.iter().map(cell).collect())
        };
        Some(cells.map(|cells| (line, cells)).map_err(|error| BadRow { line, error }))
    }
}
