//! MCP over Streamable HTTP. It is stateless, as Dify needs, except for an agent that a server may
//! talk back to. Each of those has sessions of its own, which no other agent's key can enter.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use larkrein_core::guard::{Refusal, Share, Status};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::mcp::McpServer;
use super::rest::Visitor;
use crate::gateway::{Gateway, lock};

/// Idle ones end after five minutes.
const SESSIONS_PER_AGENT: usize = 256;

pub(super) struct McpDoor {
    gateway: Arc<Gateway>,
    sessions: Mutex<BTreeMap<String, Arc<LocalSessionManager>>>,
}

impl McpDoor {
    pub(super) fn new(gateway: Arc<Gateway>) -> Self {
        Self { gateway, sessions: Mutex::default() }
    }

    pub(super) async fn handle(
        &self,
        visitor: Visitor,
        request: Request,
    ) -> Result<Response, Refusal> {
        let caller = visitor.holder.into_caller()?;
        let has_sessions =
            !visitor.manifest.servers_sharing_with(Share::Interactive, &caller).is_empty();
        let fresh = || {
            let mut sessions = LocalSessionManager::default();
            sessions.session_config.sse_retry = None;
            Arc::new(sessions)
        };
        let sessions =
            lock(&self.sessions).entry(caller.agent.clone()).or_insert_with(fresh).clone();
        let is_new = has_sessions && !request.headers().contains_key("mcp-session-id");
        if is_new && sessions.sessions.read().await.len() >= SESSIONS_PER_AGENT {
            return Err(Refusal::new(Status::Limited, "This agent has too many MCP sessions."));
        }
        // Callers come under any host name, and with a key. Only other sites' pages are kept out.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_allowed_origins(["http://localhost:*", "http://127.0.0.1:*"])
            .with_legacy_session_mode(has_sessions)
            .with_json_response(true)
            .with_sse_retry(None);
        let gateway = self.gateway.clone();
        let server = move || {
            let known = (visitor.manifest.clone(), caller.clone());
            Ok(McpServer::new(gateway.clone(), visitor.credential.clone(), known))
        };
        Ok(StreamableHttpService::new(server, sessions, config)
            .handle(request)
            .await
            .into_response())
    }
}
