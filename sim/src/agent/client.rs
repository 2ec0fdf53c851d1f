//! The agent's way to its client: JSON-RPC messages on standard output.

use std::collections::HashMap;
use std::io::{Write, stdout};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tokio::sync::oneshot;

/// A JSON-RPC error.
#[derive(Debug)]
pub(super) struct Fault(pub(super) i64, pub(super) String);

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self(-32603, error.to_string())
    }
}

#[derive(Clone, Default)]
pub(super) struct Client(Arc<Mutex<Requests>>);

#[derive(Default)]
struct Requests {
    made: u64,
    waiting: HashMap<u64, oneshot::Sender<Value>>,
}

impl Client {
    /// The request's `result`, or null after an error.
    pub(super) async fn request(&self, method: &str, params: Value) -> Value {
        let (sender, receiver) = oneshot::channel();
        {
            let mut requests = self.requests();
            requests.made += 1;
            let id = requests.made;
            requests.waiting.insert(id, sender);
            send(json!({"id": id, "method": method, "params": params}));
        }
        receiver.await.unwrap_or_default()
    }

    pub(super) fn answered(&self, reply: &Value) {
        let waiting = reply["id"].as_u64().and_then(|id| self.requests().waiting.remove(&id));
        if let Some(sender) = waiting {
            // Its turn may have been cancelled.
            let _ = sender.send(reply["result"].clone());
        }
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        self.0.lock().expect("nothing panics while holding the requests")
    }
}

pub(super) fn reply(id: &Value, outcome: Result<Value, Fault>) {
    send(match outcome {
        Ok(result) => json!({"id": id, "result": result}),
        Err(Fault(code, message)) => json!({"id": id, "error": {"code": code, "message": message}}),
    });
}

pub(super) fn update(session: &str, kind: &str, mut update: Value) {
    update["sessionUpdate"] = kind.into();
    send(json!({"method": "session/update", "params": {"sessionId": session, "update": update}}));
}

pub(super) fn chunk(session: &str, kind: &str, text: &str) {
    update(session, kind, json!({"content": {"type": "text", "text": text}}));
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    send_line(&message.to_string());
}

pub(super) fn send_line(line: &str) {
    // If the client is gone, so is our input, and that ends the process.
    let _ = writeln!(stdout(), "{line}");
}
