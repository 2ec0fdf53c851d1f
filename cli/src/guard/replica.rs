//! What only a replica does: it keeps its ledger in PostgreSQL, and takes turns at Feishu.

use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::{Chain, Ledger, Verifier};
use larkrein_gateway::Gateway;
use larkrein_runtime::Handle;
use larkrein_store::{Database, PostgresLedger, SledLedger};
use tokio::sync::watch;

use super::Guard;
use crate::config::Config;
use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::{daemon, instance, output};

/// Leaves the others time to try, and does not hammer Feishu with a secret that it refuses.
const AFTER_A_FAILURE: Duration = Duration::from_secs(5);
const UNTIL_RECONNECTED: Duration = Duration::from_secs(1);

impl Guard {
    pub(super) fn database(&self) -> Result<Option<Database>, Failure> {
        let read = |name: &String| {
            let url = std::env::var(name).ok().filter(|url| !url.trim().is_empty());
            let url = url.ok_or_else(|| {
                Failure::usage(format!(
                    "{name} is not set. gateway.database_url_env names it; export the database's URL in it"
                ))
            })?;
            Database::parse(&url).map_err(|error| Failure::usage(format!("{name}: {error}")))
        };
        self.database_url_env.as_ref().map(read).transpose()
    }

    pub(super) async fn shared_ledger(
        &self,
        database: Database,
    ) -> Result<PostgresLedger, Failure> {
        // For the socket.
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        made.map_err(|error| {
            Failure::failed(format!("cannot make {}: {error}", self.folder.display()))
        })?;
        PostgresLedger::open(database, Chain::new(&self.keyring()?)).await.map_err(Failure::usage)
    }
}

/// `larkrein migrate`.
pub(super) async fn migrate(guard: &Guard) -> Result<(), Failure> {
    let database = guard.database()?.ok_or_else(|| {
        Failure::usage("say where to: set database_url_env = \"DATABASE_URL\" in [gateway], and export the database's URL in that variable")
    })?;
    let place = guard.folder.display();
    if !guard.has_local_ledger() {
        return Err(Failure::failed(format!("there is nothing to move: {place} has no ledger")));
    }
    // Its lock keeps a single node from running meanwhile.
    let chain = Chain::new(&guard.keyring()?);
    let local = SledLedger::open(&guard.folder, chain.clone()).await.map_err(Failure::failed)?;
    let shared = guard.shared_ledger(database).await?;
    let is_moved = shared.import(&local).await.map_err(Failure::failed)?;
    let ours = local.head().await.map_err(Failure::failed)?;
    let theirs = shared.head().await.map_err(Failure::failed)?;
    let checked = Verifier::new(chain, theirs, Some((ours.seq, ours.mac))).read(&shared).await;
    let records = checked.map_err(Failure::failed)?.map_err(|cause| {
        Failure::failed(if is_moved {
            format!("the copy in the database does not verify: {cause}")
        } else {
            format!("the database is in use, and does not have this machine's history ({cause}). Nothing was changed; move into an empty database")
        })
    })?;
    let done = if is_moved { "Moved" } else { "Already moved" };
    output::print(&format!(
        "{done}: the database has the keys, secrets, approvals and audit trail, which verifies with {records} record(s).\nOf {place}, only the master key is still used."
    ))
}

/// Runs the bridge whenever this replica has the lead, until `stopping`.
pub(super) async fn take_turns(
    mut config: Config,
    database: Database,
    gateway: Arc<Gateway>,
    bridge: &watch::Sender<Option<Handle>>,
    stopping: impl AsyncFn(),
) -> Result<(), Failure> {
    let app = Credentials::load(&config.state_dir)?;
    let _no_single_copy = instance::share(&config, &app.app_id)?;
    // No agent works here, and the inhibitor would inherit the database's URL.
    config.keep_awake = false;
    loop {
        let lease = tokio::select! {
            biased;
            () = stopping() => return Ok(()),
            lease = database.lead() => lease,
        };
        let Ok(store) = gateway.take_over_cards().await else {
            // Its ledger has yet to reconnect. The guard logs why.
            drop(lease);
            tokio::time::sleep(UNTIL_RECONNECTED).await;
            continue;
        };
        tracing::info!("this replica leads, and connects to Feishu");
        let started = |handle| drop(bridge.send_replace(Some(handle)));
        let term = daemon::serve_on(config.clone(), store, &app, started);
        // The bridge hears only of signals that come once it runs.
        let pass_on_stop = async {
            stopping().await;
            if let Ok(handle) = bridge.subscribe().wait_for(Option::is_some).await {
                handle.iter().for_each(Handle::shutdown);
            }
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = term => Some(ended),
            () = lease.lost() => None,
            never = pass_on_stop => never,
        };
        bridge.send_replace(None);
        drop(lease);
        match ended {
            Some(Ok(())) => return Ok(()),
            None => tracing::warn!("this replica has lost the database, and lets go of Feishu"),
            Some(Err(failure)) => {
                tracing::error!("this replica gives up the lead: {}", failure.message);
                let _ = tokio::time::timeout(AFTER_A_FAILURE, stopping()).await;
            }
        }
    }
}
