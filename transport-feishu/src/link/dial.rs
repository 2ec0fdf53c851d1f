//! Discovery and the WebSocket upgrade. The discovered URL is a credential and the server's own
//! words may repeat it, so errors carry only codes.

use std::time::Duration;

use reqwest::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use reqwest::{StatusCode, Upgraded, Url};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::assembly::MOST_BYTES;
use crate::Brand;
use crate::inbound::text;
use crate::network::{Failure, header};
use crate::rest::{Api, is_passing};

const DEFAULT_PING_INTERVAL: Duration = Duration::from_secs(120);
const TOO_MANY_CONNECTIONS: i64 = 1_000_040_350;

pub(super) struct Dialled {
    pub(super) socket: WebSocketStream<Upgraded>,
    pub(super) service: i32,
    pub(super) ping_interval: Duration,
}

pub(super) enum DialError {
    /// Worth another attempt soon.
    Failed(String),
    /// The app has all the connections it may have.
    Crowded(String),
    /// Nothing changes until somebody mends the app or its settings.
    Refused(String),
}

impl From<Failure> for DialError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.to_string())
    }
}

/// Asks for a new address, since each works only once, and connects to it.
pub(super) async fn dial(api: &Api) -> Result<Dialled, DialError> {
    let endpoint = discover(api).await?;
    // The HTTP client knows a socket's address by its http or https form.
    let address = text(&endpoint["URL"]).strip_prefix("ws");
    let url = address
        .and_then(|rest| Url::parse(&format!("http{rest}")).ok())
        .ok_or_else(|| DialError::Failed("Feishu gave no address for the connection".into()))?;
    let service = url.query_pairs().find(|(name, _)| name == "service_id");
    Ok(Dialled {
        service: service.and_then(|(_, id)| id.parse().ok()).unwrap_or(0),
        ping_interval: ping_interval(&endpoint["ClientConfig"]).unwrap_or(DEFAULT_PING_INTERVAL),
        socket: upgrade(api, url).await?,
    })
}

/// The interval that a `ClientConfig` asks for, within reason.
pub(super) fn ping_interval(config: &Value) -> Option<Duration> {
    let seconds = config["PingInterval"].as_u64().filter(|&seconds| seconds > 0)?;
    Some(Duration::from_secs(seconds).min(DEFAULT_PING_INTERVAL))
}

async fn discover(api: &Api) -> Result<Value, DialError> {
    let (network, settings) = (&api.network, &api.settings);
    let request =
        network.client().post(network.url(["callback", "ws", "endpoint"])).header("locale", "zh");
    let body = json!({"AppID": settings.app_id, "AppSecret": settings.app_secret.expose_secret()});
    let answer = network.exchange(request.json(&body)).await?;
    let mut reply = answer.json();
    match reply["code"].as_i64() {
        Some(0) => Ok(reply["data"].take()),
        Some(code) => Err(discovery_error(code, answer.status, settings.brand)),
        None => Err(DialError::Failed(format!(
            "the answer (HTTP {}) is not Feishu's; a gateway, proxy or sign-in page is in the way, \
             or base_url is wrong",
            answer.status.as_u16()
        ))),
    }
}

fn discovery_error(code: i64, status: StatusCode, brand: Brand) -> DialError {
    let other = brand.other().name();
    let advice = match code {
        TOO_MANY_CONNECTIONS => return crowded(),
        1_000_040_344 | 1_000_040_345 => {
            "the app id or secret is wrong; copy both again from Credentials & Basic Info in the \
             developer console"
                .into()
        }
        1_000_040_346 => "the app id is malformed; it is cli_ and 16 hex digits, as shown in the \
                          developer console"
            .into(),
        1_000_040_351 => format!("the app belongs to the other brand; set brand = \"{other}\""),
        _ if matches!(code, 1 | 1_000_040_343) || is_passing(code) || status != StatusCode::OK => {
            return DialError::Failed(format!("Feishu is busy (code {code})"));
        }
        _ => "check in the developer console that it is a self-built app, enabled and published"
            .into(),
    };
    DialError::Refused(format!("Feishu refused the app (code {code}): {advice}"))
}

fn crowded() -> DialError {
    DialError::Crowded("the app has too many connections; stop other programs that use it".into())
}

async fn upgrade(api: &Api, url: Url) -> Result<WebSocketStream<Upgraded>, DialError> {
    let key = generate_key();
    let request = api
        .network
        .client()
        .get(url)
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key);
    let response = api.network.send(request, 0).await?;
    let (status, headers) = (response.status(), response.headers());
    if status != StatusCode::SWITCHING_PROTOCOLS
        || header(headers, "sec-websocket-accept") != derive_accept_key(key.as_bytes())
    {
        let number = |name| header(headers, name).parse::<i64>().ok();
        return Err(match (number("handshake-status"), number("handshake-autherrcode")) {
            (_, Some(TOO_MANY_CONNECTIONS)) => crowded(),
            (Some(403), _) => DialError::Refused(
                "Feishu forbids this app a long connection (403): check in the developer console \
                 that it is enabled and that its IP allowlist admits this computer"
                    .into(),
            ),
            (code, _) => DialError::Failed(format!(
                "the connection was turned down (status {})",
                code.unwrap_or(status.as_u16().into())
            )),
        });
    }
    let upgraded = timeout(api.settings.timing.call, response.upgrade()).await;
    let stream = upgraded.map_err(Failure::from)?.map_err(Failure::from)?;
    let config = WebSocketConfig::default()
        .read_buffer_size(4 << 10)
        .write_buffer_size(0)
        .max_frame_size(Some(MOST_BYTES))
        .max_message_size(Some(MOST_BYTES));
    Ok(WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await)
}
