//! `larkrein run`: makes the adapters that the configuration names, and runs until a signal.

use std::collections::BTreeMap;
use std::sync::Arc;

use larkrein_core::ports::{Harness, Store};
use larkrein_harness_adapter::{Acp, Dsh, LocalWorkspaces};
use larkrein_runtime::{Event, Handle, Ports, RunError, Runtime};
use larkrein_store::SledStore;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};
use tokio::task::JoinSet;

use crate::config::{self, Agent, Config, LiveAccess};
use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::{awake, control, instance, logging};

/// A client of the configured app, which has opened no connection.
#[cfg(feature = "gateway")]
pub(crate) fn feishu(config: &Config) -> Result<larkrein_transport_feishu::Feishu, Failure> {
    Credentials::load(&config.state_dir)?.client(&config.feishu)
}

pub(crate) async fn run(config: Config) -> Result<(), Failure> {
    #[cfg(feature = "gateway")]
    if config.gateway.is_some() {
        return crate::guard::run(config).await;
    }
    run_bridge(config, drop).await
}

/// `started` is given the bridge's handle just before it runs.
pub(crate) async fn run_bridge(
    config: Config,
    started: impl FnOnce(Handle),
) -> Result<(), Failure> {
    let app = Credentials::load(&config.state_dir)?;
    let _only_copy = instance::claim(&config, &app.app_id)?;
    let access = &config.settings.access;
    let has_agents = !config.agents.is_empty();
    if has_agents && access.users.is_empty() {
        tracing::warn!(
            "access.allowed_open_ids is empty, so no one is admitted; run `larkrein setup` to pair"
        );
    }
    if has_agents && access.roots.is_empty() {
        tracing::warn!("access.allowed_workspaces is empty, so no session can be started or bound");
    }
    serve(config, &app, started).await
}

pub(crate) async fn serve(
    config: Config,
    app: &Credentials,
    started: impl FnOnce(Handle),
) -> Result<(), Failure> {
    let store = SledStore::open(&config.state_dir).map_err(Failure::failed)?;
    serve_on(config, Arc::new(store), app, started).await
}

pub(crate) async fn serve_on(
    config: Config,
    store: Arc<dyn Store>,
    app: &Credentials,
    started: impl FnOnce(Handle),
) -> Result<(), Failure> {
    let chat = app.client(&config.feishu)?;
    let live_access = LiveAccess::of(&config);
    if config.agents.values().any(Agent::is_confined) {
        larkrein_harness_adapter::check_confinement().await.map_err(Failure::usage)?;
    }
    let (mut agents, mut acp_agents) = (BTreeMap::new(), Vec::new());
    for (name, agent) in config.agents {
        let adapter: Arc<dyn Harness> = match agent {
            Agent::Dsh(settings) => Arc::new(
                Dsh::new(settings)
                    .map_err(|error| Failure::usage(format!("[agents.{name}]: {error}")))?,
            ),
            Agent::Acp(settings) => {
                let agent = Arc::new(Acp::new(settings));
                acp_agents.push(agent.clone());
                agent
            }
        };
        agents.insert(name, adapter);
    }
    let workspaces = Arc::new(LocalWorkspaces::new(&config.state_dir));
    let ports = Ports { agents, ..Ports::new(Arc::new(chat), workspaces) };
    let mut runtime = Runtime::new(config.settings, ports, store);
    if let Some(mut access) = live_access {
        runtime.follow_access(move || {
            let access = access.changed()?;
            acp_agents.iter().for_each(|agent| agent.set_workspaces(config::listed(&access)));
            Some(access)
        });
    }

    let mut helpers = JoinSet::new();
    let (busy, is_busy) = watch::channel(false);
    helpers.spawn(watch_events(runtime.handle().events(), busy));
    helpers.spawn(control::serve(config.state_dir, runtime.handle()));
    if config.keep_awake {
        helpers.spawn(awake::while_busy(is_busy));
    }
    started(runtime.handle());
    let impatience = on_signals(runtime.handle())?;
    tokio::select! {
        () = impatience => Ok(()),
        ended = runtime.run() => ended.map_err(|error| match error {
            RunError::Login(_) => Failure::usage(error),
            _ => Failure::failed(error),
        }),
    }
}

async fn watch_events(mut events: broadcast::Receiver<Event>, busy: watch::Sender<bool>) {
    loop {
        match events.recv().await {
            Ok(Event::Busy(now)) => drop(busy.send_replace(now)),
            Ok(event) => logging::tell_operator(&event),
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}

/// The first signal starts the drain. The future ends at the second, which does not wait for it.
fn on_signals(bridge: Handle) -> Result<impl Future<Output = ()>, Failure> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::failed)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::failed)?;
    Ok(async move {
        let mut next = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        next().await;
        tracing::info!("stopping; whatever is unfinished is taken up by the next start");
        bridge.shutdown();
        next().await;
    })
}
