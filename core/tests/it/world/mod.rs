//! The core between fake ports, on a clock that the test moves. The methods here are the
//! mechanics, one call, reply or event at a time; `script` has the words that scenarios use.

pub(crate) mod agent;
pub(crate) mod chat;
mod files;
mod script;

use std::collections::{BTreeMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use larkrein_core::ports::*;
use larkrein_core::*;

use self::agent::FakeAgent;
use self::chat::FakeChat;
use self::files::FakeFiles;
pub(crate) use self::script::{minutes, place, seconds};

pub(crate) const OWNER: &str = "ou_owner";
pub(crate) const COLLEAGUE: &str = "ou_colleague";
pub(crate) const STRANGER: &str = "ou_stranger";
pub(crate) const GROUP: &str = "oc_group";
pub(crate) const APP: &str = "/code/app";
/// 2027-01-15, 08:00 UTC.
const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);

pub(crate) struct World {
    pub(crate) settings: Settings,
    pub(crate) chat: Arc<FakeChat>,
    pub(crate) agent: Arc<FakeAgent>,
    pub(crate) files: Arc<FakeFiles>,
    pub(crate) disk: BTreeMap<String, Row>,
    pub(crate) audit: Vec<AuditRecord>,
    pub(crate) events: Vec<Event>,
    /// Asked for, and not yet performed.
    pub(crate) calls: VecDeque<Call>,
    /// Performed, and not yet seen by the core.
    pub(crate) replies: VecDeque<Reply>,
    /// Calls whose description holds one of these stay in flight.
    pub(crate) hanging: Vec<&'static str>,
    /// Replies whose description holds one of these stay on their way.
    pub(crate) delayed: Vec<&'static str>,
    /// How far the computer's clock is behind Feishu's.
    pub(crate) clock_lag: Duration,
    pub(crate) now: Timestamp,
    /// Prints every call and input.
    pub(crate) verbose: bool,
    bridge: Bridge,
    ports: Ports,
    /// What people wrote, each with how many messages the bot had sent by then.
    said: Vec<(usize, String)>,
}

pub(crate) fn settings() -> Settings {
    let access = Access {
        users: [OWNER.into(), COLLEAGUE.into()].into(),
        groups: [GROUP.into()].into(),
        roots: vec!["/code".into()],
        default_workspace: Some(APP.into()),
    };
    Settings { language: Language::En, ..Settings::new("dsh".into(), access) }
}

fn stored(disk: &BTreeMap<String, Row>) -> Stored {
    Stored { key: InstallKey::new([7; 32]), rows: disk.values().cloned().collect() }
}

impl World {
    /// With an agent like dsh, and nothing bound.
    pub(crate) fn new() -> Self {
        Self::with(|_| {})
    }

    pub(crate) fn with(configure: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = settings();
        configure(&mut settings);
        let (chat, agent, files) =
            (Arc::<FakeChat>::default(), Arc::<FakeAgent>::default(), Arc::<FakeFiles>::default());
        (chat.state().now, agent.state().durable) = (START, true);
        files.state().folders =
            [APP, "/code/site", "/code/old/site", "/code/我的 项目", "/code-private/keys"]
                .map(Into::into)
                .to_vec();
        let ports = Ports::new(chat.clone(), files.clone()).with_agent("dsh", agent.clone());
        let (bridge, _) =
            Bridge::recover(START, settings.clone(), stored(&BTreeMap::new())).unwrap();
        let mut world = Self {
            settings,
            chat,
            agent,
            files,
            disk: BTreeMap::new(),
            audit: Vec::new(),
            events: Vec::new(),
            calls: VecDeque::new(),
            replies: VecDeque::new(),
            hanging: Vec::new(),
            delayed: Vec::new(),
            clock_lag: Duration::ZERO,
            now: START,
            verbose: false,
            bridge,
            ports,
            said: Vec::new(),
        };
        world.restart();
        world
    }

    fn clock(&self) -> Timestamp {
        self.now - self.clock_lag
    }

    pub(crate) fn log(&self, what: std::fmt::Arguments) {
        if self.verbose {
            println!("{:>9} {what}", self.now.since(START).as_millis());
        }
    }

    pub(crate) fn status(&self) -> Status {
        self.bridge.status()
    }

