//! The lead among replicas: an advisory lock, held by a connection of its own.

use std::time::Duration;

use tokio::time::sleep;

use super::database::{Connection, Database};
use super::fault::{Fault, in_time};

/// The lock is named after the table, so that ledgers in other schemas have their own. It is tried,
/// not waited for: a statement that waits for days keeps the server from vacuuming.
const TRY_LOCK: &str = "SELECT pg_try_advisory_lock('larkrein_meta'::regclass::oid::bigint)";
const BEAT: Duration = Duration::from_secs(1);
/// Well past a beat and its deadline, so a holder that is cut off lets go before another takes over.
const END_IF_SILENT: &str = "SET idle_session_timeout = '12s'";

/// The lead, from [`Database::lead`]. Dropping it gives it up.
pub struct Lease(Connection);

impl Database {
    /// Waits, through any outage, until no other replica of the ledger that is there has the lead.
    pub async fn lead(&self) -> Lease {
        loop {
            match Lease::wait_turn(self).await {
                Ok(lease) => return lease,
                Err(_) => sleep(BEAT).await,
            }
        }
    }
}

impl Lease {
    async fn wait_turn(database: &Database) -> Result<Self, Fault> {
        let connection = database.connect().await?;
        let client = &connection.client;
        in_time(client.batch_execute(END_IF_SILENT)).await?;
        while !in_time(client.query_typed_one(TRY_LOCK, &[])).await?.try_get(0)? {
            sleep(BEAT).await;
        }
        Ok(Self(connection))
    }

    /// Keeps the lead for as long as it is polled, and resolves once another replica may have it.
    pub async fn lost(&self) {
        let beat = async {
            while in_time(self.0.client.batch_execute("SELECT")).await.is_ok() {
                sleep(BEAT).await;
            }
        };
        tokio::select! {
            () = self.0.ended() => {}
            () = beat => {}
        }
    }
}
