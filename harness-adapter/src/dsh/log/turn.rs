//! The open turn: its tool calls, and the requests that wait on them.

use std::collections::{BTreeSet, VecDeque};

use larkrein_core::ports::{Ask, Outcome, Request, SessionEvent};
use larkrein_core::{PromptId, RequestId, Timestamp};

use super::dialog::{self, Dialog};
use super::event::{Approval, Event, Kind};
use super::inbox::{Message, Origin};
use super::tools::{Call, CallResult};
use crate::dsh::json::text;

#[derive(Default)]
pub(super) struct Turn {
    calls: VecDeque<OpenCall>,
    approvals: Vec<Approval>,
    /// Waiting requests that have been reported.
    asked: BTreeSet<RequestId>,
    claimed: BTreeSet<PromptId>,
    resumed: BTreeSet<String>,
}

struct OpenCall {
    /// Its place and time in the log, which unlike the model's id never repeat.
    name: String,
    call: Call,
}

/// What the log and the open dialogs say about a request.
pub(in crate::dsh) enum Standing<'a> {
    /// It waits no longer, or never did.
    Over,
    /// It waits, but its dialog has not arrived.
    Coming,
    /// This dialog is sure to be its own.
    Open(&'a Dialog),
    /// This dialog may be that of another request, to which the model gave the same call id.
    Shared(&'a Dialog),
}

impl Turn {
    pub(super) fn apply(&mut self, event: Event, out: &mut Vec<SessionEvent>) {
        let at = Timestamp::from_millis(event.time);
        match event.kind {
            Kind::UserMessage(message) => {
                if matches!(message.origin, Origin::Person(_)) {
                    self.take_up(message, out);
                }
            }
            Kind::Typed(text) => out.push(SessionEvent::Typing(text.into())),
            Kind::Said { text, calls_tool, usage } => {
                if !text.trim().is_empty() {
                    let said = if calls_tool { SessionEvent::Remark } else { SessionEvent::Answer };
                    out.push(said(text.into()));
                }
                out.extend(usage.map(SessionEvent::Usage));
            }
            Kind::Call(call) => {
                let name = format!("{}-{}", event.seq, event.time);
                let (activity, object) = call.activity();
                out.push(SessionEvent::ToolStarted {
                    call: name.as_str().into(),
                    activity,
                    object,
                    at,
                });
                self.calls.push_back(OpenCall { name, call });
            }
            Kind::Result(result) => self.end_call(&result, at, out),
            Kind::Plan(items) => out.push(SessionEvent::Plan(items)),
            Kind::Retry { attempt, after } => out.push(SessionEvent::Retrying { attempt, after }),
            Kind::Subagent(child) => self.spawn(child, out),
            Kind::ApprovalAsked(approval) => {
                if self.action(&approval).is_none() {
                    tracing::warn!(
                        "dsh asks to approve a call that is not in its log; answer in its Web GUI"
                    );
                }
                self.approvals.push(approval);
            }
            Kind::ApprovalDecided { id, outcome } => {
                self.approvals.retain(|approval| approval.id != id);
                let outcome = match outcome.as_str() {
                    "allowed-once" => Outcome::Allowed,
                    "rejected" => Outcome::Rejected,
                    _ => Outcome::Void,
                };
                self.settle(id.into(), outcome, out);
            }
            Kind::Spliced(_)
            | Kind::TurnStart { .. }
            | Kind::TurnEnd(_)
            | Kind::Title(_)
            | Kind::Other => {}
        }
    }

    pub(super) fn take_up(&mut self, message: Message, out: &mut Vec<SessionEvent>) {
        match message.origin {
            Origin::Person(prompt) if self.claimed.insert(prompt.clone()) => {
                out.push(SessionEvent::Claimed {
                    prompt,
                    text: text(&message.content, "\n").into(),
                });
            }
            Origin::Background(Some(name)) => self.resume(name, out),
            Origin::Background(None) => out.push(SessionEvent::Resumed(None)),
            Origin::Person(_) | Origin::Other => {}
        }
    }

    fn spawn(&mut self, name: String, out: &mut Vec<SessionEvent>) {
        self.resumed.remove(&name);
        out.push(SessionEvent::Spawned(name));
    }

    fn resume(&mut self, name: String, out: &mut Vec<SessionEvent>) {
        if self.resumed.insert(name.clone()) {
            out.push(SessionEvent::Resumed(Some(name)));
        }
    }

    fn settle(&mut self, id: RequestId, outcome: Outcome, out: &mut Vec<SessionEvent>) {
        self.asked.remove(&id);
        out.push(SessionEvent::Settled(id, outcome));
    }

    fn end_call(&mut self, result: &CallResult, at: Timestamp, out: &mut Vec<SessionEvent>) {
        let index = self.calls.iter().position(|open| open.call.id == result.call_id);
        let Some(OpenCall { name, call }) = index.and_then(|index| self.calls.remove(index)) else {
            return;
        };
        if let Some(outcome) = call.outcome(result) {
            self.settle(name.as_str().into(), outcome, out);
        }
        out.push(SessionEvent::ToolEnded { call: name.into(), failed: result.failed, at });
        if let Some(work) = call.spawned(result) {
            self.spawn(work, out);
        }
        if let Some(job) = call.collected(result) {
            self.resume(job, out);
        }
    }

    /// What `approval` would let run. Where several open calls could be meant, all are shown.
    fn action(&self, approval: &Approval) -> Option<String> {
        let meant = self.calls.iter().map(|open| &open.call).filter(|call| {
            call.tool == approval.tool
                && (approval.call_id.is_empty() || call.id == approval.call_id)
        });
        let actions: Vec<_> = meant.map(|call| call.action(&approval.reason)).collect();
        (!actions.is_empty()).then(|| actions.join("\n\n"))
    }

    /// Reports, once each, the requests that wait in the log and can be answered in `dialogs`.
    pub(super) fn ask(&mut self, dialogs: &[Dialog], out: &mut Vec<SessionEvent>) {
        let mut requests = Vec::new();
        for approval in &self.approvals {
            let id = approval.id.as_str().into();
            if !self.asked.contains(&id)
                && dialogs.iter().any(|dialog| dialog.is_for(approval))
                && let Some(action) = self.action(approval)
            {
                let (tool, reason) =
                    (approval.tool.as_str().into(), approval.reason.as_str().into());
                requests.push(Request {
                    id,
                    ask: Ask::Approval { tool, reason, action: action.into() },
                });
            }
        }
        for questions in dialogs.iter().filter_map(Dialog::questions) {
            for open in self.calls.iter().filter(|open| open.call.asks(questions)) {
                let ask = Ask::Questions(questions.iter().map(dialog::question).collect());
                requests.push(Request { id: open.name.as_str().into(), ask });
            }
        }
        requests.retain(|request| self.asked.insert(request.id.clone()));
        out.extend(requests.into_iter().map(SessionEvent::Asked));
    }

    pub(super) fn standing<'a>(&self, request: &RequestId, dialogs: &'a [Dialog]) -> Standing<'a> {
        let mut newest_first = dialogs.iter().rev();
        if let Some(approval) = self.approvals.iter().find(|it| it.id == request.as_str()) {
            return match newest_first.find(|dialog| dialog.is_for(approval)) {
                Some(dialog)
                    if self.approvals.iter().filter(|it| dialog.is_for(it)).count() > 1 =>
                {
                    Standing::Shared(dialog)
                }
                Some(dialog) => Standing::Open(dialog),
                None => Standing::Coming,
            };
        }
        let Some(open) = self.calls.iter().find(|open| open.name == request.as_str()) else {
            return Standing::Over;
        };
        newest_first
            .find(|dialog| dialog.questions().is_some_and(|questions| open.call.asks(questions)))
            .map_or(Standing::Coming, Standing::Open)
    }
}
