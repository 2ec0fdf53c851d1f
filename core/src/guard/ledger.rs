//! The port behind which all of the guard's shared state lives.

use std::pin::Pin;

use async_trait::async_trait;

use super::{Entry, Head, Trail};
use crate::{Blob, Timestamp};

/// Versioned records and an audit trail, changed together by compare-and-swap. Values arrive
/// encrypted, so a ledger holds nothing readable but keys, times and the trail. A `&dyn Ledger` is
/// also a `&dyn` [`Trail`], which is how the trail is read.
#[async_trait]
pub trait Ledger: Trail {
    /// The record, as of the last commit that has returned.
    async fn get(&self, key: &str) -> Result<Option<Versioned>, LedgerError>;

    /// Every record whose key starts with `prefix`, in the order of their keys.
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Versioned)>, LedgerError>;

    /// If every record has the version that is expected, applies all of `commit` and returns
    /// `true` once it would survive a power cut. Otherwise applies none of it. After an error, or
    /// if the future is dropped, it may have been applied or not, but only as a whole.
    async fn commit(&self, commit: Commit) -> Result<bool, LedgerError>;

    /// Resolves once a record under `prefix` changes after this call, or earlier for no reason.
    fn changed(&self, prefix: &str) -> Pin<Box<dyn Future<Output = ()> + Send>>;

    /// Where the audit trail starts and ends.
    async fn head(&self) -> Result<Head, LedgerError>;

    /// Drops the records that have lapsed by `now`, and may drop audit entries from before
    /// `audit_horizon`.
    async fn sweep(&self, now: Timestamp, audit_horizon: Timestamp) -> Result<(), LedgerError>;

    /// The time that all who share the ledger go by, when this machine's clock shows `local`.
    fn time_at(&self, local: Timestamp) -> Timestamp {
        local
    }
}

/// A stored record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Versioned {
    /// Never the same twice for one key, even after a deletion.
    pub version: u64,
    /// Its bytes.
    pub value: Blob,
    /// When it stops counting.
    pub lapses_at: Option<Timestamp>,
}

/// What is applied all or not at all.
#[derive(Debug, Default)]
pub struct Commit {
    /// At most one for each key.
    pub changes: Vec<Change>,
    /// To be chained onto the trail, in this order.
    pub audit: Vec<Entry>,
    /// Whether it takes on a call. Only then may a full ledger refuse the records that it adds.
    pub is_new_work: bool,
}

/// A condition on one record, and what becomes of it.
#[derive(Debug)]
pub struct Change {
    /// At most 200 bytes.
    pub key: String,
    /// The version that it must have, or `None` if it must be absent.
    pub expected: Option<u64>,
    /// What becomes of it.
    pub edit: Edit,
}

/// What becomes of a record.
#[derive(Debug)]
pub enum Edit {
    /// Nothing.
    Keep,
    /// It is made or replaced.
    Put {
        /// As in [`Versioned::value`].
        value: Blob,
        /// As in [`Versioned::lapses_at`].
        lapses_at: Option<Timestamp>,
        /// Whether it should leave the disk when it is replaced, as far as the ledger can do that.
        erasable: bool,
    },
    /// It is removed.
    Delete,
}

/// Why a ledger failed. The text names the cause and the way forward.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LedgerError(pub String);
