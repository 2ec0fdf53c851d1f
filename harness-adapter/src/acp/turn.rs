//! One turn: turns the agent's updates and permission requests into events, and keeps enough of
//! them to replay it.

use std::collections::VecDeque;
use std::path::PathBuf;

use larkrein_core::ports::{
    Ending, Outcome, PlanItem, Prompt, PromptPart, Request, SessionEvent, Stage, ToolUse, Usage,
};
use larkrein_core::{AgentName, CallId, Cursor, RequestId, SessionId, Timestamp, TurnId};
use serde_json::{Value, json};

use super::rpc::clip;
use super::tool::ToolCall;
use crate::json::{items, plan_state, string};

/// What a message has beyond this is dropped, and the turn counts as cut short.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// A replay has the turn's opening and this many of its latest events.
const MAX_LOGGED: usize = 256;
const MAX_LOGGED_REMARK_CHARS: usize = 1000;
/// The oldest call is forgotten at this many.
const MAX_CALLS: usize = 128;
/// Further requests are cancelled without being shown.
const MAX_WAITING: usize = 32;
const MAX_PLAN_ITEMS: usize = 100;
const MAX_PLAN_ITEM_CHARS: usize = 300;

/// What a step gives the core, and what it gives the agent.
#[derive(Default)]
pub(super) struct Out {
    pub(super) events: Vec<SessionEvent>,
    pub(super) replies: Vec<Value>,
}

pub(super) struct Turn {
    pub(super) id: TurnId,
    workspace: PathBuf,
    /// Its start and each prompt that it claimed, which no replay may lack.
    opening: Vec<SessionEvent>,
    log: VecDeque<SessionEvent>,
    /// Text since the last tool call began.
    message: String,
    message_id: Value,
    overflowed: bool,
    calls: VecDeque<ToolCall>,
    waiting: Vec<Waiting>,
    requests_made: u64,
}

/// A permission request that the agent waits on.
struct Waiting {
    request: Request,
    rpc_id: Value,
    call: CallId,
    /// The call as it was when the agent asked, until the gate takes it.
    whole: Option<(String, Value)>,
    allow_once: Option<Value>,
    reject_once: Option<Value>,
}

impl Waiting {
    fn lacks_arguments(&self) -> bool {
        let lacks = |(tool, call): &(String, Value)| {
            tool.starts_with("acp:other") && call["rawInput"].is_null()
        };
        self.whole.as_ref().is_some_and(lacks)
    }
}

impl Turn {
    pub(super) fn start(id: TurnId, prompt: &Prompt, workspace: PathBuf, out: &mut Out) -> Self {
        let opening = vec![SessionEvent::TurnStarted(id.clone()), claim(prompt)];
        out.events.extend_from_slice(&opening);
        Self {
            id,
            workspace,
            opening,
            log: VecDeque::new(),
            message: String::new(),
            message_id: Value::Null,
            overflowed: false,
            calls: VecDeque::new(),
            waiting: Vec::new(),
            requests_made: 0,
        }
    }

    /// A prompt has joined the turn.
    pub(super) fn steered(&mut self, claim: SessionEvent, out: &mut Out) {
        self.opening.push(claim.clone());
        out.events.push(claim);
    }

    pub(super) fn replay(&self) -> Vec<SessionEvent> {
        let mut events: Vec<_> = self.opening.iter().chain(&self.log).cloned().collect();
        if !self.message.is_empty() {
            events.push(SessionEvent::Typing(self.message.as_str().into()));
        }
        events.extend(self.waiting.iter().map(|it| SessionEvent::Asked(it.request.clone())));
        events
    }

    /// Closes the turn and gives its replay.
    pub(super) fn end(
        mut self,
        ending: Ending,
        cursor: Cursor,
        out: &mut Out,
    ) -> Vec<SessionEvent> {
        self.void(|_| true, out);
        let ending = match ending {
            Ending::Completed if self.overflowed => Ending::CutShort,
            ending => ending,
        };
        if let Some(message) = self.take_message() {
            // Some agents write the provider's error as the last text of a failed turn.
            if !matches!(&ending, Ending::Failed(code) if code != "REFUSAL") {
                self.record(SessionEvent::Answer(message.into()), out);
            }
        }
        self.record(SessionEvent::TurnEnded { ending, cursor }, out);
        self.replay()
    }

