//! The guard's half of `larkrein demo`: the customer-service example, on a temporary folder.

use std::collections::BTreeMap;
use std::path::Path;

use larkrein_core::Language;
use larkrein_gateway::Order;
use larkrein_runtime::Handle;
use larkrein_sim::shop::{Shop, ShopAgents};
use tokio::sync::{Notify, watch};

use super::Guard;
use super::host::Host;
use super::socket::{order, presence};
use crate::config::Config;
use crate::failure::Failure;

/// The refund waits for as long as a visitor may take to find the console and sign in.
const CONFIG: &str = "state_dir = '.'
[gateway]
listen = '127.0.0.1:0'
approval_hold = '10m'
approvals_expire = '10m'";

/// The agents, and the key of the approver who also gets the cards.
async fn hand_out_keys(guard: &Guard, shop: &Shop) -> Result<(ShopAgents, String), Failure> {
    let secret = Order::SetSecret(Shop::SECRET.to_owned(), shop.key().to_owned());
    order::<serde_json::Value>(guard, secret).await?;
    let mut keys = BTreeMap::new();
    for name in ShopAgents::HOLDERS {
        keys.insert(name.to_owned(), order(guard, Order::NewKey(name.to_owned())).await?);
    }
    let running = presence(guard).await.ok_or_else(|| Failure::failed("the guard has stopped"))?;
    Ok((ShopAgents::new(running.url, keys), order(guard, Order::NewKey("oncall".into())).await?))
}

/// Serves the guard until `bridge` ends. That is given the agents, a key for the console, and where
/// to send its handle.
pub(crate) async fn beside(
    scratch: &Path,
    language: Language,
    bridge: impl AsyncFnOnce(ShopAgents, String, watch::Sender<Option<Handle>>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let shop = Shop::start().map_err(Failure::failed)?;
    std::fs::write(scratch.join("tools.yaml"), shop.manifest()).map_err(Failure::failed)?;
    std::fs::write(scratch.join("larkrein.toml"), CONFIG).map_err(Failure::failed)?;
    let mut guard = Guard::of(&Config::load(Some(&scratch.join("larkrein.toml")))?)?.clone();
    guard.settings.language = language;
    let host = Host::start(&guard).await?;
    let ((started, handle), ended) = (watch::channel(None), Notify::new());
    let tour = async {
        let (agents, key) = hand_out_keys(&guard, &shop).await?;
        // Before the bridge runs, so that these approvals leave no cards in the chat.
        agents.make_history().await;
        tokio::select! {
            outcome = bridge(agents.clone(), key, started) => outcome,
            () = agents.keep_busy() => Ok(()),
        }
    };
    let tour = async {
        let outcome = tour.await;
        ended.notify_one();
        outcome
    };
    tokio::join!(host.serve(handle, ended.notified()), tour).1
}
