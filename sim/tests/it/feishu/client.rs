//! The least client that can talk to the stand-in.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use futures_util::{SinkExt, StreamExt};
use larkrein_sim::feishu::{CHAT, Feishu, Frame, Options};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{WebSocketStream, client_async};

const PATIENCE: Duration = Duration::from_mins(3);

pub(super) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01";

/// A card from the vectors: `approval`, `form`, `streaming` or `table`.
pub(super) fn vector_card(name: &str) -> Value {
    let line = ["approval", "form", "streaming", "table"].iter().position(|card| *card == name);
    let card = line.and_then(|line| include_str!("vectors/cards.jsonl").lines().nth(line));
    serde_json::from_str(card.expect("a known card")).expect("JSON")
}

pub(super) fn card(elements: Value) -> Value {
    json!({ "schema": "2.0", "config": { "update_multi": true }, "body": { "elements": elements } })
}

pub(super) fn markdown(content: &str) -> Value {
    card(json!([{ "tag": "markdown", "content": content }]))
}

pub(super) fn http() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    rustls::crypto::ring::default_provider().install_default().ok();
    reqwest::Client::builder().timeout(PATIENCE).no_proxy().tls_certs_only([])
}

/// A stand-in without rate limits, and a client that holds its token.
pub(super) async fn start() -> (Feishu, Bot) {
    start_with(Options { rate_limits: false, ..Options::default() }).await
}

pub(super) async fn start_with(options: Options) -> (Feishu, Bot) {
    let feishu = Feishu::with(options).expect("it starts");
    let bot = Bot::log_in(&feishu, http()).await;
    (feishu, bot)
}

#[derive(Clone)]
pub(super) struct Bot {
    http: reqwest::Client,
    base: String,
    pub(super) token: String,
}

impl Bot {
    pub(super) async fn log_in(feishu: &Feishu, http: reqwest::ClientBuilder) -> Self {
        let http = http.build().expect("a client");
        let bot = Self { http, base: feishu.base_url().into(), token: String::new() };
        let login = json!({ "app_id": feishu.app_id(), "app_secret": feishu.app_secret() });
        let answer = bot.call(Method::POST, "auth/v3/tenant_access_token/internal", login).await;
        Self { token: answer["tenant_access_token"].as_str().expect("a token").into(), ..bot }
    }