    pub(super) fn update(&mut self, update: &Value, now: Timestamp, out: &mut Out) {
        match string(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                self.write(update, out);
                // Where Qwen Code reports it.
                self.count_usage(&update["_meta"]["usage"], out);
            }
            "tool_call" => self.track(update, true, now, out),
            "tool_call_update" => self.track(update, false, now, out),
            "plan" => {
                let entries = items(&update["entries"]).iter().take(MAX_PLAN_ITEMS);
                self.log.retain(|event| !matches!(event, SessionEvent::Plan(_)));
                self.record(SessionEvent::Plan(entries.map(plan_item).collect()), out);
            }
            _ => {}
        }
    }

    fn write(&mut self, chunk: &Value, out: &mut Out) {
        let content = &chunk["content"];
        let mut more = match string(&content["type"]) {
            "resource_link" => {
                format!("[{}]({})", string(&content["name"]), string(&content["uri"]))
            }
            _ => string(&content["text"]).to_owned(),
        };
        if more.is_empty() {
            return;
        }
        // Messages in a row are joined, since only a turn's last answer counts as its result.
        if !chunk["messageId"].is_null() && chunk["messageId"] != self.message_id {
            self.message_id = chunk["messageId"].clone();
            if !self.message.is_empty() && !self.message.ends_with("\n\n") {
                more.insert_str(0, "\n\n");
            }
        }
        if !self.overflowed {
            let room = MAX_MESSAGE_BYTES - self.message.len();
            self.overflowed = more.len() > room;
            more.truncate(more.floor_char_boundary(room));
            self.message.push_str(&more);
            out.events.push(SessionEvent::Typing(more.into()));
        }
    }

    fn take_message(&mut self) -> Option<String> {
        self.overflowed = false;
        Some(std::mem::take(&mut self.message)).filter(|message| !message.trim().is_empty())
    }

    pub(super) fn count_usage(&mut self, usage: &Value, out: &mut Out) {
        let count = |name: &str| usage[name].as_u64().unwrap_or(0);
        let usage = Usage {
            input: count("inputTokens").saturating_add(count("cachedWriteTokens")),
            output: count("outputTokens"),
            cached: count("cachedReadTokens"),
        };
        if usage != Usage::default() {
            self.record(SessionEvent::Usage(usage), out);
        }
    }

    /// Merges `fields` into their call, and leaves that call last in `calls`. With `begins`, the id
    /// of an ended call names a new one: some models use the same id again and again.
    fn track(&mut self, fields: &Value, begins: bool, at: Timestamp, out: &mut Out) {
        let id = CallId::from(string(&fields["toolCallId"]));
        let known = self.calls.iter().position(|call| call.id == id);
        let mut call = match known.and_then(|index| self.calls.remove(index)) {
            Some(call) if !call.ended => call,
            Some(call) if !begins => return self.calls.push_back(call),
            _ => {
                if let Some(remark) = self.take_message() {
                    self.keep(SessionEvent::Remark(clip(&remark, MAX_LOGGED_REMARK_CHARS).into()));
                    out.events.push(SessionEvent::Remark(remark.into()));
                }
                ToolCall::new(id.clone(), at)
            }
        };
        if let Some(started) = call.merge(fields, &self.workspace) {
            self.record(started, out);
        }
        for waiting in self.waiting.iter_mut().filter(|it| it.call == id && it.lacks_arguments()) {
            waiting.whole = Some(call.whole());
        }
        if let status @ ("completed" | "failed") = string(&fields["status"]) {
            self.void(|waiting| waiting.call == id, out);
            call.end();
            self.record(SessionEvent::ToolEnded { call: id, failed: status == "failed", at }, out);
        }
        if self.calls.len() == MAX_CALLS {
            self.calls.pop_front();
        }
        self.calls.push_back(call);
    }

    pub(super) fn ask(&mut self, rpc_id: Value, params: &Value, now: Timestamp, out: &mut Out) {
        if self.waiting.len() == MAX_WAITING {
            return out.replies.push(cancelled(rpc_id));
        }
        self.requests_made += 1;
        let id = RequestId::from(format!("{}-{}", self.id, self.requests_made));
        let mut fields = params["toolCall"].as_object().cloned().unwrap_or_default();
        fields.remove("status");
        // Calls without an id must not be merged into one another.
        fields.entry("toolCallId").or_insert(id.as_str().into());
        self.track(&fields.into(), true, now, out);
        let call = self.calls.back().expect("`track` leaves the call last");

        // The agent would remember an "always" out of our sight, so those are never chosen.
        let option = |kind: &str| {
            let option = items(&params["options"]).iter().find(|option| option["kind"] == kind);
            option.map(|option| option["optionId"].clone())
        };
        let request = Request { id, ask: call.approval(&self.workspace) };
        out.events.push(SessionEvent::Asked(request.clone()));
        let (allow_once, reject_once) = (option("allow_once"), option("reject_once"));
        self.waiting.push(Waiting {
            request,
            rpc_id,
            call: call.id.clone(),
            whole: Some(call.whole()),
            allow_once,
            reject_once,
        });
    }

    pub(super) fn waits_for(&self, id: &RequestId) -> bool {
        self.waiting.iter().any(|it| it.request.id == *id)
    }

    pub(super) fn lacks_arguments(&self, id: &RequestId) -> bool {
        self.waiting.iter().any(|it| it.request.id == *id && it.lacks_arguments())
    }

    /// The call that a waiting request is about.
    pub(super) fn call_of(&mut self, id: &RequestId) -> Option<&mut ToolCall> {
        let waiting = self.waiting.iter().find(|it| it.request.id == *id)?;
        self.calls.iter_mut().find(|call| call.id == waiting.call)
    }

    /// Gives each request that waits once.
    pub(super) fn take_for_gate(
        &mut self,
        id: &RequestId,
        agent: AgentName,
        session: &SessionId,
    ) -> Option<ToolUse> {
        let (tool, input) =
            self.waiting.iter_mut().find(|it| it.request.id == *id)?.whole.take()?;
        let (project, cwd) = (self.workspace.clone(), self.workspace.clone());
        let (session, task) = (session.clone(), self.id.to_string());
        Some(ToolUse { agent, session, task, project, cwd, tool, input, stage: Stage::Asking })
    }

    /// Does nothing if the request waits no longer.
    pub(super) fn decide(&mut self, id: &RequestId, allow: bool, out: &mut Out) {
        let Some(waiting) = self.waiting.extract_if(.., |it| it.request.id == *id).next() else {
            return;
        };
        let (option, outcome) = match (allow, waiting.allow_once) {
            (true, Some(option)) => (Some(option), Outcome::Allowed),
            (true, None) => (waiting.reject_once, Outcome::Void),
            (false, _) => (waiting.reject_once, Outcome::Rejected),
        };
        out.replies.push(match option {
            Some(option) => {
                reply(waiting.rpc_id, json!({"outcome": "selected", "optionId": option}))
            }
            None => cancelled(waiting.rpc_id),
        });
        self.record(SessionEvent::Settled(waiting.request.id, outcome), out);
    }

    /// The agent takes back a request.
    pub(super) fn withdraw(&mut self, rpc_id: &Value, out: &mut Out) {
        self.void(|waiting| waiting.rpc_id == *rpc_id, out);
    }

    fn void(&mut self, which: impl Fn(&Waiting) -> bool, out: &mut Out) {
        for waiting in self.waiting.extract_if(.., |it| which(it)).collect::<Vec<_>>() {
            out.replies.push(cancelled(waiting.rpc_id));
            self.record(SessionEvent::Settled(waiting.request.id, Outcome::Void), out);
        }
    }

    fn record(&mut self, event: SessionEvent, out: &mut Out) {
        self.keep(event.clone());
        out.events.push(event);
    }

    fn keep(&mut self, event: SessionEvent) {
        if self.log.len() == MAX_LOGGED {
            self.log.pop_front();
        }
        self.log.push_back(event);
    }
}

