//! What an operator can tell a gateway, whether it is serving or was opened for that alone.

use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::state::{KEYS, Pin, Undo, VAULT};
use larkrein_core::guard::{Executor, LedgerError, Refusal, Status, TraceId, draft_from_mcp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::gateway::{Gateway, Reads, random};
use crate::pipeline::{Authority, new_call};

/// An operator's command. It may hold a secret, so it cannot be printed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Makes a key for an agent or approver, and gives it.
    NewKey(String),
    /// Revokes someone's keys, and gives how many.
    RevokeKeys {
        /// Whose.
        name: String,
        /// Whether the newest goes on working.
        keep_newest: bool,
    },
    /// Gives every [`KeyRecord`](larkrein_core::guard::state::KeyRecord).
    ListKeys,
    /// Stores a name's secret.
    SetSecret(String, String),
    /// Removes a secret.
    RemoveSecret(String),
    /// Gives the secrets' names.
    ListSecrets,
    /// Gives the [`Head`](larkrein_core::guard::Head) of the audit trail.
    Head,
    /// Has a listening gateway probe itself, and gives what it [`Probed`](crate::Probed).
    Probe,
    /// Gives a draft of manifest entries for an MCP server's tools.
    Import(String),
    /// Accepts an MCP tool as its server now describes it, and gives that description.
    Accept(String),
    /// Undoes a trace's calls, and gives a [`RollbackStep`] for each.
    Rollback(TraceId),
}

/// What became of one call in a rollback.
#[derive(Debug, Serialize, Deserialize)]
pub struct RollbackStep {
    /// The tool whose call was to be undone.
    pub undoes: String,
    /// The tool that undoes it.
    pub with: Option<String>,
    /// Why it was not undone.
    pub refusal: Option<Refusal>,
}

fn text(error: LedgerError) -> String {
    error.0
}

impl Gateway {
    /// Carries out `order`.
    ///
    /// # Errors
    /// Names the cause and the fix.
    pub async fn obey(self: &Arc<Self>, order: Order) -> Result<Value, String> {
        let (keys, vault) = (Reads::Under(KEYS), Reads::Keys(&[VAULT]));
        let manifest = self.manifest().await;
        Ok(match order {
            Order::NewKey(name) => {
                let made =
                    self.transact(Reads::Keys(&[]), |it| it.new_key(&manifest, &name, random()));
                json!(made.await.map_err(text)??)
            }
            Order::RevokeKeys { name, keep_newest } => {
                json!(
                    self.transact(keys, |it| it.revoke_keys(&name, keep_newest))
                        .await
                        .map_err(text)??
                )
            }
            Order::ListKeys => json!(self.transact(keys, |it| it.keys()).await.map_err(text)?),
            Order::SetSecret(name, value) => {
                json!(
                    self.transact(vault, |it| it.set_secret(&name, &value))
                        .await
                        .map_err(text)??
                )
            }
            Order::RemoveSecret(name) => {
                json!(self.transact(vault, |it| it.remove_secret(&name)).await.map_err(text)??)
            }
            Order::ListSecrets => self.vault().await.map_err(text)?.names().collect(),
            Order::Head => json!(self.ledger.head().await.map_err(text)?),
            Order::Probe => json!(self.probe().await?),
            Order::Import(server) => {
                let tools = self.tools_of(&server).await?;
                // What is being reviewed now is what a first call must still find.
                for pin in tools.iter().map(|tool| Pin::new(&server, tool)) {
                    let keys = [pin.record()];
                    self.transact(Reads::Keys(&keys), |it| drop(it.check_pin(&pin, "")))
                        .await
                        .map_err(text)?;
                }
                json!(
                    draft_from_mcp(&server, &tools)
                        .map_err(|cause| format!("{server}: {cause}"))?
                )
            }
            Order::Accept(name) => {
                let Some(Executor::Mcp { server, tool }) =
                    manifest.tool(&name).map(|it| it.executor())
                else {
                    return Err(format!(
                        "the manifest has no tool {name:?} that is reached by `mcp`"
                    ));
                };
                let listed = self.tools_of(server).await?.into_iter().find(|it| it["name"] == tool);
                let listed =
                    listed.ok_or_else(|| format!("{server} no longer has the tool {tool:?}"))?;
                let pin = Pin::new(server, &listed);
                self.transact(Reads::Keys(&[pin.record()]), |it| it.accept_pin(&pin))
                    .await
                    .map_err(text)?;
                listed
            }
            Order::Rollback(trace) => json!(self.roll_back(&trace).await.map_err(text)?),
        })
    }

    async fn tools_of(&self, server: &str) -> Result<Vec<Value>, String> {
        let (manifest, vault) = (self.manifest().await, self.vault().await.map_err(text)?);
        let link =
            self.servers.link(&manifest, &vault, server, "").await.map_err(|it| it.reason)?;
        link.tools().await.map_err(|refusal| refusal.reason)
    }

    /// Stops at the first call that was tried and not undone, since the earlier ones may depend on
    /// it. Running it again goes on from there.
    async fn roll_back(
        self: &Arc<Self>,
        trace: &TraceId,
    ) -> Result<Vec<RollbackStep>, LedgerError> {
        let undos = self.transact(Reads::Under(&Undo::records(trace)), |it| it.undos()).await?;
        let mut steps = Vec::new();
        for (record, Undo { agent, undoes, call }) in undos {
            let (tool, arguments) = match call {
                Ok(call) => call,
                Err(cause) => {
                    let refusal =
                        Some(Refusal::new(Status::Failed, format!("Undo it by hand: {cause}.")));
                    steps.push(RollbackStep { undoes, with: None, refusal });
                    continue;
                }
            };
            let call = new_call(trace.clone(), tool.clone(), arguments, Some(record.clone()));
            let refusal =
                self.call(Authority::Rollback(agent), call, Duration::ZERO, None).await.err();
            let is_stuck = refusal.is_some();
            steps.push(RollbackStep { undoes, with: Some(tool), refusal });
            if is_stuck {
                break;
            }
            self.transact(Reads::Keys(&[&record]), |it| it.delete(&record)).await?;
        }
        Ok(steps)
    }
}
