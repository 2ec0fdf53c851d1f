//! Sending, replying, patching and urgent notices.

use std::time::Duration;

use serde_json::{Value, json};

use super::content::check_size;
use super::history::item;
use super::{CARD_LIFE, Outcome, Refusal, Request, success};
use crate::feishu::card::{items, string};
use crate::feishu::message::Message;
use crate::feishu::world::{World, wall_clock_ms};
use crate::feishu::{ClickRace, private_chat};

const UUID_MEMORY: Duration = Duration::from_hours(1);

/// The chat that a send, other than a reply, goes to.
pub(super) fn receiver(request: &Request) -> Result<String, Refusal> {
    match request.query("receive_id_type") {
        "chat_id" => Ok(request.string("receive_id")?.into()),
        "open_id" => Ok(private_chat(request.string("receive_id")?)),
        _ => Err(Refusal::invalid("receive_id_type")),
    }
}

impl World {
    /// The position of the message in the request's path, recalled or not.
    pub(super) fn target(&self, request: &Request) -> Result<usize, Refusal> {
        let unknown = || Refusal::new(99_992_354, "The open_message_id does not exist");
        self.position(&request.target).ok_or_else(unknown)
    }

    pub(super) fn standing_target(&self, request: &Request) -> Result<usize, Refusal> {
        let position = self.target(request)?;
        if self.messages[position].recalled {
            return Err(Refusal::new(230011, "The message was withdrawn"));
        }
        Ok(position)
    }

    fn own_target(&self, request: &Request) -> Result<usize, Refusal> {
        let position = self.standing_target(request)?;
        if !self.messages[position].from_bot() {
            return Err(Refusal::violation(230012, "Bot is NOT the sender of the message"));
        }
        Ok(position)
    }

    pub(super) fn check_member(&self, chat: &str) -> Result<(), Refusal> {
        let known =
            self.chats.contains_key(chat) || self.people.contains(&chat.replacen("oc_", "ou_", 1));
        if known {
            Ok(())
        } else {
            Err(Refusal::new(230002, "Bot/User can NOT be out of the chat"))
        }
    }

    pub(super) fn send(&mut self, request: &Request) -> Outcome {
        let uuid = request.uuid(50)?;
        let first = uuid.and_then(|uuid| self.uuids.get(uuid)).map(|&at| &self.messages[at]);
        if let Some(first) = first.filter(|first| self.now() < first.born + UUID_MEMORY) {
            return success(item(first, false));
        }
        let (chat, reply_to) = if request.target.is_empty() {
            (receiver(request)?, None)
        } else {
            let position = self.standing_target(request)?;
            (self.messages[position].chat.clone(), Some(position))
        };
        self.check_member(&chat)?;
        let composed = self.compose(request)?;
        let message = Message {
            id: self.new_id("om_"),
            chat,
            create_time: wall_clock_ms(),
            uuid: uuid.map(String::from),
            ..composed
        };
        let entity = message.card_id.clone();
        let position = self.add(message, reply_to, request.body["reply_in_thread"] == true);
        self.uuids.extend(uuid.map(|uuid| (uuid.into(), position)));
        if let Some(entity) = entity.and_then(|id| self.entities.get_mut(&id)) {
            entity.message = Some(position);
        }
        success(item(&self.messages[position], false))
    }

    pub(super) fn patch(&mut self, request: &Request) -> Outcome {
        let position = self.own_target(request)?;
        let message = &self.messages[position];
        if !message.is_card() {
            return Err(Refusal::violation(230001, "This message is NOT a card"));
        }
        if self.now() >= message.born + CARD_LIFE {
            return Err(Refusal::new(230031, "The message is over 14 days old"));
        }
        let content = request.string("content")?;
        check_size(request, "interactive")?;
        let shared = |card: Value| card["config"]["update_multi"] == true;
        if !shared(self.check_sent_card(content)?) || !shared(message.json()) {
            let msg = "config.update_multi must be true before and after a patch";
            return Err(Refusal::violation(230001, msg));
        }
        if self.options.click_race == ClickRace::Lock && self.is_being_clicked(position) {
            return Err(Refusal::card_locked());
        }
        if let Some(entity) = message.card_id.as_ref().and_then(|id| self.entities.get_mut(id)) {
            entity.streaming_since = None;
        }
        self.replace_content(position, content.into());
        success(json!({}))
    }

    pub(super) fn urge(&mut self, request: &Request) -> Outcome {
        if request.query("user_id_type") != "open_id" {
            return Err(Refusal::invalid("user_id_type"));
        }
        let position = self.own_target(request)?;
        let users = items(&request.body["user_id_list"]).iter().map(|user| string(user).to_owned());
        let (known, unknown): (Vec<_>, Vec<_>) = users.partition(|user| self.people.contains(user));
        if known.is_empty() {
            return Err(Refusal::invalid("user_id_list"));
        }
        self.edit(position).urgent.extend(known);
        success(json!({ "invalid_user_id_list": unknown }))
    }
}
