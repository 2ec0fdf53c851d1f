//! The guard's part of `larkrein doctor`. It makes no key, ledger or table.

use std::time::Duration;

use clap::ValueEnum;
use larkrein_core::doctor::{self, Check, Daemon, Finding};
use larkrein_core::guard::{Head, Manifest};
use larkrein_gateway::{Listener, Order, probe_sandbox};
use tokio::net::UnixStream;

use super::gate::Folder;
use super::hook::Hooked;
use super::{Guard, socket};
use crate::config::Config;
use crate::doctor::in_time;
use crate::failure::Failure;

const PATIENCE: Duration = Duration::from_secs(10);

/// Whether a guard runs, with or without a bridge.
pub(crate) async fn daemon(config: &Config) -> Daemon {
    let Some(guard) = &config.gateway else { return Daemon::Stopped };
    match tokio::time::timeout(PATIENCE, socket::presence(guard)).await {
        Ok(presence) => presence.map_or(Daemon::Stopped, |it| Daemon::Running(it.pid, None)),
        Err(_) => Daemon::Ailing("the guard runs, but does not answer".to_owned()),
    }
}

pub(crate) async fn examine(config: &Config, daemon: &Daemon) -> Vec<Finding> {
    let is_gate_open = UnixStream::connect(Folder::of(config).socket()).await.is_ok();
    let hook = |it: &Hooked| doctor::hook(it.name(), it.installation(config), is_gate_open);
    let mut hooks = Vec::from_iter(Hooked::value_variants().iter().filter_map(hook));
    let Some(guard) = &config.gateway else { return hooks };
    if hooks.is_empty() {
        hooks.push(Check("hooks").ok("none installed; only agents at your desk need one"));
    }
    let (manifest, is_stopped) = (guard.manifest(), matches!(daemon, Daemon::Stopped));
    let ledger = async {
        let fix = "Do that; the guard refuses every call without its ledger";
        vec![Check("ledger").tried(ledger(guard).await.map_err(|it| it.message), fix)]
    };
    let (doors, ledger, sandboxes) = tokio::join!(
        in_time("guard", doors(guard, is_stopped, is_gate_open)),
        in_time("ledger", ledger),
        in_time("sandbox", sandboxes(guard, manifest.as_ref().ok())),
    );
    [read(guard, &manifest), doors, hooks, ledger, sandboxes].concat()
}

fn read(guard: &Guard, manifest: &Result<Manifest, Failure>) -> Vec<Finding> {
    let (check, fix) = (Check("manifest"), "Correct it; `larkrein policy check` reads it again");
    let manifest = match manifest {
        Ok(manifest) => manifest,
        Err(failure) => return vec![check.failed(&failure.message, fix)],
    };
    let (place, tools) = (guard.settings.manifest.display(), manifest.tools().count());
    let warnings = guard.warnings(manifest).into_iter().map(|it| check.warning(it, fix));
    [check.ok(format!("{place} has {tools} tool(s)"))].into_iter().chain(warnings).collect()
}

async fn doors(guard: &Guard, is_stopped: bool, is_gate_open: bool) -> Vec<Finding> {
    let (check, gate, restart) = (Check("guard"), Check("gate"), "Restart larkrein");
    if is_stopped {
        let tls = guard.tls.as_ref().map(|(chain, key)| (chain.as_path(), key.as_path()));
        let bound = Listener::bind(guard.listen, tls).await;
        let outcome = bound.map(|_| format!("it can listen on {}", guard.listen));
        let fix = "Stop what has that address, or correct [gateway]";
        return vec![check.tried(outcome, fix), gate.unknown("larkrein is not running")];
    }
    let listening = socket::presence(guard).await.map(|it| format!("listening on {}", it.url));
    let open = is_gate_open.then_some("its socket answers").ok_or("its socket does not answer");
    vec![
        check.tried(listening.ok_or("the running larkrein has no guard"), restart),
        gate.tried(open, restart),
    ]
}

async fn ledger(guard: &Guard) -> Result<String, Failure> {
    let (keyring, none) = (guard.existing_keyring()?, "there is none yet".to_owned());
    let counted = |head: Head| format!("it answers, with {} audit record(s)", head.seq);
    if socket::connect(guard).await.is_some() {
        return socket::order(guard, Order::Head).await.map(counted);
    }
    #[cfg(feature = "postgres")]
    if let Some(database) = guard.database()? {
        let chain = keyring.as_ref().map(larkrein_core::guard::Chain::new);
        let head = database.inspect(chain.as_ref()).await.map_err(Failure::failed)?;
        return Ok(head.map_or("the database answers, and is empty".to_owned(), counted));
    }
    let Some(keyring) = keyring.filter(|_| guard.has_local_ledger()) else { return Ok(none) };
    guard.ledger(&keyring).await?.head().await.map(counted).map_err(Failure::failed)
}

async fn sandboxes(guard: &Guard, manifest: Option<&Manifest>) -> Vec<Finding> {
    let check = Check("sandbox");
    let Some(manifest) = manifest else { return vec![check.unknown("it needs the manifest")] };
    let probed = probe_sandbox(manifest, &guard.settings.manifest, &guard.private_paths()).await;
    let findings = probed.iter().map(|(tool, started)| {
        let started = started.as_ref().map(|it| (it.backend, it.unlimited.as_slice()));
        doctor::sandbox(tool, started.map_err(String::as_str))
    });
    findings.chain(probed.is_empty().then(|| check.ok("no tool needs one"))).collect()
}
