//! An agent as the port describes it, moved by the test. Unlike dsh it never drops a repeated
//! prompt, so every resend shows as a second run.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use larkrein_core::ports::*;
use larkrein_core::{Body, PromptId, RequestId, SessionId, Timestamp};

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) workspace: PathBuf,
    pub(crate) title: Option<Body>,
    pub(crate) updated_at: Timestamp,
    pub(crate) archived: bool,
    pub(crate) subagent: bool,
    pub(crate) model: Option<ModelChoice>,
    /// The text of the open turn's prompt.
    pub(crate) turn: Option<String>,
    pub(crate) queue: VecDeque<(PromptId, Body)>,
    pub(crate) asked: Vec<RequestId>,
    pub(crate) followed: bool,
    parked: bool,
    log: Vec<SessionEvent>,
    /// Where the last finished turn ends in the log.
    settled: usize,
}

#[derive(Default)]
pub(crate) struct State {
    /// Like dsh: it outlives us, keeps a log, queues and can be steered. Otherwise like an ACP agent.
    pub(crate) durable: bool,
    pub(crate) down: bool,
    pub(crate) takes_no_images: bool,
    pub(crate) sessions: BTreeMap<SessionId, Session>,
    /// Reported, and not yet seen by the core.
    pub(crate) reports: VecDeque<AgentEvent>,
    pub(crate) prompts: Vec<Prompt>,
    /// The text of each prompt that a turn took up.
    pub(crate) runs: Vec<String>,
    /// Each answer of ours that counted.
    pub(crate) responses: Vec<(RequestId, Response)>,
    pub(crate) commands_run: Vec<String>,
    /// Fails the next call; `true` applies it first.
    pub(crate) faults: VecDeque<(HarnessError, bool)>,
    ids: u64,
}

#[derive(Default)]
pub(crate) struct FakeAgent(Mutex<State>);

pub(crate) fn up() -> AgentEvent {
    AgentEvent::Link(AgentLink::Up { web_url: Some("http://127.0.0.1:3080/".into()) })
}

impl State {
    fn next_id(&mut self, prefix: &str) -> String {
        self.ids += 1;
        format!("{prefix}-{}", self.ids)
    }

    pub(crate) fn session(&mut self, id: &SessionId) -> &mut Session {
        self.sessions.get_mut(id).unwrap()
    }

    pub(crate) fn add_session(&mut self, workspace: &Path) -> SessionId {
        let id = SessionId::from(self.next_id("session"));
        self.sessions
            .insert(id.clone(), Session { workspace: workspace.to_owned(), ..Session::default() });
        id
    }

    pub(crate) fn emit(&mut self, id: &SessionId, event: SessionEvent) {
        let session = self.session(id);
        session.log.push(event.clone());
        if session.followed {
            self.reports.push_back(AgentEvent::Session(id.clone(), event));
        }
    }

    pub(crate) fn begin_turn(&mut self, id: &SessionId, text: &str) {
        let turn = self.next_id("turn");
        self.session(id).turn = Some(text.to_owned());
        self.emit(id, SessionEvent::TurnStarted(turn.into()));
    }

    fn claim(&mut self, id: &SessionId, prompt: PromptId, text: Body) {
        self.runs.push(text.to_string());
        self.emit(id, SessionEvent::Claimed { prompt, text });
    }

    fn go_on(&mut self, id: &SessionId) {
        let session = self.session(id);
        if session.turn.is_none()
            && !session.parked
            && let Some((prompt, text)) = session.queue.pop_front()
        {
            self.begin_turn(id, &text);
            self.claim(id, prompt, text);
        }
    }

    fn enqueue(&mut self, id: &SessionId, prompt: PromptId, text: Body) {
        if self.durable {
            self.emit(id, SessionEvent::Queued(prompt.clone()));
        }
        let session = self.session(id);
        session.queue.push_back((prompt, text));
        session.parked = false;
        self.go_on(id);
    }

    pub(crate) fn type_on_web(&mut self, id: &SessionId, text: &str) {
        let prompt = self.next_id("web");
        self.enqueue(id, prompt.into(), text.into());
    }

    pub(crate) fn end_turn(&mut self, id: &SessionId, ending: Ending) {
        let session = self.session(id);
        session.turn.take().expect("a turn is open");
        session.asked.clear();
        session.parked = matches!(ending, Ending::Stopped | Ending::Interrupted);
        session.settled = session.log.len() + 1;
        let cursor = session.settled.to_string().into();
        self.emit(id, SessionEvent::TurnEnded { ending, cursor });
        self.go_on(id);
    }

