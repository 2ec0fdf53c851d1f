//! The guard's [`Ledger`] in PostgreSQL, for any number of replicas.
//!
//! Nothing is cached, so what one replica has committed, the next read on another sees. Commits take
//! turns on one row, and append to the audit trail in the transaction that changes the records.

mod database;
mod fault;
mod import;
mod lease;
mod link;
mod pages;
mod reads;
mod schema;
mod tls;
mod writes;

use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use larkrein_core::Timestamp;
use larkrein_core::guard::{
    Chain, Commit, Head, Ledger, LedgerError, Page, Trail, TrailQuery, Versioned,
};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

pub use self::database::Database;
use self::fault::Fault;
pub use self::lease::Lease;
use self::link::Link;
use self::schema::{Meta, READ_META};
use crate::ledger::{QUEUE, Request, Work, stopped, submit};

/// The [`Ledger`] of several gateways. It has the bounds of a [`SledLedger`](crate::SledLedger).
///
/// It connects again by itself. While the database is away every method fails at once, and none
/// waits for more than a few deadlines of five seconds.
pub struct PostgresLedger {
    link: Arc<Link>,
    reads: mpsc::Sender<reads::Request>,
    writes: mpsc::Sender<Request>,
    _worker: JoinSet<()>,
}

fn millis(time: Timestamp) -> i64 {
    // Leaves room to add to it.
    time.as_millis().min(1 << 62).cast_signed()
}

fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis.try_into().unwrap_or_default())
}

impl PostgresLedger {
    /// As [`open`](Self::open), without waiting: what that would refuse, each method refuses.
    pub fn connecting(database: Database, chain: Chain) -> Self {
        let link = Arc::new(Link::new(database, chain));
        let ((reads, to_read), (writes, to_write)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
        let (mut worker, shared) = (JoinSet::new(), link.clone());
        worker.spawn(async move {
            let (reads, writes) =
                (reads::serve(&shared, to_read), writes::serve(&shared, to_write));
            tokio::join!(shared.keep_up(), reads, writes);
        });
        Self { link, reads, writes, _worker: worker }
    }

    /// Connects, and makes or migrates the tables. A database that cannot be reached is no error:
    /// the ledger goes on trying, on the runtime that it was opened on.
    ///
    /// # Errors
    /// If the database refuses the user, was written under another master key, or has tables of a
    /// newer version.
    pub async fn open(database: Database, chain: Chain) -> Result<Self, LedgerError> {
        let ledger = Self::connecting(database, chain);
        if let Err(lasting @ Fault::Lasting(_)) = ledger.link.session().await {
            return Err(lasting.into());
        }
        Ok(ledger)
    }

    /// Copies the records and the audit trail of `source`, all or nothing. It returns `false`, and
    /// changes nothing, if the database has an audit trail already.
    ///
    /// # Errors
    /// If either ledger fails, or the trail of `source` is broken.
    pub async fn import(&self, source: &dyn Ledger) -> Result<bool, LedgerError> {
        self.link.session().await?;
        import::import(&self.link, source).await
    }
}

#[async_trait]
impl Trail for PostgresLedger {
    async fn page(&self, query: &TrailQuery) -> Result<Page, LedgerError> {
        let page = self.link.with(|session| async move {
            let connection = session.pages.get_or_try_init(|| self.link.database.connect()).await?;
            pages::page(&connection.client, query).await
        });
        Ok(page.await?)
    }
}

#[async_trait]
impl Ledger for PostgresLedger {
    async fn get(&self, key: &str) -> Result<Option<Versioned>, LedgerError> {
        let (reply, answer) = oneshot::channel();
        let _ = self.reads.send((key.to_owned(), reply)).await;
        Ok(answer.await.map_err(stopped)??)
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, Versioned)>, LedgerError> {
        Ok(self.link.with(|session| async move { session.reads.list(prefix).await }).await?)
    }

    async fn commit(&self, commit: Commit) -> Result<bool, LedgerError> {
        submit(&self.writes, Work::Commit(commit)).await
    }

    fn changed(&self, prefix: &str) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        self.link.changes.under(prefix)
    }

    async fn head(&self) -> Result<Head, LedgerError> {
        let meta = self.link.with(|session| async move {
            let row = session.reads.connection.client.query_typed_one(READ_META, &[]).await?;
            Meta::of(&row, &self.link.chain)
        });
        Ok(meta.await?.head)
    }

    async fn sweep(&self, now: Timestamp, audit_horizon: Timestamp) -> Result<(), LedgerError> {
        // In steps, so that no commit waits long behind it.
        while !submit(&self.writes, Work::Sweep { now, audit_horizon }).await? {}
        Ok(())
    }

    fn time_at(&self, local: Timestamp) -> Timestamp {
        self.link.skew.correct(local)
    }
}
