//! Feishu repeats itself, refuses, hangs and goes away.

use std::time::Duration;

use larkrein_sim::feishu::{CHAT, CallKind, Fault, Feishu, OTHER_USER, Options, Say, USER};

use crate::rig::{Rig, eventually};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn f06_a_redelivery_after_a_restart_takes_no_effect() {
    let mut rig = Rig::scripted("").await;
    let (prompt, command) = (rig.feishu.say("bump the version"), rig.feishu.say("/help"));
    rig.after(&prompt, "echo: bump the version").await;
    rig.drained().await;
    let sent = rig.feishu.sent().len();
    rig.restart().await;
    for id in [&command, &prompt, &prompt] {
        rig.feishu.redeliver(id);
        assert_eq!(rig.feishu.wait_ack(id).await, 200);
    }
    rig.drained().await;
    assert_eq!(rig.feishu.sent().len(), sent);
    assert_eq!(rig.prompts(), ["bump the version"]);
    rig.finish();
}

#[tokio::test]
async fn f07_a_recalled_message_never_runs_and_a_recalled_prompt_is_still_answered() {
    let mut rig = Rig::scripted("").await;
    let running = rig.feishu.say("!wait gate\n!say finished");
    rig.prompted("!wait gate\n!say finished").await;
    let queued = rig.feishu.say("drop the staging tables");
    let card = rig.titled(&queued, "Queued").await;
    rig.feishu.recall(&queued);
    rig.feishu.recall(&running);
    rig.updated(&card, "Removed").await;
    rig.open_gate();
    assert_eq!(rig.after(&queued, "finished").await.parent, None);
    rig.drained().await;

    rig.restart().await;
    rig.feishu.redeliver(&queued);
    rig.drained().await;
    assert_eq!((rig.prompts().len(), rig.count("finished")), (1, 1));
    rig.finish();
}

#[tokio::test]
async fn f08_twenty_answers_that_finish_during_http_429_arrive_once() {
    let users: Vec<_> = (0..20).map(|n| format!("ou_{n:032}")).collect();
    let rig =
        Rig::scripted(&format!("access.allowed_open_ids = {users:?}\nsnapshots = false")).await;
    let prompt = |user| format!("!wait gate\n!say for {user}");
    for user in &users {
        rig.feishu.say(Say::text(&prompt(user)).by(user));
    }
    for user in &users {
        rig.prompted(&prompt(user)).await;
    }
    rig.feishu.wait_calls(CallKind::Send, users.len()).await;
    let limit = rig.feishu.inject(Fault::http(429));
    rig.open_gate();
    // Three refusals of each answer and each final card take a second and a half.
    limit.wait_hits(6 * users.len()).await;
    limit.clear();
    rig.drained().await;
    for user in &users {
        assert_eq!(rig.count(&format!("for {user}")), 1);
    }
    let done = rig.feishu.sent().into_iter().filter(|card| card.title() == "Done");
    assert_eq!(done.count(), users.len());
    rig.finish();
}

#[tokio::test]
async fn a_send_with_an_unknown_outcome_is_shown_once_across_a_kill() {
    for (fault, shown_before) in [(Fault::hold_answer(), 1), (Fault::hang(), 0)] {
        let mut rig = Rig::scripted("").await;
        let fault = rig.feishu.inject(fault.on(CallKind::Send).after(1).once());
        rig.feishu.say("hello");
        fault.wait_hits(1).await;
        rig.kill().await;
        assert_eq!(rig.count("echo: hello"), shown_before);
        rig.start().await;
        rig.drained().await;
        let sends = rig.feishu.calls().into_iter().filter(|call| call.kind == CallKind::Send);
        let uuids: Vec<_> = sends.map(|call| call.uuid).collect();
        assert_eq!((uuids.len(), &uuids[1]), (3, &uuids[2]));
        assert_eq!((rig.count("echo: hello"), rig.prompts().len()), (1, 1));
        rig.finish();
    }
}

#[tokio::test]
async fn f09_a_blocked_answer_comes_without_its_address_or_as_a_notice() {
    let rig = Rig::scripted("").await;
    rig.feishu.set_content_audit(true);
    let answer = rig.ask("!say Committed by dev@example.test today", "Committed by").await;
    assert!(answer.text().contains("which was removed") && !answer.text().contains('@'));
    rig.drained().await;
    rig.feishu.inject(Fault::code(230_028).on(CallKind::Send).after(1).once());
    rig.ask("!say forbidden", "content policy blocked this").await;
    rig.ask("next", "echo: next").await;
    assert_eq!((rig.count("Committed by"), rig.count("forbidden")), (1, 0));
    rig.finish();
}

#[tokio::test]
async fn f10_what_was_written_while_the_network_was_down_is_found() {
    let rig = Rig::scripted("").await;
    rig.ask("before", "echo: before").await;
    rig.drained().await;
    rig.feishu.go_offline();
    let missed = rig.feishu.say(Say::text("meanwhile").missed());
    let says_so =
        async || rig.run(&["status"]).await.stdout.contains("not connected").then_some(());
    eventually("the status to say so", says_so).await;
    rig.feishu.come_online();
    rig.after(&missed, "echo: meanwhile").await;
    rig.feishu.redeliver(&missed);
    rig.drained().await;
    assert_eq!(rig.prompts(), ["before", "meanwhile"]);
    rig.finish();
}

