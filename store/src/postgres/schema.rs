//! The tables' versions, and the one row that every commit locks.

use larkrein_core::guard::{Chain, Head};
use tokio_postgres::{Client, Row};

use super::fault::Fault;

/// The nth takes the tables from version n - 1 to n. One that has been released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];
const VERSION: i32 = MIGRATIONS.len() as i32;
/// "larkrein" in ASCII.
const LOCK_MIGRATIONS: &str = "BEGIN; SELECT pg_advisory_xact_lock(x'6c61726b7265696e'::bigint)";

pub(super) const READ_META: &str = "SELECT * FROM larkrein_meta";
pub(super) const LOCK_META: &str = "SELECT * FROM larkrein_meta FOR UPDATE";

#[derive(Clone, PartialEq)]
pub(super) struct Meta {
    pub(super) last_version: i64,
    pub(super) record_count: i64,
    pub(super) record_bytes: i64,
    pub(super) head: Head,
}

fn newer(found: i32) -> Fault {
    Fault::Lasting(format!(
        "the database has tables of version {found}, and this larkrein knows them up to {VERSION}. Upgrade it to the version that the other replicas run"
    ))
}

impl Meta {
    /// Checked on every commit, since another replica may have been upgraded meanwhile.
    pub(super) fn of(row: &Row, chain: &Chain) -> Result<Self, Fault> {
        let version = row.try_get("schema_version")?;
        if version != VERSION {
            return Err(newer(version));
        }
        let head = serde_json::from_str(row.try_get("head")?).ok();
        let head = head.filter(|head| chain.is_genuine(head)).ok_or_else(|| {
            Fault::Lasting("the database was written under another master key, or the head of its audit trail was altered. Copy the key that it was first used with to this machine, and name the copy in gateway.master_key_file".to_owned())
        })?;
        Ok(Self {
            last_version: row.try_get("last_version")?,
            record_count: row.try_get("record_count")?,
            record_bytes: row.try_get("record_bytes")?,
            head,
        })
    }
}

pub(super) fn head_text(head: &Head) -> String {
    serde_json::to_string(head).expect("a head is plain data")
}

/// `None` if there are no tables yet.
async fn read_meta(client: &Client) -> Result<Option<Row>, Fault> {
    let exists = "SELECT FROM pg_tables WHERE tablename = 'larkrein_meta' AND schemaname = ANY (current_schemas(false))";
    if client.query_typed(exists, &[]).await?.is_empty() {
        return Ok(None);
    }
    Ok(Some(client.query_typed_one(READ_META, &[]).await?))
}

impl super::Database {
    /// Connects once, and only reads: the head of the audit trail, or `None` if there are no tables.
    ///
    /// # Errors
    /// If a ledger with this `chain` could not use the database. With none, it must have no tables.
    pub async fn inspect(
        &self,
        chain: Option<&Chain>,
    ) -> Result<Option<Head>, larkrein_core::guard::LedgerError> {
        let connection = self.connect().await?;
        let Some(row) = super::fault::in_time(read_meta(&connection.client)).await? else {
            return Ok(None);
        };
        let keyless = "the database is in use, and this machine has no master key. Copy the key here, and name the copy in gateway.master_key_file";
        let chain = chain.ok_or_else(|| Fault::Lasting(keyless.to_owned()))?;
        Ok(Some(Meta::of(&row, chain)?.head))
    }
}

/// Brings the tables up to date, all the way or not at all, and checks the master key.
pub(super) async fn migrate(client: &Client, chain: &Chain) -> Result<(), Fault> {
    client.batch_execute(LOCK_MIGRATIONS).await?;
    let found = read_meta(client).await?.map_or(Ok(0), |row| row.try_get("schema_version"))?;
    if found < VERSION {
        for migration in MIGRATIONS.iter().skip(found.try_into().unwrap_or_default()) {
            client.batch_execute(migration).await?;
        }
        let done = "UPDATE larkrein_meta SET schema_version = $1, head = coalesce(head, $2)";
        client.execute(done, &[&VERSION, &head_text(&chain.start())]).await?;
    }
    Meta::of(&client.query_typed_one(READ_META, &[]).await?, chain)?;
    Ok(client.batch_execute("COMMIT").await?)
}