    /// The id that the next request will get.
    pub(crate) fn next_request(&self) -> String {
        format!("request-{}", self.ids + 1)
    }

    pub(crate) fn ask(&mut self, id: &SessionId, ask: Ask) -> RequestId {
        let request = RequestId::from(self.next_id("request"));
        self.session(id).asked.push(request.clone());
        self.emit(id, SessionEvent::Asked(Request { id: request.clone(), ask }));
        request
    }

    /// Returns whether this decision was the first.
    pub(crate) fn settle(&mut self, id: &SessionId, request: &RequestId, outcome: Outcome) -> bool {
        let asked = &mut self.session(id).asked;
        let Some(position) = asked.iter().position(|open| open == request) else { return false };
        asked.remove(position);
        self.emit(id, SessionEvent::Settled(request.clone(), outcome));
        true
    }

    /// The process dies. A durable agent stays down until [`restart`](Self::restart).
    pub(crate) fn die(&mut self) {
        if self.durable {
            self.down = true;
            self.sessions.values_mut().for_each(|session| session.followed = false);
            self.reports.push_back(AgentEvent::Link(AgentLink::Down(Trouble::Unreachable)));
        }
        for id in self.sessions.keys().cloned().collect::<Vec<_>>() {
            if self.session(&id).turn.is_some() {
                self.end_turn(&id, Ending::Interrupted);
            }
        }
    }

    pub(crate) fn restart(&mut self) {
        if std::mem::take(&mut self.down) {
            self.reports.push_back(up());
        }
    }

    /// The bridge's process ended, and an agent that is not durable with it.
    pub(crate) fn lose_client(&mut self) {
        self.reports.clear();
        for session in self.sessions.values_mut() {
            session.followed = false;
            if !self.durable {
                (session.turn, session.asked) = (None, Vec::new());
                session
                    .log
                    .iter_mut()
                    .for_each(|event| *event = SessionEvent::Usage(Usage::default()));
                session.settled = session.log.len();
            }
        }
    }

    fn call<T>(
        &mut self,
        apply: impl FnOnce(&mut Self) -> Result<T, HarnessError>,
    ) -> Result<T, HarnessError> {
        match self.faults.pop_front() {
            _ if self.down => Err(HarnessError::Unavailable(Trouble::Unreachable)),
            Some((error, true)) => apply(self).and(Err(error)),
            Some((error, false)) => Err(error),
            None => apply(self),
        }
    }

    fn about<T>(
        &mut self,
        id: &SessionId,
        apply: impl FnOnce(&mut Self) -> Result<T, HarnessError>,
    ) -> Result<T, HarnessError> {
        self.call(|state| {
            if state.sessions.contains_key(id) {
                apply(state)
            } else {
                Err(HarnessError::NoSuchSession)
            }
        })
    }
}

impl FakeAgent {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.try_lock().unwrap()
    }
}

fn models() -> Vec<Model> {
    let model = |provider: &str, id: &str, efforts: &[&str]| Model {
        provider: provider.into(),
        id: id.into(),
        name: id.to_uppercase(),
        efforts: efforts.iter().map(|effort| (*effort).into()).collect(),
    };
    vec![
        model("acme", "fast", &["low", "high"]),
        model("acme", "deep", &["high", "max"]),
        model("local", "tiny", &[]),
    ]
}

#[async_trait]
impl Harness for FakeAgent {
    async fn run(&self, _: Arc<dyn Outlet>) {
        unreachable!("the world hands events to the core itself")
    }

    async fn create(&self, workspace: &Path) -> Result<SessionId, HarnessError> {
        self.state().call(|state| Ok(state.add_session(workspace)))
    }

    async fn follow(
        &self,
        SessionRef { id, .. }: &SessionRef,
        follow: Follow,
    ) -> Result<(), HarnessError> {
        self.state().about(id, |state| {
            let (complete, session) = (state.durable, state.session(id));
            let from = follow.from.map_or(session.settled, |cursor| cursor.as_str().parse().unwrap());
            let still_told = |event: &&SessionEvent| !matches!(event, SessionEvent::Asked(asked) if !session.asked.contains(&asked.id));
            let mut events = vec![SessionEvent::Replaying(follow.number)];
            events.extend(session.log[from..].iter().filter(still_told).cloned());
            events.extend(session.title.clone().map(SessionEvent::Titled));
            let queued = session.queue.iter().map(|(prompt, _)| prompt.clone()).collect();
            events.push(SessionEvent::CaughtUp { cursor: session.settled.to_string().into(), queued, complete });
            session.followed = true;
            state.reports.extend(events.into_iter().map(|event| AgentEvent::Session(id.clone(), event)));
            Ok(())
        })
    }

