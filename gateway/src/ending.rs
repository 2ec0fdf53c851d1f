//! Records how a call ended. The end of a write is worth waiting out an outage for: its repeats need
//! its answer, and a rollback needs its result.

use std::sync::Arc;
use std::time::Duration;

use larkrein_core::Timestamp;
use larkrein_core::guard::state::Job;
use larkrein_core::guard::{Conclusion, Event, LedgerError, TrailQuery};

use crate::gateway::{Gateway, Reads};

const RETRY_EVERY: Duration = Duration::from_secs(1);
const RETRIES: u32 = 600;
/// Far more than a commit takes to fail.
const LOOKED_BACK: Duration = Duration::from_secs(600);

pub(crate) struct Ending {
    pub(crate) job: Job,
    pub(crate) conclusion: Conclusion,
    pub(crate) latency: Duration,
    pub(crate) keeps_undo: bool,
}

impl Gateway {
    pub(crate) async fn record_end(&self, ending: &Ending) -> Result<(), LedgerError> {
        let Ending { job, conclusion, latency, keeps_undo } = ending;
        let [run, ..] = job.records();
        let keys = Vec::from_iter(job.runs_once().then_some(run.as_str()));
        let recorded = self.transact(Reads::Keys(&keys), |it| {
            it.finish_job(job, conclusion, *latency);
            if *keeps_undo {
                it.remember_undo(job, conclusion);
            }
        });
        recorded.await
    }

    /// Goes on trying while the caller has its answer. It does not keep the gateway open.
    pub(crate) fn record_end_later(self: &Arc<Self>, ending: Ending) {
        let (gateway, since) = (Arc::downgrade(self), self.now() - LOOKED_BACK);
        tokio::spawn(async move {
            for _ in 0..RETRIES {
                tokio::time::sleep(RETRY_EVERY).await;
                let Some(gateway) = gateway.upgrade() else { return };
                if gateway.record_end_once(&ending, since).await.is_ok() {
                    return;
                }
            }
            tracing::error!("the end of call {} went unrecorded", ending.job.call.id);
        });
    }

    /// The commit that failed may have been applied.
    async fn record_end_once(&self, ending: &Ending, since: Timestamp) -> Result<(), LedgerError> {
        let ids = [ending.job.call.id.clone()].into();
        let query = TrailQuery { ids, since: Some(since), ..TrailQuery::default() };
        let entries = query.entries(&*self.ledger, usize::MAX).await?;
        if entries.iter().any(|entry| entry.event == Event::Finished) {
            return Ok(());
        }
        self.record_end(ending).await
    }
}
