//! The HTTP routes. No body is read before its sender is known.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Extension, Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use larkrein_core::guard::sandbox::{DifyRequest, dify_reply};
use larkrein_core::guard::state::{Approval, Credential, Holder, Standing, TOKEN_LIFETIME};
use larkrein_core::guard::watch::is_local_scrape;
use larkrein_core::guard::{Manifest, Redactor, Refusal, Status, TraceId};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::BODY_LIMIT_BYTES;
use super::listener::SEND_WITHIN;
use super::mcp_http::McpDoor;
use crate::gateway::{Gateway, Reads, random, unrecorded};
use crate::pipeline::{Authority, new_call};

struct Doors {
    gateway: Arc<Gateway>,
    mcp: McpDoor,
    url: String,
}

/// Who sent a request.
#[derive(Clone)]
pub(super) struct Visitor {
    pub(super) credential: Credential,
    pub(super) trace: TraceId,
    pub(super) holder: Holder,
    pub(super) manifest: Arc<Manifest>,
}

/// A refusal on its way out. [`trace`] gives it its body.
#[derive(Clone)]
pub(super) struct Refused(Refusal, Option<StatusCode>);

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self(refusal, None)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

type Handled = Result<Response, Refused>;

fn unfit(code: StatusCode, reason: impl Into<String>) -> Refused {
    Refused(Refusal::new(Status::Invalid, reason), Some(code))
}

pub(super) fn router(gateway: Arc<Gateway>, url: String) -> Router {
    let doors = Arc::new(Doors { mcp: McpDoor::new(gateway.clone()), gateway, url });
    let routes = "The routes are POST /tools/NAME, GET /openapi.json, /mcp, POST /v1/sandbox/run, POST /tokens, GET /approvals, POST /approvals/ID and, for a browser, /console.";
    Router::new()
        .route("/tools/{name}", post(call_tool))
        .route("/openapi.json", get(openapi))
        .route("/mcp", any(mcp))
        .route("/v1/sandbox/run", post(run_code))
        .route("/tokens", post(token))
        .route("/approvals", get(approvals))
        .route("/approvals/{id}", post(decide))
        .route_layer(middleware::from_fn_with_state(doors.clone(), admit))
        .route("/metrics", get(metrics))
        .route("/health", get(health))
        .fallback(async move || unfit(StatusCode::NOT_FOUND, routes))
        .method_not_allowed_fallback(async move || unfit(StatusCode::METHOD_NOT_ALLOWED, routes))
        .layer(middleware::from_fn(trace))
        .with_state(doors)
}

pub(super) fn text_of(headers: &HeaderMap, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()).trim().to_owned())
}

async fn trace(mut request: Request, next: Next) -> Response {
    let given = ["traceparent", "x-trace-id"]
        .iter()
        .find_map(|it| TraceId::parse(&text_of(request.headers(), it)?));
    let trace = given.unwrap_or_else(|| TraceId::new(random()));
    request.extensions_mut().insert(trace.clone());
    let mut response = next.run(request).await;
    if let Some(Refused(refusal, code)) = response.extensions_mut().remove() {
        let usual =
            StatusCode::from_u16(refusal.status.http_code()).expect("the core gives a status code");
        response = (code.unwrap_or(usual), Json(refusal.body(&trace))).into_response();
        response
            .headers_mut()
            .extend(refusal.retry_after_seconds.map(|it| (header::RETRY_AFTER, it.into())));
    }
    let id = HeaderValue::from_str(trace.as_str()).expect("it is hex digits");
    response.headers_mut().insert("x-trace-id", id);
    response
}

fn credential(gateway: &Gateway, headers: &HeaderMap) -> Credential {
    let presented = text_of(headers, "x-api-key").or_else(|| text_of(headers, "authorization"));
    // Dify can put its prefix before a key more than once.
    let key = presented.as_deref().and_then(|it| it.rsplit(' ').next()).unwrap_or_default();
    Credential::new(&gateway.keyring, key)
}

async fn metrics(State(doors): State<Arc<Doors>>, headers: HeaderMap) -> Handled {
    let is_proxied = ["forwarded", "x-forwarded-for"].iter().any(|it| headers.contains_key(*it));
    if is_proxied || !is_local_scrape(&doors.url, &text_of(&headers, "host").unwrap_or_default()) {
        doors.gateway.admit_scrape(&credential(&doors.gateway, &headers)).await?;
    }
    let format = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Ok((format, doors.gateway.metrics().await).into_response())
}

async fn admit(
    State(doors): State<Arc<Doors>>,
    Extension(trace): Extension<TraceId>,
    request: Request,
    next: Next,
) -> Handled {
    let (mut head, body) = request.into_parts();
    let credential = credential(&doors.gateway, &head.headers);
    let (manifest, holder) = doors.gateway.identify(&credential).await?;
    let too_large = || {
        unfit(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The body is broken or over {BODY_LIMIT_BYTES} bytes."),
        )
    };
    if body.size_hint().lower() > BODY_LIMIT_BYTES as u64 {
        return Err(too_large());
    }
    let body =
        tokio::time::timeout(SEND_WITHIN, axum::body::to_bytes(body, BODY_LIMIT_BYTES)).await;
    let body = body.map_err(|_| unfit(StatusCode::REQUEST_TIMEOUT, "The body came too slowly."))?;
    head.extensions.insert(Visitor { credential, trace, holder, manifest });
    Ok(next.run(Request::from_parts(head, Body::from(body.map_err(|_| too_large())?))).await)
}

