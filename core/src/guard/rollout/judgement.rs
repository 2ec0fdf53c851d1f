//! A verdict reduced to what can be compared, whether it was just given or is read from the trail.

use std::fmt;

use serde::Serialize;

use super::Shift;
use crate::guard::policy::{
    DISABLED, NOT_GRANTED, OUT_OF_SCOPE, SHADOW, UNKNOWN_AGENT, UNKNOWN_TOOL,
};
use crate::guard::state::{DAILY_CAP, DAILY_CAP_REACHED, RATE_LIMIT};
use crate::guard::{Decision, Entry, Status, Verdict};

/// Whether a call passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Passage {
    /// It runs.
    Allow,
    /// It needs an approver.
    Ask,
    /// It needs two.
    AskTwo,
    /// A rate limit or daily cap is reached.
    Limited,
    /// Its arguments are wrong.
    Invalid,
    /// The policy says no.
    Deny,
}

impl fmt::Display for Passage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// A verdict and its rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Judgement {
    /// What becomes of the call.
    pub verdict: Passage,
    /// Whether only shadow keeps it from being refused.
    pub by_shadow: bool,
    /// The rule that decides; in that case, the one that would refuse it.
    pub rule: String,
}

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.verdict, if self.by_shadow { " by shadow" } else { "" })
    }
}

impl From<&Verdict> for Judgement {
    fn from(Verdict { rule, decision, notes }: &Verdict) -> Self {
        let verdict = match decision.as_ref().map(|it| it.need.as_ref().map(|need| need.count)) {
            Ok(None) => Passage::Allow,
            Ok(Some(1)) => Passage::Ask,
            Ok(Some(_)) => Passage::AskTwo,
            Err(refusal) if refusal.status == Status::Invalid => Passage::Invalid,
            Err(_) => Passage::Deny,
        };
        Self::new(verdict, rule).spared_from(&notes.would_refuse)
    }
}

impl Judgement {
    pub(super) fn new(verdict: Passage, rule: &str) -> Self {
        Self { verdict, by_shadow: false, rule: rule.to_owned() }
    }

    /// Of a coding agent's call.
    pub(crate) fn ruled(decision: Decision, rule: &str) -> Self {
        let verdict = match decision {
            Decision::Allow => Passage::Allow,
            Decision::Ask => Passage::Ask,
            Decision::Deny => Passage::Deny,
        };
        Self::new(verdict, rule)
    }

    pub(super) fn spared_from(self, rule: &str) -> Self {
        if rule.is_empty() { self } else { Self { by_shadow: true, rule: rule.to_owned(), ..self } }
    }

    /// The verdict that `entry` records, unless it is no verdict of a manifest on a call.
    pub(crate) fn recorded(entry: &Entry) -> Option<Self> {
        if let Some(site) = &entry.coding {
            return Some(Self::ruled(site.decision, &entry.rule));
        }
        let rule = entry.rule.trim_start_matches("rollback; ");
        let starts = |starts: &[&str]| starts.iter().any(|it| rule.starts_with(it));
        let has = |parts: &[&str]| parts.iter().any(|it| rule.contains(it));
        let lacks = [UNKNOWN_AGENT, UNKNOWN_TOOL, DISABLED, OUT_OF_SCOPE, NOT_GRANTED];
        let verdict = match rule {
            "parameters" => Passage::Invalid,
            _ if lacks.contains(&rule) || starts(&["when: ", "ask_when: "]) => Passage::Deny,
            _ if !starts(&["allowed_agents", "role ", SHADOW]) => return None,
            _ if rule.ends_with("; too few approvers") => Passage::Deny,
            // The other refusal of this status is for too many approvals, which no manifest sets.
            _ if entry.status == Some(Status::Limited) && entry.note.contains(" this tool") => {
                let limit =
                    if entry.note.starts_with(DAILY_CAP_REACHED) { DAILY_CAP } else { RATE_LIMIT };
                return Some(Self::new(Passage::Limited, limit));
            }
            _ if has(&["; dangerous"]) => Passage::AskTwo,
            _ if has(&["; requires_approval", "; ask_when: ", "; crosses from"]) => Passage::Ask,
            _ => Passage::Allow,
        };
        Some(Self::new(verdict, rule).spared_from(&entry.would_refuse))
    }

    pub(super) fn refuses(&self) -> bool {
        self.verdict >= Passage::Limited
    }

    pub(super) fn is_over_limit(&self) -> bool {
        [DAILY_CAP, RATE_LIMIT].contains(&&*self.rule)
    }

    /// From the mildest to the strictest. Wrong arguments and a denial stop a call alike.
    pub(super) fn rank(&self) -> (u8, Passage) {
        let tier = if self.refuses() { 2 } else { self.by_shadow.into() };
        (tier, self.verdict.min(Passage::Invalid))
    }

    pub(super) fn shift_from(&self, live: &Self) -> Shift {
        match (self.rank(), live.rank()) {
            (own, its) if own == its => Shift::Agree,
            ((own, _), (its, _)) if own > its => Shift::Refuse,
            ((_, own), (_, its)) if own > its => Shift::Ask,
            _ => Shift::Pass,
        }
    }
}
