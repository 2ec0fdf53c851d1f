//! `larkrein policy report`.

use std::time::{Duration, SystemTime};

use larkrein_core::guard::Shift;
use larkrein_core::guard::rollout::{Report, ReportRow, ReportRule};
use serde_json::json;

use super::read_trail;
use crate::args::Format;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::guard::commands::print_lines;
use crate::output;

const HEADINGS: [&str; 12] = [
    "tool",
    "mode",
    "period",
    "calls",
    "success",
    "failed",
    "refused",
    "p50 ms",
    "p95 ms",
    "would refuse",
    "would ask",
    "would pass",
];
/// The columns before this hold words, and the rest numbers.
const FIRST_NUMBER: usize = 3;

fn cells(row: &ReportRow) -> Vec<String> {
    let (tally, none) = (row.tally, || "-".to_owned());
    // Rounded down, so that 100% means all.
    let success = row.success_rate.map(|rate| format!("{:.1}%", (rate * 1000.0).floor() / 10.0));
    let mut cells = vec![row.tool.escape_debug().to_string(), row.mode.into(), row.period.into()];
    cells.extend([tally.calls.to_string(), success.unwrap_or_else(none)]);
    cells.extend([tally.failed, tally.refused].map(|it| it.to_string()));
    cells.extend([row.p50_ms, row.p95_ms].map(|it| it.map_or_else(none, |it| it.to_string())));
    cells.extend([tally.would_refuse, tally.would_ask, tally.would_pass].map(|it| it.to_string()));
    cells
}

fn table(rows: &[ReportRow]) -> Vec<String> {
    let headings = HEADINGS.map(str::to_owned).to_vec();
    let rows: Vec<_> = [headings].into_iter().chain(rows.iter().map(cells)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    let widths: Vec<_> = (0..HEADINGS.len()).map(width).collect();
    let padded = |(column, cell): (usize, &String)| match widths[column] {
        width if column < FIRST_NUMBER => format!("{cell:<width$}"),
        width => format!("{cell:>width$}"),
    };
    rows.iter().map(|row| Vec::from_iter(row.iter().enumerate().map(padded)).join("  ")).collect()
}

fn rule_line(ReportRule { tool, agent, source, would, rule, calls }: &ReportRule) -> String {
    let would = match would {
        Shift::Refuse => "be refused",
        Shift::Ask => "need more approval",
        Shift::Pass | Shift::Agree => "pass more easily",
    };
    let when = if *source == "shadow" { "out of shadow" } else { "under the candidate" };
    let tool = tool.escape_debug();
    format!("{calls} call(s) of {tool} by {agent} would {would} {when}: {rule}")
}

pub(super) async fn run(guard: &Guard, length: Duration, format: Format) -> Result<(), Failure> {
    let mut report = Report::new(SystemTime::now().into(), length);
    read_trail(guard, Some(report.previous_start()), |page| {
        page.entries().for_each(|entry| report.add(&entry));
        Ok(())
    })
    .await?;
    let (rows, rules, unrecorded) = (report.rows(), report.rules(), report.unrecorded());
    if format.json {
        return output::print_json(&json!({
            "current_since": report.start(),
            "previous_since": report.previous_start(),
            "tools": rows,
            "rules": rules,
            "unrecorded": unrecorded,
        }));
    }
    let (start, before) = (output::time(report.start()), output::time(report.previous_start()));
    if rows.is_empty() {
        return output::print(&format!("No call has been recorded since {before}."));
    }
    let mut lines = vec![format!("Current: since {start}. Previous: from {before} until then.\n")];
    lines.extend(table(&rows));
    lines.extend((!rules.is_empty()).then(String::new));
    lines.extend(rules.iter().map(rule_line));
    lines.extend(
        (unrecorded > 0)
            .then(|| format!("{unrecorded} more refusal(s) came in floods and have no record.")),
    );
    print_lines(lines.into_iter(), "")
}
