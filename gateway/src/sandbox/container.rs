//! Containers of Podman or Docker. Each serves one call, and some are started ahead of theirs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use larkrein_core::guard::sandbox::{ContainerEngine, container_arguments};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use super::Blueprint;
use super::process::{Cell, Tether, ask, command};
use crate::egress::{HELPER_FLAG, Handover};
use crate::gateway::{lock, random};

pub(super) const LIMITS_FIX: &str = "Run the container engine as root, or on cgroups v2 with `Delegate=cpu memory pids` in user@.service.";
/// For all tools together.
const MOST_SPARES: usize = 32;
/// So an idle gateway keeps none, and none stays with an old image or an old manifest.
const SPARE_LIFE: Duration = Duration::from_secs(600);

/// By name, each with the arguments that it was started with.
type Spares = Mutex<BTreeMap<String, (Vec<String>, Cell)>>;

#[derive(Default)]
pub(super) struct Containers {
    engine: OnceCell<ContainerEngine>,
    /// Those that were found.
    images: Mutex<BTreeSet<String>>,
    spares: Arc<Spares>,
    expiries: Mutex<JoinSet<()>>,
}

async fn find_engine() -> Result<ContainerEngine, String> {
    for program in ["podman", "docker"] {
        let info = ask(command(program).args(["info", "--format", "{{json .}}"])).await;
        if let Some(engine) = info.ok().and_then(|it| ContainerEngine::from_info(program, &it)) {
            return Ok(engine);
        }
    }
    Err("The tool has an `image`, but neither `podman info` nor `docker info` works for \
         larkrein's user. Install or start one of them."
        .to_owned())
}

/// A container that has no command yet ends when its input closes. A tether ends any other.
fn spawn(program: &str, arguments: &[String]) -> io::Result<(String, Cell)> {
    let name = format!("larkrein-{}", hex::encode(random::<8>()));
    let cleanup = r#"[ "$ended" ] || exec "$1" rm --force --volumes "$2""#;
    let tether = Tether::spawn(cleanup, [program.as_ref(), name.as_ref()])?;
    let mut cell = Cell::spawn(command(program).args(["run", "--name", &name]).args(arguments))?;
    cell.tether = Some(tether);
    Ok((name, cell))
}

/// An image cannot run our helper, so that enters the container's network from outside.
async fn listen_in(program: &str, name: &str) -> io::Result<TcpListener> {
    let handover = Handover::new()?;
    let found =
        ask(command(program).args(["inspect", "--format", "{{.State.Pid}} {{.Id}}", name])).await?;
    let mounts = |process| std::fs::read_to_string(format!("/proc/{process}/mountinfo"));
    // With an engine in a virtual machine, the number would be some other process of this one.
    let (process, _) = (found.split_once(' '))
        .filter(|(process, id)| mounts(*process).is_ok_and(|mounts| mounts.contains(id)))
        .ok_or_else(|| io::Error::other("the container is not on this machine"))?;
    ask(command("/proc/self/exe").arg(HELPER_FLAG).arg(handover.path()).arg(process)).await?;
    handover.receive()
}

impl Containers {
    pub(super) async fn engine_with(&self, image: &str) -> Result<&ContainerEngine, String> {
        let engine = self.engine.get_or_try_init(find_engine).await?;
        if !lock(&self.images).contains(image) {
            let program = engine.program;
            ask(command(program).args(["image", "inspect", image])).await.map_err(|_| {
                format!("The image {image} is not here. As larkrein's user, run `{program} pull {image}`.")
            })?;
            lock(&self.images).insert(image.to_owned());
        }
        Ok(engine)
    }

    pub(super) async fn start(
        &self,
        program: &str,
        image: &str,
        pool: usize,
        blueprint: &Blueprint,
    ) -> io::Result<Cell> {
        let arguments = container_arguments(image, &blueprint.limits, &blueprint.mounts);
        let (name, mut cell) =
            self.take(&arguments).map_or_else(|| spawn(program, &arguments), Ok)?;
        cell.ready().await?;
        if blueprint.has_network {
            let fix = "With an `image`, `network` needs Linux, and Podman or larkrein as root";
            let listener = listen_in(program, &name).await;
            cell.proxy =
                Some(listener.map_err(|error| io::Error::other(format!("{error}. {fix}.")))?);
        }
        self.refill(program, &arguments, pool);
        Ok(cell)
    }

    fn take(&self, arguments: &[String]) -> Option<(String, Cell)> {
        let mut spares = lock(&self.spares);
        spares.retain(|_, (_, cell)| cell.is_alive());
        let (name, (_, cell)) = spares.extract_if(.., |_, (own, _)| own == arguments).next()?;
        Some((name, cell))
    }

    fn refill(&self, program: &str, arguments: &[String], pool: usize) {
        let (mut spares, mut expiries) = (lock(&self.spares), lock(&self.expiries));
        while expiries.try_join_next().is_some() {}
        let there = spares.values().filter(|(own, _)| own == arguments).count();
        for _ in 0..pool.saturating_sub(there).min(MOST_SPARES - spares.len()) {
            let Ok((name, cell)) = spawn(program, arguments) else { return };
            spares.insert(name.clone(), (arguments.to_owned(), cell));
            let spares = self.spares.clone();
            expiries.spawn(async move {
                tokio::time::sleep(SPARE_LIFE).await;
                lock(&spares).remove(&name);
            });
        }
    }

    pub(super) async fn close(&self) {
        let spares = std::mem::take(&mut *lock(&self.spares));
        join_all(spares.into_values().map(|(_, cell)| cell.dismiss())).await;
    }
}
