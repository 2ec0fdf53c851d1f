//! Signing in and out, and the check before every other page.

use std::sync::Arc;

use axum::extract::{Extension, Form, FromRequest, Request, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect};
use larkrein_core::guard::state::{Credential, SESSION_LIFETIME, Session};
use larkrein_core::guard::{Manifest, Status};
use maud::html;

use super::words::Words;
use super::{Console, Fields, Served, frame, link};
use crate::gateway::{Reads, random};

/// Where signing in may lead. Any other `next` could be another site.
const DESTINATIONS: [&str; 5] = ["approval", "audit", "trace", "access", "tools"];

/// A request of an approver who is signed in.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) console: Arc<Console>,
    pub(super) words: &'static Words,
    pub(super) manifest: Arc<Manifest>,
    pub(super) approver: String,
    /// The query's, or those of a form that carried the right token.
    pub(super) fields: Fields,
    session: Session,
}

impl Visit {
    /// What makes a form count.
    pub(super) fn token_field(&self) -> maud::Markup {
        let token = self.session.form_token(&self.console.gateway.keyring);
        html! { input type="hidden" name="token" value=(token); }
    }
}

fn presented(console: &Console, headers: &HeaderMap) -> Option<Session> {
    let keyring = &console.gateway.keyring;
    let name = Session::cookie_name(keyring);
    headers.get_all(header::COOKIE).iter().find_map(|line| {
        // Another program on this host may have set a cookie that is not ASCII.
        let line = String::from_utf8_lossy(line.as_bytes());
        let mut cookies = line.split(';').filter_map(|cookie| cookie.trim().split_once('='));
        Session::from_cookie(keyring, cookies.find(|(given, _)| *given == name)?.1)
    })
}

/// With no `Path`, a cookie goes to the folder that set it, whatever a proxy calls that.
fn set_cookie(
    console: &Console,
    value: &str,
    seconds: u64,
    is_secure: bool,
) -> [(HeaderName, String); 1] {
    let name = Session::cookie_name(&console.gateway.keyring);
    let secure = if is_secure { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}

async fn form_of(request: Request) -> Fields {
    Form::from_request(request, &()).await.map(|Form(fields)| Fields(fields)).unwrap_or_default()
}

pub(super) async fn require(
    State(console): State<Arc<Console>>,
    request: Request,
    next: Next,
) -> Served {
    let (gateway, (mut head, body)) = (&console.gateway, request.into_parts());
    let manifest = gateway.manifest().await;
    let mut signed_in = None;
    if let Some(session) = presented(&console, &head.headers) {
        let records = session.records();
        let keys = records.each_ref().map(String::as_str);
        let approver = gateway.transact(Reads::Keys(&keys), |it| it.signed_in(&manifest, &session));
        signed_in = approver.await.map_err(|error| console.unreadable(&error))?.zip(Some(session));
    }
    let Some((approver, session)) = signed_in else {
        let wanted = head.uri.path_and_query().and_then(|it| it.as_str().strip_prefix("/console/"));
        let address = match head.method.is_safe() {
            true => link("sign-in", "next", wanted.unwrap_or_default()),
            false => link("sign-in", "ended", "yes"),
        };
        return Ok(Redirect::to(&address).into_response());
    };
    let mut fields = Fields::of(&head.uri);
    if !head.method.is_safe() {
        fields = form_of(Request::from_parts(head.clone(), body)).await;
        if !session.accepts(&gateway.keyring, fields.text("token")) {
            return Err(console.trouble(StatusCode::FORBIDDEN, console.words.stale_form));
        }
    }
    let words = console.words;
    head.extensions.insert(Visit { console, words, manifest, approver, fields, session });
    Ok(next.run(Request::from_parts(head, ().into())).await)
}

fn page(words: &Words, next: &str, complaint: Option<&str>) -> Html<String> {
    let form = html! {
        form.card.sign-in method="post" action="sign-in" {
            (frame::brand())
            div { h1 { (words.sign_in_title) } p.faint { (words.sign_in_hint) } }
            @if let Some(complaint) = complaint { p.notice.bad role="alert" { (complaint) } }
            input type="hidden" name="next" value=(next);
            label {
                (words.approvers_key)
                input type="password" name="key" placeholder="lrk_…" autocomplete="current-password"
                    required autofocus;
            }
            button.primary { (words.sign_in) }
            p.faint { (words.how_to_get_a_key) br; code { "larkrein key new NAME" } }
        }
    };
    frame::document(words, words.sign_in, html! { main { (form) } })
}

pub(super) async fn form(State(console): State<Arc<Console>>, uri: Uri) -> Html<String> {
    let (words, fields) = (console.words, Fields::of(&uri));
    let has_ended = !fields.text("ended").is_empty();
    page(words, fields.text("next"), has_ended.then_some(words.session_ended))
}

pub(super) async fn enter(State(console): State<Arc<Console>>, request: Request) -> Served {
    // Behind a proxy that ends TLS, only the browser's `Origin` tells.
    let origin = request.headers().get(header::ORIGIN);
    let is_secure =
        console.serves_tls || origin.is_some_and(|it| it.as_bytes().starts_with(b"https:"));
    let (gateway, words, fields) = (&console.gateway, console.words, form_of(request).await);
    let session = Session::new(Credential::new(&gateway.keyring, fields.text("key")), random());
    let (manifest, records) = (gateway.manifest().await, session.records());
    let keys = records.each_ref().map(String::as_str);
    let opened = gateway.transact(Reads::Keys(&keys), |it| it.sign_in(&manifest, &session));
    let next = fields.text("next");
    if let Err(refusal) = opened.await.map_err(|error| console.unreadable(&error))? {
        let is_agents = refusal.status == Status::Denied;
        let complaint = if is_agents { words.agents_key } else { words.wrong_key };
        return Err((StatusCode::FORBIDDEN, page(words, next, Some(complaint))));
    }
    let is_ours = next.split('?').next().is_some_and(|page| DESTINATIONS.contains(&page))
        && next.bytes().all(|byte| byte.is_ascii_graphic());
    let cookie = session.cookie(&gateway.keyring);
    let cookie = set_cookie(&console, &cookie, SESSION_LIFETIME.as_secs(), is_secure);
    Ok((cookie, Redirect::to(if is_ours { next } else { "./" })).into_response())
}

pub(super) async fn leave(Extension(visit): Extension<Visit>) -> Served {
    let Visit { console, session, .. } = visit;
    let records = session.records();
    let keys = records.each_ref().map(String::as_str);
    let ended = console.gateway.transact(Reads::Keys(&keys), |it| it.sign_out(&session));
    ended.await.map_err(|error| console.unreadable(&error))?;
    let cookie = set_cookie(&console, "", 0, console.serves_tls);
    Ok((cookie, Redirect::to("sign-in")).into_response())
}
