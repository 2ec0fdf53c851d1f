//! The bridge as one state machine. This file only routes: each input goes to its concern, and
//! then every concern, from the top down, acts on what it was left.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::chat::Chats;
use crate::delivery::{Cx, Outbox};
use crate::machine::{Effect, Env, Fault, Input, Reply, Step, Timer, UnreadableRow, Value, Waiter};
use crate::ports::{Ack, AgentEvent, AgentLink, Audience, ChatEvent, ChatLink, Gating, Stored};
use crate::{AgentName, SessionId, Settings, Timestamp};

const SWEEP_EVERY: Duration = Duration::from_secs(24 * 3600);

/// All of the bridge's state and decisions.
pub struct Bridge {
    cx: Cx,
    chats: Chats,
}

/// How a bridge is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// The connection to the chat service; `None` before its first report.
    pub chat: Option<ChatLink>,
    /// Why the latest call to the chat service failed, if it did.
    pub chat_error: Option<String>,
    /// The link to each agent; `None` before its first report.
    pub agents: BTreeMap<AgentName, Option<AgentLink>>,
    /// How each agent is gated, as of the latest look.
    #[serde(default)]
    pub gating: BTreeMap<AgentName, Gating>,
    /// Chats and topics that are bound to a session.
    pub bound_chats: usize,
    /// Tasks at work.
    pub running: usize,
    /// Tasks that wait for their turn.
    pub queued: usize,
    /// Approvals and questions that wait for a person.
    pub waiting_for_people: usize,
    /// Messages and final card states that the chat service does not have yet.
    pub undelivered: usize,
    /// API calls made this month.
    pub calls_this_month: u64,
    /// The configured monthly allowance.
    pub monthly_calls: u64,
}

impl Bridge {
    /// Loads the rows and takes up whatever is unfinished. There is no other way to start.
    ///
    /// # Errors
    /// If a row cannot be read, or does not fit the others. Going on without it could lose or
    /// repeat a message.
    pub fn recover(
        now: Timestamp,
        settings: Settings,
        stored: Stored,
    ) -> Result<(Self, Step), UnreadableRow> {
        let mut cx = Cx { env: Env::new(now, settings, stored.key), outbox: Outbox::default() };
        let mut chats = Chats::default();
        for row in stored.rows {
            if !(chats.load(&row)? || cx.outbox.load(&row)? || cx.env.load(&row)?) {
                return Err(UnreadableRow::of(&row));
            }
        }
        let last_id = cx.env.last_id()?;
        cx.outbox.check(last_id)?;
        chats.tasks.check(last_id)?;
        cx.outbox.recover(&mut cx.env);
        chats.recover(&mut cx);
        let mut bridge = Self { cx, chats };
        bridge.sweep(true);
        let step = bridge.finish_step();
        Ok((bridge, step))
    }

    /// Takes one input, and whatever is due by `now`.
    pub fn step(&mut self, now: Timestamp, input: Input) -> Step {
        self.cx.env.set_clock(now);
        // First, since what is due may be the work of someone who has just been removed.
        if let Input::Access(access) = &input {
            self.chats.access_changed(&mut self.cx, access.clone());
        }
        while let Some(timer) = self.cx.env.timers.take_due(now) {
            self.due(timer);
        }
        let Self { cx, chats } = self;
        match input {
            Input::Tick | Input::Access(_) => {}
            Input::Chat(receipt, event) => {
                let mut ack = Ack::Done;
                match event {
                    ChatEvent::Message(message) => chats.admit(cx, message),
                    ChatEvent::Recalled(message) => chats.recalled(cx, message),
                    ChatEvent::Tap(tap) => ack = chats.tapped(cx, &tap),
                }
                cx.env.step.effects.insert(0, Effect::Ack(receipt, ack));
            }
            Input::ChatLink(link) => chats.link_changed(cx, link),
            Input::Agent(agent, AgentEvent::Link(link)) => {
                chats.tasks.link_changed(cx, agent, link)
            }
            Input::Agent(agent, AgentEvent::Session(id, event)) => {
                chats.tasks.session_event(cx, agent, id, event)
            }
            Input::Agent(agent, AgentEvent::Gating(gating)) => {
                chats.tasks.gating_seen(cx, agent, gating)
            }
            Input::Guard(petitions) => chats.tasks.petitioned(cx, &petitions),
            Input::Reply(reply) => self.replied(reply),
            Input::Closing => chats.tasks.closing = true,
        }
        self.finish_step()
    }

