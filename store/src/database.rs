//! One opening of the store. After any error it is dropped: sled then shows writes that failed.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use larkrein_core::InstallKey;
use larkrein_core::ports::{Batch, BodyWrite, Row, Stored};

use crate::audit::{self, Trail};
use crate::bodies::Bodies;
use crate::disk;
use crate::fault::{Fault, contain, unreadable};
use crate::layout::{self, CommitCounter};
use crate::record::{AUDIT, BodyFile, ROW, Record, SEAL, Seal};

pub(crate) struct Database {
    db: sled::Db,
    /// Our own handle to sled's log, because on Linux `flush` does not reach the disk.
    log: File,
    seal: Seal,
    counter: CommitCounter,
    bodies: Bodies,
    trail: Trail,
}

impl Database {
    /// Opens the store, making it if there is none, and reads and checks all of it.
    pub(crate) fn open(state_dir: &Path) -> Result<(Self, Stored), Fault> {
        let store = layout::store(state_dir);
        if !store.try_exists()? {
            layout::create(state_dir)?;
        }
        layout::check_format(&store)?;
        let key = layout::install_key(&store)?;
        let (counter, known_commits) = CommitCounter::open(&store)?;
        let log = File::open(store.join("sled/db")).map_err(|e| Fault::reading("sled/db", e))?;
        // A killed process may have left a commit that can be read but is not yet durable.
        log.sync_data()?;
        let mut database = Self {
            bodies: Bodies::open(store.join("bodies"))?,
            trail: Trail::open(state_dir)?,
            db: layout::open_sled(&store)?,
            seal: Seal::new(&key),
            log,
            counter,
        };
        // Caught here, so that sled is not dropped in the middle of a panic.
        let rows = contain(|| database.recover(known_commits))?;
        disk::sync(&store.join("sled"))?;
        disk::sync(state_dir)?;
        Ok((database, Stored { key: InstallKey::new(key), rows }))
    }

    fn recover(&mut self, known_commits: u64) -> Result<Vec<Row>, Fault> {
        let seal = self.db.get([SEAL])?.and_then(|bytes| Seal::decode(&bytes));
        let seal = seal.ok_or_else(|| Fault::damaged("its database has lost its contents"))?;
        if seal.commits < known_commits {
            return Err(Fault::Damaged(format!(
                "its database has only {} of the {known_commits} commits that were made",
                seal.commits
            )));
        }
        self.seal.commits = seal.commits;

        let (mut rows, mut live_bodies) = (Vec::new(), HashSet::new());
        for entry in self.db.scan_prefix([ROW]) {
            let (key, bytes) = entry?;
            self.seal.toggle(&key, &bytes);
            let record = Record::decode(&bytes).ok_or_else(unreadable)?;
            live_bodies.extend(record.body.map(|file| file.number));
            rows.push(Row {
                key: String::from_utf8(key[1..].to_vec()).map_err(|_| unreadable())?,
                value: record.value.to_vec(),
                body: record.body.map(|file| self.bodies.read(file)).transpose()?,
            });
        }
        if self.seal != seal {
            return Err(Fault::damaged("its rows and key do not match their checksum"));
        }

        self.sync()?;
        self.bodies.sweep(&live_bodies)?;
        for entry in self.db.scan_prefix([AUDIT]) {
            let (key, line) = entry?;
            let position = key[1..].try_into().map_err(|_| unreadable())?;
            self.trail.write(u64::from_be_bytes(position), &line)?;
        }
        Ok(rows)
    }

    /// Makes `batch` durable, and returns the bodies that it left without a row.
    pub(crate) fn commit(&mut self, batch: Batch) -> Result<Vec<BodyFile>, Fault> {
        let mut edits = sled::Batch::default();
        let (mut new_bodies, mut dead_bodies) = (Vec::new(), Vec::new());
        let mut is_change = !batch.audit.is_empty();
        for (key, change) in batch.rows {
            let key = [&[ROW], key.as_bytes()].concat();
            let old = self.db.get(&key)?;
            let mut old_body = old.as_deref().and_then(Record::decode).and_then(|old| old.body);
            let new = change.map(|(value, body)| {
                let body = match body {
                    BodyWrite::Keep => old_body.take(),
                    BodyWrite::Erase => None,
                    BodyWrite::Set(body) => {
                        let file = self.bodies.reserve(&body);
                        new_bodies.push((file, body));
                        Some(file)
                    }
                };
                Record { value: &value, body }.encode()
            });
            if new.as_deref() == old.as_deref() {
                continue;
            }
            is_change = true;
            dead_bodies.extend(old_body);
            for record in [old.as_deref(), new.as_deref()].into_iter().flatten() {
                self.seal.toggle(&key, record);
            }
            match new {
                Some(record) => edits.insert(key, record),
                None => edits.remove(key),
            }
        }
        if !is_change {
            return Ok(dead_bodies);
        }

        for position in self.trail.settle()? {
            edits.remove(audit_key(position));
        }
        let lines = batch.audit.iter().map(audit::line);
        let lines: Vec<_> = lines.map(|line| (self.trail.reserve(&line), line)).collect();
        for (position, line) in &lines {
            edits.insert(audit_key(*position), line.as_slice());
        }
        self.seal.commits += 1;
        edits.insert(&[SEAL], self.seal.encode());

        self.bodies.write(&new_bodies)?;
        self.db.apply_batch(edits)?;
        self.sync()?;
        for (position, line) in &lines {
            self.trail.write(*position, line)?;
        }
        Ok(dead_bodies)
    }

    pub(crate) fn discard(&self, bodies: &[BodyFile]) {
        self.bodies.discard(bodies);
    }

    fn sync(&self) -> Result<(), Fault> {
        self.db.flush()?;
        self.log.sync_data()?;
        Ok(self.counter.set(self.seal.commits)?)
    }
}

fn audit_key(position: u64) -> Vec<u8> {
    [&[AUDIT][..], &position.to_be_bytes()].concat()
}
