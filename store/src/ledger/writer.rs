//! The one thread that changes the ledger.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use larkrein_core::Timestamp;
use larkrein_core::guard::{Chain, Edit, Head, LedgerError, Versioned};
use larkrein_core::ports::{Batch, BodyWrite, Row, Write};
use tokio::sync::mpsc;

use super::trail::Trail;
use super::{Changes, Committed, QUEUE, Request, Shared, Work, applies, failed, is_full};
use crate::database::Database;
use crate::keeper::Keeper;
use crate::lines::Line;

/// The row of the last version and the trail's head. Records' rows start with [`RECORD`].
const META: &str = "meta";
const RECORD: &str = "record/";
/// A longer value is stored as a body.
const INLINE_LIMIT_BYTES: usize = 3072;

/// Commits that become durable together.
#[derive(Default)]
struct Group {
    records: BTreeMap<String, Option<Versioned>>,
    writes: Vec<Write>,
    head: Head,
    lines: String,
    first_at: Option<Timestamp>,
}

pub(super) struct Writer<'a> {
    keeper: &'a mut Keeper,
    folder: PathBuf,
    trail: Trail,
    chain: Chain,
    committed: Shared,
    changes: Changes,
    version: u64,
    bytes: usize,
    /// After a failed commit, only the disk knows what took effect.
    is_stale: bool,
}

fn decode(row: Row) -> Option<(String, Versioned)> {
    let (version, rest) = row.value.split_first_chunk()?;
    let (lapses_at, inline) = rest.split_first_chunk()?;
    let lapses_at =
        Some(u64::from_be_bytes(*lapses_at)).filter(|at| *at > 0).map(Timestamp::from_millis);
    let value = row.body.unwrap_or_else(|| inline.to_vec().into());
    let record = Versioned { version: u64::from_be_bytes(*version), value, lapses_at };
    Some((row.key.strip_prefix(RECORD)?.to_owned(), record))
}

impl Group {
    fn put(&mut self, key: String, record: Versioned, erasable: bool) {
        let lapses_at = record.lapses_at.map_or(0, |at| at.as_millis().max(1));
        let mut value = [record.version.to_be_bytes(), lapses_at.to_be_bytes()].concat();
        let body = if erasable || record.value.len() > INLINE_LIMIT_BYTES {
            BodyWrite::Set(record.value.clone())
        } else {
            value.extend_from_slice(&record.value);
            BodyWrite::Erase
        };
        self.writes.push(Write::Put { key: format!("{RECORD}{key}"), value, body });
        self.records.insert(key, Some(record));
    }

