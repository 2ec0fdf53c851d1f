//! Reads a session's log from dsh: the past by pages, and then each record as it is written.

use std::convert::Infallible;
use std::sync::Arc;

use larkrein_core::SessionId;
use larkrein_core::ports::{AgentEvent, Follow, HarnessError, Outlet, SessionEvent};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::link::Link;
use super::log::{History, Log, Snapshot};
use super::mux::Stream;

/// Enough for a short turn, which is all that most follows need.
const SNAPSHOT_MESSAGES: u32 = 8;
const PAGE_MESSAGES: u32 = 40;

fn address(session: &SessionId) -> Value {
    json!({"kind": "session", "sessionId": session})
}

impl Link {
    pub(super) async fn snapshot(
        &self,
        session: &SessionId,
        typing: bool,
    ) -> Result<(Snapshot, Stream), HarnessError> {
        let mut request = json!({"address": address(session), "maxMessages": SNAPSHOT_MESSAGES});
        if typing {
            request["assistantStream"] = true.into();
        }
        let mut stream = self.mux.open("session/follow", json!({"request": request}));
        Ok((stream.first().await?, stream))
    }

    /// The session's open turn and queue as they are now.
    pub(super) async fn read_log(&self, session: &SessionId) -> Result<Log, HarnessError> {
        let (snapshot, _) = self.snapshot(session, false).await?;
        let history = self.page_back(session, History::new(snapshot, None)).await?;
        Ok(Log::replay(0, history, &[]).0)
    }

    async fn page_back(
        &self,
        session: &SessionId,
        mut history: History,
    ) -> Result<History, HarnessError> {
        while let Some(before) = history.wanted() {
            history.prepend(
                self.call("session/page", page(session, history.through_seq, before)).await?,
            );
        }
        Ok(history)
    }

    /// Whether the log has this record. dsh refuses to page through one that it lacks.
    async fn has_record(&self, session: &SessionId, seq: u64) -> Result<bool, HarnessError> {
        match self.tell("session/page", page(session, seq, 0)).await {
            Err(HarnessError::Refused(_)) => Ok(false),
            other => other.map(|()| true),
        }
    }
}

fn page(session: &SessionId, through: impl Into<Value>, before: u64) -> Value {
    json!({"request": {
        "address": address(session),
        "throughSeq": through.into(),
        "beforeSeq": before,
        "maxMessages": PAGE_MESSAGES,
    }})
}

/// One follow of one session.
pub(super) struct Follower {
    pub(super) link: Arc<Link>,
    pub(super) outlet: Arc<dyn Outlet>,
    pub(super) session: SessionId,
    pub(super) follow: Follow,
}

impl Follower {
    /// Says through `opened` whether the session could be read, and then reports its events.
    pub(super) async fn run(self, opened: oneshot::Sender<Result<(), HarnessError>>) {
        let (history, stream) = match self.open().await {
            Ok(read) => read,
            Err(error) => return drop(opened.send(Err(error))),
        };
        let _ = opened.send(Ok(()));
        let Err(error) = self.relay(history, stream).await;
        if self.link.mux.is_open() {
            tracing::debug!(%error, "lost the stream of a dsh session");
            self.report(vec![SessionEvent::Lost]).await;
        }
    }

    async fn open(&self) -> Result<(History, Stream), HarnessError> {
        // A snapshot from the middle of `unpark` would show its prompt as dropped.
        let settled = self.link.requeuing.read().await;
        let (snapshot, stream) = self.link.snapshot(&self.session, self.follow.typing).await?;
        drop(settled);
        let history = History::new(snapshot, self.follow.from.as_ref());
        Ok((self.link.page_back(&self.session, history).await?, stream))
    }

    async fn relay(
        &self,
        history: History,
        mut stream: Stream,
    ) -> Result<Infallible, HarnessError> {
        let Self { link, session, .. } = self;
        let (mut dialogs, mut running) = (link.dialogs.subscribe(), link.running.subscribe());
        let (mut log, mut out) =
            Log::replay(self.follow.number, history, &link.dialogs_of(session));
        loop {
            self.report(std::mem::take(&mut out)).await;
            // Records that wait may already settle what the last one left open.
            if stream.is_drained() {
                log.ask(&link.dialogs_of(session), &mut out);
                self.conclude(&mut log, &mut out).await?;
                self.report(std::mem::take(&mut out)).await;
            }
            tokio::select! {
                item = stream.next() => if let Some(item) = item? {
                    log.advance(item, &mut out);
                },
                _ = dialogs.changed() => {}
                _ = running.changed() => {}
            }
        }
    }

    /// Draws the conclusions that rest on a record not being there, after making sure with dsh.
    async fn conclude(
        &self,
        log: &mut Log,
        out: &mut Vec<SessionEvent>,
    ) -> Result<(), HarnessError> {
        let Self { link, session, .. } = self;
        let next = log.next_seq();
        if log.has_unconfirmed_drop() {
            drop(link.requeuing.read().await);
            if !link.has_record(session, next).await? {
                log.confirm_drops(out);
            }
        }
        // The announcement that a session is idle overtakes its last records, and may be stale.
        let seems_abandoned = log.has_open_turn() && !link.running.borrow().contains(session);
        if seems_abandoned
            && !link.has_record(session, next).await?
            && !link.running_sessions().await?.contains(session)
            && !link.has_record(session, next).await?
        {
            log.abandon_turn(out);
        }
        Ok(())
    }

    async fn report(&self, events: Vec<SessionEvent>) {
        for event in events {
            // 0.1.2 logs every piece of text, asked or not.
            if self.follow.typing || !matches!(event, SessionEvent::Typing(_)) {
                self.outlet.report(AgentEvent::Session(self.session.clone(), event)).await;
            }
        }
    }
}
