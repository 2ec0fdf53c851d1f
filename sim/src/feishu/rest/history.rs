//! Reading messages back, in the REST shape, which differs from the events'.

use serde_json::{Value, json};

use super::{Outcome, Refusal, Request, success};
use crate::feishu::message::{Message, mention_key};
use crate::feishu::say::add_links;
use crate::feishu::world::World;
use crate::feishu::{APP_ID, TENANT};

pub(super) fn item(message: &Message, whole_cards: bool) -> Value {
    let content = if message.recalled {
        "This message was recalled".into()
    } else if message.is_card() && !whole_cards {
        let stub = json!([[{ "tag": "text", "text": "请升级至最新版本客户端，以查看内容" }]]);
        json!({ "title": message.title(), "elements": stub }).to_string()
    } else {
        message.content().to_owned()
    };
    let (id, id_type, sender_type) = match &message.sender {
        Some(user) => (user.as_str(), "open_id", "user"),
        None => (APP_ID, "app_id", "app"),
    };
    let mut item = json!({
        "message_id": message.id,
        "msg_type": message.kind,
        "create_time": message.create_time.to_string(),
        "update_time": message.update_time.max(message.create_time).to_string(),
        "deleted": message.recalled,
        "updated": message.versions.len() > 1,
        "chat_id": message.chat,
        "sender": { "id": id, "id_type": id_type, "sender_type": sender_type, "tenant_key": TENANT },
        "body": { "content": content },
    });
    add_links(&mut item, message);
    if !message.mentions.is_empty() {
        let mention = |(index, (user, name)): (usize, &(String, String))| {
            let key = mention_key(index);
            json!({ "key": key, "id": user, "id_type": "open_id", "name": name, "tenant_key": TENANT })
        };
        item["mentions"] = message.mentions.iter().enumerate().map(mention).collect();
    }
    item
}

fn add_children(parent: &Message, whole_cards: bool, items: &mut Vec<Value>) {
    for child in &parent.children {
        let mut item = item(child, whole_cards);
        item["upper_message_id"] = parent.id.as_str().into();
        items.push(item);
        add_children(child, whole_cards, items);
    }
}

fn wants_whole_cards(request: &Request) -> bool {
    request.query("card_msg_content_type") == "user_card_content"
}

/// An optional number in the query, which must be at most `limit`.
fn number(request: &Request, name: &str, limit: u64) -> Result<Option<u64>, Refusal> {
    match request.query(name) {
        "" => Ok(None),
        text => text.parse().ok().filter(|n| *n <= limit).map(Some).ok_or(Refusal::invalid(name)),
    }
}

impl World {
    pub(super) fn get(&self, request: &Request) -> Outcome {
        let message = &self.messages[self.target(request)?];
        let mut items = vec![item(message, wants_whole_cards(request))];
        if !message.recalled {
            add_children(message, wants_whole_cards(request), &mut items);
        }
        success(json!({ "items": items }))
    }

    pub(super) fn list(&self, request: &Request) -> Outcome {
        let container = request.query("container_id");
        // A time this large was given in milliseconds.
        let seconds = |name| number(request, name, 99_999_999_999);
        let (start, end) = match (request.query("container_id_type"), container.starts_with("omt_"))
        {
            ("chat", false) => (seconds("start_time")?, seconds("end_time")?),
            ("thread", true) if self.containers.contains_key(container) => (None, None),
            ("thread", true) => return Err(Refusal::new(230019, "The thread does not exist")),
            _ => return Err(Refusal::invalid("container_id_type")),
        };
        let chat = self.chat_of(request).unwrap_or_default();
        self.check_member(&chat)?;
        if self.chats.get(&chat) == Some(&true) && !self.gate.grants("im:message.group_msg") {
            return Err(Refusal::new(
                230027,
                "Lack of necessary permissions: im:message.group_msg",
            ));
        }
        let size = match number(request, "page_size", 50)? {
            Some(0) => return Err(Refusal::invalid("page_size")),
            size => size.unwrap_or(20) as usize,
        };
        let ascending = match request.query("sort_type") {
            "" | "ByCreateTimeAsc" => true,
            "ByCreateTimeDesc" => false,
            _ => return Err(Refusal::invalid("sort_type")),
        };
        let mut low = (start.map_or(0, |start| start * 1000), 0);
        let mut high = (end.map_or(u64::MAX, |end| end * 1000 + 999), usize::MAX);
        let token = request.query("page_token");
        if !token.is_empty() {
            let next = read_page_token(token).ok_or(Refusal::invalid("page_token"))?;
            *(if ascending { &mut low } else { &mut high }) = next;
        }

        let listed = self.containers.get(container).filter(|_| low <= high);
        let range = listed.into_iter().flat_map(|all| all.range(low..=high));
        let mut page: Vec<_> = if ascending {
            range.take(size + 1).collect()
        } else {
            range.rev().take(size + 1).collect()
        };
        let next = page.split_off(size.min(page.len())).pop();
        let whole_cards = wants_whole_cards(request);
        let items: Vec<_> =
            page.iter().map(|(_, at)| item(&self.messages[*at], whole_cards)).collect();
        let mut data = json!({ "has_more": next.is_some(), "items": items });
        if let Some((time, position)) = next {
            // With the characters of base64 that a query must escape.
            data["page_token"] = format!("{time}+{position}==").into();
        }
        success(data)
    }
}

fn read_page_token(token: &str) -> Option<(u64, usize)> {
    let (time, position) = token.strip_suffix("==")?.split_once('+')?;
    Some((time.parse().ok()?, position.parse().ok()?))
}
