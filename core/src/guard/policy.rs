//! Whether a call may run, may run once people agree, or may not. Whatever is not granted is denied.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answer::quoted;
use super::examiner::{Examiner, Live};
use super::manifest::{Condition, EVERY_AGENT, check_arguments};
use super::rollout::Notes;
use super::{Manifest, Redactor, Refusal, Status, Tool};
use crate::Timestamp;

/// Refusals cost their caller nothing, so little is kept of each.
const REFUSED_KEPT_BYTES: usize = 4096;
pub(super) const UNKNOWN_TOOL: &str = "unknown tool";
pub(super) const UNKNOWN_AGENT: &str = "unknown agent";
pub(super) const DISABLED: &str = "the tool is off until it has `enabled: true`";
pub(super) const OUT_OF_SCOPE: &str = "outside the token's scope";
pub(super) const NOT_GRANTED: &str = "not granted by allowed_agents or any role";
/// Stands in a rule for the grant that a call in shadow went without.
pub(super) const SHADOW: &str = "shadow";

/// An agent, as known from its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// Its name in the manifest.
    pub agent: String,
    /// The only tools that it may use, if it came with a token.
    pub scope: Option<BTreeSet<String>>,
}

impl Caller {
    /// The agent with all of its rights.
    pub fn new(agent: &str) -> Self {
        Self { agent: agent.to_owned(), scope: None }
    }
}

/// The policy's decision on one call.
pub struct Verdict {
    /// The rule that decided, for operators. It quotes no argument.
    pub rule: String,
    /// What follows from it.
    pub decision: Result<Permit, Refusal>,
    /// What else is recorded of it.
    pub notes: Notes,
}

/// A call that the policy lets through.
#[derive(Clone)]
pub struct Permit {
    /// The tool.
    pub tool: Arc<Tool>,
    /// The checked arguments in their canonical form. Only these go on.
    pub arguments: Value,
    /// Who must agree first.
    pub need: Option<Need>,
    /// The date where the manifest is, for daily caps.
    pub(super) day: String,
    pub(super) in_shadow: bool,
    /// Whether it passes only because of that.
    pub(super) is_spared: bool,
}

impl Permit {
    /// The tool whose exceptions from masking apply. They are for those who are granted it.
    pub fn unmasking(&self) -> Option<&Tool> {
        (!self.is_spared).then_some(&*self.tool)
    }
}

/// The approval that a call needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    /// How many different people must allow it.
    pub count: usize,
    /// Who may.
    pub approvers: BTreeSet<String>,
    /// The agent's domain and the tool's, if they differ.
    pub crossing: Option<(String, String)>,
}

/// A rule that grants a tool to an agent, and the conditions on it.
pub(super) struct Grant<'a> {
    pub(super) rule: String,
    pub(super) conditions: Vec<&'a Condition>,
}

impl Manifest {
    /// Judges a call. Rate limits, approvals and the state of the upstream come later.
    pub fn judge(&self, caller: &Caller, tool: &str, arguments: &Value, now: Timestamp) -> Verdict {
        let mut examiner = Live::new(arguments);
        let mut verdict = self.judge_by(caller, tool, &mut examiner, now);
        verdict.notes.checks = examiner.checks(verdict.decision.as_ref().ok());
        verdict
    }

    pub(super) fn judge_by(
        &self,
        caller: &Caller,
        tool: &str,
        examiner: &mut dyn Examiner,
        now: Timestamp,
    ) -> Verdict {
        let mut rule = String::new();
        let mut notes = Notes { shadow: self.is_in_shadow(&caller.agent), ..Notes::default() };
        let decision = self.decide(caller, tool, examiner, now, &mut rule, &mut notes);
        if decision.is_err() {
            notes.would_refuse.clear();
        }
        Verdict { rule, decision, notes }
    }

