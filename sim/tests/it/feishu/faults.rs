//! Injected failures.

use larkrein_sim::feishu::{CHAT, CallKind, Fault, GROUP};

use super::client::{answer, markdown, start, text};

#[tokio::test]
async fn each_code_comes_with_its_http_status() {
    let (feishu, bot) = start().await;
    for (fault, status, body) in [
        (Fault::code(99_991_400), 429, "99991400"),
        (Fault::code(99_991_403), 429, "99991403"),
        (Fault::code(230020), 400, "230020"),
        (Fault::code(2200), 500, "2200"),
        (Fault::card_locked(), 400, "card action is lock"),
        (Fault::card_rejected(), 400, "element exceeds the limit"),
        (Fault::http(502), 502, "<html>"),
    ] {
        feishu.inject(fault.once());
        let response = bot.sending(CHAT, text("x")).send().await.unwrap();
        assert_eq!(response.status(), status);
        assert_eq!(response.headers().contains_key("x-ogw-ratelimit-reset"), body == "99991400");
        assert!(response.text().await.unwrap().contains(body));
    }
    assert_eq!((feishu.sent().len(), feishu.violations().len()), (0, 0));
}

#[tokio::test]
async fn a_fault_hits_only_the_calls_it_names() {
    let (feishu, bot) = start().await;
    let fault =
        feishu.inject(Fault::code(230002).on(CallKind::Send).in_chat(GROUP).after(1).times(2));
    let mut codes = Vec::new();
    for chat in [GROUP, CHAT, GROUP, GROUP, GROUP] {
        codes.push(answer(bot.sending(chat, text("x"))).await["code"].take());
    }
    assert_eq!(codes, [0, 0, 230002, 230002, 0]);
    assert_eq!(fault.hits(), 2);

    feishu.inject(Fault::code(1));
    bot.socket_url(&feishu).await;
    feishu.inject(Fault::code(1_000_040_343).on(CallKind::Discovery));
    assert_eq!(bot.discover(feishu.app_id(), feishu.app_secret()).await["code"], 1_000_040_343);
    feishu.clear_faults();
    assert_eq!(bot.get("bot/v3/info").await["code"], 0);
}

#[tokio::test]
async fn a_broken_connection_may_or_may_not_have_applied_the_call() {
    for (fault, applied) in [(Fault::reset(), 0), (Fault::hang(), 0), (Fault::unanswered(), 1)] {
        let (feishu, bot) = start().await;
        let fault = feishu.inject(fault);
        let call = async { bot.sending(CHAT, text("x")).send().await?.bytes().await };
        let clear = async {
            fault.wait_hits(1).await;
            fault.clear();
        };
        assert!(tokio::join!(call, clear).0.is_err());
        assert_eq!(feishu.sent().len(), applied);
    }
}

#[tokio::test]
async fn a_held_patch_lands_late_even_after_its_client_gave_up() {
    let (feishu, bot) = start().await;
    let id = bot.send_card(markdown("started")).await;
    let held = feishu.inject(Fault::hold().once());
    tokio::select! {
        answer = bot.patch(&id, markdown("working")) => panic!("answered: {answer}"),
        () = held.wait_hits(1) => {}
    }
    bot.patch(&id, markdown("done")).await;
    held.clear();
    assert_eq!(feishu.wait_text("working").await.history(), ["started", "done", "working"]);
}

#[tokio::test]
async fn a_held_answer_comes_after_its_message_shows() {
    let (feishu, bot) = start().await;
    let held = feishu.inject(Fault::hold_answer());
    let call = tokio::spawn(answer(bot.sending(CHAT, text("early"))));
    let message = feishu.wait_text("early").await;
    assert!(!call.is_finished());
    held.clear();
    assert_eq!(call.await.unwrap()["data"]["message_id"], message.id);
}

#[tokio::test]
async fn offline_no_connection_is_made() {
    let (feishu, bot) = start().await;
    feishu.go_offline();
    // The first try may still meet the pooled connection.
    bot.sending(CHAT, text("x")).send().await.unwrap_err();
    assert!(bot.sending(CHAT, text("x")).send().await.unwrap_err().is_connect());
    feishu.come_online();
    assert_eq!(answer(bot.sending(CHAT, text("x"))).await["code"], 0);
    bot.connect(&feishu).await.expect_quiet().await;
}
