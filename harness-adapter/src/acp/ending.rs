//! Reduces stop reasons and errors to codes, so that no provider's text gets out.

use larkrein_core::ports::{Ending, HarnessError, Trouble};
use serde_json::Value;

use super::rpc::Reply;
use crate::json::string;

const AUTH_REQUIRED: i64 = -32000;

/// The protocol has no codes for a provider's errors, so they are told apart by these words.
/// The first row that matches counts.
const SIGNS: [(&str, &[&str]); 7] = [
    (
        "CONTEXT_WINDOW_EXCEEDED",
        &["context window", "context length", "contextoverflow", "too long"],
    ),
    ("QUOTA", &["402", "quota", "billing", "credit balance", "insufficient", "usage limit"]),
    ("RATE_LIMIT", &["429", "rate limit", "too many requests"]),
    ("AUTH", &["401", "403", "api key", "authenticat", "unauthorized", "providerauth"]),
    ("TIMEOUT", &["timed out", "timeout"]),
    ("TRANSPORT", &["econn", "enotfound", "connect", "network", "fetch failed"]),
    ("SERVER", &["500", "502", "503", "504", "529", "overloaded", "server error"]),
];

/// How the turn ended whose prompt got this reply.
pub(super) fn of(reply: &Reply) -> Ending {
    match reply {
        Ok(result) => match string(&result["stopReason"]) {
            "cancelled" => Ending::Stopped,
            "max_tokens" | "max_turn_requests" => Ending::CutShort,
            "refusal" => Ending::Failed("REFUSAL".into()),
            _ => Ending::Completed,
        },
        Err(error) if error["code"] == -32800 => Ending::Stopped,
        Err(error) if error["code"] == AUTH_REQUIRED => Ending::Failed("AUTH".into()),
        Err(error) => Ending::Failed(code(error).into()),
    }
}

/// What this error means for any call but a prompt.
pub(super) fn refusal(error: &Value) -> HarnessError {
    match error["code"].as_i64() {
        Some(AUTH_REQUIRED) => HarnessError::Unavailable(Trouble::LoginNeeded),
        Some(-32601) => HarnessError::Unsupported,
        _ => HarnessError::Refused(code(error).into()),
    }
}

fn code(error: &Value) -> &'static str {
    let said = format!("{} {}", string(&error["message"]), error["data"]);
    let said = said.to_lowercase().replace('_', " ");
    let says = |sign: &&str| match sign.parse::<u16>() {
        // A status counts only as a word of its own, not inside an id.
        Ok(_) => said.split(|c: char| !c.is_alphanumeric()).any(|word| word == *sign),
        Err(_) => said.contains(sign),
    };
    SIGNS.iter().find(|(_, signs)| signs.iter().any(says)).map_or("UNKNOWN", |(code, _)| code)
}
