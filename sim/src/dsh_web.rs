//! Does to a real dsh what a person does in its Web GUI, with no code shared with the adapter.

use std::path::Path;

use futures_util::{SinkExt, StreamExt};
use reqwest::Client;
use reqwest::header::{COOKIE, SET_COOKIE};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use crate::dsh_rig::eventually;
use crate::model::PATIENCE;

/// A browser that is logged in to the dsh of a [`DshRig`](crate::DshRig). Methods panic on failure.
pub struct DshWeb {
    client: Client,
    url: String,
    cookie: String,
}

struct Stream(WebSocketStream<TcpStream>);

impl DshWeb {
    pub(crate) async fn log_in(url: String, printed_url: &str) -> Option<Self> {
        let client = crate::plain_client()
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .timeout(PATIENCE)
            .build()
            .expect("a plain HTTP client");
        let response = client.get(printed_url).send().await.ok()?;
        let cookie = response.headers().get(SET_COOKIE)?.to_str().ok()?.split(';').next()?.into();
        let web = Self { client, url, cookie };
        let listed = web.post("session/list", json!({"_request": {}})).await?;
        (listed["ok"] == true).then_some(web)
    }

    /// Calls any method of the Web API, and returns its value.
    pub async fn call(&self, method: &str, args: Value) -> Value {
        let mut result = self.post(method, args).await.expect("dsh has the method and answers");
        assert_eq!(result["ok"], true, "{method}: {result}");
        result["value"].take()
    }

    /// Makes a session in `folder`, and returns its id.
    pub async fn create(&self, folder: &Path) -> String {
        let made = self.call("session/create", json!({"request": {"cwd": folder}})).await;
        made["sessionId"].as_str().expect("a session id").into()
    }

    /// Sends a prompt to be run in its own turn, and returns its request id.
    pub async fn prompt(&self, session: &str, text: &str) -> String {
        let id = format!("web-{:x}", fastrand::u64(..));
        let content = json!([{"type": "text", "text": text}]);
        let request =
            json!({"requestId": id, "sessionId": session, "mode": "queue", "content": content});
        self.call("session/prompt", json!({"request": request})).await;
        id
    }

    /// Presses Stop.
    pub async fn cancel(&self, session: &str) {
        self.call("session/cancel", json!({"request": {"sessionId": session}})).await;
    }

    /// Archives a session. The 0.2.1rc2 build cannot.
    pub async fn archive(&self, session: &str) {
        self.call("workspace/archiveSession", json!({"request": {"sessionId": session}})).await;
    }

    /// Waits for the session to ask for an approval, and decides it.
    pub async fn decide(&self, session: &str, allow: bool) {
        self.reply(session, |_| json!(if allow { "allowed-once" } else { "rejected" })).await;
    }

    /// Waits for the session to put questions, and chooses one label for each.
    pub async fn answer(&self, session: &str, labels: &[&str]) {
        self.reply(session, |request| {
            let answers = labels.iter().enumerate().map(|(index, label)| {
                json!({"id": request["questions"][index]["id"], "selected": [label]})
            });
            json!({"answers": answers.collect::<Vec<_>>()})
        })
        .await;
    }

    /// The session's whole log, as `{type, seq, time, data}` records.
    pub async fn log(&self, session: &str) -> Vec<Value> {
        let address = json!({"kind": "session", "sessionId": session});
        let args = json!({"request": {"address": address, "maxMessages": 1_000_000}});
        let snapshot = self.first_item("session/follow", args).await;
        let records = snapshot["records"].as_array().expect("a snapshot");
        records.iter().map(|record| record["event"].clone()).collect()
    }

    /// Waits until the log holds `count` records of a type such as `turn/end`, and returns them.
    pub async fn logged(&self, session: &str, kind: &str, count: usize) -> Vec<Value> {
        eventually(kind, async || {
            let mut records = self.log(session).await;
            records.retain(|record| record["type"] == kind);
            (records.len() >= count).then_some(records)
        })
        .await
    }

    /// What new sessions use: `{provider, model, reasoningEffort?}`.
    pub async fn default_model(&self) -> Value {
        self.call("session/modelCatalog", json!({})).await["default"].take()
    }

    /// The opening item of any stream of the Web API.
    pub async fn first_item(&self, endpoint: &str, args: Value) -> Value {
        self.open(endpoint, args).await.next().await
    }

    async fn reply(&self, session: &str, value: impl FnOnce(&Value) -> Value) {
        let mut events = self.open("$events", json!({})).await;
        let ready = events.next().await;
        let mut asked = events.next().await;
        while asked["type"] != "waterfall" || asked["agentId"] != session {
            asked = events.next().await;
        }
        let outcome = json!({"kind": "result", "value": value(&asked["request"])});
        let args =
            json!({"clientId": ready["clientId"], "eventId": asked["eventId"], "outcome": outcome});
        self.call("$events/result", args).await;
    }

    async fn post(&self, method: &str, args: Value) -> Option<Value> {
        let payload = json!({"args": args});
        let body =
            json!({"type": "client-request", "rpcId": "web", "method": method, "payload": payload});
        let request = self.client.post(format!("{}api/{method}", self.url)).json(&body);
        let response = request.header(COOKIE, &self.cookie).send().await.ok()?;
        Some(response.json::<Value>().await.ok()?["result"].take())
    }

    async fn open(&self, endpoint: &str, args: Value) -> Stream {
        let authority = self.url.trim_start_matches("http://").trim_end_matches('/');
        let mut request =
            format!("ws://{authority}/api/remote.mux").into_client_request().expect("an address");
        request.headers_mut().insert(COOKIE, self.cookie.parse().expect("dsh made it"));
        let connection = TcpStream::connect(authority).await.expect("dsh listens");
        let (mut socket, _) =
            tokio_tungstenite::client_async(request, connection).await.expect("a socket");
        let payload = json!({"args": args});
        let open =
            json!({"type": "open", "streamId": "s", "endpoint": endpoint, "payload": payload});
        socket.send(open.to_string().into()).await.expect("an open socket");
        Stream(socket)
    }
}

impl Stream {
    async fn next(&mut self) -> Value {
        let frame = tokio::time::timeout(PATIENCE, async {
            loop {
                let message = self.0.next().await.and_then(Result::ok).expect("an open socket");
                if message.is_text() {
                    return serde_json::from_slice::<Value>(&message.into_data()).expect("JSON");
                }
            }
        });
        let mut frame = frame.await.expect("dsh sends an item in time");
        assert_eq!(frame["type"], "item", "{frame}");
        frame["value"].take()
    }
}
