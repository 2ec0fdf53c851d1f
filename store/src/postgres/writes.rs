//! Commits that wait together are one transaction: two round trips and one flush.

use std::collections::BTreeMap;
use std::time::Duration;

use larkrein_core::Timestamp;
use larkrein_core::guard::{Chain, Commit, Edit, Index, LedgerError, Versioned};
use tokio::sync::mpsc;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, Statement};

use super::database::Connection;
use super::fault::Fault;
use super::link::Link;
use super::millis;
use super::reads::key_of;
use super::schema::{LOCK_META, Meta, head_text};
use crate::ledger::{QUEUE, Request, Work, applies, is_full};

/// The most records, and the most audit entries, that one step of a sweep takes.
const SWEPT_AT_ONCE: usize = 2000;
/// Retired entries stay this much longer, so that a check which is under way does not miss them.
const RETIRED_KEPT: Duration = Duration::from_secs(24 * 3600);

const STANDING: &str =
    "SELECT key, version, length(value) AS bytes FROM larkrein_records WHERE key = ANY ($1)";
const SAVE: &str = "
    WITH edits AS (
        SELECT * FROM unnest($1::bytea[], $2::bigint[], $3::bytea[], $4::bigint[])
            AS edit (key, version, value, lapses_at)
    ), deleted AS (
        DELETE FROM larkrein_records
        WHERE key = ANY (ARRAY(SELECT key FROM edits WHERE version IS NULL))
    ), put AS (
        INSERT INTO larkrein_records SELECT * FROM edits WHERE version IS NOT NULL
        ON CONFLICT (key) DO UPDATE
        SET version = excluded.version, value = excluded.value, lapses_at = excluded.lapses_at
    ), appended AS (
        INSERT INTO larkrein_trail SELECT * FROM
            unnest($5::bigint[], $6::bigint[], $7::text[], $8::text[], $9::text[], $10::text[])
    ), moved AS (
        UPDATE larkrein_meta
        SET last_version = $11, record_count = $12, record_bytes = $13, head = $14
    )
    SELECT count(pg_notify('larkrein', convert_from(key, 'UTF8'))) FROM edits";
const LAPSED: &str = "
    SELECT key, version, length(value) AS bytes FROM larkrein_records
    WHERE lapses_at <= $1 LIMIT $2";
/// The last of the oldest entries that are all from before the horizon.
const LAST_OLD: &str = "
    SELECT line FROM larkrein_trail WHERE seq = (
        SELECT coalesce(min(seq) FILTER (WHERE at >= $1) - 1, max(seq))
        FROM (SELECT seq, at FROM larkrein_trail WHERE seq > $3 ORDER BY seq LIMIT $2) oldest
    )";
const REMOVE_RETIRED: &str = "
    DELETE FROM larkrein_trail WHERE seq = ANY (ARRAY(
        SELECT seq FROM larkrein_trail WHERE at < $1 AND seq <= $3 ORDER BY seq LIMIT $2
    )) RETURNING seq";

async fn ask(client: &Client, sql: &str, numbers: &[i64]) -> Result<Vec<Row>, Fault> {
    let numbers: Vec<_> =
        numbers.iter().map(|it| (it as &(dyn ToSql + Sync), Type::INT8)).collect();
    Ok(client.query_typed(sql, &numbers).await?)
}

/// What one transaction changes. Whoever makes it holds the lock on [`Meta`].
pub(super) struct Batch {
    pub(super) meta: Meta,
    /// The version and size of each record that may be touched, as the batch has left it so far.
    standing: BTreeMap<String, (u64, i64)>,
    edits: BTreeMap<String, Option<Versioned>>,
    pub(super) lines: Vec<String>,
}

impl Batch {
    pub(super) fn new(meta: Meta) -> Self {
        Self { meta, standing: BTreeMap::new(), edits: BTreeMap::new(), lines: Vec::new() }
    }

    /// What it has already changed stays as it is.
    fn learn(&mut self, rows: &[Row]) -> Result<Vec<String>, Fault> {
        let mut learned = Vec::new();
        for row in rows {
            let key = key_of(row)?;
            if !self.edits.contains_key(&key) {
                let (version, bytes): (i64, i32) = (row.try_get("version")?, row.try_get("bytes")?);
                self.standing.insert(key.clone(), (version.cast_unsigned(), bytes.into()));
                learned.push(key);
            }
        }
        Ok(learned)
    }

    /// A record that is put gets the batch's latest version.
    pub(super) fn edit(&mut self, key: String, edit: Edit) {
        let version = self.meta.last_version.cast_unsigned();
        let record = match edit {
            Edit::Keep => return,
            Edit::Delete => None,
            Edit::Put { value, lapses_at, .. } => Some(Versioned { version, value, lapses_at }),
        };
        if let Some((_, bytes)) = self.standing.remove(&key) {
            self.meta.record_count -= 1;
            self.meta.record_bytes -= bytes;
        }
        if let Some(bytes) = record.as_ref().map(|record| record.value.len() as i64) {
            self.standing.insert(key.clone(), (version, bytes));
            self.meta.record_count += 1;
            self.meta.record_bytes += bytes;
        }
        self.edits.insert(key, record);
    }

