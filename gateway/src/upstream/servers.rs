//! The connections to MCP servers, made when first needed and again when one ends or its entry or
//! secrets change.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use larkrein_core::guard::state::Vault;
use larkrein_core::guard::{Endpoint, Manifest, READ_LIMIT_BYTES, Refusal, Share, Status};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use super::Link;
use crate::gateway::lock;

const START_WITHIN: Duration = Duration::from_secs(30);
/// All that a server inherits.
const INHERITED: [&str; 5] = ["PATH", "HOME", "LANG", "TMPDIR", "TZ"];

type Slot = Arc<tokio::sync::Mutex<Option<(Endpoint, Arc<Link>)>>>;

pub(crate) struct Servers {
    folder: PathBuf,
    client: reqwest::Client,
    /// By server and, if it may talk back, by agent.
    slots: Mutex<BTreeMap<(String, Option<String>), Slot>>,
}

/// A server's process, which ends together with whatever it started. If the gateway is killed, the
/// server sees its input close, which is MCP's signal to end.
pub(super) struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Servers {
    pub(crate) fn new(folder: PathBuf, client: reqwest::Client) -> Self {
        Self { folder, client, slots: Mutex::default() }
    }

    pub(crate) fn close(&self) {
        lock(&self.slots).clear();
    }

    pub(crate) async fn link(
        &self,
        manifest: &Manifest,
        vault: &Vault,
        name: &str,
        agent: &str,
    ) -> Result<Arc<Link>, Refusal> {
        let unavailable = |cause: &str| {
            Refusal::new(Status::Unavailable, format!("The MCP server {name} {cause}."))
        };
        let server = manifest
            .server(name)
            .ok_or_else(|| unavailable("is not under `servers` in the manifest"))?;
        let (endpoint, is_interactive) =
            (server.endpoint(vault)?, server.shares(Share::Interactive, agent));
        let slot = {
            let mut slots = lock(&self.slots);
            slots.retain(|(name, _), _| manifest.server(name).is_some());
            slots
                .entry((name.to_owned(), is_interactive.then(|| agent.to_owned())))
                .or_default()
                .clone()
        };
        // The wait for another caller's attempt counts, so that callers do not queue up behind a
        // server that hangs.
        let linked = tokio::time::timeout(START_WITHIN, async {
            let mut slot = slot.lock().await;
            if let Some((_, link)) =
                slot.as_ref().filter(|(made, link)| *made == endpoint && link.is_open())
            {
                return Ok(link.clone());
            }
            *slot = None;
            let link = Arc::new(Box::pin(self.connect(&endpoint, is_interactive)).await?);
            Ok(slot.insert((endpoint, link)).1.clone())
        });
        linked.await.unwrap_or(Err("did not answer in time")).map_err(unavailable)
    }

    async fn connect(
        &self,
        endpoint: &Endpoint,
        is_interactive: bool,
    ) -> Result<Link, &'static str> {
        match endpoint {
            Endpoint::Url(url, headers) => {
                let header = |(name, value): (&String, &String)| {
                    Some((name.parse().ok()?, value.parse().ok()?))
                };
                let headers = headers
                    .iter()
                    .map(header)
                    .collect::<Option<_>>()
                    .ok_or("has an unfit header")?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers)
                    .max_concurrent_requests(128)
                    .max_sse_event_size(READ_LIMIT_BYTES)
                    .max_json_response_size(READ_LIMIT_BYTES);
                let transport =
                    StreamableHttpClientTransport::with_client(self.client.clone(), config);
                Link::open(transport, None, is_interactive)
                    .await
                    .ok_or("cannot be reached, or refused the gateway")
            }
            Endpoint::Command(words, env) => {
                let program = if words[0].contains('/') {
                    self.folder.join(&words[0])
                } else {
                    (&words[0]).into()
                };
                let inherited =
                    INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
                let mut command = Command::new(program);
                command
                    .args(&words[1..])
                    .current_dir(&self.folder)
                    .env_clear()
                    .envs(inherited)
                    .envs(env);
                // What it logs may hold its secrets.
                command
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::null())
                    .process_group(0);
                let mut child =
                    command.spawn().map_err(|_| "cannot be started; check its `command`")?;
                let (output, input) =
                    child.stdout.take().zip(child.stdin.take()).expect("both are piped");
                let transport = AsyncRwTransport::new_client(output, input)
                    .with_max_line_length(READ_LIMIT_BYTES);
                let link = Link::open(transport, Some(Process(child)), is_interactive).await;
                link.ok_or("ended at its start; run its `command` by hand to see why")
            }
        }
    }
}
