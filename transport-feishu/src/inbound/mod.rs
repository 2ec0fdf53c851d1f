//! Feishu's events and messages in the core's words. Pure, and lenient: any member may be absent,
//! null or of another type.

mod card;
mod event;
mod mentions;
mod message;
mod post;
mod writer;

use serde_json::Value;

pub(crate) use self::event::Event;
pub(crate) use self::mentions::Bot;
pub(crate) use self::message::Message;

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn nonempty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
