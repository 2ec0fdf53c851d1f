//! The HTTP calls: each is routed, recorded, offered to the faults, admitted, then applied.

mod app;
mod cardkit;
mod content;
mod gate;
mod history;
mod media;
mod messages;
mod refusal;
mod request;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};

pub(super) use cardkit::Entity;
pub(super) use gate::{Gate, SCOPES};
pub(crate) use media::image_type;
pub(super) use refusal::Refusal;
use request::Request;
pub use request::{Call, CallKind};

use super::fault::Effect;
use super::world::{Shared, World, secret};

/// How long a card takes clicks and updates.
pub(super) const CARD_LIFE: Duration = Duration::from_hours(14 * 24);
/// Above every limit of Feishu's, so that those are what a client meets.
const BODY_LIMIT_BYTES: usize = 64 << 20;

type Outcome = Result<Response, Refusal>;

fn success(data: Value) -> Outcome {
    Ok(Json(json!({ "code": 0, "msg": "success", "data": data })).into_response())
}

pub(super) fn router(shared: Arc<Shared>) -> Router {
    super::registration::routes()
        .fallback(receive)
        .layer(DefaultBodyLimit::max(BODY_LIMIT_BYTES))
        .with_state(shared)
}

async fn receive(State(shared): State<Arc<Shared>>, http: axum::extract::Request) -> Response {
    let line = format!("{} {}", http.method(), http.uri().path());
    let Some(route) = request::route(http.method(), http.uri().path()) else {
        shared.change(|world| world.violations.push(format!("no such API: {line}")));
        return (StatusCode::NOT_FOUND, "404 page not found").into_response();
    };
    // A client that is killed while it writes has broken no rule.
    let Some(request) = Request::read(route, http).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    // In a task of its own, so that a call that has arrived outlives its client.
    let mut response = tokio::spawn(answer(shared, request)).await.unwrap_or_else(|_| {
        (StatusCode::INTERNAL_SERVER_ERROR, "the stand-in failed").into_response()
    });
    let log_id = HeaderValue::try_from(secret()).expect("hex digits make a header");
    response.headers_mut().insert("x-tt-logid", log_id);
    response
}

async fn answer(shared: Arc<Shared>, request: Request) -> Response {
    let (call, fault) = shared.change(|world| {
        let chat = world.chat_of(&request);
        let fault = world.trip(request.kind, chat.as_deref());
        (world.gate.record(&request, chat), fault)
    });
    let apply = || shared.change(|world| world.apply(&request, call));
    let Some((effect, fault)) = fault else { return apply() };
    match &effect {
        Effect::Hold => {
            shared.cleared(fault).await;
            return apply();
        }
        Effect::HoldAnswer => {
            let response = apply();
            shared.cleared(fault).await;
            return response;
        }
        Effect::Unanswered => drop(apply()),
        Effect::Refuse(refusal) => {
            shared.change(|world| world.gate.calls[call].code = Some(refusal.code));
        }
        Effect::Http(_) | Effect::Handshake(..) | Effect::Reset | Effect::Hang => {}
    }
    shared.answer_with(effect, fault, request.kind).await
}

impl World {
    fn chat_of(&self, request: &Request) -> Option<String> {
        let position = match request.kind {
            CallKind::Send if request.target.is_empty() => return messages::receiver(request).ok(),
            CallKind::List => {
                let container = request.query("container_id");
                match self.containers.get(container).and_then(|listed| listed.first()) {
                    Some(&(_, position)) => position,
                    None => return Some(container.into()),
                }
            }
            _ => match self.entities.get(&request.target) {
                Some(entity) => entity.message?,
                None => self.position(&request.target)?,
            },
        };
        Some(self.messages[position].chat.clone())
    }

    fn apply(&mut self, request: &Request, call: usize) -> Response {
        let outcome = self.admit(request, call).and_then(|()| match request.kind {
            CallKind::Discovery => self.discover(request),
            CallKind::Token => self.issue_token(request),
            CallKind::BotInfo => Ok(app::bot_info(self.console.bot)),
            CallKind::Connections => {
                success(json!({ "online_instance_cnt": self.sockets.open.len() + self.console.dead_connections }))
            }
            CallKind::Scopes => success(self.gate.scopes()),
            CallKind::Application | CallKind::Versions if request.query("lang").is_empty() => Err(Refusal::invalid("lang")),
            CallKind::Application => success(self.console.application()),
            CallKind::Versions => success(self.console.versions()),
            CallKind::Send => self.send(request),
            CallKind::Patch => self.patch(request),
            CallKind::Urgent => self.urge(request),
            CallKind::Get => self.get(request),
            CallKind::List => self.list(request),
            CallKind::UploadImage => self.upload_image(request),
            CallKind::UploadFile => self.upload_file(request),
            CallKind::Download => self.download(request),
            CallKind::CardCreate => self.create_entity(request),
            CallKind::CardText
            | CallKind::CardSettings
            | CallKind::CardUpdate
            | CallKind::CardElement => self.write_entity(request),
            CallKind::Upgrade => unreachable!("no route of this server is an upgrade"),
        });
        self.gate.calls[call].code = Some(outcome.as_ref().err().map_or(0, |refusal| refusal.code));
        outcome.unwrap_or_else(|refusal| {
            if refusal.violation {
                self.violations
                    .push(format!("{:?}: {} {}", request.kind, refusal.code, refusal.msg));
            }
            refusal.response(request.kind)
        })
    }
}
