//! One message, whether it came as an event or from a REST call.

use larkrein_core::ports::{Incoming, MediaKind, Piece, Place};
use larkrein_core::{MessageId, Timestamp, UserId};
use serde_json::Value;

use super::mentions::{Bot, Mention, Mentions};
use super::writer::Writer;
use super::{card, items, nonempty, post, text};

pub(crate) struct Message {
    pub(crate) id: MessageId,
    pub(crate) place: Place,
    pub(crate) in_group: Option<bool>,
    /// A person's `open_id`, or an app's id.
    pub(crate) sender: String,
    pub(crate) sent_at: Timestamp,
    pub(crate) quotes: Option<MessageId>,
    pub(crate) forwarded_in: Option<MessageId>,
    pub(crate) recalled: bool,
    pub(crate) kind: String,
    from_person: bool,
    content: String,
    mentions: Vec<Mention>,
}

impl Message {
    pub(super) fn from_event(event: &Value) -> Option<Self> {
        let (message, sender) = (&event["message"], &event["sender"]);
        let sender_id = &sender["sender_id"]["open_id"];
        Self::new(message, sender, sender_id, &message["message_type"], &message["content"])
    }

    pub(crate) fn from_item(item: &Value) -> Option<Self> {
        let sender = &item["sender"];
        Self::new(item, sender, &sender["id"], &item["msg_type"], &item["body"]["content"])
    }

    /// The last three arguments are what the two shapes keep in different places.
    fn new(
        message: &Value,
        sender: &Value,
        sender_id: &Value,
        kind: &Value,
        content: &Value,
    ) -> Option<Self> {
        let topic = nonempty(&message["thread_id"]);
        // Every message in a topic names the root as its parent.
        let parent = nonempty(&message["parent_id"])
            .filter(|&parent| topic.is_none() || parent != text(&message["root_id"]));
        let created = &message["create_time"];
        // With no time it counts as stale, so it is offered rather than run.
        let millis = created.as_u64().or_else(|| text(created).parse().ok()).unwrap_or(0);
        Some(Self {
            id: nonempty(&message["message_id"])?.into(),
            place: Place { chat: text(&message["chat_id"]).into(), topic: topic.map(Into::into) },
            in_group: nonempty(&message["chat_type"]).map(|chat_type| chat_type != "p2p"),
            sender: text(sender_id).to_owned(),
            sent_at: Timestamp::from_millis(millis),
            quotes: parent.map(Into::into),
            forwarded_in: nonempty(&message["upper_message_id"]).map(Into::into),
            // An event shows a recall only by its empty content.
            recalled: message["deleted"] == true || content == "" && kind != "merge_forward",
            kind: nonempty(kind).unwrap_or("unknown").to_owned(),
            from_person: sender["sender_type"] == "user" && kind != "system",
            content: text(content).to_owned(),
            mentions: items(&message["mentions"]).iter().map(Mention::new).collect(),
        })
    }

    /// The sender, unless that is a bot or Feishu itself.
    pub(crate) fn person(&self) -> Option<UserId> {
        (self.from_person && !self.sender.is_empty()).then(|| self.sender.as_str().into())
    }

    pub(crate) fn has_mentions(&self) -> bool {
        !self.mentions.is_empty()
    }

    pub(crate) fn content(&self) -> Value {
        serde_json::from_str(&self.content).unwrap_or_default()
    }

    pub(crate) fn incoming(self, bot: Bot<'_>) -> Incoming {
        Incoming {
            mentions_bot: self.mentions(bot).include_bot(),
            pieces: self.pieces(bot),
            id: self.id,
            place: self.place,
            in_group: self.in_group,
            sender: self.sender.into(),
            sent_at: self.sent_at,
            quotes: self.quotes,
        }
    }

    /// Empty only for a message that holds nothing but the bot's mention.
    pub(crate) fn pieces(&self, bot: Bot<'_>) -> Vec<Piece> {
        let content = self.content();
        let mut writer = Writer::new(self.mentions(bot));
        match self.kind.as_str() {
            "text" => writer.text_with_mentions(text(&content["text"])),
            "post" => post::read(&content, &mut writer),
            "interactive" => card::read(&content, &mut writer),
            "image" => writer.attachment(MediaKind::Image, text(&content["image_key"]), ""),
            "file" | "media" => writer.file(&content),
            "audio" => {
                writer.piece(Piece::Voice(nonempty(&content["speech_to_text"]).map(Into::into)));
            }
            "merge_forward" => writer.piece(Piece::Forwarded),
            _ => {}
        }
        writer.finish().unwrap_or_else(|| vec![Piece::Unreadable(self.kind.clone())])
    }

    fn mentions<'a>(&'a self, bot: Bot<'a>) -> Mentions<'a> {
        Mentions::new(&self.mentions, bot, self.in_group == Some(false))
    }
}
