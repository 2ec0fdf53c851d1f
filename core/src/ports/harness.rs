//! An agent: its sessions, and what can be asked of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Gating, Response, SessionEvent};
use crate::{Blob, Body, Cursor, PromptId, RequestId, SessionId, Timestamp};

/// A coding agent. Calls may overlap, every one but `run` has a deadline, and none waits for a
/// turn to end. What an agent cannot do answers [`HarnessError::Unsupported`], as the defaults do.
#[async_trait]
pub trait Harness: Send + Sync {
    /// Keeps the link to the agent until the future is dropped, reconnecting for ever, and
    /// reports to `outlet`, starting with an [`AgentEvent::Link`]. No other method is called
    /// before that first report.
    async fn run(&self, outlet: Arc<dyn Outlet>);

    /// Makes a session in `workspace`, which exists and is canonical.
    async fn create(&self, workspace: &Path) -> Result<SessionId, HarnessError>;

    /// Reports a session's events: [`SessionEvent::Replaying`], what happened after `from`,
    /// [`SessionEvent::CaughtUp`], and then each as it happens. With no cursor only the open turn,
    /// if any, is replayed. Following again replaces the earlier follow, which then reports
    /// nothing more. A follow ends with the link, or with [`SessionEvent::Lost`].
    async fn follow(&self, session: &SessionRef, follow: Follow) -> Result<(), HarnessError>;

    /// Stops reporting a session's events.
    async fn unfollow(&self, session: &SessionId);

    /// Hands over a prompt for a followed session, exactly as given. Its events may come before
    /// this returns, and success does not mean that the agent has it on disk.
    async fn prompt(&self, session: &SessionRef, prompt: &Prompt) -> Result<(), HarnessError>;

    /// Ends the open turn, which then reports [`Ending::Stopped`](super::Ending::Stopped) even if
    /// the agent ignores the request. With no open turn it does nothing.
    async fn cancel(&self, session: &SessionId) -> Result<(), HarnessError>;

    /// Answers a request. Only [`SessionEvent::Settled`] says whose answer counted.
    async fn respond(
        &self,
        session: &SessionId,
        request: &RequestId,
        response: &Response,
    ) -> Result<(), HarnessError>;

    /// Every session the agent knows, live or cold, in any order.
    async fn sessions(&self) -> Result<Vec<SessionInfo>, HarnessError> {
        Err(HarnessError::Unsupported)
    }

    /// Takes a prompt out of the agent's own queue; [`SessionEvent::Dropped`] confirms it.
    async fn withdraw(&self, _session: &SessionId, _prompt: &PromptId) -> Result<(), HarnessError> {
        Err(HarnessError::Unsupported)
    }

    /// Starts the agent's own queue again after a cancel or crash parked it. The prompts keep
    /// their ids and order, and none is reported as dropped.
    async fn unpark(&self, _session: &SessionId) -> Result<(), HarnessError> {
        Err(HarnessError::Unsupported)
    }

    /// The models that a session can use, and its current one.
    async fn models(&self, _session: &SessionRef) -> Result<Catalogue, HarnessError> {
        Err(HarnessError::Unsupported)
    }

    /// Changes the model of this session, and of no other, present or future.
    async fn select_model(
        &self,
        _session: &SessionRef,
        _choice: &ModelChoice,
    ) -> Result<(), HarnessError> {
        Err(HarnessError::Unsupported)
    }

    /// The agent's own slash commands.
    async fn commands(&self, _session: &SessionRef) -> Result<Vec<AgentCommand>, HarnessError> {
        Ok(Vec::new())
    }

    /// Runs a line such as `/compact` and returns what the agent said to it.
    async fn command(&self, _session: &SessionRef, _line: &Body) -> Result<Body, HarnessError> {
        Err(HarnessError::Unsupported)
    }

    /// Ends, gracefully, the processes that are meant to end with the bridge.
    async fn shutdown(&self) {}
}

/// Where a [`Harness`] puts what it sees.
#[async_trait]
pub trait Outlet: Send + Sync {
    /// Queues `event`. It waits only for the disk, never for the chat service.
    async fn report(&self, event: AgentEvent);
}

