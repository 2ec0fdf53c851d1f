//! The guard's [`Ledger`] on one machine: a store of its own for the records, and files for
//! the audit trail. Records are read from memory, and commits that wait together share one sync.

mod common;
mod reader;
mod trail;
mod writer;

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use async_trait::async_trait;
use larkrein_core::Timestamp;
use larkrein_core::guard::{
    Chain, Commit, Head, Ledger, LedgerError, Page, Trail, TrailQuery, Versioned,
};
use tokio::sync::{mpsc, oneshot};

pub(crate) use self::common::*;
pub use self::reader::SledTrail;
use self::writer::Writer;
use crate::keeper::Keeper;

/// What has been committed.
#[derive(Default)]
struct Committed {
    records: BTreeMap<String, Versioned>,
    head: Head,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Committed>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Committed> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The durable [`Ledger`] of a single gateway. Dropping it waits until its lock is free.
///
/// It is full at 100,000 records or 128 MiB.
pub struct SledLedger {
    committed: Shared,
    trail: SledTrail,
    changes: Changes,
    writer: Option<(mpsc::Sender<Request>, JoinHandle<()>)>,
}

impl SledLedger {
    /// Opens the ledger in `folder`, making it if there is none.
    ///
    /// # Errors
    /// If another process has it, it is damaged, or it was written under another master key.
    pub async fn open(folder: &Path, chain: Chain) -> Result<Self, LedgerError> {
        let (committed, changes) = (Shared::default(), Changes::default());
        let (requests, waiting) = mpsc::channel(QUEUE);
        let (tell_loaded, loaded) = oneshot::channel();
        let parts = (folder.to_owned(), committed.clone(), changes.clone());
        let serve = move |keeper: &mut Keeper| {
            let (folder, committed, changes) = parts;
            let mut writer = Writer::new(keeper, &folder, chain, committed, changes);
            let _ = tell_loaded.send(writer.load());
            writer.serve(waiting);
        };
        let thread = Keeper::start(folder, trail::folder_in(folder), serve).map_err(failed)?;
        let (trail, writer) = (SledTrail::new(folder), Some((requests, thread)));
        // Made first, so that a failure drops it and frees the lock.
        let ledger = Self { committed, trail, changes, writer };
        loaded.await.map_err(stopped)?.map(|()| ledger)
    }

    async fn write(&self, work: Work) -> Result<bool, LedgerError> {
        let (requests, _) = self.writer.as_ref().expect("it is taken only by the drop");
        submit(requests, work).await
    }
}

#[async_trait]
impl Trail for SledLedger {
    async fn page(&self, query: &TrailQuery) -> Result<Page, LedgerError> {
        self.trail.page(query).await
    }
}

#[async_trait]
impl Ledger for SledLedger {
    async fn get(&self, key: &str) -> Result<Option<Versioned>, LedgerError> {
        Ok(self.committed.lock().records.get(key).cloned())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, Versioned)>, LedgerError> {
        let committed = self.committed.lock();
        let under = committed.records.range(prefix.to_owned()..);
        let under = under.take_while(|(key, _)| key.starts_with(prefix));
        Ok(under.map(|(key, record)| (key.clone(), record.clone())).collect())
    }

    async fn commit(&self, commit: Commit) -> Result<bool, LedgerError> {
        self.write(Work::Commit(commit)).await
    }

    fn changed(&self, prefix: &str) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        self.changes.under(prefix)
    }

    async fn head(&self) -> Result<Head, LedgerError> {
        Ok(self.committed.lock().head.clone())
    }

    async fn sweep(&self, now: Timestamp, audit_horizon: Timestamp) -> Result<(), LedgerError> {
        self.write(Work::Sweep { now, audit_horizon }).await.map(drop)
    }
}

impl Drop for SledLedger {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.writer.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}
