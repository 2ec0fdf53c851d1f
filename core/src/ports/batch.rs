//! What every store does with a commit first.

use std::collections::BTreeMap;

use super::{AuditRecord, BodyWrite, KEY_LIMIT_BYTES, StoreError, VALUE_LIMIT_BYTES, Write};

/// A commit's writes, checked against the limits and reduced to one change for each key.
#[derive(Default)]
pub struct Batch {
    /// The new value and body of each row, or `None` to delete it.
    pub rows: BTreeMap<String, Option<(Vec<u8>, BodyWrite)>>,
    /// In the order of the writes.
    pub audit: Vec<AuditRecord>,
}

impl Batch {
    /// # Errors
    /// If a write is over a limit.
    pub fn new(writes: Vec<Write>) -> Result<Self, StoreError> {
        let mut batch = Self::default();
        for write in writes {
            match write {
                Write::Put { key, value, body } => {
                    check("a key", key.len(), KEY_LIMIT_BYTES)?;
                    check("a value", value.len(), VALUE_LIMIT_BYTES)?;
                    let body = match (body, batch.rows.remove(&key)) {
                        (BodyWrite::Keep, Some(Some((_, earlier)))) => earlier,
                        (BodyWrite::Keep, Some(None)) => BodyWrite::Erase,
                        (body, _) => body,
                    };
                    batch.rows.insert(key, Some((value, body)));
                }
                Write::Delete(key) => {
                    batch.rows.insert(key, None);
                }
                Write::Audit(record) => {
                    let line = serde_json::to_vec(&record).expect("a record is plain data");
                    check("an audit record", line.len() + 1, VALUE_LIMIT_BYTES)?;
                    batch.audit.push(record);
                }
            }
        }
        Ok(batch)
    }
}

fn check(what: &str, bytes: usize, limit_bytes: usize) -> Result<(), StoreError> {
    if bytes <= limit_bytes {
        return Ok(());
    }
    Err(StoreError::Unavailable(format!(
        "nothing was stored, because {what} has {bytes} bytes and the limit is {limit_bytes}. \
         This is a bug in larkrein: please report it"
    )))
}
