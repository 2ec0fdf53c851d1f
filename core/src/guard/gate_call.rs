//! One tool call of a coding agent at the gate: its ruling, its names in the ledger, and what the
//! audit trail keeps of it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::examiner::mark;
use super::redact::has_marker;
use super::rollout::{Doubt, Judgement, Trial};
use super::state::{SHOWN_LIMIT_BYTES, SLOT_DIGITS};
use super::{
    Action, Decision, Disk, Entry, Event, Keyring, Manifest, Places, Redactor, Ruling, Status,
    TraceId,
};
use crate::Language;
use crate::ports::{Clearance, Stage, ToolUse};
use crate::wording::Words;

/// Arguments that hold what is written or said, which no rule reads.
const BODIES: [&str; 16] = [
    "content",
    "description",
    "diff",
    "edits",
    "file_text",
    "message",
    "newString",
    "newText",
    "new_source",
    "new_str",
    "new_string",
    "oldString",
    "oldText",
    "old_str",
    "old_string",
    "prompt",
];
const PATCH_START: &str = "*** Begin Patch";

/// What an audit entry has besides, if it is about a coding agent's call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// What the rules said, before any person did.
    pub decision: Decision,
    /// As in [`ToolUse::project`].
    pub project: PathBuf,
    /// As in [`ToolUse::cwd`].
    pub cwd: PathBuf,
}

/// What a gate judges by.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    /// The rules.
    pub manifest: &'a Manifest,
    /// The places that they speak of, with no workspaces.
    pub places: &'a Places,
    /// The file system.
    pub disk: &'a dyn Disk,
}

impl Bench<'_> {
    /// An agent chooses each call's folder, so the workspace is found from where it was started.
    fn judge(&self, action: Action<'_>, project: &Path) -> Ruling {
        let workspaces = self.places.workspace_around(project, self.disk).into_iter().collect();
        self.manifest.judge_action(action, &Places { workspaces, ..self.places.clone() }, self.disk)
    }

    /// Stands for the rules, as [`Entry::checks`] keeps them. The default policy is the version's.
    fn mark(&self) -> String {
        mark(&json!([env!("CARGO_PKG_VERSION"), self.manifest.coding.spelled_out()]))
    }

    /// The verdict on the coding agent's call that `entry` records, which was `old`.
    pub(super) fn judge_again(&self, entry: &Entry, old: &Judgement) -> Result<Judgement, Doubt> {
        match (&entry.coding, &entry.arguments) {
            (Some(Site { project, cwd, .. }), Some(input)) if !has_marker(input) => {
                let action = Action { agent: &entry.agent, tool: &entry.tool, input, cwd };
                let ruling = self.judge(action, project);
                Ok(Judgement::ruled(ruling.decision, &ruling.rule))
            }
            _ if entry.checks == self.mark() => Ok(old.clone()),
            (_, Some(_)) => Err(Doubt::Masked),
            (_, None) => Err(Doubt::NotKept),
        }
    }
}

/// A call that has been judged.
pub struct GateCall {
    pub(super) tool_use: ToolUse,
    pub(super) ruling: Ruling,
    pub(super) words: Words,
    /// The same for every call of one task.
    pub(super) trace: TraceId,
    /// This call's alone.
    pub(super) slot: String,
    /// The same for all that one "Allow for this task" covers.
    pub(super) grant: String,
    /// The same when the agent asks about this call again.
    pub(super) sameness: String,
    entry: Entry,
}

/// Without what is written into files, which can be long and is not ours to keep.
fn outline(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            // ACP lists the changed files under `content`.
            let kept = fields.iter().filter(|(name, value)| {
                !BODIES.contains(&name.as_str()) || (*name == "content" && value.is_array())
            });
            Value::Object(kept.map(|(name, value)| (name.clone(), outline(value))).collect())
        }
        Value::Array(items) => items.iter().map(outline).collect(),
        Value::String(patch) if patch.trim_start().starts_with(PATCH_START) => {
            let headers = patch.lines().filter(|line| line.trim_start().starts_with("*** "));
            headers.collect::<Vec<_>>().join("\n").into()
        }
        other => other.clone(),
    }
}

fn action(ToolUse { agent, tool, input, cwd, .. }: &ToolUse) -> Action<'_> {
    Action { agent: agent.as_str(), tool, input, cwd }
}

/// Whether the call says that it is to run outside the agent's own sandbox.
fn leaves_sandbox(tool_use: &ToolUse) -> bool {
    let arguments = tool_use.input.get("rawInput").unwrap_or(&tool_use.input);
    arguments["dangerouslyDisableSandbox"] == true
        || arguments["sandbox_permissions"].as_str().is_some_and(|it| it != "use_default")
}

