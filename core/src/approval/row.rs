//! The stored form of a request.

use serde::{Deserialize, Serialize};

use crate::delivery::Address;
use crate::machine::{DeliveryId, Record, RequestNo, SessionNo, Tag, TaskId};
use crate::ports::{Answer, Ask, Outcome, Response, TaskScope};
use crate::{AgentName, Timestamp, UserId};

/// Stands for the guard, which has no session. Real ones are numbered from 1.
pub(super) const GUARD: SessionNo = SessionNo(0);

/// Who asks, and whom.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Asker {
    pub(crate) agent: AgentName,
    pub(crate) session: SessionNo,
    pub(crate) task: TaskId,
    /// The agent and folder, for the card's subtitle.
    pub(crate) label: String,
    pub(crate) web_url: Option<String>,
    pub(crate) to: Address,
    pub(crate) owner: UserId,
}

/// Where a session of the bridge is at work, and for whom.
pub(crate) struct Seat {
    pub(crate) to: Address,
    pub(crate) owner: UserId,
    pub(crate) task: Option<TaskId>,
    pub(crate) label: String,
}

impl Asker {
    pub(super) fn is_guard(&self) -> bool {
        self.session == GUARD
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pending {
    pub(super) asker: Asker,
    pub(super) request: Tag,
    pub(super) card: DeliveryId,
    pub(super) asked_at: Timestamp,
    pub(super) buzzed: bool,
    pub(super) verdict: Option<Verdict>,
    /// Set once its card has closed, since the card still shows the request until then.
    pub(super) finished_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    /// The agent's outcome, which is what the owner chose in the chat.
    Here(Outcome),
    /// The agent's outcome, chosen somewhere else or by no one.
    Elsewhere(Outcome),
    /// The guard's outcome, chosen by other approvers or with a key.
    OffCard {
        allowed: bool,
    },
    Expired,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Wording {
    pub(super) ask: Ask,
    pub(super) display: Display,
    /// Typed answers so far, when there are several questions.
    pub(super) typed: Vec<Answer>,
    /// The owner's decision, on its way to the agent.
    pub(super) response: Option<Response>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) gate: Option<GateTerms>,
}

/// What is special about a request from the gate.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GateTerms {
    pub(super) for_task: Option<TaskScope>,
    pub(super) by_allowlist: bool,
    /// Whether the latest decision was "Allow for this task".
    pub(super) granted: bool,
}

impl Wording {
    pub(super) fn task_scope(&self) -> Option<&TaskScope> {
        self.gate.as_ref()?.for_task.as_ref().filter(|_| self.display != Display::TooLong)
    }

    pub(super) fn is_granted(&self) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.granted)
    }
}

/// Where the owner can read all of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Display {
    OnCard,
    /// In this many messages of their own.
    Apart(usize),
    /// Nowhere in the chat, so it cannot be allowed from there.
    TooLong,
}

impl Record for Pending {
    type Id = RequestNo;
    type Body = Wording;
    const PREFIX: &'static str = "request/";

    fn finished_at(&self) -> Option<Timestamp> {
        self.finished_at
    }
}