/// Something an agent did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentEvent {
    /// The link changed. Only [`AgentLink::Down`] ends the follows.
    Link(AgentLink),
    /// Something happened in a followed session.
    Session(SessionId, SessionEvent),
    /// How it is gated, each time that this has been looked at.
    Gating(Gating),
}

/// The state of the link to an agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentLink {
    /// Connected.
    Up {
        /// The agent's own web page, without any token.
        web_url: Option<String>,
    },
    /// Not running, but started by the first call that needs it.
    Standby,
    /// Calls would fail.
    Down(Trouble),
}

/// Why an agent cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// Nothing answers, or the process ended.
    #[error("the agent does not answer")]
    Unreachable,
    /// Its command was not found or could not be started.
    #[error("the agent's command could not be started")]
    CannotStart,
    /// It does not accept our cookie, or wants its user to log in.
    #[error("the agent asks for a login")]
    LoginNeeded,
    /// It speaks a protocol version that we do not.
    #[error("the agent's version is not supported")]
    TooOld,
    /// It should be confined, and the one that runs is not.
    #[error("the agent that runs is not confined as configured")]
    Unconfined,
}

/// Enough to find a session again after either side restarted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionRef {
    /// The agent's id for it.
    pub id: SessionId,
    /// Its folder.
    pub workspace: PathBuf,
}

/// How to follow a session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Follow {
    /// Comes back in [`SessionEvent::Replaying`], which tells this replay from an earlier one's.
    pub number: u64,
    /// The last cursor that this session reported and the core stored.
    pub from: Option<Cursor>,
    /// Whether to report [`SessionEvent::Typing`].
    pub typing: bool,
}

/// A session in the agent's list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionInfo {
    /// The agent's id for it.
    pub id: SessionId,
    /// Its folder with symlinks resolved, or `None` if that no longer exists.
    pub workspace: Option<PathBuf>,
    /// Its title, once it has one.
    pub title: Option<Body>,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// Whether a turn is open.
    pub running: bool,
    /// Whether its user put it away.
    pub archived: bool,
    /// Whether another session started it.
    pub subagent: bool,
}

/// What a person wants of the agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prompt {
    /// Comes back in the session's events.
    pub id: PromptId,
    /// Join the open turn instead of starting another. Without that ability the agent answers
    /// [`HarnessError::Unsupported`]; with no open turn it starts one.
    pub steer: bool,
    /// In order.
    pub parts: Vec<PromptPart>,
}

/// One part of a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PromptPart {
    /// Text.
    Text(Body),
    /// A picture. A model that takes none answers [`HarnessError::NoImages`] to the whole prompt.
    Image {
        /// Such as `image/png`.
        media_type: &'static str,
        /// The encoded picture.
        bytes: Blob,
    },
}

/// The models of one session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalogue {
    /// What the next turn will use, if the agent says.
    pub current: Option<ModelChoice>,
    /// In the agent's order.
    pub models: Vec<Model>,
}

/// A model on offer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Model {
    /// Who serves it; empty if the agent does not say.
    pub provider: String,
    /// Its id.
    pub id: String,
    /// Its name for people.
    pub name: String,
    /// The reasoning efforts it offers, if any.
    pub efforts: Vec<String>,
}

/// A model and how hard it thinks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// As in [`Model::provider`].
    pub provider: String,
    /// As in [`Model::id`].
    pub model: String,
    /// `None` is the model's default.
    pub effort: Option<String>,
}

/// A slash command of the agent's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentCommand {
    /// Without the slash.
    pub name: String,
    /// Whether it is run by sending its line as a prompt, instead of by [`Harness::command`].
    pub as_prompt: bool,
}

/// Why a call failed, with one variant for each thing the core does next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HarnessError {
    /// The call did not reach the agent.
    #[error(transparent)]
    Unavailable(Trouble),
    /// The call may or may not have been applied.
    #[error("no answer from the agent; the call may have been applied")]
    Ambiguous,
    /// The agent has no such session.
    #[error("the session no longer exists")]
    NoSuchSession,
    /// The session's model takes no pictures. Nothing entered the session.
    #[error("the model takes no pictures")]
    NoImages,
    /// This agent cannot do that.
    #[error("the agent cannot do that")]
    Unsupported,
    /// The agent said no, with this short code of its own and never a provider's text.
    #[error("the agent refused ({0})")]
    Refused(String),
}
