//! `larkrein audit show` and `verify`, and the guard's part of `audit list`.

use std::sync::Arc;

use clap::Subcommand;
use larkrein_core::Timestamp;
use larkrein_core::guard::{Chain, Entry, Head, TraceId, Trail, TrailQuery, Trial, Verifier};
use larkrein_gateway::Order;
use larkrein_store::SledTrail;
use serde_json::{Value, json};

use super::Guard;
use super::commands::{print_lines, trace_id};
use super::socket::order;
use crate::args::Format;
use crate::config::Config;
use crate::failure::Failure;
use crate::output;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Print every call of one trace through the guard
    Show {
        #[arg(value_parser = trace_id)]
        trace: TraceId,
        #[command(flatten)]
        format: Format,
    },
    /// Check the guard's trail for edited, removed and truncated records
    Verify {
        /// A head that an earlier check printed; the trail must still hold it
        #[arg(long, value_name = "NUMBER:HASH", value_parser = noted_head)]
        head: Option<(u64, String)>,
        #[command(flatten)]
        format: Format,
    },
}

fn noted_head(typed: &str) -> Result<(u64, String), &'static str> {
    let head = typed
        .trim()
        .split_once(':')
        .and_then(|(seq, mac)| Some((seq.parse().ok()?, mac.to_owned())));
    head.ok_or("give it as `audit verify` printed it")
}

impl Command {
    pub(crate) async fn run(self, config: &Config) -> Result<(), Failure> {
        match self {
            Self::Show { trace, format } => show(Guard::of(config)?, &trace, format).await,
            Self::Verify { head, format } => verify(Guard::of(config)?, head, format).await,
        }
    }
}

/// The trail, with any records that a power cut has left in the ledger's journal alone.
pub(super) async fn whole_trail(guard: &Guard) -> Result<Arc<dyn Trail>, Failure> {
    if SledTrail::new(&guard.folder).is_behind()
        && let Err(failure) = order::<Head>(guard, Order::Head).await
    {
        tracing::warn!("the trail lacks its newest records: {}", failure.message);
    }
    guard.trail()
}

/// The newest `limit` records, newest first, each with its time, as a line and as JSON.
pub(crate) async fn recent(
    guard: &Guard,
    limit: usize,
) -> Result<Vec<(Timestamp, String, Value)>, Failure> {
    let newest = TrailQuery { newest_first: true, ..TrailQuery::default() };
    let entries =
        newest.entries(&*whole_trail(guard).await?, limit).await.map_err(Failure::failed)?;
    let shown = |entry: Entry| {
        let last = entry.trace.as_ref().map_or(&*entry.note, TraceId::as_str);
        (entry.at, format!("{}  {last}", headline(&entry)), json!(entry))
    };
    Ok(entries.into_iter().map(shown).collect())
}

fn word(value: impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}

fn headline(entry: &Entry) -> String {
    let outcome = format!("{} {}", word(entry.event), word(entry.status));
    let call = format!("{} {}", entry.agent, entry.tool.escape_debug());
    format!("{}  {:<13} {outcome:<18} {}", output::time(entry.at), "guard", call.trim())
        .trim_end()
        .to_owned()
}

fn details(entry: &Entry, shown: &TraceId) -> String {
    let masked: Vec<_> = entry.masked.iter().map(|(mask, hits)| format!("{hits} {mask}")).collect();
    let reply = entry.reply_bytes.map(|bytes| {
        let (latency, attempts) =
            (entry.latency_ms.unwrap_or_default(), entry.attempts.unwrap_or_default());
        format!(
            "{bytes} bytes in {latency} ms, {attempts} attempt(s), digest {}",
            entry.reply_digest
        )
    });
    let trial = |it: &Trial| format!("would {} {}", word(it.would), it.rule).trim_end().to_owned();
    let facts = [
        ("in trace", entry.trace.iter().filter(|it| *it != shown).map(TraceId::as_str).collect()),
        ("rule", entry.rule.clone()),
        ("shadowed", entry.would_refuse.clone()),
        ("candidate", entry.candidate.as_ref().map(trial).unwrap_or_default()),
        ("arguments", entry.arguments.as_ref().map(Value::to_string).unwrap_or_default()),
        ("approval", entry.approval.clone()),
        ("approvers", entry.approvers.join(", ")),
        ("reply", reply.unwrap_or_default()),
        ("masked", masked.join(", ")),
        ("reason", entry.note.clone()),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    facts.fold(headline(entry), |text, (name, value)| format!("{text}\n    {name:<10} {value}"))
}

pub(super) fn unknown(trace: &TraceId) -> Failure {
    Failure::failed(format!("there is no record of the trace {trace}"))
}

pub(super) async fn story(guard: &Guard, trace: &TraceId) -> Result<Vec<Entry>, Failure> {
    let trail = whole_trail(guard).await?;
    larkrein_core::guard::story(&*trail, trace, usize::MAX).await.map_err(Failure::failed)
}

async fn show(guard: &Guard, trace: &TraceId, format: Format) -> Result<(), Failure> {
    let entries = story(guard, trace).await?;
    if entries.is_empty() {
        return Err(unknown(trace));
    }
    if format.json {
        return output::print_json(&entries);
    }
    print_lines(entries.iter().map(|entry| details(entry, trace)), "")
}

async fn verify(
    guard: &Guard,
    noted: Option<(u64, String)>,
    format: Format,
) -> Result<(), Failure> {
    let broken = |cause| Failure::failed(format!("the guard's audit trail is broken: {cause}"));
    let head: Head = order(guard, Order::Head).await?;
    let verifier = Verifier::new(Chain::new(&guard.keyring()?), head.clone(), noted);
    let records =
        verifier.read(&*guard.trail()?).await.map_err(Failure::failed)?.map_err(broken)?;
    let head = format!("{}:{}", head.seq, head.mac);
    if format.json {
        return output::print_json(&json!({"records": records, "head": head}));
    }
    output::print(&format!(
        "The trail is whole: {records} record(s). Keep its head elsewhere, for --head: {head}"
    ))
}
