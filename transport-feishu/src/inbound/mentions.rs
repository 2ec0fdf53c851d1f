//! Who a message mentions, and which of them is the bot.

use std::collections::HashMap;

use serde_json::Value;

use super::{nonempty, text};

/// Far more than `@_user_9999` needs. It keeps the search for keys linear.
const LONGEST_KEY_BYTES: usize = 24;
/// A name is copied for each mention, so its length multiplies the message's.
const LONGEST_NAME_CHARS: usize = 64;
const EVERYONE: &str = "@_all";

/// The ids that this bot goes by.
#[derive(Clone, Copy)]
pub(crate) struct Bot<'a> {
    pub(crate) app_id: &'a str,
    /// `None` until a message has made it worth a call.
    pub(crate) open_id: Option<&'a str>,
}

impl Bot<'_> {
    pub(crate) fn is(&self, id: &str) -> bool {
        id == self.app_id || Some(id) == self.open_id
    }
}

pub(super) struct Mention {
    key: String,
    id: String,
    name: String,
    of_some_bot: bool,
}

impl Mention {
    pub(super) fn new(mention: &Value) -> Self {
        let id = &mention["id"];
        Self {
            key: text(&mention["key"]).to_owned(),
            // A string from REST calls, an object in events.
            id: nonempty(id).unwrap_or(text(&id["open_id"])).to_owned(),
            name: text(&mention["name"]).chars().take(LONGEST_NAME_CHARS).collect(),
            of_some_bot: mention["mentioned_type"] == "bot",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mentioned<'a> {
    Bot,
    Named(&'a str),
}

/// A message's mentions, by placeholder key and by id.
pub(super) struct Mentions<'a>(HashMap<&'a str, Mentioned<'a>>);

impl<'a> Mentions<'a> {
    pub(super) fn new(mentions: &'a [Mention], bot: Bot<'_>, private_chat: bool) -> Self {
        // A private chat holds one bot, so its messages need not wait to learn this one's id.
        let any_bot_is_ours = private_chat && bot.open_id.is_none();
        let entries = mentions.iter().flat_map(|mention| {
            let ours = bot.is(&mention.id) || any_bot_is_ours && mention.of_some_bot;
            let who = if ours { Mentioned::Bot } else { Mentioned::Named(&mention.name) };
            [(mention.key.as_str(), who), (mention.id.as_str(), who)]
        });
        Self(entries.filter(|(key, _)| !key.is_empty()).collect())
    }

    pub(super) fn include_bot(&self) -> bool {
        self.0.values().any(|&who| who == Mentioned::Bot)
    }

    pub(super) fn get(&self, key_or_id: &str) -> Option<Mentioned<'a>> {
        let everyone = matches!(key_or_id, EVERYONE | "all").then_some(Mentioned::Named("all"));
        self.0.get(key_or_id).copied().or(everyone)
    }

    /// The longest key that `text` starts with, and the text after it.
    pub(super) fn strip<'t>(&self, text: &'t str) -> Option<(Mentioned<'a>, &'t str)> {
        let mut splits = (2..=LONGEST_KEY_BYTES).rev().filter_map(|at| text.split_at_checked(at));
        splits.find_map(|(key, rest)| {
            // `@_allowed` is somebody's code, not a mention of everyone.
            let inside_word = rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
            self.get(key).filter(|_| !(key == EVERYONE && inside_word)).map(|who| (who, rest))
        })
    }
}
