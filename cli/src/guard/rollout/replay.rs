//! `larkrein policy replay`. Each call is printed as it is judged, so nothing piles up.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use larkrein_core::Timestamp;
use larkrein_core::guard::rollout::{
    BadRow, CallFile, Comparison, Finding, Passage, Replay, Summary,
};
use larkrein_gateway::{LocalDisk, read_manifest};
use serde_json::{Value, json};

use super::{cause, duration, read_trail};
use crate::args::Format;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::output;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The manifest to try
    #[arg(value_name = "NEW_MANIFEST")]
    manifest: PathBuf,
    /// Calls in JSON Lines or CSV, in place of the recorded ones
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The agent of the file's rows that name none
    #[arg(long, requires = "from")]
    agent: Option<String>,
    /// The tool of the file's rows that name none
    #[arg(long, requires = "from")]
    tool: Option<String>,
    /// Only the recorded calls of this much time, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "from")]
    since: Option<Duration>,
    /// List the unchanged calls too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

struct Printer {
    is_json: bool,
    lists_all: bool,
    has_begun: bool,
    bad_rows: u64,
}

fn describe(call: &Comparison) -> String {
    let Comparison { old, new, .. } = call;
    let place = match (&call.trace, call.line) {
        (_, Some(line)) => format!("line {line}"),
        (trace, None) => {
            format!("{} {}", output::time(call.at), trace.as_ref().map_or("", |it| it.as_str()))
        }
    };
    let upshot = match call.finding {
        Finding::Unchanged => "unchanged",
        Finding::Changed => "changed",
        Finding::CannotJudge => "cannot judge",
    };
    let (agent, tool) = (call.agent.escape_debug(), call.tool.escape_debug());
    let mut text = format!("{upshot}: {agent} {tool}, {place}\n    was      {old}: {}", old.rule);
    let label = if call.doubt.is_some() { "at best " } else { "would be" };
    text += &format!("\n    {label} {new}: {}", new.rule);
    text.extend(call.reason.iter().map(|reason| format!(": {reason}")));
    if let Some((worst, doubt)) = call.at_worst.as_ref().zip(call.doubt) {
        text += &format!("\n    at worst {worst}: {}\n    since    {}", worst.rule, doubt.reason());
    }
    text
}

fn sum_up(summary: &Summary, bad_rows: u64, lists_all: bool) -> String {
    let Summary { calls, changed, unchanged, cannot_judge, .. } = summary;
    let mut lines = vec![format!(
        "{calls} call(s): {changed} changed, {unchanged} unchanged, {cannot_judge} cannot be judged."
    )];
    let verdicts = summary.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}"));
    let verdicts = Vec::from_iter(verdicts).join(", ");
    lines.extend((!verdicts.is_empty()).then(|| format!("Under the new manifest: {verdicts}.")));
    for (doubt, count) in &summary.doubts {
        lines.push(format!("{count} cannot be judged since {}.", doubt.reason()));
    }
    let advice =
        "To judge those, give real arguments with --from, or try the manifest as a candidate.";
    lines.extend((*cannot_judge > 0).then(|| advice.to_owned()));
    let is_unexplained = summary.verdicts.contains_key(&Passage::Invalid) && !lists_all;
    lines.extend(is_unexplained.then(|| "--all also says why unchanged calls are invalid.".into()));
    let left_out = [
        (summary.not_replayed, "other request(s) were no verdict on a tool of the manifest"),
        (summary.unrecorded, "refusal(s) came in floods and have no record"),
        (bad_rows, "row(s) could not be read"),
    ];
    let left_out = left_out.into_iter().filter(|(count, _)| *count > 0);
    lines.extend(left_out.map(|(count, what)| format!("Not replayed: {count} {what}.")));
    lines.join("\n")
}

impl Printer {
    fn item(&mut self, data: Value) -> Result<(), Failure> {
        let has_begun = std::mem::replace(&mut self.has_begun, true);
        output::print(&format!("{}{data}", if has_begun { "," } else { "{\"calls\": [\n " }))
    }

    fn call(&mut self, call: &Comparison) -> Result<(), Failure> {
        match call.finding {
            Finding::Unchanged if !self.lists_all => Ok(()),
            _ if self.is_json => self.item(json!(call)),
            _ => output::print(&describe(call)),
        }
    }

    fn bad_row(&mut self, BadRow { line, error }: BadRow) -> Result<(), Failure> {
        self.bad_rows += 1;
        if self.is_json {
            return self.item(json!({"finding": "bad_row", "line": line, "error": error}));
        }
        output::print(&format!("bad row: line {line}: {error}"))
    }

    fn finish(self, summary: &Summary) -> Result<(), Failure> {
        let mut data = json!(summary);
        data["bad_rows"] = self.bad_rows.into();
        output::print(&match (self.is_json, self.has_begun) {
            (true, true) => format!("], \"summary\": {data}}}"),
            (true, false) => format!("{{\"calls\": [], \"summary\": {data}}}"),
            (false, _) => sum_up(summary, self.bad_rows, self.lists_all),
        })?;
        match self.bad_rows {
            0 => Ok(()),
            count => Err(Failure::failed(format!("{count} row(s) could not be read"))),
        }
    }
}

/// One byte more than a file may have tells that it is too long.
fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(CallFile::LIMIT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) async fn run(guard: Result<Guard, Failure>, options: Options) -> Result<(), Failure> {
    let Options { manifest, from, agent, tool, since, all, format } = options;
    let new = read_manifest(&manifest).map_err(Failure::usage)?;
    let live = guard.as_ref().map_err(cause).and_then(|it| it.manifest().map_err(|it| it.message));
    let places = guard.as_ref().map(Guard::places).unwrap_or_default();
    let mut replay = Replay::new(&new, live.as_ref().ok()).with_coding(&places, &LocalDisk);
    let mut printer =
        Printer { is_json: format.json, lists_all: all, has_begun: false, bad_rows: 0 };
    let now = Timestamp::from(SystemTime::now());
    if let Some(path) = from {
        if let Err(cause) = &live {
            eprintln!("With no live manifest, each call counts as allowed before ({cause}).");
        }
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_json = ["jsonl", "ndjson", "json"].iter().any(|it| ending == *it);
        let unfit = |cause: &dyn Display| {
            Failure::usage(format!("cannot read {}: {cause}", path.display()))
        };
        let bytes = read_file(&path).map_err(|error| unfit(&error))?;
        let calls = CallFile::new(&new, agent, tool, is_json);
        calls.rows(&bytes).map_err(|cause| unfit(&cause))?.try_for_each(|row| match row {
            Ok(row) => printer.call(&replay.row(&row, now)),
            Err(bad) => printer.bad_row(bad),
        })?;
    } else {
        read_trail(&guard?, since.map(|since| now - since), |page| {
            let mut calls = page.entries().filter_map(|entry| replay.entry(&entry));
            calls.try_for_each(|call| printer.call(&call))
        })
        .await?;
    }
    printer.finish(replay.summary())
}
