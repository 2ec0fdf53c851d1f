//! Our end of JSON-RPC with one process.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::state::State;
use crate::json::string;

/// Lines that may wait for the agent to read them. An agent further behind is given up.
const MAX_UNREAD_LINES: usize = 256;

/// A call's `result`, or its `error`.
pub(super) type Reply = Result<Value, Value>;

/// Runs in the step that reads the reply, so before any later line. Dropped if none comes.
pub(super) type OnReply = Box<dyn FnOnce(&mut State, Reply) + Send>;

pub(super) struct Connection {
    lines: mpsc::Sender<String>,
    pending: BTreeMap<u64, OnReply>,
    last_id: u64,
    /// Whether a line could not be queued.
    pub(super) broken: bool,
    /// Known once the agent has answered `initialize`.
    pub(super) abilities: Option<Abilities>,
    /// The name and version that it gave there.
    pub(super) title: String,
}

impl Connection {
    /// Also gives the lines to write to the agent.
    pub(super) fn new() -> (Self, mpsc::Receiver<String>) {
        let (lines, to_write) = mpsc::channel(MAX_UNREAD_LINES);
        let pending = BTreeMap::new();
        (
            Self {
                lines,
                pending,
                last_id: 0,
                broken: false,
                abilities: None,
                title: String::new(),
            },
            to_write,
        )
    }

    /// Gives the id of the call.
    pub(super) fn request(&mut self, method: &str, params: Value, on_reply: OnReply) -> u64 {
        self.last_id += 1;
        self.pending.insert(self.last_id, on_reply);
        let mut message = json!({"id": self.last_id, "method": method});
        // Moved in, since `json!` would copy a prompt's pictures.
        message["params"] = params;
        self.send(message);
        self.last_id
    }

    pub(super) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.broken |= self.lines.try_send(format!("{message}\n")).is_err();
    }

    pub(super) fn take_pending(&mut self, id: &Value) -> Option<OnReply> {
        self.pending.remove(&id.as_u64().or_else(|| id.as_str()?.parse().ok())?)
    }

    pub(super) fn pending_count(&self) -> usize {
        self.pending.len()
    }
}

/// What an agent can do beyond the basics.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Abilities {
    pub(super) images: bool,
    pub(super) list: bool,
    pub(super) load: bool,
    pub(super) resume: bool,
    pub(super) close: bool,
    pub(super) steering: bool,
    /// Whether it is opencode, which asks because of its environment and not of a mode.
    pub(super) made_to_ask: bool,
}

impl Abilities {
    /// `None` if the agent speaks another version of the protocol.
    pub(super) fn read(initialized: &Value) -> Option<Self> {
        let agent = &initialized["agentCapabilities"];
        let has = |value: &Value| value.is_object() || value == true;
        (initialized["protocolVersion"] == 1).then(|| Self {
            images: has(&agent["promptCapabilities"]["image"]),
            list: has(&agent["sessionCapabilities"]["list"]),
            load: has(&agent["loadSession"]),
            resume: has(&agent["sessionCapabilities"]["resume"]),
            close: has(&agent["sessionCapabilities"]["close"]),
            steering: has(&initialized["_meta"]["steering"]["supported"]),
            made_to_ask: string(&initialized["agentInfo"]["name"]).eq_ignore_ascii_case("opencode"),
        })
    }
}

/// At most `max_chars` of `text`, marked if it was cut.
pub(super) fn clip(text: &str, max_chars: usize) -> String {
    let mut chars = text.chars();
    let mut clipped: String = chars.by_ref().take(max_chars).collect();
    clipped.extend(chars.next().map(|_| '…'));
    clipped
}
