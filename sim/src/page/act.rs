//! What the person does on the page: writing, recalling, tapping and asking for a refund.

use std::sync::Arc;

use axum::Json;
use axum::extract::multipart::MultipartError;
use axum::extract::{Multipart, State};
use axum::http::StatusCode;
use axum::response::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::feishu::world::Shared;
use crate::feishu::{GROUP, Say, Tapped, USER, image_type};
use crate::shop::ShopAgents;

const NO_SUCH_MESSAGE: (StatusCode, &str) = (StatusCode::NOT_FOUND, "There is no such message.");

#[derive(Default)]
struct Draft {
    text: String,
    /// `audio` makes the text a transcript, and `merge_forward` each of its lines a message.
    kind: String,
    in_group: bool,
    mentions_bot: bool,
    /// The message that is quoted or, in the group, the root of the topic.
    reply_to: Option<String>,
    pictures: Vec<Vec<u8>>,
    files: Vec<Say>,
}

impl Draft {
    async fn read(mut form: Multipart) -> Result<Self, MultipartError> {
        let mut draft = Self::default();
        while let Some(field) = form.next_field().await? {
            match field.name().unwrap_or_default() {
                // A form's encoding turns each newline into CR LF.
                "text" => draft.text = field.text().await?.replace("\r\n", "\n"),
                "kind" => draft.kind = field.text().await?,
                "chat" => draft.in_group = field.text().await? == "group",
                "mention" => draft.mentions_bot = true,
                "replyTo" => draft.reply_to = Some(field.text().await?),
                "file" => {
                    let name = field.file_name().unwrap_or("file").to_owned();
                    let bytes = field.bytes().await?;
                    match image_type(&bytes) {
                        Some(_) => draft.pictures.push(bytes.into()),
                        None => draft.files.push(Say::file(&name, bytes)),
                    }
                }
                _ => {}
            }
        }
        Ok(draft)
    }

    /// As Feishu's client sends them: each file alone, and pictures with words as one post.
    fn messages(self) -> Vec<Say> {
        let mut messages = self.files;
        if self.text.is_empty() && !self.mentions_bot {
            messages.extend(self.pictures.into_iter().map(Say::image));
        } else {
            let words = match self.kind.as_str() {
                _ if !self.pictures.is_empty() => Say::captioned(&self.text, self.pictures),
                "audio" => Say::audio(Some(&self.text)),
                "merge_forward" => Say::forwarded(self.text.lines().map(Say::text)),
                _ => Say::text(&self.text),
            };
            messages.push(if self.mentions_bot { words.mentioning_bot() } else { words });
        }
        messages
    }
}

pub(super) async fn say(State(shared): State<Arc<Shared>>, form: Multipart) -> Result<()> {
    let mut draft = Draft::read(form).await?;
    let (in_group, mut reply_to) = (draft.in_group, draft.reply_to.take());
    for message in draft.messages() {
        let message = if in_group { message.in_group(GROUP).starting_topic() } else { message };
        let message = match &reply_to {
            Some(earlier) => message.quoting(earlier),
            None => message,
        };
        let id = shared.change(|world| world.say(message)).ok_or(NO_SUCH_MESSAGE)?;
        // In the group, the rest of the draft joins the topic that its first message started.
        reply_to = reply_to.or(in_group.then_some(id));
    }
    Ok(())
}

#[derive(Deserialize)]
pub(super) struct Target {
    id: String,
    #[serde(default)]
    action: Value,
}

pub(super) async fn recall(
    State(shared): State<Arc<Shared>>,
    Json(target): Json<Target>,
) -> Result<()> {
    let recalled = shared.change(|world| {
        world.message(&target.id).filter(|message| !message.from_bot() && !message.recalled)?;
        world.recall(&target.id)
    });
    Ok(recalled.map(drop).ok_or(NO_SUCH_MESSAGE)?)
}

pub(super) async fn tap(
    State(shared): State<Arc<Shared>>,
    Json(Target { id, action }): Json<Target>,
) -> Result<Json<Tapped>> {
    let tapped = shared.change(|world| {
        let position = world.position(&id).filter(|&at| world.messages[at].is_card())?;
        Some(world.click(position, USER, action, false))
    });
    let tapped = tapped.ok_or(NO_SUCH_MESSAGE)?.await;
    Ok(Json(tapped.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?))
}

pub(super) async fn refund(
    State(agents): State<ShopAgents>,
    Json(wish): Json<Value>,
) -> Json<Option<Value>> {
    Json(agents.refund(wish["reason"].as_str().unwrap_or_default()).await)
}
