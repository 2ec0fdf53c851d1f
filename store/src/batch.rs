//! A commit's writes, checked against the limits and reduced to one change for each key.

use std::collections::BTreeMap;

use larkrein_core::ports::{
    AuditRecord, BodyWrite, KEY_LIMIT_BYTES, StoreError, VALUE_LIMIT_BYTES, Write,
};

#[derive(Default)]
pub(crate) struct Batch {
    /// The new value and body of each row, or `None` to delete it.
    pub(crate) rows: BTreeMap<String, Option<(Vec<u8>, BodyWrite)>>,
    pub(crate) audit: Vec<AuditRecord>,
}

impl Batch {
    pub(crate) fn new(writes: Vec<Write>) -> Result<Self, StoreError> {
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
                    check("an audit record", crate::audit::line(&record).len(), VALUE_LIMIT_BYTES)?;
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
