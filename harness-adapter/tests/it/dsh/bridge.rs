//! The adapter as the runtime holds it, with its events written as short lines.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use larkrein_core::ports::{
    AgentEvent, AgentLink, Ask, Follow, Harness, Outlet, Prompt, PromptPart, Request, Response,
    SessionEvent, SessionRef,
};
use larkrein_core::{Cursor, PromptId};
use larkrein_harness_adapter::{Dsh, DshSettings};
use larkrein_sim::{DshRig, DshWeb, ScriptedModel};
use tempfile::TempDir;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

const PATIENCE: Duration = Duration::from_secs(120);

pub(super) const CURRENT: &str = "0.2.1rc2";

/// A picture of one pixel.
pub(super) fn picture() -> PromptPart {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    PromptPart::Image {
        media_type: "image/png",
        bytes: BASE64_STANDARD.decode(png).expect("base64").into(),
    }
}

pub(super) fn prompt(id: &str, text: &str) -> Prompt {
    Prompt { id: id.into(), steer: false, parts: vec![PromptPart::Text(text.into())] }
}

/// An event without the ids and times that differ from run to run.
pub(super) fn line(event: &SessionEvent) -> String {
    match event {
        SessionEvent::Replaying(_) => "replaying".into(),
        SessionEvent::CaughtUp { queued, complete, .. } => {
            let queued: Vec<_> = queued.iter().map(PromptId::as_str).collect();
            format!("caught up [{}]{}", queued.join(" "), if *complete { "" } else { " in part" })
        }
        SessionEvent::Queued(prompt) => format!("queued {prompt}"),
        SessionEvent::Dropped(prompt) => format!("dropped {prompt}"),
        SessionEvent::TurnStarted(_) => "turn".into(),
        SessionEvent::Claimed { prompt, text } => format!("claimed {prompt}: {}", &**text),
        SessionEvent::Spawned(name) => format!("spawned {name}"),
        SessionEvent::Resumed(name) => format!("resumed {}", name.as_deref().unwrap_or("?")),
        SessionEvent::Typing(text) => format!("typing {}", &**text),
        SessionEvent::Remark(text) => format!("remark {}", &**text),
        SessionEvent::Answer(text) => format!("answer {}", &**text),
        SessionEvent::ToolStarted { activity, object, .. } => {
            format!("tool {activity:?} {}", &**object).trim_end().into()
        }
        SessionEvent::ToolEnded { failed, .. } => {
            if *failed { "tool failed" } else { "tool done" }.into()
        }
        SessionEvent::Plan(items) => {
            let items: Vec<_> =
                items.iter().map(|it| format!("{} {:?}", &*it.text, it.state)).collect();
            format!("plan {}", items.join(", "))
        }
        SessionEvent::Usage(usage) => {
            format!("usage {} {} {}", usage.input, usage.output, usage.cached)
        }
        SessionEvent::Retrying { attempt, .. } => format!("retry {attempt}"),
        SessionEvent::Asked(Request { ask: Ask::Approval { action, .. }, .. }) => {
            format!("asked to approve {}", &**action)
        }
        SessionEvent::Asked(Request { ask: Ask::Questions(questions), .. }) => {
            format!("asked {}", questions.iter().map(|it| &*it.text).collect::<Vec<_>>().join(" "))
        }
        SessionEvent::Settled(_, outcome) => format!("settled {outcome:?}"),
        SessionEvent::TurnEnded { ending, .. } => format!("ended {ending:?}"),
        SessionEvent::Titled(title) => format!("titled {}", &**title),
        SessionEvent::Lost | SessionEvent::ContextLost | SessionEvent::Blocked(_) => {
            format!("{event:?}")
        }
    }
}

/// Without titles, which come when they like, and without the token counts of every message.
pub(super) fn lines(events: &[SessionEvent]) -> Vec<String> {
    let told =
        events.iter().filter(|it| !matches!(it, SessionEvent::Titled(_) | SessionEvent::Usage(_)));
    told.map(line).collect()
}

struct Tap {
    events: mpsc::UnboundedSender<AgentEvent>,
    valve: Arc<Mutex<()>>,
}

#[async_trait]
impl Outlet for Tap {
    async fn report(&self, event: AgentEvent) {
        drop(self.valve.lock().await);
        let _ = self.events.send(event);
    }
}

/// Dropping it is a crash of the bridge.
pub(super) struct Bridge {
    pub(super) dsh: Arc<Dsh>,
    /// While it is locked, the outlet takes nothing.
    pub(super) valve: Arc<Mutex<()>>,
    /// Every session event that has been read.
    pub(super) seen: Vec<SessionEvent>,
    events: mpsc::UnboundedReceiver<AgentEvent>,
    _running: JoinSet<()>,
}

impl Bridge {
    pub(super) fn run(settings: DshSettings) -> Self {
        let dsh = Arc::new(Dsh::new(settings).expect("good settings"));
        let (sender, events) = mpsc::unbounded_channel();
        let valve = Arc::default();
        let outlet = Arc::new(Tap { events: sender, valve: Arc::clone(&valve) });
        let (mut running, runner) = (JoinSet::new(), dsh.clone());
        running.spawn(async move { runner.run(outlet).await });
        Self { dsh, valve, seen: Vec::new(), events, _running: running }
    }

