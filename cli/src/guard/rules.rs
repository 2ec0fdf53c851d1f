//! `larkrein policy explain` for what a coding agent would do.

use clap::Args;
use larkrein_core::guard::{Action, Manifest, Places};
use larkrein_gateway::LocalDisk;
use serde_json::json;

use crate::args::Format;
use crate::failure::Failure;
use crate::output;

#[derive(Debug, Args)]
#[group(id = "deed", multiple = false, conflicts_with_all = ["tool", "at"])]
pub(crate) struct Deed {
    /// In place of a tool: a coding agent's shell command, in the current folder
    #[arg(long, short = 'c')]
    command: Option<String>,
    /// In place of a tool: a file that a coding agent reads
    #[arg(long, value_name = "PATH")]
    read: Option<String>,
    /// In place of a tool: a file that a coding agent writes
    #[arg(long, value_name = "PATH")]
    write: Option<String>,
}

impl Deed {
    pub(super) fn explain(
        self,
        agent: &str,
        manifest: &Manifest,
        places: &Places,
        format: Format,
    ) -> Result<(), Failure> {
        let (tool, input) = match (self.command, self.read) {
            (Some(command), _) => ("Bash", json!({"command": command})),
            (_, Some(path)) => ("Read", json!({"file_path": path})),
            _ => ("Write", json!({"file_path": self.write})),
        };
        let cwd = std::env::current_dir().map_err(Failure::failed)?;
        let action = Action { agent, tool, input: &input, cwd: &cwd };
        let ruling = manifest.judge_action(action, places, &LocalDisk);
        let (verdict, rule, reason) = (json!(ruling.decision), ruling.rule, ruling.reason);
        if format.json {
            return output::print_json(
                &json!({"verdict": verdict, "rule": rule, "reason": reason}),
            );
        }
        output::print(&format!("{}: {reason}\nrule: {rule}", verdict.as_str().unwrap_or_default()))
    }
}
