//! The long connection: acknowledgements, order, and coming back.

use std::time::Duration;

use larkrein_core::ports::{Ack, Chat, ChatEvent, ChatLink, Content, Toast};
use larkrein_sim::feishu::{CallKind, Fault, GROUP, Options, Say};
use larkrein_transport_feishu::{Settings, Timing};
use serde_json::json;
use tokio::time::Instant;

use crate::rig::{Rig, card_json, message, outgoing, shown, soon};
use crate::vectors::sample;

#[tokio::test]
async fn an_event_is_acknowledged_when_and_as_the_inlet_says() {
    let rig = Rig::new();
    let mut ears = rig.connect().await;
    let (slow, failing) = (rig.sim.say("slow"), rig.sim.say("failing"));
    let ((_, answer_slow), (_, answer_failing)) = (ears.event().await, ears.event().await);

    answer_failing.send(Ack::Failed).unwrap();
    assert_eq!(rig.sim.wait_ack(&failing).await, 500);
    assert_eq!(rig.sim.unacknowledged(), 2);
    answer_slow.send(Ack::Done).unwrap();
    assert_eq!(rig.sim.wait_ack(&slow).await, 200);

    rig.sim.advance(Duration::from_secs(20));
    assert_eq!(ears.message().await.id.as_str(), failing);
    rig.sim.wait_all_acknowledged().await;
    assert_eq!(rig.sim.spent() + rig.sim.count(CallKind::Token), 0);
}

#[tokio::test]
async fn a_flood_keeps_its_order_and_waits_for_the_inlet() {
    let rig = Rig::new();
    let mut ears = rig.connect().await;
    let ids: Vec<_> = (0..300).map(|n| rig.sim.say(format!("第 {n} 条"))).collect();
    let mut waiting = Vec::new();
    for _ in 0..256 {
        waiting.push(ears.event().await);
    }
    // Time enough for two pings to go unanswered, which is not the server's fault here.
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(200)).await;
    tokio::time::resume();
    assert!(ears.events.is_empty() && ears.links.is_empty());

    let mut received = Vec::new();
    for (event, answer) in waiting {
        answer.send(Ack::Done).unwrap();
        received.push(message(event).id.to_string());
    }
    while received.len() < ids.len() {
        received.push(ears.message().await.id.to_string());
    }
    assert_eq!(received, ids);
    rig.sim.wait_all_acknowledged().await;
}

#[tokio::test]
async fn useless_events_are_acknowledged_without_the_inlet() {
    let rig = Rig::new();
    let ears = rig.connect().await;
    let mut from_bot = sample("message-text");
    from_bot["event"]["sender"]["sender_type"] = "bot".into();
    for payload in ["{not json".into(), sample("message-read").to_string(), from_bot.to_string()] {
        assert_eq!(rig.sim.wait_ack(&rig.sim.push_event(&payload)).await, 200);
    }
    assert!(ears.events.is_empty());
}

#[tokio::test]
async fn a_tap_is_answered_with_a_toast_and_a_card_in_either_type_of_frame() {
    for card_frames in [false, true] {
        let rig = Rig::with(Options { card_frames, ..Options::default() }, |_| {});
        let mut ears = rig.connect().await;
        let card = json!({"schema": "2.0", "config": {"update_multi": true}, "body": {"elements": [{
            "tag": "button",
            "text": {"tag": "plain_text", "content": "Allow"},
            "behaviors": [{"type": "callback", "value": {"a": "allow 7"}}],
        }]}});
        let id = rig.chat.send(&outgoing(Content::Card(card.to_string().into()))).await.unwrap();
        let tapped = rig.sim.tap(&rig.sim.message(id.as_str()), "Allow");

        let (ChatEvent::Tap(tap), answer) = ears.event().await else { panic!("not a tap") };
        assert_eq!((&tap.message, tap.action.as_str()), (&id, "allow 7"));
        let toast = Some(Toast { success: true, text: "已允许".into() });
        answer.send(Ack::Tapped { toast, card: Some(card_json("x", "Allowed", false)) }).unwrap();
        assert_eq!(tapped.await.toast.unwrap().text, "已允许");
        assert_eq!(rig.sim.message(id.as_str()).text(), "Allowed");
    }
}

#[tokio::test]
async fn only_a_group_waits_for_the_bots_id_and_it_keeps_its_order() {
    let rig = Rig::new();
    let mut ears = rig.connect().await;
    let lookup = rig.sim.inject(Fault::hold().on(CallKind::BotInfo));
    let first = rig.sim.say(Say::text("first").in_group(GROUP).mentioning_bot());
    rig.sim.say(Say::text("second").in_group(GROUP));
    rig.sim.recall(&first);
    rig.sim.say(Say::text("private").mentioning_bot());

    assert_eq!(shown(&ears.message().await.pieces), "private");
    lookup.clear();
    let mentioned = ears.message().await;
    assert_eq!((shown(&mentioned.pieces), mentioned.mentions_bot), ("first".into(), true));
    assert_eq!(shown(&ears.message().await.pieces), "second");
    assert_eq!(ears.event().await.0, ChatEvent::Recalled(first.into()));

    rig.sim.say(Say::text("later").in_group(GROUP).mentioning_bot());
    assert!(ears.message().await.mentions_bot);
    assert_eq!(rig.sim.spent(), 1);
}

#[tokio::test]
async fn a_mention_comes_again_if_the_bots_id_cannot_be_had() {
    let rig = Rig::new();
    let mut ears = rig.connect().await;
    rig.sim.inject(Fault::http(502).on(CallKind::BotInfo).once());
    let id = rig.sim.say(Say::text("hello").in_group(GROUP).mentioning_bot());
    assert_eq!(rig.sim.wait_ack(&id).await, 500);
    rig.sim.redeliver(&id);
    assert!(ears.message().await.mentions_bot);
}

