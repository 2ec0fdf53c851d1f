//! Feishu's error codes, sorted by what the caller can do next.

use std::time::Duration;

use larkrein_core::ports::ChatError;
use reqwest::StatusCode;
use serde_json::Value;

use super::Call;
use crate::inbound::text;
use crate::network::{Answer, Failure, header};

/// Feishu's windows last a minute, so a longer wait than this is a garbled header.
const LONGEST_WAIT_SECONDS: u64 = 300;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// The call was not applied, and may work with a new token.
    Token,
    Other(ChatError),
}

impl Refusal {
    pub(super) const UNCLEAR: Self = Self::Other(ChatError::Ambiguous);
}

impl From<ChatError> for Refusal {
    fn from(error: ChatError) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        tracing::warn!(%failure, "a Feishu call failed");
        match failure {
            Failure::Unsent(_) => ChatError::Offline.into(),
            Failure::Unanswered(_) | Failure::Oversized => Self::UNCLEAR,
        }
    }
}

/// The answer's JSON if its `code` is 0, whatever the HTTP status.
pub(super) fn check(call: &Call<'_>, answer: &Answer) -> Result<Value, Refusal> {
    let reply = answer.json();
    let code = reply["code"].as_i64();
    if code == Some(0) {
        return Ok(reply);
    }
    // `msg` can quote the message, so only numbers are logged.
    let (status, log_id) = (answer.status.as_u16(), header(&answer.headers, "x-tt-logid"));
    tracing::warn!(route = call.route, status, code, log_id, "Feishu refused a call");
    let wait = header(&answer.headers, "x-ogw-ratelimit-reset").parse::<u64>().ok();
    let wait = wait.map(|seconds| Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS)));
    let known = code.and_then(|code| classify(code, text(&reply["msg"]), call.carries_card, wait));
    Err(known.unwrap_or_else(|| {
        Refusal::Other(match (answer.status, code) {
            (StatusCode::TOO_MANY_REQUESTS, _) => ChatError::Busy(wait),
            (status, Some(code)) if !status.is_server_error() => ChatError::Permanent(code),
            _ => ChatError::Ambiguous,
        })
    }))
}

/// Whether some JSON has the shape of one of Feishu's errors.
pub(super) fn is_refusal(reply: &Value) -> bool {
    reply["code"].as_i64().is_some_and(|code| code != 0) && reply["msg"].is_string()
}

/// Whether a code says that Feishu is in trouble rather than that the request is wrong.
pub(crate) fn is_passing(code: i64) -> bool {
    let class = classify(code, "", false, None);
    matches!(class, Some(Refusal::Other(ChatError::Busy(_) | ChatError::Ambiguous)))
}

fn classify(code: i64, msg: &str, carries_card: bool, wait: Option<Duration>) -> Option<Refusal> {
    Some(Refusal::Other(match code {
        99991661 | 99991663..=99991665 | 99991671 => return Some(Refusal::Token),
        99991400 | 230020 | 11232 | 11233 | 232096 | 234019 | 200810 => ChatError::Busy(wait),
        // A sequence number that is too low; the next write has a higher one.
        300317 => ChatError::Busy(None),
        // A tap is being handled, or a new streaming card is not yet known everywhere.
        230099 if msg.contains("card action is lock") || msg.contains("cardid is invalid") => {
            ChatError::Busy(None)
        }
        230049 | 1500 | 2200 | 5000 | 55001 | 300120 | 200770 => ChatError::Ambiguous,
        // 230001 is any bad parameter, which in a card means a link that Feishu dislikes.
        230099 | 11246 | 230025 | 230001 | 200570 if carries_card => ChatError::CardRejected(code),
        200860 | 10002 | 200220 | 300121 | 300122 if carries_card => ChatError::CardRejected(code),
        300301..=300303 | 300305 | 300307 | 300310 | 300312..=300315 => {
            ChatError::CardRejected(code)
        }
        230028 | 230022 => ChatError::ContentBlocked(code),
        230011 | 230110 | 230031 | 230019 | 230050 | 230111 | 99992354 => {
            ChatError::TargetGone(code)
        }
        // The chat takes no replies in topics, or the streaming card is gone.
        230071 | 230072 | 200740 | 200750 | 300311 => ChatError::TargetGone(code),
        200850 | 200510 | 300309 => ChatError::StreamClosed,
        99991403 => ChatError::AllowanceSpent,
        99991672 | 230027 | 230006 | 234007 | 99991401 | 99991662 | 99991673 => {
            ChatError::Misconfigured(code)
        }
        234006 | 234037 | 234039 => ChatError::TooLarge,
        _ => return None,
    }))
}
