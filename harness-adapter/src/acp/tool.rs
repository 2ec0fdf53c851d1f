//! One tool call, merged from its updates: a short form for progress, and a whole one for approval.

use std::path::Path;

use larkrein_core::ports::{Activity, Ask, SessionEvent};
use larkrein_core::{CallId, Timestamp};
use serde_json::{Map, Value};

use super::rpc::clip;
use crate::json::{items, string};

const MAX_OBJECT_CHARS: usize = 1000;

/// Arguments that explain a command and do not change what it does.
const REASONS: [&str; 3] = ["justification", "reason", "description"];
const FOLDERS: [&str; 3] = ["cwd", "workdir", "directory"];

pub(super) struct ToolCall {
    pub(super) id: CallId,
    pub(super) ended: bool,
    began: Timestamp,
    /// The latest value of each field that describes the call.
    fields: Value,
    arguments: Map<String, Value>,
    reported: Option<SessionEvent>,
    /// opencode also asks before it leaves the workspace, and then calls any call's kind "other".
    last_known_kind: Option<String>,
    /// The command that a person has allowed at the gate.
    approved: Option<String>,
}

impl ToolCall {
    pub(super) fn new(id: CallId, began: Timestamp) -> Self {
        Self {
            id,
            ended: false,
            began,
            fields: Value::Null,
            arguments: Map::new(),
            reported: None,
            last_known_kind: None,
            approved: None,
        }
    }

    /// Takes in an update, and gives a `ToolStarted` if that now reads differently.
    pub(super) fn merge(&mut self, update: &Value, workspace: &Path) -> Option<SessionEvent> {
        for name in ["kind", "name", "title", "content", "locations"] {
            if !update[name].is_null() {
                self.fields[name] = update[name].clone();
            }
        }
        if let Some(kind) = update["kind"].as_str().filter(|kind| *kind != "other") {
            self.last_known_kind = Some(kind.to_owned());
        }
        // Added to, not replaced: opencode's permission request leaves out the command's folder.
        match &update["rawInput"] {
            Value::Null => {}
            Value::Object(arguments) => self.arguments.extend(arguments.clone()),
            input => drop(self.arguments.insert("input".into(), input.clone())),
        }
        let activity = self.activity();
        let object = clip(&self.object(activity, workspace), MAX_OBJECT_CHARS).into();
        let call = self.id.clone();
        let started = SessionEvent::ToolStarted { call, activity, object, at: self.began };
        (self.reported.replace(started.clone()).as_ref() != Some(&started)).then_some(started)
    }

    /// Keeps only what is needed to ignore late updates.
    pub(super) fn end(&mut self) {
        *self = Self { ended: true, ..Self::new(self.id.clone(), self.began) };
    }

    fn activity(&self) -> Activity {
        match string(&self.fields["kind"]) {
            _ if self.arguments.contains_key("subagent_type") => Activity::Delegate,
            _ if self.arguments.contains_key("todos") => Activity::Plan,
            "execute" => Activity::Run,
            "read" => Activity::Read,
            "edit" | "delete" | "move" => Activity::Change,
            "search" => Activity::Search,
            "fetch" => Activity::Browse,
            "think" | "switch_mode" => Activity::Plan,
            _ => Activity::Other,
        }
    }

    fn object(&self, activity: Activity, workspace: &Path) -> String {
        let known = match activity {
            Activity::Run => self.command(),
            Activity::Read | Activity::Change => {
                self.paths().next().map(|path| relative(path, workspace))
            }
            Activity::Search | Activity::Browse => {
                self.argument(&["pattern", "query", "url"]).map(str::to_owned)
            }
            Activity::Other => self.fields["name"].as_str().map(str::to_owned),
            Activity::Delegate | Activity::Plan | Activity::Ask => None,
        };
        known.unwrap_or_else(|| string(&self.fields["title"]).to_owned())
    }

