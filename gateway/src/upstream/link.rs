//! One connection to an MCP server.
//!
//! MCP does not say which call a server's own request or log line belongs to. So an interactive
//! link serves one agent, one call at a time, and on any other link the server is not listened to.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use larkrein_core::guard::state::Pin;
use larkrein_core::guard::{Attempt, READ_LIMIT_BYTES, Redactor, Refusal, Status};
use rmcp::model::{
    CallToolRequest, ClientConfig, ClientResult, ErrorCode, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, PeerRequestOptions, RequestContext, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::{ErrorData, Peer, RoleClient, RoleServer, Service, ServiceError, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::servers::Process;
use crate::gateway::lock;

/// A server need not announce a change, so its list is trusted no longer than this.
const LIST_KEPT: Duration = Duration::from_secs(30);
const LIST_WITHIN: Duration = Duration::from_secs(30);
const MOST_PAGES: usize = 100;
const MOST_WATCHERS: usize = 256;

/// A masked message from a server to the caller of the running call, and where its answer goes.
pub(crate) struct Callback {
    pub(crate) message: Value,
    pub(crate) reply: Option<oneshot::Sender<Result<ClientResult, ErrorData>>>,
}

pub(crate) type Relay = mpsc::Sender<Callback>;
/// A caller's session, and its id.
pub(crate) type Watcher = (Peer<RoleServer>, usize);

/// The same JSON as another of MCP's types.
pub(crate) fn recast<T: DeserializeOwned>(message: Value) -> Result<T, ErrorData> {
    serde_json::from_value(message)
        .map_err(|_| ErrorData::internal_error("not a valid MCP message", None))
}

/// The field that holds the items, if `method` lists something.
pub(crate) fn list_field(method: &str) -> Option<&str> {
    let what = method.strip_suffix("/list")?;
    Some(if what == "resources/templates" { "resourceTemplates" } else { what })
}

#[derive(Default)]
struct Ear {
    is_interactive: bool,
    listener: Mutex<Option<(Relay, Redactor)>>,
    tools_changed: AtomicBool,
    watchers: Mutex<Vec<(Value, Watcher)>>,
}

struct Handler(Arc<Ear>);

impl Handler {
    fn pass_on(
        &self,
        message: Value,
        reply: Option<oneshot::Sender<Result<ClientResult, ErrorData>>>,
    ) {
        let listener = lock(&self.0.listener).clone();
        if let Some((relay, redactor)) = listener {
            // A caller that cannot keep up misses messages, and holds up no one.
            let _ = relay.try_send(Callback { message: redactor.mask_value(&message), reply });
        }
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let (reply, answer) = oneshot::channel();
        let request = json!(request);
        match request["method"].as_str() {
            Some("ping") => return Ok(ClientResult::empty(())),
            Some("sampling/createMessage" | "elicitation/create") => {
                self.pass_on(request, Some(reply))
            }
            _ => drop(reply),
        }
        answer.await.unwrap_or_else(|_| {
            Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "not granted", None))
        })
    }

    async fn handle_notification(
        &self,
        notice: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        let notice = json!(notice);
        match notice["method"].as_str().unwrap_or_default() {
            "notifications/tools/list_changed" => {
                self.0.tools_changed.store(true, Ordering::Relaxed)
            }
            "notifications/progress" | "notifications/message" => self.pass_on(notice, None),
            method @ "notifications/resources/updated" => {
                let watchers = lock(&self.0.watchers).clone();
                for (uri, (peer, _)) in
                    watchers.iter().filter(|(uri, _)| *uri == notice["params"]["uri"])
                {
                    let _ = peer
                        .send_notification(recast(
                            json!({"method": method, "params": {"uri": uri}}),
                        )?)
                        .await;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities = if self.0.is_interactive {
            json!({"sampling": {}, "elicitation": {}})
        } else {
            json!({})
        };
        let us = json!({"name": "larkrein", "version": env!("CARGO_PKG_VERSION")});
        recast(json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": us}))
            .expect("this is what a client says of itself")
    }
}

/// A server's tools as it listed them, and the pins of those that have been called since.
struct Listing {
    at: Instant,
    tools: Vec<Value>,
    pins: BTreeMap<String, Pin>,
}

fn pin_among(tools: &[Value], server: &str, name: &str) -> Option<Pin> {
    tools.iter().find(|tool| tool["name"] == name).map(|tool| Pin::new(server, tool))
}

impl Listing {
    fn pin(&mut self, server: &str, name: &str) -> Option<Pin> {
        if !self.pins.contains_key(name) {
            self.pins.insert(name.to_owned(), pin_among(&self.tools, server, name)?);
        }
        self.pins.get(name).cloned()
    }
}

pub(crate) struct Link {
    service: RunningService<RoleClient, Handler>,
    ear: Arc<Ear>,
    turn: tokio::sync::Mutex<()>,
    tools: Mutex<Option<Listing>>,
    is_broken: AtomicBool,
    _process: Option<Process>,
}

/// Tells the server of a request that was given up, and stops listening for its caller.
struct InFlight<'a> {
    link: &'a Link,
    unanswered: Option<Value>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        *lock(&self.link.ear.listener) = None;
        let Some(id) = self.unanswered.take() else { return };
        // What it says about the abandoned call must not reach the next caller.
        self.link.is_broken.fetch_or(self.link.ear.is_interactive, Ordering::Relaxed);
        if let Ok(notice) =
            recast(json!({"method": "notifications/cancelled", "params": {"requestId": id}}))
        {
            let peer = self.link.service.peer().clone();
            tokio::spawn(timeout(LIST_WITHIN, async move { peer.send_notification(notice).await }));
        }
    }
}

impl Link {
    pub(super) async fn open<E: std::error::Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        process: Option<Process>,
        is_interactive: bool,
    ) -> Option<Self> {
        let ear = Arc::new(Ear { is_interactive, ..Ear::default() });
        let service = Handler(ear.clone()).serve(transport).await.ok()?;
        Some(Self {
            service,
            ear,
            turn: ().into(),
            tools: None.into(),
            is_broken: false.into(),
            _process: process,
        })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed) && !self.service.peer().is_transport_closed()
    }

    pub(crate) async fn request(
        &self,
        method: &str,
        params: Value,
        listener: Option<(Relay, Redactor)>,
    ) -> Attempt {
        let _turn = if self.ear.is_interactive { Some(self.turn.lock().await) } else { None };
        let request = Value::from_iter([("method", method.into()), ("params", params)]);
        // Left to find the type, rmcp would try a dozen others first.
        let request = match method {
            "tools/call" => recast::<CallToolRequest>(request).map(Into::into),
            _ => recast(request),
        };
        let Some(request) = request.ok().filter(|_| self.is_open()) else {
            return Attempt::Unreachable;
        };
        let mut flight = InFlight { link: self, unanswered: None };
        *lock(&self.ear.listener) = listener.filter(|_| self.ear.is_interactive);
        let sent =
            self.service.peer().send_request_with_option(request, PeerRequestOptions::no_options());
        let Ok(handle) = sent.await else { return Attempt::Unreachable };
        flight.unanswered = Some(json!(handle.id));
        let answer = handle.await_response().await;
        flight.unanswered = None;
        // Notices that came just before the answer are handled by tasks of their own.
        tokio::task::yield_now().await;
        match answer {
            Ok(result) => Attempt::Mcp(json!(result)),
            Err(ServiceError::McpError(error)) => Attempt::McpError(json!(error)),
            Err(_) => {
                self.is_broken.store(true, Ordering::Relaxed);
                Attempt::Broken
            }
        }
    }

    /// Every page of a list, as one result.
    pub(crate) async fn list(&self, method: &str) -> Attempt {
        let field = list_field(method).unwrap_or_default();
        let (mut items, mut params, mut bytes) = (Vec::new(), json!({}), 0);
        for _ in 0..MOST_PAGES {
            let mut page = match self.request(method, params, None).await {
                Attempt::Mcp(page) => page,
                failure => return failure,
            };
            bytes += page.to_string().len();
            items.append(
                page.get_mut(field).and_then(Value::as_array_mut).unwrap_or(&mut Vec::new()),
            );
            match page.get("nextCursor").filter(|cursor| cursor.is_string()) {
                None => return Attempt::Mcp(json!({field: items})),
                Some(cursor) if bytes < READ_LIMIT_BYTES => params = json!({"cursor": cursor}),
                Some(_) => break,
            }
        }
        Attempt::Broken
    }

    /// The server's tools as they are now.
    pub(crate) async fn tools(&self) -> Result<Vec<Value>, Refusal> {
        self.ear.tools_changed.store(false, Ordering::Relaxed);
        *lock(&self.tools) = None;
        let Ok(Attempt::Mcp(mut listed)) = timeout(LIST_WITHIN, self.list("tools/list")).await
        else {
            return Err(Refusal::new(
                Status::Unavailable,
                "The MCP server does not list its tools.",
            ));
        };
        let tools = listed["tools"].as_array_mut().map(std::mem::take).unwrap_or_default();
        let listing = Listing { at: Instant::now(), tools, pins: BTreeMap::new() };
        Ok(lock(&self.tools).insert(listing).tools.clone())
    }

    /// What a recent list says of one tool. `server` is this one's name in the manifest.
    pub(crate) async fn pin(&self, server: &str, name: &str) -> Result<Pin, Refusal> {
        let is_fresh = |at: &Instant| {
            at.elapsed() < LIST_KEPT && !self.ear.tools_changed.load(Ordering::Relaxed)
        };
        let known = lock(&self.tools)
            .as_mut()
            .filter(|listing| is_fresh(&listing.at))
            .and_then(|listing| listing.pin(server, name));
        match known {
            Some(pin) => Ok(pin),
            None => pin_among(&Box::pin(self.tools()).await?, server, name).ok_or_else(|| {
                Refusal::new(Status::Unavailable, "The MCP server no longer has this tool.")
            }),
        }
    }

    /// Notes a subscription or its end, if that is what `method` was.
    pub(crate) fn watch(&self, method: &str, params: &Value, watcher: Watcher) {
        if !method.ends_with("subscribe") {
            return;
        }
        let mut watchers = lock(&self.ear.watchers);
        let is_same = |uri: &Value, session: usize| *uri == params["uri"] && session == watcher.1;
        watchers.retain(|(uri, (peer, session))| {
            !peer.is_transport_closed() && !is_same(uri, *session)
        });
        if method == "resources/subscribe"
            && self.ear.is_interactive
            && watchers.len() < MOST_WATCHERS
        {
            watchers.push((params["uri"].clone(), watcher));
        }
    }
}
