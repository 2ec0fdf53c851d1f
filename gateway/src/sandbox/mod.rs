//! Runs commands, each in a sandbox of its own. Nothing is set up before the first call needs it.

mod bubblewrap;
mod cgroup;
mod container;
mod interpreters;
mod probe;
mod process;
mod seatbelt;
mod seccomp;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use larkrein_core::guard::sandbox::{Launch, Limits, Mount, Plan};
use larkrein_core::guard::state::{Job, Vault};
use larkrein_core::guard::{Attempt, Redactor, Refusal, Status};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use self::container::Containers;
use self::interpreters::Interpreters;
pub use self::probe::{Containment, probe_sandbox};
use self::process::Cell;
use crate::egress::Proxy;
use crate::gateway::{Gateway, lock};

/// Further calls wait, within their timeouts.
const AT_ONCE: usize = 16;
/// How long past its timeout a call may take to see its sandbox gone.
pub(crate) const STOP_WITHIN: Duration = Duration::from_secs(3);

pub(crate) struct Sandboxes {
    /// The manifest's.
    folder: PathBuf,
    hidden: Mutex<Vec<PathBuf>>,
    seats: Semaphore,
    interpreters: Interpreters,
    containers: Containers,
}

/// A sandbox that is known to be possible.
pub(crate) struct Blueprint {
    backend: Backend,
    limits: Limits,
    mounts: Vec<Mount>,
    /// larkrein's own files and, with `true`, folders.
    hidden: Vec<(PathBuf, bool)>,
    has_network: bool,
}

enum Backend {
    Bubblewrap,
    Container { program: &'static str, image: String, pool: usize },
    Seatbelt,
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl Sandboxes {
    pub(crate) fn new(folder: &Path) -> Self {
        Self {
            folder: std::env::current_dir().unwrap_or_default().join(folder),
            hidden: Mutex::default(),
            seats: Semaphore::new(AT_ONCE),
            interpreters: Interpreters::default(),
            containers: Containers::default(),
        }
    }

    pub(crate) async fn close(&self) {
        self.containers.close().await;
        cgroup::removed().await;
    }

    /// Comes before any approval, so that no one is asked about what cannot run.
    pub(crate) async fn prepare(
        &self,
        job: &Job,
        vault: &Vault,
    ) -> Result<(Blueprint, Launch), Refusal> {
        let plan = job.permit.tool.sandbox().expect("the executor is a sandbox");
        let mut launch = job.permit.launch(vault)?;
        let blueprint = self.blueprint(plan, Some(&mut launch)).await;
        Ok((blueprint.map_err(|cause| Refusal::new(Status::Unavailable, cause))?, launch))
    }

    /// With no `launch`, it has every interpreter that the tool may need.
    async fn blueprint(
        &self,
        plan: Plan<'_>,
        mut launch: Option<&mut Launch>,
    ) -> Result<Blueprint, String> {
        let mut mounts = plan.mounts(&self.folder, &std::env::home_dir().unwrap_or_default());
        let mut programs = plan.programs();
        programs.retain(|it| {
            plan.image().is_none() && launch.as_ref().is_none_or(|l| l.program() == it)
        });
        for program in programs {
            let Some(found) = self.interpreters.find(&program, &self.folder).await? else {
                continue;
            };
            launch.iter_mut().for_each(|launch| launch.use_interpreter(&found));
            mounts.extend(found.parts.into_iter().map(|host| Mount { inside: host.clone(), host }));
        }
        for mount in &mut mounts {
            mount.host = mount.host.canonicalize().map_err(|error| {
                format!(
                    "The sandbox cannot be shown {}: {error}. Correct `files`.",
                    mount.host.display()
                )
            })?;
            mount.check_apart_from(&lock(&self.hidden))?;
        }
        mounts.sort();
        let (backend, limits) = match plan.image() {
            Some(image) => {
                let engine = self.containers.engine_with(image).await?;
                let (program, image, pool) = (engine.program, image.to_owned(), plan.pool());
                let limits = plan.limits(&engine.limits, container::LIMITS_FIX)?;
                (Backend::Container { program, image, pool }, limits)
            }
            None if cfg!(target_os = "macos") => (Backend::Seatbelt, plan.seatbelt_limits()?),
            None => {
                bubblewrap::check().await?;
                (Backend::Bubblewrap, plan.limits(&cgroup::enforceable().await, cgroup::FIX)?)
            }
        };
        let with_kind = |path: &PathBuf| Some((path.clone(), path.metadata().ok()?.is_dir()));
        let hidden = lock(&self.hidden).iter().filter_map(with_kind).collect();
        Ok(Blueprint { backend, limits, mounts, hidden, has_network: !plan.network().is_off() })
    }

    async fn start(&self, blueprint: &Blueprint) -> Result<Cell, String> {
        let started = match &blueprint.backend {
            Backend::Bubblewrap => bubblewrap::start(blueprint).await,
            Backend::Container { program, image, pool } => {
                self.containers.start(program, image, *pool, blueprint).await
            }
            Backend::Seatbelt => seatbelt::start(blueprint).await,
        };
        started.map_err(|error| format!("The sandbox did not start: {error}"))
    }
}

impl Gateway {
    /// Keeps `paths`, such as the state folder, out of sandboxes, and refuses those whose `files`
    /// would show one.
    pub fn hide_from_sandboxes(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let resolved = paths.into_iter().map(|path| path.canonicalize().unwrap_or(path));
        lock(&self.sandboxes.hidden).extend(resolved);
    }

    pub(crate) async fn run_sandboxed(
        &self,
        (blueprint, launch): &(Blueprint, Launch),
        job: &Job,
        redactor: &Redactor,
        deadline: Instant,
    ) -> Attempt {
        let plan = job.permit.tool.sandbox().expect("the executor is a sandbox");
        let Ok(_seat) = timeout_at(deadline, self.sandboxes.seats.acquire()).await else {
            return Attempt::Barred(format!("All {AT_ONCE} sandboxes stayed busy."));
        };
        let late = "The sandbox did not start in time. Raise the tool's timeout_ms.";
        let started = timeout_at(deadline, self.sandboxes.start(blueprint)).await;
        let mut cell = match started.unwrap_or_else(|_| Err(late.to_owned())) {
            Ok(cell) => cell,
            Err(cause) => return Attempt::Barred(cause),
        };
        let listener = cell.proxy.take();
        let port = listener.as_ref().and_then(|it| Some(it.local_addr().ok()?.port()));
        let proxy = async {
            if let Some(listener) = listener {
                Proxy { gateway: self, network: plan.network(), job, redactor }
                    .serve(listener)
                    .await;
            }
            std::future::pending().await
        };
        tokio::select! {
            ran = cell.run(launch.input(port), plan.kept_bytes(), deadline) => Attempt::Ran(ran),
            never = proxy => never,
        }
    }
}
