//! dsh's HTTP side: calls, the exchange of a token for a cookie, and the socket's handshake.
//!
//! reqwest's errors quote the address, which may hold the token, so none is kept or logged.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use larkrein_core::ports::{HarnessError, Trouble};
use reqwest::header::{self, HeaderValue};
use reqwest::{Client, Response, StatusCode, Upgraded, Url};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::client::generate_key;

use super::{DshSettingsError, json};

pub(super) const DEADLINE: Duration = Duration::from_secs(30);
pub(super) const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// An address as dsh prints it.
pub(super) struct Address {
    /// Without the token, and ending in a slash.
    pub(super) base: Url,
    pub(super) token: Option<SecretString>,
}

impl Address {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut base = Url::parse(text.trim()).ok()?;
        let token = base.query_pairs().find(|(key, _)| key == "token");
        let token = token.map(|(_, token)| token.as_ref().into());
        base.set_query(None);
        base.set_fragment(None);
        base.path_segments_mut().ok()?.pop_if_empty().push("");
        let plain = base.username().is_empty() && base.password().is_none();
        (plain && matches!(base.scheme(), "http" | "https")).then_some(Self { base, token })
    }
}

#[derive(Clone)]
pub(super) struct Api {
    client: Client,
    pub(super) base: Url,
}

/// Why the socket did not open.
pub(super) enum Refusal {
    NobodyListens,
    Because(Trouble),
}

#[derive(Deserialize)]
struct Envelope<T> {
    result: Reply<T>,
}

#[derive(Deserialize)]
struct Reply<T> {
    ok: bool,
    value: Option<T>,
    #[serde(default)]
    error: Value,
}

/// The provider is this client's alone, since the process's default is the embedder's to choose.
fn tls(base: &Url) -> Result<ClientConfig, rustls::Error> {
    #[expect(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    let builder = match base.scheme() {
        "http" => builder.with_root_certificates(RootCertStore::empty()),
        _ => builder.with_platform_verifier()?,
    };
    Ok(builder.with_no_client_auth())
}

impl Api {
    pub(super) fn new(base: Url) -> Result<Self, DshSettingsError> {
        // A kept connection that dsh has just closed would make a call ambiguous for nothing.
        let mut client = Client::builder()
            .tls_backend_preconfigured(tls(&base).map_err(|_| DshSettingsError::Tls)?)
            .redirect(reqwest::redirect::Policy::none())
            .http1_only()
            .pool_max_idle_per_host(0)
            .connect_timeout(DEADLINE / 3);
        if is_loopback(&base) {
            client = client.no_proxy();
        }
        Ok(Self { client: client.build().map_err(|_| DshSettingsError::Tls)?, base })
    }

    /// The cookie that dsh gives for `token`, if it takes the token.
    pub(super) async fn exchange(&self, token: &SecretString) -> Option<SecretString> {
        let request = self.client.get(self.base.clone()).query(&[("token", token.expose_secret())]);
        let response = request.timeout(DEADLINE).send().await.ok()?;
        let cookies = response.headers().get_all(header::SET_COOKIE).iter();
        let mut pairs = cookies.filter_map(|cookie| cookie.to_str().ok()?.split(';').next());
        pairs.find(|pair| pair.starts_with("dsh-auth")).map(Into::into)
    }

    pub(super) async fn open_socket(&self, cookie: &HeaderValue) -> Result<Upgraded, Refusal> {
        let request = self
            .client
            .get(format!("{}api/remote.mux", self.base))
            .header(header::COOKIE, cookie)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key());
        let unreachable = Refusal::Because(Trouble::Unreachable);
        match request.timeout(DEADLINE).send().await {
            Err(error) if error.is_connect() && !error.is_timeout() => Err(Refusal::NobodyListens),
            Ok(response) if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
                response.upgrade().await.map_err(|_| unreachable)
            }
            Ok(response) if response.status() == StatusCode::UNAUTHORIZED => {
                Err(Refusal::Because(Trouble::LoginNeeded))
            }
            _ if self.speaks_old_protocol().await => Err(Refusal::Because(Trouble::TooOld)),
            _ => Err(unreachable),
        }
    }

    async fn speaks_old_protocol(&self) -> bool {
        let no_cookie = HeaderValue::from_static("");
        let reply = self.post::<Value>(&no_cookie, "host.describe", json!({}), DEADLINE).await;
        matches!(reply, Ok(_) | Err(HarnessError::Refused(_)))
    }

    /// Calls `method` once. Some methods succeed with no value.
    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        cookie: &HeaderValue,
        method: &str,
        payload: Value,
        deadline: Duration,
    ) -> Result<Option<T>, HarnessError> {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let id = format!("larkrein-call-{}", CALLS.fetch_add(1, Ordering::Relaxed));
        let mut body = json!({"type": "client-request", "rpcId": id, "method": method});
        body["payload"] = payload;
        let request = self.client.post(format!("{}api/{method}", self.base)).json(&body);
        drop(body);
        let response = match request.header(header::COOKIE, cookie).timeout(deadline).send().await {
            Ok(response) => response,
            Err(error) if error.is_connect() => {
                return Err(HarnessError::Unavailable(Trouble::Unreachable));
            }
            Err(_) => return Err(HarnessError::Ambiguous),
        };
        match response.status() {
            StatusCode::OK => {}
            StatusCode::UNAUTHORIZED => {
                return Err(HarnessError::Unavailable(Trouble::LoginNeeded));
            }
            StatusCode::NOT_FOUND => return Err(HarnessError::Unsupported),
            StatusCode::PAYLOAD_TOO_LARGE => return Err(HarnessError::Refused("too-large".into())),
            _ => return Err(HarnessError::Ambiguous),
        }
        let envelope = read_body(response).await.and_then(json::parse::<Envelope<T>>);
        let reply = envelope.ok_or(HarnessError::Ambiguous)?.result;
        if reply.ok { Ok(reply.value) } else { Err(failure(&reply.error)) }
    }
}

async fn read_body(mut response: Response) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.ok()? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return None;
        }
        body.extend_from_slice(&chunk);
    }
    Some(body)
}

/// Translates the error of a call or a stream. Its message may quote anything, and is not kept.
pub(super) fn failure(error: &Value) -> HarnessError {
    match json::code(&error["code"]).as_str() {
        "session/not-found" => HarnessError::NoSuchSession,
        "gateway/invocation-unavailable" => HarnessError::Unsupported,
        _ if error["details"]["reason"] == "MODEL_DOES_NOT_SUPPORT_IMAGES" => {
            HarnessError::NoImages
        }
        code => HarnessError::Refused(code.into()),
    }
}

/// The host as a program's argument takes it, without the brackets of IPv6.
pub(super) fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

pub(super) fn port(url: &Url) -> u16 {
    url.port_or_known_default().expect("http and https have default ports")
}

pub(super) fn is_loopback(url: &Url) -> bool {
    host(url) == "localhost" || host(url).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
