//! What people write, and the events that tell the bot of it.

use std::time::Duration;

use serde_json::{Value, json};

use super::message::{Message, Version, mention_key};
use super::world::{World, wall_clock_ms};
use super::{BOT, BOT_NAME, GROUP, TENANT, USER, private_chat};

const FORWARDED: &str = "Merged and Forwarded Message";

/// A message for [`Feishu::say`](super::Feishu::say). By default [`USER`] writes it now, in their
/// private chat. A string converts into [`Say::text`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Say {
    kind: String,
    content: Value,
    /// Each key, file name and content.
    resources: Vec<(String, String, Vec<u8>)>,
    children: Vec<Say>,
    sender: String,
    /// The chat, and whether it is a group.
    chat: Option<(String, bool)>,
    create_time: Option<u64>,
    reply_to: Option<String>,
    in_topic: bool,
    mentions: Vec<(String, String)>,
    missed: bool,
}

impl Say {
    /// A message of any type, with this `content`.
    pub fn typed(kind: &str, content: Value) -> Self {
        Self {
            kind: kind.into(),
            content,
            resources: Vec::new(),
            children: Vec::new(),
            sender: USER.into(),
            chat: None,
            create_time: None,
            reply_to: None,
            in_topic: false,
            mentions: Vec::new(),
            missed: false,
        }
    }

    /// Plain text.
    pub fn text(text: &str) -> Self {
        Self::typed("text", json!({ "text": text }))
    }

    /// Rich text. `lines` is an array of arrays of elements.
    pub fn post(title: &str, lines: Value) -> Self {
        Self::typed("post", json!({ "title": title, "content": lines }))
    }

    /// Text with pictures below it, which Feishu delivers as rich text.
    pub fn captioned(text: &str, pictures: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        let line = |text| json!([{ "tag": "text", "text": text, "style": [] }]);
        let mut lines: Vec<_> = text.lines().map(line).collect();
        let mut say = Self::post("", Value::Null);
        for picture in pictures {
            let key = new_key("img");
            lines.push(json!([{ "tag": "img", "image_key": key }]));
            say = say.with_resource(&key, picture);
        }
        say.content["content"] = lines.into();
        say
    }

    /// A picture.
    pub fn image(bytes: impl Into<Vec<u8>>) -> Self {
        let key = new_key("img");
        Self::typed("image", json!({ "image_key": key })).with_resource(&key, bytes)
    }

    /// A file.
    pub fn file(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let key = new_key("file");
        let mut say = Self::typed("file", json!({ "file_key": key, "file_name": name }));
        say.resources.push((key, name.into(), bytes.into()));
        say
    }

    /// A voice note, with Feishu's transcript in `speech_to_text` if there is one.
    pub fn audio(transcript: Option<&str>) -> Self {
        let key = new_key("file");
        let mut content = json!({ "file_key": key, "duration": 4200 });
        if let Some(transcript) = transcript {
            content["speech_to_text"] = transcript.into();
        }
        Self::typed("audio", content).with_resource(&key, b"OggS")
    }

    /// A forwarded conversation of these messages, whose attachments cannot be downloaded.
    pub fn forwarded(messages: impl IntoIterator<Item = Self>) -> Self {
        let children = messages.into_iter().collect();
        Self { children, ..Self::typed("merge_forward", json!({ "content": FORWARDED })) }
    }

    /// Makes `key`, which the content names, downloadable. A picture's key starts with `img_`.
    pub fn with_resource(mut self, key: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.resources.push((key.into(), String::new(), bytes.into()));
        self
    }

    /// Written by `user`; in their own private chat unless another chat is named.
    pub fn by(self, user: &str) -> Self {
        Self { sender: user.into(), ..self }
    }

    /// Written in this chat, which is a private one unless it is known as a group.
    pub fn in_chat(self, chat: &str) -> Self {
        Self { chat: Some((chat.into(), chat == GROUP)), ..self }
    }

    /// Written in this group.
    pub fn in_group(self, chat: &str) -> Self {
        Self { chat: Some((chat.into(), true)), ..self }
    }

    /// Written at this many milliseconds since the epoch.
    pub fn at(self, create_time: u64) -> Self {
        Self { create_time: Some(create_time), ..self }
    }

    /// Written this long ago.
    pub fn ago(self, age: Duration) -> Self {
        self.at(wall_clock_ms().saturating_sub(age.as_millis() as u64))
    }

    /// A reply that quotes `message`, in that message's chat.
    pub fn quoting(self, message: &str) -> Self {
        Self { reply_to: Some(message.into()), ..self }
    }

    /// The first message of a new topic.
    pub fn starting_topic(self) -> Self {
        Self { in_topic: true, ..self }
    }

    /// Written in the topic of `message`, which becomes a topic's root if it is in none.
    pub fn in_topic(self, message: &str) -> Self {
        self.quoting(message).starting_topic()
    }

    /// Mentions the bot.
    pub fn mentioning_bot(self) -> Self {
        self.mentioning(BOT, BOT_NAME)
    }