    fn delete(&mut self, key: String) {
        self.writes.push(Write::Delete(format!("{RECORD}{key}")));
        self.records.insert(key, None);
    }
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        keeper: &'a mut Keeper,
        folder: &Path,
        chain: Chain,
        committed: Shared,
        changes: Changes,
    ) -> Self {
        let (folder, trail) = (folder.to_owned(), Trail::new(folder));
        Self {
            keeper,
            folder,
            trail,
            chain,
            committed,
            changes,
            version: 0,
            bytes: 0,
            is_stale: true,
        }
    }

    fn disk_error(&self, error: std::io::Error) -> LedgerError {
        failed(format!("cannot keep the audit trail in {}: {error}", self.folder.display()))
    }

    pub(super) fn load(&mut self) -> Result<(), LedgerError> {
        let place = self.folder.display().to_string();
        let unreadable =
            || failed(format!("the ledger in {place} was written by another version of larkrein"));
        let (mut records, mut meta) = (BTreeMap::new(), None);
        for row in self.keeper.load().map_err(failed)?.unpack().rows {
            if row.key == META {
                meta = Some(serde_json::from_slice(&row.value).map_err(|_| unreadable())?);
            } else {
                records.extend([decode(row).ok_or_else(unreadable)?]);
            }
        }
        let is_new = meta.is_none();
        if is_new && !self.trail.is_empty().map_err(|error| self.disk_error(error))? {
            return Err(failed(format!(
                "{place} has an audit trail, but not the store that vouches for it. Restore the store, or move the trail aside"
            )));
        }
        let (version, head) = meta.unwrap_or_else(|| (0, self.chain.start()));
        if !self.chain.is_genuine(&head) {
            return Err(failed(format!(
                "the ledger in {place} was written under another master key. Restore that key, or move the folder aside to start afresh"
            )));
        }
        self.trail.recover(&head).map_err(|error| self.disk_error(error))?;
        self.version = version;
        if is_new {
            self.commit(vec![self.meta(&head)], None)?;
        }
        self.bytes = records.values().map(|record: &Versioned| record.value.len()).sum();
        *self.committed.lock() = Committed { records, head };
        self.is_stale = false;
        Ok(())
    }

    fn meta(&self, head: &Head) -> Write {
        let value = serde_json::to_vec(&(self.version, head)).expect("a head is plain data");
        Write::Put { key: META.to_owned(), value, body: BodyWrite::Erase }
    }

    fn commit(&mut self, writes: Vec<Write>, line: Option<Line>) -> Result<(), LedgerError> {
        let changes = Batch::new(writes).map_err(failed)?.rows;
        let committed = self.keeper.with(|database| {
            line.iter().try_for_each(|line| database.trail.write(line))?;
            database.commit(changes, Vec::from_iter(line))
        });
        let dead_bodies = committed.map_err(failed)?;
        self.is_stale = self.keeper.with(|database| database.discard(dead_bodies)).is_err();
        Ok(())
    }

    pub(super) fn serve(mut self, mut requests: mpsc::Receiver<Request>) {
        let mut waiting = Vec::new();
        while requests.blocking_recv_many(&mut waiting, QUEUE) > 0 {
            let loaded = if self.is_stale { self.load() } else { Ok(()) };
            let mut group = Group { head: self.committed.lock().head.clone(), ..Group::default() };
            let take = |(work, reply): Request| {
                (loaded.clone().and_then(|()| self.add(&mut group, work)), reply)
            };
            let taken: Vec<_> = waiting.drain(..).map(take).collect();
            let saved = if loaded.is_ok() { self.save(group) } else { loaded };
            self.is_stale |= saved.is_err();
            for (applied, reply) in taken {
                let _ = reply.send(saved.clone().and(applied));
            }
            if requests.is_empty() {
                self.is_stale |= self.keeper.with(Database::settle).is_err();
            }
        }
    }

    fn add(&mut self, group: &mut Group, work: Work) -> Result<bool, LedgerError> {
        let shared = self.committed.clone();
        let commit = match work {
            Work::Commit(commit) => commit,
            Work::Sweep { now, audit_horizon } => {
                for (key, record) in &shared.lock().records {
                    if record.lapses_at.is_some_and(|at| at <= now)
                        && !group.records.contains_key(key)
                    {
                        group.delete(key.clone());
                    }
                }
                let retired = self.trail.retire(&self.chain, &mut group.head, audit_horizon);
                return retired.map(|()| true).map_err(|error| self.disk_error(error));
            }
        };
        let committed = shared.lock();
        let version_of = |key: &str| {
            let current = group.records.get(key).map_or(committed.records.get(key), Option::as_ref);
            current.map(|record| record.version)
        };
        if !applies(&commit, is_full(committed.records.len(), self.bytes), version_of)? {
            return Ok(false);
        }
        drop(committed);
        self.version += 1;
        for change in commit.changes {
            match change.edit {
                Edit::Keep => {}
                Edit::Delete => group.delete(change.key),
                Edit::Put { value, lapses_at, erasable } => {
                    group.put(
                        change.key,
                        Versioned { version: self.version, value, lapses_at },
                        erasable,
                    );
                }
            }
        }
        for entry in commit.audit {
            group.first_at.get_or_insert(entry.at);
            group.lines.extend([&self.chain.append(&mut group.head, entry), "\n"]);
        }
        Ok(true)
    }

    fn save(&mut self, mut group: Group) -> Result<(), LedgerError> {
        let before = self.committed.lock().head.clone();
        if group.writes.is_empty() && group.head == before {
            return Ok(());
        }
        let line = group.first_at.map(|at| self.trail.place(group.lines, before.seq + 1, at));
        let line = line.transpose().map_err(|error| self.disk_error(error))?;
        group.writes.push(self.meta(&group.head));
        self.commit(group.writes, line)?;
        if group.head.dropped > before.dropped {
            // The journal may have copies of their lines. If this fails, the next load does both.
            self.is_stale |= self.keeper.with(Database::checkpoint).is_err();
            if !self.is_stale
                && let Err(error) = self.trail.remove_retired(&group.head)
            {
                tracing::warn!(%error, "could not remove an old audit file");
            }
        }
        let mut committed = self.committed.lock();
        committed.head = group.head;
        for (key, record) in group.records {
            self.changes.tell(Some(&key));
            self.bytes += record.as_ref().map_or(0, |record| record.value.len());
            let old = match record {
                Some(record) => committed.records.insert(key, record),
                None => committed.records.remove(&key),
            };
            self.bytes -= old.map_or(0, |record| record.value.len());
        }
        Ok(())
    }
}
