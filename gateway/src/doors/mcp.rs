//! The guard as an MCP server, over any transport.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::request::Parts;
use larkrein_core::guard::state::{Credential, Holder};
use larkrein_core::guard::{Caller, Manifest, Refusal, Share, Status, TraceId};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ErrorCode, GetPromptRequestParams, GetPromptResponse, GetPromptResult, Implementation,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse,
    ReadResourceResult, ServerCapabilities, ServerConfig, SubscribeRequestParams,
    UnsubscribeRequestParams,
};
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use super::BODY_LIMIT_BYTES;
use super::rest::{Visitor, text_of};
use crate::gateway::{Gateway, random};
use crate::pipeline::{Authority, new_call};
use crate::upstream::{Callback, recast};

const REFUSED: ErrorCode = ErrorCode(-32000);
const LAST_WORDS: Duration = Duration::from_secs(1);
const CALLBACKS_BUFFERED: usize = 64;
const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;
type Served<T> = Result<T, ErrorData>;

pub(super) struct McpServer {
    gateway: Arc<Gateway>,
    /// Over HTTP, each request's own takes its place.
    credential: Credential,
    /// The manifest and the caller at its start, which decide its capabilities.
    first_known: (Arc<Manifest>, Caller),
    session: usize,
    log_level: AtomicUsize,
}

impl Gateway {
    /// Checks that `key` is an agent's key or token.
    ///
    /// # Errors
    /// If it is not.
    pub async fn check_key(&self, key: &str) -> Result<(), Refusal> {
        self.identify(&Credential::new(&self.keyring, key)).await?.1.into_caller().map(drop)
    }

    /// Serves MCP to the agent that holds `key`, one message a line, until the input ends.
    pub async fn serve_mcp(
        self: Arc<Self>,
        key: &str,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) {
        let credential = Credential::new(&self.keyring, key);
        let Ok((manifest, Holder::Agent(caller))) = self.identify(&credential).await else {
            return;
        };
        let transport =
            AsyncRwTransport::new_server(input, output).with_max_line_length(BODY_LIMIT_BYTES);
        if let Ok(session) =
            McpServer::new(self, credential, (manifest, caller)).serve(transport).await
        {
            let _ = session.waiting().await;
        }
    }
}

fn as_error(refusal: &Refusal, trace: &TraceId) -> ErrorData {
    let code = if refusal.status == Status::Invalid { ErrorCode::INVALID_PARAMS } else { REFUSED };
    let body = refusal.body(trace);
    ErrorData::new(code, body.to_string(), Some(body))
}

/// Who sent the request, if it came over HTTP.
fn visitor(context: &Context) -> Option<&Visitor> {
    context.extensions.get::<Parts>()?.extensions.get()
}

fn severity(level: &Value) -> usize {
    LOG_LEVELS.iter().position(|known| level == known).unwrap_or_default()
}

impl McpServer {
    pub(super) fn new(
        gateway: Arc<Gateway>,
        credential: Credential,
        first_known: (Arc<Manifest>, Caller),
    ) -> Self {
        static SESSIONS: AtomicUsize = AtomicUsize::new(0);
        let session = SESSIONS.fetch_add(1, Ordering::Relaxed);
        Self { gateway, credential, first_known, session, log_level: 0.into() }
    }

    fn origin(&self, context: &Context) -> (Credential, TraceId) {
        let visitor = visitor(context);
        let named = context.meta.get_traceparent().and_then(TraceId::parse);
        let trace = named
            .or_else(|| Some(visitor?.trace.clone()))
            .unwrap_or_else(|| TraceId::new(random()));
        (visitor.map_or(&self.credential, |it| &it.credential).clone(), trace)
    }

    async fn caller(
        &self,
        credential: &Credential,
        context: &Context,
    ) -> Result<(Arc<Manifest>, Caller), Refusal> {
        let (manifest, holder) = match visitor(context) {
            Some(visitor) => (visitor.manifest.clone(), visitor.holder.clone()),
            None => self.gateway.identify(credential).await?,
        };
        Ok((manifest, holder.into_caller()?))
    }

    async fn share<T: DeserializeOwned>(
        &self,
        share: Share,
        method: &str,
        params: impl Serialize,
        context: Context,
    ) -> Served<T> {
        let ((credential, trace), mut params) = (self.origin(&context), json!(params));
        params.as_object_mut().map(|params| params.remove("_meta"));
        let call = new_call(trace.clone(), method.to_owned(), params, None);
        // Boxed, since rmcp copies the largest of these futures for every request.
        let watcher = (context.peer, self.session);
        let shared = Box::pin(self.gateway.share(&credential, share, call, watcher)).await;
        recast(shared.map_err(|refusal| as_error(&refusal, &trace))?)
    }

    /// Sent from the request's own task, so that it travels on that request's stream.
    async fn pass_on(
        &self,
        Callback { mut message, reply }: Callback,
        context: &Context,
    ) -> Served<()> {
        if let Some(reply) = reply {
            let answer = context.peer.send_request(recast(message)?).await;
            let _ = reply.send(
                answer.map_err(|_| ErrorData::internal_error("the caller gave no answer", None)),
            );
            return Ok(());
        }
        let is_wanted = if message["method"] == "notifications/progress" {
            message["params"]["progressToken"] = json!(context.meta.get_progress_token());
            !message["params"]["progressToken"].is_null()
        } else {
            severity(&message["params"]["level"]) >= self.log_level.load(Ordering::Relaxed)
        };
        if is_wanted {
            let _ = context.peer.send_notification(recast(message)?).await;
        }
        Ok(())
    }
}

