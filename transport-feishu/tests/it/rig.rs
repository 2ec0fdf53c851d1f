//! The transport wired to the stand-in, with an inlet that the test answers by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::ports::{
    Ack, Attachment, Chat, ChatEvent, ChatLink, Content, Incoming, Inlet, LoginRefused, MediaKind,
    Outgoing, Piece, Place,
};
use larkrein_core::{Body, SendKey};
use larkrein_sim::feishu::{CHAT, Feishu as StandIn, Options};
use larkrein_transport_feishu::{Brand, Feishu, Settings};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

pub(crate) const PNG: &[u8] = b"\x89PNG\r\n\x1a\npixels";

pub(crate) struct Rig {
    pub(crate) sim: StandIn,
    pub(crate) chat: Arc<Feishu>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(Options::default(), |_| {})
    }

    pub(crate) fn with(options: Options, change: impl FnOnce(&mut Settings)) -> Self {
        let sim = StandIn::with(Options { rate_limits: false, ..options }).unwrap();
        let mut settings = Settings::new(Brand::Feishu, sim.app_id(), sim.app_secret().into());
        settings.base_url = Some(sim.base_url().into());
        settings.extra_roots_pem = sim.ca_pem().map(Into::into);
        settings.timing.backoff = Duration::from_millis(5);
        change(&mut settings);
        Self { sim, chat: Arc::new(Feishu::new(settings).unwrap()) }
    }

    pub(crate) fn listen(&self) -> Ears {
        let (event_sender, events) = mpsc::unbounded_channel();
        let (link_sender, links) = mpsc::unbounded_channel();
        let inlet = Arc::new(Channels { events: event_sender, links: link_sender });
        let chat = self.chat.clone();
        Ears { events, links, task: tokio::spawn(async move { chat.listen(inlet).await }) }
    }

    pub(crate) async fn connect(&self) -> Ears {
        let mut ears = self.listen();
        assert_eq!(ears.link().await, ChatLink::Up);
        self.sim.wait_connected().await;
        ears
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.sim.violations(), [""; 0]);
        }
    }
}

type Delivery = (ChatEvent, oneshot::Sender<Ack>);

struct Channels {
    events: mpsc::UnboundedSender<Delivery>,
    links: mpsc::UnboundedSender<ChatLink>,
}

impl Inlet for Channels {
    fn deliver(&self, event: ChatEvent) -> Pin<Box<dyn Future<Output = Ack> + Send>> {
        let (answer, ack) = oneshot::channel();
        self.events.send((event, answer)).unwrap();
        Box::pin(async { ack.await.unwrap_or(Ack::Failed) })
    }

    fn link(&self, link: ChatLink) {
        self.links.send(link).unwrap();
    }
}

pub(crate) struct Ears {
    pub(crate) events: mpsc::UnboundedReceiver<Delivery>,
    pub(crate) links: mpsc::UnboundedReceiver<ChatLink>,
    pub(crate) task: JoinHandle<LoginRefused>,
}

impl Ears {
    pub(crate) async fn event(&mut self) -> Delivery {
        soon(self.events.recv()).await.unwrap()
    }

    /// The next event, which must be a message, acknowledged.
    pub(crate) async fn message(&mut self) -> Incoming {
        let (event, answer) = self.event().await;
        answer.send(Ack::Done).unwrap();
        message(event)
    }

    pub(crate) async fn link(&mut self) -> ChatLink {
        soon(self.links.recv()).await.unwrap()
    }

    /// The reason of the next change, which must be a loss.
    pub(crate) async fn down(&mut self) -> String {
        match self.link().await {
            ChatLink::Down(reason) => reason,
            ChatLink::Up => panic!("the link came up"),
        }
    }

    pub(crate) async fn until_up(&mut self) {
        while self.link().await != ChatLink::Up {}
    }
}

impl Drop for Ears {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(150), future).await.expect("it happens in time")
}

pub(crate) fn message(event: ChatEvent) -> Incoming {
    match event {
        ChatEvent::Message(message) => message,
        other => panic!("not a message: {other:?}"),
    }
}

/// Pieces as one string, with all but text in `«»`.
pub(crate) fn shown(pieces: &[Piece]) -> String {
    let show = |piece: &Piece| match piece {
        Piece::Text(text) => text.to_string(),
        Piece::Attachment(Attachment { kind: MediaKind::Image, key, .. }) => format!("«{key}»"),
        Piece::Attachment(Attachment { key, name, .. }) => format!("«{key} {}»", &**name),
        Piece::Voice(words) => format!("«voice {:?}»", words.as_deref()),
        Piece::Forwarded => "«forwarded»".into(),
        Piece::Unreadable(kind) => format!("«unreadable {kind}»"),
    };
    pieces.iter().map(show).collect()
}

pub(crate) fn private_chat() -> Place {
    Place { chat: CHAT.into(), topic: None }
}

pub(crate) fn outgoing(content: Content) -> Outgoing {
    let key = SendKey::from(format!("{:032x}", fastrand::u128(..)));
    Outgoing { key, place: private_chat(), reply_to: None, content }
}

pub(crate) fn text(words: &str) -> Outgoing {
    outgoing(Content::Text(words.into()))
}

/// A card message that carries its key's mark.
pub(crate) fn card(markdown: &str) -> Outgoing {
    let message = text("");
    Outgoing { content: Content::Card(card_json(&message.key.mark(), markdown, false)), ..message }
}

pub(crate) fn card_json(element_id: &str, markdown: &str, streaming: bool) -> Body {
    let card = json!({
        "schema": "2.0",
        "config": {"update_multi": true, "streaming_mode": streaming},
        "body": {"elements": [{"tag": "markdown", "element_id": element_id, "content": markdown}]},
    });
    card.to_string().into()
}
