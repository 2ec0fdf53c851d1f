//! The one HTTP client. The socket is upgraded through it too, so both channels share one proxy
//! decision and one set of root certificates.

use std::error::Error;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, Proxy, RequestBuilder, Response, StatusCode, Url, redirect};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_platform_verifier::Verifier;
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::time::timeout;

use crate::{Settings, SettingsError};

/// Room for a page of fifty messages of the largest size.
pub(crate) const JSON_LIMIT_BYTES: usize = 8 << 20;
/// A transfer slower than this is given up.
const SLOWEST_BYTES_PER_SECOND: usize = 32 << 10;

pub(crate) struct Network {
    base: Url,
    recipe: Recipe,
    client: Mutex<Client>,
    deadline: Duration,
}

struct Recipe {
    tls: ClientConfig,
    proxy: Option<Proxy>,
    ignore_environment: bool,
    connect_deadline: Duration,
}

/// Why a request got no whole answer. The text holds no URL, since the socket's is a credential.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Nothing was sent.
    #[error("cannot connect: {0}")]
    Unsent(String),
    /// The request may have arrived. A kept connection that turns out dead ends up here.
    #[error("no answer: {0}")]
    Unanswered(String),
    #[error("the answer is too large")]
    Oversized,
}

pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Network {
    pub(crate) fn new(settings: &Settings) -> Result<Self, SettingsError> {
        let base = Url::parse(settings.base_url.as_deref().unwrap_or(settings.brand.base_url()))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none())
            .ok_or(SettingsError::BaseUrl)?;
        let proxy = settings.proxy.as_ref().map(|url| Proxy::all(url.expose_secret()));
        let recipe = Recipe {
            proxy: proxy.transpose().map_err(|_| SettingsError::Proxy)?,
            tls: tls(settings.extra_roots_pem.as_deref())?,
            // A proxy could not reach a local stand-in, and would see the secret in the clear.
            ignore_environment: base.scheme() == "http" && is_loopback(&base),
            connect_deadline: settings.timing.call * 2 / 3,
        };
        let client = recipe.client().map_err(|error| SettingsError::Tls(cause(error)))?;
        Ok(Self { base, recipe, client: Mutex::new(client), deadline: settings.timing.call })
    }

    pub(crate) fn client(&self) -> Client {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Lets go of kept connections. After a sleep or a change of network they look open, and each
    /// would cost a call its whole deadline.
    pub(crate) fn forget_connections(&self) {
        if let Ok(client) = self.recipe.client() {
            *self.client.lock().unwrap_or_else(PoisonError::into_inner) = client;
        }
    }

    pub(crate) fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    /// The address of `route`, with each part of it escaped as one path segment.
    pub(crate) fn url<'a>(&self, route: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("http URLs have a path").pop_if_empty().extend(route);
        url
    }

    /// Sends a small request and reads its answer.
    pub(crate) async fn exchange(&self, request: RequestBuilder) -> Result<Answer, Failure> {
        self.read(self.send(request, 0).await?, JSON_LIMIT_BYTES).await
    }

    /// Sends a request of about `size_bytes` and waits for the head of its answer.
    pub(crate) async fn send(
        &self,
        request: RequestBuilder,
        size_bytes: usize,
    ) -> Result<Response, Failure> {
        Ok(timeout(self.deadline_for(size_bytes), request.send()).await??)
    }

    /// Reads the body, giving up as soon as it stalls or is known to pass the limit.
    pub(crate) async fn read(
        &self,
        mut response: Response,
        limit_bytes: usize,
    ) -> Result<Answer, Failure> {
        let announced = usize::try_from(response.content_length().unwrap_or(0));
        let announced = announced.ok().filter(|&n| n <= limit_bytes).ok_or(Failure::Oversized)?;
        let mut body = Vec::with_capacity(announced.min(JSON_LIMIT_BYTES));
        let started = tokio::time::Instant::now();
        while let Some(chunk) = timeout(self.deadline, response.chunk()).await?? {
            if chunk.len() > limit_bytes - body.len() {
                return Err(Failure::Oversized);
            }
            body.extend_from_slice(&chunk);
            if started.elapsed() > self.deadline_for(body.len()) {
                return Err(Failure::Unanswered("too slow".into()));
            }
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Answer { status: response.status(), headers, body })
    }

    pub(crate) fn deadline_for(&self, size_bytes: usize) -> Duration {
        self.deadline + Duration::from_secs((size_bytes / SLOWEST_BYTES_PER_SECOND) as u64)
    }
}

impl Recipe {
    fn client(&self) -> reqwest::Result<Client> {
        let builder = Client::builder()
            .tls_backend_preconfigured(self.tls.clone())
            .user_agent(concat!("larkrein/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry the secret in the body to another host.
            .redirect(redirect::Policy::none())
            .connect_timeout(self.connect_deadline)
            .pool_idle_timeout(Duration::from_secs(50))
            .pool_max_idle_per_host(2);
        match &self.proxy {
            Some(proxy) => builder.proxy(proxy.clone()),
            None if self.ignore_environment => builder.no_proxy(),
            None => builder,
        }
        .build()
    }
}

impl Answer {
    /// The body as JSON, or null when a gateway answered with something else.
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() { Self::Unsent(cause(error)) } else { Self::Unanswered(cause(error)) }
    }
}

impl From<tokio::time::error::Elapsed> for Failure {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Unanswered("timed out".into())
    }
}

/// The value of a header, or nothing if it is absent or not text.
pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut innermost: &dyn Error = &error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    match error.proxy_url().and_then(Url::host_str) {
        Some(proxy) => format!("{innermost} (through the proxy at {proxy})"),
        None => innermost.to_string(),
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn tls(extra_roots_pem: Option<&str>) -> Result<ClientConfig, SettingsError> {
    let extra_roots = match extra_roots_pem {
        Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes())
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|roots| !roots.is_empty())
            .ok_or(SettingsError::ExtraRoots)?,
        None => Vec::new(),
    };
    let failed = |error: rustls::Error| SettingsError::Tls(error.to_string());
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier::new_with_extra_roots(extra_roots, provider.clone()).map_err(failed)?;
    // rustls calls every verifier but its own dangerous; this one is the operating system's.
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(failed)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}
