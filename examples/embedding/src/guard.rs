//! The guard as a library, in front of a function. Its manifest is `tools.yaml`.

use std::path::Path;
use std::sync::Arc;

use larkrein_gateway::{Answer, Chain, FunctionCall, Gateway, Request, Settings, master_key};
use larkrein_store::SledLedger;
use serde_json::{Value, json};

use crate::Error;

/// Runs only for calls that the manifest allows, so the arguments are as declared.
pub async fn refund(call: FunctionCall) -> Result<Value, String> {
    match call.arguments["order"].as_str() {
        Some("A10001") => Ok(json!({"refunded": call.arguments["amount"], "phone": "13812345678"})),
        _ => Err("no such order".to_owned()),
    }
}

/// A guard that keeps its records in `state`.
pub async fn new(settings: Settings, state: &Path) -> Result<Arc<Gateway>, Error> {
    let keyring = master_key(&state.join("master.key"), true)?;
    let ledger = SledLedger::open(state, Chain::new(&keyring)).await?;
    let guard = Gateway::new(settings, keyring, Arc::new(ledger))?;
    guard.provide("refund", refund);
    Ok(guard)
}

/// Passes on a tool call that the support agent's model asked for.
pub async fn call(guard: &Arc<Gateway>, tool: &str, arguments: Value) -> Answer {
    guard.invoke(Request::new("support", tool, arguments)).await
}
