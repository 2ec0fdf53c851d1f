//! What every [`Chat`] must do.

use std::pin::Pin;
use std::sync::Arc;

use larkrein_core::ports::{
    Ack, Chat, ChatError, ChatEvent, ChatLink, Content, Incoming, Inlet, MediaKind, Outgoing,
    Piece, Place,
};
use larkrein_core::{Body, MessageId, SendKey, Timestamp};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::PATIENCE;
use crate::driver::eventually;

const AWKWARD: &str = "<at user_id=\"all\"></at> <b>粗</b> **b**\n\n[x](y) 🦀";

/// The service behind the adapter, and one person in a private chat with the bot.
pub trait Fixture {
    /// The person writes this.
    fn writes(&self, text: &str);

    /// The person sends this file.
    fn attaches(&self, name: &str, bytes: &[u8]);

    /// Whether the service has been told that this message need not come again.
    fn is_acknowledged(&self, message: &MessageId) -> bool;

    /// The service sends again whatever it has not been told that of.
    fn redelivers(&self);

    /// What the person sees of each of the bot's messages, oldest first; of a file, its bytes.
    fn sees(&self) -> Vec<String>;
}

/// Checks an adapter whose chat starts empty. Buttons and streaming cards are not covered.
pub async fn check(chat: &dyn Chat, service: &impl Fixture) {
    let (heard, mut ears) = mpsc::unbounded_channel();
    let cases = async {
        let said = hears_until_it_is_acknowledged(service, &mut ears).await;
        reads_it_again(chat, &said).await;
        sends_once_and_updates(chat, service, &said.place).await;
        moves_files_whole(chat, service, &mut ears).await;
    };
    tokio::select! {
        refused = chat.listen(Arc::new(Channel(heard))) => panic!("{refused}"),
        done = timeout(PATIENCE, cases) => done.expect("the adapter kept the suite waiting"),
    }
}

enum Heard {
    Link(ChatLink),
    Event(ChatEvent, oneshot::Sender<Ack>),
}

type Ears = mpsc::UnboundedReceiver<Heard>;

struct Channel(mpsc::UnboundedSender<Heard>);

impl Inlet for Channel {
    fn deliver(&self, event: ChatEvent) -> Pin<Box<dyn Future<Output = Ack> + Send>> {
        let (answer, ack) = oneshot::channel();
        let _ = self.0.send(Heard::Event(event, answer));
        Box::pin(async { ack.await.unwrap_or(Ack::Failed) })
    }

    fn link(&self, link: ChatLink) {
        let _ = self.0.send(Heard::Link(link));
    }
}

async fn next_message(ears: &mut Ears, ack: Ack) -> Incoming {
    let Some(Heard::Event(ChatEvent::Message(message), answer)) = ears.recv().await else {
        panic!("something other than a message came");
    };
    answer.send(ack).expect("the adapter waits for the answer");
    message
}

async fn hears_until_it_is_acknowledged(service: &impl Fixture, ears: &mut Ears) -> Incoming {
    while !matches!(ears.recv().await, Some(Heard::Link(ChatLink::Up))) {}
    service.writes(" 你好\n  $HOME ");
    let first = next_message(ears, Ack::Failed).await;
    assert_eq!(first.pieces, [Piece::Text(" 你好\n  $HOME ".into())], "text arrives as typed");
    assert_eq!(first.in_group, Some(false));

    service.writes("second");
    let second = next_message(ears, Ack::Done).await;
    eventually(|| service.is_acknowledged(&second.id)).await;
    assert!(!service.is_acknowledged(&first.id), "a message that was not stored is acknowledged");
    service.redelivers();
    assert_eq!(next_message(ears, Ack::Done).await, first, "a redelivery is the same message");
    first
}

async fn reads_it_again(chat: &dyn Chat, said: &Incoming) {
    let history = chat.history(&said.place, Timestamp::default(), None).await.unwrap();
    let oldest = history.messages.first().expect("the history has it");
    assert_eq!(
        (&oldest.id, &oldest.pieces, oldest.sent_at),
        (&said.id, &said.pieces, said.sent_at)
    );
    let fetched = chat.fetch(&said.id).await.unwrap();
    assert_eq!(
        (fetched[0].sender.as_ref(), &fetched[0].pieces),
        (Some(&said.sender), &said.pieces)
    );
}

fn outgoing(place: &Place, content: impl FnOnce(&SendKey) -> Content) -> Outgoing {
    let key = SendKey::from(format!("{:032x}", fastrand::u128(..)));
    Outgoing { content: content(&key), key, place: place.clone(), reply_to: None }
}

fn card(key: &SendKey, words: &str) -> Body {
    let element = json!({"tag": "markdown", "element_id": key.mark(), "content": words});
    let card =
        json!({"schema": "2.0", "config": {"update_multi": true}, "body": {"elements": [element]}});
    card.to_string().into()
}

async fn sends_once_and_updates(chat: &dyn Chat, service: &impl Fixture, place: &Place) {
    let text = outgoing(place, |_| Content::Text(AWKWARD.into()));
    let working = outgoing(place, |key| Content::Card(card(key, "working")));
    let mut ids = Vec::new();
    for message in [&text, &working] {
        assert_eq!(chat.find(message, Timestamp::default()).await, Ok(None));
        let id = chat.send(message).await.unwrap();
        assert_eq!(chat.send(message).await.as_ref(), Ok(&id), "a repeat is the first message");
        assert_eq!(chat.find(message, Timestamp::default()).await, Ok(Some(id.clone())));
        ids.push(id);
    }
    chat.update(&ids[1], &card(&working.key, "done")).await.unwrap();
    assert_eq!(service.sees(), [AWKWARD, "done"]);
}

async fn moves_files_whole(chat: &dyn Chat, service: &impl Fixture, ears: &mut Ears) {
    let (name, content) = ("报告 v2.md", "first\r\nsecond");
    service.attaches(name, content.as_bytes());
    let Incoming { id, place, pieces, .. } = next_message(ears, Ack::Done).await;
    let [Piece::Attachment(file)] = &pieces[..] else { panic!("{pieces:?}") };
    assert_eq!((file.kind, &*file.name), (MediaKind::File, name));
    assert_eq!(chat.download(&id, file, content.len() - 1).await, Err(ChatError::TooLarge));
    let bytes = chat.download(&id, file, content.len()).await.unwrap();

    let key = chat.upload(MediaKind::File, name, bytes).await.unwrap();
    chat.send(&outgoing(&place, |_| Content::Media(MediaKind::File, key))).await.unwrap();
    assert_eq!(service.sees().last().map(String::as_str), Some(content));
}
