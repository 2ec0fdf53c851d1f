//! The guard as a second source of approval requests.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::{AgentName, Body, RequestId, SessionId, UserId};

/// One of the guard's approvals, as one approver should see it. A decision on its card comes back
/// as [`Event::Decided`](crate::Event::Decided), and only the guard says how it ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Petition {
    /// The approval's id.
    pub approval: RequestId,
    /// Whose private chat the card goes to, and the only person whose tap counts.
    pub approver: UserId,
    /// Who asks.
    pub agent: AgentName,
    /// For which tool.
    pub tool: String,
    /// What the tool does.
    pub description: Body,
    /// Exactly what it would be called with.
    pub arguments: Body,
    /// The agent's domain and the tool's, if they differ.
    pub crossing: Option<(String, String)>,
    /// The rule that would have refused it, were its agent not in shadow.
    pub would_refuse: Option<String>,
    /// How many different people must allow it.
    pub approvers_needed: usize,
    /// Set if a coding agent asks.
    pub coding: Option<CodingPetition>,
    /// Set once this approver has nothing left to decide.
    pub end: Option<PetitionEnd>,
}

/// What a [`Petition`] has besides, if it is a coding agent's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodingPetition {
    /// If the approver has bound this session, the card goes to that chat instead.
    pub session: SessionId,
    /// Where the agent works.
    pub folder: PathBuf,
    /// What "Allow for this task" would cover, if it is on offer.
    pub for_task: Option<TaskScope>,
    /// Whether the approver decides only for as long as they are on the bridge's allowlist.
    pub by_allowlist: bool,
}

/// What "Allow for this task" covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskScope {
    /// Exactly the same call.
    Action,
    /// All that the rule of this name asks about.
    Rule(String),
}

/// What an approver chose on a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// This one call.
    Allow,
    /// This call, and its [`TaskScope`] until the task ends.
    AllowForTask,
    /// No.
    Reject,
}

/// How a [`Petition`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PetitionEnd {
    /// By this approver or by others.
    Decided(Outcome),
    /// No one decided in time.
    Expired,
}
