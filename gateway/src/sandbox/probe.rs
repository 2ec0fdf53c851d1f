//! Tries each tool's sandbox without running its command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use larkrein_core::guard::Manifest;
use larkrein_core::guard::rollout::Canary;
use larkrein_core::guard::sandbox::{Limit, Plan};
use larkrein_core::guard::state::Vault;
use serde::Serialize;
use tokio::time::Instant;

use super::{Backend, Sandboxes};
use crate::gateway::lock;

/// A sandbox that started on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Containment {
    /// `bubblewrap`, `podman`, `docker` or `seatbelt (unverified)`.
    pub backend: &'static str,
    /// The limits that it lacks: those written as `unlimited`, and defaults that are not to be had.
    pub unlimited: Vec<Limit>,
}

/// Starts and ends the sandbox of every tool that has one, and gives the outcomes by the tools'
/// names. An error is what a call would be refused with, and names the fix.
///
/// `manifest_file` is where `manifest` was read from. `hidden` is what the gateway is given in
/// [`hide_from_sandboxes`](crate::Gateway::hide_from_sandboxes).
pub async fn probe_sandbox(
    manifest: &Manifest,
    manifest_file: &Path,
    hidden: &[PathBuf],
) -> BTreeMap<String, Result<Containment, String>> {
    let sandboxes = Sandboxes::new(manifest_file.parent().unwrap_or(manifest_file));
    lock(&sandboxes.hidden).extend(hidden.iter().filter_map(|path| path.canonicalize().ok()));
    let mut outcomes = BTreeMap::new();
    for tool in manifest.tools() {
        let Some(plan) = tool.sandbox() else { continue };
        outcomes.insert(tool.name().to_owned(), sandboxes.probe(plan).await);
    }
    sandboxes.close().await;
    outcomes
}

impl Sandboxes {
    /// Starts each tool's sandbox, and runs a [`Canary`] unless all of those are containers.
    pub(crate) async fn survey(&self, manifest: &Manifest) -> Result<String, String> {
        let plans =
            Vec::from_iter(manifest.tools().filter_map(|it| Some((it.name(), it.sandbox()?))));
        for (tool, plan) in &plans {
            self.probe(*plan).await.map_err(|cause| format!("{tool}: {cause}"))?;
        }
        if !plans.is_empty() && plans.iter().all(|(_, plan)| plan.image().is_some()) {
            return Ok(format!("the containers of {} tool(s) start", plans.len()));
        }
        let canary = Canary::new(&lock(&self.hidden), std::fs::read_link("/proc/self/ns/net").ok());
        let tool = &canary.permit.tool;
        let plan = tool.sandbox().expect("the canary has a sandbox");
        let mut launch = canary.permit.launch(&Vault::default()).map_err(|it| it.reason)?;
        let cell = self.start(&self.blueprint(plan, Some(&mut launch)).await?).await?;
        let deadline = Instant::now() + tool.timeout();
        canary.outcome(&cell.run(launch.input(None), plan.kept_bytes(), deadline).await)
    }

    async fn probe(&self, plan: Plan<'_>) -> Result<Containment, String> {
        let mut blueprint = self.blueprint(plan, None).await?;
        let backend = match &mut blueprint.backend {
            Backend::Bubblewrap => "bubblewrap",
            Backend::Container { program, pool, .. } => {
                *pool = 0;
                *program
            }
            Backend::Seatbelt => "seatbelt (unverified)",
        };
        self.start(&blueprint).await?.dismiss().await;
        let lacks = |limit: &Limit| !blueprint.limits.kinds().any(|held| held == *limit);
        Ok(Containment { backend, unlimited: Limit::ALL.into_iter().filter(lacks).collect() })
    }
}