    /// Mentions someone. The nth mention's key is `@_user_n`; if the text or post does not hold
    /// that key, it is put in front.
    pub fn mentioning(mut self, user: &str, name: &str) -> Self {
        let key = mention_key(self.mentions.len());
        self.mentions.push((user.into(), name.into()));
        if self.content.to_string().contains(&key) {
            return self;
        }
        if let Some(Value::String(text)) = self.content.get_mut("text") {
            *text = format!("{key} {text}");
        } else if let Some(Value::Array(line)) = self.content.pointer_mut("/content/0") {
            line.insert(0, json!({ "tag": "at", "user_id": key, "user_name": name, "style": [] }));
        }
        self
    }

    /// Goes only into the chat's history: no event comes unless it is redelivered by hand.
    pub fn missed(self) -> Self {
        Self { missed: true, ..self }
    }
}

impl<T: AsRef<str>> From<T> for Say {
    fn from(text: T) -> Self {
        Self::text(text.as_ref())
    }
}

fn new_key(kind: &str) -> String {
    format!("{kind}_v3_{:032x}", fastrand::u128(..))
}

impl World {
    /// Returns the new message's id, or `None` if the message it replies to does not exist.
    pub(crate) fn say(&mut self, say: Say) -> Option<String> {
        let reply_to = match &say.reply_to {
            Some(id) => Some(self.position(id)?),
            None => None,
        };
        let (in_topic, missed) = (say.in_topic, say.missed);
        let (chat, group) = say.chat.clone().unwrap_or_else(|| (private_chat(&say.sender), false));
        self.chats.entry(chat.clone()).or_insert(group);
        let message = self.write(say, &chat);
        let position = self.add(message, reply_to, in_topic);
        if in_topic {
            self.start_topic(position);
        }

        let message = self.messages[position].clone();
        let group = self.chats[&message.chat];
        let mentions_bot = message.mentions.iter().any(|(user, _)| user == BOT);
        let subscribed = if group {
            self.gate.grants("im:message.group_msg")
                || (mentions_bot && self.gate.grants("im:message.group_at_msg:readonly"))
        } else {
            self.gate.grants("im:message.p2p_msg:readonly")
        };
        self.record_event(&message.id, "im.message.receive_v1", received(&message, group));
        if subscribed && !missed {
            self.deliver(&message.id);
        }
        Some(message.id.clone())
    }

    fn write(&mut self, say: Say, chat: &str) -> Message {
        self.people.insert(say.sender.clone());
        // Sources disagree on whether a forwarded conversation's content is JSON.
        let bare = say.kind == "merge_forward" && self.random.bool();
        let content = if bare { FORWARDED.into() } else { say.content.to_string() };
        let resources = say.resources.into_iter();
        Message {
            id: self.new_id("om_"),
            chat: chat.into(),
            sender: Some(say.sender),
            kind: say.kind,
            create_time: say.create_time.unwrap_or_else(wall_clock_ms),
            resources: resources.map(|(key, name, bytes)| self.keep(key, name, bytes)).collect(),
            children: say.children.into_iter().map(|child| self.write(child, chat)).collect(),
            mentions: say.mentions,
            versions: vec![Version::new(content)],
            ..Message::default()
        }
    }

    /// Returns the name of the recall event, or `None` if there is no such message.
    pub(crate) fn recall(&mut self, id: &str) -> Option<String> {
        let message = self.edit(self.position(id)?);
        message.recalled = true;
        let event = json!({
            "message_id": id,
            "chat_id": message.chat,
            "recall_time": wall_clock_ms().to_string(),
            "recall_type": "message_owner",
        });
        let name = format!("recall of {id}");
        self.record_event(&name, "im.message.recalled_v1", event);
        self.deliver(&name);
        Some(name)
    }
}

pub(super) fn user_ids(user: &str) -> Value {
    json!({ "open_id": user, "union_id": user.replacen("ou_", "on_", 1), "user_id": null })
}

/// Adds the ids that tie `message` to others, which events and REST items spell alike.
pub(super) fn add_links(fields: &mut Value, message: &Message) {
    let links = [
        ("root_id", &message.root),
        ("parent_id", &message.parent),
        ("thread_id", &message.thread),
    ];
    for (key, id) in links {
        if let Some(id) = id {
            fields[key] = id.as_str().into();
        }
    }
}

fn received(message: &Message, group: bool) -> Value {
    let mut fields = json!({
        "message_id": message.id,
        "create_time": message.create_time.to_string(),
        "update_time": message.create_time.to_string(),
        "chat_id": message.chat,
        "chat_type": if group { "group" } else { "p2p" },
        "message_type": message.kind,
        "content": message.content(),
    });
    add_links(&mut fields, message);
    if !message.mentions.is_empty() {
        let mention = |(index, (user, name)): (usize, &(String, String))| {
            json!({
                "key": mention_key(index),
                "id": user_ids(user),
                "mentioned_type": if user == BOT { "bot" } else { "user" },
                "name": name,
                "tenant_key": TENANT,
            })
        };
        fields["mentions"] = message.mentions.iter().enumerate().map(mention).collect();
    }
    let sender = user_ids(message.sender.as_deref().unwrap_or(BOT));
    json!({
        "sender": { "sender_id": sender, "sender_type": "user", "tenant_key": TENANT },
        "message": fields,
    })
}
