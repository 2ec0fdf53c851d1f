//! The urgent notice, and answers typed into the card.

use std::time::Duration;

use larkrein_sim::feishu::{CallKind, Fault, Message, USER};
use larkrein_sim::{ModelGate, ModelStep, dsh_steps};

use crate::phone::api_key;
use crate::rig::Rig;
use crate::rig_agents::DSH;

const STREAMING: &str = "[cards]\nstreaming = true\nthrottle = '200ms'";

fn streams(card: &Message) -> bool {
    card.json()["config"]["streaming_mode"] == true
}

#[tokio::test]
async fn a_waiting_approval_buzzes_its_owner_once_even_if_its_card_was_late() {
    let rig = Rig::scripted("cards.buzz_after = '1s'").await;
    let buzzed = async |asked: &str| rig.feishu.wait_after(asked, |it| !it.urgent.is_empty()).await;
    let asked = rig.feishu.say("!run true\n!say ran");
    let first = buzzed(&asked).await;
    rig.feishu.tap(&first, "Allow").await;
    rig.titled(&asked, "Done").await;
    rig.after(&first.id, "ran").await;

    // Three retries take longer than `buzz_after`.
    rig.feishu.inject(Fault::http(503).on(CallKind::Send).after(1).times(3));
    let second = buzzed(&rig.feishu.say("!run true")).await;
    assert!(second.button("Allow").is_some());
    for card in [first, second] {
        assert_eq!(rig.feishu.message(&card.id).urgent, [USER]);
    }
    assert_eq!(rig.feishu.count(CallKind::Urgent), 2);
    rig.finish();
}

#[tokio::test]
async fn an_answer_is_typed_into_the_card_past_feishus_ten_minutes_and_then_sent_anew() {
    let rig = Rig::scripted(STREAMING).await;
    let key = api_key();
    let (head, tail) = key.split_at(10);
    let script = format!(
        "!say first {head}\n!wait a\n!say {tail} two \n!wait b\n!say three \n!wait c\n!say four"
    );
    let card = rig.ask(script, "first").await;
    assert!(card.card_id.is_some() && streams(&card));
    rig.put("a", "");
    rig.updated(&card, "] two").await;
    assert!(rig.feishu.count(CallKind::CardText) > 0);

    rig.feishu.advance(Duration::from_mins(11));
    rig.put("b", "");
    rig.updated(&card, "two three").await;
    rig.put("c", "");
    assert!(rig.after(&card.id, "two three four").await.card_id.is_none());
    let done = rig.updated(&card, "Done").await;
    assert!(!streams(&done) && !done.text().contains("three"));
    assert!(done.history().iter().all(|shown| !shown.contains(head)));
    assert_eq!(rig.feishu.sent().len(), 2);
    rig.finish();
}

#[tokio::test]
async fn a_streaming_card_ends_after_a_crash_and_is_an_ordinary_one_without_the_scope() {
    let mut rig = Rig::scripted(STREAMING).await;
    let card = rig.ask("!say typing on \n!wait", "typing on").await;
    rig.restart().await;
    let ended = rig.updated(&card, "Interrupted").await;
    assert!(!streams(&ended));
    rig.feishu.tap(&ended, "Run again").await;
    let again = rig.after(&card.id, "typing on").await;
    rig.feishu.tap(&again, "Stop").await;
    assert!(!streams(&*rig.updated(&again, "Stopped").await));

    rig.feishu.set_scope("cardkit:card:write", false);
    let card = rig.ask("!say plainly typed \n!wait go", "plainly typed").await;
    assert!(card.card_id.is_none());
    rig.put("go", "");
    rig.updated(&card, "Done").await;
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_streaming_card_follows_dsh_across_a_restart() {
    let (mut rig, dsh) = Rig::dsh(DSH, STREAMING).await;
    let gate = ModelGate::default();
    let answer = ModelStep::say_in_chunks(["All ", "is ", "well."]);
    dsh.model.script("work", [dsh_steps::write("a.txt", "one"), ModelStep::hold(&gate), answer]);
    let card = rig.ask("work", "changing a file").await;
    assert!(streams(&card));
    rig.restart().await;
    gate.open();
    rig.after(&card.id, "All is well.").await;
    assert!(!streams(&*rig.updated(&card, "Done").await));
    assert_eq!(rig.feishu.sent().len(), 2);
    rig.finish();
}
