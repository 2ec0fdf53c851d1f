//! A card callback from the click to its answer. It is delivered once, and never again.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::TENANT;
use super::card::{check_in, string};
use super::events::{ACK_DEADLINE, envelope};
use super::message::Version;
use super::rest::CARD_LIFE;
use super::say::user_ids;
use super::socket::{Answer, Subject};
use super::world::{World, wall_clock_ms};

const NO_RESPONSE: u32 = 200341;
const NOT_200: u32 = 200671;
const MALFORMED: u32 = 200672;
const INVALID_CARD: u32 = 200673;

/// What the person who tapped sees.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tapped {
    /// The short notice.
    pub toast: Option<Toast>,
    /// The card JSON that the answer carried, which has replaced the tapped card.
    pub card: Option<String>,
    /// The code that Feishu shows instead: 200341 when no answer came in time or no client is
    /// connected, 200671 for an ACK of 500, 200672 for a malformed answer, 200673 for a bad card.
    pub error: Option<u32>,
}

/// A short notice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Toast {
    /// `info`, `success`, `warning` or `error`.
    pub kind: String,
    /// The words.
    pub text: String,
}

/// A callback that waits for its answer.
pub(super) struct Click {
    id: u64,
    /// The card's position and its content at the click; `None` for a forwarded copy.
    target: Option<(usize, Arc<Version>)>,
    pub(super) deadline: Duration,
    outcome: oneshot::Sender<Tapped>,
}

impl Click {
    fn end(self, tapped: Tapped) {
        // Whoever tapped may have stopped waiting.
        self.outcome.send(tapped).ok();
    }

    fn fail(self, code: u32) {
        self.end(Tapped { error: Some(code), ..Tapped::default() });
    }
}

impl World {
    /// Sends the callback for `action` on the card at `position`, or on a forwarded copy of it.
    pub(crate) fn click(
        &mut self,
        position: usize,
        user: &str,
        action: Value,
        on_copy: bool,
    ) -> oneshot::Receiver<Tapped> {
        let message = self.messages[position].clone();
        let mut operator = user_ids(user);
        operator["tenant_key"] = TENANT.into();
        let context = if on_copy {
            json!({ "open_message_id": self.new_id("om_"), "open_chat_id": self.new_id("oc_") })
        } else {
            json!({ "open_message_id": message.id, "open_chat_id": message.chat })
        };
        let event = json!({
            "operator": operator,
            "token": self.new_id("c-"),
            "action": action,
            "host": "im_message",
            "context": context,
        });
        let micros = wall_clock_ms() * 1000;
        let payload = envelope(&self.new_id(""), "card.action.trigger", micros, event);
        let (outcome, tapped) = oneshot::channel();
        let click = Click {
            id: self.random.u64(..),
            target: (!on_copy).then(|| (position, message.latest().clone())),
            deadline: self.now() + ACK_DEADLINE,
            outcome,
        };
        let alive = self.now() < message.born + CARD_LIFE;
        if alive && self.push(Subject::Click(click.id), payload.as_bytes()) {
            self.clicks.push(click);
        } else {
            click.fail(NO_RESPONSE);
        }
        tapped
    }

    pub(super) fn is_being_clicked(&self, position: usize) -> bool {
        self.clicks.iter().filter_map(|click| click.target.as_ref()).any(|(at, _)| *at == position)
    }

    fn take_click(&mut self, id: u64) -> Option<Click> {
        self.clicks.extract_if(.., |click| click.id == id).next()
    }

    pub(super) fn click_unanswered(&mut self, id: u64) {
        if let Some(click) = self.take_click(id) {
            click.fail(NO_RESPONSE);
        }
    }

    pub(super) fn expire_clicks(&mut self) {
        let now = self.now();
        self.clicks.extract_if(.., |click| click.deadline <= now).for_each(|c| c.fail(NO_RESPONSE));
    }

    /// Applies the answer, unless it is late. Returns the violation in it, if any.
    pub(super) fn click_answered(
        &mut self,
        id: u64,
        answer: Result<Answer, String>,
    ) -> Result<(), String> {
        let Some(click) = self.take_click(id) else { return answer.map(drop) };
        let response = match answer {
            Ok((200, None)) => Ok(Tapped::default()),
            Ok((200, Some(data))) => self.read_response(&data, &click),
            Ok(_) => Ok(Tapped { error: Some(NOT_200), ..Tapped::default() }),
            Err(violation) => Err((MALFORMED, violation)),
        };
        let tapped = match response {
            Ok(tapped) => tapped,
            Err((code, violation)) => {
                click.fail(code);
                return Err(violation);
            }
        };
        if let Some((position, before)) = &click.target {
            let raced = !Arc::ptr_eq(before, self.messages[*position].latest());
            let reverted = raced && self.options.click_race == super::ClickRace::Revert;
            if let Some(card) = tapped.card.as_ref().or(reverted.then_some(&before.content)) {
                self.replace_content(*position, card.clone());
            }
        }
        click.end(tapped);
        Ok(())
    }

    fn read_response(&self, data: &[u8], click: &Click) -> Result<Tapped, (u32, String)> {
        let malformed = |what: &str| (MALFORMED, format!("a callback response {what}"));
        let Ok(Value::Object(response)) = serde_json::from_slice(data) else {
            return Err(malformed("is not a JSON object"));
        };
        let mut tapped = Tapped::default();
        for (key, value) in &response {
            match (key.as_str(), string(&value["type"])) {
                ("toast", kind @ ("info" | "success" | "warning" | "error")) => {
                    let text = value["content"].as_str().or(value["i18n"]["zh_cn"].as_str());
                    let text = text.ok_or_else(|| malformed("has a toast with no content"))?;
                    tapped.toast = Some(Toast { kind: kind.into(), text: text.into() });
                }
                ("card", "raw") if value["data"].is_object() => {
                    let card = value["data"].to_string();
                    check_in(&card, self).map_err(|error| {
                        (INVALID_CARD, format!("a callback response has a bad card: {error}"))
                    })?;
                    if click.target.as_ref().is_some_and(|(at, _)| self.is_streaming(*at)) {
                        let violation = "a callback response replaces a card that is streaming";
                        return Err((INVALID_CARD, violation.into()));
                    }
                    tapped.card = Some(card);
                }
                _ => return Err(malformed(&format!("has a bad or unknown member {key}"))),
            }
        }
        Ok(tapped)
    }
}
