//! How the policy learns about a call's arguments: from the arguments themselves, or, in a replay,
//! from what the audit trail kept of them.
//!
//! Each check of a live call leaves a mark, which is a short hash of the rule and its result and of
//! nothing that the caller sent. So a replay knows the result of every rule that has not changed.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::manifest::{Condition, Facts, check_arguments};
use super::{Permit, Tool};

const MARK_BYTES: usize = 4;

pub(super) trait Examiner {
    /// The arguments in their canonical form, or what is wrong with them.
    fn arguments(&mut self, tool: &Tool) -> Result<Value, String>;

    /// As [`Condition::holds`]. `easier` is the result that makes it easier for the call to pass.
    fn holds(
        &mut self,
        tool: &Tool,
        condition: &Condition,
        facts: &Facts,
        easier: bool,
    ) -> Option<bool>;
}

pub(super) fn mark(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..MARK_BYTES])
}

fn parameter_marks(tool: &Tool, wanted: impl Fn(&str) -> bool) -> Vec<&str> {
    tool.parameters.iter().filter(|(name, _)| wanted(name)).map(|(_, it)| &*it.mark).collect()
}

pub(super) fn mark_of_parameters(tool: &Tool, passed: bool) -> String {
    mark(&json!([parameter_marks(tool, |_| true), passed]))
}

/// The parameters are part of it, since their defaults are part of the arguments.
pub(super) fn mark_of_condition(
    tool: &Tool,
    condition: &Condition,
    facts: &Facts,
    held: Option<bool>,
) -> String {
    let others = facts.iter().filter(|(name, _)| *name != "args" && condition.reads(name));
    let parameters = parameter_marks(tool, |name| condition.reads_argument(name));
    mark(&json!([condition.source, Vec::from_iter(others), parameters, held]))
}

pub(super) fn mark_of_limits(tool: &Tool) -> Option<String> {
    let rate = tool.rate_limit.map(|rate| (rate.calls, rate.per.as_secs()));
    (rate.is_some() || tool.daily_cap.is_some()).then(|| mark(&json!([rate, tool.daily_cap])))
}

/// Examines the arguments that a caller sent.
pub(super) struct Live<'a> {
    arguments: &'a Value,
    marks: Vec<String>,
}

impl<'a> Live<'a> {
    pub(super) fn new(arguments: &'a Value) -> Self {
        Self { arguments, marks: Vec::new() }
    }

    pub(super) fn checks(mut self, permit: Option<&Permit>) -> String {
        self.marks.extend(permit.and_then(|permit| mark_of_limits(&permit.tool)));
        self.marks.join(" ")
    }
}

impl Examiner for Live<'_> {
    fn arguments(&mut self, tool: &Tool) -> Result<Value, String> {
        let checked = check_arguments(&tool.parameters, self.arguments);
        self.marks.push(mark_of_parameters(tool, checked.is_ok()));
        if let Ok(checked) = &checked {
            let present = parameter_marks(tool, |name| checked.get(name).is_some());
            self.marks.extend(present.into_iter().map(str::to_owned));
        }
        checked
    }

    fn holds(
        &mut self,
        tool: &Tool,
        condition: &Condition,
        facts: &Facts,
        _: bool,
    ) -> Option<bool> {
        let held = condition.holds(facts);
        if condition.reads("args") {
            self.marks.push(mark_of_condition(tool, condition, facts, held));
        }
        held
    }
}
