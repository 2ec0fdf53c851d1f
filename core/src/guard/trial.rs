//! What a candidate manifest makes of a call that the live one decides.

use serde::{Deserialize, Serialize};

/// How the candidate differs on one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
