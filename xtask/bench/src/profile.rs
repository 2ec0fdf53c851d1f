//! Steady loads for a profiler to attach to.

use std::slice;
use std::time::{Duration, Instant};

use crate::chat::{CHATS, Chat};
use crate::gateway::{Caller, Server, load, manifest};
use crate::growth::fill;

const LENGTH: Duration = Duration::from_secs(20);

async fn keep_up(what: &str, process: u32, work: impl AsyncFn()) {
    println!("{what} for {LENGTH:?}: perf record -p {process}");
    let started = Instant::now();
    while started.elapsed() < LENGTH {
        work().await;
    }
}

pub(crate) async fn bridge_then_guard() {
    let chat = Chat::larkrein().await;
    let tasks = async || drop(chat.converse(CHATS, 1).await);
    keep_up("Short tasks", chat.process().id(), tasks).await;
    fill(&chat).await;
    keep_up("Short tasks, with full tables", chat.process().id(), tasks).await;

    let upstream = Server::upstream().await;
    let guard = Server::guard(&manifest(&upstream.url, 12, 4), None).await;
    let key = guard.key("agent0", None).await;
    let mcp = |tool| Caller::mcp(format!("{}/mcp", guard.url), Some(&key), tool);
    for (door, caller) in [
        ("OpenAPI", Caller::rest(&guard, &key, "order")),
        ("MCP to HTTP", mcp("by_http").await),
        ("MCP to stdio", mcp("by_stdio").await),
    ] {
        let calls = async || drop(load(slice::from_ref(&caller), &[], 1, LENGTH).await);
        keep_up(door, guard.process.id(), calls).await;
    }
}
