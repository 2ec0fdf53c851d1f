//! One opening of the store. After any error it is dropped: sled then shows writes that failed.
//!
//! A commit is durable once it is in the journal. When that is full, a checkpoint brings sled, the
//! bodies' files and the audit trail up to date, so a row that changes often reaches sled once.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::path::Path;

use larkrein_core::Blob;
use larkrein_core::ports::BodyWrite;

use crate::bodies::Bodies;
use crate::fault::{Fault, contain, unreadable};
use crate::journal::{Edit, Entry, Frame, Journal, NewBody};
use crate::layout::{self, CommitCounter};
use crate::lines::{Line, LineFolder, LineWriter};
use crate::loaded::Loaded;
use crate::record::{BodyFile, ROW, Record, SEAL, Seal};
use crate::sled_records::{Edits, SledRecords};
use crate::{disk, format_1};

/// The new value and body of each row, or `None` to delete it.
pub(crate) type Changes = BTreeMap<String, Option<(Vec<u8>, BodyWrite)>>;

pub(crate) struct Database {
    records: SledRecords,
    journal: Journal,
    /// The records that only the journal has.
    recent: Edits,
    /// How many commits sled has.
    checkpointed: u64,
    seal: Seal,
    counter: CommitCounter,
    bodies: Bodies,
    pub(crate) trail: LineWriter,
}

impl Database {
    /// Opens the store, making it if there is none, and reads and checks all of it.
    pub(crate) fn open(state_dir: &Path, trail: LineFolder) -> Result<(Self, Loaded), Fault> {
        let store = layout::store(state_dir);
        if !store.try_exists()? {
            layout::create(state_dir)?;
        }
        let is_format_1 = layout::format(&store)? == 1;
        if is_format_1 {
            layout::create_journal(&store)?;
        }
        let key = layout::install_key(&store)?;
        let (counter, known_commits) = CommitCounter::open(&store)?;
        let (journal, frames) = Journal::open(&store)?;
        let mut database = Self {
            bodies: Bodies::open(store.join("bodies"))?,
            trail: LineWriter::open(trail)?,
            records: SledRecords::open(&store)?,
            seal: Seal::new(&key),
            recent: Edits::new(),
            checkpointed: 0,
            journal,
            counter,
        };
        let mut loaded = Loaded::new(key);
        // Caught here, so that sled is not dropped in the middle of a panic.
        contain(|| {
            database.recover(frames, known_commits, &mut loaded)?;
            if is_format_1 {
                format_1::move_audit_lines(&database.records, &mut database.trail)?;
            }
            // Opening writes too.
            database.records.sync()?;
            disk::sync(&store.join("sled"))?;
            disk::sync(state_dir)?;
            database.checkpoint()
        })?;
        if is_format_1 {
            layout::mark_format(&store)?;
        }
        Ok((database, loaded))
    }

    fn recover(
        &mut self,
        frames: Vec<Frame>,
        known_commits: u64,
        loaded: &mut Loaded,
    ) -> Result<(), Fault> {
        let mut found = self.seal;
        let seal = self.records.get(&[SEAL])?.and_then(|bytes| Seal::decode(&bytes));
        self.seal = seal.ok_or_else(|| Fault::damaged("its database has lost its contents"))?;
        self.checkpointed = self.seal.commits;
        let made = frames.iter().map(|frame| frame.entry.commits).fold(known_commits, u64::max);
        let mut lines = Vec::new();
        for mut frame in frames {
            if frame.entry.commits == self.seal.commits + 1 {
                lines.append(&mut frame.entry.lines);
                self.apply(frame);
            }
        }
        found.commits = self.seal.commits;
        if found.commits < made {
            return Err(Fault::Damaged(format!(
                "its database has only {} of the {made} commits that were made",
                found.commits
            )));
        }

        let mut live_bodies = HashSet::new();
        let mut add = |key: &[u8], bytes: &[u8]| -> Result<(), Fault> {
            found.toggle(key, bytes);
            let record = Record::decode(bytes).ok_or_else(unreadable)?;
            live_bodies.extend(record.body.map(|file| file.number));
            let key = key.strip_prefix(&[ROW]).and_then(|key| str::from_utf8(key).ok());
            let body = record.body.map(|file| self.bodies.read(file, &self.journal)).transpose()?;
            loaded.push(key.ok_or_else(unreadable)?, record.value, body);
            Ok(())
        };
        let is_outdated = |key: &[u8]| self.recent.contains_key(key);
        self.records
            .scan(ROW, |key, bytes| if is_outdated(key) { Ok(()) } else { add(key, bytes) })?;
        for (key, bytes) in &self.recent {
            bytes.iter().try_for_each(|bytes| add(key, bytes))?;
        }
        if found != self.seal {
            return Err(Fault::damaged("its rows and key do not match their checksum"));
        }

        // What a killed process wrote may not be durable, and the sweep must not outlast it.
        self.journal.sync()?;
        self.bodies.sweep(&live_bodies)?;
        Ok(self.trail.restore(&lines)?)
    }

