//! The console: pages for approvers, rendered here, with their assets in the binary.
//!
//! Every page is directly under `/console/` and every link is relative, so a proxy may put a prefix
//! before it. `maud` escapes all text. Pages are made on other threads, a few at a time.

mod access;
mod approvals;
mod audit;
mod frame;
mod ration;
mod sign_in;
mod timeline;
mod tools;
mod words;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use larkrein_core::guard::LedgerError;
use larkrein_core::guard::state::Provenance;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::words::Words;
use crate::doors::SEND_WITHIN;
use crate::gateway::Gateway;

const FORM_LIMIT_BYTES: usize = 16 << 10;
/// Pages that read the trail have threads of their own, so that they never hold up a decision.
const QUICK_PAGES_AT_ONCE: usize = 4;
const SLOW_PAGES_AT_ONCE: usize = 2;

const HEADERS: [(HeaderName, &str); 6] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_FRAME_OPTIONS, "DENY"),
    // With `no-referrer`, a browser would send our own forms with `Origin: null`.
    (header::REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

struct Console {
    gateway: Arc<Gateway>,
    words: &'static Words,
    serves_tls: bool,
}

/// A page that says why the one that was asked for cannot be shown.
type Trouble = (StatusCode, Html<String>);
type Served = Result<Response, Trouble>;

/// The fields of a query or a form. One that is missing or unfit is taken as empty.
#[derive(Clone, Default)]
struct Fields(BTreeMap<String, String>);

impl Fields {
    fn of(uri: &axum::http::Uri) -> Self {
        Self(Query::try_from_uri(uri).map(|Query(fields)| fields).unwrap_or_default())
    }

    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |text| text.trim())
    }

    fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).parse().ok()
    }

    /// A link to `page` with these fields, and `name` set to `value`.
    fn link(&self, page: &str, name: &str, value: impl ToString) -> String {
        let mut fields = self.0.clone();
        fields.insert(name.to_owned(), value.to_string());
        fields.retain(|_, value| !value.is_empty());
        let url = reqwest::Url::parse_with_params("query:", fields).expect("the base is a URL");
        match url.query().unwrap_or_default() {
            "" => page.to_owned(),
            query => format!("{page}?{query}"),
        }
    }
}

fn link(page: &str, name: &str, value: impl ToString) -> String {
    Fields::default().link(page, name, value)
}

impl Console {
    fn trouble(&self, code: StatusCode, text: &str) -> Trouble {
        (code, frame::trouble(self.words, text))
    }

    /// The cause names paths, so it goes to the operator and not on the page.
    fn unreadable(&self, error: &LedgerError) -> Trouble {
        tracing::error!("the console cannot show a page: {error}");
        self.trouble(StatusCode::SERVICE_UNAVAILABLE, self.words.unavailable)
    }
}

pub(crate) fn router(gateway: Arc<Gateway>, serves_tls: bool) -> Router {
    let words = Words::of(gateway.settings.language);
    let console = Arc::new(Console { gateway, words, serves_tls });
    let signed_in = from_fn_with_state(console.clone(), sign_in::require);
    let threads = |count| from_fn_with_state(Arc::new(Semaphore::new(count)), on_a_thread);
    let asset = |media_type, text| get(([(header::CONTENT_TYPE, media_type)], text));
    let slow = Router::new()
        .route("/console/audit", get(audit::page))
        .route("/console/trace", get(timeline::page))
        .route("/console/tools", get(tools::page))
        .route_layer(threads(SLOW_PAGES_AT_ONCE));
    Router::new()
        .route("/console/", get(approvals::list))
        .route("/console/approval", get(approvals::one))
        .route("/console/decide", post(approvals::decide))
        .route("/console/access", get(access::page))
        .route("/console/sign-out", post(sign_in::leave))
        .route_layer(threads(QUICK_PAGES_AT_ONCE))
        .merge(slow)
        .route_layer(signed_in)
        .route("/console/sign-in", get(sign_in::form).post(sign_in::enter))
        .route("/console", get(async || Redirect::to("console/")))
        .route("/console/console.css", asset("text/css", include_str!("assets/console.css")))
        .route("/console/fresh.js", asset("text/javascript", include_str!("assets/fresh.js")))
        .route("/console/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .route("/console/{*unknown}", get(unknown))
        .route_layer(from_fn_with_state(console.clone(), screen))
        .with_state(console)
}

async fn unknown(State(console): State<Arc<Console>>) -> Trouble {
    console.trouble(StatusCode::NOT_FOUND, console.words.no_such_page)
}

/// Turns away what another site sent, bounds the body, and puts the headers on every answer.
async fn screen(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let text = |name| head.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let provenance = Provenance {
        fetch_site: text("sec-fetch-site"),
        origin: text("origin"),
        host: text("host"),
    };
    let is_foreign = provenance.is_foreign(console.gateway.settings.public_url.as_deref());
    let response = if is_foreign && !head.method.is_safe() {
        console.trouble(StatusCode::FORBIDDEN, console.words.foreign_request).into_response()
    } else if let Ok(Ok(body)) =
        timeout(SEND_WITHIN, axum::body::to_bytes(body, FORM_LIMIT_BYTES)).await
    {
        next.run(Request::from_parts(head, Body::from(body))).await
    } else {
        console.trouble(StatusCode::PAYLOAD_TOO_LARGE, console.words.broken_form).into_response()
    };
    (HEADERS, response).into_response()
}

/// Decrypting, parsing and rendering would hold up every call that shares the runtime's thread.
async fn on_a_thread(
    State(threads): State<Arc<Semaphore>>,
    request: Request,
    next: Next,
) -> Response {
    let (turn, runtime) = (threads.acquire_owned().await, tokio::runtime::Handle::current());
    let page = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        runtime.block_on(next.run(request))
    });
    page.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
