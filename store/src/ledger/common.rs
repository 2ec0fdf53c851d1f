//! What the ledgers on sled and on PostgreSQL have in common: their bounds, when a commit applies,
//! and how waiters are woken.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::Timestamp;
use larkrein_core::guard::{Change, Commit, Edit, LedgerError};
use tokio::sync::{broadcast, mpsc, oneshot};

pub(crate) const QUEUE: usize = 256;
/// A page of the trail ends with the line that takes it past this.
pub(crate) const PAGE_BYTES: usize = 1 << 20;
/// Entries are in the order of their commits, which is only nearly that of their times.
pub(crate) const DISORDER: Duration = Duration::from_secs(600);
const MOST_RECORDS: usize = 100_000;
const MOST_BYTES: usize = 128 << 20;

pub(crate) enum Work {
    Commit(Commit),
    Sweep { now: Timestamp, audit_horizon: Timestamp },
}

pub(crate) type Request = (Work, oneshot::Sender<Result<bool, LedgerError>>);

pub(crate) fn failed(error: impl std::fmt::Display) -> LedgerError {
    LedgerError(error.to_string())
}

pub(crate) fn stopped(_: oneshot::error::RecvError) -> LedgerError {
    failed("the ledger has stopped. Start larkrein again")
}

pub(crate) async fn submit(to: &mpsc::Sender<Request>, work: Work) -> Result<bool, LedgerError> {
    let (reply, answer) = oneshot::channel();
    let _ = to.send((work, reply)).await;
    answer.await.map_err(stopped)?
}

pub(crate) fn is_full(records: usize, bytes: usize) -> bool {
    records >= MOST_RECORDS || bytes >= MOST_BYTES
}

/// Whether every record has the version that `commit` expects.
pub(crate) fn applies(
    commit: &Commit,
    is_full: bool,
    version_of: impl Fn(&str) -> Option<u64>,
) -> Result<bool, LedgerError> {
    if commit.changes.iter().any(|change| version_of(&change.key) != change.expected) {
        return Ok(false);
    }
    let adds = |it: &Change| it.expected.is_none() && matches!(it.edit, Edit::Put { .. });
    if is_full && commit.is_new_work && commit.changes.iter().any(adds) {
        return Err(failed("the ledger is full of recent calls; it has room again as they lapse"));
    }
    Ok(true)
}

#[derive(Clone)]
pub(crate) struct Changes(broadcast::Sender<Option<Arc<str>>>);

impl Default for Changes {
    fn default() -> Self {
        Self(broadcast::Sender::new(QUEUE))
    }
}

impl Changes {
    /// With no key, any record may have changed.
    pub(crate) fn tell(&self, key: Option<&str>) {
        let _ = self.0.send(key.map(Into::into));
    }

    pub(crate) fn under(&self, prefix: &str) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let (mut changes, prefix) = (self.0.subscribe(), prefix.to_owned());
        Box::pin(async move {
            while matches!(changes.recv().await, Ok(Some(key)) if !key.starts_with(&prefix)) {}
        })
    }
}
