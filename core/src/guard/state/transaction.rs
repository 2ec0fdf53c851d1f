//! Some records as they were at one moment, and what a transition makes of them.

use std::cell::Cell;
use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::VAULT;
use crate::Timestamp;
use crate::guard::{Change, Commit, Edit, Entry, Keyring, LedgerError, Versioned};

/// The records that were read, decrypted on demand, and the changes to them.
pub struct Transaction<'a> {
    pub(super) now: Timestamp,
    pub(super) keyring: &'a Keyring,
    read: BTreeMap<String, Option<Versioned>>,
    edits: BTreeMap<String, Edit>,
    audit: Vec<Entry>,
    pub(super) is_new_work: bool,
    /// A record that cannot be read must not pass for one that is absent.
    unreadable: Cell<bool>,
}

impl<'a> Transaction<'a> {
    /// A transaction over these records, present or absent.
    pub fn new(
        now: Timestamp,
        keyring: &'a Keyring,
        read: BTreeMap<String, Option<Versioned>>,
    ) -> Self {
        Self {
            now,
            keyring,
            read,
            edits: BTreeMap::new(),
            audit: Vec::new(),
            is_new_work: false,
            unreadable: false.into(),
        }
    }

    /// The record as it was read, unless it has lapsed.
    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let stored = self.read.get(key)?.as_ref();
        let stored = stored.filter(|it| it.lapses_at.is_none_or(|at| at > self.now))?;
        let plain = self.keyring.open(key, &stored.value);
        let record = plain.and_then(|plain| serde_json::from_slice(&plain).ok());
        self.unreadable.set(self.unreadable.get() || record.is_none());
        record
    }

    /// Every record that was read, with its key.
    pub(super) fn all<T: DeserializeOwned>(&self) -> Vec<(String, T)> {
        self.read.keys().filter_map(|key| Some((key.clone(), self.get(key)?))).collect()
    }

    pub(super) fn put(&mut self, key: &str, record: &impl Serialize, lapses_at: Option<Timestamp>) {
        let plain = serde_json::to_string(record).expect("a record is plain data");
        let value = self.keyring.seal(key, &plain).into();
        self.edits.insert(key.to_owned(), Edit::Put { value, lapses_at, erasable: key == VAULT });
    }

    /// Removes a record that was read.
    pub fn delete(&mut self, key: &str) {
        self.edits.insert(key.to_owned(), Edit::Delete);
    }

    /// Adds `entry` to the audit trail, at the transaction's time.
    pub fn note(&mut self, entry: Entry) {
        self.audit.push(Entry { at: self.now, ..entry });
    }

    /// What to commit, if anything. A record that was written unread is expected to be new.
    ///
    /// # Errors
    /// If a record could not be read. What the transition returned must then be dropped.
    pub fn finish(mut self) -> Result<Option<Commit>, LedgerError> {
        if self.unreadable.get() {
            return Err(LedgerError(
                "a record of the guard cannot be read; it was altered, or written by another version".to_owned(),
            ));
        }
        // An audit entry alone records what was seen, so it need not wait for a quiet moment.
        if !self.edits.is_empty() {
            self.read.keys().for_each(|key| {
                self.edits.entry(key.clone()).or_insert(Edit::Keep);
            });
        } else if self.audit.is_empty() {
            return Ok(None);
        }
        let change = |(key, edit): (String, Edit)| {
            let expected = self.read.get(&key).and_then(|it| Some(it.as_ref()?.version));
            Change { key, expected, edit }
        };
        Ok(Some(Commit {
            changes: self.edits.into_iter().map(change).collect(),
            audit: self.audit,
            is_new_work: self.is_new_work,
        }))
    }
}
