//! The [`Chat`] port, method by method.

use std::sync::Arc;

use async_trait::async_trait;
use larkrein_core::doctor::AppFacts;
use larkrein_core::ports::{
    Attachment, Chat, ChatError, Content, History, Inlet, LoginRefused, MediaKind, Outgoing, Place,
    Quoted, StreamWrite,
};
use larkrein_core::{Blob, Body, MediaKey, MessageId, StreamId, Timestamp, UserId};
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::rest::{self, Api, Call};
use crate::{Settings, SettingsError, link};

/// One Feishu or Lark app. It makes no call until asked to, and none while idle.
pub struct Feishu {
    api: Api,
}

impl Feishu {
    /// Checks `settings` and loads the root certificates, without touching the network.
    pub fn new(settings: Settings) -> Result<Self, SettingsError> {
        if settings.app_id.is_empty() || settings.app_secret.expose_secret().is_empty() {
            return Err(SettingsError::EmptyCredentials);
        }
        Ok(Self { api: Api::new(settings)? })
    }

    /// Finds out whether Feishu takes the id and secret, without connecting or spending a call.
    ///
    /// # Errors
    /// [`ChatError::Misconfigured`] if it does not.
    pub async fn sign_in(&self) -> Result<(), ChatError> {
        self.api.sign_in().await
    }

    /// Finds out whether Feishu answers at all.
    ///
    /// # Errors
    /// Says what happened instead, and through which proxy.
    pub async fn reach(&self) -> Result<(), String> {
        self.api.reach().await
    }

    /// Reads the app's settings, in five calls. It does not connect.
    pub async fn inspect(&self) -> AppFacts {
        self.api.inspect().await
    }

    /// How many long connections Feishu counts for the app.
    ///
    /// # Errors
    /// If the call fails.
    pub async fn connections(&self) -> Result<u64, ChatError> {
        self.api.connections().await
    }

    /// The host that calls go to.
    pub fn host(&self) -> &str {
        self.api.network.host()
    }

    /// The app's page in the developer console.
    pub fn console_url(&self) -> String {
        let url = self.api.network.url(["app", &self.api.settings.app_id]);
        // Without any password that `base_url` has.
        url.origin().ascii_serialization() + url.path()
    }
}

impl std::fmt::Debug for Feishu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Feishu").field("app_id", &self.api.settings.app_id).finish_non_exhaustive()
    }
}

#[async_trait]
impl Chat for Feishu {
    fn secrets(&self) -> Vec<Body> {
        vec![self.api.settings.app_secret.expose_secret().into()]
    }

    async fn listen(&self, inlet: Arc<dyn Inlet>) -> LoginRefused {
        link::listen(&self.api, &*inlet).await
    }

    async fn send(&self, message: &Outgoing) -> Result<MessageId, ChatError> {
        let (msg_type, content) = encode(&message.content);
        let mut body = json!({"msg_type": msg_type, "content": content, "uuid": message.key});
        let call = match &message.reply_to {
            Some(parent) => {
                body["reply_in_thread"] = message.place.topic.is_some().into();
                Call::new(Method::POST, "im/v1/messages/{}/reply", &[parent.as_str()])
            }
            None => {
                body["receive_id"] = message.place.chat.as_str().into();
                let kind = if message.place.is_person() { "open_id" } else { "chat_id" };
                Call::new(Method::POST, "im/v1/messages", &[]).query("receive_id_type", kind)
            }
        };
        let call = if msg_type == "interactive" { call.card(body) } else { call.json(body) };
        self.api.create(call, "message_id").await
    }

    async fn find(
        &self,
        message: &Outgoing,
        since: Timestamp,
    ) -> Result<Option<MessageId>, ChatError> {
        // Feishu lists messages by chat only.
        if message.place.is_person() {
            return Ok(None);
        }
        rest::find(&self.api, message, since).await
    }

    async fn update(&self, message: &MessageId, card: &Body) -> Result<(), ChatError> {
        let call = Call::new(Method::PATCH, "im/v1/messages/{}", &[message.as_str()]);
        self.api.call(call.card(json!({"content": card}))).await.map(drop)
    }

