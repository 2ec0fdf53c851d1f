//! All that is known about one agent, and what each of its lines means. No I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;

use larkrein_core::ports::{
    AgentEvent, AgentLink, Ending, Follow, HarnessError, Prompt, SessionEvent, SessionRef,
};
use larkrein_core::{SessionId, Timestamp, TurnId};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::options::Options;
use super::rpc::{Connection, Reply};
use super::session::Session;
use super::turn::{Out, Turn, cancelled};
use super::{UNREACHABLE, ending, refused};
use crate::json::string;

/// At this many, the oldest that is neither followed nor running is forgotten.
const MAX_SESSIONS: usize = 4096;

pub(super) struct State {
    /// Random, so that ids are not reused after a restart.
    run: u64,
    turns_started: u64,
    pub(super) shut_down: bool,
    pub(super) connection: Option<Connection>,
    pub(super) sessions: BTreeMap<SessionId, Session>,
    /// Those that may have a conversation under another id than their own, which is rare.
    pub(super) replaced: BTreeSet<SessionId>,
    /// When each turn was cancelled that the agent has yet to end. It is looked at after every line.
    stopping: BTreeMap<SessionId, Instant>,
    /// Those of the latest prompt. An agent may list hundreds of models for each session.
    usual_options: Options,
    /// The folders whose sessions are always asked for.
    pub(super) workspaces: Vec<PathBuf>,
    /// Events not yet reported.
    pub(super) outbox: VecDeque<AgentEvent>,
}

impl State {
    pub(super) fn new(run: u64) -> Self {
        let (sessions, replaced, stopping, workspaces, outbox) = Default::default();
        Self {
            run,
            turns_started: 0,
            shut_down: false,
            connection: None,
            sessions,
            replaced,
            stopping,
            usual_options: Options::default(),
            workspaces,
            outbox,
        }
    }

    pub(super) fn link(&self) -> AgentLink {
        match self.ready() {
            true => AgentLink::Up { web_url: None },
            false => AgentLink::Standby,
        }
    }

