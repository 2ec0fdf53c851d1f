//! The upstream, larkrein's guard in front of it, and callers that check what they get.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::figures::{Series, time};
use crate::home::{Home, PATIENCE, baseline, output};
use crate::process::{Process, free_port};

#[expect(deprecated, reason = "the product uses ring too")]
pub(crate) fn client() -> Client {
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    client.timeout(PATIENCE).pool_idle_timeout(Duration::from_secs(2)).build().unwrap()
}

/// Something that listens on loopback.
pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) url: String,
    pub(crate) home: Home,
}

impl Server {
    /// `start` is given the port.
    pub(crate) async fn start(start: impl FnOnce(&Home, u16) -> std::process::Command) -> Self {
        let (home, port) = (Home::new(), free_port());
        let process = Process::serving(&mut start(&home, port), port).await;
        Self { process, url: format!("http://127.0.0.1:{port}"), home }
    }

    pub(crate) async fn upstream() -> Self {
        Self::start(|home, port| {
            let mut node = home.command("node");
            node.arg(baseline("upstream.cjs")).arg(port.to_string());
            node
        })
        .await
    }

    /// With a `database`, it is one of any number of replicas.
    pub(crate) async fn guard(manifest: &Value, database: Option<&str>) -> Self {
        Self::start(|home, port| {
            let mut config =
                format!("state_dir = 'state'\n[gateway]\nlisten = '127.0.0.1:{port}'\n");
            if database.is_some() {
                config += "database_url_env = 'DATABASE_URL'\nmaster_key_file = 'master.key'\n";
                home.write("master.key", "5a".repeat(32));
                let private = std::os::unix::fs::PermissionsExt::from_mode(0o600);
                std::fs::set_permissions(home.path("master.key"), private).unwrap();
            }
            home.write("larkrein.toml", config);
            home.write("tools.yaml", manifest.to_string());
            let mut run = home.larkrein("run");
            run.envs(database.map(|url| ("DATABASE_URL", url)));
            run
        })
        .await
    }

    pub(crate) async fn key(&self, name: &str, database: Option<&str>) -> String {
        let mut command = self.home.larkrein(&format!("key new {name}"));
        command.envs(database.map(|url| ("DATABASE_URL", url)));
        output(command).await
    }
}

/// A manifest with this many agents, each with a role, and about this many tools. `agent0` may call
/// those that the benchmarks use, under a pattern and a condition.
pub(crate) fn manifest(upstream: &str, tools: usize, agents: usize) -> Value {
    let tool = |name: &str, more: Value| {
        let mut tool = json!({
            "name": name,
            "description": "Look up an order",
            "parameters": {"id": {"type": "string", "pattern": "[A-Z0-9]{1,20}"}},
            "side_effect": "readonly",
            "allowed_agents": ["agent0"],
            "when": "args.id != 'A0'",
        });
        tool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        tool
    };
    let http =
        |method, route| json!({"method": method, "url": format!("{upstream}/{route}/{{id}}")});
    let mut all = vec![
        tool("order", json!({"http": http("GET", "orders")})),
        tool("many", json!({"http": http("GET", "many"), "max_reply_kb": 2048})),
        tool("by_http", json!({"mcp": {"server": "remote", "tool": "order"}})),
        tool("by_stdio", json!({"mcp": {"server": "local", "tool": "order"}})),
        tool(
            "refund",
            json!({
                "http": http("PUT", "refunds"), "side_effect": "mutating", "requires_approval": false,
            }),
        ),
    ];
    let other = |n| json!({"http": http("GET", "orders"), "allowed_agents": [format!("agent{}", n % agents)]});
    all.extend((all.len()..tools).map(|n| tool(&format!("tool{n}"), other(n))));
    let named = |kind: &str, entry: &dyn Fn(usize) -> Value| -> Value {
        (0..agents)
            .map(|n| (format!("{kind}{n}"), entry(n)))
            .collect::<serde_json::Map<_, _>>()
            .into()
    };
    json!({
        "agents": named("agent", &|n| json!({"roles": [format!("role{n}")]})),
        "roles": named("role", &|n| json!({"tools": [all[(n + 5) % all.len()]["name"]]})),
        "approvers": {"oncall": {}},
        "servers": {
            "remote": {"url": format!("{upstream}/mcp")},
            "local": {
                "command": ["node", baseline("upstream.cjs")],
                "env": {"NODE_PATH": larkrein_sim::peers::node_modules()},
            },
        },
        "tools": all,
    })
}

