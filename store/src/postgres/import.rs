//! Copies another ledger into the database, in one transaction.

use larkrein_core::guard::{Edit, Index, Ledger, LedgerError, TrailQuery, Verifier};

use super::fault::in_time;
use super::link::Link;
use super::schema::Meta;
use super::writes::{Batch, Writes};
use crate::ledger::failed;

const RECORDS_AT_ONCE: usize = 100;

/// Whether it copied anything.
pub(super) async fn import(link: &Link, source: &dyn Ledger) -> Result<bool, LedgerError> {
    let (head, records) = (source.head().await?, source.list("").await?);
    let writes = in_time(Writes::prepare(link.database.connect().await?)).await?;
    let client = &writes.connection.client;
    let found = in_time(writes.begin(&link.chain, &[])).await?.meta;
    // Keys and secrets are audited, and without a key nothing else can happen.
    if found.head.seq > 0 {
        return Ok(false);
    }
    let clear = "SET idle_in_transaction_session_timeout = '1min'; DELETE FROM larkrein_records";
    in_time(client.batch_execute(clear)).await?;
    let last_version = found.last_version + 1;
    let mut meta = Meta { last_version, record_count: 0, record_bytes: 0, head: head.clone() };
    for some in records.chunks(RECORDS_AT_ONCE) {
        let mut batch = Batch::new(meta);
        for (key, record) in some {
            let (value, lapses_at) = (record.value.clone(), record.lapses_at);
            batch.edit(key.clone(), Edit::Put { value, lapses_at, erasable: false });
        }
        meta = batch.meta.clone();
        in_time(writes.save(batch)).await?;
    }
    let broken = |cause| failed(format!("nothing was moved: the audit trail is broken: {cause}"));
    let mut verifier = Verifier::new(link.chain.clone(), head.clone(), None);
    let mut pages = TrailQuery::default().pages(source);
    while let Some(mut page) = pages.next().await? {
        page.lines.iter().try_for_each(|line| verifier.line(line)).map_err(broken)?;
        page.lines.retain(|line| Index::of(line).is_some_and(|it| it.seq > head.dropped));
        let mut batch = Batch::new(meta.clone());
        batch.lines = page.lines;
        in_time(writes.save(batch)).await?;
    }
    verifier.finish().map_err(broken)?;
    in_time(client.batch_execute("COMMIT")).await?;
    Ok(true)
}
