//! `larkrein key`, `secret` and `rollback`, and the way to the guard's other commands.

use std::io::{IsTerminal, Read};

use clap::Subcommand;
use larkrein_core::guard::state::KeyRecord;
use larkrein_core::guard::{Entry, Event, Status, TraceId};
use larkrein_gateway::{Order, RollbackStep};

use super::socket::order;
use super::{Guard, audit, policy, stdio};
use crate::args::Format;
use crate::config::Config;
use crate::failure::Failure;
use crate::output;

const SECRET_READ_BYTES: u64 = 1 << 20;

const KEY_EXAMPLES: &str = "\
Examples:
  larkrein key new order_agent
  larkrein key revoke order_agent --keep-newest";
const SECRET_EXAMPLES: &str = "\
Example:
  larkrein secret set orders_key < key.txt";
const POLICY_EXAMPLES: &str = r#"Examples:
  larkrein policy check
  larkrein policy explain order_agent query_order '{"order_id": "A12345"}'
  larkrein policy import openapi.json"#;

// Deferred, because `larkrein hook` builds the command line before every tool call of an agent.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Make and revoke the keys of the guard's agents and approvers
    #[command(subcommand, after_help = KEY_EXAMPLES)]
    Key(Key),
    /// Keep upstreams' secrets in the guard's vault
    #[command(subcommand, after_help = SECRET_EXAMPLES)]
    Secret(Secret),
    /// Check, explain, draft and roll out the guard's manifest
    #[command(subcommand, after_help = POLICY_EXAMPLES)]
    Policy(policy::Command),
    /// Undo a trace's calls, newest first, by the rollbacks that their tools declare
    Rollback {
        #[arg(value_parser = trace_id)]
        trace: TraceId,
        #[command(flatten)]
        format: Format,
    },
    /// Serve an agent's tools as MCP on standard input and output; its key is in LARKREIN_KEY
    Mcp,
    /// Copy this machine's keys, vault, approvals and audit trail into PostgreSQL, for replicas
    #[cfg(feature = "postgres")]
    Migrate,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Key {
    /// Print a new key, once, for an agent or approver of the manifest
    New { name: String },
    /// Revoke someone's keys, and the tokens made from them, at once
    Revoke {
        name: String,
        /// Leave their newest key working, to finish a rotation
        #[arg(long)]
        keep_newest: bool,
    },
    /// Show who has keys
    List(Format),
}

#[derive(Debug, Subcommand)]
pub(crate) enum Secret {
    /// Store the value on standard input; setting it again rotates it
    Set { name: String },
    /// Show the names
    List(Format),
    /// Remove one
    Rm { name: String },
}

pub(super) fn trace_id(typed: &str) -> Result<TraceId, &'static str> {
    TraceId::parse(typed).ok_or("a trace id is 32 hex digits, as in a reply's X-Trace-Id")
}

pub(super) fn print_lines(
    lines: impl Iterator<Item = String>,
    if_none: &str,
) -> Result<(), Failure> {
    let lines: Vec<_> = lines.collect();
    output::print(&if lines.is_empty() { if_none.to_owned() } else { lines.join("\n") })
}

impl Command {
    pub(crate) fn slow_work(&self) -> Option<&'static str> {
        match self {
            Self::Policy(_) => Some("Working"),
            Self::Rollback { .. } => Some("Rolling back"),
            #[cfg(feature = "postgres")]
            Self::Migrate => Some("Copying"),
            _ => None,
        }
    }

    pub(crate) async fn run(
        self,
        config: impl Fn() -> Result<Config, Failure>,
    ) -> Result<(), Failure> {
        let guard = || Guard::of(&config()?).cloned();
        match self {
            Self::Key(command) => key(&guard()?, command).await,
            Self::Secret(command) => secret(&guard()?, command).await,
            Self::Policy(command) => command.run(guard).await,
            Self::Rollback { trace, format } => roll_back(&guard()?, trace, format).await,
            #[cfg(feature = "postgres")]
            Self::Migrate => super::replica::migrate(&guard()?).await,
            Self::Mcp => stdio::serve(&guard()?).await,
        }
    }
}

