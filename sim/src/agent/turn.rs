//! One turn, and the tools that scripts use in it. The tools do real work and report it.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};

use super::client::{self, Client, Fault};
use super::records::{Received, Session};
use super::{demo, directives};

/// Text is streamed in pieces of this size, as a model would.
const CHUNK_CHARS: usize = 200;

pub(super) struct Turn {
    pub(super) session: Session,
    pub(super) prompt: Received,
    pub(super) stop_reason: String,
    pub(super) ignores_cancel: Arc<AtomicBool>,
    /// What the client has said since the turn began.
    pub(super) steering: mpsc::UnboundedReceiver<String>,
    client: Client,
    calls: usize,
    answered: bool,
    chars_written: usize,
}

/// What came of a command.
pub(super) struct Ran {
    pub(super) passed: bool,
    pub(super) output: String,
}

impl Turn {
    pub(super) fn new(
        session: Session,
        prompt: Received,
        client: Client,
        steering: mpsc::UnboundedReceiver<String>,
    ) -> Self {
        Self {
            session,
            prompt,
            stop_reason: "end_turn".into(),
            ignores_cancel: Arc::default(),
            steering,
            client,
            calls: 0,
            answered: false,
            chars_written: 0,
        }
    }

    /// Gives the reply to the prompt.
    pub(super) async fn play(mut self, cancelled: oneshot::Receiver<()>) -> Result<Value, Fault> {
        let ignores_cancel = self.ignores_cancel.clone();
        let stopped = async {
            let _ = cancelled.await;
            if ignores_cancel.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            () = stopped => self.stop_reason = "cancelled".into(),
            done = self.work() => done?,
        }
        // There is no model, so a character stands for a token.
        let (input, output) = (self.prompt.text.chars().count(), self.chars_written);
        let usage =
            json!({"inputTokens": input, "outputTokens": output, "totalTokens": input + output});
        Ok(json!({"stopReason": self.stop_reason, "usage": usage}))
    }

    async fn work(&mut self) -> Result<(), Fault> {
        if !directives::obey(self).await? && demo::is_sample(&self.session.cwd) {
            demo::play(self).await?;
        }
        if !self.answered {
            self.say(&format!("echo: {}", self.prompt.text));
        }
        self.steering.close();
        while let Ok(words) = self.steering.try_recv() {
            self.say(&format!("\n\nsteered: {words}"));
        }
        Ok(())
    }

    pub(super) fn say(&mut self, text: &str) {
        let chars: Vec<_> = text.chars().collect();
        for piece in chars.chunks(CHUNK_CHARS) {
            client::chunk(&self.session.id, "agent_message_chunk", &String::from_iter(piece));
        }
        self.chars_written += chars.len();
        self.answered = true;
    }

    /// Shows a plan whose first `done` steps are completed, with the next in progress.
    pub(super) fn plan(&self, steps: &[&str], done: usize) {
        let entries = steps.iter().enumerate().map(|(index, step)| {
            let status = match index.cmp(&done) {
                std::cmp::Ordering::Less => "completed",
                std::cmp::Ordering::Equal => "in_progress",
                std::cmp::Ordering::Greater => "pending",
            };
            json!({"content": step, "priority": "medium", "status": status})
        });
        client::update(&self.session.id, "plan", json!({"entries": entries.collect::<Vec<_>>()}));
    }

    /// Announces a call as real agents do: first bare, then with its `details`.
    pub(super) fn begin_call(&mut self, name: &str, kind: &str, mut details: Value) -> String {
        self.calls += 1;
        self.answered = false;
        let id = format!("call-{}", self.calls);
        let bare = json!({"toolCallId": id, "name": name, "title": "", "kind": kind});
        client::update(&self.session.id, "tool_call", bare);
        details["toolCallId"] = id.as_str().into();
        client::update(&self.session.id, "tool_call_update", details);
        id
    }

    pub(super) fn end_call(&self, id: &str, worked: bool) {
        let status = if worked { "completed" } else { "failed" };
        let ended = json!({"toolCallId": id, "status": status});
        client::update(&self.session.id, "tool_call_update", ended);
    }

    pub(super) fn read(&mut self, file: &str) -> io::Result<String> {
        let path = self.session.cwd.join(file);
        let call = self.begin_call("read", "read", json!({"locations": [{"path": path}]}));
        let content = std::fs::read_to_string(path);
        self.end_call(&call, content.is_ok());
        content
    }

    pub(super) fn write(&mut self, file: &str, content: &str) -> io::Result<()> {
        let path = self.session.cwd.join(file);
        let before = std::fs::read_to_string(&path).ok();
        let diff = json!({"type": "diff", "path": path, "oldText": before, "newText": content});
        let call = self.begin_call("write", "edit", json!({"content": [diff]}));
        let written = std::fs::write(path, content);
        self.end_call(&call, written.is_ok());
        written
    }

    /// `None` if the client did not allow it.
    pub(super) async fn run(&mut self, command: &str, reason: &str) -> io::Result<Option<Ran>> {
        let input = json!({"rawInput": {"command": command, "description": reason}});
        let call = self.begin_call("shell", "execute", input);
        if self.session.asks && !self.is_allowed(&call).await {
            self.end_call(&call, false);
            return Ok(None);
        }
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).current_dir(&self.session.cwd);
        let ended = shell.stdin(Stdio::null()).kill_on_drop(true).output().await?;
        self.end_call(&call, true);
        let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
        Ok(Some(Ran { passed: ended.status.success(), output }))
    }

    async fn is_allowed(&self, call: &str) -> bool {
        // "Always" comes first and runs nothing, so a client that chooses by position is caught.
        let options = json!([
            {"optionId": "a", "name": "Always", "kind": "allow_always"},
            {"optionId": "b", "name": "Once", "kind": "allow_once"},
            {"optionId": "c", "name": "No", "kind": "reject_once"},
        ]);
        let call = json!({"toolCallId": call});
        let params = json!({"sessionId": self.session.id, "toolCall": call, "options": options});
        let answer = self.client.request("session/request_permission", params).await;
        answer["outcome"] == json!({"outcome": "selected", "optionId": "b"})
    }
}
