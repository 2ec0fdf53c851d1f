//! An async function as an agent. This keeps the port's books: ids, replays, requests and cancels.

mod session;
mod turn;

use std::collections::BTreeMap;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use larkrein_core::ports::{
    AgentEvent, AgentLink, Ending, Follow, Harness, HarnessError, Outlet, Prompt, PromptPart,
    Response, SessionEvent, SessionRef,
};
use larkrein_core::{RequestId, SessionId, TurnId};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use session::Session;
pub use turn::Turn;

type Working = Pin<Box<dyn Future<Output = Result<String, String>> + Send>>;

/// A [`Harness`] that runs a function of this program for each prompt. It takes text only, and
/// remembers nothing: keep a conversation under [`Turn::session`].
pub struct InProcess {
    code: Arc<dyn Fn(Turn) -> Working + Send + Sync>,
    sessions: Sessions,
    reporter: mpsc::UnboundedSender<AgentEvent>,
    reports: tokio::sync::Mutex<mpsc::UnboundedReceiver<AgentEvent>>,
}

/// The sessions that are followed or at work.
#[derive(Clone, Default)]
struct Sessions(Arc<Mutex<BTreeMap<SessionId, Session>>>);

impl Sessions {
    fn with_all<T>(&self, step: impl FnOnce(&mut BTreeMap<SessionId, Session>) -> T) -> T {
        step(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn with<T>(&self, id: &SessionId, step: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.with_all(|sessions| {
            let result = step(sessions.get_mut(id)?);
            if sessions[id].is_unused() {
                sessions.remove(id);
            }
            Some(result)
        })
    }

    /// Does nothing once that turn has ended.
    fn in_turn(&self, id: &SessionId, turn: &TurnId, step: impl FnOnce(&mut Session)) {
        self.with(id, |session| (session.turn() == Some(turn)).then(|| step(session)));
    }
}

/// Random, so that none is reused after a restart.
fn new_id<T: From<String>>() -> T {
    format!("{:032x}", fastrand::u128(..)).into()
}

impl InProcess {
    /// `code` returns its answer in Markdown, or a short code for its failure, such as `QUOTA`. A
    /// panic shows as an interrupted task, and `/stop` drops the future.
    pub fn new<F>(code: impl Fn(Turn) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, String>> + Send + 'static,
    {
        let (reporter, reports) = mpsc::unbounded_channel();
        Self {
            code: Arc::new(move |turn| Box::pin(code(turn))),
            sessions: Sessions::default(),
            reporter,
            reports: reports.into(),
        }
    }

    fn work(&self, turn: Turn) -> impl Future<Output = ()> + use<> {
        let (code, sessions) = (self.code.clone(), self.sessions.clone());
        async move {
            let (session, id, mut task) = (turn.session().clone(), turn.id.clone(), JoinSet::new());
            task.spawn(async move { code(turn).await });
            let result = task.join_next().await.and_then(Result::ok);
            sessions.in_turn(&session, &id, |session| match result {
                Some(Ok(answer)) => {
                    session.note(SessionEvent::Answer(answer.into()));
                    session.end(Ending::Completed);
                }
                Some(Err(code)) => session.end(Ending::Failed(code)),
                None => session.end(Ending::Interrupted),
            });
        }
    }
}

impl Drop for InProcess {
    fn drop(&mut self) {
        self.sessions.with_all(BTreeMap::clear);
    }
}

#[async_trait]
impl Harness for InProcess {
    async fn run(&self, outlet: Arc<dyn Outlet>) {
        let mut reports = self.reports.lock().await;
        outlet.report(AgentEvent::Link(AgentLink::Up { web_url: None })).await;
        while let Some(event) = reports.recv().await {
            outlet.report(event).await;
        }
    }

    async fn create(&self, _workspace: &Path) -> Result<SessionId, HarnessError> {
        Ok(new_id())
    }

    async fn follow(&self, session: &SessionRef, follow: Follow) -> Result<(), HarnessError> {
        let new = || Session::new(session.id.clone(), self.reporter.clone());
        self.sessions
            .with_all(|all| all.entry(session.id.clone()).or_insert_with(new).follow(&follow));
        Ok(())
    }

    async fn unfollow(&self, session: &SessionId) {
        self.sessions.with(session, Session::unfollow);
    }

    async fn prompt(&self, at: &SessionRef, prompt: &Prompt) -> Result<(), HarnessError> {
        let texts = prompt.parts.iter().map(|part| match part {
            PromptPart::Text(text) => Ok(&**text),
            PromptPart::Image { .. } => Err(HarnessError::NoImages),
        });
        let text = texts.collect::<Result<Vec<_>, _>>()?.join("\n");
        let begun = self.sessions.with(&at.id, |session| match session.turn() {
            Some(_) if prompt.steer => Err(HarnessError::Unsupported),
            Some(_) => Err(HarnessError::Refused("BUSY".into())),
            None => {
                let turn = Turn::new(self.sessions.clone(), at.clone(), text.as_str().into());
                session.begin(turn.id.clone(), self.work(turn));
                session
                    .note(SessionEvent::Claimed { prompt: prompt.id.clone(), text: text.into() });
                Ok(())
            }
        });
        begun.unwrap_or(Err(HarnessError::NoSuchSession))
    }

    async fn cancel(&self, session: &SessionId) -> Result<(), HarnessError> {
        self.sessions.with(session, |session| session.end(Ending::Stopped));
        Ok(())
    }

    async fn respond(
        &self,
        session: &SessionId,
        request: &RequestId,
        response: &Response,
    ) -> Result<(), HarnessError> {
        self.sessions.with(session, |session| session.settle(request, Some(response)));
        Ok(())
    }

    async fn shutdown(&self) {
        self.sessions.with_all(BTreeMap::clear);
    }
}
