//! Sending, updating, streaming and moving files.

use larkrein_core::ports::{
    Attachment, Chat, ChatError, Content, MediaKind, Outgoing, Piece, Place, StreamWrite,
};
use larkrein_core::{MessageId, Timestamp};
use larkrein_sim::feishu::{CallKind, GROUP, Say, USER};

use crate::rig::{PNG, Rig, card, card_json, outgoing, private_chat, text};

#[tokio::test]
async fn a_card_is_sent_updated_and_made_urgent_in_one_call_each() {
    let rig = Rig::new();
    let id = rig.chat.send(&card("working")).await.unwrap();
    rig.chat.update(&id, &card_json("body", "done", false)).await.unwrap();
    rig.chat.buzz(&id, &USER.into()).await.unwrap();
    let shown = rig.sim.message(id.as_str());
    assert_eq!(shown.history(), ["working", "done"]);
    assert_eq!(shown.urgent, [USER]);
    assert_eq!((rig.sim.spent(), rig.sim.count(CallKind::Token)), (3, 1));
}

#[tokio::test]
async fn a_reply_stays_in_its_topic_and_starts_none() {
    let rig = Rig::new();
    for say in [Say::text("plain"), Say::text("topic").starting_topic()] {
        let asked = rig.sim.message(&rig.sim.say(say.in_group(GROUP)));
        let place = Place { chat: GROUP.into(), topic: asked.thread.clone().map(Into::into) };
        let reply = Outgoing { place, reply_to: Some(asked.id.as_str().into()), ..text("answer") };
        let sent = rig.sim.message(rig.chat.send(&reply).await.unwrap().as_str());
        assert_eq!((&sent.thread, sent.parent.as_ref()), (&asked.thread, Some(&asked.id)));
    }
}

#[tokio::test]
async fn uploads_arrive_whole_and_a_file_keeps_its_name() {
    let rig = Rig::new();
    for (kind, name, shown_name) in [
        (MediaKind::File, "报告（终稿）v2.md", "报告（终稿）v2.md"),
        (MediaKind::File, "a \"b\"; 100%\r\n.txt", "a \"b\"; 100%\r\n.txt"),
        (MediaKind::Image, "图.png", ""),
    ] {
        let key = rig.chat.upload(kind, name, PNG.to_vec().into()).await.unwrap();
        let id = rig.chat.send(&outgoing(Content::Media(kind, key))).await.unwrap();
        let resource = &rig.sim.message(id.as_str()).resources[0];
        assert_eq!((resource.name.as_str(), &resource.bytes[..]), (shown_name, PNG));
    }
}

#[tokio::test]
async fn an_oversized_upload_is_refused_without_a_call() {
    let rig = Rig::new();
    let refused = rig.chat.upload(MediaKind::Image, "big.png", vec![0; (10 << 20) + 1].into());
    assert_eq!(refused.await, Err(ChatError::TooLarge));
    assert_eq!(rig.sim.calls().len(), 0);
}

/// The id and the one attachment of a new message.
pub(crate) async fn attached(rig: &Rig, say: Say) -> (MessageId, Attachment) {
    rig.sim.say(say);
    let history = rig.chat.history(&private_chat(), Timestamp::default(), None).await.unwrap();
    let message = history.messages.last().unwrap();
    let [Piece::Attachment(attachment)] = &message.pieces[..] else { panic!("no attachment") };
    (message.id.clone(), attachment.clone())
}

#[tokio::test]
async fn a_download_is_whole_up_to_exactly_its_limit() {
    let rig = Rig::new();
    let lookalike = br#"{"code":99991663,"msg":"invalid token"}"#;
    let large = vec![7; 300_000];
    for (say, bytes) in [
        (Say::image(PNG), PNG),
        (Say::file("error.json", lookalike), lookalike),
        (Say::file("large.bin", large.clone()), &large),
    ] {
        let (id, attachment) = attached(&rig, say).await;
        assert_eq!(&*rig.chat.download(&id, &attachment, bytes.len()).await.unwrap(), bytes);
        let over = rig.chat.download(&id, &attachment, bytes.len() - 1).await;
        assert_eq!(over, Err(ChatError::TooLarge));
    }
}

#[tokio::test]
async fn a_failed_download_gives_its_error_however_small_the_limit() {
    let rig = Rig::new();
    let (id, attachment) = attached(&rig, Say::image(PNG)).await;
    let missing = Attachment { key: "img_missing".into(), ..attachment };
    assert_eq!(rig.chat.download(&id, &missing, 1).await, Err(ChatError::Permanent(234003)));
}

#[tokio::test]
async fn a_card_streams_until_it_is_closed_and_can_then_be_replaced() {
    let rig = Rig::new();
    let stream = rig.chat.open_stream(&card_json("answer", "…", true)).await.unwrap();
    let id = rig.chat.send(&outgoing(Content::Stream(stream.clone()))).await.unwrap();
    let write = async |sequence, write| rig.chat.write_stream(&stream, sequence, &write).await;
    let typed = |words: &str| StreamWrite::Text { element: "answer", text: words.into() };

    write(2, typed("Hello")).await.unwrap();
    assert_eq!(rig.sim.message(id.as_str()).text(), "Hello");
    write(3, StreamWrite::Close { summary: "finished".into() }).await.unwrap();
    assert_eq!(rig.sim.message(id.as_str()).json()["config"]["summary"]["content"], "finished");
    assert_eq!(write(4, typed("Hello again")).await, Err(ChatError::StreamClosed));
    write(5, StreamWrite::Card(card_json("answer", "Final", false))).await.unwrap();
    assert_eq!(rig.sim.message(id.as_str()).text(), "Final");
}

#[tokio::test]
async fn an_id_never_changes_which_api_is_called() {
    let rig = Rig::new();
    let real = rig.chat.send(&text("here")).await.unwrap();
    for id in [format!("x/../{real}"), format!("{real}?a=b"), format!("{real}#a")] {
        assert!(matches!(rig.chat.fetch(&id.into()).await, Err(ChatError::TargetGone(_))));
    }
    for id in ["", ".", "..", ".\t."] {
        assert!(matches!(rig.chat.fetch(&id.into()).await, Err(ChatError::Permanent(_))));
    }
    assert_eq!(rig.sim.count(CallKind::Get), 3);
}
