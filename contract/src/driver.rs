//! Uses a [`Harness`] as the core does, and reads what it reports. For tests of your own,
//! besides the suite.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use larkrein_core::ports::{
    AgentEvent, AgentLink, Ending, Follow, Harness, HarnessError, Outlet, Prompt, PromptPart,
    Request, Response, SessionEvent as Event, SessionRef,
};
use larkrein_core::{Cursor, PromptId, RequestId, TurnId};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::PATIENCE;

/// A running harness, and what it has reported.
pub struct Driver {
    /// The adapter under test.
    pub harness: Arc<dyn Harness>,
    /// Every state of the link that has been read so far.
    pub links: Vec<AgentLink>,
    events: mpsc::UnboundedReceiver<AgentEvent>,
    /// Events that came while another session was being read.
    unread: VecDeque<AgentEvent>,
    running: JoinSet<()>,
}

struct Channel(mpsc::UnboundedSender<AgentEvent>);

#[async_trait]
impl Outlet for Channel {
    async fn report(&self, event: AgentEvent) {
        let _ = self.0.send(event);
    }
}

impl Driver {
    /// Runs the harness, and waits until it can be used.
    pub async fn start(harness: Arc<dyn Harness>) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let (mut running, runner) = (JoinSet::new(), harness.clone());
        running.spawn(async move { runner.run(Arc::new(Channel(sender))).await });
        let mut driver =
            Self { harness, links: Vec::new(), events, unread: VecDeque::new(), running };
        while matches!(driver.links.last(), None | Some(AgentLink::Down(_))) {
            assert!(driver.receive().await, "the link is only {:?}", driver.links);
            assert!(driver.unread.is_empty(), "the first report must be the link");
        }
        driver
    }

    /// Ends it as the bridge would.
    pub async fn shutdown(&mut self) {
        self.harness.shutdown().await;
        self.running.shutdown().await;
    }

    /// Makes a session and follows it.
    pub async fn create(&mut self, workspace: &Path) -> SessionRef {
        let id = self.harness.create(workspace).await.unwrap();
        let session = SessionRef { id, workspace: workspace.to_owned() };
        self.follow(&session, None).await;
        session
    }

    /// The replay, from `Replaying` to `CaughtUp`.
    pub async fn follow(&mut self, session: &SessionRef, from: Option<Cursor>) -> Vec<Event> {
        self.harness.follow(session, Follow { number: 7, from, typing: false }).await.unwrap();
        self.until(session, |event| *event == Event::Replaying(7)).await;
        let replay = self.until(session, |event| matches!(event, Event::CaughtUp { .. })).await;
        [vec![Event::Replaying(7)], replay].concat()
    }

    /// Sends a text prompt, and gives its id.
    pub async fn prompt(&self, session: &SessionRef, text: &str) -> PromptId {
        let prompt = prompt(text);
        self.harness.prompt(session, &prompt).await.unwrap();
        prompt.id
    }

    /// Sends a prompt and gives its whole turn.
    pub async fn turn(&mut self, session: &SessionRef, text: &str) -> Vec<Event> {
        self.prompt(session, text).await;
        self.until_ended(session).await
    }

    /// Stops the open turn.
    pub async fn cancel(&self, session: &SessionRef) {
        self.harness.cancel(&session.id).await.unwrap();
    }

    /// Answers a request.
    pub async fn respond(
        &self,
        session: &SessionRef,
        request: &RequestId,
        response: &Response,
    ) -> Result<(), HarnessError> {
        self.harness.respond(&session.id, request, response).await
    }

    /// The events up to the end of the turn.
    pub async fn until_ended(&mut self, session: &SessionRef) -> Vec<Event> {
        self.until(session, |event| matches!(event, Event::TurnEnded { .. })).await
    }

    /// The events up to the one request that must come.
    pub async fn until_asked(&mut self, session: &SessionRef) -> Vec<Event> {
        let last = |event: &Event| matches!(event, Event::Asked(_) | Event::TurnEnded { .. });
        let events = self.until(session, last).await;
        assert_eq!(asked(&events).len(), 1, "the agent did not ask: {events:?}");
        events
    }

    /// The session's next events, up to and including the first that is `last`.
    pub async fn until(
        &mut self,
        session: &SessionRef,
        last: impl Fn(&Event) -> bool,
    ) -> Vec<Event> {
        let ours = |event: &_| matches!(event, AgentEvent::Session(id, _) if *id == session.id);
        let mut events = Vec::new();
        while !events.last().is_some_and(&last) {
            match self.unread.iter().position(ours).and_then(|at| self.unread.remove(at)) {
                Some(AgentEvent::Session(_, event)) => events.push(event),
                _ => assert!(self.receive().await, "nothing came after {events:?}"),
            }
        }
        events
    }

    /// Whether an event came in time.
    async fn receive(&mut self) -> bool {
        match timeout(PATIENCE, self.events.recv()).await {
            Ok(Some(AgentEvent::Link(link))) => self.links.push(link),
            Ok(Some(AgentEvent::Gating(_))) => {}
            Ok(Some(event)) => self.unread.push_back(event),
            Ok(None) | Err(_) => return false,
        }
        true
    }
}

/// A text prompt with a new id.
pub fn prompt(text: &str) -> Prompt {
    let id = format!("{:032x}", fastrand::u128(..)).into();
    Prompt { id, steer: false, parts: vec![PromptPart::Text(text.into())] }
}

/// Waits for something that no event announces.
pub async fn eventually(mut holds: impl FnMut() -> bool) {
    let polling = async {
        while !holds() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, polling).await.expect("the condition never held");
}

/// The last of the events that `pick` takes.
fn last<'a, T>(events: &'a [Event], pick: impl Fn(&'a Event) -> Option<T>) -> Option<T> {
    events.iter().rev().find_map(pick)
}

/// The id of the last turn that started.
pub fn turn_id(events: &[Event]) -> &TurnId {
    last(events, |it| if let Event::TurnStarted(id) = it { Some(id) } else { None }).unwrap()
}

/// The last answer.
pub fn answer(events: &[Event]) -> Option<&str> {
    last(events, |it| if let Event::Answer(text) = it { Some(&**text) } else { None })
}

/// How the last turn ended.
pub fn ending(events: &[Event]) -> &Ending {
    end(events).0
}

/// The cursor after the last turn.
pub fn cursor(events: &[Event]) -> &Cursor {
    end(events).1
}

fn end(events: &[Event]) -> (&Ending, &Cursor) {
    let end = last(events, |event| match event {
        Event::TurnEnded { ending, cursor } => Some((ending, cursor)),
        _ => None,
    });
    end.unwrap_or_else(|| panic!("no turn ended in {events:?}"))
}

/// Every request.
pub fn asked(events: &[Event]) -> Vec<&Request> {
    events.iter().filter_map(|it| if let Event::Asked(it) = it { Some(it) } else { None }).collect()
}
