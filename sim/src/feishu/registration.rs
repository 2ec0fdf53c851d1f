//! Creating the app by a scan: the accounts service of both brands, and the page behind the link.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::extract::rejection::FormRejection;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Form, Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flate2::read::GzDecoder;
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rest::SCOPES;
use super::wait::patiently;
use super::world::{Shared, World, secret};
use super::{APP_ID, Feishu, USER};

const ROUTE: &str = "/oauth/v1/app/registration";
const LARK_PREFIX: &str = "/lark";
const INTERVAL: Duration = Duration::from_secs(1);
const LIFE: Duration = Duration::from_secs(600);
/// Node's timers can fire a little early.
const EARLY_BY: Duration = Duration::from_millis(50);

/// What [`USER`] does on the page behind a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// Confirms, in Feishu.
    Confirm,
    /// Confirms, in Lark, so the app is handed out only at [`Feishu::lark_accounts_url`].
    ConfirmOnLark,
    /// Confirms, and the client is not told who did.
    ConfirmUnnamed,
    /// Declines.
    Deny,
}

/// What a link asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// Whether the default template's scopes come on top.
    pub preset: bool,
    /// The tenant scopes.
    pub scopes: BTreeSet<String>,
    /// The tenant events.
    pub events: BTreeSet<String>,
    /// The callbacks.
    pub callbacks: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Addons {
    preset: Option<bool>,
    scopes: ByIdentity,
    events: Items<ByIdentity>,
    callbacks: Items<BTreeSet<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ByIdentity {
    tenant: BTreeSet<String>,
    #[serde(rename = "user")]
    _user: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Items<T> {
    items: T,
}

#[derive(Default)]
pub(super) struct Registrations {
    begun: Vec<Begun>,
    polls: usize,
    slow_down: bool,
}

struct Begun {
    device_code: String,
    user_code: String,
    names_user: bool,
    at: Duration,
    interval: Duration,
    /// In real time, which is what a client waits in, and on which brand's host.
    last_poll: Option<(Instant, bool)>,
    scan: Option<Scan>,
    handed_out: bool,
}

type Answer = (StatusCode, Json<Value>);
type Fields = HashMap<String, String>;

fn error(code: &str) -> Answer {
    let description = code.replace('_', " ");
    (StatusCode::BAD_REQUEST, Json(json!({ "error": code, "error_description": description })))
}

pub(super) fn routes() -> Router<Arc<Shared>> {
    let host = |on_lark| {
        post(move |State(shared): State<Arc<Shared>>, form: Result<Form<Fields>, FormRejection>| {
            let fields = form.map(|Form(fields)| fields).unwrap_or_default();
            std::future::ready(shared.change(|world| world.register(&fields, on_lark)))
        })
    };
    Router::new().route(ROUTE, host(false)).route(&format!("{LARK_PREFIX}{ROUTE}"), host(true))
}

impl World {
    fn register(&mut self, fields: &Fields, on_lark: bool) -> Answer {
        let field = |name: &str| fields.get(name).map_or("", String::as_str);
        match (field("action"), field("archetype"), field("auth_method")) {
            ("init", ..) => {
                (StatusCode::OK, Json(json!({ "supported_auth_methods": ["client_secret"] })))
            }
            ("begin", "PersonalAgent", "client_secret") if !on_lark => {
                self.begin_registration(field("request_user_info"))
            }
            ("poll", ..) => self.poll_registration(field("device_code"), on_lark),
            _ => {
                self.violations.push("a registration request is not one of the three forms".into());
                error("invalid_request")
            }
        }
    }

    fn begin_registration(&mut self, user_info: &str) -> Answer {
        let (device_code, user_code) = (secret(), format!("{:09X}", self.random.u32(..)));
        // As long as Feishu's, which decides the size of the QR code, and on no real host.
        let page = "https://feishu.invalid/page/launcher";
        let reply = json!({
            "device_code": device_code,
            "user_code": user_code,
            "verification_uri": page,
            "verification_uri_complete": format!("{page}?user_code={user_code}"),
            "interval": INTERVAL.as_secs(),
            "expires_in": LIFE.as_secs(),
        });
        let begun = Begun {
            device_code,
            user_code,
            names_user: user_info.split(' ').any(|wanted| wanted == "open_id"),
            at: self.now(),
            interval: INTERVAL,
            last_poll: None,
            scan: None,
            handed_out: false,
        };
        self.registrations.begun.push(begun);
        (StatusCode::OK, Json(reply))
    }

    fn poll_registration(&mut self, device_code: &str, on_lark: bool) -> Answer {
        let now = self.now();
        let Registrations { begun, polls, slow_down } = &mut self.registrations;
        *polls += 1;
        let mut open = begun.iter_mut().filter(|begun| !begun.handed_out);
        let Some(begun) = open.find(|begun| begun.device_code == device_code) else {
            return error("invalid_grant");
        };
        let hasty = begun
            .last_poll
            .replace((Instant::now(), on_lark))
            .is_some_and(|(at, host)| host == on_lark && at.elapsed() + EARLY_BY < begun.interval);
        if hasty {
            self.violations.push("a registration was polled before its interval had passed".into());
        }
        if std::mem::take(slow_down) || hasty {
            begun.interval += Duration::from_secs(5);
            return error("slow_down");
        }
        let is_lark = begun.scan == Some(Scan::ConfirmOnLark);
        let mut user_info = json!({ "tenant_brand": if is_lark { "lark" } else { "feishu" } });
        match begun.scan {
            _ if on_lark && !is_lark => error("invalid_grant"),
            _ if now > begun.at + LIFE => error("expired_token"),
            None => error("authorization_pending"),
            Some(Scan::Deny) => error("access_denied"),
            Some(_) if is_lark && !on_lark => {
                let mut pending = error("authorization_pending");
                pending.1["user_info"] = user_info;
                pending
            }
            Some(scan) => {
                begun.handed_out = true;
                if begun.names_user && scan != Scan::ConfirmUnnamed {
                    user_info["open_id"] = USER.into();
                }
                let app = json!({ "client_id": APP_ID, "client_secret": self.app_secret, "user_info": user_info });
                (StatusCode::OK, Json(app))
            }
        }
    }
}

fn unpack(addons: &str) -> Option<Addons> {
    let packed = BASE64_URL_SAFE_NO_PAD.decode(addons).ok()?;
    serde_json::from_reader(GzDecoder::new(packed.as_slice())).ok()
}

impl Feishu {
    /// What a client uses in place of `https://accounts.larksuite.com`. Feishu's own accounts
    /// service is at [`base_url`](Self::base_url).
    pub fn lark_accounts_url(&self) -> String {
        format!("{}{LARK_PREFIX}", self.base_url())
    }

    /// Opens a registration's link and acts on it. Confirming leaves the app with only the scopes
    /// that the link asks for, unless it asks for the default template too.
    pub fn scan(&self, link: &str, scan: Scan) -> Wanted {
        let link = Url::parse(link).expect("the link is an address");
        let query: Fields = link.query_pairs().into_owned().collect();
        self.shared.change(|world| {
            let mut begun = world.registrations.begun.iter_mut();
            let begun = begun.find(|begun| query.get("user_code") == Some(&begun.user_code));
            begun.expect("the link is one that was handed out").scan = Some(scan);
            let addons = query.get("addons").map_or(Some(Addons::default()), |it| unpack(it));
            let addons = addons.unwrap_or_else(|| {
                world.violations.push("the page drops these addons without a word".into());
                Addons::default()
            });
            let wanted = Wanted {
                preset: addons.preset.unwrap_or(true),
                scopes: addons.scopes.tenant,
                events: addons.events.items.tenant,
                callbacks: addons.callbacks.items,
            };
            if scan != Scan::Deny && !wanted.preset {
                let unasked = SCOPES.iter().filter(|scope| !wanted.scopes.contains(**scope));
                world.gate.revoked_scopes = unasked.map(|scope| (*scope).to_owned()).collect();
            }
            wanted
        })
    }

    /// Answers the next poll of a registration with `slow_down`.
    pub fn slow_down_registration(&self) {
        self.shared.change(|world| world.registrations.slow_down = true);
    }

    /// Waits until registrations have been polled this many times in all.
    pub async fn wait_polls(&self, polls: usize) {
        let polled = self.shared.wait(|world| (world.registrations.polls >= polls).then_some(()));
        patiently(&self.shared, "a poll", polled).await;
    }
}
