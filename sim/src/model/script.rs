//! Scripts, and which of their steps a conversation has reached.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;

use super::conversation::{Conversation, Entry};

/// One step of a script for a [`ScriptedModel`](super::ScriptedModel).
#[derive(Clone, Debug)]
pub struct ModelStep(Step);

#[derive(Clone, Debug)]
enum Step {
    Reply(Message),
    Hold(ModelGate),
    Fail { status: u16, times: usize },
}

#[derive(Clone, Debug)]
pub(super) struct Message {
    pub(super) chunks: Vec<String>,
    pub(super) call: Option<(String, Value)>,
}

impl ModelStep {
    /// Answers with `text`, which ends the turn.
    pub fn say(text: impl Into<String>) -> Self {
        Self::say_in_chunks([text])
    }

    /// Answers with a text that is streamed in these pieces.
    pub fn say_in_chunks(chunks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let chunks = chunks.into_iter().map(Into::into).collect();
        Self(Step::Reply(Message { chunks, call: None }))
    }

    /// Calls a tool. The next step answers its result.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self(Step::Reply(Message { chunks: Vec::new(), call: Some((tool.into(), arguments)) }))
    }

    /// Writes `remark` and calls a tool in the same message.
    pub fn remark_and_call(remark: &str, tool: &str, arguments: Value) -> Self {
        Self::call(tool, arguments).with_remark(remark)
    }

    /// This call, with `remark` written before it in the same message.
    #[must_use]
    pub fn with_remark(mut self, remark: &str) -> Self {
        if let Step::Reply(message) = &mut self.0 {
            message.chunks.insert(0, remark.into());
        }
        self
    }

    /// Keeps the next step back until `gate` is open.
    pub fn hold(gate: &ModelGate) -> Self {
        Self(Step::Hold(gate.clone()))
    }

    /// Fails with an HTTP status, however often the agent tries.
    pub fn fail(status: u16) -> Self {
        Self::fail_times(status, usize::MAX)
    }

    /// Fails `times` attempts with an HTTP status, then goes on to the next step.
    pub fn fail_times(status: u16, times: usize) -> Self {
        Self(Step::Fail { status, times })
    }
}

/// Holds a script at a known point. It starts closed, and once opened stays open.
#[derive(Clone, Debug, Default)]
pub struct ModelGate(Arc<watch::Sender<GateState>>);

#[derive(Debug, Default)]
struct GateState {
    reached: bool,
    open: bool,
}

impl ModelGate {
    /// Lets every held request go on.
    pub fn open(&self) {
        self.0.send_modify(|state| state.open = true);
    }

    /// Waits until a request has come to this gate. Panics after two minutes.
    pub async fn reached(&self) {
        let reached = tokio::time::timeout(super::PATIENCE, self.until(|state| state.reached));
        reached.await.expect("a request comes to the gate");
    }

    pub(super) async fn pass(&self) {
        self.0.send_modify(|state| state.reached = true);
        self.until(|state| state.open).await;
    }

    async fn until(&self, holds: fn(&GateState) -> bool) {
        self.0.subscribe().wait_for(holds).await.expect("the gate holds the sender");
    }
}

pub(super) enum Reply {
    Message(Message),
    Failure(u16),
}

/// What to do about one request.
pub(super) struct Play {
    pub(super) gates: Vec<ModelGate>,
    pub(super) reply: Reply,
}

impl Play {
    pub(super) fn saying(text: String) -> Self {
        Self {
            gates: Vec::new(),
            reply: Reply::Message(Message { chunks: vec![text], call: None }),
        }
    }
}

/// The requests seen for one reply to one marked prompt.
struct Attempts {
    /// How many prompts followed the marked one at first. More now means it was cut off.
    later_prompts: usize,
    count: usize,
}

#[derive(Default)]
pub(super) struct Scripts {
    by_marker: HashMap<String, Vec<ModelStep>>,
    /// By the prompt, its place in the conversation and the number of replies since.
    attempts: HashMap<(String, usize, usize), Attempts>,
}

impl Scripts {
    pub(super) fn add(&mut self, marker: &str, steps: Vec<ModelStep>) {
        self.by_marker.insert(marker.into(), steps);
    }

    pub(super) fn play(&mut self, conversation: &Conversation) -> Play {
        let echo = Play::saying(match conversation.request().prompts.last() {
            Some(prompt) => format!("echo: {prompt}"),
            None => "done".into(),
        });
        let (mut replies, mut later_prompts) = (0, 0);
        for (place, entry) in conversation.entries.iter().enumerate().rev() {
            let Entry::Prompt(prompt) = entry else {
                replies += usize::from(matches!(entry, Entry::Reply));
                continue;
            };
            let marked = self.by_marker.iter().filter(|(marker, _)| prompt.contains(*marker));
            let Some((_, steps)) = marked.max_by_key(|(marker, _)| (marker.len(), *marker)) else {
                later_prompts += 1;
                continue;
            };
            let key = (prompt.clone(), place, replies);
            let attempts = self.attempts.entry(key).or_insert(Attempts { later_prompts, count: 0 });
            if later_prompts > attempts.later_prompts {
                break;
            }
            attempts.count += 1;
            return advance(steps, replies, attempts.count, later_prompts > 0, echo);
        }
        echo
    }
}

/// Plays the steps that follow the script's first `replies` replies.
fn advance(steps: &[ModelStep], replies: usize, attempt: usize, steered: bool, echo: Play) -> Play {
    let mut play = echo;
    let (mut passed, mut failures) = (0, 0_usize);
    for ModelStep(step) in steps {
        match step {
            Step::Reply(message) if passed < replies => {
                passed += 1;
                if steered && message.call.is_none() {
                    break;
                }
            }
            Step::Hold(_) | Step::Fail { .. } if passed < replies => {}
            Step::Hold(gate) => play.gates.push(gate.clone()),
            Step::Fail { status, times } => {
                failures = failures.saturating_add(*times);
                if attempt <= failures {
                    return Play { reply: Reply::Failure(*status), ..play };
                }
            }
            Step::Reply(message) => return Play { reply: Reply::Message(message.clone()), ..play },
        }
    }
    play
}
