//! The payloads of the long connection.

use larkrein_core::ports::{ChatEvent, Tap};
use larkrein_core::{Body, MessageId};
use serde_json::Value;

use super::{Bot, Message, nonempty, text};

/// An event that matters, before the bot's mentions are resolved.
pub(crate) enum Event {
    Message(Box<Message>),
    Recalled(MessageId),
    Tap(Tap),
}

impl Event {
    /// `None` for what the bridge has no use for: other events, bots' messages and garbage.
    pub(crate) fn parse(payload: &[u8]) -> Option<Self> {
        let envelope: Value = serde_json::from_slice(payload).ok()?;
        let event = &envelope["event"];
        match text(&envelope["header"]["event_type"]) {
            "im.message.receive_v1" => Message::from_event(event)
                .filter(|message| message.person().is_some() && !message.recalled)
                .map(|message| Self::Message(message.into())),
            "im.message.recalled_v1" => {
                nonempty(&event["message_id"]).map(|id| Self::Recalled(id.into()))
            }
            "card.action.trigger" => tap(event).map(Self::Tap),
            _ => None,
        }
    }

    pub(crate) fn translate(self, bot: Bot<'_>) -> ChatEvent {
        match self {
            Self::Message(message) => ChatEvent::Message(message.incoming(bot)),
            Self::Recalled(id) => ChatEvent::Recalled(id),
            Self::Tap(tap) => ChatEvent::Tap(tap),
        }
    }
}

fn tap(event: &Value) -> Option<Tap> {
    let action = &event["action"];
    let fields = action["form_value"].as_object().into_iter().flatten();
    Some(Tap {
        message: nonempty(&event["context"]["open_message_id"])?.into(),
        user: nonempty(&event["operator"]["open_id"])?.into(),
        action: nonempty(&action["value"]["a"]).unwrap_or(text(&action["name"])).to_owned(),
        form: fields
            .map(|(name, value)| (name.clone(), field(value)))
            .filter(|(_, values)| !values.is_empty())
            .collect(),
    })
}

fn field(value: &Value) -> Vec<Body> {
    match value {
        Value::String(text) if !text.is_empty() => vec![text.as_str().into()],
        Value::Bool(true) | Value::Number(_) => vec![value.to_string().into()],
        Value::Array(values) => values.iter().flat_map(field).collect(),
        _ => Vec::new(),
    }
}
