//! Whether the bridge costs more as its tables fill, or as time passes.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use larkrein_sim::feishu::{Say, Tap};
use tokio::time::sleep;

use crate::chat::{CHATS, Chat, SETTLE, user};
use crate::figures::{ROUNDS, compare, short, table};

/// The default caps of `[retention]`. The deliveries fill up on the way.
const MESSAGES: usize = 50_000;
const SESSIONS: usize = 10_000;
const APPROVALS: usize = 1_000;
const SOAK: Duration = Duration::from_mins(30);

async fn fill(chat: &Chat) {
    let sessions = SESSIONS / CHATS;
    let one_chat = async |index| {
        let say = |text| Say::text(text).by(&user(index));
        for session in 0..sessions {
            chat.round_trip(say("/new"), |_| true).await;
            if session < APPROVALS / CHATS {
                let id = chat.feishu.say(say("!run true\n!say ran"));
                let place = chat.feishu.message(&id).chat.clone();
                let card = chat
                    .feishu
                    .wait_after(&id, |it| it.chat == place && it.button("Allow").is_some());
                chat.feishu.tap(&*card.await, Tap::button("Allow").by(&user(index))).await;
                chat.feishu.wait_after(&id, |it| it.chat == place && it.text() == "ran").await;
            }
            for _ in 1..MESSAGES / SESSIONS {
                chat.round_trip(say("go"), |reply| reply.text() == "echo: go").await;
            }
        }
    };
    join_all((0..CHATS).map(one_chat)).await;
    sleep(SETTLE).await;
}

pub(crate) async fn with_full_tables() {
    let mut full = Chat::larkrein().await;
    fill(&full).await;
    let filled = full.process().rss_mib();
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (chat, rounds) in [&mut Chat::new(false), &mut full].into_iter().zip(&mut rounds) {
            let to_connect = chat.restart().await;
            chat.converse(CHATS, 1).await;
            sleep(SETTLE).await;
            let (cost, memory) = (chat.cost().await, chat.process().rss_mib());
            rounds.push([to_connect, cost.cpu_ms, cost.written_kib, cost.delay_ms, memory]);
        }
    }
    table("The bridge's tables | Empty | At their caps | Ratio");
    let measures = [
        "Start to connected, ms",
        "CPU a task, ms",
        "Written a task, KiB",
        "Push to answer, 20 chats at once, ms",
        "Memory after a start and 1,000 tasks, MiB",
    ];
    compare(measures, rounds);
    println!("| Memory after filling them, MiB | | {} | |", short(filled));
}

/// Twenty tasks a second, from full tables, so that any growth is a leak.
pub(crate) async fn soak() {
    let chat = Chat::larkrein().await;
    fill(&chat).await;
    table("Minutes of soak | Memory, MiB");
    let (started, mut pace) = (Instant::now(), tokio::time::interval(Duration::from_secs(1)));
    for sixth in 0..=6 {
        while started.elapsed() < SOAK * sixth / 6 {
            pace.tick().await;
            chat.converse(CHATS, 1).await;
        }
        println!("| {} | {} |", started.elapsed().as_secs() / 60, short(chat.process().rss_mib()));
    }
}
