//! A store that forgets everything when it is dropped.

use std::collections::{BTreeMap, VecDeque};

use async_trait::async_trait;
use larkrein_core::InstallKey;
use larkrein_core::ports::{AuditRecord, Batch, BodyWrite, Row, Store, StoreError, Stored, Write};
use tokio::sync::Mutex;

const AUDIT_LIMIT: usize = 10_000;

/// A [`Store`] in memory, for tests and for embedders who need nothing to survive a restart.
#[derive(Debug)]
pub struct MemoryStore {
    key: InstallKey,
    contents: Mutex<Contents>,
}

#[derive(Debug, Default)]
struct Contents {
    rows: BTreeMap<String, Row>,
    audit: VecDeque<AuditRecord>,
}

impl MemoryStore {
    /// An empty store with this install key.
    pub fn new(key: InstallKey) -> Self {
        Self { key, contents: Mutex::default() }
    }

    /// The newest 10,000 audit records, oldest first.
    pub async fn audit(&self) -> Vec<AuditRecord> {
        self.contents.lock().await.audit.clone().into()
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn load(&self) -> Result<Stored, StoreError> {
        let rows = self.contents.lock().await.rows.values().cloned().collect();
        Ok(Stored { key: self.key.clone(), rows })
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<(), StoreError> {
        let batch = Batch::new(writes)?;
        let Contents { rows, audit } = &mut *self.contents.lock().await;
        for (key, change) in batch.rows {
            let old = rows.remove(&key);
            let Some((value, body)) = change else { continue };
            let body = match body {
                BodyWrite::Keep => old.and_then(|row| row.body),
                BodyWrite::Set(body) => Some(body),
                BodyWrite::Erase => None,
            };
            rows.insert(key.clone(), Row { key, value, body });
        }
        audit.extend(batch.audit);
        audit.drain(..audit.len().saturating_sub(AUDIT_LIMIT));
        Ok(())
    }
}
