//! Agents, their versions, and whether they are behind the gate.

use super::{Check, Finding};
use crate::ports::{AgentLink, Gating, Trouble};

const OLDEST_DSH: [u64; 3] = [0, 1, 2];

/// What an agent's own settings say of the gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hook {
    /// Nothing.
    Absent,
    /// It puts its calls to this gate.
    Working,
    /// It is there, but the agent would not reach this gate by it. The text gives the fix.
    Broken(String),
}

/// An agent's `command` names nothing that can be run.
pub fn missing_program(check: Check, program: &str) -> Finding {
    check.failed(
        format!("there is no program {program} to run"),
        "Install it, or give its whole path in the agent's `command`",
    )
}

/// `started` has the name and version that an ACP agent gave when it was started.
pub fn acp(check: Check, started: Result<String, Trouble>, link: Option<&AgentLink>) -> Finding {
    let in_daemon = link.and_then(|link| match link {
        AgentLink::Down(trouble) => Some(*trouble),
        AgentLink::Up { .. } | AgentLink::Standby => None,
    });
    match (started, in_daemon) {
        (Err(trouble @ Trouble::TooOld), _) => {
            check.failed(trouble, "Install a version that speaks version 1 of ACP")
        }
        (Err(trouble @ Trouble::LoginNeeded), _) | (_, Some(trouble @ Trouble::LoginNeeded)) => {
            check.failed(trouble, "Log in to the agent on this computer")
        }
        (Err(trouble), _) => check.failed(
            trouble,
            "Run its `command` in a terminal to see why. It must speak ACP, as `opencode acp` does",
        ),
        (Ok(_), Some(trouble)) => check.warning(
            format!("it starts from here, but the running larkrein last found that {trouble}"),
            "Restart larkrein from this shell; for a service, run `larkrein service install` again",
        ),
        (Ok(title), None) if title.is_empty() => check.ok("it speaks ACP, and gives no version"),
        (Ok(title), None) => check.ok(format!("{title} speaks ACP; its login is not checked")),
    }
}

/// The first three numbers of the first version in `text`.
fn version_in(text: &str) -> Option<[u64; 3]> {
    text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
        let mut numbers = word.split('.').map(|number| number.parse().ok());
        Some([numbers.next()??, numbers.next()??, numbers.next()??])
    })
}

/// `installed` is what `dsh --version` printed. dsh's API does not tell its version.
pub fn dsh(check: Check, link: &AgentLink, installed: Option<&str>) -> Finding {
    let installed = installed.and_then(|text| Some((text, version_in(text)?)));
    let version = installed.map(|(text, _)| format!("; {text} is installed")).unwrap_or_default();
    let is_old = installed.is_some_and(|(_, numbers)| numbers < OLDEST_DSH);
    let trouble = match link {
        AgentLink::Up { .. } => {
            return check.ok(format!("logged in to a dsh of 0.1.2 or later{version}"));
        }
        AgentLink::Standby if is_old => Trouble::TooOld,
        AgentLink::Standby if installed.is_some() => {
            return check.ok(format!("not running, and larkrein starts it{version}"));
        }
        AgentLink::Standby => {
            return check
                .unknown("it is not running; `larkrein run` starts it, and doctor never does");
        }
        AgentLink::Down(trouble) => *trouble,
    };
    let fix = match trouble {
        Trouble::Unreachable => "Start `dsh web` and check `url`, or set command = [\"dsh\"]",
        Trouble::CannotStart => "Read larkrein's log, and larkrein.out in dsh's home",
        Trouble::LoginNeeded => {
            "Set `url` to the whole address that `dsh web` printed, token included"
        }
        Trouble::TooOld => "Upgrade dsh to 0.1.2 or later",
        Trouble::Unconfined => "Stop that dsh, and larkrein starts a confined one",
    };
    check.failed(format!("{trouble}{version}"), fix)
}

/// Whether an agent of a configuration with a guard is behind the gate. `None` if no one knows.
pub fn gating(check: Check, gating: Option<Gating>) -> Finding {
    let asking_mode = "Set the agent's `mode` to one in which it asks";
    match gating {
        None => check.unknown("it shows only while larkrein and the agent run"),
        Some(Gating::Unknown) => check.unknown("dsh did not list its plugins"),
        Some(Gating::EveryCall) => check.ok("every tool call is gated"),
        Some(Gating::Requests) => check.ok("the calls that it asks about are gated"),
        Some(Gating::Off) => check.failed("the running larkrein has no gate", "Restart larkrein"),
        Some(Gating::NoPlugin) => {
            check.failed("this dsh runs without the gate", "Run `larkrein hook install dsh`")
        }
        Some(Gating::NeverAsks) => check.warning("it has no mode known to ask", asking_mode),
        Some(Gating::ModeChosen) => check.warning("it may not ask in its `mode`", asking_mode),
    }
}

/// A hook blocks every call for which the gate does not answer. No one has to install one.
pub fn hook(agent: &str, hook: Hook, is_gate_open: bool) -> Option<Finding> {
    let name = format!("hook {agent}");
    let (check, remove) = (Check(&name), format!("run `larkrein hook uninstall {agent}`"));
    Some(match hook {
        Hook::Absent => return None,
        Hook::Broken(fix) => check.failed("it does not put its calls to this gate", fix),
        Hook::Working if is_gate_open => check.ok("installed, and the gate answers"),
        Hook::Working => check.failed(
            format!("installed, but the gate does not answer, so {agent} can use no tool"),
            format!("Start larkrein with a [gateway], or {remove}"),
        ),
    })
}
