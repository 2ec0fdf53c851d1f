//! A call as data, so that it can be sent a second time.

use bytes::Bytes;
use larkrein_core::Blob;
use larkrein_core::ports::{ChatError, MediaKind};
use reqwest::header::CONTENT_TYPE;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;

use crate::network::Network;

/// Feishu's code for a malformed parameter.
const INVALID_PARAMETER: i64 = 99_992_402;

pub(crate) struct Call<'a> {
    method: Method,
    /// The path under `/open-apis`, with `{}` for each id. Safe to log.
    pub(super) route: &'static str,
    ids: Vec<&'a str>,
    query: Vec<(&'static str, &'a str)>,
    payload: Payload<'a>,
    pub(super) carries_card: bool,
}

enum Payload<'a> {
    None,
    Json(Bytes),
    Upload { kind: MediaKind, name: &'a str, bytes: Bytes },
}

/// Feishu's word for a kind of media, and the name of the member that holds its key.
pub(crate) fn media_names(kind: MediaKind) -> (&'static str, &'static str) {
    match kind {
        MediaKind::Image => ("image", "image_key"),
        MediaKind::File => ("file", "file_key"),
    }
}

impl<'a> Call<'a> {
    pub(crate) fn new(method: Method, route: &'static str, ids: &[&'a str]) -> Self {
        let ids = ids.to_vec();
        Self { method, route, ids, query: Vec::new(), payload: Payload::None, carries_card: false }
    }

    pub(crate) fn query(mut self, name: &'static str, value: &'a str) -> Self {
        self.query.push((name, value));
        self
    }

    pub(crate) fn json(self, body: Value) -> Self {
        Self { payload: Payload::Json(body.to_string().into()), ..self }
    }

    /// A JSON body that holds a card, so that a complaint about its shape is about the card.
    pub(crate) fn card(self, body: Value) -> Self {
        Self { carries_card: true, ..self.json(body) }
    }

    pub(crate) fn upload(self, kind: MediaKind, name: &'a str, bytes: Blob) -> Self {
        Self { payload: Payload::Upload { kind, name, bytes: Bytes::from_owner(bytes) }, ..self }
    }

    pub(super) fn size_bytes(&self) -> usize {
        match &self.payload {
            Payload::None => 0,
            Payload::Json(bytes) | Payload::Upload { bytes, .. } => bytes.len(),
        }
    }

    pub(super) fn url(&self, network: &Network) -> Result<Url, ChatError> {
        // URLs drop dot segments and control characters instead of escaping them.
        if self.ids.iter().any(|id| matches!(*id, "" | "." | "..") || id.contains(char::is_control))
        {
            return Err(ChatError::Permanent(INVALID_PARAMETER));
        }
        let mut ids = self.ids.iter().copied();
        let segments = self.route.split('/').map(|segment| match segment {
            "{}" => ids.next().expect("a route gets one id for each gap"),
            fixed => fixed,
        });
        Ok(network.url(std::iter::once("open-apis").chain(segments)))
    }

    pub(super) fn request(&self, network: &Network, url: Url) -> RequestBuilder {
        let request = network.client().request(self.method.clone(), url).query(&self.query);
        match &self.payload {
            Payload::None => request,
            Payload::Json(body) => {
                request.header(CONTENT_TYPE, "application/json; charset=utf-8").body(body.clone())
            }
            Payload::Upload { kind, name, bytes } => {
                let form = match kind {
                    MediaKind::Image => Form::new().text("image_type", "message"),
                    MediaKind::File => {
                        Form::new().text("file_type", "stream").text("file_name", name.to_string())
                    }
                };
                let part = Part::stream(bytes.clone()).file_name(name.to_string());
                request.multipart(form.part(media_names(*kind).0, part))
            }
        }
    }
}
