//! Failures that a test orders.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::rest::{CallKind, Refusal};
use super::wait::patiently;
use super::world::{Shared, World};

/// A failure for [`Feishu::inject`](super::Feishu::inject). Unless narrowed, it hits every call
/// that spends allowance, until it is cleared. Of several that match, the oldest acts.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    effect: Effect,
    kinds: Vec<CallKind>,
    chat: Option<String>,
    skip: usize,
    times: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Effect {
    Refuse(Refusal),
    Http(u16),
    Handshake(u16, Option<i64>),
    Reset,
    Unanswered,
    Hang,
    Hold,
    HoldAnswer,
}

impl Fault {
    fn new(effect: Effect) -> Self {
        Self { effect, kinds: Vec::new(), chat: None, skip: 0, times: usize::MAX }
    }

    /// Refuses with Feishu's `code`, under the HTTP status and headers that go with it.
    pub fn code(code: i64) -> Self {
        Self::new(Effect::Refuse(Refusal::new(code, "the call was refused")))
    }

    /// Refuses with 230099 and the sub-code for a card's shape.
    pub fn card_rejected() -> Self {
        Self::new(Effect::Refuse(Refusal::card(
            "ErrCode: 11310; ErrMsg: element exceeds the limit;",
        )))
    }

    /// Refuses with 230099 and `card action is lock`, which is worth repeating.
    pub fn card_locked() -> Self {
        Self::new(Effect::Refuse(Refusal::card_locked()))
    }

    /// Answers as a gateway does: this HTTP status, and a body that is not JSON.
    pub fn http(status: u16) -> Self {
        Self::new(Effect::Http(status))
    }

    /// Refuses the WebSocket upgrade with this `Handshake-Status` and `Handshake-Autherrcode`.
    pub fn handshake(status: u16, auth_code: Option<i64>) -> Self {
        Self::new(Effect::Handshake(status, auth_code)).on(CallKind::Upgrade)
    }

    /// Breaks the connection without applying the call.
    pub fn reset() -> Self {
        Self::new(Effect::Reset)
    }

    /// Applies the call, then breaks the connection.
    pub fn unanswered() -> Self {
        Self::new(Effect::Unanswered)
    }

    /// Neither applies nor answers the call. Clearing the fault breaks its connection.
    pub fn hang() -> Self {
        Self::new(Effect::Hang)
    }

    /// Applies and answers the call once the fault is cleared, even if the client has gone.
    pub fn hold() -> Self {
        Self::new(Effect::Hold)
    }

    /// Applies the call at once, and answers once the fault is cleared.
    pub fn hold_answer() -> Self {
        Self::new(Effect::HoldAnswer)
    }

    /// Hits calls of this kind. Repeat it for several kinds.
    pub fn on(mut self, kind: CallKind) -> Self {
        self.kinds.push(kind);
        self
    }

    /// Hits only calls about this chat or a message in it.
    pub fn in_chat(self, chat: &str) -> Self {
        Self { chat: Some(chat.into()), ..self }
    }

    /// Lets this many matching calls pass first.
    pub fn after(self, calls: usize) -> Self {
        Self { skip: calls, ..self }
    }

    /// Hits only this many calls.
    pub fn times(self, calls: usize) -> Self {
        Self { times: calls, ..self }
    }

    /// Hits one call.
    pub fn once(self) -> Self {
        self.times(1)
    }
}

pub(super) struct Armed {
    fault: Fault,
    hits: usize,
    pub(super) cleared: bool,
}

/// An injected [`Fault`]. Dropping this leaves the fault in force.
pub struct Injected {
    shared: Arc<Shared>,
    position: usize,
}

impl Injected {
    pub(super) fn new(shared: Arc<Shared>, fault: Fault) -> Self {
        let position = shared.change(|world| {
            world.faults.push(Armed { fault, hits: 0, cleared: false });
            world.faults.len() - 1
        });
        Self { shared, position }
    }

    /// How many calls it has hit.
    pub fn hits(&self) -> usize {
        self.shared.read(|world| world.faults[self.position].hits)
    }

    /// Waits until it has hit `calls` calls.
    pub async fn wait_hits(&self, calls: usize) {
        let hit = |world: &World| (world.faults[self.position].hits >= calls).then_some(());
        patiently(&self.shared, "a fault to be hit", self.shared.wait(hit)).await;
    }

    /// Ends it, and releases the calls it holds.
    pub fn clear(&self) {
        self.shared.change(|world| world.faults[self.position].cleared = true);
    }
}

impl World {
    /// The effect and position of the fault that hits this call.
    pub(super) fn trip(&mut self, kind: CallKind, chat: Option<&str>) -> Option<(Effect, usize)> {
        self.faults.iter_mut().enumerate().find_map(|(position, Armed { fault, hits, cleared })| {
            let kind_fits =
                fault.kinds.contains(&kind) || (fault.kinds.is_empty() && kind.spends_allowance());
            let chat_fits = fault.chat.is_none() || fault.chat.as_deref() == chat;
            if *cleared || *hits >= fault.times || !kind_fits || !chat_fits {
                return None;
            }
            if fault.skip > 0 {
                fault.skip -= 1;
                return None;
            }
            *hits += 1;
            Some((fault.effect.clone(), position))
        })
    }
}

impl Shared {
    pub(super) async fn cleared(&self, fault: usize) {
        self.wait(|world| world.faults[fault].cleared.then_some(())).await;
    }

    /// The response of a call whose own answer `effect` replaces.
    pub(super) async fn answer_with(
        &self,
        effect: Effect,
        fault: usize,
        kind: CallKind,
    ) -> Response {
        match effect {
            Effect::Refuse(refusal) => return refusal.response(kind),
            Effect::Handshake(status, code) => return refused_upgrade(status, code),
            Effect::Http(status) => {
                let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
                return (status, format!("<html><h1>{status}</h1></html>")).into_response();
            }
            Effect::Hang | Effect::Hold | Effect::HoldAnswer => self.cleared(fault).await,
            Effect::Reset | Effect::Unanswered => {}
        }
        // A body that fails makes the server abort the connection.
        let failure = Err::<Bytes, _>(std::io::Error::other("injected fault"));
        Body::from_stream(futures_util::stream::iter([failure])).into_response()
    }
}

pub(super) fn refused_upgrade(status: u16, auth_code: Option<i64>) -> Response {
    let headers = [("handshake-status", status.to_string()), ("handshake-msg", "refused".into())];
    let code = auth_code.map(|code| [("handshake-autherrcode", code.to_string())]);
    (StatusCode::BAD_REQUEST, headers, code, ()).into_response()
}
