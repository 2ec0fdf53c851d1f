//! Opens the guard and serves it, alone or with the bridge that carries its cards.

use std::sync::Arc;

use larkrein_gateway::{Gateway, Listener, Order, Outlets};
use larkrein_runtime::{Event, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Notify, watch};

use super::{Guard, gate, socket};
use crate::config::Config;
use crate::daemon;
use crate::failure::Failure;

/// On sled, this takes the ledger's lock.
pub(super) async fn open(guard: &Guard) -> Result<Arc<Gateway>, Failure> {
    let keyring = guard.keyring()?;
    let ledger = guard.ledger(&keyring).await?;
    let gateway = Gateway::new(guard.settings.clone(), keyring, ledger);
    gateway.inspect(|it| it.hide_from_sandboxes(guard.private_paths())).map_err(Failure::usage)
}

/// Says what an operator would otherwise learn from refused calls.
async fn warn_of_database(guard: &Guard, gateway: &Arc<Gateway>) {
    match gateway.obey(Order::Head).await {
        Err(error) => tracing::warn!("calls are refused until the database answers: {error}"),
        Ok(head) if head["seq"] == 0 && guard.has_local_ledger() => tracing::warn!(
            "the database is empty; `larkrein migrate` copies this machine's keys, secrets and audit trail into it"
        ),
        Ok(_) => {}
    }
}

/// A guard that has its ledger, its address and its socket.
pub(super) struct Host {
    gateway: Arc<Gateway>,
    listener: Listener,
    socket: socket::Socket,
    outlets: Outlets,
}

impl Host {
    pub(super) async fn start(guard: &Guard) -> Result<Self, Failure> {
        let gateway = open(guard).await?;
        for warning in guard.warnings(&*gateway.manifest().await) {
            tracing::warn!("{}, {warning}", guard.settings.manifest.display());
        }
        if let Some(candidate) = &guard.candidate {
            gateway.try_candidate(candidate.clone()).await;
        }
        if guard.is_replica() {
            warn_of_database(guard, &gateway).await;
        }
        let tls =
            guard.tls.as_ref().map(|(certificate, key)| (certificate.as_path(), key.as_path()));
        let listener = Listener::bind(guard.listen, tls).await.map_err(Failure::usage)?;
        let socket = socket::Socket::bind(guard, listener.url())?;
        if tls.is_none() && !guard.listen.ip().is_loopback() {
            tracing::warn!(
                "keys cross the network in the clear; set gateway.tls_certificate and tls_key"
            );
        }
        tracing::info!("the guard listens on {}", listener.url());
        Ok(Self { outlets: guard.outlets.of(listener.url()), gateway, listener, socket })
    }

    /// Serves until `stop`. Approvals go on cards whenever `bridge` has a handle.
    pub(super) async fn serve(
        self,
        mut bridge: watch::Receiver<Option<Handle>>,
        stop: impl Future<Output = ()>,
    ) {
        let gateway = &self.gateway;
        let upkeep = async {
            loop {
                let current = bridge.borrow_and_update().clone();
                tokio::select! {
                    () = keep_up(gateway, current) => {}
                    Ok(()) = bridge.changed() => {}
                }
            }
        };
        let serving = async {
            tokio::select! {
                () = self.listener.serve(gateway.clone(), stop) => {}
                () = self.socket.serve(gateway.clone()) => {}
                () = upkeep => {}
            }
        };
        gateway.report_to(&self.outlets, serving).await;
    }
}

async fn keep_up(gateway: &Gateway, bridge: Option<Handle>) {
    let Some(bridge) = bridge else { return gateway.keep_up(drop).await };
    let shown = gateway.keep_up(|petitions| bridge.show_petitions(petitions));
    tokio::join!(take_decisions(gateway, &bridge), shown);
}

async fn take_decisions(gateway: &Gateway, bridge: &Handle) {
    let mut events = bridge.events();
    loop {
        match events.recv().await {
            Ok(Event::Decided { approval, approver, choice }) => {
                if let Err(refusal) =
                    gateway.decide_on_card(approval.as_str(), &approver, choice).await
                {
                    tracing::warn!("a tap decided nothing: {}", refusal.reason);
                }
            }
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}

/// `larkrein run` with a `[gateway]`.
pub(crate) async fn run(mut config: Config) -> Result<(), Failure> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::failed)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::failed)?;
    let guard = Guard::of(&config)?;
    let mut host = Host::start(guard).await?;
    guard.outlets.add_chat(&mut host.outlets, &config)?;
    let ((started, handle), bridge_ended) = (watch::channel(None), Notify::new());
    let gate = gate::open(&mut config, host.gateway.clone(), handle.clone())?;
    let (stopping, has_feishu) = (watch::Sender::new(false), config.has_feishu);
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = bridge_ended.notified() => {}
            () = gate => {}
        }
        stopping.send_replace(true);
    };
    #[cfg(feature = "postgres")]
    let gateway = host.gateway.clone();
    let carry_cards = async {
        #[cfg(feature = "postgres")]
        if let Some(database) = Guard::of(&config)?.database()? {
            let stopped = async || drop(stopping.subscribe().wait_for(|it| *it).await);
            return super::replica::take_turns(config, database, gateway, &started, stopped).await;
        }
        daemon::run_bridge(config, |handle| drop(started.send(Some(handle)))).await
    };
    let bridge = async {
        if !has_feishu {
            return Ok(());
        }
        let ended = carry_cards.await;
        bridge_ended.notify_one();
        ended
    };
    tokio::join!(host.serve(handle, stop), bridge).1
}