    /// Commits, then acts. Returns the step's acknowledgement, if it has one.
    fn apply(&mut self, Step { writes, effects }: Step) -> Option<Ack> {
        for write in writes {
            match write {
                Write::Put { key, value, body } => {
                    assert!(
                        key.len() <= KEY_LIMIT_BYTES && value.len() <= VALUE_LIMIT_BYTES,
                        "{key} is too large"
                    );
                    let body = match body {
                        BodyWrite::Keep => self.disk.get(&key).and_then(|row| row.body.clone()),
                        BodyWrite::Set(body) => Some(body),
                        BodyWrite::Erase => None,
                    };
                    self.disk.insert(key.clone(), Row { key, value, body });
                }
                Write::Delete(key) => drop(self.disk.remove(&key)),
                Write::Audit(record) => self.audit.push(record),
            }
        }
        let mut answer = None;
        for effect in effects {
            match effect {
                Effect::Ack(_, ack) => {
                    assert!(answer.replace(ack).is_none(), "an event is answered once")
                }
                Effect::Call(call) => self.calls.push_back(call),
                Effect::Report(event) => self.events.push(event),
            }
        }
        answer
    }

    pub(crate) fn input(&mut self, input: Input) -> Option<Ack> {
        self.log(format_args!("{input:?}"));
        let step = self.bridge.step(self.clock(), input);
        self.apply(step)
    }

    pub(crate) fn deliver(&mut self, event: ChatEvent) -> Ack {
        self.input(Input::Chat(Receipt(0), event)).expect("every event is answered in its step")
    }

    /// The core takes `input`, and the process dies before the commit.
    pub(crate) fn crash_during(&mut self, input: Input) {
        drop(self.bridge.step(self.clock(), input));
        self.crash();
    }

    /// The process dies with whatever was in flight, and starts again from the disk.
    pub(crate) fn crash(&mut self) {
        self.die();
        self.boot();
    }

    pub(crate) fn die(&mut self) {
        self.calls.clear();
        self.replies.clear();
        self.agent.state().lose_client();
    }

    pub(crate) fn boot(&mut self) {
        self.log(format_args!("starting"));
        let (bridge, step) =
            Bridge::recover(self.clock(), self.settings.clone(), stored(&self.disk)).unwrap();
        self.bridge = bridge;
        self.apply(step);
        let mut agent = self.agent.state();
        let link = if agent.down {
            AgentEvent::Link(AgentLink::Down(Trouble::Unreachable))
        } else {
            agent::up()
        };
        agent.reports = [link].into();
        drop(agent);
        self.input(Input::ChatLink(ChatLink::Up));
    }

    pub(crate) fn perform(&mut self, index: usize) {
        let Some(call) = self.calls.remove(index) else { return };
        self.log(format_args!("{call:?}"));
        let reply = pin!(call.perform(&self.ports)).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(reply) = reply else { unreachable!("the fakes never wait") };
        self.replies.push_back(reply);
    }

    pub(crate) fn pass_reply(&mut self, index: usize) {
        if let Some(reply) = self.replies.remove(index) {
            self.input(Input::Reply(reply));
        }
    }

    /// Returns whether the agent had something to report.
    pub(crate) fn pass_report(&mut self) -> bool {
        let report = self.agent.state().reports.pop_front();
        report.map(|event| self.input(Input::Agent("dsh".into(), event))).is_some()
    }

    /// Lets everything happen that needs no time.
    pub(crate) fn settle(&mut self) {
        let free = |held: &[&str], item: &dyn std::fmt::Debug| {
            held.is_empty() || !held.iter().any(|word| format!("{item:?}").contains(word))
        };
        for _ in 0..100_000 {
            if let Some(index) = self.replies.iter().position(|reply| free(&self.delayed, reply)) {
                self.pass_reply(index);
            } else if let Some(index) = self.calls.iter().position(|call| free(&self.hanging, call))
            {
                self.perform(index);
            } else if !self.pass_report() {
                return;
            }
        }
        panic!("the core never comes to rest");
    }

    /// Moves the clock without the core's noticing, as when the computer sleeps.
    pub(crate) fn sleep(&mut self, time: Duration) {
        self.now = self.now + time;
        self.chat.state().now = self.now;
    }

    /// Lets `time` pass, with every deadline met on the dot. Returns how many there were.
    pub(crate) fn advance(&mut self, time: Duration) -> usize {
        let (end, mut deadlines) = (self.now + time, 0);
        loop {
            self.settle();
            let Some(due) =
                self.bridge.next_deadline().map(|at| at + self.clock_lag).filter(|due| *due <= end)
            else {
                break;
            };
            self.sleep(due.since(self.now));
            self.input(Input::Tick);
            deadlines += 1;
        }
        self.sleep(end.since(self.now));
        deadlines
    }
}
