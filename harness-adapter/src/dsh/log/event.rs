//! The records of dsh's session log, reduced to what a person is shown.

use std::time::Duration;

use larkrein_core::ports::{Ending, PlanItem, Usage};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::inbox::{Message, Splice};
use super::tools::{Call, CallResult};
use crate::dsh::json::{code, text};
use crate::json::{items, plan_state, string};

/// One record of the log.
#[derive(Deserialize)]
#[serde(from = "Record")]
pub(in crate::dsh) struct Event {
    pub(super) seq: u64,
    pub(super) time: u64,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Spliced(Splice),
    TurnStart { number: u64 },
    TurnEnd(Ending),
    UserMessage(Message),
    Typed(String),
    Said { text: String, calls_tool: bool, usage: Option<Usage> },
    Call(Call),
    Result(CallResult),
    Plan(Vec<PlanItem>),
    Retry { attempt: u32, after: Duration },
    Subagent(String),
    ApprovalAsked(Approval),
    ApprovalDecided { id: String, outcome: String },
    Title(String),
    Other,
}

pub(super) struct Approval {
    pub(super) id: String,
    pub(super) tool: String,
    /// Empty if dsh names no call.
    pub(super) call_id: String,
    pub(super) reason: String,
}

/// `data` stays unparsed unless the type is known: much of a log is prompts and tool schemas.
#[derive(Deserialize)]
struct Record {
    #[serde(rename = "type")]
    kind: String,
    seq: u64,
    #[serde(default)]
    time: u64,
    data: Option<Box<RawValue>>,
    #[serde(default, rename = "surfaceOp")]
    surface_op: Value,
}

impl From<Record> for Event {
    fn from(record: Record) -> Self {
        // Compaction logs edited copies of old messages, which are not news.
        let is_copy = record.surface_op.is_object();
        let kind = reader(&record.kind).filter(|_| !is_copy).map_or(Kind::Other, |read| {
            let data = record.data.and_then(|data| serde_json::from_str(data.get()).ok());
            read(&data.unwrap_or_default())
        });
        Self { seq: record.seq, time: record.time, kind }
    }
}

fn reader(kind: &str) -> Option<fn(&Value) -> Kind> {
    Some(match kind {
        "agent/inbox/spliced" => |data| Splice::read(data).map_or(Kind::Other, Kind::Spliced),
        "turn/start" => |data| Kind::TurnStart { number: count(&data["turn"]) },
        "turn/end" => |data| Kind::TurnEnd(ending(&data["reason"])),
        "user/message" => |data| Kind::UserMessage(Message::read(data)),
        "assistant/chunk" => |data| typed(&data["chunk"]).map_or(Kind::Other, Kind::Typed),
        "assistant/message" => said,
        "tool/call" => |data| Kind::Call(Call::read(data, "callId")),
        "tool/result" => |data| Kind::Result(CallResult::read(data)),
        "tool/ptc-dispatch-start" | "tool/code-dispatch-start" => {
            |data| Kind::Call(Call::read(data, "subCallId"))
        }
        "tool/ptc-dispatch" | "tool/code-dispatch" => {
            |data| Kind::Result(CallResult::read_nested(data))
        }
        "todo/write" => |data| Kind::Plan(items(&data["todos"]).iter().map(plan_item).collect()),
        "llm/retry" => |data| Kind::Retry {
            attempt: count(&data["retry"]).try_into().unwrap_or(u32::MAX),
            after: Duration::from_millis(count(&data["delayMs"])),
        },
        "subagent/catalog" => |data| match string(&data["mode"]) {
            // Any other kind is over when its tool call is.
            "continuable" => Kind::Subagent(string(&data["childId"]).into()),
            _ => Kind::Other,
        },
        "approval/asked" => |data| {
            Kind::ApprovalAsked(Approval {
                id: string(&data["id"]).into(),
                tool: string(&data["toolName"]).into(),
                call_id: string(&data["callId"]).into(),
                reason: string(&data["reason"]).into(),
            })
        },
        "approval/decided" => |data| Kind::ApprovalDecided {
            id: string(&data["id"]).into(),
            outcome: string(&data["outcome"]).into(),
        },
        "session/title" => |data| Kind::Title(string(&data["title"]).into()),
        _ => return None,
    })
}

/// The text that a piece of the model's stream adds, whether single or packed.
pub(super) fn typed(chunk: &Value) -> Option<String> {
    match string(&chunk["type"]) {
        "text-delta" => Some(string(&chunk["text"]).into()),
        "text-chunks" => Some(items(&chunk["texts"]).iter().map(string).collect()),
        _ => None,
    }
}

fn count(number: &Value) -> u64 {
    number.as_f64().unwrap_or_default() as u64
}

fn ending(reason: &Value) -> Ending {
    match string(&reason["kind"]) {
        "completed" => Ending::Completed,
        "aborted" if reason["reason"]["kind"] == "disposed" => Ending::Interrupted,
        "aborted" => Ending::Stopped,
        "max-tokens" => Ending::CutShort,
        "interrupted" => Ending::Interrupted,
        "error" => Ending::Failed(code(&reason["error"]["code"])),
        _ => Ending::Failed(code(&reason["kind"]).to_ascii_uppercase()),
    }
}

fn said(data: &Value) -> Kind {
    let (content, usage) = (&data["message"]["content"], &data["usage"]);
    Kind::Said {
        text: text(content, ""),
        calls_tool: items(content).iter().any(|block| block["type"] == "tool-call"),
        usage: usage.is_object().then(|| Usage {
            input: count(&usage["inputTokens"]).saturating_add(count(&usage["cacheWriteTokens"])),
            output: count(&usage["outputTokens"]),
            cached: count(&usage["cacheReadTokens"]),
        }),
    }
}

fn plan_item(todo: &Value) -> PlanItem {
    PlanItem { text: string(&todo["content"]).into(), state: plan_state(todo) }
}
