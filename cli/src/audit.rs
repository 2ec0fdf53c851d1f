//! `larkrein audit list`, which reads the trail's files and so needs no daemon.

use larkrein_core::ports::AuditRecord;

use crate::args::Format;
use crate::config::Config;
use crate::failure::Failure;
use crate::output;

pub(crate) fn list(config: &Config, limit: usize, format: Format) -> Result<(), Failure> {
    let records = larkrein_store::read_audit(&config.state_dir, limit).map_err(|error| {
        Failure::failed(format!(
            "cannot read the audit trail in {}: {error}",
            config.state_dir.display()
        ))
    })?;
    match records.as_slice() {
        _ if format.json => output::print_json(&records),
        [] => output::print("No records yet."),
        records => output::print(&records.iter().map(line).collect::<Vec<_>>().join("\n")),
    }
}

fn line(record: &AuditRecord) -> String {
    let AuditRecord { at, operation, outcome, subject, actor, count } = record;
    let at = jiff::Timestamp::from_millisecond(at.as_millis().cast_signed()).unwrap_or_default();
    let actor = actor.as_ref().map(|actor| format!("  by {actor}")).unwrap_or_default();
    let count = count.map(|count| format!("  count {count}")).unwrap_or_default();
    format!("{at:.3}  {operation:<13} {outcome:<18} {subject}{actor}{count}")
}
