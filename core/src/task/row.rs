//! The stored forms of sessions and tasks.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::delivery::Address;
use crate::machine::{DeliveryId, Record, SessionNo, Tag, TaskId};
use crate::ports::{Piece, SessionRef, SnapshotError, Span, Trouble};
use crate::render::base_name;
use crate::{AgentName, Cursor, MessageId, SessionId, SnapshotId, Timestamp, UserId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(crate) to: Address,
    pub(crate) owner: UserId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) agent: AgentName,
    /// `None` until the agent has made it.
    pub(crate) id: Option<SessionId>,
    pub(crate) workspace: PathBuf,
    pub(crate) binding: Option<Binding>,
    /// The latest task that may have changed files.
    pub(crate) last_change: Option<TaskId>,
    /// Whether the configured model has yet to be selected.
    pub(super) needs_model: bool,
    pub(super) cursor: Option<Cursor>,
    /// The latest turns that ended, which a replay may repeat.
    pub(super) ended_turns: Vec<Tag>,
    /// Background work that has not reported back, and whose it is.
    pub(super) children: Vec<(Tag, TaskId)>,
    pub(super) last_task: Option<TaskId>,
    /// Since when it is neither bound nor working for us.
    pub(super) idle_since: Option<Timestamp>,
}

impl Session {
    pub(crate) fn reference(&self) -> Option<SessionRef> {
        Some(SessionRef { id: self.id.clone()?, workspace: self.workspace.clone() })
    }

    pub(crate) fn label(&self) -> String {
        format!("{} · {}", self.agent, base_name(&self.workspace)).chars().take(80).collect()
    }
}

impl Record for Session {
    type Id = SessionNo;
    type Body = ();
    const PREFIX: &'static str = "session/";

    fn finished_at(&self) -> Option<Timestamp> {
        self.idle_since
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) session: SessionNo,
    pub(crate) to: Address,
    /// Who had bound the chat, and so may stop and approve.
    pub(crate) owner: UserId,
    pub(crate) review: Review,
    pub(super) origin: Origin,
    pub(super) prompt: Tag,
    pub(super) card: DeliveryId,
    pub(super) stage: Stage,
    /// When it entered the queue, began to run, or ended, as its stage says.
    pub(super) since: Timestamp,
    /// Whether a person asked to stop it.
    pub(super) stop: bool,
    pub(super) steer: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    /// `opened_session`: the chat had none, and the card says so.
    Chat { sender: UserId, sent_at: Timestamp, opened_session: bool },
    /// The agent's own page, or the agent by itself.
    Elsewhere,
    /// An undo, recorded so that it can be undone in turn.
    Undo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Pictures or files have come, and their caption may follow.
    Gathering,
    /// The agent has not seen it.
    Waiting,
    /// The agent may have it.
    Sent,
    Running,
    /// The turn is over and its changes are being read.
    Reviewing(End),
    /// The turn is over and a subagent or job goes on.
    Background,
    /// Over, but its text is kept so that a person can run it again.
    Offered(End),
    Over(End),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum End {
    Done,
    Stopped,
    CutShort,
    Failed(Failure),
    Interrupted,
    NotRun(Obstacle),
    Removed,
    Released,
    RunAgain,
}

/// The failures that a card may name. Any other code could be a provider's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Failure {
    Auth,
    Quota,
    RateLimit,
    Server,
    Transport,
    Timeout,
    EmptyResponse,
    InvalidRequest,
    ContextWindowExceeded,
    Refusal,
    Unknown,
}

impl Failure {
    pub(super) fn from_code(code: &str) -> Self {
        serde_json::from_value(code.into()).unwrap_or(Self::Unknown)
    }

    pub(super) fn code(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Obstacle {
    Agent(Trouble),
    Refused,
    SessionGone,
    NotAllowed,
    ModelUnavailable,
    Stale,
    Download,
    NothingReadable,
}

/// What is known about the files that a task changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Review {
    NotBegun,
    Begun(SnapshotId),
    Taken(Span),
    Missing(NoUndo),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NoUndo {
    TurnedOff,
    BeganElsewhere,
    Overlapped,
    EndedUnseen,
    Snapshot(SnapshotError),
}

/// One message of a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Said {
    pub(crate) id: MessageId,
    pub(crate) quotes: Option<MessageId>,
    pub(crate) pieces: Vec<Piece>,
}

impl Record for Task {
    type Id = TaskId;
    type Body = Vec<Said>;
    const PREFIX: &'static str = "task/";

    fn finished_at(&self) -> Option<Timestamp> {
        matches!(self.stage, Stage::Over(_)).then_some(self.since)
    }
}

impl Task {
    pub(crate) fn is_undo(&self) -> bool {
        self.origin == Origin::Undo
    }

    /// Whether it belongs in its session's queue.
    pub(super) fn is_open(&self) -> bool {
        !matches!(self.stage, Stage::Offered(_) | Stage::Over(_))
    }

    pub(super) fn is_unsent(&self) -> bool {
        matches!(self.stage, Stage::Gathering | Stage::Waiting)
    }
}
