//! What people and agents do in a scenario, and what the chat then looks like. Each deed lets
//! everything happen that needs no time.

use std::fmt::Write as _;
use std::time::Duration;

use larkrein_core::ports::*;
use larkrein_core::*;

use super::chat::{Api, Fault, Sent, buttons, title};
use super::{OWNER, World};

pub(crate) fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) fn minutes(count: u64) -> Duration {
    seconds(60 * count)
}

pub(crate) fn place(chat: &str) -> Place {
    Place { chat: chat.into(), topic: None }
}

impl World {
    /// With a session bound by `/new`, which the transcript leaves out.
    pub(crate) fn bound() -> Self {
        Self::new().bind()
    }

    pub(crate) fn bind(mut self) -> Self {
        self.user_says("/new");
        self.advance(seconds(10));
        self.forget_so_far();
        self
    }

    /// With an agent like an ACP one.
    pub(crate) fn without_a_log(self) -> Self {
        self.agent.state().durable = false;
        self
    }

    pub(crate) fn forget_so_far(&mut self) {
        let mut chat = self.chat.state();
        self.said = vec![(chat.sent.len(), String::new())];
        chat.calls.clear();
    }

    pub(crate) fn restart(&mut self) {
        self.crash();
        self.settle();
    }

    /// A message from the owner in their private chat, not yet written.
    pub(crate) fn message(&self, text: &str) -> Incoming {
        Incoming {
            id: format!("om_user{}", self.chat.state().written.len()).into(),
            place: place("oc_owner"),
            in_group: Some(false),
            sender: OWNER.into(),
            sent_at: self.now,
            mentions_bot: false,
            quotes: None,
            pieces: vec![Piece::Text(text.into())],
        }
    }

