//! What shadow and a candidate manifest add to the record of a call.

use serde::{Deserialize, Serialize};

use super::Judgement;
use crate::Timestamp;
use crate::guard::{Call, Caller, Entry, Manifest, Verdict};

/// How the candidate differs on one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shift {
    /// It does not.
    Agree,
    /// It would refuse what passes.
    Refuse,
    /// It would need an approval, or a second one.
    Ask,
    /// It would pass what is refused, or need less approval.
    Pass,
}

/// The candidate's opinion, as the audit trail keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// What it would do otherwise.
    pub would: Shift,
    /// Its rule, unless it agrees.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rule: String,
}

impl Trial {
    pub(crate) fn between(live: &Judgement, own: Judgement) -> Self {
        let would = own.shift_from(live);
        Self { would, rule: if would == Shift::Agree { String::new() } else { own.rule } }
    }
}

/// What the audit trail keeps of a verdict besides its rule.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// As in [`Entry::shadow`].
    pub shadow: bool,
    /// As in [`Entry::would_refuse`].
    pub would_refuse: String,
    /// As in [`Entry::candidate`].
    pub candidate: Option<Trial>,
    /// As in [`Entry::checks`].
    pub checks: String,
}

impl Notes {
    /// Puts them on `entry`.
    pub fn write(&self, entry: &mut Entry) {
        Self {
            shadow: entry.shadow,
            would_refuse: entry.would_refuse,
            candidate: entry.candidate,
            checks: entry.checks,
        } = self.clone();
    }
}

impl Manifest {
    /// What this manifest, as a candidate, makes of a call on which the `live` verdict was given.
    pub fn trial(&self, live: &Verdict, caller: &Caller, call: &Call, now: Timestamp) -> Trial {
        let own = Judgement::from(&self.judge(caller, &call.tool, &call.arguments, now));
        Trial::between(&live.into(), own)
    }
}
