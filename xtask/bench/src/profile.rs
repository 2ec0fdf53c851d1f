//! Steady loads for a profiler to attach to.

use std::time::{Duration, Instant};

use crate::chat::{CHATS, Chat};
use crate::gateway::{Caller, Server, load, manifest};

const LENGTH: Duration = Duration::from_mins(1);

async fn keep_up(what: &str, process: u32, work: impl AsyncFn()) {
    println!("{what} for {LENGTH:?}: perf record -g -p {process}");
    let started = Instant::now();
    while started.elapsed() < LENGTH {
        work().await;
    }
}

pub(crate) async fn bridge_then_guard() {
    let chat = Chat::larkrein().await;
    keep_up("Short tasks", chat.process().id(), async || drop(chat.converse(CHATS, 1).await)).await;
    let upstream = Server::upstream().await;
    let guard = Server::guard(&manifest(&upstream.url, 12, 4), None).await;
    let callers = [Caller::rest(&guard, &guard.key("agent0", None).await, "order")];
    let calls = async || drop(load(&callers, &[], 1, LENGTH).await);
    keep_up("Read-only calls", guard.process.id(), calls).await;
}