    pub(super) async fn connected(settings: DshSettings) -> Self {
        let mut bridge = Self::run(settings);
        let link = bridge.link().await;
        assert!(matches!(link, AgentLink::Up { .. }), "{link:?}");
        bridge
    }

    async fn next(&mut self) -> AgentEvent {
        let event = tokio::time::timeout(PATIENCE, self.events.recv()).await.ok().flatten();
        event.unwrap_or_else(|| panic!("nothing more came after {:#?}", lines(&self.seen)))
    }

    /// The next change of the link.
    pub(super) async fn link(&mut self) -> AgentLink {
        loop {
            match self.next().await {
                AgentEvent::Link(link) => return link,
                AgentEvent::Session(_, event) => self.seen.push(event),
                AgentEvent::Gating(_) => {}
            }
        }
    }

    pub(super) async fn link_up(&mut self) {
        while !matches!(self.link().await, AgentLink::Up { .. }) {}
    }

    /// The lines up to and with the next that begins with `start`.
    pub(super) async fn until(&mut self, start: &str) -> Vec<String> {
        let from = self.seen.len();
        loop {
            let AgentEvent::Session(_, event) = self.next().await else {
                panic!("the link changed after {:#?}", lines(&self.seen));
            };
            let found = line(&event).starts_with(start);
            self.seen.push(event);
            if found {
                return lines(&self.seen[from..]);
            }
        }
    }

    /// The replay.
    pub(super) async fn follow(
        &mut self,
        session: &SessionRef,
        from: Option<Cursor>,
    ) -> Vec<String> {
        self.dsh
            .follow(session, Follow { number: 0, from, typing: false })
            .await
            .expect("a follow");
        self.until("caught up").await
    }

    /// Sends `text` under the id `text`.
    pub(super) async fn say(&self, session: &SessionRef, text: &str) {
        self.dsh.prompt(session, &prompt(text, text)).await.expect("a prompt");
    }

    /// Waits for the next request, allows it, and reads up to its end.
    pub(super) async fn allow(&mut self, session: &SessionRef) {
        self.until("asked").await;
        self.dsh.respond(&session.id, &self.request().id, &Response::Allow).await.unwrap();
        assert_eq!(self.until("settled").await, ["settled Allowed"]);
    }

    /// The last cursor that was read.
    pub(super) fn cursor(&self) -> Option<Cursor> {
        self.seen.iter().rev().find_map(|event| match event {
            SessionEvent::CaughtUp { cursor, .. } | SessionEvent::TurnEnded { cursor, .. } => {
                Some(cursor.clone())
            }
            _ => None,
        })
    }

    /// The last request that was read.
    pub(super) fn request(&self) -> Request {
        let asked = self.seen.iter().rev().find_map(|event| match event {
            SessionEvent::Asked(request) => Some(request.clone()),
            _ => None,
        });
        asked.expect("a request")
    }
}

/// A real dsh, its Web GUI, and a bridge that follows one new session.
pub(super) struct Scene {
    pub(super) model: ScriptedModel,
    pub(super) web: DshWeb,
    pub(super) bridge: Bridge,
    pub(super) session: SessionRef,
    pub(super) rig: DshRig,
    state: TempDir,
}

impl Scene {
    pub(super) async fn new(version: &str) -> Self {
        let model = ScriptedModel::start().await.expect("a model");
        let rig = DshRig::start(version, &model).await;
        let state = TempDir::new().expect("a folder");
        let mut bridge = Bridge::connected(attach(rig.printed_url(), &state)).await;
        let id = bridge.dsh.create(&rig.workspace()).await.expect("a session");
        let session = SessionRef { id, workspace: rig.workspace() };
        assert_eq!(bridge.follow(&session, None).await, ["replaying", "caught up []"]);
        Self { model, web: rig.web().await, bridge, session, rig, state }
    }

    /// Replaces the bridge by one that has only the cookie, and returns the old one's cursor.
    pub(super) async fn restart_bridge(&mut self) -> Option<Cursor> {
        let cursor = self.bridge.cursor();
        self.bridge = Bridge::run(attach(self.rig.url(), &self.state));
        self.bridge.link_up().await;
        cursor
    }

    /// Sends `text` and returns the lines of its turn.
    pub(super) async fn turn(&mut self, text: &str) -> Vec<String> {
        self.begin(text).await;
        self.bridge.until("ended").await
    }

    /// Sends `text` and reads up to its claim.
    pub(super) async fn begin(&mut self, text: &str) {
        self.bridge.say(&self.session, text).await;
        let expected = [format!("queued {text}"), "turn".into(), format!("claimed {text}: {text}")];
        assert_eq!(self.bridge.until("claimed").await, expected);
    }

    pub(super) fn id(&self) -> &str {
        self.session.id.as_str()
    }
}

pub(super) fn attach(url: String, state: &TempDir) -> DshSettings {
    DshSettings { url, state_dir: state.path().into(), ..DshSettings::default() }
}