    pub(super) fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.http
            .request(method, format!("{}/open-apis/{path}", self.base))
            .bearer_auth(&self.token)
    }

    pub(super) async fn call(&self, method: Method, path: &str, body: Value) -> Value {
        answer(self.request(method, path).json(&body)).await
    }

    pub(super) async fn get(&self, path: &str) -> Value {
        answer(self.request(Method::GET, path)).await
    }

    pub(super) fn sending(&self, chat: &str, mut body: Value) -> reqwest::RequestBuilder {
        body["receive_id"] = chat.into();
        self.request(Method::POST, "im/v1/messages?receive_id_type=chat_id").json(&body)
    }

    pub(super) async fn send(&self, kind: &str, content: Value) -> Value {
        answer(self.sending(CHAT, json!({ "msg_type": kind, "content": content.to_string() })))
            .await
    }

    pub(super) async fn send_card(&self, card: Value) -> String {
        id_of(&self.send("interactive", card).await)
    }

    pub(super) async fn patch(&self, id: &str, card: Value) -> Value {
        let body = json!({ "content": card.to_string() });
        self.call(Method::PATCH, &format!("im/v1/messages/{id}"), body).await
    }

    pub(super) async fn upload(&self, path: &str, fields: &[(&'static str, &[u8])]) -> Value {
        let form = fields.iter().fold(reqwest::multipart::Form::new(), |form, (name, bytes)| {
            form.part(*name, reqwest::multipart::Part::bytes(bytes.to_vec()))
        });
        answer(self.request(Method::POST, path).multipart(form)).await
    }

    pub(super) async fn discover(&self, id: &str, secret: &str) -> Value {
        let request = self.http.post(format!("{}/callback/ws/endpoint", self.base));
        answer(request.json(&json!({ "AppID": id, "AppSecret": secret }))).await
    }

    pub(super) async fn socket_url(&self, feishu: &Feishu) -> String {
        let found = self.discover(feishu.app_id(), feishu.app_secret()).await;
        found["data"]["URL"].as_str().expect("an address").into()
    }

    pub(super) async fn connect(&self, feishu: &Feishu) -> Socket {
        dial(&self.socket_url(feishu).await).await.expect("an upgrade")
    }
}

pub(super) fn text(words: &str) -> Value {
    json!({ "msg_type": "text", "content": json!({ "text": words }).to_string() })
}

pub(super) async fn answer(request: reqwest::RequestBuilder) -> Value {
    request.send().await.expect("an answer").json().await.expect("JSON")
}

pub(super) fn id_of(answer: &Value) -> String {
    answer["data"]["message_id"].as_str().unwrap_or_else(|| panic!("not sent: {answer}")).into()
}

pub(super) async fn dial(url: &str) -> Result<Socket, tungstenite::Error> {
    let tcp = TcpStream::connect(url.split('/').nth(2).expect("a host")).await?;
    tcp.set_nodelay(true)?;
    Ok(Socket(client_async(url, tcp).await?.0))
}

pub(super) struct Socket(pub(super) WebSocketStream<TcpStream>);

impl Socket {
    pub(super) async fn frame(&mut self) -> Option<Frame> {
        loop {
            let next =
                tokio::time::timeout(PATIENCE, self.0.next()).await.expect("a frame in time");
            if let Message::Binary(bytes) = next?.ok()? {
                return Some(Frame::decode(&bytes).expect("a frame"));
            }
        }
    }

    pub(super) async fn write(&mut self, frame: &Frame) {
        self.0.send(frame.encode().into()).await.expect("an open socket");
    }

    /// The next payload, and the frame that completed it.
    pub(super) async fn event(&mut self) -> (Value, Frame) {
        let mut parts = BTreeMap::new();
        loop {
            let frame = self.frame().await.expect("an open socket");
            parts.insert(frame.header("seq").map(String::from), frame.payload.clone());
            if frame.header("sum") == Some(&parts.len().to_string()) {
                let bytes: Vec<u8> = parts.into_values().flatten().flatten().collect();
                return (serde_json::from_slice(&bytes).expect("JSON"), frame);
            }
        }
    }

    pub(super) async fn ack(&mut self, frame: Frame, payload: Value) {
        self.write(&Frame { payload: Some(payload.to_string().into()), ..frame }).await;
    }

    pub(super) async fn respond(&mut self, frame: Frame, response: Value) {
        let data = base64::engine::general_purpose::STANDARD.encode(response.to_string());
        self.ack(frame, json!({ "code": 200, "data": data })).await;
    }

    pub(super) async fn ping(&mut self) {
        let headers = vec![("type".into(), "ping".into())];
        self.write(&Frame { service: 33_554_678, headers, ..Frame::default() }).await;
    }

    /// Proves that all written so far has been handled, and that nothing else was on its way.
    pub(super) async fn expect_quiet(&mut self) {
        self.ping().await;
        assert_eq!(self.frame().await.expect("a pong").header("type"), Some("pong"));
    }
}

/// Asserts that `event` has each member of the recorded event on this line, with the same type.
pub(super) fn assert_shaped_like_vector(event: &Value, line: usize) {
    fn compare(ours: &Value, theirs: &Value, at: &str) {
        assert_eq!(std::mem::discriminant(ours), std::mem::discriminant(theirs), "at {at}");
        for (key, member) in theirs.as_object().into_iter().flatten() {
            compare(&ours[key], member, &format!("{at}/{key}"));
        }
        for (index, item) in theirs.as_array().into_iter().flatten().enumerate() {
            compare(&ours[index], item, &format!("{at}/{index}"));
        }
    }
    let vector = include_str!("vectors/events.jsonl").lines().nth(line).expect("a line");
    let vector: Value = serde_json::from_str(vector).expect("JSON");
    compare(event, &vector, "");
    let [ours, theirs] = [event, &vector].map(|event| {
        let header = &event["header"];
        (header["event_type"].clone(), header["create_time"].as_str().map(str::len))
    });
    assert_eq!(ours, theirs);
}
