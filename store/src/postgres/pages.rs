//! Pages of the audit trail. Times are turned into a range of numbers first, so that a page reads
//! little more than it returns.

use larkrein_core::guard::{Page, TrailQuery};
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::fault::Fault;
use super::millis;
use crate::ledger::{DISORDER, PAGE_BYTES};

fn statement(order: &str, has_ids: bool) -> String {
    // Else the planner may walk the whole trail in order, hoping to meet the ids early.
    let seq = if has_ids { "seq + 0" } else { "seq" };
    let disorder = DISORDER.as_millis();
    format!(
        "SELECT seq, line FROM (
            SELECT seq, line, sum(octet_length(line)) OVER (ORDER BY seq {order})
                - octet_length(line) AS bytes_before
            FROM (
                SELECT seq, line FROM larkrein_trail
                WHERE {seq} >= greatest($1, (
                    SELECT seq FROM larkrein_trail WHERE at < $3 - {disorder} ORDER BY at DESC LIMIT 1
                )) AND {seq} <= least($2, (
                    SELECT seq FROM larkrein_trail WHERE at > $4 + {disorder} ORDER BY at LIMIT 1
                ))
                AND ($3 IS NULL OR at >= $3) AND ($4 IS NULL OR at < $4)
                AND ($5 IS NULL OR trace = ANY ($5) OR call = ANY ($5) OR approval = ANY ($5))
                ORDER BY {seq} {order} LIMIT $6
            ) found
        ) counted WHERE bytes_before < {PAGE_BYTES} ORDER BY seq {order}"
    )
}

pub(super) async fn page(client: &Client, query: &TrailQuery) -> Result<Page, Fault> {
    let from = query.from.map(|seq| i64::try_from(seq).unwrap_or(i64::MAX));
    let (lowest, highest, order, step) = if query.newest_first {
        (0, from.unwrap_or(i64::MAX), "DESC", -1)
    } else {
        (from.unwrap_or(0), i64::MAX, "ASC", 1)
    };
    // PostgreSQL takes no NUL in text, and no id has one.
    let ids: Vec<_> = query.ids.iter().filter(|id| !id.contains('\0')).collect();
    let limit = query.limit.clamp(1, 10_000);
    let parameters: [(&(dyn ToSql + Sync), Type); 6] = [
        (&lowest, Type::INT8),
        (&highest, Type::INT8),
        (&query.since.map(millis), Type::INT8),
        (&query.before.map(millis), Type::INT8),
        (&Some(ids).filter(|_| !query.ids.is_empty()), Type::TEXT_ARRAY),
        (&(limit as i64), Type::INT8),
    ];
    let rows = client.query_typed(&statement(order, !query.ids.is_empty()), &parameters).await?;
    let lines = rows.iter().map(|row| row.try_get("line")).collect::<Result<Vec<String>, _>>()?;
    let is_cut = lines.len() == limit || lines.iter().map(String::len).sum::<usize>() >= PAGE_BYTES;
    let last =
        rows.last().filter(|_| is_cut).map(|row| row.try_get::<_, i64>("seq")).transpose()?;
    let from = last.and_then(|last| u64::try_from(last.checked_add(step)?).ok());
    Ok(Page { lines, next: from.map(|from| TrailQuery { from: Some(from), ..query.clone() }) })
}
