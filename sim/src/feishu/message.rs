//! A message as the people in its chat see it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;

use super::card::{self, Button, Field, items, markdown_text, string};

/// A message at one moment. It does not follow later changes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Message {
    /// Its `om_` id.
    pub id: String,
    /// The chat it is in.
    pub chat: String,
    /// The writer's open id; `None` for the bot.
    pub sender: Option<String>,
    /// Feishu's name for its type: `text`, `post`, `interactive`, `image`, `file`…
    pub kind: String,
    /// Milliseconds since the epoch.
    pub create_time: u64,
    /// The message it replies to. In a topic, that is always the root.
    pub parent: Option<String>,
    /// The first message of its chain of replies.
    pub root: Option<String>,
    /// The `omt_` id of the topic that it is in or starts.
    pub thread: Option<String>,
    /// The `uuid` that the bot sent it with.
    pub uuid: Option<String>,
    /// The card entity that it shows.
    pub card_id: Option<String>,
    /// Whether it was taken back.
    pub recalled: bool,
    /// Who got an urgent notice about it, once for each notice.
    pub urgent: Vec<String>,
    /// The pictures and files in it.
    pub resources: Vec<Arc<Resource>>,
    /// Each content that it has had, oldest first. Never empty.
    pub versions: Vec<Arc<Version>>,
    /// The open id and name behind `@_user_1`, `@_user_2`…
    pub(crate) mentions: Vec<(String, String)>,
    /// The messages of a forwarded conversation.
    pub(crate) children: Vec<Message>,
    pub(crate) update_time: u64,
    /// When it was made, on the clock of deadlines.
    pub(crate) born: Duration,
}

/// A picture or file.
#[derive(PartialEq, Eq)]
pub struct Resource {
    /// Its `img_` or `file_` key.
    pub key: String,
    /// Its file name; empty for a picture.
    pub name: String,
    /// Its content.
    pub bytes: Vec<u8>,
}

impl std::fmt::Debug for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?} ({} bytes)", self.key, self.name, self.bytes.len())
    }
}

/// One content of a message.
#[derive(Debug)]
pub struct Version {
    /// The `content` string. For a card entity, the card itself.
    pub content: String,
    text: OnceLock<String>,
}

impl Version {
    pub(super) fn new(content: String) -> Arc<Self> {
        Arc::new(Self { content, text: OnceLock::new() })
    }
}

impl Message {
    /// Whether the bot sent it.
    pub fn from_bot(&self) -> bool {
        self.sender.is_none()
    }

    /// Whether it is a card.
    pub fn is_card(&self) -> bool {
        self.kind == "interactive"
    }

    /// Its present `content` string.
    pub fn content(&self) -> &str {
        &self.latest().content
    }

    /// Its present content, parsed; `null` if that is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(self.content()).unwrap_or_default()
    }

    /// What a person reads: see [`card_text`](super::card_text) for cards. A file gives its name.
    pub fn text(&self) -> &str {
        self.text_of(self.latest())
    }

    /// The [`text`](Self::text) of each version, oldest first.
    pub fn history(&self) -> Vec<&str> {
        self.versions.iter().map(|version| self.text_of(version)).collect()
    }

    /// The title in a card's header.
    pub fn title(&self) -> String {
        string(&self.json()["header"]["title"]["content"]).into()
    }

    /// A card's buttons, in reading order.
    pub fn buttons(&self) -> Vec<Button> {
        card::buttons(&self.json())
    }

    /// The first button labelled `label`.
    pub fn button(&self, label: &str) -> Option<Button> {
        // The cached text rules out most messages without parsing them.
        self.text().contains(label).then(|| self.buttons())?.into_iter().find(|b| b.label == label)
    }

    /// The fields of a card's forms, in reading order.
    pub fn fields(&self) -> Vec<Field> {
        card::fields(&self.json())
    }

    pub(super) fn latest(&self) -> &Arc<Version> {
        self.versions.last().expect("a message is made with a content")
    }

    fn text_of<'a>(&self, version: &'a Version) -> &'a str {
        version.text.get_or_init(|| {
            if self.is_card() {
                return card::card_text(&version.content);
            }
            let content: Value = serde_json::from_str(&version.content).unwrap_or_default();
            let text = match self.kind.as_str() {
                "text" if self.from_bot() => without_text_tags(string(&content["text"])),
                "text" => string(&content["text"]).into(),
                "post" => post_text(&content),
                _ => self.resources.iter().map(|resource| resource.name.as_str()).collect(),
            };
            // From the last, so that `@_user_1` does not match the start of `@_user_10`.
            self.mentions.iter().enumerate().rev().fold(text, |text, (index, (_, name))| {
                text.replace(&mention_key(index), &format!("@{name}"))
            })
        })
    }
}

pub(super) fn mention_key(index: usize) -> String {
    format!("@_user_{}", index + 1)
}

/// Feishu interprets these tags even in a bot's `text` message.
fn without_text_tags(text: &str) -> String {
    let mut runs = text.split('<');
    let mut out = String::from(runs.next().unwrap_or_default());
    for run in runs {
        let after_tag = run.split_once('>').filter(|(tag, _)| {
            let name = tag.trim_start_matches('/').split(' ').next();
            matches!(name, Some("at" | "b" | "i" | "u" | "s"))
        });
        out.extend(after_tag.map_or(["<", run], |(_, rest)| ["", rest]));
    }
    out
}

fn post_text(post: &Value) -> String {
    let element = |element: &Value| match string(&element["tag"]) {
        "md" => markdown_text(string(&element["text"])),
        "at" => string(&element["user_id"]).into(),
        _ => string(&element["text"]).into(),
    };
    let title = post["title"].as_str().filter(|title| !title.is_empty()).map(String::from);
    let lines =
        items(&post["content"]).iter().map(|line| items(line).iter().map(element).collect());
    title.into_iter().chain(lines).collect::<Vec<String>>().join("\n")
}