/// One way to look up an order.
pub(crate) struct Caller {
    client: Client,
    url: String,
    headers: HeaderMap,
    kind: Kind,
}

enum Kind {
    Api,
    Rest,
    Mcp(&'static str),
}

impl Caller {
    fn new(url: String, key: Option<&str>, kind: Kind) -> Self {
        let mut headers = HeaderMap::new();
        headers.insert("accept", HeaderValue::from_static("application/json, text/event-stream"));
        key.map(|key| headers.insert("x-api-key", key.parse().unwrap()));
        Self { client: client(), url, headers, kind }
    }

    pub(crate) fn direct(upstream: &Server) -> Self {
        Self::new(format!("{}/orders", upstream.url), None, Kind::Api)
    }

    pub(crate) fn rest(guard: &Server, key: &str, tool: &str) -> Self {
        Self::new(format!("{}/tools/{tool}", guard.url), Some(key), Kind::Rest)
    }

    /// It keeps its session, if it is given one.
    pub(crate) async fn mcp(url: String, key: Option<&str>, tool: &'static str) -> Self {
        const VERSION: &str = "2025-06-18";
        let mut caller = Self::new(url, key, Kind::Mcp(tool));
        let about = json!({"name": "bench", "version": "1"});
        let params = json!({"protocolVersion": VERSION, "capabilities": {}, "clientInfo": about});
        let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        let reply = caller.post(&hello).send().await.unwrap().error_for_status().unwrap();
        if let Some(session) = reply.headers().get("mcp-session-id") {
            caller.headers.insert("mcp-session-id", session.clone());
        }
        caller.headers.insert("mcp-protocol-version", HeaderValue::from_static(VERSION));
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        caller.post(&ready).send().await.unwrap().error_for_status().unwrap();
        caller
    }

    pub(crate) fn post(&self, body: &Value) -> RequestBuilder {
        self.client.post(&self.url).headers(self.headers.clone()).json(body)
    }

    /// In milliseconds. No two calls of a run have the same `number`.
    pub(crate) async fn call(&self, number: usize) -> f64 {
        let id = format!("A{}", number + 1);
        let request = match self.kind {
            Kind::Api => self.client.get(format!("{}/{id}", self.url)),
            Kind::Rest => self.post(&json!({"id": id})),
            Kind::Mcp(tool) => self.post(&json!({
                "jsonrpc": "2.0", "id": number + 1, "method": "tools/call",
                "params": {"name": tool, "arguments": {"id": id}},
            })),
        };
        time(async {
            let reply = request.send().await.unwrap().text().await.unwrap();
            assert!(reply.contains(&id) && reply.contains("shipped"), "{}: {reply}", self.url);
        })
        .await
    }
}

/// So that the writes of all rounds fit in a ledger, however fast the machine is.
const ENOUGH_CALLS: usize = 4000;

/// What calls through some servers cost.
pub(crate) struct Load {
    pub(crate) times: Series,
    pub(crate) per_second: f64,
    pub(crate) cpu_ms: f64,
}

/// Has `at_once` callers, spread over `callers`, call for `length` or until they have called enough.
pub(crate) async fn load(
    callers: &[Caller],
    servers: &[&Server],
    at_once: usize,
    length: Duration,
) -> Load {
    static NEXT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let cpu = || servers.iter().map(|server| server.process.cpu_ms()).sum::<f64>();
    let (before, started) = (cpu(), Instant::now());
    let one = async |_| {
        let mut times = Vec::new();
        while started.elapsed() < length && times.len() < ENOUGH_CALLS / at_once {
            let number = NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            times.push(callers[number % callers.len()].call(number).await);
        }
        times
    };
    let times = Series(join_all((0..at_once).map(one)).await.concat());
    let (calls, seconds) = (times.0.len() as f64, started.elapsed().as_secs_f64());
    Load { times, per_second: calls / seconds, cpu_ms: (cpu() - before) / calls }
}
