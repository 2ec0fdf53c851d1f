//! The resources and prompts of MCP servers, for the agents that they are granted to. Like a
//! read-only tool's replies, they are masked, capped and audited.

use std::time::Duration;

use larkrein_core::guard::state::Credential;
use larkrein_core::guard::{Call, Entry, Event, Redactor, Refusal, Share, Status};
use serde_json::Value;
use tokio::time::Instant;

use crate::gateway::{Gateway, unrecorded};
use crate::pipeline::{attempt, conclude};
use crate::upstream::{Watcher, list_field};

const TIMEOUT: Duration = Duration::from_secs(30);

impl Gateway {
    /// `call.tool` is the MCP method. A list joins every granted server's; anything else is
    /// answered by the first that can.
    pub(crate) async fn share(
        &self,
        credential: &Credential,
        share: Share,
        call: Call,
        watcher: Watcher,
    ) -> Result<Value, Refusal> {
        let (manifest, holder) = self.identify(credential).await?;
        let caller = holder.into_caller()?;
        let (_seat, vault) = (self.seat(&caller.agent)?, self.vault().await.map_err(unrecorded)?);
        let redactor = Redactor::new(&self.keyring, &manifest, &vault, None);
        let (method, field) = (call.tool.as_str(), list_field(&call.tool));
        let entry = Entry::about(Event::Refused, &caller.agent, &call);
        let subject = call.arguments.get("uri").or(call.arguments.get("name"));
        let subject =
            subject.map(|it| format!("{:.200}", redactor.mask_value(it).to_string()).into());
        let servers = manifest.servers_sharing_with(share, &caller);
        let mut refusal = Refusal::new(Status::Denied, "No server shares that with this agent.");
        if servers.is_empty() && field.is_none() {
            self.record_idle(entry.clone().ending_in(Some(&refusal))).await;
        }
        let mut listed = Vec::new();
        for server in servers {
            let link = self.servers.link(&manifest, &vault, server, &caller.agent).await?;
            let started = Instant::now();
            let attempts = attempt(None, started + TIMEOUT, || async {
                match field {
                    Some(_) => link.list(method).await,
                    None => link.request(method, call.arguments.clone(), None).await,
                }
            });
            let conclusion = conclude(attempts.await, None, redactor.clone()).await;
            let (rule, arguments) = (format!("shared by {server}"), subject.clone());
            let entry = Entry { event: Event::Finished, rule, arguments, ..entry.clone() };
            self.record(conclusion.entry(entry, started.elapsed())).await.map_err(unrecorded)?;
            let result = conclusion.answer.and_then(|output| {
                let whole =
                    serde_json::from_str::<Value>(&output.json).ok().filter(|_| output.is_mcp);
                whole
                    .ok_or_else(|| Refusal::new(Status::Failed, "The server's answer is too long."))
            });
            match (result, field) {
                (Ok(mut result), Some(field)) => {
                    listed.append(result[field].as_array_mut().unwrap_or(&mut Vec::new()))
                }
                (Ok(result), None) => {
                    link.watch(method, &call.arguments, watcher);
                    return Ok(result);
                }
                (Err(failure), _) => refusal = failure,
            }
        }
        field.map(|field| serde_json::json!({field: listed})).ok_or(refusal)
    }
}
