//! The long connection: what it delivers, when it does so again, and what it holds against a client.

use std::time::Duration;

use futures_util::SinkExt;
use larkrein_sim::feishu::{BOT, Fault, Frame, GROUP, OTHER_USER, Options, Say};
use serde_json::json;
use tokio_tungstenite::tungstenite::Error;

use super::client::{assert_shaped_like_vector, dial, start, start_with};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test]
async fn events_have_the_recorded_shapes() {
    let (feishu, bot) = start().await;
    let mut socket = bot.connect(&feishu).await;
    let text = Say::text("看看 @_user_2").in_group(GROUP);
    let root = feishu.say(text.mentioning_bot().mentioning(OTHER_USER, "Bob"));
    let (event, _) = socket.event().await;
    assert_shaped_like_vector(&event, 0);
    assert_eq!(event["event"]["message"]["mentions"][0]["id"]["open_id"], BOT);
    assert_eq!(feishu.message(&root).text(), "@larkrein 看看 @Bob");

    let first = feishu.say(Say::text("a").in_topic(&root));
    socket.event().await;
    feishu.say(Say::text("继续").quoting(&first));
    let (event, frame) = socket.event().await;
    assert_shaped_like_vector(&event, 1);
    assert_eq!(frame.header("sum"), Some("3"));
    let message = &event["event"]["message"];
    assert_eq!((&message["parent_id"], &message["chat_id"]), (&json!(root), &json!(GROUP)));

    feishu.recall(&first);
    assert_shaped_like_vector(&socket.event().await.0, 2);
}

#[tokio::test]
async fn a_socket_counts_from_the_moment_that_its_client_knows_of_it() {
    let (feishu, bot) = start().await;
    for made in 1..=200 {
        let _socket = bot.connect(&feishu).await;
        assert_eq!((feishu.connections_made(), feishu.connections()), (made, 1));
        feishu.drop_sockets();
    }
}

#[tokio::test]
async fn an_event_without_a_good_ack_comes_four_more_times() {
    let (feishu, bot) = start().await;
    let id = feishu.say("written while offline");
    let mut socket = bot.connect(&feishu).await;
    for gap in [15, 300, 3600, 21_600] {
        feishu.advance((gap - 1) * SECOND);
        socket.expect_quiet().await;
        feishu.advance(SECOND);
        let (_, frame) = socket.event().await;
        socket.ack(frame, json!({ "code": 500 })).await;
        assert_eq!(feishu.wait_ack(&id).await, 500);
    }
    feishu.advance(1_000_000 * SECOND);
    socket.expect_quiet().await;
    assert_eq!(feishu.redeliver_unacknowledged(), 1);
    let (_, frame) = socket.event().await;
    socket.ack(frame, json!({ "code": 200 })).await;
    feishu.wait_all_acknowledged().await;
    assert_eq!(feishu.violations(), [""; 0]);
}

#[tokio::test]
async fn a_late_ack_does_not_count_and_a_duplicate_has_a_new_event_id() {
    let (feishu, bot) = start().await;
    let mut socket = bot.connect(&feishu).await;
    let id = feishu.say("hi");
    let (first, frame) = socket.event().await;
    feishu.advance(4 * SECOND);
    socket.ack(frame, json!({ "code": 200 })).await;
    feishu.wait_ack(&id).await;
    assert_eq!(feishu.unacknowledged(), 1);

    feishu.redeliver(&id);
    let (second, frame) = socket.event().await;
    assert_ne!(first["header"]["event_id"], second["header"]["event_id"]);
    assert_eq!(first["event"], second["event"]);
    socket.ack(frame, json!({ "code": 200, "data": null })).await;
    feishu.wait_all_acknowledged().await;
    feishu.say(Say::text("only in the history").missed());
    feishu.advance(1000 * SECOND);
    socket.expect_quiet().await;
}

#[tokio::test]
async fn in_real_time_the_timetable_runs_by_itself() {
    let (feishu, bot) = start_with(Options { real_time: true, ..Options::default() }).await;
    let mut socket = bot.connect(&feishu).await;
    feishu.say("hi");
    let (first, _) = socket.event().await;
    feishu.advance(Duration::from_millis(14_800));
    assert_eq!(socket.event().await.0, first);
}

