//! Opens the gate for coding agents. Its folder holds nothing that an agent must not see.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use larkrein_gateway::{CodingGate, GateSocket, Gateway};
use larkrein_harness_adapter::{DSH_GATE_PLUGIN, dsh_gate_patch};
use larkrein_runtime::Handle;
use tokio::sync::watch;

use super::Guard;
use crate::config::{Agent, Config};
use crate::failure::Failure;

/// Where the gate's socket and dsh's plugin are.
pub(super) struct Folder(PathBuf);

impl Folder {
    pub(super) fn of(config: &Config) -> Self {
        Self(config.state_dir.join("gate"))
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.0.join("sock")
    }

    fn plugin(&self) -> PathBuf {
        self.0.join("dsh-plugin.mjs")
    }

    pub(super) fn dsh_patch(&self, agent: &str) -> String {
        dsh_gate_patch(&self.plugin(), &self.socket(), agent)
    }

    fn trouble(&self, error: io::Error) -> Failure {
        Failure::failed(format!("cannot set up the gate in {}: {error}", self.0.display()))
    }

    /// Makes it, with the plugin of this version.
    pub(super) fn prepare(&self) -> Result<(), Failure> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        made.and_then(|()| refresh(&self.plugin(), DSH_GATE_PLUGIN)).map_err(|it| self.trouble(it))
    }
}

/// A dsh that runs loads a file again when it is written.
fn refresh(path: &Path, text: &str) -> io::Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::write(path, text)
}

/// Puts the configured agents behind the gate, which the future serves for ever. The caller must
/// be the only guard on `state_dir`.
pub(super) fn open(
    config: &mut Config,
    gateway: Arc<Gateway>,
    mut bridge: watch::Receiver<Option<Handle>>,
) -> Result<impl Future<Output = ()> + use<>, Failure> {
    let folder = Folder::of(config);
    folder.prepare()?;
    let socket = GateSocket::bind(&folder.socket()).map_err(|it| folder.trouble(it))?;
    // Replicas may have the same path, but each has a folder of its own.
    let identity = folder.0.metadata().map_err(|it| folder.trouble(it))?;
    let door = format!("{} {:?}", identity.ino(), identity.created().ok());
    let (places, language) = (Guard::of(config)?.places(), config.settings.language);
    let gate = Arc::new(CodingGate::new(gateway, places, language, &door));
    for (name, agent) in &mut config.agents {
        match agent {
            Agent::Acp(settings) => settings.gate = Some((name.clone(), gate.clone())),
            Agent::Dsh(settings) => {
                let patch = folder.0.join(format!("{}.yml", name.as_str().replace('/', " ")));
                refresh(&patch, &folder.dsh_patch(name.as_str()))
                    .map_err(|it| folder.trouble(it))?;
                settings.gate_patch = Some(patch);
            }
        }
    }
    Ok(async move {
        let follow_bridge = async {
            while bridge.changed().await.is_ok() {
                gate.use_roster(bridge.borrow().clone().map(|handle| Arc::new(handle) as _));
            }
        };
        tokio::join!(follow_bridge, gate.withdraw_leftovers(), socket.serve(gate.clone()));
    })
}
