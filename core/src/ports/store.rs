//! Durable state: small rows, each of which may have a body that can be erased.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Blob, InstallKey, Timestamp};

/// The longest key that a store takes.
pub const KEY_LIMIT_BYTES: usize = 256;
/// The longest value that a store takes. Bodies have no such limit.
pub const VALUE_LIMIT_BYTES: usize = 4096;

/// Durable state.
#[async_trait]
pub trait Store: Send + Sync {
    /// Everything committed so far. After a failed commit this is the only way on: it reopens
    /// the store, and may fail with [`StoreError::Unavailable`] until there is room again.
    async fn load(&self) -> Result<Stored, StoreError>;

    /// Applies `writes` in order, all or none, and returns once they would survive a power cut.
    /// Bodies that the batch replaced or dropped are erased from the disk straight afterwards.
    async fn commit(&self, writes: Vec<Write>) -> Result<(), StoreError>;
}

/// What a store holds.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Made with the store, and the same ever after.
    pub key: InstallKey,
    /// In the order of their keys.
    pub rows: Vec<Row>,
}

/// One stored row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Its table's prefix and its id.
    pub key: String,
    /// Ids, states, counts and times. Never what someone wrote.
    pub value: Vec<u8>,
    /// What someone wrote.
    pub body: Option<Blob>,
}

/// One change to a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    /// Makes or replaces a row.
    Put {
        /// As in [`Row::key`].
        key: String,
        /// As in [`Row::value`].
        value: Vec<u8>,
        /// What becomes of its body.
        body: BodyWrite,
    },
    /// Removes the row with this key, and its body.
    Delete(String),
    /// Adds a line to the audit trail.
    Audit(AuditRecord),
}

/// What becomes of a row's body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BodyWrite {
    /// It stays as it is, present or not.
    Keep,
    /// It is replaced.
    Set(Blob),
    /// It leaves the disk.
    Erase,
}

/// A line of the bridge's audit trail. It holds no body, credential or path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditRecord {
    /// When.
    pub at: Timestamp,
    /// What was done, such as `message` or `approval`.
    pub operation: String,
    /// How it went, such as `accepted` or `allowed`.
    pub outcome: String,
    /// A keyed hash of the id of what it was done to.
    pub subject: String,
    /// A keyed hash of the id of who did it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// How many bytes, steps or attempts it took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

/// Why a store failed. Each text names the cause and the way forward.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// It may work again later, as after a full disk.
    #[error("{0}")]
    Unavailable(String),
    /// It is damaged, in use, or of a newer format. Going on could lose or repeat messages.
    #[error("{0}")]
    Unusable(String),
}