pub(super) fn claim(prompt: &Prompt) -> SessionEvent {
    let texts = prompt.parts.iter().filter_map(|part| match part {
        PromptPart::Text(text) => Some(&**text),
        PromptPart::Image { .. } => None,
    });
    let text = texts.collect::<Vec<_>>().join("\n").into();
    SessionEvent::Claimed { prompt: prompt.id.clone(), text }
}

/// The answer to a permission request that nobody decided.
pub(super) fn cancelled(rpc_id: Value) -> Value {
    reply(rpc_id, json!({"outcome": "cancelled"}))
}

fn reply(rpc_id: Value, outcome: Value) -> Value {
    json!({"id": rpc_id, "result": {"outcome": outcome}})
}

fn plan_item(entry: &Value) -> PlanItem {
    PlanItem {
        text: clip(string(&entry["content"]), MAX_PLAN_ITEM_CHARS).into(),
        state: plan_state(entry),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_is_sent_once_and_never_as_always() {
        let all = ["allow_always", "reject_always", "allow_once", "reject_once"];
        for (kinds, allow, chosen, outcome) in [
            (&all[..], true, Some("allow_once"), Outcome::Allowed),
            (&all[..], false, Some("reject_once"), Outcome::Rejected),
            (&all[..2], true, None, Outcome::Void),
            (&all[..2], false, None, Outcome::Rejected),
        ] {
            let prompt = Prompt { id: "p".into(), steer: false, parts: Vec::new() };
            let mut turn = Turn::start("t".into(), &prompt, PathBuf::new(), &mut Out::default());
            let options: Vec<_> =
                kinds.iter().map(|it| json!({"kind": it, "optionId": it})).collect();
            turn.ask(
                7.into(),
                &json!({"options": options}),
                Timestamp::default(),
                &mut Out::default(),
            );

            let mut out = Out::default();
            turn.decide(&"another".into(), true, &mut out);
            turn.decide(&"t-1".into(), allow, &mut out);
            turn.decide(&"t-1".into(), true, &mut out);
            let selected = |id| reply(7.into(), json!({"outcome": "selected", "optionId": id}));
            assert_eq!(out.replies, [chosen.map_or(cancelled(7.into()), selected)]);
            assert_eq!(out.events, [SessionEvent::Settled("t-1".into(), outcome)]);
        }
    }
}
