//! The hook itself. Both agents take status 2 with a message as a block, and most other failures
//! as a pass, so every failure here has that status.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use larkrein_core::ports::{Clearance, Stage, ToolUse};
use larkrein_gateway::GateSocket;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Hooked, inherited};
use crate::failure::Failure;
use crate::output;

/// The gate sends an empty line every few seconds while a person decides.
const SILENCE: Duration = Duration::from_secs(30);
/// Just over the longest `approvals_expire`.
pub(super) const DEADLINE: Duration = Duration::from_secs(24 * 3600 + 60);

#[derive(Clone, Copy, Deserialize)]
enum Event {
    PreToolUse,
    PermissionRequest,
}

#[derive(Deserialize)]
struct Input {
    hook_event_name: Event,
    session_id: String,
    prompt_id: Option<String>,
    turn_id: Option<String>,
    cwd: PathBuf,
    tool_name: String,
    tool_input: Value,
}

fn blocked(why: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("this call is blocked, because {why}"))
}

pub(super) fn run(
    agent: Hooked,
    socket: impl FnOnce() -> Result<PathBuf, Failure>,
) -> Result<(), Failure> {
    std::panic::set_hook(Box::new(|_| {
        let _ = writeln!(io::stderr(), "larkrein: this call is blocked, because the hook failed");
        std::process::exit(2)
    }));
    let input = read_input()?;
    let event = input.hook_event_name;
    let request = serde_json::to_vec(&tool_use(agent, input)).map_err(blocked)?;
    let socket = socket().map_err(|failure| blocked(failure.message))?;
    let clearance = exchange(&socket, request).map_err(|error| {
        blocked(format!(
            "the gate does not answer ({error}). Tell the user to start larkrein, or else to run `larkrein hook uninstall {}`",
            agent.name()
        ))
    })?;
    let answer = match (clearance, event, agent) {
        (Clearance::Deny { reason, .. }, ..) => {
            return Err(Failure::usage(reason.trim_start_matches("larkrein ")));
        }
        (Clearance::Approved, Event::PermissionRequest, _) => {
            json!({"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}})
        }
        (Clearance::Approved, Event::PreToolUse, Hooked::Claude) => {
            json!({"hookEventName": "PreToolUse", "permissionDecision": "allow"})
        }
        // Codex takes an "allow" before the call for a failure of the hook.
        (Clearance::Approved | Clearance::Pass, ..) => return Ok(()),
    };
    output::print(&json!({"hookSpecificOutput": answer}).to_string())
        .map_err(|it| blocked(it.message))
}

fn read_input() -> Result<Input, Failure> {
    let mut bytes = Vec::new();
    io::stdin().take(GateSocket::REQUEST_LIMIT_BYTES).read_to_end(&mut bytes).map_err(blocked)?;
    if bytes.len() as u64 == GateSocket::REQUEST_LIMIT_BYTES {
        return Err(blocked(format!("it is over {} MiB", GateSocket::REQUEST_LIMIT_BYTES >> 20)));
    }
    serde_json::from_slice(&bytes).map_err(|error| {
        blocked(format!("standard input is not the JSON of a tool call ({error})"))
    })
}

fn tool_use(agent: Hooked, input: Input) -> ToolUse {
    // `cwd` follows the model's wishes. Codex runs its hooks where the session was started.
    let project = match agent {
        Hooked::Claude => inherited("CLAUDE_PROJECT_DIR"),
        Hooked::Codex | Hooked::Dsh => std::env::current_dir().ok(),
    };
    ToolUse {
        agent: agent.name().into(),
        session: input.session_id.into(),
        task: input.prompt_id.or(input.turn_id).unwrap_or_default(),
        project: project.unwrap_or_else(|| input.cwd.clone()),
        cwd: input.cwd,
        tool: input.tool_name,
        input: input.tool_input,
        stage: match input.hook_event_name {
            Event::PreToolUse => Stage::Before,
            Event::PermissionRequest => Stage::AskingAgain,
        },
    }
}

fn exchange(socket: &Path, mut request: Vec<u8>) -> io::Result<Clearance> {
    let (started, agent) = (Instant::now(), parent_id());
    let mut stream = UnixStream::connect(socket)?;
    stream.set_write_timeout(Some(SILENCE))?;
    stream.set_read_timeout(Some(SILENCE))?;
    request.push(b'\n');
    stream.write_all(&request)?;
    for line in BufReader::new(stream).lines() {
        match line? {
            line if !line.is_empty() => return Ok(serde_json::from_str(&line)?),
            // An agent that is killed leaves its hooks behind, and their cards open.
            _ if started.elapsed() > DEADLINE || parent_id() != agent => break,
            _ => {}
        }
    }
    Err(io::Error::other("it gave no verdict"))
}