    fn ready(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.abilities.is_some())
    }

    /// The session's entry, made if it is new to us.
    pub(super) fn admit(&mut self, session: &SessionRef) -> Result<&mut Session, HarnessError> {
        if self.sessions.len() >= MAX_SESSIONS && !self.sessions.contains_key(&session.id) {
            let unused = self.sessions.iter().filter(|(id, session)| self.is_unused(id, session));
            let oldest = unused.min_by_key(|(_, session)| session.updated_at);
            let oldest = oldest.ok_or_else(|| refused("TOO_MANY_SESSIONS"))?.0.clone();
            self.sessions.remove(&oldest);
            self.replaced.remove(&oldest);
        }
        Ok(self.sessions.entry(session.id.clone()).or_insert_with(|| Session::new(session)))
    }

    pub(super) fn follow(&mut self, at: &SessionRef, follow: &Follow) -> Result<(), HarnessError> {
        self.unfollow(&at.id);
        let session = self.admit(at)?;
        let events = session.follow(follow);
        if session.conversation != at.id.as_str() {
            self.replaced.insert(at.id.clone());
        }
        self.emit(&at.id, Out { events, replies: Vec::new() });
        Ok(())
    }

    pub(super) fn unfollow(&mut self, id: &SessionId) {
        self.outbox.retain(|event| !matches!(event, AgentEvent::Session(of, _) if of == id));
        if let Some(session) = self.sessions.get_mut(id) {
            session.follow = None;
        }
    }

    pub(super) fn is_running(&self, id: &SessionId) -> bool {
        self.sessions.get(id).is_some_and(|session| session.turn.is_some())
    }

    pub(super) fn is_stopping(&self, id: &SessionId) -> bool {
        self.stopping.contains_key(id)
    }

    pub(super) fn is_unused(&self, id: &SessionId, session: &Session) -> bool {
        session.follow.is_none() && session.turn.is_none() && !self.is_stopping(id)
    }

    /// When the first unanswered cancel was sent, if ending the process would disturb nobody else.
    pub(super) fn only_stopping_since(&self) -> Option<Instant> {
        let pending = self.connection.as_ref()?.pending_count();
        self.stopping.values().min().copied().filter(|_| self.stopping.len() == pending)
    }

    pub(super) fn start_turn(
        &mut self,
        id: &SessionId,
        prompt: &Prompt,
        blocks: Value,
    ) -> Result<(), HarnessError> {
        let session = self.sessions.get_mut(id).filter(|session| session.options.is_some());
        let (Some(session), Some(connection)) = (session, &mut self.connection) else {
            return Err(UNREACHABLE);
        };
        if session.turn.is_some() || self.stopping.contains_key(id) {
            return Err(refused("BUSY"));
        }
        session.options.iter_mut().for_each(|options| options.share(&mut self.usual_options));
        let mut params = json!({"sessionId": session.conversation});
        params["prompt"] = blocks;
        let owner = id.clone();
        let on_reply = Box::new(move |state: &mut Self, reply| state.prompt_ended(&owner, reply));
        connection.request("session/prompt", params, on_reply);

        self.turns_started += 1;
        let turn = TurnId::from(format!("{:016x}-{}", self.run, self.turns_started));
        self.in_session(id, |session, out| session.start_turn(turn, prompt, out));
        Ok(())
    }

    fn prompt_ended(&mut self, id: &SessionId, reply: Reply) {
        if let Ok(result) = &reply {
            self.in_turn(id, |turn, out| turn.count_usage(&result["usage"], out));
        }
        self.stopping.remove(id);
        self.in_session(id, |session, out| session.end_turn(ending::of(&reply), out));
    }

    pub(super) fn cancel(&mut self, id: &SessionId) {
        if self.is_running(id) {
            self.tell_to_cancel(id);
            self.stopping.insert(id.clone(), Instant::now());
            self.in_session(id, |session, out| session.end_turn(Ending::Stopped, out));
        }
    }

    pub(super) fn tell_to_cancel(&mut self, id: &SessionId) {
        self.in_session(id, |session, out| {
            let params = json!({"sessionId": session.conversation});
            out.replies.push(json!({"method": "session/cancel", "params": params}));
        });
    }

    /// Forgets the process, whose task then ends it. Calls that wait for it fail.
    pub(super) fn disconnect(&mut self) {
        let was_ready = self.ready();
        for id in self.sessions.keys().cloned().collect::<Vec<_>>() {
            self.in_session(&id, |session, out| {
                session.end_turn(Ending::Interrupted, out);
                session.options = None;
            });
        }
        self.stopping.clear();
        self.connection = None;
        self.outbox.extend(was_ready.then_some(AgentEvent::Link(AgentLink::Standby)));
    }

    pub(super) fn disconnect_if_idle(&mut self) {
        if self.connection.as_ref().is_some_and(|connection| connection.pending_count() == 0) {
            self.disconnect();
        }
    }

    /// Stops waiting for a call. The agent may be hung, so the next call gets a new process if
    /// nobody else is using this one.
    pub(super) fn abandon(&mut self, call: u64) {
        if let Some(connection) = &mut self.connection {
            connection.take_pending(&call.into());
        }
        self.disconnect_if_idle();
    }

    pub(super) fn shut_down(&mut self) {
        self.shut_down = true;
        self.disconnect();
    }

    /// Takes one line of the agent's output. What is not a JSON-RPC message is ignored.
    pub(super) fn receive(&mut self, line: &[u8], now: Timestamp) {
        let (Some(connection), Some(mut message)) = (&mut self.connection, parse(line)) else {
            // The agent would wait for ever, and its user with it.
            if String::from_utf8_lossy(line).contains(r#":"session/request_permission""#) {
                self.disconnect();
            }
            return;
        };
        let (id, params) = (message["id"].take(), message["params"].take());
        match string(&message["method"]) {
            "" => {
                let reply = match message["error"].take() {
                    Value::Null => Ok(message["result"].take()),
                    error => Err(error),
                };
                if let Some(on_reply) = connection.take_pending(&id) {
                    on_reply(self, reply);
                }
            }
            "session/update" => {
                if let Some(owner) = self.owner(string(&params["sessionId"])) {
                    self.in_session(&owner, |it, out| it.update(&params["update"], now, out));
                }
            }
            "session/request_permission" => match self.owner(string(&params["sessionId"])) {
                Some(owner) if self.is_running(&owner) => {
                    self.in_turn(&owner, |turn, out| turn.ask(id, &params, now, out));
                }
                _ => self.send(cancelled(id)),
            },
            "$/cancel_request" => {
                for owner in self.sessions.keys().cloned().collect::<Vec<_>>() {
                    self.in_turn(&owner, |turn, out| turn.withdraw(&params["requestId"], out));
                }
            }
            _ if id.is_null() => {}
            _ => {
                self.send(json!({"id": id, "error": {"code": -32601, "message": "no such method"}}))
            }
        }
    }

    /// The session that the agent knows by this id.
    pub(super) fn owner(&self, conversation: &str) -> Option<SessionId> {
        let namesake = SessionId::from(conversation);
        let candidates = self.replaced.iter().chain([&namesake]);
        let known = candidates.filter_map(|id| self.sessions.get_key_value(id));
        let owners = known.filter(|(_, it)| it.conversation == conversation);
        owners.max_by_key(|(_, session)| session.turn.is_some()).map(|(id, _)| id.clone())
    }

    pub(super) fn in_turn(&mut self, id: &SessionId, step: impl FnOnce(&mut Turn, &mut Out)) {
        self.in_session(id, |session, out| {
            if let Some(turn) = &mut session.turn {
                step(turn, out);
            }
        });
    }

    pub(super) fn in_session(&mut self, id: &SessionId, step: impl FnOnce(&mut Session, &mut Out)) {
        let mut out = Out::default();
        if let Some(session) = self.sessions.get_mut(id) {
            step(session, &mut out);
        }
        self.emit(id, out);
    }

    fn emit(&mut self, id: &SessionId, out: Out) {
        if let Some(follow) = self.sessions.get(id).and_then(|session| session.follow.as_ref()) {
            let wanted = |event: &_| follow.typing || !matches!(event, SessionEvent::Typing(_));
            let events = out.events.into_iter().filter(wanted);
            self.outbox.extend(events.map(|event| AgentEvent::Session(id.clone(), event)));
        }
        out.replies.into_iter().for_each(|reply| self.send(reply));
    }

    fn send(&mut self, message: Value) {
        if let Some(connection) = &mut self.connection {
            connection.send(message);
        }
    }
}

