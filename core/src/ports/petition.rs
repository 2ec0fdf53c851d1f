//! The guard as a second source of approval requests.

use super::Outcome;
use crate::{AgentName, Body, RequestId, UserId};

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
    /// How many different people must allow it.
    pub approvers_needed: usize,
    /// Set once this approver has nothing left to decide.
    pub end: Option<PetitionEnd>,
}

/// How a [`Petition`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PetitionEnd {
    /// By this approver or by others.
    Decided(Outcome),
    /// No one decided in time.
    Expired,
}
