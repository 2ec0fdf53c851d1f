//! A guard, a client for it, and an API that records what it is sent.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use larkrein_sim::feishu::Say;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

use crate::rig::{Rig, eventually};

pub(super) const SECRET: &str = "shop/key+4711";

#[derive(Clone)]
pub(super) struct Seen {
    pub(super) target: String,
    pub(super) headers: HeaderMap,
    pub(super) body: String,
}

/// Echoes each request, except under `/status/CODE`, `/hang`, `/big` and `/redirect?to=`.
pub(super) struct Api {
    pub(super) url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _server: JoinSet<()>,
}

impl Api {
    pub(super) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, seen) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Arc::<Mutex<Vec<Seen>>>::default(),
        );
        let log = seen.clone();
        let router = axum::Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let body =
                String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into())
                    .unwrap();
            let key = head.headers.get("authorization").map(|it| it.to_str().unwrap().to_owned());
            let mut echo = json!({"target": head.uri.to_string(), "body": body, "saw": key});
            echo["id"] = {
                let mut log = log.lock().unwrap();
                log.push(Seen { target: head.uri.to_string(), headers: head.headers, body });
                log.len().into()
            };
            match head.uri.path().split('/').collect::<Vec<_>>()[1..] {
                ["status", code] => {
                    (code.parse::<StatusCode>().unwrap(), echo.to_string()).into_response()
                }
                ["hang"] => std::future::pending().await,
                ["big"] => json!(vec!["电话 13800138000"; 5000]).to_string().into_response(),
                ["redirect"] => axum::response::Redirect::temporary(
                    head.uri.query().unwrap().trim_start_matches("to="),
                )
                .into_response(),
                _ => echo.to_string().into_response(),
            }
        });
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, seen, _server: server }
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

#[derive(Debug)]
pub(super) struct Reply {
    pub(super) code: u16,
    pub(super) headers: HeaderMap,
    pub(super) json: Value,
}

impl Reply {
    pub(super) async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (code, headers) = (response.status().as_u16(), response.headers().clone());
        Self { code, headers, json: response.json().await.unwrap_or_default() }
    }

    /// `ok`, or the refusal's status.
    pub(super) fn status(&self) -> &str {
        if self.code == 200 { "ok" } else { self.json["status"].as_str().unwrap() }
    }

    pub(super) fn trace(&self) -> &str {
        self.headers["x-trace-id"].to_str().unwrap()
    }
}

pub(super) fn client(roots: rustls::RootCertStore) -> reqwest::Client {
    client_builder(roots).build().unwrap()
}

#[expect(deprecated, reason = "the product uses ring too")]
pub(super) fn client_builder(roots: rustls::RootCertStore) -> reqwest::ClientBuilder {
    let tls = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    reqwest::Client::builder().tls_backend_preconfigured(tls.with_no_client_auth()).no_proxy()
}

pub(super) struct Guard {
    pub(super) rig: Rig,
    pub(super) api: Api,
    pub(super) url: String,
    pub(super) keys: BTreeMap<String, String>,
    pub(super) client: reqwest::Client,
}

impl Guard {
    /// Not yet started, with no Feishu and no hold. `API` in the manifest is the API's address.
    pub(super) async fn new(manifest: &str, holders: &[&str]) -> Self {
        let mut rig = Rig::new();
        // The stand-in knows a person once they have written.
        for approver in ["ou_ann", "ou_bob", "ou_oncall"] {
            rig.feishu.say(Say::text("hello").by(approver).missed());
        }
        ["feishu", "access"].into_iter().for_each(|section| rig.unconfigure(section));
        rig.configure("[gateway]\nlisten = '127.0.0.1:0'\napproval_hold = '0s'");
        let client = client(rustls::RootCertStore::empty());
        let mut guard = Self {
            rig,
            api: Api::start().await,
            url: String::new(),
            keys: BTreeMap::new(),
            client,
        };
        guard.write_manifest(manifest);
        for name in holders {
            let key = guard.run(&["key", "new", name]).await;
            guard.keys.insert((*name).to_owned(), key.trim_end().to_owned());
        }
        guard
    }

    pub(super) async fn started(manifest: &str, holders: &[&str]) -> Self {
        let mut guard = Self::new(manifest, holders).await;
        guard.start().await;
        guard
    }

    pub(super) fn write_manifest(&self, manifest: &str) {
        fs::write(self.rig.path("tools.yaml"), manifest.replace("API", &self.api.url)).unwrap();
    }

    pub(super) fn use_feishu(&mut self) {
        self.rig.configure(&format!("feishu.base_url = '{}'", self.rig.feishu.base_url()));
    }

    pub(super) async fn start(&mut self) {
        self.start_with(self.rig.command(&["run"])).await;
    }

    pub(super) async fn start_with(&mut self, command: tokio::process::Command) {
        const READY: &str = "the guard listens on ";
        let nth = self.rig.log().matches(READY).count() + 1;
        self.rig.spawn_command(command);
        let address =
            async || Some(self.rig.log().split(READY).nth(nth)?.split_once('\n')?.0.to_owned());
        self.url = eventually(READY, address).await;
    }

    pub(super) async fn restart(&mut self) {
        self.rig.kill().await;
        self.start().await;
    }

    /// The output of a command that must succeed.
    pub(super) async fn run(&self, args: &[&str]) -> String {
        let ran = self.rig.run(args).await;
        assert_eq!(ran.code, Some(0), "{ran:?}");
        ran.stdout
    }

    pub(super) async fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat()).await).unwrap()
    }

    pub(super) async fn set_secret(&self, name: &str, value: &str) {
        let mut child =
            self.rig.command(&["secret", "set", name]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(format!("{value}\n").as_bytes()).await.unwrap();
        assert!(child.wait().await.unwrap().success());
    }

    /// `who` is a holder's name, or else a key or token.
    pub(super) fn post(&self, who: &str, path: &str, body: Value) -> RequestBuilder {
        let key = self.keys.get(who).map_or(who, String::as_str);
        self.client.post(format!("{}/{path}", self.url)).header("x-api-key", key).json(&body)
    }

    pub(super) async fn get(&self, who: &str, path: &str) -> Reply {
        Reply::to(self.client.get(format!("{}/{path}", self.url)).bearer_auth(&self.keys[who]))
            .await
    }

    pub(super) async fn call(&self, who: &str, tool: &str, arguments: Value) -> Reply {
        Reply::to(self.post(who, &format!("tools/{tool}"), arguments)).await
    }

    pub(super) async fn decide(&self, who: &str, pending: &Value, decision: &str) -> Reply {
        let path = format!("approvals/{}", pending["approval_id"].as_str().unwrap());
        Reply::to(self.post(who, &path, json!({"decision": decision}))).await
    }

    /// One MCP request on a connection of its own, as Dify makes them.
    pub(super) async fn mcp(&self, who: &str, method: &str, params: Value) -> Value {
        let request = self.post(
            who,
            "mcp",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        );
        let request = request
            .header("accept", "application/json, text/event-stream")
            .header("host", "gateway.internal");
        Reply::to(request.header("mcp-protocol-version", "2025-06-18")).await.json
    }
}