    /// When to step next, with [`Input::Tick`], if nothing else happens first.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.cx.env.timers.next()
    }

    /// How the bridge is doing.
    pub fn status(&self) -> Status {
        let (env, tasks) = (&self.cx.env, &self.chats.tasks);
        let (bound_chats, running, queued) = tasks.counts();
        Status {
            chat: self.chats.link.clone(),
            chat_error: env.chat_error.as_ref().map(ToString::to_string),
            agents: env
                .settings
                .agents
                .keys()
                .map(|agent| (agent.clone(), tasks.link(agent).cloned()))
                .collect(),
            gating: env.settings.agents.keys().map(|it| (it.clone(), tasks.gating(it))).collect(),
            bound_chats,
            running,
            queued,
            waiting_for_people: tasks.approvals.count(),
            undelivered: self.cx.outbox.undelivered(),
            calls_this_month: env.calls_this_month(),
            monthly_calls: env.settings.delivery.monthly_calls,
        }
    }

    /// Whom the gate can ask about a call in `session`.
    pub fn audience(&self, session: &SessionId) -> Audience {
        self.chats.tasks.audience(&self.cx.env, session)
    }

    fn due(&mut self, timer: Timer) {
        let Self { cx, chats } = self;
        match timer {
            Timer::Lane(chat) => cx.outbox.lane_due(chat),
            Timer::Edit(card) => cx.outbox.pump_edit(&mut cx.env, card),
            Timer::Buzz(request) => chats.tasks.approvals.buzz_due(cx, request),
            Timer::Respond(request) => chats.tasks.approvals.send_decision(cx, request),
            Timer::Expire(request) => chats.tasks.approvals.expire(cx, request),
            Timer::Refresh(task) => chats.tasks.refresh_due(cx, task),
            Timer::Task(task) => chats.tasks.task_due(cx, task),
            Timer::Prepare(task) => chats.tasks.continue_preparing(cx, task),
            Timer::Session(session) => chats.tasks.session_due(session),
            Timer::Outage(agent) => chats.tasks.outage_due(cx, &agent),
            Timer::Held(place, user) => chats.held_due(cx, place, user),
            Timer::CatchUp(place) => chats.list(&mut cx.env, place),
            // Every step looks at the places that wait.
            Timer::Early(_) => {}
            Timer::Recalls(place) => chats.tasks.recalls_known(&mut cx.env, &place),
            Timer::Menu(menu) => chats.menu_due(menu),
            Timer::Sweep => self.sweep(false),
        }
    }

    fn replied(&mut self, Reply { waiter, returned }: Reply) {
        let Self { cx, chats } = self;
        match &returned {
            Err(Fault::Chat(error)) => cx.env.chat_failed(error),
            Ok(Value::Sent(_)) => cx.env.chat_error = None,
            Ok(_) | Err(_) => {}
        }
        match waiter {
            Waiter::Nobody => {}
            Waiter::Lane(chat) => cx.outbox.lane_replied(&mut cx.env, chat, returned),
            Waiter::Edit(card) => cx.outbox.edit_replied(&mut cx.env, card, returned),
            Waiter::Respond(request) => chats.tasks.approvals.responded(cx, request, &returned),
            Waiter::Buzz(card) => chats.tasks.approvals.buzz_replied(&mut cx.env, card, &returned),
            Waiter::Create(session) => chats.tasks.created(cx, session, returned),
            Waiter::Follow(session) => chats.tasks.followed(cx, session, returned),
            Waiter::Unfollow(session) => chats.tasks.unfollowed(session),
            Waiter::Configure(session) => chats.tasks.configured(cx, session, returned),
            Waiter::Cancel(session) => chats.tasks.cancelled(session),
            Waiter::Prepare(task) => chats.tasks.prepared(cx, task, returned),
            Waiter::Prompt(task) => chats.tasks.prompted(cx, task, returned),
            Waiter::Review(task) => chats.tasks.reviewed(cx, task, returned),
            Waiter::Order(place) => chats.order_replied(cx, place, returned),
            Waiter::CatchUp(place) => chats.listed(cx, place, returned),
        }
    }

    fn sweep(&mut self, starting: bool) {
        self.chats.sweep(&mut self.cx, starting);
        self.cx.outbox.sweep(&mut self.cx.env);
        self.cx.env.after(SWEEP_EVERY, Timer::Sweep);
    }

    fn finish_step(&mut self) -> Step {
        self.chats.finish_step(&mut self.cx);
        self.cx.outbox.finish_step(&mut self.cx.env);
        self.cx.env.finish_step()
    }
}
