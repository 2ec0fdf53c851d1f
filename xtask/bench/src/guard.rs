//! Calls through the guard: beside its peers, with a large manifest, and as writes.

use std::slice;
use std::time::Duration;

use larkrein_sim::{Postgres, peers};
use serde_json::json;

use crate::figures::{ROUNDS, Series, column, compare, short, table};
use crate::gateway::{Caller, Server, client, load, manifest};
use crate::goals::Goals;
use crate::home::baseline;

const TURN: Duration = Duration::from_secs(2);

async fn mcp_proxy() -> Server {
    Server::start(|home, port| {
        let mut proxy = home.command(peers::baseline("mcp-proxy/node_modules/.bin/mcp-proxy"));
        proxy.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--", "node"]);
        proxy.arg(baseline("upstream.cjs"));
        proxy
    })
    .await
}

async fn fastmcp(upstream: &Server) -> Server {
    Server::start(|home, port| {
        let mut proxy = home.command(peers::baseline("fastmcp/bin/fastmcp"));
        proxy.args(["run", &format!("{}/mcp", upstream.url), "--port", &port.to_string()]);
        proxy.args("--transport http --host 127.0.0.1 --no-banner --log-level ERROR".split(' '));
        proxy.env("FASTMCP_CHECK_FOR_UPDATES", "off");
        proxy
    })
    .await
}

/// With its authentication and rate limits off, which is in its favour.
async fn contextforge(upstream: &Server) -> Server {
    let server = Server::start(|home, port| {
        let mut gateway = home.command(peers::baseline("contextforge/bin/mcpgateway"));
        gateway.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        let secret = "0f9c2b7e41d8a6533c7e90b1d24f68a5e7c3190b5d8f4a26c1e07b93d5f2a864";
        gateway.envs(["JWT_SECRET_KEY", "AUTH_ENCRYPTION_SECRET"].map(|name| (name, secret)));
        let off = ["AUTH_REQUIRED", "MCP_REQUIRE_AUTH", "RATE_LIMITING_ENABLED"];
        gateway.envs(off.map(|name| (name, "false")));
        gateway
            .envs(["ALLOW_UNAUTHENTICATED_ADMIN", "SSRF_ALLOW_LOCALHOST"].map(|it| (it, "true")));
        gateway
    });
    let server = server.await;
    let url = format!("{}/mcp", upstream.url);
    let tools = json!({"name": "up", "url": url, "transport": "STREAMABLEHTTP"});
    let added = client().post(format!("{}/gateways", server.url)).json(&tools).send().await;
    added.unwrap().error_for_status().unwrap();
    server
}

pub(crate) async fn beside_its_peers(goals: &mut Goals) {
    let upstream = Server::upstream().await;
    let guard = Server::guard(&manifest(&upstream.url, 12, 4), None).await;
    let key = guard.key("agent0", None).await;
    let (proxy, fastmcp) = (mcp_proxy().await, fastmcp(&upstream).await);
    let forge = contextforge(&upstream).await;
    let mcp = |server: &Server, key, tool| Caller::mcp(format!("{}/mcp", server.url), key, tool);
    // The last number is the row of the direct call that it is compared with.
    let contenders = [
        ("The API, directly", Caller::direct(&upstream), None, 0),
        ("larkrein, OpenAPI", Caller::rest(&guard, &key, "order"), Some(&guard), 0),
        ("The MCP server, directly", mcp(&upstream, None, "order").await, None, 2),
        ("larkrein, MCP to HTTP", mcp(&guard, Some(&key), "by_http").await, Some(&guard), 2),
        ("larkrein, MCP to stdio", mcp(&guard, Some(&key), "by_stdio").await, Some(&guard), 2),
        ("mcp-proxy, to stdio", mcp(&proxy, None, "order").await, Some(&proxy), 2),
        ("FastMCP's proxy, to HTTP", mcp(&fastmcp, None, "order").await, Some(&fastmcp), 2),
        ("ContextForge, to HTTP", mcp(&forge, None, "up-order").await, Some(&forge), 2),
    ];
    let mut rounds = vec![Vec::new(); contenders.len()];
    // The first round warms up.
    for _ in 0..=ROUNDS {
        for ((_, caller, server, _), rounds) in contenders.iter().zip(&mut rounds) {
            let load = load(slice::from_ref(caller), server.as_slice(), 1, TURN).await;
            rounds.push([load.times.median(), load.cpu_ms]);
        }
    }
    table("A read-only call | ms | Against direct | CPU, ms | Against mcp-proxy | Memory, MiB");
    let figures = |row: usize, at| column(&rounds[row][1..], at);
    for (row, (name, _, server, direct)) in contenders.iter().enumerate() {
        let (delay, cpu) = (figures(row, 0), figures(row, 1));
        let cost = server.map_or("| | |".to_owned(), |server| {
            let (slower, memory) = (delay.over(&figures(*direct, 0)), server.process.rss_mib());
            format!("{slower} | {cpu} | {} | {}", cpu.over(&figures(5, 1)), short(memory))
        });
        println!("| {name} | {delay} | {cost} |");
        if let Some(door) = name.strip_prefix("larkrein, ") {
            let (slower, dearer) = (delay.ratio(&figures(*direct, 0)), cpu.ratio(&figures(5, 1)));
            goals.at_most(&format!("Guard, {door}: a call, against direct"), 2.5, slower, "×");
            goals.at_most(&format!("Guard, {door}: CPU, against mcp-proxy"), 0.5, dearer, "×");
        }
    }
    goals.at_most("Guard: memory", 30.0, guard.process.rss_mib(), " MiB");
}

