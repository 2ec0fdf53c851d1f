//! The rows of the bridge that carries the guard's cards, kept among the guard's records so that
//! whichever replica leads goes on with the same cards.

use serde::{Deserialize, Serialize};

use super::Transaction;
use crate::InstallKey;
use crate::guard::Keyring;
use crate::ports::{Batch, BodyWrite, Row, Stored};

/// What the keys of the bridge's records start with.
pub const BRIDGE: &str = "bridge/";
/// The key of the record that says whose writes count.
pub const TERM: &str = "term";

#[derive(Serialize, Deserialize)]
struct Kept {
    key: String,
    value: Bytes,
    body: Option<Bytes>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Bytes(Vec<u8>);

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        hex::encode(bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = hex::FromHexError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        hex::decode(digits).map(Self)
    }
}

/// A row's key may be longer than a record's, and may name a person.
fn record(keyring: &Keyring, key: &str) -> String {
    format!("{BRIDGE}{}", keyring.hashes.hex("bridge row", key, 32))
}

/// The records that [`Transaction::write_rows`] needs to have been read.
pub fn records_of_rows(keyring: &Keyring, batch: &Batch) -> Vec<String> {
    batch.rows.keys().map(|key| record(keyring, key)).chain([TERM.to_owned()]).collect()
}

impl Transaction<'_> {
    /// From now on only writes of this term count. [`TERM`] must have been read.
    pub fn begin_term(&mut self, term: u64) {
        self.put(TERM, &term, None);
    }

    /// The bridge's rows. Everything under [`BRIDGE`] must have been read.
    pub fn rows(&self) -> Stored {
        let row = |(_, Kept { key, value: Bytes(value), body })| Row {
            key,
            value,
            body: body.map(|Bytes(body)| body.into()),
        };
        let mut rows: Vec<_> = self.all().into_iter().map(row).collect();
        rows.sort_by(|one, other| one.key.cmp(&other.key));
        Stored { key: InstallKey::new(self.keyring.hashes.digest("bridge", "")), rows }
    }

    /// Applies `batch`, unless a later term has begun: a replica that was frozen may still think
    /// that it leads. The bridge's audit lines are dropped, since the guard's trail has each decision.
    pub fn write_rows(&mut self, term: u64, batch: &Batch) -> bool {
        if self.get(TERM) != Some(term) {
            return false;
        }
        for (key, change) in &batch.rows {
            let record = record(self.keyring, key);
            let Some((value, body)) = change else {
                self.delete(&record);
                continue;
            };
            let body = match body {
                BodyWrite::Keep => self.get::<Kept>(&record).and_then(|old| old.body),
                BodyWrite::Set(body) => Some(Bytes(body.to_vec())),
                BodyWrite::Erase => None,
            };
            self.put(&record, &Kept { key: key.clone(), value: Bytes(value.clone()), body }, None);
        }
        true
    }
}
