//! Constructed frames and events that Feishu's official SDKs also accept.

use larkrein_core::ports::{ChatEvent, Incoming, Piece, Place, Tap};
use larkrein_core::{Body, Timestamp};
use larkrein_sim::feishu::{BOT, USER};
use larkrein_transport_feishu::fuzzing;
use serde_json::Value;

use crate::rig::{message, shown};

pub(crate) fn sample(name: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../vectors/events.json")).unwrap()[name].take()
}

pub(crate) fn translate(event: &Value) -> Option<ChatEvent> {
    fuzzing::event(event.to_string().as_bytes(), BOT)
}

fn incoming(name: &str) -> Incoming {
    message(translate(&sample(name)).unwrap())
}

fn tap(name: &str) -> Tap {
    let Some(ChatEvent::Tap(tap)) = translate(&sample(name)) else { panic!("{name} is no tap") };
    tap
}

#[test]
fn frames_give_their_payload_whole() {
    let vectors: Value = serde_json::from_str(include_str!("../vectors/frames.json")).unwrap();
    for (name, event) in [
        ("event_whole", "message-text"),
        ("event_three_parts_out_of_order", "message-text"),
        ("card_callback", "card-button"),
        ("frame_type_card", "card-button"),
    ] {
        let frames = vectors[name]["received"].as_array().unwrap().iter();
        let frames: Vec<_> =
            frames.map(|hex| hex::decode(hex.as_str().unwrap()).unwrap()).collect();
        let payloads = fuzzing::payloads(frames.iter().map(Vec::as_slice));
        assert_eq!(payloads.len(), 1, "{name}");
        assert_eq!(serde_json::from_slice::<Value>(&payloads[0]).unwrap(), sample(event), "{name}");
    }
}

#[test]
fn a_private_text_arrives_as_typed() {
    let expected = Incoming {
        id: "om_x100b982d9e3eb996f559e633f4d194d".into(),
        place: Place { chat: "oc_992b18c0ecb73624b5d8fa802a6f4cec".into(), topic: None },
        in_group: Some(false),
        sender: USER.into(),
        sent_at: Timestamp::from_millis(1_790_000_000_000),
        mentions_bot: false,
        quotes: None,
        pieces: vec![Piece::Text("运行测试 and fix what fails 🙂\nsecond line".into())],
    };
    assert_eq!(incoming("message-text"), expected);
}

#[test]
fn each_type_of_message_gives_its_pieces() {
    for (name, mentions_bot, expected) in [
        ("message-group-mention", true, "review what @Bob pushed"),
        ("message-group-at-all", false, "@all standup in five"),
        ("message-merge-forward", false, "«forwarded»"),
        ("message-sticker", false, "«unreadable sticker»"),
        ("message-file", false, "«file_v3_00ab_252f10c8-3f52-e4ab-625e-608cdb52438g 构建 log.txt»"),
        ("message-video", false, "«file_v3_00ab_62c66a7a-ca0d-29c1-1538-2396a1256acg repro.mp4»"),
        (
            "message-post-v2",
            false,
            "1. build\n2. **test**\n«img_v3_02ab_8e35c2cd-c75d-bee9-58e2-112f2dfa312g»",
        ),
        (
            "message-post",
            true,
            "Bug report\nsee this old[issue 7](https://example.com/issue/7)\
             «img_v3_02ab_148de9c5-f645-3946-43bb-ab71fc4c8a1g»\
             «file_v3_00ab_4c94485e-3bfc-fb04-e0d2-8e38a1ea5c6g »\
             :SMILE:\n---\n```rust\nfn main() {\n    println!(\"<hi>\");\n}\n```",
        ),
    ] {
        let message = incoming(name);
        assert_eq!((shown(&message.pieces), message.mentions_bot), (expected.into(), mentions_bot));
    }
}

#[test]
fn a_quote_is_not_a_topic_and_a_topic_is_not_a_quote() {
    let reply = incoming("message-reply");
    assert_eq!(reply.quotes, Some("om_x100b96035b84af73809b5815b1041ef".into()));
    assert_eq!(reply.place.topic, None);
    let threaded = incoming("message-thread");
    assert_eq!(threaded.quotes, None);
    assert_eq!(threaded.place.topic, Some("omt_e3b98a4da31a127d".into()));
}

#[test]
fn taps_give_their_action_and_filled_fields() {
    let expected = Tap {
        message: "om_x100b96035b84af73809b5815b1041ef".into(),
        user: USER.into(),
        action: "allow".into(),
        form: [].into(),
    };
    assert_eq!(tap("card-button"), expected);
    assert_eq!(tap("card-form-no-value"), Tap { action: "submit_q_3".into(), ..expected.clone() });
    let fields: [(_, &[_]); 4] = [
        ("model", &["fast"]),
        ("reason", &["line one\nline two"]),
        ("remember", &["true"]),
        ("targets", &["api", "web"]),
    ];
    let form =
        fields.map(|(name, all)| (name.into(), all.iter().map(|&v| Body::from(v)).collect()));
    assert_eq!(tap("card-form"), Tap { action: "answer".into(), form: form.into(), ..expected });
}

#[test]
fn a_recall_names_its_message() {
    let id = incoming("message-text").id;
    assert_eq!(translate(&sample("recalled")), Some(ChatEvent::Recalled(id)));
}

#[test]
fn other_events_bots_and_emptied_messages_give_nothing() {
    assert_eq!(translate(&sample("message-read")), None);
    for (pointer, value) in [
        ("/event/sender/sender_type", "bot".into()),
        ("/event/sender/sender_id/open_id", Value::Null),
        ("/event/message/message_id", "".into()),
        ("/event/message/content", "".into()),
    ] {
        let mut event = sample("message-text");
        *event.pointer_mut(pointer).unwrap() = value;
        assert_eq!(translate(&event), None, "{pointer}");
    }
}