pub(crate) async fn with_a_large_manifest(goals: &mut Goals) {
    let upstream = Server::upstream().await;
    let mut contenders = Vec::new();
    for (tools, agents) in [(12, 4), (5000, 500)] {
        let guard = Server::guard(&manifest(&upstream.url, tools, agents), None).await;
        contenders.push((Caller::rest(&guard, &guard.key("agent0", None).await, "order"), guard));
    }
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for ((caller, guard), rounds) in contenders.iter().zip(&mut rounds) {
            let load = load(slice::from_ref(caller), &[guard], 1, TURN).await;
            rounds.push([load.times.median(), load.cpu_ms, guard.process.rss_mib()]);
        }
    }
    table("The manifest | 12 tools, 4 agents | 5,000 tools, 500 agents | Ratio");
    let [delay, cpu, _] = compare(["A read-only call, ms", "Its CPU, ms", "Memory, MiB"], rounds);
    goals.at_most("5,000 tools: a call, against 12 tools", 1.2, delay.ratio, "×");
    goals.at_most("5,000 tools: its CPU, against 12 tools", 1.2, cpu.ratio, "×");
}

pub(crate) async fn audited_writes() {
    let (upstream, mut postgres) = (Server::upstream().await, Postgres::new().await);
    // The tests' server does not sync, and a user's does.
    postgres.crash();
    postgres.start(&["fsync=on"]).await;
    assert_eq!(postgres.query("postgres", "SHOW fsync").await, "on");
    let (manifest, database) = (manifest(&upstream.url, 12, 4), postgres.url("postgres"));
    let mut guards = vec![Server::guard(&manifest, None).await];
    for _ in 0..3 {
        guards.push(Server::guard(&manifest, Some(&database)).await);
    }
    let keys =
        [guards[0].key("agent0", None).await, guards[1].key("agent0", Some(&database)).await];
    let ledgers =
        [("sled", 0..1), ("PostgreSQL, 1 replica", 1..2), ("PostgreSQL, 3 replicas", 1..4)];
    let mut contenders = Vec::new();
    for (tool, kind) in [("refund", "Write"), ("order", "Read")] {
        for (ledger, replicas) in ledgers.clone() {
            for at_once in [1, 64] {
                let label = format!("{kind} | {ledger} | {at_once}");
                contenders.push((label, tool, replicas.clone(), at_once, Vec::new()));
            }
        }
    }
    for _ in 0..ROUNDS {
        for (_, tool, replicas, at_once, rounds) in &mut contenders {
            let (key, guards) = (&keys[replicas.start], Vec::from_iter(&guards[replicas.clone()]));
            let callers: Vec<_> = guards.iter().map(|it| Caller::rest(it, key, tool)).collect();
            let load = load(&callers, &guards, *at_once, TURN / 2).await;
            let memory = guards.iter().map(|it| it.process.rss_mib()).collect::<Series>().median();
            let [usual, slow] = [50, 99].map(|percent| load.times.percentile(percent));
            rounds.push([usual, slow, load.per_second, load.cpu_ms, memory]);
        }
    }
    table(
        "Call | Ledger | Callers | ms | 99% within, ms | A second | The guard's CPU, ms | Memory of one, MiB",
    );
    for (label, .., rounds) in contenders {
        let rest = [1, 2, 3, 4].map(|at| short(column(&rounds, at).median())).join(" | ");
        println!("| {label} | {} | {rest} |", column(&rounds, 0));
    }
}