    async fn history(
        &self,
        place: &Place,
        since: Timestamp,
        page: Option<&str>,
    ) -> Result<History, ChatError> {
        rest::history(&self.api, place, since, page).await
    }

    async fn fetch(&self, message: &MessageId) -> Result<Vec<Quoted>, ChatError> {
        rest::fetch(&self.api, message).await
    }

    async fn download(
        &self,
        message: &MessageId,
        attachment: &Attachment,
        limit_bytes: usize,
    ) -> Result<Blob, ChatError> {
        let ids = [message.as_str(), attachment.key.as_str()];
        let call = Call::new(Method::GET, "im/v1/messages/{}/resources/{}", &ids);
        let (kind, _) = rest::media_names(attachment.kind);
        self.api.download(call.query("type", kind), limit_bytes).await
    }

    async fn upload(
        &self,
        kind: MediaKind,
        name: &str,
        bytes: Blob,
    ) -> Result<MediaKey, ChatError> {
        let (route, limit_bytes) = match kind {
            MediaKind::Image => ("im/v1/images", 10 << 20),
            MediaKind::File => ("im/v1/files", 30 << 20),
        };
        // A gateway may cut an oversized upload short, which would read as worth repeating.
        if bytes.len() > limit_bytes {
            return Err(ChatError::TooLarge);
        }
        let (_, key) = rest::media_names(kind);
        self.api.create(Call::new(Method::POST, route, &[]).upload(kind, name, bytes), key).await
    }

    async fn buzz(&self, message: &MessageId, user: &UserId) -> Result<(), ChatError> {
        let call = Call::new(Method::PATCH, "im/v1/messages/{}/urgent_app", &[message.as_str()])
            .query("user_id_type", "open_id")
            .json(json!({"user_id_list": [user]}));
        self.api.call(call).await.map(drop)
    }

    async fn open_stream(&self, card: &Body) -> Result<StreamId, ChatError> {
        let call = Call::new(Method::POST, "cardkit/v1/cards", &[]);
        self.api.create(call.card(json!({"type": "card_json", "data": card})), "card_id").await
    }

    async fn write_stream(
        &self,
        stream: &StreamId,
        sequence: u32,
        write: &StreamWrite,
    ) -> Result<(), ChatError> {
        let id = stream.as_str();
        let (call, mut body) = match write {
            StreamWrite::Text { element, text } => (
                Call::new(Method::PUT, "cardkit/v1/cards/{}/elements/{}/content", &[id, element]),
                json!({"content": text}),
            ),
            StreamWrite::Card(card) => (
                Call::new(Method::PUT, "cardkit/v1/cards/{}", &[id]),
                json!({"card": {"type": "card_json", "data": card}}),
            ),
            StreamWrite::Close { summary } => {
                let config = json!({"streaming_mode": false, "summary": {"content": summary}});
                (
                    Call::new(Method::PATCH, "cardkit/v1/cards/{}/settings", &[id]),
                    json!({"settings": json!({"config": config}).to_string()}),
                )
            }
        };
        body["sequence"] = sequence.into();
        self.api.call(call.card(body)).await.map(drop)
    }
}

/// The `msg_type` and the `content`, which is JSON inside a string.
fn encode(content: &Content) -> (&'static str, String) {
    match content {
        Content::Card(card) => ("interactive", card.clone().into()),
        // A `text` message would obey `<at>`, `<b>` and `[x](url)`; a post's text elements do not.
        Content::Text(text) => {
            let post = json!({"zh_cn": {"content": [[{"tag": "text", "text": text}]]}});
            ("post", post.to_string())
        }
        Content::Media(kind, key) => {
            let (msg_type, key_name) = rest::media_names(*kind);
            (msg_type, json!({key_name: key}).to_string())
        }
        Content::Stream(id) => {
            ("interactive", json!({"type": "card", "data": {"card_id": id}}).to_string())
        }
    }
}
