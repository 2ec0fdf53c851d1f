//! Watching and ending a runtime from outside.

use async_trait::async_trait;
use larkrein_core::ports::{Audience, Petition, Roster};
use larkrein_core::{Errand, ErrandNews, Event, SessionId, Status};
use tokio::sync::{broadcast, mpsc, oneshot};

use crate::intake::Arrival;

/// Watches and ends one [`Runtime`](crate::Runtime). Dropping it does not end the runtime.
#[derive(Clone, Debug)]
pub struct Handle {
    pub(crate) arrivals: mpsc::UnboundedSender<Arrival>,
    pub(crate) events: broadcast::Sender<Event>,
}

impl Handle {
    /// Stops intake and lets the runtime drain for up to five seconds. What is left is taken up
    /// by the next start.
    pub fn shutdown(&self) {
        // An error only means that it has already ended.
        let _ = self.arrivals.send(Arrival::Shutdown);
    }

    /// How the bridge is doing, or why that is not known: it has ended, or its store is failing.
    pub async fn status(&self) -> Result<Status, String> {
        let (answer, answered) = oneshot::channel();
        let _ = self.arrivals.send(Arrival::Status(answer));
        answered.await.unwrap_or_else(|_| Err("the bridge has stopped".to_owned()))
    }

    /// Shows the guard's approvals as cards. Give all that it holds, after every change; decisions
    /// come back as [`Event::Decided`].
    pub fn show_petitions(&self, petitions: Vec<Petition>) {
        let _ = self.arrivals.send(Arrival::Guard(petitions));
    }

    /// Gives `errand` the first look at each chat event, until the receiver is dropped.
    pub fn run_errand(&self, errand: Errand) -> mpsc::UnboundedReceiver<ErrandNews> {
        let (listener, news) = mpsc::unbounded_channel();
        let _ = self.arrivals.send(Arrival::Errand(errand, listener));
        news
    }

    /// What happens from now on. A receiver that falls behind misses the oldest events.
    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.events.subscribe()
    }
}

#[async_trait]
impl Roster for Handle {
    async fn audience(&self, session: &SessionId) -> Audience {
        let (answer, answered) = oneshot::channel();
        let _ = self.arrivals.send(Arrival::Audience(session.clone(), answer));
        answered.await.unwrap_or_default()
    }
}
