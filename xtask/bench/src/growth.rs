//! Whether the bridge costs more as its tables fill, or as time passes.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use larkrein_sim::feishu::{Say, Tap};
use tokio::time::sleep;

use crate::chat::{CHATS, Chat, SETTLE, user};
use crate::figures::{ROUNDS, Series, column, compare, short, table};
use crate::goals::Goals;

/// The default caps of `[retention]`. The tasks and deliveries fill up on the way.
const MESSAGES: usize = 50_000;
const SESSIONS: usize = 10_000;
const APPROVALS: usize = 1_000;
const SOAK: Duration = Duration::from_mins(30);
const STRETCHES: u32 = 10;

pub(crate) async fn fill(chat: &Chat) {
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
            // A command takes a message's row as a task does, and sooner.
            for _ in 2..MESSAGES / SESSIONS {
                chat.round_trip(say("/queue"), |_| true).await;
            }
            chat.round_trip(say("go"), |reply| reply.text() == "echo: go").await;
        }
    };
    join_all((0..CHATS).map(one_chat)).await;
    sleep(SETTLE).await;
}

pub(crate) async fn with_full_tables(goals: &mut Goals) {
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
    let [to_connect, cpu, written, _, memory] = compare(measures, rounds);
    println!("| Memory after filling them, MiB | | {} | |", short(filled));
    goals.at_most("Full tables: CPU a task, against empty ones", 1.2, cpu.ratio, "×");
    goals.at_most("Full tables: written a task, against empty ones", 1.2, written.ratio, "×");
    goals.at_most("Full tables: start to connected", 1000.0, to_connect.ours, " ms");
    goals.at_most("Full tables: memory", 40.0, memory.ours.max(filled), " MiB");
}

/// Twenty tasks a second, from full tables, so that any growth is a leak. Memory wavers, so it has
/// grown if it ends above the most that it took in the first half. Pages of files are left out of
/// that, since the kernel could hide a leak by dropping them.
pub(crate) async fn soak(goals: &mut Goals) {
    let chat = Chat::larkrein().await;
    fill(&chat).await;
    table("Minutes of soak | Tasks | Memory, MiB | Of that, not pages of files, MiB");
    let (started, mut pace) = (Instant::now(), tokio::time::interval(Duration::from_secs(1)));
    let (mut tasks, mut stretches) = (0, Vec::new());
    for stretch in 1..=STRETCHES {
        let mut samples = Vec::new();
        while samples.is_empty() || started.elapsed() < SOAK * stretch / STRETCHES {
            pace.tick().await;
            tasks += chat.converse(CHATS, 1).await.0.len();
            samples.push([chat.process().rss_mib(), chat.process().heap_mib()]);
        }
        let (minutes, heap) = (started.elapsed().as_secs() / 60, column(&samples, 1));
        println!("| {minutes} | {tasks} | {} | {heap} |", column(&samples, 0));
        stretches.push(heap);
    }
    let first_half = stretches[..stretches.len() / 2].iter().flat_map(|it| it.0.clone());
    let growth = stretches.last().unwrap().median() - Series::from_iter(first_half).percentile(100);
    goals.at_most("Soak: growth past the first half's peak", 0.0, growth, " MiB");
}