/// The JSON object on a line.
fn parse(line: &[u8]) -> Option<Value> {
    let parsed = serde_json::from_slice(line)
        .or_else(|_| serde_json::from_str(&mend(&String::from_utf8_lossy(line))));
    parsed.ok().filter(Value::is_object)
}

/// Replaces escaped surrogates, which JavaScript writes only for half of a character that it cut.
/// `serde_json` refuses them, and the line may be one that the agent wants answered.
fn mend(json: &str) -> String {
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;
    while let Some((before, escape)) = rest.split_once('\\') {
        let unit = escape.strip_prefix('u').and_then(|digits| digits.split_at_checked(4));
        let surrogate = unit.filter(|(hex, _)| {
            u16::from_str_radix(hex, 16).is_ok_and(|unit| (0xd800..0xe000).contains(&unit))
        });
        let (kept, after) = match (surrogate, escape.strip_prefix('\\')) {
            (Some((_, after)), _) => ("\u{fffd}", after),
            (None, Some(after)) => ("\\\\", after),
            (None, None) => ("\\", escape),
        };
        mended.extend([before, kept]);
        rest = after;
    }
    mended + rest
}

/// What is reported when `output` is all that an agent writes after prompt 1 in its session `s`.
pub fn translate(output: &[u8]) -> Vec<AgentEvent> {
    let (connection, _unread) = Connection::new();
    let mut state = State { connection: Some(connection), ..State::new(0) };
    let at = SessionRef { id: "s".into(), workspace: PathBuf::from("/project") };
    state.follow(&at, &Follow { number: 0, from: None, typing: true }).expect("there is room");
    state.in_session(&at.id, |session, _| session.options = Some(Default::default()));
    let prompt = Prompt { id: "p".into(), steer: false, parts: Vec::new() };
    state.start_turn(&at.id, &prompt, json!([])).expect("the session is open and idle");
    state.outbox.clear();
    for line in output.split(|byte| *byte == b'\n') {
        state.receive(line, Timestamp::default());
    }
    state.disconnect();
    state.outbox.into()
}
