//! What a caller gets back. A refusal is written for a model: what happened, and what to do next.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::TraceId;

/// How a call ended.
pub type Answer = Result<Output, Refusal>;

/// A tool's masked and capped result.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Always valid JSON.
    pub json: String,
    /// Whether `json` is the result of an MCP request, as opposed to an API's body.
    pub is_mcp: bool,
    /// Whether it is the manifest's fallback, and not from the tool.
    pub is_fallback: bool,
}

/// Why there is no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The key or token is missing, wrong, expired or revoked.
    Unauthorized,
    /// The request or its arguments are wrong.
    Invalid,
    /// The policy or an approver said no.
    Denied,
    /// A rate limit or cap is reached.
    Limited,
    /// A person has yet to decide.
    Pending,
    /// The same call is being run for another caller.
    Running,
    /// The tool ran and reported an error.
    Failed,
    /// The tool cannot be used at present. Nothing was changed.
    Unavailable,
    /// The tool may or may not have acted.
    OutcomeUnknown,
}

impl Status {
    /// Dify's proxy drops the body of a 403, old versions drop that of a 429 or 5xx, and after a
    /// 2xx a workflow carries on as if the action had happened. So none of those is used.
    pub fn http_code(self) -> u16 {
        match self {
            Self::Unauthorized => 401,
            Self::Invalid => 422,
            Self::Denied | Self::Limited | Self::Pending | Self::Running => 409,
            Self::Failed | Self::Unavailable | Self::OutcomeUnknown => 424,
        }
    }

    fn next(self) -> &'static str {
        match self {
            Self::Unauthorized => {
                "Send a current key in X-Api-Key. The operator makes one with `larkrein key new`."
            }
            Self::Invalid => "Correct the request and call again.",
            Self::Denied => {
                "Do not retry or look for another way. Tell the user that it was not allowed."
            }
            Self::Limited => "Wait before calling again, or tell the user to try later.",
            Self::Pending => {
                "Nothing has been done yet. Tell the user that it awaits approval, then repeat \
                 exactly the same call to get the result."
            }
            Self::Running => "Repeat exactly the same call in a moment to get its result.",
            Self::Failed => "Read `detail`. Call again only if other arguments would help.",
            Self::Unavailable => "Nothing was changed. Tell the user, or try again later.",
            Self::OutcomeUnknown => {
                "Do not repeat it. Check with a read-only tool whether it happened, or hand over \
                 to a person."
            }
        }
    }
}

/// An answer that is not a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// What kind.
    pub status: Status,
    /// What happened.
    pub reason: String,
    /// The approval that it waits for, or that was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// When another try may succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u64>,
    /// What the tool said, masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<Box<serde_json::Value>>,
}

impl Refusal {
    /// A refusal with nothing but its reason.
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { status, reason, approval_id: None, retry_after_seconds: None, detail: None }
    }

    pub(super) fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after_seconds: Some(wait.as_secs() + 1), ..self }
    }

    /// The JSON that the caller is sent.
    pub fn body(&self, trace: &TraceId) -> serde_json::Value {
        let mut body = serde_json::json!(self);
        body["next"] = self.status.next().into();
        body["trace_id"] = trace.as_str().into();
        body
    }
}

/// Enough of a name that a caller made up to recognise it by.
pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", name.chars().take(64).flat_map(char::escape_debug).collect::<String>())
}
