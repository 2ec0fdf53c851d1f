//! Creating an app by a link that its future owner scans, after the OAuth device flow.

use std::io::Write;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use larkrein_core::UserId;
use reqwest::header::CONTENT_TYPE;
use secrecy::SecretString;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::inbound::{nonempty, text};
use crate::network::Network;
use crate::{Brand, CALLBACKS, EVENTS, SCOPES, Settings, SettingsError};

const SLOWER_BY: Duration = Duration::from_secs(5);
const REASON_CHARS: usize = 200;

/// Where apps are registered. The default is Feishu's and Lark's own service.
#[derive(Clone, Debug)]
pub struct Accounts {
    /// Where every registration begins.
    pub feishu: String,
    /// Where it goes on if the person who scans is on Lark.
    pub lark: String,
}

impl Default for Accounts {
    fn default() -> Self {
        Self {
            feishu: "https://accounts.feishu.cn".into(),
            lark: "https://accounts.larksuite.com".into(),
        }
    }
}

/// An app that waits for someone to open its [`link`](Self::link) and confirm.
pub struct Registration {
    feishu: Network,
    lark: Network,
    device_code: String,
    link: Url,
    interval: Duration,
    /// On the wall clock, since the monotonic one stops during sleep.
    expires_at: SystemTime,
}

/// An app that has just been made.
#[derive(Clone, Debug)]
pub struct Registered {
    /// Where it lives.
    pub brand: Brand,
    /// Its id.
    pub app_id: String,
    /// Its secret, which is handed out once.
    pub app_secret: SecretString,
    /// Who scanned, if Feishu says.
    pub owner: Option<UserId>,
}

/// Why no app was made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistrationError {
    /// An address or the proxy cannot be used.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The service did not answer, or something else did.
    #[error("cannot reach Feishu's registration service ({0}); check the network and HTTPS_PROXY")]
    Unreachable(String),
    /// The person who scanned said no.
    #[error("the registration was declined")]
    Denied,
    /// No one confirmed in time.
    #[error("the link expired before anyone confirmed it")]
    Expired,
    /// The service refused, in these words.
    #[error("Feishu refused the registration: {0}")]
    Refused(String),
}

impl Registration {
    /// Asks for a link that makes an app with exactly [`SCOPES`], [`EVENTS`] and [`CALLBACKS`].
    ///
    /// # Errors
    /// If the service cannot be reached or refuses.
    pub async fn begin(accounts: &Accounts) -> Result<Self, RegistrationError> {
        let (feishu, lark) = (network(&accounts.feishu)?, network(&accounts.lark)?);
        let form = [
            ("action", "begin"),
            ("archetype", "PersonalAgent"),
            ("auth_method", "client_secret"),
            ("request_user_info", "open_id tenant_brand"),
        ];
        let reply = post(&feishu, &form).await?;
        let link = Url::parse(text(&reply["verification_uri_complete"])).ok();
        let (mut link, device_code) =
            link.zip(nonempty(&reply["device_code"])).ok_or_else(|| refusal(&reply))?;
        link.query_pairs_mut().extend_pairs([
            ("from", "sdk"),
            ("tp", "sdk"),
            ("source", "larkrein"),
            ("name", "larkrein"),
            // An app that is in use elsewhere would lose half of its messages to us.
            ("createOnly", "true"),
            ("addons", &addons()),
        ]);
        let life = reply["expires_in"].as_u64().or(reply["expire_in"].as_u64()).unwrap_or(600);
        Ok(Self {
            device_code: device_code.to_owned(),
            link,
            interval: Duration::from_secs(reply["interval"].as_u64().unwrap_or(5).clamp(1, 60)),
            expires_at: SystemTime::now() + Duration::from_secs(life.min(24 * 3600)),
            feishu,
            lark,
        })
    }

    /// To be shown as a QR code and as text. Whoever opens it owns the app.
    pub fn link(&self) -> &str {
        self.link.as_str()
    }

    /// Waits for the confirmation, through any outage that ends before the link does.
    ///
    /// # Errors
    /// If it is declined, expires or is refused.
    pub async fn confirmed(mut self) -> Result<Registered, RegistrationError> {
        let (mut brand, mut owner) = (Brand::Feishu, None);
        loop {
            let host = if brand == Brand::Lark { &self.lark } else { &self.feishu };
            let polled =
                post(host, &[("action", "poll"), ("device_code", &self.device_code)]).await;
            let reply = polled.as_ref().unwrap_or(&Value::Null);
            owner = nonempty(&reply["user_info"]["open_id"]).map(UserId::from).or(owner);
            let moved = brand == Brand::Feishu && reply["user_info"]["tenant_brand"] == "lark";
            if moved {
                brand = Brand::Lark;
            }
            if let Some((id, secret)) =
                nonempty(&reply["client_id"]).zip(nonempty(&reply["client_secret"]))
            {
                return Ok(Registered {
                    brand,
                    app_id: id.into(),
                    app_secret: secret.into(),
                    owner,
                });
            }
            match text(&reply["error"]) {
                _ if moved => continue,
                "" | "authorization_pending" => {}
                "slow_down" => self.interval += SLOWER_BY,
                _ => return Err(refusal(reply)),
            }
            if SystemTime::now() >= self.expires_at {
                return Err(polled.err().unwrap_or(RegistrationError::Expired));
            }
            tokio::time::sleep(self.interval).await;
        }
    }
}

impl std::fmt::Debug for Registration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Registration").finish_non_exhaustive()
    }
}

fn network(address: &str) -> Result<Network, SettingsError> {
    let base_url = Some(address.to_owned());
    Network::new(&Settings { base_url, ..Settings::new(Brand::Feishu, "", "".into()) })
}

/// "Pending" comes with HTTP 400, so only the body counts, unless the server itself is failing.
async fn post(host: &Network, form: &[(&str, &str)]) -> Result<Value, RegistrationError> {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    let request = host.client().post(host.url(["oauth", "v1", "app", "registration"]));
    let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body);
    let answer = host.exchange(request).await;
    let answer = answer.map_err(|failure| RegistrationError::Unreachable(failure.to_string()))?;
    Some(answer.json())
        .filter(|reply| reply.is_object() && !answer.status.is_server_error())
        .ok_or_else(|| RegistrationError::Unreachable(format!("HTTP {}", answer.status.as_u16())))
}

fn refusal(reply: &Value) -> RegistrationError {
    match text(&reply["error"]) {
        "access_denied" => RegistrationError::Denied,
        "expired_token" => RegistrationError::Expired,
        code => {
            let reason = nonempty(&reply["error_description"]).or(nonempty(&reply["msg"]));
            let reason = format!("{code} {}", reason.unwrap_or("(no reason given)"));
            let printable = reason.trim().chars().filter(|letter| !letter.is_control());
            RegistrationError::Refused(printable.take(REASON_CHARS).collect())
        }
    }
}

/// One key too many makes the page drop all of this, and grant its default template instead.
fn addons() -> String {
    let scopes: Vec<_> = SCOPES.iter().map(|scope| scope.name).collect();
    let wanted = json!({
        "preset": false,
        "scopes": {"tenant": scopes},
        "events": {"items": {"tenant": EVENTS}},
        "callbacks": {"items": CALLBACKS},
    });
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    let packed = gzip.write_all(wanted.to_string().as_bytes()).and_then(|()| gzip.finish());
    BASE64_URL_SAFE_NO_PAD.encode(packed.expect("memory takes every write"))
}
