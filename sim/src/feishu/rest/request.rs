//! Which call an HTTP request is, and its arguments.

use std::collections::HashMap;

use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Query};
use axum::http::{Method, header};
use serde_json::Value;

use super::Refusal;
use crate::feishu::APP_ID;

/// A kind of request to Feishu.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CallKind {
    /// Asks for the socket's address.
    Discovery,
    /// Opens the socket. Faults can hit it, but it is not listed among the calls.
    Upgrade,
    /// Asks for a tenant token.
    Token,
    /// Asks who the bot is.
    BotInfo,
    /// Counts the app's connections.
    Connections,
    /// Lists the app's scopes.
    Scopes,
    /// Reads the app's own settings.
    Application,
    /// Lists the app's versions.
    Versions,
    /// Sends a message, as a reply or not.
    Send,
    /// Replaces a sent card.
    Patch,
    /// Gives an in-app urgent notice.
    Urgent,
    /// Reads one message.
    Get,
    /// Lists a chat or topic.
    List,
    /// Uploads a picture.
    UploadImage,
    /// Uploads a file.
    UploadFile,
    /// Downloads an attachment.
    Download,
    /// Makes a card entity.
    CardCreate,
    /// Streams text into an entity's element.
    CardText,
    /// Changes an entity's settings.
    CardSettings,
    /// Replaces an entity's card.
    CardUpdate,
    /// Adds, replaces, patches or deletes an entity's elements.
    CardElement,
}

impl CallKind {
    /// Whether it counts against the month's allowance.
    pub fn spends_allowance(self) -> bool {
        !matches!(self, Self::Discovery | Self::Upgrade | Self::Token | Self::Connections)
    }
}

/// A request that reached the stand-in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// What it asked for.
    pub kind: CallKind,
    /// The chat it was about.
    pub chat: Option<String>,
    /// The message or card entity in its path.
    pub target: Option<String>,
    /// The `uuid` in its body.
    pub uuid: Option<String>,
    /// The size of its JSON body.
    pub bytes: usize,
    /// 0 if it was applied, the code if it was refused, `None` if a fault kept it from either.
    pub code: Option<i64>,
}

/// A call's kind, the message or entity in its path, and the resource or element after that.
pub(super) type Route = (CallKind, String, String);

pub(super) fn route(method: &Method, path: &str) -> Option<Route> {
    use CallKind::*;

    let segments: Vec<_> = path.split('/').skip(1).collect();
    let (kind, target, part) = match (method.as_str(), segments.as_slice()) {
        ("POST", ["callback", "ws", "endpoint"]) => (Discovery, "", ""),
        (method, ["open-apis", "im", "v1", rest @ ..]) => match (method, rest) {
            ("POST", ["messages"]) => (Send, "", ""),
            ("POST", ["messages", id, "reply"]) if !id.is_empty() => (Send, *id, ""),
            ("PATCH", ["messages", id]) => (Patch, *id, ""),
            ("PATCH", ["messages", id, "urgent_app"]) => (Urgent, *id, ""),
            ("GET", ["messages"]) => (List, "", ""),
            ("GET", ["messages", id]) => (Get, *id, ""),
            ("GET", ["messages", id, "resources", key]) => (Download, *id, *key),
            ("POST", ["images"]) => (UploadImage, "", ""),
            ("POST", ["files"]) => (UploadFile, "", ""),
            _ => return None,
        },
        (method, ["open-apis", "cardkit", "v1", "cards", rest @ ..]) => match (method, rest) {
            ("POST", []) => (CardCreate, "", ""),
            ("PUT", [id]) => (CardUpdate, *id, ""),
            ("PATCH", [id, "settings"]) => (CardSettings, *id, ""),
            ("PUT", [id, "elements", element, "content"]) => (CardText, *id, *element),
            ("POST", [id, "elements"]) => (CardElement, *id, ""),
            ("PUT" | "PATCH" | "DELETE", [id, "elements", element]) => (CardElement, *id, *element),
            _ => return None,
        },
        (method, ["open-apis", rest @ ..]) => match (method, rest) {
            ("POST", ["auth", "v3", "tenant_access_token", "internal"]) => (Token, "", ""),
            ("GET", ["bot", "v3", "info"]) => (BotInfo, "", ""),
            ("GET", ["event", "v1", "connection"]) => (Connections, "", ""),
            ("GET", ["application", "v6", "scopes"]) => (Scopes, "", ""),
            ("GET", ["application", "v6", "applications", "me" | APP_ID]) => (Application, "", ""),
            ("GET", ["application", "v6", "applications", APP_ID, "app_versions"]) => {
                (Versions, "", "")
            }
            _ => return None,
        },
        _ => return None,
    };
    Some((kind, target.into(), part.into()))
}

pub(super) struct Request {
    pub(super) kind: CallKind,
    pub(super) method: Method,
    pub(super) target: String,
    pub(super) part: String,
    pub(super) token: Option<String>,
    pub(super) says_json: bool,
    /// `null` when the body is not JSON.
    pub(super) body: Value,
    pub(super) bytes: usize,
    query: HashMap<String, String>,
    form: HashMap<String, Bytes>,
}

impl Request {
    /// Returns `None` if the body breaks off.
    pub(super) async fn read(route: Route, http: axum::extract::Request) -> Option<Self> {
        let (kind, target, part) = route;
        let headers = http.headers();
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let content_type = header(header::CONTENT_TYPE).unwrap_or_default();
        let mut request = Self {
            kind,
            method: http.method().clone(),
            target,
            part,
            token: header(header::AUTHORIZATION)
                .and_then(|value| value.strip_prefix("Bearer "))
                .map(String::from),
            says_json: content_type.starts_with("application/json"),
            body: Value::Null,
            bytes: 0,
            query: Query::try_from_uri(http.uri()).map(|query| query.0).unwrap_or_default(),
            form: HashMap::new(),
        };
        if content_type.starts_with("multipart/form-data") {
            let mut form = Multipart::from_request(http, &()).await.ok()?;
            while let Some(field) = form.next_field().await.ok()? {
                request.form.insert(field.name()?.into(), field.bytes().await.ok()?);
            }
        } else {
            let body = Bytes::from_request(http, &()).await.ok()?;
            request.bytes = body.len();
            request.body = serde_json::from_slice(&body).unwrap_or_default();
        }
        Some(request)
    }

    /// A query parameter, or nothing.
    pub(super) fn query(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// A required string in the JSON body.
    pub(super) fn string(&self, name: &str) -> Result<&str, Refusal> {
        let missing = || Refusal::violation(9499, format!("{name} must be a JSON string"));
        self.body[name].as_str().ok_or_else(missing)
    }

    /// A required field of the multipart body.
    pub(super) fn field(&self, name: &str) -> Result<&[u8], Refusal> {
        let missing = || Refusal::violation(234001, format!("the form field {name} is missing"));
        self.form.get(name).map(Bytes::as_ref).ok_or_else(missing)
    }

    /// The optional `uuid`, of at most `limit` characters.
    pub(super) fn uuid(&self, limit: usize) -> Result<Option<&str>, Refusal> {
        match self.body.get("uuid").map(|_| self.string("uuid")).transpose()? {
            Some(uuid) if uuid.chars().count() > limit => Err(Refusal::invalid("uuid")),
            uuid => Ok(uuid),
        }
    }
}