    /// What the audit trail keeps of a refused call's arguments: masked, if the call would have
    /// changed something and they are short and as declared.
    pub fn refused_arguments(
        &self,
        tool: &str,
        arguments: &Value,
        redactor: &Redactor,
    ) -> Option<Value> {
        let tool = self.tools.get(tool).filter(|tool| !tool.is_readonly())?;
        let checked = check_arguments(&tool.parameters, arguments).ok()?;
        (checked.to_string().len() <= REFUSED_KEPT_BYTES).then(|| redactor.mask_value(&checked))
    }

    fn decide(
        &self,
        caller: &Caller,
        name: &str,
        examiner: &mut dyn Examiner,
        now: Timestamp,
        rule: &mut String,
        notes: &mut Notes,
    ) -> Result<Permit, Refusal> {
        // A tool that is not the caller's looks the same as one that does not exist.
        let (tool, grants) = self.grants(caller, name).map_err(|lack| {
            lack.clone_into(rule);
            let reason = format!("{} is not one of this agent's tools.", quoted(name));
            Refusal::new(Status::Denied, reason)
        })?;
        let arguments = examiner.arguments(tool).map_err(|reason| {
            "parameters".clone_into(rule);
            Refusal::new(Status::Invalid, reason)
        })?;
        let local = self.utc_offset.local(now);
        let time = json!({
            "hour": local.hour(),
            "minute": local.minute(),
            "weekday": local.weekday().to_monday_one_offset(),
            "date": local.date().to_string(),
        });
        let (who, what) = self.parties(&caller.agent, tool);
        let facts = [("agent", &who), ("tool", &what), ("args", &arguments), ("time", &time)];
        let unmet = |rule: &mut String, condition: &Condition, key: &str, held: Option<bool>| {
            let how = held.map_or("cannot be evaluated", |_| "is false");
            *rule = format!("{key}: {} {how}", condition.source);
            let reason = format!("The policy's condition `{}` {how}.", condition.source);
            Refusal::new(Status::Denied, reason)
        };
        let mut first_unmet = None;
        let grant = grants.iter().find(|grant| {
            grant.conditions.iter().all(|condition| {
                let held = examiner.holds(tool, condition, &facts, true);
                if held != Some(true) {
                    first_unmet.get_or_insert((*condition, held));
                }
                held == Some(true)
            })
        });
        if let Some(grant) = grant {
            rule.clone_from(&grant.rule);
            grant.conditions.iter().for_each(|it| rule.extend([", when: ", &it.source]));
        } else {
            NOT_GRANTED.clone_into(rule);
            let refusal = first_unmet.map(|(condition, held)| unmet(rule, condition, "when", held));
            if !notes.shadow {
                return Err(refusal.expect("outside shadow there is a grant, and it is unmet"));
            }
            notes.would_refuse = std::mem::replace(rule, SHADOW.to_owned());
        }

        let mut count = tool.approvals_needed();
        if count > 0 {
            rule.push_str(if count > 1 { "; dangerous" } else { "; requires_approval" });
        }
        if let Some(condition) = tool.ask_when.as_ref().filter(|_| count == 0)
            && (examiner.holds(tool, condition, &facts, false))
                .ok_or_else(|| unmet(rule, condition, "ask_when", None))?
        {
            rule.extend(["; ask_when: ", &condition.source]);
            count = 1;
        }
        let crossing = self.crossing(&caller.agent, tool);
        if let Some((from, to)) = &crossing {
            rule.push_str(&format!("; crosses from the domain {from} to {to}"));
            count = count.max(1);
        }
        let need =
            (count > 0).then(|| Need { count, approvers: self.approvers_of(tool), crossing });
        if need.as_ref().is_some_and(|need| need.approvers.len() < need.count) {
            rule.push_str("; too few approvers");
            let reason = format!("The call needs {count} approver(s), and the manifest has fewer.");
            return Err(Refusal::new(Status::Denied, reason));
        }
        Ok(Permit {
            tool: tool.clone(),
            arguments,
            need,
            day: local.date().to_string(),
            in_shadow: notes.shadow,
            is_spared: grant.is_none(),
        })
    }

