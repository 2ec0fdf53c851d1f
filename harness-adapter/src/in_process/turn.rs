//! What the agent's function is given.

use std::path::Path;
use std::time::SystemTime;

use larkrein_core::ports::{Activity, Ask, Request, SessionEvent, SessionRef};
use larkrein_core::{Body, CallId, RequestId, SessionId, TurnId};
use tokio::sync::oneshot;

use super::session::Session;
use super::{Sessions, new_id};

/// One prompt to an [`InProcess`](super::InProcess) agent, and its way to the task's card.
pub struct Turn {
    pub(super) id: TurnId,
    sessions: Sessions,
    at: SessionRef,
    text: Body,
}

/// Takes a request off the chat when the agent stops waiting for it.
struct Waiting<'a>(&'a Turn, RequestId);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.with(|session| session.settle(&self.1, None));
    }
}

impl Turn {
    pub(super) fn new(sessions: Sessions, at: SessionRef, text: Body) -> Self {
        Self { id: new_id(), sessions, at, text }
    }

    fn with(&self, step: impl FnOnce(&mut Session)) {
        self.sessions.in_turn(&self.at.id, &self.id, step);
    }

    fn note(&self, event: SessionEvent) {
        self.with(|session| session.note(event));
    }

    /// What the person wrote.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The conversation that it belongs to. The id outlasts a restart.
    pub fn session(&self) -> &SessionId {
        &self.at.id
    }

    /// The session's folder.
    pub fn workspace(&self) -> &Path {
        &self.at.workspace
    }

    /// Shows a remark on the card.
    pub fn remark(&self, text: &str) {
        self.note(SessionEvent::Remark(text.into()));
    }

    /// Whether the session's owner allows `action`, which is shown whole. Expiry is a no.
    #[must_use = "only `true` allows the action"]
    pub async fn approve(&self, tool: &str, action: &str) -> bool {
        let ask =
            Ask::Approval { tool: tool.into(), reason: Body::default(), action: action.into() };
        let (waiting, (verdict, given)) = (Waiting(self, new_id()), oneshot::channel());
        self.with(|session| session.ask(Request { id: waiting.1.clone(), ask }, verdict));
        given.await.unwrap_or(false)
    }

    /// Does `work`, and shows it on the card as a step that acts on `object`.
    ///
    /// # Errors
    /// That of `work`, which marks the step as failed.
    pub async fn step<T, E>(
        &self,
        activity: Activity,
        object: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let (call, object, now) = (new_id::<CallId>(), object.into(), || SystemTime::now().into());
        self.note(SessionEvent::ToolStarted { call: call.clone(), activity, object, at: now() });
        let result = work.await;
        self.note(SessionEvent::ToolEnded { call, failed: result.is_err(), at: now() });
        result
    }
}