#[expect(
    deprecated,
    reason = "clients of the revisions before 2026 still use logging and subscriptions"
)]
impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        let (manifest, caller) = &self.first_known;
        let has = |share| !manifest.servers_sharing_with(share, caller).is_empty();
        let mut offered = ServerCapabilities::builder().enable_tools().enable_logging().build();
        if has(Share::Resources) {
            offered.resources.get_or_insert_default().subscribe = Some(has(Share::Interactive));
        }
        offered.prompts = has(Share::Prompts).then(Default::default);
        offered.completions = (has(Share::Prompts) || has(Share::Resources)).then(Default::default);
        ServerConfig::new(offered)
            .with_protocol_version(ProtocolVersion::V_2025_11_25)
            .with_server_info(Implementation::new("larkrein", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(&self, _: Page, context: Context) -> Served<ListToolsResult> {
        let (credential, trace) = self.origin(&context);
        let known = self.caller(&credential, &context).await;
        let tools = known.map(|(manifest, caller)| manifest.mcp_tools(&caller));
        recast(tools.map_err(|refusal| as_error(&refusal, &trace))?)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Served<CallToolResponse> {
        let (credential, trace) = self.origin(&context);
        let known = self.caller(&credential, &context).await;
        let (manifest, caller) = known.map_err(|refusal| as_error(&refusal, &trace))?;
        let wants_errors = manifest.wants_mcp_errors(&caller.agent);
        let in_meta = context.meta.get("larkrein/idempotency-key");
        let in_meta = in_meta.and_then(Value::as_str).map(str::to_owned);
        let key = in_meta
            .or_else(|| text_of(&context.extensions.get::<Parts>()?.headers, "idempotency-key"));
        let call = new_call(
            trace.clone(),
            request.name.into(),
            request.arguments.unwrap_or_default().into(),
            key,
        );

        let (relay, mut callbacks) = mpsc::channel(CALLBACKS_BUFFERED);
        let hold = self.gateway.settings.approval_hold;
        let authority = Authority::Credential(credential, (manifest, caller));
        let mut answer = Box::pin(self.gateway.call(authority, call, hold, Some(relay)));
        let relaying = async {
            while let Some(callback) = callbacks.recv().await {
                let _ = Box::pin(self.pass_on(callback, &context)).await;
            }
        };
        let mut relaying = std::pin::pin!(relaying);
        let answer = tokio::select! {
            biased;
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("cancelled", None)),
            () = &mut relaying => answer.await,
            answer = &mut answer => {
                // What the server said last is still on its way, and must go before the result.
                let _ = tokio::time::timeout(LAST_WORDS, relaying).await;
                answer
            }
        };

        let text = |text: String, is_error| json!({"content": [{"type": "text", "text": text}], "isError": is_error});
        let mut result = match answer {
            Ok(output) if output.is_mcp => {
                serde_json::from_str(&output.json).unwrap_or_else(|_| text(output.json, false))
            }
            Ok(output) => text(output.json, false),
            Err(refusal) if wants_errors => return Err(as_error(&refusal, &trace)),
            // Dify never looks at `isError`, so the text itself must leave no doubt.
            Err(refusal) => text(format!("NO RESULT. {}", refusal.body(&trace)), true),
        };
        result
            .as_object_mut()
            .map(|it| it.insert("_meta".into(), json!({"larkrein/trace-id": trace})));
        recast::<CallToolResult>(result).map(Into::into)
    }

    async fn set_level(
        &self,
        request: rmcp::model::SetLevelRequestParams,
        _: Context,
    ) -> Served<()> {
        self.log_level.store(severity(&json!(request.level)), Ordering::Relaxed);
        Ok(())
    }

    async fn list_resources(&self, _: Page, context: Context) -> Served<ListResourcesResult> {
        self.share(Share::Resources, "resources/list", (), context).await
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Served<ListResourceTemplatesResult> {
        self.share(Share::Resources, "resources/templates/list", (), context).await
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Served<ReadResourceResponse> {
        self.share::<ReadResourceResult>(Share::Resources, "resources/read", request, context)
            .await
            .map(Into::into)
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Served<()> {
        self.share::<Value>(Share::Resources, "resources/subscribe", request, context)
            .await
            .map(drop)
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, context: Context) -> Served<()> {
        self.share::<Value>(Share::Resources, "resources/unsubscribe", request, context)
            .await
            .map(drop)
    }

    async fn list_prompts(&self, _: Page, context: Context) -> Served<ListPromptsResult> {
        self.share(Share::Prompts, "prompts/list", (), context).await
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Served<GetPromptResponse> {
        self.share::<GetPromptResult>(Share::Prompts, "prompts/get", request, context)
            .await
            .map(Into::into)
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Served<CompleteResult> {
        let share = if json!(request)["ref"]["type"] == "ref/prompt" {
            Share::Prompts
        } else {
            Share::Resources
        };
        self.share(share, "completion/complete", request, context).await
    }
}
