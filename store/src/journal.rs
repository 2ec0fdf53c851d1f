//! The commits that sled does not have yet, one frame after another in a file of zeros.
//!
//! The file's blocks exist beforehand, so a commit costs one write and one sync of data alone. A
//! frame is the length and checksum of an [`Entry`], the entry, and then its bodies. Those lie outside
//! the checksum, so that they can be overwritten where they are.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use larkrein_core::Blob;
use prost::Message;

use crate::fault::Fault;
use crate::lines::Line;

/// The last frame may reach past this.
const ROOM_BYTES: u64 = 512 << 10;
/// Zeros are written a page at a time, or the kernel would keep larger pages and sync more.
const ZEROS: &[u8] = &[0; 4096];

pub(crate) fn path(store: &Path) -> PathBuf {
    store.join("journal")
}

/// One commit.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Entry {
    /// This and `checksum` are the seal of the store after the commit.
    #[prost(uint64, tag = "1")]
    pub(crate) commits: u64,
    #[prost(fixed32, tag = "2")]
    pub(crate) checksum: u32,
    #[prost(message, repeated, tag = "3")]
    pub(crate) edits: Vec<Edit>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) lines: Vec<Line>,
    #[prost(message, repeated, tag = "5")]
    pub(crate) bodies: Vec<NewBody>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Edit {
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) key: Vec<u8>,
    /// `None` removes the row.
    #[prost(bytes = "vec", optional, tag = "2")]
    pub(crate) record: Option<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct NewBody {
    #[prost(uint64, tag = "1")]
    pub(crate) number: u64,
    #[prost(fixed32, tag = "2")]
    pub(crate) checksum: u32,
    #[prost(uint64, tag = "3")]
    pub(crate) length: u64,
}

/// Where a body lies in the journal.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    start: u64,
    length: u64,
}

/// An entry, with the place of each of its bodies.
pub(crate) struct Frame {
    pub(crate) entry: Entry,
    pub(crate) places: Vec<Place>,
    end: u64,
}

impl Frame {
    fn new(entry: Entry, mut end: u64) -> Self {
        let place = |body: &NewBody| {
            let start = end;
            end = end.saturating_add(body.length);
            Place { start, length: body.length }
        };
        Self { places: entry.bodies.iter().map(place).collect(), entry, end }
    }

    fn at(journal: &[u8], start: u64) -> Option<Self> {
        let (length, rest) = journal.get(usize::try_from(start).ok()?..)?.split_first_chunk()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        let bytes = rest.get(..u32::from_be_bytes(*length) as usize)?;
        let is_whole = !bytes.is_empty() && crc32fast::hash(bytes).to_be_bytes() == *checksum;
        let entry = Entry::decode(is_whole.then_some(bytes)?).ok()?;
        let frame = Self::new(entry, start + 8 + bytes.len() as u64);
        (frame.end <= journal.len() as u64).then_some(frame)
    }

    fn has_its_bodies(&self, journal: &[u8]) -> bool {
        self.entry.bodies.iter().zip(&self.places).all(|(body, Place { start, length })| {
            crc32fast::hash(&journal[*start as usize..][..*length as usize]) == body.checksum
        })
    }
}

/// The whole frames at the start of `journal`.
pub(crate) fn frames(journal: &[u8]) -> Vec<Frame> {
    let next = |frame: &Frame| Frame::at(journal, frame.end);
    let mut frames: Vec<_> = std::iter::successors(Frame::at(journal, 0), next).collect();
    // Only a later commit erases a body, so one that the last frame lacks was never written.
    frames.pop_if(|last| !last.has_its_bodies(journal));
    frames
}

pub(crate) struct Journal {
    file: File,
    /// There are only zeros from here on.
    end: u64,
    has_unsynced_erasures: bool,
}