    /// The tool and its grants, or why there is none. Only an agent in shadow can do without.
    fn grants(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<(&Arc<Tool>, Vec<Grant<'_>>), &'static str> {
        let agent = self.agents.get(caller.agent.as_str()).ok_or(UNKNOWN_AGENT)?;
        let tool = self.tools.get(name).ok_or(UNKNOWN_TOOL)?;
        if !tool.is_enabled() {
            return Err(DISABLED);
        }
        if caller.scope.as_ref().is_some_and(|scope| !scope.contains(name)) {
            return Err(OUT_OF_SCOPE);
        }
        let is_listed =
            tool.allowed_agents.iter().any(|it| [&*caller.agent, EVERY_AGENT].contains(&&**it));
        let direct = is_listed.then(|| ("allowed_agents".to_owned(), None));
        let by_role = agent.roles.iter().filter_map(|role_name| {
            let role = &self.roles[role_name];
            role.tools
                .contains(&tool.name)
                .then(|| (format!("role {role_name}"), role.when.as_ref()))
        });
        let grants: Vec<_> = (direct.into_iter().chain(by_role))
            .map(|(rule, when)| Grant {
                rule,
                conditions: when.into_iter().chain(&tool.when).collect(),
            })
            .collect();
        if grants.is_empty() && !agent.shadow { Err(NOT_GRANTED) } else { Ok((tool, grants)) }
    }

    /// Whether `tool` is on, and no rule grants it to `agent` even on a condition.
    pub(super) fn withholds(&self, agent: &str, tool: &Tool) -> bool {
        let grants = self.grants(&Caller::new(agent), &tool.name);
        grants.map_or_else(|lack| lack == NOT_GRANTED, |(_, grants)| grants.is_empty())
    }

    /// Whether a missing grant or an unmet `when` is only recorded for `agent`.
    pub fn is_in_shadow(&self, agent: &str) -> bool {
        self.agents.get(agent).is_some_and(|agent| agent.shadow)
    }

    /// Whether some call of `tool` by `caller` could pass, so that it belongs in their list.
    pub fn offers(&self, caller: &Caller, tool: &Tool) -> bool {
        !self.possible_grants(caller, tool).is_empty()
    }

    /// The grants whose conditions some call could meet.
    pub(super) fn possible_grants(&self, caller: &Caller, tool: &Tool) -> Vec<Grant<'_>> {
        let Ok((_, grants)) = self.grants(caller, &tool.name) else { return Vec::new() };
        let (who, what) = self.parties(&caller.agent, tool);
        let facts =
            [("agent", &who), ("tool", &what), ("args", &Value::Null), ("time", &Value::Null)];
        let may_hold =
            |condition: &&Condition| condition.varies() || condition.holds(&facts) == Some(true);
        grants.into_iter().filter(|grant| grant.conditions.iter().all(may_hold)).collect()
    }

    /// The values of `agent` and `tool` in conditions.
    fn parties(&self, name: &str, tool: &Tool) -> (Value, Value) {
        let agent = &self.agents[name];
        let roles: Vec<&str> = agent.roles.iter().map(|role| &**role).collect();
        let (own, its) = (agent.domain.as_deref(), tool.domain.as_deref());
        (
            json!({"name": name, "roles": roles, "domain": own, "attributes": agent.attributes}),
            json!({"name": &*tool.name, "domain": its, "side_effect": tool.side_effect}),
        )
    }

    pub(super) fn crossing(&self, agent: &str, tool: &Tool) -> Option<(String, String)> {
        let (from, to) = (self.agents.get(agent)?.domain.as_ref()?, tool.domain.as_ref()?);
        (from != to).then(|| (from.to_string(), to.to_string()))
    }

    pub(super) fn approvers_of(&self, tool: &Tool) -> BTreeSet<String> {
        match &tool.approvers {
            Some(named) => named.iter().map(ToString::to_string).collect(),
            None => self.approvers.keys().map(ToString::to_string).collect(),
        }
    }
}