/// serde's own message may quote what was sent.
fn parse<T: DeserializeOwned>(body: &[u8], shape: &str) -> Result<T, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body }).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Refusal::new(
            Status::Invalid,
            format!("The body must be {shape}; see line {line}, column {column}."),
        )
    })
}

async fn health(State(doors): State<Arc<Doors>>) -> Handled {
    let reason = "The gateway cannot reach its database, and refuses calls until it can.";
    let read = doors.gateway.ledger.get("health").await;
    let code = Some(StatusCode::SERVICE_UNAVAILABLE);
    read.map_err(|_| Refused(Refusal::new(Status::Unavailable, reason), code))?;
    Ok(Json("ok").into_response())
}

async fn call_tool(
    State(doors): State<Arc<Doors>>,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Handled {
    let arguments = parse(&body, "one JSON object that is not deeply nested")?;
    let call = new_call(visitor.trace, name, arguments, text_of(&headers, "idempotency-key"));
    let hold = doors.gateway.settings.approval_hold;
    let known = (visitor.manifest, visitor.holder.into_caller()?);
    let authority = Authority::Credential(visitor.credential, known);
    let output = doors.gateway.call(authority, call, hold, None).await?;
    let fallback = output.is_fallback.then_some([("x-larkrein-fallback", "true")]);
    Ok((fallback, [(header::CONTENT_TYPE, "application/json")], output.json).into_response())
}

async fn run_code(
    State(doors): State<Arc<Doors>>,
    Extension(Visitor { credential, trace, holder, manifest }): Extension<Visitor>,
    body: Bytes,
) -> Handled {
    let (caller, hold) = (holder.into_caller()?, doors.gateway.settings.approval_hold);
    let answer = async {
        let request: DifyRequest = parse(&body, r#"{"language": "python3", "code": "..."}"#)?;
        let (tool, arguments) = request.into_call(&manifest, &caller)?;
        let call = new_call(trace.clone(), tool, arguments, None);
        doors
            .gateway
            .call(Authority::Credential(credential, (manifest, caller)), call, hold, None)
            .await
    };
    Ok(Json(dify_reply(answer.await, &trace)).into_response())
}

async fn openapi(
    State(doors): State<Arc<Doors>>,
    Extension(visitor): Extension<Visitor>,
    headers: HeaderMap,
) -> Handled {
    let scheme = doors.url.split(':').next().unwrap_or_default();
    let as_called = text_of(&headers, "host").map(|host| format!("{scheme}://{host}"));
    let base =
        doors.gateway.settings.public_url.as_ref().or(as_called.as_ref()).unwrap_or(&doors.url);
    let document =
        visitor.manifest.openapi(&visitor.holder.into_caller()?, base.trim_end_matches('/'));
    Ok(Json(document).into_response())
}

async fn mcp(
    State(doors): State<Arc<Doors>>,
    Extension(visitor): Extension<Visitor>,
    request: Request,
) -> Handled {
    Ok(doors.mcp.handle(visitor, request).await?)
}

async fn token(
    State(doors): State<Arc<Doors>>,
    Extension(visitor): Extension<Visitor>,
    body: Bytes,
) -> Handled {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wish {
        tools: BTreeSet<String>,
    }
    let Wish { tools } = parse(&body, r#"{"tools": ["name", ...]}"#)?;
    let Visitor { manifest, credential, .. } = visitor;
    let keys = [credential.record()];
    let issued = doors
        .gateway
        .transact(Reads::Keys(&keys), |it| it.issue_token(&manifest, &credential, &tools));
    let token = issued.await.map_err(unrecorded)??;
    Ok(Json(json!({"token": token, "tools": tools, "expires_in": TOKEN_LIFETIME.as_secs()}))
        .into_response())
}

async fn approvals(
    State(doors): State<Arc<Doors>>,
    Extension(visitor): Extension<Visitor>,
) -> Handled {
    let (approver, gateway) = (visitor.holder.into_approver()?, &doors.gateway);
    let vault = gateway.vault().await.map_err(unrecorded)?;
    let redactor = Redactor::new(&gateway.keyring, &visitor.manifest, &vault, None).for_approvers();
    let mut waiting = gateway.approvals().await.map_err(unrecorded)?;
    waiting.retain(|it| it.standing == Standing::Pending && it.need.approvers.contains(&approver));
    let shown = |approval: &Approval| {
        let mut shown = summary(approval);
        shown["arguments"] = redactor.mask_value(&approval.arguments);
        if let Some(rule) = &approval.would_refuse {
            shown["would_refuse"] = rule.as_str().into();
        }
        shown
    };
    Ok(Json(waiting.iter().map(shown).collect::<Value>()).into_response())
}

fn summary(approval: &Approval) -> Value {
    json!({
        "approval_id": approval.id,
        "status": approval.standing,
        "agent": approval.agent,
        "tool": approval.tool,
        "trace_id": approval.trace_id,
        "approvals_needed": approval.need.count,
        "allowed_by": approval.allowed_by,
        "expires_at": approval.expires_at,
    })
}

async fn decide(
    State(doors): State<Arc<Doors>>,
    Extension(visitor): Extension<Visitor>,
    Path(id): Path<String>,
    body: Bytes,
) -> Handled {
    #[derive(Deserialize)]
    #[serde(tag = "decision", rename_all = "snake_case")]
    enum Decision {
        Allow,
        Deny,
    }
    let approver = visitor.holder.into_approver()?;
    let decision = parse(&body, r#"{"decision": "allow"} or {"decision": "deny"}"#)?;
    let approval =
        doors.gateway.decide(&id, &approver, matches!(decision, Decision::Allow)).await?;
    Ok(Json(summary(&approval)).into_response())
}
