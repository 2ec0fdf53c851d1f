//! The page's routes, and who may use them.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;

use super::{PageOptions, act, view};
use crate::feishu::image_type;
use crate::feishu::world::Shared;
use crate::shop::ShopAgents;

/// What Feishu lets a bot download. The composer refuses more before it sends.
const UPLOAD_LIMIT_BYTES: usize = 100 << 20;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    // A link in a message must not carry the token away.
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

macro_rules! assets {
    ($($media_type:literal: [$($name:literal),*]),*) => {
        [$($(($name, $media_type, include_str!(concat!("assets/", $name)))),*),*]
    };
}

pub(super) fn router(
    shared: Arc<Shared>,
    options: PageOptions,
    agents: Option<ShopAgents>,
    token: String,
) -> Router {
    let assets = assets! {
        "text/css": ["card.css", "composer.css", "markdown.css", "message.css", "page.css"],
        "image/svg+xml": ["icon.svg"],
        "text/javascript": [
            "card.js", "composer.js", "controls.js", "dom.js", "guard.js", "main.js",
            "markdown.js", "message.js", "server.js", "words.js"
        ]
    };
    let mut options = json!(options);
    options["console"] = json!(agents.as_ref().map(ShopAgents::console_url));
    let mut router = Router::new()
        .route("/{token}/", get(Html(include_str!("assets/index.html"))))
        .route("/{token}/options", get(Json(options)))
        .route("/{token}/events", get(view::events))
        .route("/{token}/media/{key}", get(media))
        .route("/{token}/say", post(act::say))
        .route("/{token}/recall", post(act::recall))
        .route("/{token}/tap", post(act::tap));
    if let Some(agents) = agents {
        router = router.route("/{token}/refund", post(act::refund).with_state(agents));
    }
    for (name, media_type, source) in assets {
        let asset = ([(header::CONTENT_TYPE, media_type)], source);
        router = router.route(&format!("/{{token}}/{name}"), get(asset));
    }
    router
        .layer(DefaultBodyLimit::max(UPLOAD_LIMIT_BYTES + (1 << 20)))
        .layer(middleware::from_fn_with_state(token, admit))
        .with_state(shared)
}

async fn admit(State(token): State<String>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    // Any port, so that a forwarded one works; another name would be a rebound one.
    let local =
        matches!(host.and_then(|host| host.split(':').next()), Some("127.0.0.1" | "localhost"));
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    let difference = given.bytes().zip(token.bytes()).fold(0, |bits, (a, b)| bits | (a ^ b));
    if !local || given.len() != token.len() || difference != 0 {
        let fix =
            "Open the whole address that was printed at the start. 请打开启动时打印的完整地址。";
        return (StatusCode::FORBIDDEN, fix).into_response();
    }
    (HEADERS, next.run(request).await).into_response()
}

/// Only pictures are shown: a file that the agent wrote must never run as part of this site.
async fn media(
    State(shared): State<Arc<Shared>>,
    Path((_, key)): Path<(String, String)>,
) -> Response {
    let Some(resource) = shared.read(|world| world.resources.get(&key).cloned()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let (media_type, disposition) = match image_type(&resource.bytes) {
        Some(media_type) => (media_type, "inline"),
        None => ("application/octet-stream", "attachment"),
    };
    let headers = [(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, disposition)];
    (headers, resource.bytes.clone()).into_response()
}
