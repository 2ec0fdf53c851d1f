//! The ends of the ports through which adapters reach the loop.

use std::pin::Pin;

use async_trait::async_trait;
use larkrein_core::ports::{
    Ack, AgentEvent, Audience, ChatEvent, ChatLink, Inlet, Outlet, Petition,
};
use larkrein_core::{AgentName, Errand, ErrandNews, SessionId, Status};
use tokio::sync::{mpsc, oneshot};

/// Whatever arrives here is bounded by its sender, which waits for the answer.
#[derive(Debug)]
pub(crate) enum Arrival {
    Chat(ChatEvent, oneshot::Sender<Ack>),
    ChatLink(ChatLink),
    Status(oneshot::Sender<Result<Status, String>>),
    Guard(Vec<Petition>),
    Audience(SessionId, oneshot::Sender<Audience>),
    Errand(Errand, mpsc::UnboundedSender<ErrandNews>),
    Shutdown,
}

pub(crate) struct ChatInlet(pub(crate) mpsc::UnboundedSender<Arrival>);

impl Inlet for ChatInlet {
    fn deliver(&self, event: ChatEvent) -> Pin<Box<dyn Future<Output = Ack> + Send>> {
        let (ack, acked) = oneshot::channel();
        let _ = self.0.send(Arrival::Chat(event, ack));
        // Every way of not committing the event drops the sender, so none can acknowledge it.
        Box::pin(async { acked.await.unwrap_or(Ack::Failed) })
    }

    fn link(&self, link: ChatLink) {
        let _ = self.0.send(Arrival::ChatLink(link));
    }
}

pub(crate) struct AgentOutlet {
    pub(crate) name: AgentName,
    pub(crate) reports: mpsc::Sender<(AgentName, AgentEvent)>,
}

#[async_trait]
impl Outlet for AgentOutlet {
    async fn report(&self, event: AgentEvent) {
        let _ = self.reports.send((self.name.clone(), event)).await;
    }
}