    async fn unfollow(&self, id: &SessionId) {
        self.state().sessions.get_mut(id).into_iter().for_each(|session| session.followed = false);
    }

    async fn prompt(
        &self,
        SessionRef { id, .. }: &SessionRef,
        prompt: &Prompt,
    ) -> Result<(), HarnessError> {
        self.state().about(id, |state| {
            let busy = state.session(id).turn.is_some();
            let texts = prompt.parts.iter().filter_map(|part| {
                if let PromptPart::Text(text) = part { Some(&**text) } else { None }
            });
            let texts: Vec<_> = texts.collect();
            if state.takes_no_images && texts.len() < prompt.parts.len() {
                return Err(HarnessError::NoImages);
            }
            if !state.durable && prompt.steer {
                return Err(HarnessError::Unsupported);
            }
            assert!(state.durable || !busy, "an agent with no queue was prompted during a turn");
            state.prompts.push(prompt.clone());
            let (prompt_id, text) = (prompt.id.clone(), texts.join("\n").into());
            if prompt.steer && busy {
                state.claim(id, prompt_id, text)
            } else {
                state.enqueue(id, prompt_id, text)
            }
            Ok(())
        })
    }

    async fn cancel(&self, id: &SessionId) -> Result<(), HarnessError> {
        self.state().about(id, |state| {
            if state.session(id).turn.is_some() {
                state.end_turn(id, Ending::Stopped);
            }
            Ok(())
        })
    }

    async fn respond(
        &self,
        id: &SessionId,
        request: &RequestId,
        response: &Response,
    ) -> Result<(), HarnessError> {
        self.state().about(id, |state| {
            let outcome = match response {
                Response::Allow => Outcome::Allowed,
                Response::Reject => Outcome::Rejected,
                Response::Answers(_) => Outcome::Answered,
            };
            if state.settle(id, request, outcome) {
                state.responses.push((request.clone(), response.clone()));
            }
            Ok(())
        })
    }

    async fn sessions(&self) -> Result<Vec<SessionInfo>, HarnessError> {
        let info = |(id, session): (&SessionId, &Session)| SessionInfo {
            id: id.clone(),
            workspace: Some(session.workspace.clone()),
            title: session.title.clone(),
            updated_at: session.updated_at,
            running: session.turn.is_some(),
            archived: session.archived,
            subagent: session.subagent,
        };
        self.state().call(|state| Ok(state.sessions.iter().map(info).collect()))
    }

    async fn withdraw(&self, id: &SessionId, prompt: &PromptId) -> Result<(), HarnessError> {
        self.state().about(id, |state| {
            let queue = &mut state.session(id).queue;
            let position = queue.iter().position(|(queued, _)| queued == prompt);
            queue.remove(position.ok_or(HarnessError::Refused("too-late".into()))?);
            state.emit(id, SessionEvent::Dropped(prompt.clone()));
            Ok(())
        })
    }

    async fn unpark(&self, id: &SessionId) -> Result<(), HarnessError> {
        self.state().about(id, |state| {
            state.session(id).parked = false;
            state.go_on(id);
            Ok(())
        })
    }

    async fn models(&self, SessionRef { id, .. }: &SessionRef) -> Result<Catalogue, HarnessError> {
        let default = ModelChoice { provider: "acme".into(), model: "fast".into(), effort: None };
        self.state().about(id, |state| {
            Ok(Catalogue {
                current: state.session(id).model.clone().or(Some(default)),
                models: models(),
            })
        })
    }

    async fn select_model(
        &self,
        SessionRef { id, .. }: &SessionRef,
        choice: &ModelChoice,
    ) -> Result<(), HarnessError> {
        self.state().about(id, |state| {
            models()
                .iter()
                .find(|model| model.id == choice.model)
                .ok_or(HarnessError::Refused("no-such-model".into()))?;
            state.session(id).model = Some(choice.clone());
            Ok(())
        })
    }

    async fn commands(&self, _: &SessionRef) -> Result<Vec<AgentCommand>, HarnessError> {
        self.state().call(|_| {
            Ok(["compact", "permission"]
                .map(|name| AgentCommand { name: name.into(), as_prompt: false })
                .to_vec())
        })
    }

    async fn command(&self, _: &SessionRef, line: &Body) -> Result<Body, HarnessError> {
        self.state().call(|state| {
            state.commands_run.push(line.to_string());
            Ok(format!("ran {}", &**line).into())
        })
    }
}
