//! `larkrein status`: from the daemon if it runs, else from its store.

use std::collections::BTreeMap;
use std::time::SystemTime;

use larkrein_core::ports::{AgentLink, ChatLink, Gating};
use larkrein_core::{Bridge, Status};
use serde::Serialize;

use crate::args::Format;
use crate::config::Config;
use crate::control::{self, Request, Running};
use crate::failure::Failure;
use crate::output;

#[derive(Serialize)]
struct Report {
    running: bool,
    pid: Option<u32>,
    /// Absent before the first run.
    bridge: Option<Status>,
    /// Where the guard listens, if it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    guard: Option<String>,
    /// Each agent that has the gate in its own settings, and whether that works.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    hooks: BTreeMap<&'static str, String>,
}

pub(crate) async fn show(config: Config, format: Format) -> Result<(), Failure> {
    #[cfg(feature = "gateway")]
    let guard = match &config.gateway {
        Some(guard) => crate::guard::presence(guard).await.map(|it| (it.pid, it.url)),
        None => None,
    };
    #[cfg(not(feature = "gateway"))]
    let guard = None;
    #[cfg(feature = "gateway")]
    let hooks = crate::guard::hook::summary(&config);
    #[cfg(not(feature = "gateway"))]
    let hooks = BTreeMap::new();
    let (guard_pid, guard) = guard.unzip();
    let report = match control::ask::<Running>(&config.state_dir, &Request::Status).await {
        Some(Ok(Running { pid, bridge })) => {
            let failing =
                |why| Failure::failed(format!("process {pid} runs, but takes no messages: {why}"));
            Report {
                running: true,
                pid: Some(pid),
                bridge: Some(bridge.map_err(failing)?),
                guard,
                hooks,
            }
        }
        Some(Err(error)) => {
            return Err(Failure::failed(format!("larkrein runs but does not answer: {error}")));
        }
        None if guard.is_some() => {
            Report { running: true, pid: guard_pid, bridge: None, guard, hooks }
        }
        None => {
            let bridge = stored(&config).await?;
            Report { running: false, pid: None, bridge, guard, hooks }
        }
    };
    if format.json { output::print_json(&report) } else { output::print(&describe(&report)) }
}

/// The status of a bridge that is not running, or `None` if it never has.
pub(crate) async fn stored(config: &Config) -> Result<Option<Status>, Failure> {
    let stored = larkrein_store::read_stored(&config.state_dir).await.map_err(Failure::failed)?;
    // What recovery would do is dropped: nothing is committed and nothing is sent.
    let recovered =
        stored.map(|it| Bridge::recover(SystemTime::now().into(), config.settings.clone(), it));
    Ok(recovered.transpose().map_err(Failure::failed)?.map(|(bridge, _)| bridge.status()))
}

fn describe(report: &Report) -> String {
    let process =
        report.pid.map_or("not running".to_owned(), |pid| format!("running (process {pid})"));
    let mut rows = vec![("larkrein".to_owned(), process)];
    rows.extend(report.guard.clone().map(|url| ("Guard".to_owned(), url)));
    rows.extend(report.hooks.iter().map(|(name, it)| (format!("Hook for {name}"), it.clone())));
    if let Some(status) = &report.bridge {
        if report.running {
            let chat = match &status.chat {
                None => "connecting".to_owned(),
                Some(ChatLink::Up) => "connected".to_owned(),
                Some(ChatLink::Down(why)) => format!("not connected: {why}"),
            };
            rows.push(("Feishu".to_owned(), chat));
            rows.extend(
                status.chat_error.clone().map(|error| ("Last failed call".to_owned(), error)),
            );
            for (name, link) in &status.agents {
                rows.push((format!("Agent {name}"), agent(link.as_ref())));
                let is_there = matches!(link, Some(AgentLink::Up { .. } | AgentLink::Standby));
                let gating = status.gating.get(name).filter(|_| is_there);
                rows.extend(gating.map(|it| (String::new(), gated(*it).to_owned())));
            }
        }
        let facts = [
            ("Bound chats", status.bound_chats.to_string()),
            ("Tasks", format!("{} begun, {} queued", status.running, status.queued)),
            ("Waiting for a person", status.waiting_for_people.to_string()),
            ("Not yet delivered", status.undelivered.to_string()),
            (
                "API calls this month",
                format!("{} of {}", status.calls_this_month, status.monthly_calls),
            ),
        ];
        rows.extend(facts.map(|(name, value)| (name.to_owned(), value)));
    }
    rows.iter().map(|(name, value)| format!("{name:<21} {value}")).collect::<Vec<_>>().join("\n")
}

fn agent(link: Option<&AgentLink>) -> String {
    match link {
        None => "connecting".to_owned(),
        Some(AgentLink::Up { .. }) => "connected".to_owned(),
        Some(AgentLink::Standby) => "on standby (starts when needed)".to_owned(),
        Some(AgentLink::Down(trouble)) => format!("not connected: {trouble}"),
    }
}

fn gated(gating: Gating) -> &'static str {
    match gating {
        Gating::Off => "not gated: add [gateway] to the configuration",
        Gating::EveryCall => "gated: every tool call",
        Gating::Requests => "gated: the calls that it asks about",
        Gating::NoPlugin => "not gated when it last worked: run `larkrein hook install dsh`",
        Gating::NeverAsks => "not gated: it has no mode known to ask; set `mode` to one that does",
        Gating::ModeChosen => "gated only if it asks in the configured `mode`",
        Gating::Unknown => "perhaps not gated: it did not list its plugins",
    }
}
