//! The ids that follow a call from its caller to the upstream and the audit trail.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Refusal, Status};

const IDEMPOTENCY_KEY_LIMIT_BYTES: usize = 255;

/// A W3C trace id: 32 hex digits. It ties calls together and proves nothing.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TraceId {
    digits: String,
    /// The caller's span, under which ours is exported. It is no part of the id.
    #[serde(skip)]
    parent: Option<[u8; 8]>,
}

impl PartialEq for TraceId {
    fn eq(&self, other: &Self) -> bool {
        self.digits == other.digits
    }
}

fn nonzero<const N: usize>(digits: &str) -> Option<[u8; N]> {
    hex::decode(digits).ok()?.try_into().ok().filter(|bytes| *bytes != [0; N])
}

impl TraceId {
    /// Reads a bare id or a whole `traceparent`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().split('-').skip(1);
        let id = Self::new(nonzero(fields.next().unwrap_or(text.trim()))?);
        Some(Self { parent: fields.next().and_then(nonzero), ..id })
    }

    /// An id made of random bytes.
    pub fn new(random: [u8; 16]) -> Self {
        Self { digits: hex::encode(random), parent: None }
    }

    /// The digits.
    pub fn as_str(&self) -> &str {
        &self.digits
    }

    pub(super) fn parent(&self) -> Option<String> {
        self.parent.map(hex::encode)
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.digits)
    }
}

/// One request to use a tool, whichever door it came through.
#[derive(Clone)]
pub struct Call {
    /// 16 random hex digits, which are also its span id.
    pub id: String,
    /// The trace that it belongs to.
    pub trace: TraceId,
    /// The tool's name, as the caller wrote it.
    pub tool: String,
    /// As the caller wrote them.
    pub arguments: serde_json::Value,
    /// The caller's promise that calls with the same key are one and the same.
    pub idempotency_key: Option<String>,
}

impl Call {
    /// The `traceparent` that the upstream is sent.
    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }

    pub(super) fn check_key(&self) -> Result<(), Refusal> {
        let fits = |key: &String| (1..=IDEMPOTENCY_KEY_LIMIT_BYTES).contains(&key.len());
        if self.idempotency_key.as_ref().is_none_or(fits) {
            return Ok(());
        }
        let reason = format!("An idempotency key has 1 to {IDEMPOTENCY_KEY_LIMIT_BYTES} bytes.");
        Err(Refusal::new(Status::Invalid, reason))
    }
}
