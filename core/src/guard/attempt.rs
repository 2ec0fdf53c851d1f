//! What an attempt on an upstream means: whether to try again, and what the caller is told.

use std::time::Duration;

use serde_json::{Value, json};

use super::redact::is_json;
use super::sandbox::Ran;
use super::{Answer, Hits, Output, Redactor, Refusal, Status, Tool};

/// No more than this is read of a reply.
pub const READ_LIMIT_BYTES: usize = 8 << 20;
const MOST_ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const DETAIL_LIMIT_BYTES: usize = 4096;
const SHARED_LIMIT_BYTES: usize = 2 << 20;
const BRIEF_BYTES: usize = 4096;

/// How one attempt ended. The texts are the upstream's, not yet masked.
#[derive(Clone, PartialEq, Eq)]
pub enum Attempt {
    /// A function returned this result, or this error.
    Returned(Result<Value, String>),
    /// An API answered with this status and body.
    Http(u16, String),
    /// An MCP server answered with this result.
    Mcp(Value),
    /// An MCP server answered with this JSON-RPC error.
    McpError(Value),
    /// A command ran in its sandbox.
    Ran(Ran),
    /// Nothing was done, for this reason, which is ours and names the fix.
    Barred(String),
    /// The request certainly did not arrive.
    Unreachable,
    /// The connection broke after the request may have arrived.
    Broken,
    /// The time ran out.
    TimedOut,
}

/// JSON-RPC's codes for a request that was turned down before anything was done.
fn is_rejection(error: &Value) -> bool {
    matches!(error["code"].as_i64(), Some(-32602..=-32600 | -32002))
}

/// About its length as JSON.
fn weight(value: &Value) -> usize {
    4 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(name, it)| name.len() + weight(it)).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}

impl Attempt {
    /// Whether the upstream is at fault, and not the caller.
    fn is_fault(&self) -> bool {
        match self {
            Self::Http(status, _) => matches!(status, 300..=399 | 408 | 429 | 500..),
            Self::Mcp(_) | Self::Returned(_) => false,
            // One caller's endless loop must not rest the tool for all, nor a breaker hide a fix.
            Self::Ran(_) | Self::Barred(_) => false,
            Self::McpError(error) => !is_rejection(error),
            Self::Unreachable | Self::Broken | Self::TimedOut => true,
        }
    }

    fn is_in_doubt(&self) -> bool {
        self.is_fault() && !matches!(self, Self::Unreachable | Self::Http(408 | 429, _))
    }
}

/// The attempts of one call.
#[derive(Default)]
pub struct Attempts {
    count: u32,
    in_doubt: bool,
    last: Option<Attempt>,
}

/// How a call ended, for its caller, its breaker and the audit trail.
pub struct Conclusion {
    /// What the caller gets.
    pub answer: Answer,
    /// Whether it counts against the upstream.
    pub is_fault: bool,
    pub(super) hits: Hits,
    pub(super) attempts: u32,
    /// What came back, unmasked.
    pub(super) raw: String,
    pub(super) digest: String,
}

impl Attempts {
    /// Takes an attempt's end, and gives the pause before the next if there should be one.
    pub fn record(
        &mut self,
        tool: Option<&Tool>,
        attempt: Attempt,
        jitter: u8,
    ) -> Option<Duration> {
        self.count += 1;
        self.in_doubt |= attempt.is_in_doubt();
        let is_safe = !self.in_doubt || tool.is_none_or(|it| it.is_readonly() || it.idempotent);
        let may_pass = matches!(
            attempt,
            Attempt::Unreachable | Attempt::Broken | Attempt::Http(408 | 429 | 500 | 502..=504, _)
        );
        self.last = Some(attempt);
        let pause = FIRST_PAUSE * 3_u32.pow(self.count - 1);
        (is_safe && may_pass && self.count < MOST_ATTEMPTS)
            .then(|| pause + pause * jitter.into() / 256)
    }

    /// Whether there is so little to mask that [`conclude`](Self::conclude) holds up no other call.
    pub fn is_brief(&self) -> bool {
        self.last.as_ref().is_none_or(|last| match last {
            Attempt::Http(_, text) | Attempt::Returned(Err(text)) => text.len() <= BRIEF_BYTES,
            Attempt::Mcp(value) | Attempt::McpError(value) | Attempt::Returned(Ok(value)) => {
                weight(value) <= BRIEF_BYTES
            }
            Attempt::Ran(_) => false,
            Attempt::Barred(_) | Attempt::Unreachable | Attempt::Broken | Attempt::TimedOut => true,
        })
    }

