//! Opens the guard and serves it, alone or with the bridge that carries its cards.

use std::sync::Arc;

use larkrein_core::guard::Chain;
use larkrein_gateway::{Gateway, Listener, Outlets};
use larkrein_runtime::{Event, Handle};
use larkrein_store::SledLedger;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Notify, oneshot};

use super::{Guard, socket};
use crate::config::Config;
use crate::daemon;
use crate::failure::Failure;

/// Takes the ledger's lock.
pub(super) async fn open(guard: &Guard) -> Result<Arc<Gateway>, Failure> {
    let keyring = guard.keyring()?;
    let ledger =
        SledLedger::open(&guard.folder, Chain::new(&keyring)).await.map_err(Failure::failed)?;
    Gateway::new(guard.settings.clone(), keyring, Arc::new(ledger)).map_err(Failure::usage)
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
        for warning in guard.manifest()?.warnings() {
            tracing::warn!("{}, {warning}", guard.settings.manifest.display());
        }
        let gateway = open(guard).await?;
        if let Some(candidate) = &guard.candidate {
            gateway.try_candidate(candidate.clone()).await;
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

    /// Serves until `stop`. Approvals go on cards if `bridge` gives a handle.
    pub(super) async fn serve(
        self,
        bridge: impl Future<Output = Option<Handle>>,
        stop: impl Future<Output = ()>,
    ) {
        let gateway = &self.gateway;
        let upkeep = async {
            match bridge.await {
                None => gateway.keep_up(drop).await,
                Some(bridge) => {
                    let shown = gateway.keep_up(|petitions| bridge.show_petitions(petitions));
                    tokio::join!(take_decisions(gateway, &bridge), shown);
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

async fn take_decisions(gateway: &Gateway, bridge: &Handle) {
    let mut events = bridge.events();
    loop {
        match events.recv().await {
            Ok(Event::Decided { approval, approver, allows }) => {
                if let Err(refusal) =
                    gateway.decide_on_card(approval.as_str(), &approver, allows).await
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
pub(crate) async fn run(config: Config) -> Result<(), Failure> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::failed)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::failed)?;
    let guard = Guard::of(&config)?;
    let mut host = Host::start(guard).await?;
    guard.outlets.add_chat(&mut host.outlets, &config)?;
    let ((started, handle), bridge_ended) = (oneshot::channel(), Notify::new());
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = bridge_ended.notified() => {}
        }
    };
    let bridge = async {
        if !config.has_feishu {
            drop(started);
            return Ok(());
        }
        let ended = daemon::run_bridge(config, |handle| drop(started.send(handle))).await;
        bridge_ended.notify_one();
        ended
    };
    tokio::join!(host.serve(async { handle.await.ok() }, stop), bridge).1
}