#[tokio::test]
async fn each_broken_ack_is_a_violation() {
    let (feishu, bot) = start().await;
    let mut socket = bot.connect(&feishu).await;
    type Spoil = fn(&mut Frame);
    let cases: [(Spoil, _, _); 6] = [
        (|_| {}, json!({ "code": 0 }), "code is 0"),
        (|_| {}, json!({ "code": 200, "data": [1] }), "base64"),
        (|_| {}, json!({ "code": 200, "data": "e30" }), "base64"),
        (|ack| ack.seq_id = 0, json!({ "code": 200 }), "fields"),
        (|ack| ack.service = 1, json!({ "code": 200 }), "service_id"),
        (|ack| ack.headers.retain(|h| h.0 != "instance_id"), json!({ "code": 200 }), "instance_id"),
    ];
    for (index, (spoil, payload, expected)) in cases.into_iter().enumerate() {
        feishu.say("hi");
        let (_, mut frame) = socket.event().await;
        spoil(&mut frame);
        socket.ack(frame, payload).await;
        socket.expect_quiet().await;
        assert!(feishu.violations()[index].contains(expected), "{:?}", feishu.violations());
    }
    socket.0.send("ping".into()).await.unwrap();
    socket.expect_quiet().await;
    assert_eq!(feishu.violations()[6..], ["socket: a text message was sent"]);
    assert_eq!(feishu.unacknowledged(), 6);
}

#[tokio::test]
async fn discovery_and_the_upgrade_refuse_as_feishu_does() {
    let (feishu, bot) = start().await;
    for (id, secret, code) in [
        (feishu.app_id(), "", 1_000_040_344),
        (feishu.app_id(), "wrong", 1_000_040_345),
        ("nonsense", "x", 1_000_040_346),
    ] {
        assert_eq!(bot.discover(id, secret).await["code"], code);
    }
    let status = async |url| match dial(url).await {
        Err(Error::Http(response)) => Some(response.headers()["handshake-status"].clone()),
        _ => None,
    };
    let url = bot.socket_url(&feishu).await;
    feishu.inject(Fault::handshake(403, None).once());
    assert_eq!(status(&url).await.unwrap(), "403");
    assert_eq!(status(&url).await, None);
    assert_eq!(status(&url).await.unwrap(), "514");
    assert_eq!(feishu.violations(), ["socket: a ticket is unknown or was used before"]);
}

#[tokio::test]
async fn a_silent_socket_stays_open_and_a_dropped_one_closes() {
    let (feishu, bot) = start().await;
    let mut silent = bot.connect(&feishu).await;
    feishu.silence_sockets();
    silent.ping().await;
    let mut live = bot.connect(&feishu).await;
    assert_eq!(bot.get("event/v1/connection").await["data"]["online_instance_cnt"], 1);
    live.expect_quiet().await;
    feishu.drop_sockets();
    assert_eq!(live.frame().await, None);
    assert!(tokio::time::timeout(Duration::ZERO, silent.frame()).await.is_err());
    feishu.go_offline();
    assert_eq!(silent.frame().await, None);
}

#[tokio::test]
async fn without_the_group_scope_only_mentions_arrive() {
    let (feishu, bot) = start().await;
    let mut socket = bot.connect(&feishu).await;
    feishu.set_scope("im:message.group_msg", false);
    feishu.say(Say::text("chatter").in_group(GROUP));
    let mention = feishu.say(Say::text("help").in_group(GROUP).mentioning_bot());
    assert_eq!(socket.event().await.0["event"]["message"]["message_id"], mention);
    let list = format!("im/v1/messages?container_id_type=chat&container_id={GROUP}");
    assert_eq!(bot.get(&list).await["code"], 230027);
}

#[tokio::test]
async fn thousands_of_messages_are_each_delivered_and_answered() {
    let (feishu, bot) = start().await;
    let mut socket = bot.connect(&feishu).await;
    for number in 0..2000 {
        let id = feishu.say(format!("task {number}"));
        let (_, frame) = socket.event().await;
        socket.ack(frame, json!({ "code": 200 })).await;
        bot.send("text", json!({ "text": format!("done {number}") })).await;
        assert_eq!(feishu.wait_after(&id, |_| true).await.text(), format!("done {number}"));
    }
    feishu.wait_all_acknowledged().await;
    assert_eq!((feishu.spent(), feishu.violations()), (2000, vec![]));
}