#[tokio::test]
async fn f11_late_messages_neither_run_by_themselves_nor_vanish() {
    let mut rig = Rig::scripted("").await;
    let first = rig.feishu.say(Say::text("from yesterday").ago(20 * HOUR));
    let notice = rig.after(&first, "Messages that came late: 1").await;
    rig.feishu.tap(&notice, "Discard").await;
    rig.updated(&notice, "Discarded").await;
    rig.drained().await;

    // No time has really passed, so a shorter freshness stands in for the sleep.
    rig.kill().await;
    rig.configure("delivery.freshness = '1m'");
    let ago = |seconds| Duration::from_secs(seconds);
    let redelivered = rig.feishu.say(Say::text("run the migration").ago(ago(100)));
    rig.feishu.say(Say::text("wait, not yet").ago(ago(90)).missed());
    rig.start().await;
    rig.feishu.redeliver(&redelivered);
    let notice = rig.after(&redelivered, "Messages that came late: 2").await;
    assert!(notice.text().contains("1. run the migration"), "{}", notice.text());
    assert!(notice.text().contains("2. wait, not yet"));
    rig.drained().await;

    rig.restart().await;
    assert_eq!(rig.prompts(), [""; 0]);
    rig.feishu.tap(&notice, "Run").await;
    rig.feishu.tap(&notice, "Run").await;
    rig.after(&notice.id, "echo: wait, not yet").await;
    rig.drained().await;
    assert_eq!(rig.prompts(), ["run the migration", "wait, not yet"]);
    rig.finish();
}

#[tokio::test]
async fn f12_a_bad_token_is_replaced() {
    let rig = Rig::scripted("").await;
    rig.ask("one", "echo: one").await;
    rig.drained().await;
    let tokens = rig.feishu.count(CallKind::Token);
    rig.feishu.revoke_tokens();
    rig.ask("two", "echo: two").await;
    rig.drained().await;
    assert_eq!((rig.feishu.count(CallKind::Token), rig.count("echo: two")), (tokens + 1, 1));
    rig.finish();
}

#[tokio::test]
async fn f13_idling_costs_no_calls_and_a_spent_allowance_makes_no_storm() {
    let options = Options { ping_interval_secs: 1, ..Options::default() };
    let mut rig = Rig::against(Feishu::with(options).unwrap());
    rig.add_scripted();
    rig.configure("delivery = { retry_after = '1ms', rest = '1ms' }");
    rig.start().await;
    rig.ask("one", "echo: one").await;
    rig.drained().await;
    let calls = rig.feishu.calls().len();
    rig.feishu.wait_pings(rig.feishu.pings() + 4).await;
    assert_eq!(rig.feishu.calls().len(), calls);
    let counted = [CallKind::Send, CallKind::Patch, CallKind::List].map(|it| rig.feishu.count(it));
    assert_eq!(rig.report().await["bridge"]["calls_this_month"], counted.iter().sum::<usize>());

    rig.feishu.set_allowance(Some(0));
    rig.feishu.say("two");
    rig.wait_log("allowance is spent").await;
    rig.prompted("two").await;
    rig.feishu.wait_pings(rig.feishu.pings() + 3).await;
    assert_eq!(rig.feishu.calls().len(), calls + 1);
    assert!(rig.run(&["status"]).await.stdout.contains("allowance is spent"));

    rig.feishu.set_allowance(None);
    rig.restart().await;
    rig.drained().await;
    assert_eq!(rig.count("echo: two"), 1);
    rig.finish();
}

#[tokio::test]
async fn a_hanging_request_holds_up_neither_the_start_nor_another_chat() {
    let mut rig =
        Rig::scripted(&format!("access.allowed_open_ids = {:?}", [USER, OTHER_USER])).await;
    let hang = rig.feishu.inject(Fault::hang().in_chat(CHAT));
    rig.feishu.say("first");
    hang.wait_hits(1).await;
    rig.feishu.say("/help");
    rig.feishu.wait_all_acknowledged().await;
    eventually("the task to end", async || {
        let trail = rig.run(&["audit", "list"]).await.stdout;
        trail.contains(" done ").then_some(())
    })
    .await;
    rig.restart().await;
    rig.ask(Say::text("other").by(OTHER_USER), "echo: other").await;
    assert!(rig.feishu.sent().iter().all(|sent| sent.chat != CHAT));

    rig.feishu.say("second");
    hang.clear();
    rig.drained().await;
    let sent = rig.feishu.sent();
    let place = |text| sent.iter().position(|sent| sent.text().contains(text)).unwrap();
    assert!(place("echo: first").max(place("larkrein help")) < place("echo: second"));
    rig.finish();
}
