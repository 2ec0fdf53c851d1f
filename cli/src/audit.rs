//! `larkrein audit list`, which reads the trail's files and so needs no daemon.

use larkrein_core::ports::AuditRecord;

use crate::args::Format;
use crate::config::Config;
use crate::failure::Failure;
use crate::output;

pub(crate) async fn list(config: &Config, limit: usize, format: Format) -> Result<(), Failure> {
    let records = larkrein_store::read_audit(&config.state_dir, limit).map_err(|error| {
        Failure::failed(format!(
            "cannot read the audit trail in {}: {error}",
            config.state_dir.display()
        ))
    })?;
    let mut records: Vec<_> =
        records.iter().map(|it| (it.at, line(it), serde_json::json!(it))).collect();
    #[cfg(feature = "gateway")]
    if let Some(guard) = &config.gateway {
        records.extend(crate::guard::recent(guard, limit).await?.into_iter().rev());
        records.sort_by_key(|(at, ..)| *at);
    }
    let newest = records.drain(records.len().saturating_sub(limit)..);
    let (lines, json): (Vec<_>, Vec<_>) = newest.map(|(_, line, json)| (line, json)).unzip();
    match lines.as_slice() {
        _ if format.json => output::print_json(&json),
        [] => output::print("No records yet."),
        lines => output::print(&lines.join("\n")),
    }
}

fn line(record: &AuditRecord) -> String {
    let AuditRecord { at, operation, outcome, subject, actor, count } = record;
    let at = output::time(*at);
    let actor = actor.as_ref().map(|actor| format!("  by {actor}")).unwrap_or_default();
    let count = count.map(|count| format!("  count {count}")).unwrap_or_default();
    format!("{at}  {operation:<13} {outcome:<18} {subject}{actor}{count}")
}
