//! Stays connected. While the database is away, whatever needs it fails at once.

use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::Chain;
use tokio::sync::{Notify, OnceCell, watch};
use tokio::time::sleep;

use super::database::{Connection, Database};
use super::fault::{Fault, in_time};
use super::reads::{Reads, Skew};
use super::schema::migrate;
use super::writes::Writes;
use crate::ledger::Changes;

const RETRY_EVERY: Duration = Duration::from_millis(500);

/// Connections that come and go together. A read never queues behind a flush or a long page.
pub(super) struct Session {
    pub(super) reads: Reads,
    pub(super) writes: Writes,
    pub(super) pages: OnceCell<Connection>,
    spoiled: Notify,
}

/// `None` during the first attempt, at the start or after a loss.
type State = Option<Result<Arc<Session>, Fault>>;

pub(super) struct Link {
    pub(super) database: Database,
    pub(super) chain: Chain,
    pub(super) changes: Changes,
    pub(super) skew: Skew,
    state: watch::Sender<State>,
}

impl Link {
    pub(super) fn new(database: Database, chain: Chain) -> Self {
        Self {
            database,
            chain,
            changes: Changes::default(),
            skew: Skew::default(),
            state: watch::Sender::new(None),
        }
    }

    async fn connect(&self) -> Result<Arc<Session>, Fault> {
        let changes = self.changes.clone();
        let (reads, writes) = tokio::try_join!(
            self.database.connect_and_hear(move |key| changes.tell(Some(key))),
            self.database.connect(),
        )?;
        in_time(migrate(&writes.client, &self.chain)).await?;
        let (reads, writes) =
            tokio::try_join!(in_time(Reads::prepare(reads)), in_time(Writes::prepare(writes)))?;
        // For the clock, which every read sets.
        in_time(reads.get(&[], &self.skew)).await?;
        Ok(Arc::new(Session { reads, writes, pages: OnceCell::new(), spoiled: Notify::new() }))
    }

    pub(super) async fn keep_up(&self) {
        let mut was_away = false;
        loop {
            let attempt = self.connect().await;
            self.state.send_replace(Some(attempt.clone()));
            let Ok(session) = attempt else {
                was_away = true;
                sleep(RETRY_EVERY).await;
                continue;
            };
            if std::mem::take(&mut was_away) {
                tracing::info!("PostgreSQL answers again");
            }
            // Nothing was heard while there was no connection.
            self.changes.tell(None);
            tokio::select! {
                () = session.reads.connection.ended() => {}
                () = session.writes.connection.ended() => {}
                () = session.spoiled.notified() => {}
            }
            self.state.send_replace(None);
        }
    }

    pub(super) async fn session(&self) -> Result<Arc<Session>, Fault> {
        let mut state = self.state.subscribe();
        let known = state.wait_for(Option::is_some).await.ok().and_then(|state| state.clone());
        known.expect("the link holds the sender")
    }

    /// Runs `work` within the deadline. After a failure no one knows what state the connections are
    /// in, so they are replaced.
    pub(super) async fn with<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        work: impl FnOnce(Arc<Session>) -> F,
    ) -> Result<T, Fault> {
        let session = in_time(self.session()).await?;
        in_time(work(session.clone())).await.inspect_err(|_| {
            // At once, or the next commit could run inside what is left of this one's transaction.
            self.state.send_if_modified(|state| {
                state.take_if(|it| it.as_ref().is_ok_and(|it| Arc::ptr_eq(it, &session))).is_some()
            });
            session.spoiled.notify_one();
        })
    }
}
