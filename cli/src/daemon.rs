//! `larkrein run`: makes the adapters that the configuration names, and runs until a signal.

use std::collections::BTreeMap;
use std::sync::Arc;

use larkrein_core::ports::{Harness, Store};
use larkrein_harness_adapter::{Acp, Dsh, LocalWorkspaces};
use larkrein_runtime::{Event, Handle, Ports, RunError, Runtime};
use larkrein_store::SledStore;
use larkrein_transport_feishu::{self as feishu, Feishu};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};
use tokio::task::JoinSet;

use crate::config::{Agent, Config};
use crate::failure::Failure;
use crate::{awake, control, instance, logging};

fn credential(name: &str) -> Result<String, Failure> {
    let value = std::env::var(name).unwrap_or_default().trim().to_owned();
    if value.is_empty() {
        return Err(Failure::usage(format!(
            "{name} is not set. Copy it from the app's Credentials page in the Feishu developer console, and export it"
        )));
    }
    Ok(value)
}

fn client(config: &Config, app_id: &str, secret: &str) -> Result<Feishu, Failure> {
    let mut chat = feishu::Settings::new(config.feishu.brand, app_id, secret.into());
    chat.base_url.clone_from(&config.feishu.base_url);
    Feishu::new(chat).map_err(|error| Failure::usage(format!("[feishu]: {error}")))
}

/// A client of the configured app, which has opened no connection.
#[cfg(feature = "gateway")]
pub(crate) fn feishu(config: &Config) -> Result<Feishu, Failure> {
    let (app_id, secret) = credentials()?;
    client(config, &app_id, &secret)
}

pub(crate) fn credentials() -> Result<(String, String), Failure> {
    Ok((credential("FEISHU_APP_ID")?, credential("FEISHU_APP_SECRET")?))
}

/// What tells one Feishu app from all others.
pub(crate) fn app(config: &Config, app_id: &str) -> String {
    format!("{} {app_id}", config.feishu.base_url.as_deref().unwrap_or_default())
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
    let (app_id, secret) = credentials()?;
    let _only_copy = instance::claim(&app(&config, &app_id), &config.state_dir)?;
    let access = &config.settings.access;
    let has_agents = !config.agents.is_empty();
    if has_agents && access.users.is_empty() {
        tracing::warn!(
            "access.allowed_open_ids is empty, so no one is admitted; write to the bot, and this log shows your id"
        );
    }
    if has_agents && access.roots.is_empty() {
        tracing::warn!("access.allowed_workspaces is empty, so no session can be started or bound");
    }
    serve(config, &app_id, &secret, started).await
}

pub(crate) async fn serve(
    config: Config,
    app_id: &str,
    secret: &str,
    started: impl FnOnce(Handle),
) -> Result<(), Failure> {
    let store = SledStore::open(&config.state_dir).map_err(Failure::failed)?;
    serve_on(config, Arc::new(store), app_id, secret, started).await
}

pub(crate) async fn serve_on(
    config: Config,
    store: Arc<dyn Store>,
    app_id: &str,
    secret: &str,
    started: impl FnOnce(Handle),
) -> Result<(), Failure> {
    let chat = client(&config, app_id, secret)?;
    if config.agents.values().any(Agent::is_confined) {
        larkrein_harness_adapter::check_confinement().await.map_err(Failure::usage)?;
    }
    let mut agents = BTreeMap::new();
    for (name, agent) in config.agents {
        let adapter: Arc<dyn Harness> = match agent {
            Agent::Dsh(settings) => Arc::new(
                Dsh::new(settings)
                    .map_err(|error| Failure::usage(format!("[agents.{name}]: {error}")))?,
            ),
            Agent::Acp(settings) => Arc::new(Acp::new(settings)),
        };
        agents.insert(name, adapter);
    }
    let workspaces = Arc::new(LocalWorkspaces::new(&config.state_dir));
    let ports = Ports { agents, ..Ports::new(Arc::new(chat), workspaces) };
    let runtime = Runtime::new(config.settings, ports, store);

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