impl Journal {
    /// Also gives its frames. It takes no more until it has been [wiped](Self::wipe).
    pub(crate) fn open(store: &Path) -> Result<(Self, Vec<Frame>), Fault> {
        let bytes = fs::read(path(store)).map_err(|error| Fault::reading("journal", error))?;
        let file = File::options().read(true).write(true).open(path(store))?;
        let length = bytes.len() as u64;
        let is_blank = length == ROOM_BYTES && bytes.chunks(ZEROS.len()).all(|page| page == ZEROS);
        let end = if is_blank { 0 } else { length.max(ROOM_BYTES) };
        Ok((Self { file, end, has_unsynced_erasures: false }, frames(&bytes)))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.end >= ROOM_BYTES
    }

    /// Makes `entry` and its `bodies` durable.
    pub(crate) fn append(&mut self, entry: Entry, bodies: &[Blob]) -> io::Result<Frame> {
        let encoded = entry.encode_to_vec();
        let length = u32::try_from(encoded.len()).map_err(io::Error::other)?;
        let (length, checksum) = (length.to_be_bytes(), crc32fast::hash(&encoded).to_be_bytes());
        let parts = [&length[..], &checksum, &encoded].into_iter();
        let bytes = Vec::from_iter(parts.chain(bodies.iter().map(|body| &body[..]))).concat();
        self.file.write_all_at(&bytes, self.end).inspect_err(|_| {
            // Half a frame must not hold on to the room that opening the store again needs.
            let _ = self.file.set_len(ROOM_BYTES);
        })?;
        self.sync()?;
        let frame = Frame::new(entry, self.end + 8 + encoded.len() as u64);
        self.end = frame.end;
        Ok(frame)
    }

    pub(crate) fn read(&self, place: Place) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; place.length as usize];
        self.file.read_exact_at(&mut bytes, place.start)?;
        Ok(bytes)
    }

    /// The zeros reach the device with the next sync.
    pub(crate) fn erase(&mut self, Place { start, length }: Place) -> io::Result<()> {
        self.has_unsynced_erasures = true;
        (0..length).step_by(ZEROS.len()).try_for_each(|done| {
            let size = (length - done).min(ZEROS.len() as u64);
            self.file.write_all_at(&ZEROS[..size as usize], start + done)
        })
    }

    pub(crate) fn is_settled(&self) -> bool {
        !self.has_unsynced_erasures
    }

    /// Empties it, and leaves nothing of what it held on the device.
    pub(crate) fn wipe(&mut self) -> io::Result<()> {
        if self.end > 0 {
            self.erase(Place { start: 0, length: self.end })?;
            self.sync()?;
            self.file.set_len(ROOM_BYTES)?;
            self.end = 0;
        }
        Ok(())
    }

    pub(crate) fn sync(&mut self) -> io::Result<()> {
        self.has_unsynced_erasures = false;
        self.file.sync_data()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_2_keeps_its_bytes() {
        let store = tempfile::tempdir().expect("a folder");
        fs::write(path(store.path()), "").expect("a file");
        let (mut journal, _) = Journal::open(store.path()).expect("it opens");
        journal.wipe().expect("there is room");
        let entry = Entry {
            commits: 7,
            checksum: 9,
            edits: vec![
                Edit { key: b"k".into(), record: Some(b"v".into()) },
                Edit { key: b"l".into(), record: None },
            ],
            lines: vec![Line { file: 1, offset: 2, bytes: b"a\n".into() }],
            bodies: vec![NewBody { number: 3, checksum: crc32fast::hash(b"hi"), length: 2 }],
        };
        journal.append(entry.clone(), &[b"hi".to_vec().into()]).expect("there is room");

        let bytes = fs::read(path(store.path())).expect("it is there");
        let expected = b"\0\0\0\x29\x61\x34\xfd\x44\x08\x07\x15\x09\0\0\0\x1a\x06\x0a\x01k\x12\x01v\x1a\x03\x0a\x01l\
                         \x22\x08\x08\x01\x10\x02\x1a\x02a\n\x2a\x09\x08\x03\x15\xac\x2a\x93\xd8\x18\x02hi\0";
        assert_eq!(bytes[..expected.len()], expected[..]);
        assert_eq!(Vec::from_iter(frames(&bytes).into_iter().map(|it| it.entry)), [entry]);
    }
}