    /// Masks and caps the last attempt's reply. With no `tool`, it was a read of an MCP server's
    /// resources or prompts.
    pub fn conclude(self, tool: Option<&Tool>, redactor: &Redactor) -> Conclusion {
        let last = self.last.unwrap_or(Attempt::Unreachable);
        let is_fault = last.is_fault();
        let mut hits = Hits::new();
        let concluded = |answer, hits, raw: String| Conclusion {
            answer,
            is_fault,
            hits,
            attempts: self.count,
            digest: redactor.digest(&raw),
            raw,
        };
        let (raw, is_mcp, trouble) = match last {
            Attempt::Returned(Ok(result)) => (result.to_string(), false, None),
            Attempt::Returned(Err(error)) => (error, false, Some("reported an error".to_owned())),
            Attempt::Ran(ran) => {
                let answer = ran.answer(tool.expect("only a tool runs"), redactor, &mut hits);
                return concluded(answer, hits, ran.raw());
            }
            Attempt::Barred(reason) => {
                let may_have_acted = self.in_doubt && tool.is_some_and(|it| !it.is_readonly());
                let status =
                    if may_have_acted { Status::OutcomeUnknown } else { Status::Unavailable };
                return concluded(Err(Refusal::new(status, reason)), hits, String::new());
            }
            Attempt::Http(200..=299, body) => (body, false, None),
            Attempt::Http(300..=399, _) => (
                String::new(),
                false,
                Some("redirected the call to where it may not go".to_owned()),
            ),
            Attempt::Http(status, body) => {
                (body, false, Some(format!("answered with HTTP {status}")))
            }
            Attempt::Mcp(result) if result["isError"] != true => (result.to_string(), true, None),
            Attempt::Mcp(error) | Attempt::McpError(error) => {
                (error.to_string(), true, Some("reported an error".to_owned()))
            }
            Attempt::Unreachable => (String::new(), false, Some("cannot be reached".to_owned())),
            Attempt::Broken => (String::new(), false, Some("broke off its answer".to_owned())),
            Attempt::TimedOut => (String::new(), false, Some("did not answer in time".to_owned())),
        };
        let masked = redactor.mask(&raw, &mut hits);
        let answer = match trouble {
            None => Ok(output(
                masked,
                is_mcp,
                tool.map_or(SHARED_LIMIT_BYTES, |it| it.max_reply_kb << 10),
            )),
            Some(trouble) => {
                let status =
                    match (self.in_doubt && tool.is_some_and(|it| !it.is_readonly()), is_fault) {
                        (true, _) => Status::OutcomeUnknown,
                        (false, true) => Status::Unavailable,
                        (false, false) => Status::Failed,
                    };
                let detail = head(&masked, DETAIL_LIMIT_BYTES);
                let detail = (!detail.is_empty()).then(|| {
                    Box::new(serde_json::from_str(detail).unwrap_or_else(|_| detail.into()))
                });
                Err(Refusal { detail, ..Refusal::new(status, format!("The tool {trouble}.")) })
            }
        };
        concluded(answer, hits, raw)
    }
}

fn head(text: &str, limit_bytes: usize) -> &str {
    text.split_at(text.floor_char_boundary(limit_bytes)).0
}

fn output(masked: String, is_mcp: bool, limit_bytes: usize) -> Output {
    let (bytes, has_shape) = (masked.len(), is_json(&masked));
    let json = match masked {
        // Dify takes an empty body for a mistake in the arguments.
        text if text.trim().is_empty() => json!({"status": "done"}).to_string(),
        json if has_shape && bytes <= limit_bytes => {
            return Output { json, is_mcp, is_fallback: false };
        }
        text => {
            let whole = (bytes <= limit_bytes).then(|| json!({"text": text}).to_string());
            whole
                .filter(|json| json.len() <= limit_bytes)
                .unwrap_or_else(|| truncated(&text, limit_bytes))
        }
    };
    Output { json, is_mcp: false, is_fallback: false }
}

fn truncated(text: &str, limit_bytes: usize) -> String {
    let mut room = limit_bytes;
    loop {
        let note = "The reply was too long, and this is its start. Ask for less.";
        let json = json!({"truncated": true, "note": note, "start": head(text, room)}).to_string();
        if json.len() <= limit_bytes {
            return json;
        }
        // Escapes make text up to six times as long.
        room = (room * limit_bytes / json.len()).saturating_sub(128);
    }
}

impl Tool {
    /// The declared fallback in place of `answer`, if that says that the tool is unavailable.
    pub fn or_fallback(&self, answer: Answer) -> Answer {
        match (&answer, &self.fallback) {
            (Err(Refusal { status: Status::Unavailable, .. }), Some(fallback)) => {
                Ok(Output { json: fallback.to_string(), is_mcp: false, is_fallback: true })
            }
            _ => answer,
        }
    }
}
