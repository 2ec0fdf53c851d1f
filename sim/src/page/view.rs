//! What the page is told: every message once, then each one again when it changes.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State;
use axum::response::sse::{Event, Sse};
use futures_util::{Stream, stream};
use serde_json::{Value, json};

use crate::feishu::card::markdown::tokens;
use crate::feishu::card::string;
use crate::feishu::world::{Shared, World};
use crate::feishu::{CHAT, GROUP, Message};

const PREVIEW_CHARACTERS: usize = 120;

pub(super) async fn events(
    State(shared): State<Arc<Shared>>,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    // The state is how many changes were told, and whether the bot was connected.
    Sse::new(stream::unfold(None, move |told: Option<(usize, bool)>| {
        let shared = shared.clone();
        async move {
            let news = |world: &World| {
                let now = (world.changes.len(), world.is_connected());
                (told != Some(now)).then(|| {
                    let changes = &world.changes[told.map_or(0, |(changes, _)| changes)..];
                    let positions: BTreeSet<_> = changes.iter().copied().collect();
                    let entry = |at: usize| (world.messages[at].clone(), world.is_inside_topic(at));
                    (now, positions.into_iter().map(entry).collect::<Vec<_>>())
                })
            };
            let (now, changed) = shared.wait(news).await;
            let messages: Vec<_> =
                changed.iter().filter_map(|(m, inside)| view(m, *inside)).collect();
            let update = json!({ "connected": now.1, "messages": messages });
            Some((Ok(Event::default().data(update.to_string())), Some(now)))
        }
    }))
}

/// The `Message` of `server.js`, for a message in one of the page's two chats.
fn view(message: &Message, inside_topic: bool) -> Option<Value> {
    let chat =
        [(CHAT, "private"), (GROUP, "group")].into_iter().find(|(id, _)| message.chat == *id);
    let mut content = message.json();
    let text = content["config"]["summary"]["content"].as_str().unwrap_or(message.text());
    let preview: String = text.chars().take(PREVIEW_CHARACTERS).collect();
    add_tokens(&mut content);
    let resource = message.resources.first();
    Some(json!({
        "id": message.id,
        "chat": chat?.1,
        "fromBot": message.from_bot(),
        "kind": message.kind,
        "time": message.create_time,
        "version": message.versions.len(),
        "topic": message.root.as_ref().filter(|_| inside_topic),
        "quotes": message.parent.as_ref().filter(|_| !inside_topic),
        "recalled": message.recalled,
        "urgent": !message.urgent.is_empty(),
        "text": if message.kind == "text" { message.text() } else { "" },
        "preview": preview,
        "content": content,
        "size": resource.map_or(0, |resource| resource.bytes.len()),
    }))
}

/// Parses each piece of Markdown here, so that the page draws what the checker read.
fn add_tokens(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_tokens),
        Value::Object(members) => {
            // A callback's value goes back to the bot exactly as it came.
            let drawn = members.iter_mut().filter(|(key, _)| *key != "behaviors");
            drawn.for_each(|(_, member)| add_tokens(member));
            let source = match string(&value["tag"]) {
                "markdown" | "lark_md" => &value["content"],
                "md" => &value["text"],
                _ => return,
            };
            value["tokens"] = json!(tokens(string(source)));
        }
        _ => {}
    }
}
