//! One session: its open turn, and the one before it for a replay.

use std::collections::BTreeMap;

use larkrein_core::ports::{AgentEvent, Ending, Follow, Outcome, Request, Response, SessionEvent};
use larkrein_core::{Cursor, RequestId, SessionId, TurnId};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

pub(super) struct Session {
    id: SessionId,
    reporter: mpsc::UnboundedSender<AgentEvent>,
    is_followed: bool,
    /// One is enough, since the core stores a turn's cursor before it sends the next prompt.
    finished: (Cursor, Vec<SessionEvent>),
    open: Option<Open>,
}

struct Open {
    id: TurnId,
    log: Vec<SessionEvent>,
    waiting: BTreeMap<RequestId, oneshot::Sender<bool>>,
    /// Dropping it ends the work.
    _work: JoinSet<()>,
}

impl Session {
    pub(super) fn new(id: SessionId, reporter: mpsc::UnboundedSender<AgentEvent>) -> Self {
        Self { id, reporter, is_followed: false, finished: ("".into(), Vec::new()), open: None }
    }

    pub(super) fn is_unused(&self) -> bool {
        !self.is_followed && self.open.is_none()
    }

    pub(super) fn turn(&self) -> Option<&TurnId> {
        self.open.as_ref().map(|open| &open.id)
    }

    fn report(&self, event: SessionEvent) {
        if self.is_followed {
            let _ = self.reporter.send(AgentEvent::Session(self.id.clone(), event));
        }
    }

    pub(super) fn follow(&mut self, follow: &Follow) {
        self.is_followed = true;
        self.report(SessionEvent::Replaying(follow.number));
        let (cursor, finished) = &self.finished;
        let is_missed = follow.from.as_ref().is_some_and(|from| from != cursor);
        let missed = finished.iter().filter(|_| is_missed);
        for event in missed.chain(self.open.iter().flat_map(|open| &open.log)) {
            if !matches!(event, SessionEvent::Asked(request) if !self.waits_for(&request.id)) {
                self.report(event.clone());
            }
        }
        let (cursor, queued) = (cursor.clone(), Vec::new());
        self.report(SessionEvent::CaughtUp { cursor, queued, complete: false });
    }

    fn waits_for(&self, request: &RequestId) -> bool {
        self.open.as_ref().is_some_and(|open| open.waiting.contains_key(request))
    }

    pub(super) fn unfollow(&mut self) {
        self.is_followed = false;
    }

    pub(super) fn begin(&mut self, id: TurnId, work: impl Future<Output = ()> + Send + 'static) {
        let (log, waiting) = Default::default();
        self.open = Some(Open { id: id.clone(), log, waiting, _work: JoinSet::from_iter([work]) });
        self.note(SessionEvent::TurnStarted(id));
    }

    /// Adds to the open turn.
    pub(super) fn note(&mut self, event: SessionEvent) {
        if let Some(open) = &mut self.open {
            open.log.push(event.clone());
            self.report(event);
        }
    }

    pub(super) fn ask(&mut self, request: Request, verdict: oneshot::Sender<bool>) {
        if let Some(open) = &mut self.open {
            open.waiting.insert(request.id.clone(), verdict);
            self.note(SessionEvent::Asked(request));
        }
    }

    /// Only the first answer counts. With none, the request is withdrawn.
    pub(super) fn settle(&mut self, request: &RequestId, response: Option<&Response>) {
        let Some(verdict) = self.open.as_mut().and_then(|open| open.waiting.remove(request)) else {
            return;
        };
        let outcome = match response {
            Some(Response::Allow) => Outcome::Allowed,
            Some(Response::Reject | Response::Answers(_)) => Outcome::Rejected,
            None => Outcome::Void,
        };
        self.note(SessionEvent::Settled(request.clone(), outcome));
        let _ = verdict.send(outcome == Outcome::Allowed);
    }

    pub(super) fn end(&mut self, ending: Ending) {
        let Some(cursor) = self.turn().map(|turn| Cursor::from(turn.as_str())) else { return };
        self.note(SessionEvent::TurnEnded { ending, cursor: cursor.clone() });
        self.finished = (cursor, self.open.take().map(|open| open.log).unwrap_or_default());
    }
}
