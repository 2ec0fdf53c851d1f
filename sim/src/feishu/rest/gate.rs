//! What every call must pass: a token, a scope, the allowance and the rate limits.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Call, CallKind, Refusal, Request};
use crate::feishu::world::World;

/// The scopes that the app starts with.
pub(crate) const SCOPES: [&str; 10] = [
    "im:message.p2p_msg:readonly",
    "im:message.group_at_msg:readonly",
    "im:message.group_msg",
    "im:message:send_as_bot",
    "im:message:readonly",
    "im:message.urgent",
    "im:resource",
    "cardkit:card:write",
    "application:bot.basic_info:read",
    "application:application:self_manage",
];

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Gate {
    pub(crate) calls: Vec<Call>,
    pub(crate) spent: usize,
    /// How many more calls the month allows, if that is limited.
    pub(crate) allowance: Option<usize>,
    pub(crate) revoked_scopes: HashSet<String>,
    pub(crate) content_audit: bool,
    /// Each token with its expiry, the newest last.
    pub(crate) tokens: Vec<(String, Duration)>,
    /// The times of the latest calls under each rate limit.
    recent: HashMap<(CallKind, String, Duration), VecDeque<Duration>>,
}

impl Gate {
    /// Returns the call's position.
    pub(super) fn record(&mut self, request: &Request, chat: Option<String>) -> usize {
        self.spent += usize::from(request.kind.spends_allowance());
        self.calls.push(Call {
            kind: request.kind,
            chat,
            target: Some(request.target.clone()).filter(|target| !target.is_empty()),
            uuid: request.body["uuid"].as_str().map(String::from),
            bytes: request.bytes,
            code: None,
        });
        self.calls.len() - 1
    }

    pub(crate) fn grants(&self, scope: &str) -> bool {
        !self.revoked_scopes.contains(scope)
    }

    pub(super) fn scopes(&self) -> Value {
        let entry = |scope| json!({ "scope_name": scope, "grant_status": if self.grants(scope) { 1 } else { 2 } });
        json!({ "scopes": SCOPES.map(entry) })
    }
}

fn scope(kind: CallKind) -> Option<&'static str> {
    use CallKind::*;

    match kind {
        Discovery | Upgrade | Token | BotInfo | Connections | Scopes => None,
        Application | Versions => Some("application:application:self_manage"),
        Send | Patch => Some("im:message:send_as_bot"),
        Urgent => Some("im:message.urgent"),
        Get | List | Download => Some("im:message:readonly"),
        UploadImage | UploadFile => Some("im:resource"),
        CardCreate | CardText | CardSettings | CardUpdate | CardElement => {
            Some("cardkit:card:write")
        }
    }
}

impl World {
    pub(super) fn admit(&mut self, request: &Request, call: usize) -> Result<(), Refusal> {
        let kind = request.kind;
        // The official Python SDK asks for its token with no content type.
        if request.bytes > 0 && !request.says_json && kind != CallKind::Token {
            return Err(Refusal::violation(9499, "the Content-Type is not application/json"));
        }
        if matches!(kind, CallKind::Discovery | CallKind::Token) {
            return Ok(());
        }
        let Some(token) = &request.token else {
            return Err(Refusal::violation(99_991_661, "Missing access token for authorization"));
        };
        let now = self.now();
        if !self.gate.tokens.iter().any(|(known, expiry)| known == token && now < *expiry) {
            return Err(Refusal::new(99_991_663, "Invalid access token for authorization"));
        }
        if let Some(scope) = scope(kind).filter(|scope| !self.gate.grants(scope)) {
            let msg = format!("Access denied. One of the following scopes is required: [{scope}]");
            return Err(Refusal::new(99_991_672, msg));
        }
        if let Some(left) = self.gate.allowance.as_mut().filter(|_| kind.spends_allowance()) {
            let spent =
                || Refusal::new(99_991_403, "This month's API call quota has been exceeded");
            *left = left.checked_sub(1).ok_or_else(spent)?;
        }
        if self.options.rate_limits { self.pace(request, call) } else { Ok(()) }
    }

    fn pace(&mut self, request: &Request, call: usize) -> Result<(), Refusal> {
        let kind = request.kind;
        let mut limits = vec![
            ((kind, String::new(), SECOND), 50, 99_991_400),
            ((kind, String::new(), 60 * SECOND), 1000, 99_991_400),
        ];
        let target = request.target.clone();
        if kind == CallKind::Send {
            let chat = self.gate.calls[call].chat.clone();
            limits.extend(chat.map(|chat| ((kind, chat, SECOND), 5, 230020)));
        } else if kind == CallKind::Patch {
            limits.push(((kind, target, SECOND), 5, 230020));
        } else if self.entities.contains_key(&target) {
            limits.push(((CallKind::CardUpdate, target, SECOND), 10, 99_991_400));
        }
        // Always in real time too, or a client that waits would never be let in again.
        let now = self.started.elapsed() + self.advanced;
        for (key, limit, code) in &limits {
            let recent = self.gate.recent.entry(key.clone()).or_default();
            while recent.pop_front_if(|time| *time + key.2 <= now).is_some() {}
            if recent.len() >= *limit {
                return Err(Refusal::new(*code, "request trigger frequency limit"));
            }
        }
        for (key, ..) in limits {
            self.gate.recent.entry(key).or_default().push_back(now);
        }
        Ok(())
    }
}