#[tokio::test]
async fn a_dropped_socket_is_replaced_and_owes_the_new_one_nothing() {
    let rig = Rig::new();
    let mut ears = rig.connect().await;
    let id = rig.sim.say("in flight");
    let (_, answer) = ears.event().await;
    rig.sim.drop_sockets();
    ears.down().await;
    ears.until_up().await;
    assert!(answer.is_closed());

    rig.sim.wait_connection(2).await;
    rig.sim.redeliver(&id);
    assert_eq!(ears.message().await.id.as_str(), id);
    assert_eq!(rig.sim.wait_ack(&id).await, 200);
    assert_eq!(rig.sim.count(CallKind::Discovery), 2);
}

#[tokio::test]
async fn a_silent_socket_is_replaced_twenty_seconds_after_a_ping() {
    let rig = Rig::with(Options::default(), |settings| settings.timing = Timing::default());
    let before_first_ping = Instant::now();
    let mut ears = rig.connect().await;
    rig.sim.wait_pings(1).await;
    rig.sim.say("follows the pong");
    ears.message().await;
    rig.sim.wait_all_acknowledged().await;
    rig.sim.silence_sockets();

    tokio::time::pause();
    let silenced = Instant::now();
    assert_eq!(ears.down().await, "Feishu did not answer a ping");
    assert!(before_first_ping.elapsed() >= Duration::from_secs(90 + 20));
    assert!(silenced.elapsed() < Duration::from_secs(90 + 21));
    tokio::time::resume();

    ears.until_up().await;
    rig.sim.wait_connection(2).await;
    rig.sim.say("heard");
    assert_eq!(shown(&ears.message().await.pieces), "heard");
}

#[tokio::test]
async fn pings_follow_the_servers_interval_and_cost_no_calls() {
    let rig = Rig::with(Options { ping_interval_secs: 1, ..Options::default() }, |_| {});
    let ears = rig.connect().await;
    rig.sim.wait_pings(3).await;
    assert!(ears.links.is_empty());
    assert_eq!(rig.sim.spent() + rig.sim.count(CallKind::Token), 0);
}

#[tokio::test]
async fn passing_trouble_is_retried_even_before_a_first_connection() {
    let discovery = |fault: Fault| fault.on(CallKind::Discovery);
    for (fault, reason) in [
        (discovery(Fault::code(1)), "busy"),
        (discovery(Fault::code(1_000_040_343)), "busy"),
        (discovery(Fault::code(1_000_040_350)), "too many connections"),
        (discovery(Fault::http(502)), "HTTP 502"),
        (discovery(Fault::reset()), "no answer"),
        (Fault::handshake(514, Some(1_000_040_350)), "too many connections"),
        (Fault::handshake(514, Some(7)), "status 514"),
        (Fault::reset().on(CallKind::Upgrade), ""),
    ] {
        let rig = Rig::new();
        rig.sim.inject(fault.times(2));
        let mut ears = rig.listen();
        let down = ears.down().await;
        assert!(down.contains(reason), "{down}");
        ears.until_up().await;
        assert_eq!(rig.sim.count(CallKind::Discovery), 3, "{down}");
    }
}

#[tokio::test]
async fn a_hanging_attempt_to_connect_is_given_up() {
    for kind in [CallKind::Discovery, CallKind::Upgrade] {
        let rig = Rig::new();
        let hang = rig.sim.inject(Fault::hang().on(kind).once());
        let mut ears = rig.listen();
        hang.wait_hits(1).await;
        tokio::time::pause();
        assert_eq!(ears.down().await, "no answer: timed out");
        tokio::time::resume();
        ears.until_up().await;
    }
}

#[tokio::test]
async fn the_link_returns_with_the_network() {
    let rig = Rig::new();
    let mut ears = rig.connect().await;
    rig.sim.go_offline();
    while !ears.down().await.starts_with("cannot connect") {}
    rig.sim.come_online();
    ears.until_up().await;
    rig.sim.wait_connection(2).await;
    rig.sim.say("back");
    assert_eq!(shown(&ears.message().await.pieces), "back");
}

#[tokio::test]
async fn a_refused_app_is_told_the_cause_and_the_fix() {
    let refusal = async |change: fn(&mut Settings), fault: Option<Fault>| {
        let rig = Rig::with(Options::default(), change);
        fault.map(|fault| rig.sim.inject(fault));
        soon(&mut rig.listen().task).await.unwrap().0
    };
    let wrong_brand = Fault::code(1_000_040_351).on(CallKind::Discovery);
    for (said, expected) in [
        (refusal(|s| s.app_secret = "wrong".into(), None).await, "id or secret is wrong; copy"),
        (refusal(|s| s.app_id = "my app".into(), None).await, "app id is malformed"),
        (refusal(|_| {}, Some(wrong_brand)).await, "set brand = \"lark\""),
        (refusal(|_| {}, Some(Fault::handshake(403, None))).await, "IP allowlist"),
    ] {
        assert!(said.contains(expected), "{said}");
    }
}

#[tokio::test]
async fn once_connected_even_a_refusal_is_retried() {
    let rig = Rig::new();
    let mut ears = rig.connect().await;
    rig.sim.inject(Fault::code(1_000_040_345).on(CallKind::Discovery).times(2));
    rig.sim.drop_sockets();
    ears.down().await;
    assert!(ears.down().await.contains("id or secret is wrong"));
    assert_eq!(ears.link().await, ChatLink::Up);
}

#[tokio::test]
async fn dropping_the_listener_closes_the_socket() {
    let rig = Rig::new();
    drop(rig.connect().await);
    rig.sim.wait_disconnected().await;
    assert_eq!(rig.sim.connections_made(), 1);
}