    /// Puts it in the chat's history; no event comes.
    pub(crate) fn write(&mut self, message: &Incoming) {
        let pieces = message.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.chars().take(80).collect(),
            Piece::Attachment(file) => format!("<{:?}>", file.kind),
            Piece::Voice(_) => "<Voice>".into(),
            other => format!("<{other:?}>"),
        });
        let name = message.sender.as_str().trim_start_matches("ou_");
        let mut chat = self.chat.state();
        self.said.push((
            chat.sent.len(),
            format!("{name}: {}", pieces.collect::<Vec<String>>().join(" ")),
        ));
        chat.written.push(message.clone());
    }

    pub(crate) fn send(&mut self, message: Incoming) -> Incoming {
        self.write(&message);
        self.redeliver(&message);
        message
    }

    pub(crate) fn redeliver(&mut self, message: &Incoming) {
        assert_eq!(self.deliver(ChatEvent::Message(message.clone())), Ack::Done);
        self.settle();
    }

    pub(crate) fn user_says(&mut self, text: &str) -> Incoming {
        self.send(self.message(text))
    }

    pub(crate) fn recall(&mut self, message: &Incoming) {
        self.chat.state().recalled.push(message.id.clone());
        self.deliver(ChatEvent::Recalled(message.id.clone()));
        self.settle();
    }

    pub(crate) fn reconnect(&mut self) {
        self.input(Input::ChatLink(ChatLink::Down("closed".into())));
        self.input(Input::ChatLink(ChatLink::Up));
        self.settle();
    }

    pub(crate) fn fail(&mut self, api: Api, fault: Fault, times: usize) {
        self.chat.state().faults.extend(std::iter::repeat_n((api, fault), times));
    }

    /// The owner's tap on the newest button whose label holds `label`, not yet made.
    pub(crate) fn button(&self, label: &str) -> Tap {
        let found = self.sent().into_iter().rev().find_map(|sent| {
            let (_, action) =
                buttons(sent.content()).into_iter().find(|(text, _)| text.contains(label))?;
            Some(Tap { message: sent.id, user: OWNER.into(), action, form: Default::default() })
        });
        found.unwrap_or_else(|| panic!("no button {label:?} in\n{}", self.transcript()))
    }

    /// Returns the toast, marked with `!` if the tap did nothing.
    pub(crate) fn press(&mut self, tap: Tap) -> String {
        let Ack::Tapped { toast, card } = self.deliver(ChatEvent::Tap(tap.clone())) else {
            panic!("a tap needs feedback")
        };
        assert!(toast.is_some() || card.is_some(), "a tap needs feedback");
        card.into_iter().for_each(|card| self.chat.state().replace(&tap.message, card).unwrap());
        self.settle();
        toast
            .map(|toast| format!("{}{}", if toast.success { "" } else { "!" }, toast.text))
            .unwrap_or_default()
    }

    pub(crate) fn tap(&mut self, label: &str) -> String {
        self.press(self.button(label))
    }

    /// The session with an open turn, or else the newest that is followed.
    pub(crate) fn session(&self) -> SessionId {
        let agent = self.agent.state();
        let best = agent
            .sessions
            .iter()
            .max_by_key(|(id, one)| (one.turn.is_some(), one.followed, id.as_str().len(), *id));
        best.expect("the agent has a session").0.clone()
    }

    pub(crate) fn agent_does<T>(
        &mut self,
        deed: impl FnOnce(&mut super::agent::State, &SessionId) -> T,
    ) -> T {
        let session = self.session();
        let result = deed(&mut self.agent.state(), &session);
        self.settle();
        result
    }

    pub(crate) fn agent_emits(&mut self, event: SessionEvent) {
        self.agent_does(|agent, session| agent.emit(session, event));
    }

    /// A tool call that took 1.5 s.
    pub(crate) fn agent_uses(&mut self, activity: Activity, object: &str) {
        let (call, at) = (CallId::from(format!("call {object}")), self.now);
        self.agent_emits(SessionEvent::ToolStarted {
            call: call.clone(),
            activity,
            object: object.into(),
            at,
        });
        self.agent_emits(SessionEvent::ToolEnded {
            call,
            failed: false,
            at: at + Duration::from_millis(1500),
        });
    }

    pub(crate) fn agent_writes(&mut self, path: &str, content: &str) {
        self.put_file(path, content);
        self.agent_uses(Activity::Change, path);
    }

    pub(crate) fn put_file(&mut self, path: &str, content: impl AsRef<[u8]>) {
        self.files
            .state()
            .files
            .insert(std::path::Path::new(super::APP).join(path), content.as_ref().to_vec());
    }

    pub(crate) fn file(&self, path: &str) -> Option<String> {
        let bytes =
            self.files.state().files.get(&std::path::Path::new(super::APP).join(path))?.clone();
        Some(String::from_utf8(bytes).unwrap())
    }

    pub(crate) fn agent_asks(&mut self, command: &str) -> RequestId {
        let ask = Ask::Approval {
            tool: "bash".into(),
            reason: "needs the network".into(),
            action: command.into(),
        };
        self.agent_does(|agent, session| agent.ask(session, ask))
    }

    pub(crate) fn agent_ends(&mut self, ending: Ending) {
        self.agent_does(|agent, session| agent.end_turn(session, ending));
    }

    pub(crate) fn agent_finishes(&mut self, answer: &str) {
        self.agent_emits(SessionEvent::Answer(answer.into()));
        self.agent_ends(Ending::Completed);
    }

    pub(crate) fn web_types(&mut self, text: &str) {
        self.agent_does(|agent, session| agent.type_on_web(session, text));
    }

    pub(crate) fn runs(&self) -> Vec<String> {
        self.agent.state().runs.clone()
    }

    pub(crate) fn responses(&self) -> Vec<(RequestId, Response)> {
        self.agent.state().responses.clone()
    }

    pub(crate) fn api_calls(&self) -> Vec<Api> {
        self.chat.state().calls.clone()
    }

    /// The bot's messages since [`forget_so_far`](Self::forget_so_far).
    pub(crate) fn sent(&self) -> Vec<Sent> {
        let from =
            self.said.first().filter(|(_, line)| line.is_empty()).map_or(0, |(from, _)| *from);
        self.chat.state().sent[from..].to_vec()
    }

    pub(crate) fn last(&self) -> String {
        self.sent().last().expect("the bot has said something").text()
    }

    /// How many of the bot's messages show `text`.
    pub(crate) fn shown(&self, text: &str) -> usize {
        self.sent().iter().filter(|sent| sent.text().contains(text)).count()
    }

    pub(crate) fn bodies_on_disk(&self) -> Vec<&str> {
        self.disk.values().filter(|row| row.body.is_some()).map(|row| row.key.as_str()).collect()
    }

    /// The chat as it is now. A card is drawn with `│`, under the titles that it had before.
    pub(crate) fn transcript(&self) -> String {
        let (sent, mut text) = (self.sent(), String::new());
        let skipped = self.chat.state().sent.len() - sent.len();
        for index in 0..=sent.len() {
            let before = self
                .said
                .iter()
                .filter(|(after, line)| *after == skipped + index && !line.is_empty());
            before.for_each(|(_, line)| writeln!(text, "{line}").unwrap());
            let Some(message) = sent.get(index) else { break };
            let mut titles: Vec<_> =
                message.versions.iter().map(|(_, content)| title(content)).collect();
            titles.dedup();
            titles.pop();
            match message.content() {
                Content::Card(_) => {
                    let earlier = if titles.is_empty() {
                        String::new()
                    } else {
                        format!(" was {}", titles.join(", "))
                    };
                    writeln!(text, "  ┌{earlier}").unwrap();
                    message.text().lines().for_each(|line| {
                        writeln!(text, "{}", format!("  │ {line}").trim_end()).unwrap()
                    });
                }
                Content::Media(kind, key) => {
                    writeln!(text, "  bot: <{kind:?} {}>", self.chat.state().media[key].0).unwrap()
                }
                _ => {
                    writeln!(text, "  bot: {}", message.text().replace('\n', "\n       ")).unwrap()
                }
            }
        }
        text
    }
}