async fn key(guard: &Guard, command: Key) -> Result<(), Failure> {
    match command {
        Key::New { name } => output::print(&order::<String>(guard, Order::NewKey(name)).await?),
        Key::Revoke { name, keep_newest } => {
            let count: usize = order(guard, Order::RevokeKeys { name, keep_newest }).await?;
            output::print(&format!("Revoked {count} key(s)."))
        }
        Key::List(format) => {
            let keys: Vec<KeyRecord> = order(guard, Order::ListKeys).await?;
            let line = |key: &KeyRecord| {
                let kind = if key.is_approver { "approver" } else { "agent" };
                format!("{}  {kind:<8}  {}", output::time(key.created_at), key.name)
            };
            if format.json {
                output::print_json(&keys)
            } else {
                print_lines(keys.iter().map(line), "No keys yet.")
            }
        }
    }
}

async fn secret(guard: &Guard, command: Secret) -> Result<(), Failure> {
    match command {
        Secret::Set { name } => {
            if std::io::stdin().is_terminal() {
                eprintln!("Paste the value, then press Enter and Ctrl-D.");
            }
            let value = std::io::read_to_string(std::io::stdin().take(SECRET_READ_BYTES));
            let value = value
                .map_err(|error| Failure::usage(format!("cannot read the secret: {error}")))?;
            order(guard, Order::SetSecret(name, value)).await
        }
        Secret::Rm { name } => order(guard, Order::RemoveSecret(name)).await,
        Secret::List(format) => {
            let names: Vec<String> = order(guard, Order::ListSecrets).await?;
            if format.json {
                output::print_json(&names)
            } else {
                print_lines(names.into_iter(), "No secrets yet.")
            }
        }
    }
}

/// The other trace is not rolled back unasked, since it may hold other work.
fn check_ran_here(guard: &Guard, trace: &TraceId, story: &[Entry]) -> Result<(), Failure> {
    // The file may be broken while the daemon goes on with an older one.
    let manifest = guard.manifest().ok();
    let can_be_undone = |it: &&Entry| {
        let tool = manifest.as_ref().and_then(|manifest| manifest.tool(&it.tool));
        it.event == Event::Intent && tool.is_none_or(|tool| tool.has_rollback())
    };
    let elsewhere = story.iter().filter(can_be_undone).filter_map(|it| {
        let other = it.trace.as_ref().filter(|other| *other != trace)?;
        Some(format!("{} ran in the trace {other}, which has its own rollback", it.tool))
    });
    let elsewhere: Vec<_> = elsewhere.collect();
    if elsewhere.is_empty() { Ok(()) } else { Err(Failure::failed(elsewhere.join("; "))) }
}

async fn roll_back(guard: &Guard, trace: TraceId, format: Format) -> Result<(), Failure> {
    let steps: Vec<RollbackStep> = order(guard, Order::Rollback(trace.clone())).await?;
    let story = audit::story(guard, &trace).await?;
    if steps.is_empty() && story.is_empty() {
        return Err(audit::unknown(&trace));
    }
    let line = |RollbackStep { undoes, with, refusal }: &RollbackStep| {
        let with = with.as_ref().map(|tool| format!(" by {tool}")).unwrap_or_default();
        match refusal {
            None => format!("{undoes}: undone{with}"),
            Some(refusal) if refusal.status == Status::Pending => {
                format!(
                    "{undoes}: its undoing{with} waits for the approval {}",
                    refusal.approval_id.as_deref().unwrap_or_default()
                )
            }
            Some(refusal) => format!("{undoes}: not undone{with}. {}", refusal.reason),
        }
    };
    if format.json {
        output::print_json(&steps)?;
    } else {
        print_lines(
            steps.iter().map(line),
            "This trace has no call left that declares a rollback.",
        )?;
    }
    if steps.iter().any(|step| step.refusal.is_some()) {
        return Err(Failure::failed(
            "the rollback is not complete; running it again goes on from here",
        ));
    }
    check_ran_here(guard, &trace, &story)
}