impl GateCall {
    /// Judges `tool_use`. `call` is 16 random hex digits, and `redactor` masks for the audit trail.
    pub fn new(
        bench: &Bench,
        (keyring, redactor): (&Keyring, &Redactor),
        language: Language,
        tool_use: ToolUse,
        call: String,
    ) -> Self {
        let ToolUse { agent, session, task, project, cwd, tool, input, stage } = &tool_use;
        let mut ruling = bench.judge(action(&tool_use), project);
        let (decision, leaves_sandbox) = (ruling.decision, leaves_sandbox(&tool_use));
        // The rules take the agent's sandbox for granted, so they cannot waive it.
        if leaves_sandbox && decision == Decision::Allow && *stage == Stage::Asking {
            (ruling.decision, ruling.scope_is_rule) = (Decision::Ask, false);
            (ruling.reason, ruling.reason_zh) = Default::default();
            ruling.rule = "leaves_sandbox".to_owned();
        }
        let hash =
            |purpose, value: Value| keyring.hashes.hex(purpose, &value.to_string(), SLOT_DIGITS);
        let whose = json!([agent, session, task]);
        let digest = keyring.hashes.digest("task", &whose.to_string());
        let trace = TraceId::new(std::array::from_fn(|index| digest[index]));
        let kept = Some(outline(input)).filter(|it| it.to_string().len() <= SHOWN_LIMIT_BYTES);
        let arguments = kept.map(|it| redactor.mask_value(&it));
        let needs_mark = arguments.as_ref().is_none_or(has_marker);
        let entry = Entry {
            trace: Some(trace.clone()),
            agent: agent.as_str().chars().take(64).collect(),
            tool: tool.chars().take(200).collect(),
            rule: ruling.rule.clone(),
            arguments,
            checks: if needs_mark { bench.mark() } else { String::new() },
            coding: Some(Site { decision, project: project.clone(), cwd: cwd.clone() }),
            call,
            ..Entry::default()
        };
        Self {
            slot: hash("gate slot", json!(entry.call)),
            grant: hash("grant", json!([whose, ruling.scope, leaves_sandbox])),
            sameness: hash("release", json!([whose, tool, cwd.to_string_lossy(), ruling.shown])),
            words: Words::new(language),
            tool_use,
            ruling,
            trace,
            entry,
        }
    }

    /// Notes for the audit trail what a candidate manifest would make of it.
    pub fn try_candidate(&mut self, candidate: &Bench) {
        let Some(live) = Judgement::recorded(&self.entry) else { return };
        let ruling = candidate.judge(action(&self.tool_use), &self.tool_use.project);
        self.entry.candidate =
            Some(Trial::between(&live, Judgement::ruled(ruling.decision, &ruling.rule)));
    }

    /// Whether the agent only wants to know if it may skip its own prompt.
    pub fn is_asking_again(&self) -> bool {
        self.tool_use.stage == Stage::AskingAgain
    }

    /// What the rules alone decide, with its audit entry. `None` if they ask a person.
    pub fn outright(&self) -> Option<(Clearance, Entry)> {
        match self.ruling.decision {
            Decision::Allow => Some((Clearance::Pass, self.entry(Event::Passed))),
            Decision::Ask => None,
            Decision::Deny => {
                let reason = "Do not work around this; tell the user.";
                Some((self.denial(reason, Some("")), self.refused(&self.ruling.reason)))
            }
        }
    }

    pub(super) fn english() -> Words {
        Words::new(Language::En)
    }

    /// Why it is held up, for a person.
    pub(super) fn reason(&self) -> String {
        let (Ruling { reason, reason_zh, .. }, words) = (&self.ruling, self.words);
        let sandbox =
            if leaves_sandbox(&self.tool_use) { words.leaves_sandbox() } else { String::new() };
        format!("{} {sandbox}", words.either(reason_zh, reason)).trim().to_owned()
    }

    pub(super) fn entry(&self, event: Event) -> Entry {
        Entry { event, ..self.entry.clone() }
    }

    pub(super) fn refused(&self, note: &str) -> Entry {
        Entry { status: Some(Status::Denied), note: note.to_owned(), ..self.entry(Event::Refused) }
    }

    /// `reason` and `notice` follow the rule's own words.
    pub(super) fn denial(&self, reason: &str, notice: Option<&str>) -> Clearance {
        let rule = &self.ruling.rule;
        let blocked = Self::english().gate_blocked(rule, &self.ruling.reason);
        let told = |more| format!("{} {more}", self.words.gate_blocked(rule, self.reason())).into();
        Clearance::Deny { reason: format!("{blocked} {reason}").into(), notice: notice.map(told) }
    }

    /// The answer when the gate itself is in trouble.
    pub fn failure(language: Language) -> Clearance {
        let notice = Some(Words::new(language).gate_failed().into());
        Clearance::Deny { reason: Self::english().gate_failed().into(), notice }
    }
}
