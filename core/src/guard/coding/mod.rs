//! Rules for coding agents: what a tool call would do, and whether it may.
//!
//! An [`Action`] is taken apart into deeds (a program run, a path read, written or deleted, a host
//! fetched from). Each deed is judged alone, and the strictest decision is the [`Ruling`].

mod deed;
mod judge;
mod pattern;
mod place;
mod rule;
mod shell;
mod tools;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::deed::{Deed, Survey};
use self::place::Ground;
use self::rule::BareDisk;
pub(super) use self::rule::Section;

/// One tool call of a coding agent, as the agent gave it.
#[derive(Clone, Copy)]
pub struct Action<'a> {
    /// The name that a rule's `agents` can list: `claude`, `codex`, or a name under `[agents]`.
    pub agent: &'a str,
    /// The tool's own name, such as `Bash`, `apply_patch` or `mcp__github__get_issue`. For an ACP
    /// permission request it is `acp:` and the call's `kind`, such as `acp:execute`.
    pub tool: &'a str,
    /// The tool's arguments. For ACP, the whole `toolCall`: `rawInput`, `locations`, `title`.
    pub input: &'a Value,
    /// The absolute folder that the agent works in.
    pub cwd: &'a Path,
}

/// The places that rules speak of. All are absolute; they need not exist or be free of links.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// What `~` stands for.
    pub home: PathBuf,
    /// The folders in which the agent may change files. With none, it is the repository around
    /// the action's `cwd`, or else `cwd` itself, unless that is or holds the home folder.
    pub workspaces: Vec<PathBuf>,
    /// larkrein's own files and folders, which no agent may read or change: configuration,
    /// credentials, manifest and state.
    pub own: Vec<PathBuf>,
    /// What an agent may read but not change: the binary, and the settings that install the gate.
    pub installed: Vec<PathBuf>,
}

/// What the rules need to know of the file system. `larkrein_gateway::LocalDisk` is the real one.
pub trait Disk {
    /// Where the symbolic link at `path` points, as it is written; `None` for anything else.
    fn link(&self, path: &Path) -> Option<PathBuf>;
    /// Whether there is anything at `path`.
    fn exists(&self, path: &Path) -> bool;
    /// At most `limit` of the names in `folder`; none if it cannot be listed.
    fn names(&self, folder: &Path, limit: usize) -> Vec<String>;
}

/// What becomes of an action, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// It runs unprompted.
    Allow,
    /// It waits for a person.
    Ask,
    /// It does not run.
    Deny,
}

/// The judgement of an [`Action`]. It quotes the agent, so it has no `Debug` to log it by.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    /// The strictest decision on any part of the action.
    pub decision: Decision,
    /// The name of the rule that gave it.
    pub rule: String,
    /// Why, in one English sentence, for the model and the card.
    pub reason: String,
    /// The same in Chinese, for the card.
    pub reason_zh: String,
    /// What a person would approve: the whole command, the paths, the address, or the arguments.
    pub shown: String,
    /// "Allow for this task" covers the later asks of that task whose `scope` equals this one.
    pub scope: String,
    /// Whether `scope` stands for all that `rule` asks about, or for this exact action alone.
    pub scope_is_rule: bool,
}

/// The words of each command that `script` would run, unless a part of it is not understood. For
/// the test that compares them with bash's.
#[doc(hidden)]
pub fn commands_in(script: &str, home: PathBuf) -> Option<Vec<Vec<String>>> {
    let (places, cwd) = (Places { home, ..Places::default() }, Path::new("/work"));
    let ground = Ground::new(&places, cwd, &BareDisk);
    let mut survey = Survey::new(&ground);
    survey.shell(script, cwd);
    let words = |deed| match deed {
        Deed::Unclear(_) => Some(None),
        Deed::Run(run) => Some(Some(run.typed)),
        Deed::Touch(..) | Deed::Call { .. } | Deed::Fetch { .. } => None,
    };
    survey.deeds.into_iter().filter_map(words).collect()
}