    fn add(&mut self, commit: Commit, chain: &Chain) -> Result<bool, LedgerError> {
        let is_full = is_full(self.meta.record_count as usize, self.meta.record_bytes as usize);
        if !applies(&commit, is_full, |key| Some(self.standing.get(key)?.0))? {
            return Ok(false);
        }
        self.meta.last_version += 1;
        commit.changes.into_iter().for_each(|change| self.edit(change.key, change.edit));
        let lines = commit.audit.into_iter().map(|it| chain.append(&mut self.meta.head, it));
        self.lines.extend(lines);
        Ok(true)
    }

    /// One step of a sweep, and whether it was the last.
    async fn sweep(
        &mut self,
        client: &Client,
        chain: &Chain,
        (now, horizon): (Timestamp, Timestamp),
    ) -> Result<bool, Fault> {
        let dropped = self.meta.head.dropped;
        let (most, start) = (SWEPT_AT_ONCE as i64, dropped.cast_signed());
        let lapsed = ask(client, LAPSED, &[millis(now), most]).await?;
        self.learn(&lapsed)?.into_iter().for_each(|key| self.edit(key, Edit::Delete));
        for row in ask(client, LAST_OLD, &[millis(horizon), most, start]).await? {
            chain.start_at(&mut self.meta.head, row.try_get("line")?, horizon);
        }
        let removed =
            ask(client, REMOVE_RETIRED, &[millis(horizon - RETIRED_KEPT), most, start]).await?;
        Ok(lapsed.len().max(removed.len()) < SWEPT_AT_ONCE && self.meta.head.dropped == dropped)
    }
}

pub(super) struct Writes {
    pub(super) connection: Connection,
    lock: Statement,
    standing: Statement,
    save: Statement,
}

fn column<'a, T, C>(rows: &'a [T], cell: impl Fn(&'a T) -> C) -> Vec<C> {
    rows.iter().map(cell).collect()
}

impl Writes {
    pub(super) async fn prepare(connection: Connection) -> Result<Self, Fault> {
        let client = &connection.client;
        let (lock, standing, save) = tokio::try_join!(
            client.prepare(LOCK_META),
            client.prepare(STANDING),
            client.prepare(SAVE),
        )?;
        Ok(Self { connection, lock, standing, save })
    }

    /// Starts a transaction that may touch `keys`. They are read by a statement of their own, since
    /// one that has waited for the lock would see them as they were before its wait.
    pub(super) async fn begin(&self, chain: &Chain, keys: &[&[u8]]) -> Result<Batch, Fault> {
        let (client, keys): (_, [&(dyn ToSql + Sync); 1]) = (&self.connection.client, [&keys]);
        let ((), meta, standing) = tokio::try_join!(
            biased;
            client.batch_execute("BEGIN"),
            client.query_one(&self.lock, &[]),
            client.query(&self.standing, &keys),
        )?;
        let mut batch = Batch::new(Meta::of(&meta, chain)?);
        batch.learn(&standing)?;
        Ok(batch)
    }

    /// Sends its statement when first polled, so that a `COMMIT` can follow without a wait.
    pub(super) async fn save(&self, Batch { meta, edits, lines, .. }: Batch) -> Result<(), Fault> {
        let edits = Vec::from_iter(edits);
        let indexes = column(&lines, |line| Index::of(line).unwrap_or_default());
        let columns: [&(dyn ToSql + Sync); 14] = [
            &column(&edits, |(key, _)| key.as_bytes()),
            &column(&edits, |(_, it)| it.as_ref().map(|it| it.version.cast_signed())),
            &column(&edits, |(_, it)| it.as_ref().map(|it| &*it.value)),
            &column(&edits, |(_, it)| it.as_ref().and_then(|it| it.lapses_at).map(millis)),
            &column(&indexes, |it| it.seq.cast_signed()),
            &column(&indexes, |it| millis(it.at)),
            &column(&indexes, |it| &it.trace),
            &column(&indexes, |it| &it.call),
            &column(&indexes, |it| &it.approval),
            &lines,
            &meta.last_version,
            &meta.record_count,
            &meta.record_bytes,
            &head_text(&meta.head),
        ];
        self.connection.client.execute(&self.save, &columns).await?;
        Ok(())
    }

    async fn apply(
        &self,
        chain: &Chain,
        works: Vec<Work>,
    ) -> Result<Vec<Result<bool, LedgerError>>, Fault> {
        let mut keys = Vec::new();
        for work in &works {
            if let Work::Commit(commit) = work {
                keys.extend(commit.changes.iter().map(|change| change.key.as_bytes()));
            }
        }
        let (client, mut batch) = (&self.connection.client, self.begin(chain, &keys).await?);
        let mut outcomes = Vec::new();
        for work in works {
            outcomes.push(match work {
                Work::Commit(commit) => batch.add(commit, chain),
                Work::Sweep { now, audit_horizon } => {
                    Ok(batch.sweep(client, chain, (now, audit_horizon)).await?)
                }
            });
        }
        let commit = async { Ok(client.batch_execute("COMMIT").await?) };
        tokio::try_join!(biased; self.save(batch), commit)?;
        Ok(outcomes)
    }
}

pub(super) async fn serve(link: &Link, mut requests: mpsc::Receiver<Request>) {
    let mut waiting = Vec::new();
    while requests.recv_many(&mut waiting, QUEUE).await > 0 {
        let (works, replies): (Vec<_>, Vec<_>) = waiting.drain(..).unzip();
        let applied =
            link.with(|session| async move { session.writes.apply(&link.chain, works).await });
        let outcomes = applied.await.unwrap_or_else(|fault| vec![Err(fault.into()); replies.len()]);
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            let _ = reply.send(outcome);
        }
    }
}