    /// The first of these arguments that is text.
    fn argument(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.arguments.get(*name)?.as_str())
    }

    fn command(&self) -> Option<String> {
        match self.arguments.get("command")? {
            Value::Array(words) => Some(words.iter().map(quoted).collect::<Vec<_>>().join(" ")),
            command => command.as_str().map(str::to_owned),
        }
    }

    fn diffs(&self) -> impl Iterator<Item = &Value> {
        items(&self.fields["content"]).iter().filter(|content| content["type"] == "diff")
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        let places = items(&self.fields["locations"]).iter().chain(self.diffs());
        places.filter_map(|place| place["path"].as_str())
    }

    /// The name and input by which the gate knows it.
    pub(super) fn whole(&self) -> (String, Value) {
        let mut call = self.fields.clone();
        if !self.arguments.is_empty() {
            call["rawInput"] = self.arguments.clone().into();
        }
        let name = self.fields["name"].as_str().unwrap_or(string(&self.fields["title"]));
        match &self.last_known_kind {
            Some(kind) => (format!("acp:{kind}"), call),
            None => (format!("acp:other:{name}"), call),
        }
    }

    /// Notes that a person has allowed the command in `input`, which is from [`Self::whole`].
    pub(super) fn approve(&mut self, input: &Value) {
        self.approved = input["rawInput"]["command"].as_str().map(str::to_owned);
    }

    pub(super) fn is_approved(&self) -> bool {
        self.approved.is_some() && self.approved == self.command()
    }

    pub(super) fn approval(&self, workspace: &Path) -> Ask {
        let title = string(&self.fields["title"]);
        let is_name = title.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let mut lines = self.action(workspace);
        let tool = match (string(&self.fields["name"]), string(&self.fields["kind"])) {
            ("", "" | "other") if is_name => title,
            // Such a title may hold arguments, and a tool's name is shortened and never hidden.
            ("", "" | "other") => {
                if lines.first().is_none_or(|first| first != title) {
                    lines.insert(0, title.to_owned());
                }
                "other"
            }
            ("", kind) => kind,
            (name, _) => name,
        };
        let action = Some(lines.join("\n")).filter(|action| !action.is_empty());
        Ask::Approval {
            tool: tool.into(),
            reason: self.argument(&REASONS).unwrap_or_default().into(),
            action: action.unwrap_or_else(|| title.to_owned()).into(),
        }
    }

    /// All that the call would do, line by line.
    fn action(&self, workspace: &Path) -> Vec<String> {
        let arguments = |shown: &dyn Fn(&str, &Value) -> bool| {
            let shown = self.arguments.iter().filter(|(name, value)| shown(name, value));
            shown.map(|(name, value)| format!("{name}: {}", plain(value))).collect::<Vec<_>>()
        };
        if let Some(command) = self.command().filter(|_| self.activity() == Activity::Run) {
            let rest = arguments(&|name, value| {
                let here = FOLDERS.contains(&name) && Path::new(string(value)) == workspace;
                let beside = REASONS.contains(&name) || matches!(name, "command" | "timeout");
                !(here || beside || value.is_null())
            });
            return [vec![command], rest].concat();
        }
        if self.diffs().next().is_some() {
            // The changes repeat the other arguments, but not a switch such as `replace_all`.
            let switches = arguments(&|_, value| value == true);
            return match self.argument(&["diff"]) {
                Some(patch) => {
                    let mut paths: Vec<_> =
                        self.paths().map(|it| relative(it, workspace)).collect();
                    paths.dedup();
                    // The header of one file's patch only repeats its path.
                    let hunks = patch.find("\n@@").filter(|_| paths.len() == 1);
                    let patch = hunks.and_then(|at| patch.get(at + 1..)).unwrap_or(patch);
                    [paths, vec![patch.to_owned()], switches].concat()
                }
                None => self.diffs().map(|diff| change(diff, workspace)).chain(switches).collect(),
            };
        }
        if !self.arguments.is_empty() {
            return arguments(&|_, _| true);
        }
        let notes = items(&self.fields["content"]).iter().map(|it| string(&it["content"]["text"]));
        let lines = [string(&self.fields["title"])].into_iter().chain(self.paths()).chain(notes);
        lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }
}

/// A file's path, then every line from its first change to its last, as removed and as added.
fn change(diff: &Value, workspace: &Path) -> String {
    let lines = |name: &str| string(&diff[name]).split_inclusive('\n').collect::<Vec<_>>();
    let (old, new) = (lines("oldText"), lines("newText"));
    let (mut old, mut new) = (old.as_slice(), new.as_slice());
    while !old.is_empty() && old.first() == new.first() {
        (old, new) = (&old[1..], &new[1..]);
    }
    while !old.is_empty() && old.last() == new.last() {
        (old, new) = (&old[..old.len() - 1], &new[..new.len() - 1]);
    }
    let mut change = relative(string(&diff["path"]), workspace);
    for (mark, lines) in [("\n- ", old), ("\n+ ", new)] {
        change.extend(lines.iter().flat_map(|line| [mark, line.trim_end_matches('\n')]));
    }
    change
}

fn relative(path: &str, workspace: &Path) -> String {
    let inside = Path::new(path).strip_prefix(workspace).ok().and_then(Path::to_str);
    inside.filter(|inside| !inside.is_empty()).unwrap_or(path).to_owned()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// One word of a command, as a shell would need it.
fn quoted(word: &Value) -> String {
    let word = plain(word);
    let safe = |c: char| c.is_alphanumeric() || "-_./:=,@%+".contains(c);
    match !word.is_empty() && word.chars().all(safe) {
        true => word,
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