    /// Makes `changes` and `lines` durable together, and returns the bodies that they left without a
    /// row. The caller [discards](Self::discard) those, and gives the lines to the [trail](Self::trail).
    pub(crate) fn commit(
        &mut self,
        changes: Changes,
        lines: Vec<Line>,
    ) -> Result<Vec<BodyFile>, Fault> {
        let (mut entry, mut seal) = (Entry { lines, ..Entry::default() }, self.seal);
        let (mut new_bodies, mut dead_bodies) = (Vec::<Blob>::new(), Vec::new());
        for (key, change) in changes {
            let key = [&[ROW], key.as_bytes()].concat();
            let old = match self.recent.get(&key) {
                Some(recent) => recent.clone(),
                None => self.records.get(&key)?,
            };
            let mut old_body = old.as_deref().and_then(Record::decode).and_then(|old| old.body);
            let record = change.map(|(value, body)| {
                let body = match body {
                    BodyWrite::Keep => old_body.take(),
                    BodyWrite::Erase => None,
                    BodyWrite::Set(body) => {
                        let file @ BodyFile { number, checksum } = self.bodies.reserve(&body);
                        entry.bodies.push(NewBody { number, checksum, length: body.len() as u64 });
                        new_bodies.push(body);
                        Some(file)
                    }
                };
                Record { value: &value, body }.encode()
            });
            if record != old {
                dead_bodies.extend(old_body);
                [&old, &record].into_iter().flatten().for_each(|bytes| seal.toggle(&key, bytes));
                entry.edits.push(Edit { key, record });
            }
        }
        if entry.edits.is_empty() && entry.lines.is_empty() {
            return Ok(dead_bodies);
        }
        if self.journal.is_full() {
            self.checkpoint()?;
        }
        (entry.commits, entry.checksum) = (seal.commits + 1, seal.checksum);
        let frame = self.journal.append(entry, &new_bodies)?;
        self.apply(frame);
        self.counter.set(self.seal.commits)?;
        Ok(dead_bodies)
    }

    fn apply(&mut self, Frame { entry, places, .. }: Frame) {
        self.seal = Seal { commits: entry.commits, checksum: entry.checksum };
        self.recent.extend(entry.edits.into_iter().map(|edit| (edit.key, edit.record)));
        for (body, place) in entry.bodies.iter().zip(places) {
            self.bodies.note_in_journal(body.number, place);
        }
    }

    pub(crate) fn discard(&mut self, dead_bodies: Vec<BodyFile>) -> Result<(), Fault> {
        Ok(self.bodies.discard(dead_bodies, &mut self.journal)?)
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.journal.is_settled()
    }

    /// Takes erasures to the device, for when no commit follows that would.
    pub(crate) fn settle(&mut self) -> Result<(), Fault> {
        if self.is_settled() { Ok(()) } else { Ok(self.journal.sync()?) }
    }

    /// Makes all that the journal holds durable elsewhere, and empties it.
    pub(crate) fn checkpoint(&mut self) -> Result<(), Fault> {
        if self.checkpointed < self.seal.commits {
            self.bodies.move_to_files(&self.journal)?;
            self.trail.sync()?;
            // The seal comes last: until it is durable, a crash has the journal replayed.
            self.records.write(mem::take(&mut self.recent))?;
            self.records.seal(self.seal)?;
            self.checkpointed = self.seal.commits;
            self.counter.set(self.seal.commits)?;
        }
        Ok(self.journal.wipe()?)
    }
}
