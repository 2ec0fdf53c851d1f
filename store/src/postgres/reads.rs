//! Records, and the database's clock. Reads that wait together are one query.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::SystemTime;

use larkrein_core::Timestamp;
use larkrein_core::guard::Versioned;
use tokio::sync::{mpsc, oneshot};
use tokio_postgres::{Row, Statement};

use super::database::Connection;
use super::fault::Fault;
use super::link::Link;
use super::{millis, timestamp};
use crate::ledger::QUEUE;

const GET: &str = "
    SELECT key, version, value, lapses_at, now FROM (
        SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint AS now
    ) clock LEFT JOIN larkrein_records ON key = ANY ($1)";
/// No text has the byte FF.
const LIST: &str = r"
    SELECT key, version, value, lapses_at FROM larkrein_records
    WHERE key >= $1 AND key < $1 || '\xff'::bytea ORDER BY key";

pub(super) type Request = (String, oneshot::Sender<Result<Option<Versioned>, Fault>>);

/// How many milliseconds the database's clock is ahead of this machine's.
#[derive(Default)]
pub(super) struct Skew(AtomicI64);

impl Skew {
    pub(super) fn correct(&self, local: Timestamp) -> Timestamp {
        timestamp(millis(local) + self.0.load(Ordering::Relaxed))
    }

    /// The database read its clock at some moment between `asked` and `answered`. The estimate moves
    /// only as far as it must, so a slow answer does not make time jump.
    fn observe(&self, asked: i64, theirs: i64, answered: i64) {
        let estimate = self.0.load(Ordering::Relaxed).max(theirs - answered).min(theirs - asked);
        self.0.store(estimate, Ordering::Relaxed);
    }
}

pub(super) struct Reads {
    pub(super) connection: Connection,
    get: Statement,
    list: Statement,
}

pub(super) fn key_of(row: &Row) -> Result<String, Fault> {
    Ok(String::from_utf8_lossy(row.try_get("key")?).into_owned())
}

fn record(row: &Row) -> Result<(String, Versioned), Fault> {
    let record = Versioned {
        version: row.try_get::<_, i64>("version")?.cast_unsigned(),
        value: row.try_get::<_, Vec<u8>>("value")?.into(),
        lapses_at: row.try_get::<_, Option<i64>>("lapses_at")?.map(timestamp),
    };
    Ok((key_of(row)?, record))
}

impl Reads {
    pub(super) async fn prepare(connection: Connection) -> Result<Self, Fault> {
        let client = &connection.client;
        let (get, list, ()) = tokio::try_join!(
            client.prepare(GET),
            client.prepare(LIST),
            client.batch_execute("LISTEN larkrein"),
        )?;
        Ok(Self { connection, get, list })
    }

    pub(super) async fn get(
        &self,
        keys: &[&[u8]],
        skew: &Skew,
    ) -> Result<BTreeMap<String, Versioned>, Fault> {
        let now = || millis(SystemTime::now().into());
        let asked = now();
        let rows = self.connection.client.query(&self.get, &[&keys]).await?;
        if let Some(row) = rows.first() {
            skew.observe(asked, row.try_get("now")?, now());
        }
        let is_record = |row: &&Row| matches!(row.try_get("version"), Ok(Some::<i64>(_)));
        rows.iter().filter(is_record).map(record).collect()
    }

    pub(super) async fn list(&self, prefix: &str) -> Result<Vec<(String, Versioned)>, Fault> {
        let rows = self.connection.client.query(&self.list, &[&prefix.as_bytes()]).await?;
        rows.iter().map(record).collect()
    }
}

pub(super) async fn serve(link: &Link, mut requests: mpsc::Receiver<Request>) {
    let mut waiting = Vec::new();
    while requests.recv_many(&mut waiting, QUEUE).await > 0 {
        let keys: &Vec<_> = &waiting.iter().map(|(key, _)| key.as_bytes()).collect();
        let found =
            link.with(|session| async move { session.reads.get(keys, &link.skew).await }).await;
        for (key, reply) in waiting.drain(..) {
            let record = found.as_ref().map(|found| found.get(&key).cloned());
            let _ = reply.send(record.map_err(Clone::clone));
        }
    }
}
