//! `larkrein policy`. `check` and `explain` read nothing but the manifest.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Subcommand;
use larkrein_core::Timestamp;
use larkrein_core::guard::{Caller, Manifest, Status, Verdict, draft_from_openapi};
use larkrein_gateway::{Order, read_manifest};
use serde_json::{Value, json};

use super::Guard;
use super::commands::print_lines;
use super::socket::order;
use crate::args::Format;
use crate::failure::Failure;
use crate::output;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Validate the manifest, and show who may call what
    Check {
        /// A manifest other than the configured one
        manifest: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    /// Say whether a call would pass, and by which rule; nothing is run
    Explain {
        agent: String,
        #[arg(required_unless_present = "deed")]
        tool: Option<String>,
        #[command(flatten)]
        deed: super::rules::Deed,
        /// One JSON object
        #[arg(default_value = "{}", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
        arguments: Value,
        /// As of this time, such as 2027-01-04T09:00+08:00
        #[arg(long)]
        at: Option<jiff::Timestamp>,
        /// A manifest other than the configured one
        #[arg(long, value_name = "FILE")]
        manifest: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    #[command(flatten)]
    Rollout(super::rollout::Command),
    /// Print draft entries, granted to no one, for an API or an MCP server
    Import {
        /// An OpenAPI 3 file, or the name of one of the manifest's `servers`
        source: String,
        /// The API's address, in place of the one in the file
        #[arg(long, value_name = "URL")]
        base_url: Option<String>,
    },
    /// Release a tool that is held because its MCP server changed it, and print it as it is now
    Accept { tool: String },
}

impl Command {
    pub(super) async fn run(
        self,
        guard: impl Fn() -> Result<Guard, Failure>,
    ) -> Result<(), Failure> {
        let read = |path: Option<PathBuf>| match path {
            Some(path) => read_manifest(&path).map_err(Failure::usage),
            None => guard()?.manifest(),
        };
        match self {
            Self::Check { manifest, format } => check(&read(manifest)?, guard().ok(), format),
            Self::Explain { agent, tool: None, deed, manifest, format, .. } => {
                let places =
                    guard().map_or_else(|_| super::places::places(Vec::new()), |it| it.places());
                deed.explain(&agent, &read(manifest)?, &places, format)
            }
            Self::Explain { agent, tool: Some(tool), arguments, at, manifest, format, .. } => {
                let now = at.map(|at| {
                    Timestamp::from_millis(at.as_millisecond().try_into().unwrap_or_default())
                });
                let now = now.unwrap_or_else(|| SystemTime::now().into());
                explain(read(manifest)?.judge(&Caller::new(&agent), &tool, &arguments, now), format)
            }
            Self::Rollout(command) => command.run(guard()).await,
            Self::Import { source, base_url }
                if source.contains(['.', '/']) || Path::new(&source).is_file() =>
            {
                let text = std::fs::read_to_string(&source).map_err(|error| error.to_string());
                let draft = text.and_then(|text| draft_from_openapi(&text, base_url.as_deref()));
                output::print(&draft.map_err(|cause| {
                    Failure::usage(format!("cannot import the file {source}: {cause}"))
                })?)
            }
            Self::Import { source, .. } => {
                output::print(&order::<String>(&guard()?, Order::Import(source)).await?)
            }
            Self::Accept { tool } => {
                output::print_json(&order::<Value>(&guard()?, Order::Accept(tool)).await?)
            }
        }
    }
}

fn check(manifest: &Manifest, guard: Option<Guard>, format: Format) -> Result<(), Failure> {
    let holders = |tool| {
        manifest
            .agents()
            .filter(|agent| manifest.offers(&Caller::new(agent), tool))
            .collect::<Vec<_>>()
    };
    let warnings = guard.map_or_else(|| manifest.warnings(), |guard| guard.warnings(manifest));
    if format.json {
        let tools = manifest.tools().map(
            |it| json!({"name": it.name(), "side_effect": it.side_effect(), "agents": holders(it)}),
        );
        return output::print_json(&json!({
            "tools": tools.collect::<Value>(),
            "secrets": manifest.secrets(),
            "warnings": warnings.iter().map(ToString::to_string).collect::<Value>(),
        }));
    }
    let width = manifest.tools().map(|tool| tool.name().len()).max().unwrap_or_default();
    let rows = manifest.tools().map(|tool| {
        let agents = Some(holders(tool).join(", ")).filter(|it| !it.is_empty());
        let effect = format!("{:?}", tool.side_effect()).to_lowercase();
        format!("{:<width$}  {effect:<9}  {}", tool.name(), agents.as_deref().unwrap_or("(no one)"))
    });
    let secrets = Vec::from_iter(manifest.secrets()).join(", ");
    let notes = (!secrets.is_empty()).then(|| format!("It uses the secrets: {secrets}"));
    let verdict = format!(
        "The manifest is valid: {} tool(s), {} agent(s).",
        manifest.tools().count(),
        manifest.agents().count()
    );
    print_lines(
        rows.chain(notes)
            .chain(warnings.iter().map(|it| format!("Warning, {it}")))
            .chain([verdict]),
        "",
    )
}

fn explain(Verdict { rule, decision, notes }: Verdict, format: Format) -> Result<(), Failure> {
    let (verdict, reason) = match decision.map(|permit| permit.need) {
        Ok(None) => ("allow", "It would run, within its rate limit and daily cap.".to_owned()),
        Ok(Some(need)) => (
            "ask",
            format!(
                "It would wait for {} of: {}.",
                need.count,
                Vec::from_iter(need.approvers).join(", ")
            ),
        ),
        Err(refusal) => {
            (if refusal.status == Status::Invalid { "invalid" } else { "deny" }, refusal.reason)
        }
    };
    let (mut data, mut text) = (
        json!({"verdict": verdict, "rule": rule, "reason": reason}),
        format!("{verdict}: {reason}\nrule: {rule}"),
    );
    if !notes.would_refuse.is_empty() {
        text.extend(["\nout of shadow it would be refused: ", &notes.would_refuse]);
        data["would_refuse"] = notes.would_refuse.into();
    }
    if format.json { output::print_json(&data) } else { output::print(&text) }
}
