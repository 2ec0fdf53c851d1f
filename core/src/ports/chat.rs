//! The chat service: what people send, and what the bridge shows them.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    Blob, Body, ChatId, MediaKey, MessageId, SendKey, StreamId, Timestamp, TopicId, UserId,
};

/// The chat service. Every call but `listen` has a deadline and makes one attempt (plus one after
/// replacing a bad token); the core schedules retries.
#[async_trait]
pub trait Chat: Send + Sync {
    /// Hands events to `inlet` until the future is dropped, reconnecting for ever. Returns only
    /// when the service refuses the credentials before a first connection was ever made.
    async fn listen(&self, inlet: Arc<dyn Inlet>) -> LoginRefused;

    /// Sends a new message. A repeat within an hour returns the first message's id.
    async fn send(&self, message: &Outgoing) -> Result<MessageId, ChatError>;

    /// Looks among the bot's messages from `since` on for one that `send` made of `message`:
    /// a card by its [`SendKey::mark`], anything else by its content and, outside a topic, by
    /// the message that it replies to.
    async fn find(
        &self,
        message: &Outgoing,
        since: Timestamp,
    ) -> Result<Option<MessageId>, ChatError>;

    /// Replaces a sent card with `card`, which is card JSON.
    async fn update(&self, message: &MessageId, card: &Body) -> Result<(), ChatError>;

    /// One page of what people (not bots) wrote in `place` from `since` on, oldest first.
    /// `page` is the `next` of the page before.
    async fn history(
        &self,
        place: &Place,
        since: Timestamp,
        page: Option<&str>,
    ) -> Result<History, ChatError>;

    /// Reads a message: itself, or for a forwarded conversation the messages inside, in order.
    /// A card gives its readable text.
    async fn fetch(&self, message: &MessageId) -> Result<Vec<Quoted>, ChatError>;

    /// Downloads an attachment of `message`, giving up as soon as it is known to pass the limit.
    async fn download(
        &self,
        message: &MessageId,
        attachment: &Attachment,
        limit_bytes: usize,
    ) -> Result<Blob, ChatError>;

    /// Uploads a picture or file, under exactly `name`, so that it can be sent.
    async fn upload(&self, kind: MediaKind, name: &str, bytes: Blob)
    -> Result<MediaKey, ChatError>;

    /// Gives `user` an in-app urgent notice about one of the bot's messages.
    async fn buzz(&self, message: &MessageId, user: &UserId) -> Result<(), ChatError>;

    /// Makes a card that can stream text, to be sent once as [`Content::Stream`].
    async fn open_stream(&self, card: &Body) -> Result<StreamId, ChatError>;

    /// Changes a streaming card. `sequence` rises with every write to it.
    async fn write_stream(
        &self,
        stream: &StreamId,
        sequence: u32,
        write: &StreamWrite,
    ) -> Result<(), ChatError>;

    /// The adapter's own credentials, which are masked wherever they appear.
    fn secrets(&self) -> Vec<Body> {
        Vec::new()
    }
}

/// Where a [`Chat`] puts what it receives.
pub trait Inlet: Send + Sync {
    /// Queues `event` before it returns, so events keep their order. The future gives the answer
    /// for the service, once the event is on disk. The caller bounds how many are waiting.
    fn deliver(&self, event: ChatEvent) -> Pin<Box<dyn Future<Output = Ack> + Send>>;

    /// Reports each change of the connection.
    fn link(&self, link: ChatLink);
}

/// The service will not accept this app. The text names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoginRefused(pub String);

/// The state of the connection to the chat service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChatLink {
    /// Events can arrive. Reported after every reconnect.
    Up,
    /// No events can arrive, for this reason, which holds no credential.
    Down(String),
}

/// Something that happened in a chat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChatEvent {
    /// A person wrote.
    Message(Incoming),
    /// A message was taken back.
    Recalled(MessageId),
    /// A person pressed a button.
    Tap(Tap),
}

/// The answer to a [`ChatEvent`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ack {
    /// The event is safe; it need not come again.
    Done,
    /// The event could not be stored and must come again.
    Failed,
    /// What the person who tapped sees at once.
    Tapped {
        /// A short notice.
        toast: Option<Toast>,
        /// Card JSON that replaces the tapped card.
        card: Option<Body>,
    },
}

/// A short notice shown only to the person who tapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toast {
    /// Whether the tap did what it asked for.
    pub success: bool,
    /// The words.
    pub text: String,
}

/// A chat, or one topic in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// The chat.
    pub chat: ChatId,
    /// The topic. A quoted reply is not in a topic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<TopicId>,
}

impl Place {
    /// Whether `chat` is a person's `open_id`, which stands for their private chat with the bot.
    pub fn is_person(&self) -> bool {
        self.chat.as_str().starts_with("ou_")
    }
}

