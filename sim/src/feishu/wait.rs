//! Waiting for something to happen in the stand-in, without polling.

use std::sync::Arc;
use std::time::Duration;

use super::world::{Shared, World};
use super::{CallKind, Feishu, Message};

/// Long enough for a loaded machine; only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_mins(2);
const MESSAGES_IN_REPORT: usize = 30;

pub(super) async fn patiently<T>(shared: &Shared, what: &str, wait: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| {
        let report = shared.read(|world| {
            let from = world.messages.len().saturating_sub(MESSAGES_IN_REPORT);
            format!("{}violations: {:?}", transcript(&world.messages[from..]), world.violations)
        });
        panic!("gave up waiting for {what}\n{report}")
    })
}

pub(super) fn transcript(messages: &[Arc<Message>]) -> String {
    let line = |message: &Arc<Message>| {
        let who = if message.from_bot() { "bot " } else { "user" };
        let kind = match message.kind.as_str() {
            _ if message.recalled => "[recalled] ".into(),
            "text" => String::new(),
            "interactive" => "[card] ".into(),
            kind => format!("[{kind}] "),
        };
        format!("{who}  {kind}{}\n", message.text().replace('\n', "\n      "))
    };
    messages.iter().map(line).collect()
}

impl Feishu {
    async fn until(&self, what: &str, mut holds: impl FnMut(&World) -> bool) {
        let wait = self.shared.wait(|world| holds(world).then_some(()));
        patiently(&self.shared, what, wait).await;
    }

    /// Waits until a socket is connected.
    pub async fn wait_connected(&self) {
        self.wait_connection(1).await;
    }

    /// Waits until the `nth` socket ever made (counted from 1), or a later one, is connected.
    pub async fn wait_connection(&self, nth: usize) {
        let is_up = |world: &World| world.sockets.open.range(nth..).any(|(_, it)| it.is_upgraded);
        self.until("a connection", is_up).await;
    }

    /// Waits until no socket is connected.
    pub async fn wait_disconnected(&self) {
        self.until("every socket to close", |world| world.sockets.open.is_empty()).await;
    }

    /// Waits until this many ping frames have been answered, on all sockets together.
    pub async fn wait_pings(&self, pings: usize) {
        self.until("a ping", |world| world.sockets.pings >= pings).await;
    }

    /// Waits for the ACK of an event's latest delivery, and returns its code: 200 or 500. A
    /// message's event goes by the message's id.
    pub async fn wait_ack(&self, event: &str) -> u16 {
        patiently(&self.shared, "an ACK", self.shared.wait(|world| world.events.ack(event))).await
    }

    /// Waits until every delivered event has a good ACK.
    pub async fn wait_all_acknowledged(&self) {
        self.until("every ACK", |world| world.events.unacknowledged.is_empty()).await;
    }

    /// Waits until this many calls of a kind have been received.
    pub async fn wait_calls(&self, kind: CallKind, calls: usize) {
        let (mut seen, mut count) = (0, 0);
        self.until(&format!("{calls} {kind:?} calls"), |world| {
            count += world.gate.calls[seen..].iter().filter(|call| call.kind == kind).count();
            seen = world.gate.calls.len();
            count >= calls
        })
        .await;
    }

    /// Waits for a message of the bot's that `fits`, now or after an update. Of several that fit
    /// already, gives the oldest.
    pub async fn wait_message(&self, fits: impl FnMut(&Message) -> bool) -> Arc<Message> {
        self.find("a message", 0, fits).await
    }

    /// Like [`wait_message`](Self::wait_message), among the messages made after the one with id
    /// `earlier`. Its cost does not grow with what came before.
    pub async fn wait_after(
        &self,
        earlier: &str,
        fits: impl FnMut(&Message) -> bool,
    ) -> Arc<Message> {
        let position = self.shared.read(|world| world.position(earlier));
        self.find("a message", position.expect("the earlier message exists") + 1, fits).await
    }

    /// Waits for a message of the bot's whose [text](Message::text) contains `text`.
    pub async fn wait_text(&self, text: &str) -> Arc<Message> {
        self.find(&format!("the text {text:?}"), 0, |message| message.text().contains(text)).await
    }

    /// Waits for a card that has a button with this label.
    pub async fn wait_button(&self, label: &str) -> Arc<Message> {
        self.find(&format!("a button {label:?}"), 0, |card| card.button(label).is_some()).await
    }

    async fn find(
        &self,
        what: &str,
        from: usize,
        mut fits: impl FnMut(&Message) -> bool,
    ) -> Arc<Message> {
        let search = async {
            let (mut candidates, mut seen) =
                self.shared.read(|world| (world.messages[from..].to_vec(), world.changes.len()));
            loop {
                // Outside the lock, so that `fits` may use the stand-in.
                if let Some(found) = candidates.into_iter().find(|m| m.from_bot() && fits(m)) {
                    return found;
                }
                let changed = |world: &World| {
                    let changes = world.changes.get(seen..).filter(|new| !new.is_empty())?;
                    let wanted = changes.iter().filter(|&&position| position >= from);
                    Some((
                        wanted.map(|&at| world.messages[at].clone()).collect(),
                        world.changes.len(),
                    ))
                };
                (candidates, seen) = self.shared.wait(changed).await;
            }
        };
        patiently(&self.shared, what, search).await
    }
}
