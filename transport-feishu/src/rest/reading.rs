//! Reading messages back: what was missed, what is quoted, and what an unanswered send made.

use std::collections::HashMap;

use larkrein_core::ports::{ChatError, Content, History, Outgoing, Piece, Place, Quoted};
use larkrein_core::{MessageId, Timestamp};
use reqwest::Method;
use serde_json::Value;

use super::{Api, Call, media_names};
use crate::inbound::{Bot, Message, items, nonempty};

/// `find` reads this many pages of fifty, then says no: a repeat is better than a loss.
const MOST_PAGES_SEARCHED: usize = 20;
/// Feishu's code for a recalled message.
const RECALLED: i64 = 230_011;

struct Page {
    messages: Vec<Message>,
    next: Option<String>,
}

pub(crate) async fn history(
    api: &Api,
    place: &Place,
    since: Timestamp,
    page: Option<&str>,
) -> Result<History, ChatError> {
    let Page { mut messages, next } = page_since(api, place, since, page).await?;
    messages.retain(|message| message.person().is_some());
    let recalled =
        messages.extract_if(.., |message| message.recalled).map(|gone| gone.id).collect();
    if messages.iter().any(Message::has_mentions) {
        match api.identify_bot().await {
            // A lasting refusal must not stop a private chat from catching up.
            Ok(()) | Err(ChatError::Misconfigured(_) | ChatError::Permanent(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let messages = messages.into_iter().map(|message| message.incoming(api.bot())).collect();
    Ok(History { messages, recalled, next })
}

pub(crate) async fn find(
    api: &Api,
    sent: &Outgoing,
    since: Timestamp,
) -> Result<Option<MessageId>, ChatError> {
    // Only a reply lands in the topic.
    let topic = sent.place.topic.clone().filter(|_| sent.reply_to.is_some());
    let place = Place { chat: sent.place.chat.clone(), topic };
    let mut token = None;
    for _ in 0..MOST_PAGES_SEARCHED {
        let page = page_since(api, &place, since, token.as_deref()).await?;
        let found = page.messages.into_iter().find(|listed| came_from(listed, sent, api.bot()));
        token = page.next;
        if found.is_some() || token.is_none() {
            return Ok(found.map(|message| message.id));
        }
    }
    Ok(None)
}

pub(crate) async fn fetch(api: &Api, id: &MessageId) -> Result<Vec<Quoted>, ChatError> {
    let call = Call::new(Method::GET, "im/v1/messages/{}", &[id.as_str()]);
    let quoted = unfold(read(api, call).await?.messages, api.bot());
    if quoted.is_empty() { Err(ChatError::TargetGone(RECALLED)) } else { Ok(quoted) }
}

/// The messages of a page from `since` on, oldest first.
async fn page_since(
    api: &Api,
    place: &Place,
    since: Timestamp,
    token: Option<&str>,
) -> Result<Page, ChatError> {
    let start_time = (since.as_millis() / 1000).to_string();
    let list = |order| {
        let call = Call::new(Method::GET, "im/v1/messages", &[]);
        let call = call.query("sort_type", order).query("page_size", "50");
        match &place.topic {
            Some(topic) => {
                call.query("container_id_type", "thread").query("container_id", topic.as_str())
            }
            None => call
                .query("container_id_type", "chat")
                .query("container_id", place.chat.as_str())
                .query("start_time", &start_time),
        }
    };
    let mut page = 'page: {
        // A topic cannot be filtered by time, but its newest page nearly always reaches back far
        // enough, which saves reading a long topic from its start.
        if place.topic.is_some() && token.is_none() {
            let Page { mut messages, next } = read(api, list("ByCreateTimeDesc")).await?;
            if next.is_none() || messages.last().is_some_and(|oldest| oldest.sent_at < since) {
                messages.reverse();
                break 'page Page { messages, next: None };
            }
        }
        let call = list("ByCreateTimeAsc");
        read(api, token.into_iter().fold(call, |call, t| call.query("page_token", t))).await?
    };
    page.messages.retain(|message| message.sent_at >= since);
    Ok(page)
}

async fn read(api: &Api, call: Call<'_>) -> Result<Page, ChatError> {
    // Without this a card comes back as a stub that asks the reader to upgrade.
    let reply = api.call(call.query("card_msg_content_type", "user_card_content")).await?;
    let data = &reply["data"];
    let next = nonempty(&data["page_token"]).filter(|_| data["has_more"] == true);
    Ok(Page {
        messages: items(&data["items"]).iter().filter_map(Message::from_item).collect(),
        next: next.map(str::to_owned),
    })
}

fn came_from(listed: &Message, sent: &Outgoing, bot: Bot<'_>) -> bool {
    if listed.recalled || !bot.is(&listed.sender) {
        return false;
    }
    let content = listed.content();
    // Equal words in answer to another message are another message.
    let same_parent = sent.place.topic.is_some() || listed.quotes == sent.reply_to;
    match &sent.content {
        Content::Card(_) => holds(&content, "element_id", &sent.key.mark()),
        Content::Stream(id) => {
            holds(&content, "element_id", &sent.key.mark())
                || holds(&content, "card_id", id.as_str())
        }
        Content::Media(kind, key) => same_parent && content[media_names(*kind).1] == key.as_str(),
        // Feishu may lay the lines of a post out afresh.
        Content::Text(text) => {
            same_parent
                && listed.kind == "post"
                && matches!(&listed.pieces(bot)[..], [Piece::Text(shown)]
                    if shown.split_whitespace().eq(text.split_whitespace()))
        }
    }
}

/// Whether any object in `json` has this member.
fn holds(json: &Value, name: &str, value: &str) -> bool {
    match json {
        Value::Object(members) => {
            json[name] == value || members.values().any(|inner| holds(inner, name, value))
        }
        other => items(other).iter().any(|inner| holds(inner, name, value)),
    }
}

/// Replaces each forwarded conversation with the messages inside it, at any depth.
fn unfold(mut messages: Vec<Message>, bot: Bot<'_>) -> Vec<Quoted> {
    messages.retain(|message| !message.recalled);
    messages.sort_by_key(|message| message.sent_at);
    let mut inside = HashMap::<_, Vec<_>>::new();
    for message in messages.into_iter().rev() {
        inside.entry(message.forwarded_in.clone()).or_default().push(message);
    }
    let mut stack = inside.remove(&None).unwrap_or_default();
    let mut quoted = Vec::new();
    while let Some(message) = stack.pop() {
        if let Some(children) = inside.remove(&Some(message.id.clone())) {
            stack.extend(children);
            continue;
        }
        let pieces = message.pieces(bot).into_iter().map(|piece| match piece {
            // Feishu does not serve the attachments of a forwarded conversation.
            Piece::Attachment(attachment) if message.forwarded_in.is_some() => {
                Piece::Unreadable(media_names(attachment.kind).0.into())
            }
            Piece::Forwarded => Piece::Unreadable(message.kind.clone()),
            piece => piece,
        });
        quoted.push(Quoted { pieces: pieces.collect(), sender: message.person() });
    }
    quoted
}
