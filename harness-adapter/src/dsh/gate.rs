//! The plugin that puts dsh's tool calls to the gate, and the check that dsh has loaded it.

use std::path::Path;

use larkrein_core::ports::{AgentEvent, Gating, Outlet};
use serde_json::{Value, json};

use super::Dsh;
use super::link::Link;
use crate::json::{items, string};

/// The plugin's source. It needs a file name that ends in `.mjs`.
pub const DSH_GATE_PLUGIN: &str = include_str!("gate.mjs");
/// The id of its entry. dsh loads one of each id, however many patches insert it.
pub const DSH_GATE_ID: &str = "larkrein-gate";

/// The line of a dsh patch file that loads the `plugin`, which then speaks for `agent` at `socket`.
pub fn dsh_gate_patch(plugin: &Path, socket: &Path, agent: &str) -> String {
    let config = json!({"socket": socket.to_string_lossy(), "agent": agent});
    let entry = json!({"id": DSH_GATE_ID, "name": plugin.to_string_lossy(), "config": config});
    format!("- {}", json!({"insert": [entry]}))
}

impl Link {
    /// dsh starts, and runs ungated, even if the plugin's file is missing.
    pub(super) async fn gating(&self) -> Gating {
        let Ok(inventory) = self.call::<Value>("pluginInventory/list", json!({})).await else {
            return Gating::Unknown;
        };
        let is_gate = |entry: &Value| {
            string(&entry["entryId"]).ends_with(DSH_GATE_ID) && entry["fiberPhase"] == "active"
        };
        match items(&inventory["entries"]).iter().any(is_gate) {
            true => Gating::EveryCall,
            false => Gating::NoPlugin,
        }
    }

    /// Checks now, and again whenever a session starts to work, since plugins come and go.
    pub(super) async fn watch_gating(&self, outlet: &dyn Outlet) {
        let (mut running, mut last) = (self.running.subscribe(), None);
        loop {
            let gating = self.gating().await;
            if last.replace(gating) != Some(gating) && gating == Gating::NoPlugin {
                tracing::warn!("dsh runs without the gate; run `larkrein hook install dsh`");
            }
            outlet.report(AgentEvent::Gating(gating)).await;
            while running.changed().await.is_ok() && running.borrow().is_empty() {}
        }
    }
}

impl Dsh {
    /// Brings the bridge up to date, if there is meant to be a gate.
    pub(super) async fn report_gating(&self) {
        let live = self.with_live(|live| (live.link.clone(), live.outlet.clone()));
        if let Some((link, outlet)) = live.ok().filter(|_| self.is_gated) {
            outlet.report(AgentEvent::Gating(link.gating().await)).await;
        }
    }
}
