//! Short tasks and idleness, beside the least that a bridge can be.

use std::time::Duration;

use tokio::time::sleep;

use crate::chat::{CHATS, Chat, SETTLE};
use crate::figures::{ROUNDS, compare, table};
use crate::goals::Goals;

/// Past the time for which idle threads and connections are kept.
const WIND_DOWN: Duration = Duration::from_secs(35);
const IDLE: Duration = Duration::from_secs(30);

const MEASURES: [&str; 9] = [
    "Start to connected, ms",
    "Memory, idle, MiB",
    "Push to answer, 20 chats at once, ms",
    "CPU a task, ms",
    "API calls a task",
    "Memory after 1,000 tasks, MiB",
    "Of that, not pages of files, MiB",
    "Push to answer, one chat, ms",
    "Written a task, KiB",
];

async fn round(is_floor: bool) -> ([f64; MEASURES.len()], Chat) {
    let mut chat = Chat::new(is_floor);
    let to_connect = chat.restart().await;
    sleep(SETTLE).await;
    let idle = chat.process().rss_mib();
    // Each chat's first task opens its session.
    chat.converse(CHATS, 1).await;
    sleep(SETTLE).await;
    let cost = chat.cost().await;
    let (loaded, heap) = (chat.process().rss_mib(), chat.process().heap_mib());
    let alone = chat.converse(1, 100).await.median();
    let (delay, cpu, calls) = (cost.delay_ms, cost.cpu_ms, cost.api_calls);
    ([to_connect, idle, delay, cpu, calls, loaded, heap, alone, cost.written_kib], chat)
}

pub(crate) async fn beside_the_floor(goals: &mut Goals) {
    let (mut rounds, mut last) = ([Vec::new(), Vec::new()], [None, None]);
    for turn in 0..2 * ROUNDS {
        let (figures, chat) = round(turn % 2 == 0).await;
        rounds[turn % 2].push(figures);
        last[turn % 2] = Some(chat);
    }
    table("The bridge | The floor | larkrein | Ratio");
    let [_, idle, delay, cpu, calls, loaded, ..] = compare(MEASURES, rounds);
    goals.at_most("Bridge: CPU a task, against the floor", 1.5, cpu.ratio, "×");
    goals.at_most("Bridge: push to answer, against the floor", 1.5, delay.ratio, "×");
    goals.at_most("Bridge: API calls a task", 3.0, calls.ours, "");
    goals.at_most("Bridge: memory, idle", 9.0, idle.ours, " MiB");
    goals.at_most("Bridge: memory after 1,000 tasks", 12.0, loaded.ours, " MiB");

    let last = last.map(Option::unwrap);
    let counters = || last.each_ref().map(|it| [it.process().wakeups(), it.feishu.spent() as f64]);
    sleep(WIND_DOWN).await;
    let before = counters();
    sleep(IDLE).await;
    let after = counters();
    let gained = [0, 1].map(|who| vec![[0, 1].map(|at| after[who][at] - before[who][at])]);
    let [wakeups, calls] =
        compare(["Wake-ups in 30 idle seconds", "API calls in that time"], gained);
    // The floor has nothing to wake for but its own pings and timers.
    goals.at_most("Idle: wake-ups, against the floor", 1.0, wakeups.ratio, "×");
    goals.at_most("Idle: API calls", 0.0, calls.ours, "");
}
