//! A line to the chat for errands, such as pairing. It goes through the daemon if that runs, since
//! a second connection would take half of its events, and is a connection of its own otherwise.

use std::fs::File;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use larkrein_core::ports::{Ack, Chat, ChatError, ChatEvent, ChatLink, Inlet, Outgoing, Store};
use larkrein_core::{Body, Errand, ErrandNews, MessageId};
use larkrein_store::SledStore;
use larkrein_transport_feishu::Feishu;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::config::Config;
use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::{control, instance};

const CONNECT_WITHIN: Duration = Duration::from_secs(45);
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];
/// Lets the answer to the last event leave before the connection closes.
const LINGER: Duration = Duration::from_millis(250);

pub(crate) struct Line {
    chat: Arc<Feishu>,
    state_dir: PathBuf,
    way: Way,
}

enum Way {
    Daemon,
    Own { desk: Arc<Desk>, listener: JoinSet<Failure>, _only_copy: File },
}

/// What becomes of an errand. Dropping this ends it.
pub(crate) enum News {
    Daemon(control::Errands),
    Own(mpsc::UnboundedReceiver<ErrandNews>),
}

#[derive(Default)]
struct Desk {
    errand: Mutex<Option<(Errand, mpsc::UnboundedSender<ErrandNews>)>>,
    taken: Mutex<Vec<MessageId>>,
    link: watch::Sender<Option<ChatLink>>,
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Inlet for Desk {
    fn deliver(&self, event: ChatEvent) -> Pin<Box<dyn Future<Output = Ack> + Send>> {
        let mut errand = locked(&self.errand);
        let taken = errand.as_mut().and_then(|(errand, listener)| {
            let (ack, news) = errand.hear(SystemTime::now().into(), &event)?;
            let _ = news.map(|news| listener.send(news));
            if let ChatEvent::Message(message) = &event {
                locked(&self.taken).push(message.id.clone());
            }
            Some(ack)
        });
        // Nothing is stored here, so Feishu has to bring everything else again, for the daemon.
        Box::pin(std::future::ready(taken.unwrap_or(Ack::Failed)))
    }

    fn link(&self, link: ChatLink) {
        self.link.send_replace(Some(link));
    }
}

impl Line {
    pub(crate) async fn open(config: &Config, app: &Credentials) -> Result<Self, Failure> {
        let (chat, state_dir) = (Arc::new(app.client(&config.feishu)?), config.state_dir.clone());
        let _only_copy = match instance::claim(config, &app.app_id) {
            Ok(claim) => claim,
            Err(_) if control::is_answering(&state_dir).await => {
                return Ok(Self { chat, state_dir, way: Way::Daemon });
            }
            Err(taken) => return Err(taken),
        };
        let (desk, mut listener) = (Arc::<Desk>::default(), JoinSet::new());
        let (feishu, inlet, mut link) = (chat.clone(), desk.clone(), desk.link.subscribe());
        listener.spawn(async move { Failure::usage(feishu.listen(inlet).await) });
        let connected = link.wait_for(|link| *link == Some(ChatLink::Up));
        tokio::select! {
            Some(refused) = listener.join_next() => return Err(refused.map_err(Failure::failed)?),
            _ = timeout(CONNECT_WITHIN, connected) => {}
        }
        let why = match desk.link.borrow().clone() {
            Some(ChatLink::Up) => None,
            Some(ChatLink::Down(why)) => Some(why),
            None => Some("no answer".to_owned()),
        };
        match why {
            None => Ok(Self { chat, state_dir, way: Way::Own { desk, listener, _only_copy } }),
            Some(why) => Err(Failure::failed(format!(
                "cannot connect to Feishu ({why}); check the network and HTTPS_PROXY"
            ))),
        }
    }

    pub(crate) fn chat(&self) -> &Feishu {
        &self.chat
    }

    pub(crate) fn is_through_daemon(&self) -> bool {
        matches!(self.way, Way::Daemon)
    }

    /// Returns once the errand is listening.
    pub(crate) async fn begin(&self, errand: Errand) -> Result<News, Failure> {
        match &self.way {
            Way::Own { desk, .. } => {
                let (listener, news) = mpsc::unbounded_channel();
                *locked(&desk.errand) = Some((errand, listener));
                Ok(News::Own(news))
            }
            Way::Daemon => control::Errands::begin(&self.state_dir, errand)
                .await
                .map(News::Daemon)
                .map_err(gone),
        }
    }

    /// Repeats a send that may yet work; its key makes that harmless.
    pub(crate) async fn send(&self, message: &Outgoing) -> Result<MessageId, ChatError> {
        persistently(async || self.chat.send(message).await).await
    }

    /// Repeats an update that may yet work, such as one that overtook the answer to a tap.
    pub(crate) async fn update(&self, message: &MessageId, card: &Body) -> Result<(), ChatError> {
        persistently(async || self.chat.update(message, card).await).await
    }

    /// Frees the app for the daemon, and tells that which messages were not meant for it.
    pub(crate) async fn close(mut self) -> Result<(), Failure> {
        let Way::Own { desk, listener, .. } = &mut self.way else { return Ok(()) };
        sleep(LINGER).await;
        listener.shutdown().await;
        let taken = std::mem::take(&mut *locked(&desk.taken));
        if taken.is_empty() {
            return Ok(());
        }
        let store = SledStore::open(&self.state_dir).map_err(Failure::failed)?;
        store.load().await.map_err(Failure::failed)?;
        let writes = Errand::record_taken(SystemTime::now().into(), taken);
        store.commit(writes).await.map_err(Failure::failed)
    }
}

async fn persistently<T>(call: impl AsyncFn() -> Result<T, ChatError>) -> Result<T, ChatError> {
    for pause in RETRY_PAUSES {
        match call().await {
            Err(ChatError::Offline | ChatError::Busy(_) | ChatError::Ambiguous) => {
                sleep(pause).await;
            }
            outcome => return outcome,
        }
    }
    call().await
}

fn gone(error: std::io::Error) -> Failure {
    Failure::failed(format!(
        "the running larkrein does not pass on what it hears ({error}); stop it, and try again"
    ))
}

impl News {
    /// `None` if there is none by `deadline`.
    pub(crate) async fn next(
        &mut self,
        deadline: SystemTime,
    ) -> Result<Option<ErrandNews>, Failure> {
        let next = async {
            match self {
                Self::Own(news) => Ok(news.recv().await),
                Self::Daemon(errands) => errands.next().await.map_err(gone),
            }
        };
        let left = deadline.duration_since(SystemTime::now()).unwrap_or_default();
        timeout(left, next).await.unwrap_or(Ok(None))
    }
}
