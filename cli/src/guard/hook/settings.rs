//! The hook's entries in the settings of Claude Code and Codex, which have one shape.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::client::DEADLINE;
use super::{Hooked, Installation, inherited, read};
use crate::failure::Failure;
use crate::save::Target;

/// Each with the name that Codex files its trust under.
const EVENTS: [(&str, &str); 2] =
    [("PreToolUse", "pre_tool_use"), ("PermissionRequest", "permission_request")];

/// Claude Code needs no second event: there, the first one's "allow" skips its prompt.
fn events(agent: Hooked) -> &'static [(&'static str, &'static str)] {
    if agent == Hooked::Codex { &EVENTS } else { &EVENTS[..1] }
}

fn file(agent: Hooked) -> PathBuf {
    agent.home(inherited).join(if agent == Hooked::Codex { "hooks.json" } else { "settings.json" })
}

fn load(path: &Path) -> Result<Value, Failure> {
    let text = read(path)?;
    let settings =
        serde_json::from_str::<Map<_, _>>(if text.trim().is_empty() { "{}" } else { &text });
    settings.map(Value::Object).map_err(|error| malformed(path, error))
}

fn malformed(path: &Path, how: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("{} is not valid ({how}); mend it first", path.display()))
}

/// What is in every command of ours, wherever the binary was.
fn mark(agent: Hooked) -> String {
    format!(" hook {} --socket ", agent.name())
}

fn is_ours(agent: Hooked, handler: &Value) -> bool {
    handler["command"].as_str().is_some_and(|command| command.contains(&mark(agent)))
}

fn handler(agent: Hooked, socket: &Path) -> Result<Value, Failure> {
    let quoted = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
    let binary = std::env::current_exe().map_err(Failure::failed)?;
    // With `exec` the hook is the agent's own child, and so learns of its end.
    let command = format!("exec {}{}{}", quoted(&binary), mark(agent), quoted(socket));
    let timeout = DEADLINE.as_secs() + 240;
    Ok(json!({"type": "command", "command": command, "timeout": timeout, "onFailure": "block"}))
}

/// Installs the hook for `socket`, or with none removes it. Returns the file.
pub(super) fn set(agent: Hooked, socket: Option<PathBuf>) -> Result<PathBuf, Failure> {
    let path = file(agent);
    let before = load(&path)?;
    let wanted = socket.map(|socket| handler(agent, &socket)).transpose()?;
    let mut after = before.clone();
    let misshapen = || malformed(&path, "`hooks` must map each event to a list");
    for (event, _) in events(agent) {
        if wanted.is_none() && after["hooks"][event].is_null() {
            continue;
        }
        let hooks = after.as_object_mut().map(|it| it.entry("hooks").or_insert(json!({})));
        let hooks = hooks.and_then(Value::as_object_mut).ok_or_else(misshapen)?;
        let groups =
            hooks.entry(*event).or_insert(json!([])).as_array_mut().ok_or_else(misshapen)?;
        // Ours keeps its place, since Codex trusts each of the user's hooks by its position.
        let mut ours = wanted.as_ref().map(|handler| json!({"hooks": [handler]}));
        groups.retain_mut(|group| {
            let Some(handlers) = group.get_mut("hooks").and_then(Value::as_array_mut) else {
                return true;
            };
            let had_any = !handlers.is_empty();
            handlers.retain(|handler| !is_ours(agent, handler));
            !(had_any && handlers.is_empty()) || ours.take().map(|ours| *group = ours).is_some()
        });
        groups.extend(ours);
        if groups.is_empty() {
            hooks.remove(*event);
        }
    }
    if after != before {
        Target::prepare(&path)?.write(&format!("{after:#}\n"))?;
    }
    Ok(path)
}

pub(super) fn inspect(agent: Hooked, socket: &Path) -> Result<Installation, Failure> {
    let path = file(agent);
    let (settings, wanted) = (load(&path)?, handler(agent, socket)?);
    let groups = |event: &str| settings["hooks"][event].as_array().into_iter().flatten();
    let mut handlers = groups(EVENTS[0].0).filter_map(|group| group["hooks"].as_array()).flatten();
    if !handlers.any(|handler| is_ours(agent, handler)) {
        return Ok(Installation::Absent);
    }
    if settings["disableAllHooks"] == true {
        return Ok(Installation::Broken(format!("remove disableAllHooks from {}", path.display())));
    }
    for (event, trust_name) in events(agent) {
        let Some(place) = groups(event).position(|group| *group == json!({"hooks": [wanted]}))
        else {
            return Ok(agent.outdated());
        };
        if agent == Hooked::Codex && !is_trusted(&path, trust_name, place, wanted.clone())? {
            let fix = "Codex skips a hook until it is trusted; start Codex, type /hooks, and trust and enable both of larkrein's";
            return Ok(Installation::Broken(fix.to_owned()));
        }
    }
    Ok(Installation::Working)
}

/// Codex notes the hash of each hook that its user has trusted, with its defaults filled in.
fn is_trusted(
    hooks: &Path,
    event: &str,
    place: usize,
    mut handler: Value,
) -> Result<bool, Failure> {
    let path = hooks.with_file_name("config.toml");
    let config: Value =
        toml::from_str(&read(&path)?).map_err(|it| malformed(&path, it.message()))?;
    handler["async"] = false.into();
    let mut hashed = json!({"event_name": event, "hooks": [handler]});
    hashed.sort_all_objects();
    let hash = format!("sha256:{:x}", Sha256::digest(hashed.to_string()));
    let is_noted = |hooks: &Path| {
        let state = &config["hooks"]["state"][format!("{}:{event}:{place}:0", hooks.display())];
        state["trusted_hash"] == hash && state["enabled"] != false
    };
    let is_noted = is_noted(hooks) || hooks.canonicalize().is_ok_and(|real| is_noted(&real));
    Ok(is_noted && config["features"]["hooks"] != false)
}
