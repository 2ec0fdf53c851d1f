//! The token, and what each failure of a call turns into.

use std::time::Duration;

use futures_util::future::join_all;
use larkrein_core::Timestamp;
use larkrein_core::ports::ChatError::*;
use larkrein_core::ports::{Chat, ChatError, MediaKind, StreamWrite};
use larkrein_sim::feishu::{CallKind, Fault, Options, Say, USER};

use crate::calls::attached;
use crate::rig::{PNG, Rig, card, card_json, private_chat, text};

#[tokio::test]
async fn each_code_gets_its_class_after_one_attempt() {
    let rig = Rig::new();
    type Class = fn(i64) -> ChatError;
    let classes: [(&[i64], Class); 10] = [
        (&[230020, 11232, 11233, 232096, 234019, 200810, 300317], |_| Busy(None)),
        (&[230049, 1500, 2200, 5000, 55001, 300120], |_| Ambiguous),
        (&[230099, 11246, 230025, 230001, 200570, 200860, 300305, 300301], CardRejected),
        (&[230028, 230022], ContentBlocked),
        (&[230011, 230110, 230031, 230019, 230050, 230111, 99992354, 230071, 200740], TargetGone),
        (&[200850, 200510, 300309], |_| StreamClosed),
        (&[99991403], |_| AllowanceSpent),
        (&[99991672, 230027, 230006, 234007, 99991401, 99991662, 99991673], Misconfigured),
        (&[234006, 234037, 234039], |_| TooLarge),
        (&[230002, 230013, 230053, 232009, 99992361, 99992402, 9499, 234010, 424242], Permanent),
    ];
    for (codes, class) in classes {
        for &code in codes {
            rig.sim.inject(Fault::code(code).once());
            assert_eq!(rig.chat.send(&card("hi")).await, Err(class(code)), "{code}");
        }
    }
}

#[tokio::test]
async fn a_failure_is_read_in_its_context() {
    let rig = Rig::new();
    for (fault, message, expected) in [
        (Fault::card_locked(), card("hi"), Busy(None)),
        (Fault::card_rejected(), card("hi"), CardRejected(230099)),
        (Fault::code(230001), text("hi"), Permanent(230001)),
        (Fault::http(429), text("hi"), Busy(None)),
        (Fault::http(502), text("hi"), Ambiguous),
        (Fault::http(200), text("hi"), Ambiguous),
        (Fault::reset(), text("hi"), Ambiguous),
    ] {
        rig.sim.inject(fault.clone().once());
        assert_eq!(rig.chat.send(&message).await, Err(expected), "{fault:?}");
    }
    rig.sim.inject(Fault::code(99991400).once());
    assert!(matches!(rig.chat.send(&text("hi")).await, Err(Busy(Some(_)))));
}

#[tokio::test]
async fn an_unanswered_send_is_ambiguous_and_safe_to_repeat() {
    let rig = Rig::new();
    let message = text("once");
    rig.sim.inject(Fault::unanswered().once());
    assert_eq!(rig.chat.send(&message).await, Err(Ambiguous));
    assert_eq!(rig.sim.sent().len(), 1);
    assert_eq!(rig.chat.send(&message).await.unwrap().as_str(), rig.sim.sent()[0].id);
}

#[tokio::test]
async fn a_hanging_call_holds_up_no_other_and_ends_at_its_deadline() {
    for (kind, expected) in [(CallKind::Send, Ambiguous), (CallKind::Token, Offline)] {
        let rig = Rig::new();
        let hang = rig.sim.inject(Fault::hang().on(kind).once());
        let chat = rig.chat.clone();
        let hanging = tokio::spawn(async move { chat.send(&text("slow")).await });
        hang.wait_hits(1).await;
        if kind == CallKind::Send {
            rig.chat.send(&text("quick")).await.unwrap();
        }
        tokio::time::pause();
        let paused = tokio::time::Instant::now();
        assert_eq!(hanging.await.unwrap(), Err(expected));
        assert!(paused.elapsed() < Duration::from_secs(16));
        tokio::time::resume();
    }
}

#[tokio::test]
async fn a_closed_port_is_offline_until_it_opens() {
    let rig = Rig::new();
    rig.sim.go_offline();
    assert_eq!(rig.chat.send(&text("no token yet")).await, Err(Offline));
    rig.sim.come_online();
    rig.chat.send(&text("online")).await.unwrap();
    rig.sim.go_offline();
    // The kept connection may be written to before its end is noticed.
    assert!(matches!(rig.chat.send(&text("kept")).await, Err(Offline | Ambiguous)));
    assert_eq!(rig.chat.send(&text("fresh")).await, Err(Offline));
}

#[tokio::test]
async fn every_call_survives_a_token_gone_bad() {
    let rig = Rig::new();
    let (asked, attachment) = attached(&rig, Say::image(PNG)).await;
    let (message, json) = (card("hi"), card_json("answer", "hi", true));
    let chat = || {
        rig.sim.revoke_tokens();
        &rig.chat
    };
    let id = chat().send(&message).await.unwrap();
    chat().update(&id, &card_json(&message.key.mark(), "new", false)).await.unwrap();
    chat().buzz(&id, &USER.into()).await.unwrap();
    chat().find(&message, Timestamp::default()).await.unwrap().unwrap();
    chat().history(&private_chat(), Timestamp::default(), None).await.unwrap();
    chat().fetch(&id).await.unwrap();
    assert_eq!(&*chat().download(&asked, &attachment, PNG.len()).await.unwrap(), PNG);
    chat().upload(MediaKind::Image, "a.png", PNG.to_vec().into()).await.unwrap();
    let stream = chat().open_stream(&json).await.unwrap();
    chat().write_stream(&stream, 1, &StreamWrite::Card(json)).await.unwrap();
    assert_eq!(rig.sim.count(CallKind::Token), 11);
}

#[tokio::test]
async fn a_token_is_replaced_only_once_for_a_call() {
    let rig = Rig::new();
    rig.sim.inject(Fault::code(99991663));
    assert_eq!(rig.chat.send(&text("hi")).await, Err(Busy(None)));
    assert_eq!(rig.sim.count(CallKind::Send), 2);
}

#[tokio::test]
async fn calls_made_together_share_one_request_for_a_token() {
    let rig = Rig::new();
    for round in 1..=2 {
        let messages: Vec<_> = (0..8).map(|_| text("hi")).collect();
        let sent = join_all(messages.iter().map(|message| rig.chat.send(message))).await;
        assert!(sent.iter().all(Result::is_ok));
        assert_eq!(rig.sim.count(CallKind::Token), round);
        rig.sim.revoke_tokens();
    }
}

#[tokio::test]
async fn without_a_token_the_call_is_known_not_to_be_applied() {
    let rig = Rig::new();
    for (fault, expected) in [(Fault::http(502), Busy(None)), (Fault::reset(), Offline)] {
        rig.sim.inject(fault.on(CallKind::Token).once());
        assert_eq!(rig.chat.send(&text("hi")).await, Err(expected));
    }
    assert_eq!(rig.sim.count(CallKind::Send), 0);

    let rig = Rig::with(Options::default(), |settings| settings.app_secret = "wrong".into());
    assert_eq!(rig.chat.send(&text("hi")).await, Err(Misconfigured(10014)));
}
