//! History, quotes, forwarded conversations and finding a sent message again.

use larkrein_core::Timestamp;
use larkrein_core::ports::{Chat, ChatError, Content, Incoming, MediaKind, Outgoing, Place};
use larkrein_sim::feishu::{CallKind, Fault, GROUP, OTHER_USER, Say, USER};

use crate::rig::{PNG, Rig, card, card_json, outgoing, private_chat, shown, text};

const EPOCH: Timestamp = Timestamp::from_millis(0);
const NOON: u64 = 1_700_000_000_500;

async fn texts_since(rig: &Rig, place: &Place, millis: u64) -> Vec<String> {
    let (mut texts, mut page) = (Vec::new(), None);
    loop {
        let history = rig.chat.history(place, Timestamp::from_millis(millis), page.as_deref());
        let history = history.await.unwrap();
        texts.extend(history.messages.iter().map(|message| shown(&message.pieces)));
        page = history.next;
        if page.is_none() {
            return texts;
        }
    }
}

fn numbers(range: std::ops::Range<u64>) -> Vec<String> {
    range.map(|n| n.to_string()).collect()
}

fn topic_of(rig: &Rig, root: &str) -> Place {
    Place { chat: GROUP.into(), topic: rig.sim.message(root).thread.clone().map(Into::into) }
}

#[tokio::test]
async fn history_pages_through_what_people_wrote_since_a_millisecond() {
    let rig = Rig::new();
    for n in 0..70 {
        rig.sim.say(Say::text(&n.to_string()).at(NOON + n));
    }
    let taken_back = rig.sim.say(Say::text("taken back").at(NOON + 5_000));
    rig.sim.recall(&taken_back);
    rig.chat.send(&text("the bot's own")).await.unwrap();
    assert_eq!(texts_since(&rig, &private_chat(), NOON + 3).await, numbers(3..70));
    let end = rig.chat.history(&private_chat(), Timestamp::from_millis(NOON + 5_000), None).await;
    assert_eq!(end.unwrap().recalled, [taken_back.into()]);
    assert_eq!(rig.sim.count(CallKind::BotInfo), 0);
}

#[tokio::test]
async fn a_long_topic_costs_one_call_when_little_was_missed() {
    let rig = Rig::new();
    let root = rig.sim.say(Say::text("0").in_group(GROUP).starting_topic().at(NOON));
    for n in 1..130 {
        rig.sim.say(Say::text(&n.to_string()).in_topic(&root).at(NOON + n));
    }
    let topic = topic_of(&rig, &root);
    assert_eq!(texts_since(&rig, &topic, NOON + 120).await, numbers(120..130));
    assert_eq!(rig.sim.count(CallKind::List), 1);
    assert_eq!(texts_since(&rig, &topic, NOON + 10).await, numbers(10..130));
}

#[tokio::test]
async fn a_listed_message_reads_like_its_event() {
    let rig = Rig::new();
    let mut ears = rig.connect().await;
    let quoted = rig.sim.say(Say::text("earlier").in_group(GROUP).missed());
    let say = Say::captioned("look", [PNG]).mentioning_bot().mentioning(OTHER_USER, "Bob");
    rig.sim.say(say.quoting(&quoted));
    let event = ears.message().await;
    assert!(event.mentions_bot && event.quotes.is_some());
    let history = rig.chat.history(&event.place, EPOCH, None).await.unwrap();
    assert_eq!(history.messages[1], Incoming { in_group: None, ..event });
}

#[tokio::test]
async fn history_waits_out_a_passing_failure_to_learn_the_bots_id_but_not_a_lasting_one() {
    let rig = Rig::new();
    rig.sim.say(Say::text("ask @_user_1").mentioning(OTHER_USER, "Bob"));
    rig.sim.inject(Fault::http(502).on(CallKind::BotInfo).once());
    assert_eq!(rig.chat.history(&private_chat(), EPOCH, None).await, Err(ChatError::Ambiguous));
    rig.sim.inject(Fault::code(99991672).on(CallKind::BotInfo));
    assert_eq!(texts_since(&rig, &private_chat(), 0).await, ["ask @Bob"]);
}

#[tokio::test]
async fn a_quoted_card_gives_its_real_text() {
    let rig = Rig::new();
    let id = rig.chat.send(&card("step 2: use Vec&#60;u8&#62;")).await.unwrap();
    let quoted = rig.chat.fetch(&id).await.unwrap();
    assert_eq!((quoted.len(), &quoted[0].sender), (1, &None));
    assert_eq!(shown(&quoted[0].pieces), "step 2: use Vec<u8>");
}

#[tokio::test]
async fn a_forwarded_conversation_unfolds_in_order() {
    let rig = Rig::new();
    let inner = Say::forwarded([Say::text("two").by(OTHER_USER), Say::image(PNG)]);
    let id = rig.sim.say(Say::forwarded([Say::text("one").at(1), inner.at(2), Say::text("four")]));
    let quoted = rig.chat.fetch(&id.into()).await.unwrap();
    let texts: Vec<_> = quoted.iter().map(|message| shown(&message.pieces)).collect();
    assert_eq!(texts, ["one", "two", "«unreadable image»", "four"]);
    assert_eq!(quoted[0].sender, Some(USER.into()));
    assert_eq!(quoted[1].sender, Some(OTHER_USER.into()));
}

#[tokio::test]
async fn a_recalled_quote_is_gone() {
    let rig = Rig::new();
    let id = rig.sim.say("secret");
    rig.sim.recall(&id);
    assert_eq!(rig.chat.fetch(&id.into()).await, Err(ChatError::TargetGone(230011)));
}

#[tokio::test]
async fn each_kind_of_message_is_found_only_once_it_was_sent() {
    let rig = Rig::new();
    for _ in 0..60 {
        rig.sim.say("done\n\nall of it");
    }
    let asked = rig.sim.say("again");
    let root = rig.sim.say(Say::text("topic").in_group(GROUP).starting_topic());
    let key = rig.chat.upload(MediaKind::File, "a.txt", PNG.to_vec().into()).await.unwrap();
    let streamed = text("");
    let stream = rig.chat.open_stream(&card_json(&streamed.key.mark(), "…", true)).await.unwrap();
    for message in [
        card("same words"),
        card("same words"),
        text("done"),
        text("done\n\nall of it"),
        Outgoing { reply_to: Some(asked.into()), ..text("done") },
        Outgoing { place: topic_of(&rig, &root), reply_to: Some(root.into()), ..text("done") },
        outgoing(Content::Media(MediaKind::File, key)),
        Outgoing { content: Content::Stream(stream), ..streamed },
    ] {
        assert_eq!(rig.chat.find(&message, EPOCH).await, Ok(None), "{message:?}");
        let id = rig.chat.send(&message).await.unwrap();
        let sent_at = rig.sim.message(id.as_str()).create_time;
        assert_eq!(rig.chat.find(&message, EPOCH).await, Ok(Some(id)), "{message:?}");
        assert_eq!(rig.chat.find(&message, Timestamp::from_millis(sent_at + 1)).await, Ok(None));
    }
}
