//! Tries each tool's sandbox without running its command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use larkrein_core::guard::Manifest;
use larkrein_core::guard::sandbox::{Limit, Plan};
use serde::Serialize;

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
