//! One span for each call, in OTLP's JSON encoding. Arguments and replies are never in it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Timestamp;
use crate::guard::{Ending, Entry};

const MOST_WAITING: usize = 4096;
const BATCH: usize = 512;
const GATHER: Duration = Duration::from_secs(1);
const KIND_SERVER: u8 = 2;
const STATUS_ERROR: u8 = 2;

/// The spans that wait to be exported, as JSON text, which is far smaller than its tree.
#[derive(Debug, Default)]
pub struct Spans {
    waiting: Vec<String>,
    since: Timestamp,
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

fn span(entry: &Entry) -> Option<Value> {
    let (ending, trace) = (entry.ending()?, entry.trace.as_ref()?);
    let status = json!(entry.status);
    let attributes = [
        ("gen_ai.operation.name", "execute_tool"),
        ("gen_ai.tool.name", entry.counted_tool()),
        ("gen_ai.agent.name", &entry.agent),
        ("error.type", status.as_str().unwrap_or_default()),
        ("larkrein.outcome", ending.as_str()),
        ("larkrein.rule", &entry.rule),
        ("larkrein.approval", &entry.approval),
        ("larkrein.would_refuse", &entry.would_refuse),
    ];
    let given = attributes.iter().filter(|(_, value)| !value.is_empty());
    let nanos = |at: Timestamp| format!("{}000000", at.as_millis());
    let is_error = matches!(ending, Ending::Failed | Ending::Refused);
    Some(json!({
        "traceId": trace.as_str(),
        "spanId": entry.call,
        "parentSpanId": trace.parent().unwrap_or_default(),
        "name": format!("execute_tool {}", entry.counted_tool()),
        "kind": KIND_SERVER,
        "startTimeUnixNano": nanos(entry.at - Duration::from_millis(entry.latency_ms.unwrap_or(0))),
        "endTimeUnixNano": nanos(entry.at),
        "attributes": given.map(|(key, value)| attribute(key, value)).collect::<Value>(),
        "status": {"code": if is_error { STATUS_ERROR } else { 0 }},
    }))
}

impl Spans {
    /// Takes an entry that has been committed. Returns `false` if its span found no room.
    pub fn observe(&mut self, now: Timestamp, entry: &Entry) -> bool {
        if self.waiting.len() >= MOST_WAITING {
            return entry.ending().is_none();
        }
        if self.waiting.is_empty() {
            self.since = now;
        }
        self.waiting.extend(span(entry).map(|span| span.to_string()));
        true
    }

    /// When the next batch should go.
    pub fn due(&self) -> Option<Timestamp> {
        let wait = if self.waiting.len() >= BATCH { Duration::ZERO } else { GATHER };
        (!self.waiting.is_empty()).then(|| self.since + wait)
    }

    /// The oldest spans as the body of a request, and how many they are.
    pub fn take(&mut self, source: &str) -> Option<(String, u64)> {
        let batch: Vec<_> = self.waiting.drain(..self.waiting.len().min(BATCH)).collect();
        let resource = json!({"attributes": [
            attribute("service.name", "larkrein"),
            attribute("service.version", env!("CARGO_PKG_VERSION")),
            attribute("service.instance.id", source),
        ]});
        let scope = format!(r#"{{"scope":{{"name":"larkrein"}},"spans":[{}]}}"#, batch.join(","));
        let body =
            format!(r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{scope}]}}]}}"#);
        (!batch.is_empty()).then_some((body, batch.len() as u64))
    }
}
