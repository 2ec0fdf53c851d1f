//! A reply as server-sent events, in each provider's format.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::script::{Message, Reply};

const INPUT_TOKENS: u64 = 200;
const CACHED_TOKENS: u64 = 1000;
const OUTPUT_TOKENS: u64 = 30;

#[derive(Clone, Copy)]
pub(super) enum Dialect {
    OpenAi,
    /// OpenAI's newer format, which Codex speaks.
    Responses,
    Anthropic,
}

impl Dialect {
    pub(super) fn respond(self, reply: &Reply) -> Response {
        let events = match (reply, self) {
            (Reply::Message(message), Self::OpenAi) => open_ai(message),
            (Reply::Message(message), Self::Responses) => responses(message),
            (Reply::Message(message), Self::Anthropic) => anthropic(message),
            (Reply::Failure(status), _) => {
                let status = StatusCode::from_u16(*status).unwrap_or(StatusCode::BAD_GATEWAY);
                let error = json!({"type": "error", "error": {"message": "provider's own text"}});
                return (status, Json(error)).into_response();
            }
        };
        ([(CONTENT_TYPE, "text/event-stream")], events).into_response()
    }
}

fn call_id() -> String {
    format!("call_{:016x}", fastrand::u64(..))
}

fn open_ai(message: &Message) -> String {
    let chunk = |delta: Value| json!({"choices": [{"index": 0, "delta": delta}]});
    let mut events = vec![chunk(json!({"role": "assistant"}))];
    events.extend(message.chunks.iter().map(|text| chunk(json!({"content": text}))));
    if let Some((name, arguments)) = &message.call {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call = json!({"index": 0, "id": call_id(), "type": "function", "function": function});
        events.push(chunk(json!({"tool_calls": [call]})));
    }
    let reason = if message.call.is_some() { "tool_calls" } else { "stop" };
    events.push(json!({
        "choices": [{"index": 0, "delta": {}, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS + CACHED_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "prompt_cache_hit_tokens": CACHED_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        },
    }));
    events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>() + "data: [DONE]\n\n"
}

fn responses(message: &Message) -> String {
    let item = match &message.call {
        Some((name, arguments)) => json!({
            "type": "function_call", "call_id": call_id(), "name": name, "arguments": arguments.to_string(),
        }),
        None => {
            let text = json!({"type": "output_text", "text": message.chunks.concat()});
            json!({"type": "message", "role": "assistant", "content": [text]})
        }
    };
    let events = [
        json!({"type": "response.created", "response": {"id": "response"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "response"}}),
    ];
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn anthropic(message: &Message) -> String {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if !message.chunks.is_empty() {
        let deltas = message.chunks.iter().map(|text| json!({"type": "text_delta", "text": text}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    if let Some((name, arguments)) = &message.call {
        let delta = json!({"type": "input_json_delta", "partial_json": arguments.to_string()});
        let start = json!({"type": "tool_use", "id": call_id(), "name": name, "input": {}});
        blocks.push((start, vec![delta]));
    }

    let mut stream = String::new();
    let mut send = |kind: &str, mut event: Value| {
        event["type"] = kind.into();
        stream += &format!("event: {kind}\ndata: {event}\n\n");
    };
    let usage = json!({
        "input_tokens": INPUT_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": 0,
    });
    let start = json!({"id": call_id(), "role": "assistant", "content": [], "usage": usage});
    send("message_start", json!({"message": start}));
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        send("content_block_start", json!({"index": index, "content_block": block}));
        for delta in deltas {
            send("content_block_delta", json!({"index": index, "delta": delta}));
        }
        send("content_block_stop", json!({"index": index}));
    }
    let reason = if message.call.is_some() { "tool_use" } else { "end_turn" };
    let end = json!({"delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}});
    send("message_delta", end);
    send("message_stop", json!({}));
    stream
}