/// A message from a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incoming {
    /// The same on every delivery.
    pub id: MessageId,
    /// Where it was written.
    pub place: Place,
    /// Whether the chat is a group; [`Chat::history`] cannot tell.
    pub in_group: Option<bool>,
    /// Who wrote it.
    pub sender: UserId,
    /// When it was written, however late it arrives.
    pub sent_at: Timestamp,
    /// Whether it mentions the bot, by id.
    pub mentions_bot: bool,
    /// The message it quotes. The root of a topic is not a quote.
    pub quotes: Option<MessageId>,
    /// Everything in it, in order, with neighbouring text joined.
    pub pieces: Vec<Piece>,
}

/// One part of a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// Text as typed, with the bot's mention removed and other mentions as `@name`. Rich text
    /// keeps its title, and its links and code blocks as Markdown.
    Text(Body),
    /// A picture, file or video.
    Attachment(Attachment),
    /// A voice note, with the service's transcript if it made one.
    Voice(Option<Body>),
    /// A forwarded conversation, which [`Chat::fetch`] reads.
    Forwarded,
    /// Something that has no readable form, by the service's name for its type.
    Unreadable(String),
}

/// A picture or file that can be downloaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// Picture or file.
    pub kind: MediaKind,
    /// The service's key for it.
    pub key: MediaKey,
    /// The sender's name for it, which is untrusted. Pictures have none.
    pub name: Body,
}

/// How the service treats some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MediaKind {
    /// Shown in the chat.
    Image,
    /// Offered for download.
    File,
}

/// A quoted message, or one message of a forwarded conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quoted {
    /// Who wrote it; `None` for a bot.
    pub sender: Option<UserId>,
    /// Everything in it. Attachments that cannot be downloaded are [`Piece::Unreadable`].
    pub pieces: Vec<Piece>,
}

/// A page of [`Chat::history`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Oldest first.
    pub messages: Vec<Incoming>,
    /// The messages that have been taken back, which are not among `messages`.
    pub recalled: Vec<MessageId>,
    /// Asks for the following page.
    pub next: Option<String>,
}

/// A press of a button.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tap {
    /// The message that holds the card. A forwarded copy has another id.
    pub message: MessageId,
    /// Who pressed.
    pub user: UserId,
    /// The member `a` of the button's value or, on a form that sent no value, the button's name.
    pub action: String,
    /// A form's fields by name. A ticked box is `["true"]`; an empty or unticked field is absent.
    pub form: BTreeMap<String, Vec<Body>>,
}

/// A message to send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outgoing {
    /// Makes a repeat harmless.
    pub key: SendKey,
    /// Where it goes.
    pub place: Place,
    /// The message it replies to, which is the only way into a topic.
    pub reply_to: Option<MessageId>,
    /// What it shows.
    pub content: Content,
}

/// What a message shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// Card JSON.
    Card(Body),
    /// Text in which nothing is interpreted.
    Text(Body),
    /// An uploaded picture or file.
    Media(MediaKind, MediaKey),
    /// A card from [`Chat::open_stream`].
    Stream(StreamId),
}

/// A change to a streaming card.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StreamWrite {
    /// The whole text so far of one Markdown element.
    Text {
        /// Its `element_id`.
        element: &'static str,
        /// Never empty.
        text: Body,
    },
    /// The whole card, as card JSON.
    Card(Body),
    /// Ends streaming.
    Close {
        /// The preview for the chat list.
        summary: Body,
    },
}

/// Why a call failed, with one variant for each thing the core does next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChatError {
    /// No connection was made, so nothing happened and no allowance was spent.
    #[error("Feishu cannot be reached")]
    Offline,
    /// The call was not applied, and may be repeated after this long.
    #[error("Feishu is busy; the call was not applied")]
    Busy(Option<Duration>),
    /// The call may or may not have been applied.
    #[error("no answer from Feishu; the call may have been applied")]
    Ambiguous,
    /// The card's shape was refused. The only case that may fall back to a simpler form.
    #[error("Feishu rejected the card (code {0})")]
    CardRejected(i64),
    /// The tenant's content policy refused the text.
    #[error("Feishu's content policy refused the message (code {0})")]
    ContentBlocked(i64),
    /// The message to reply to or update is gone, or too old.
    #[error("the message is gone or can no longer be changed (code {0})")]
    TargetGone(i64),
    /// The card no longer streams; whole-card writes still work.
    #[error("the card has stopped streaming")]
    StreamClosed,
    /// The month's calls are spent.
    #[error(
        "this month's Feishu API allowance is spent; it returns on the 1st, or with a paid plan"
    )]
    AllowanceSpent,
    /// A scope or setting of the app is missing. Works again once the operator has fixed it.
    #[error(
        "the Feishu app lacks a permission or setting (code {0}); check it in the developer console"
    )]
    Misconfigured(i64),
    /// The picture or file is over a limit.
    #[error("the picture or file is too large")]
    TooLarge,
    /// Repeating the call cannot help.
    #[error("Feishu refused the call for good (code {0})")]
    Permanent(i64),
}

impl ChatError {
    /// Whether the same call may work later, with nothing changed.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Offline | Self::Busy(_) | Self::Ambiguous | Self::AllowanceSpent)
    }
}
