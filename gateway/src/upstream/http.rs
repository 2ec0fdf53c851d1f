//! Calls HTTP APIs. Nothing of the caller's request is passed on but the checked arguments.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use larkrein_core::guard::egress::Network;
use larkrein_core::guard::state::Job;
use larkrein_core::guard::{Attempt, HttpRequest, READ_LIMIT_BYTES};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Method};
use rustls::ClientConfig;
use rustls_platform_verifier::BuilderVerifierExt;

use crate::egress::{CheckedResolver, barred};
use crate::gateway::{crypto, lock};

const MOST_REDIRECTS: usize = 3;
const CONNECT_WITHIN: Duration = Duration::from_secs(5);

pub(crate) struct HttpClient {
    tls: ClientConfig,
    /// For tools, by their `network` and whether they only read. So a connection that one tool's
    /// list admitted never serves a tool without that list.
    checked: Mutex<BTreeMap<(Network, bool), Client>>,
    /// For the addresses that are not a tool's `http`.
    pub(crate) for_writes: Client,
}

/// A write follows only redirects that repeat the request. After any other, the page that it was
/// sent on to would pass for its result.
fn builder(tls: ClientConfig, only_reads: bool) -> ClientBuilder {
    let follows = move |status| only_reads || matches!(status, 307 | 308);
    // Secrets are tied to the tool's host, so neither a redirect nor a proxy may lead elsewhere.
    let redirects = Policy::custom(move |hop| {
        let stays =
            hop.previous().first().is_some_and(|first| first.origin() == hop.url().origin());
        if stays && follows(hop.status().as_u16()) && hop.previous().len() <= MOST_REDIRECTS {
            hop.follow()
        } else {
            hop.stop()
        }
    });
    Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("larkrein/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .referer(false)
        .no_proxy()
        .connect_timeout(CONNECT_WITHIN)
        // Below the usual five seconds of servers: a write on a connection that the server is
        // just closing would have an unknown outcome.
        .pool_idle_timeout(Duration::from_secs(4))
}

impl HttpClient {
    pub(crate) fn new() -> Result<Self, String> {
        let tls = ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .and_then(BuilderVerifierExt::with_platform_verifier)
            .map_err(|error| {
                format!("cannot set up TLS: {error}; install the system's CA certificates")
            })?
            .with_no_client_auth();
        let for_writes = builder(tls.clone(), false).build().map_err(|error| error.to_string())?;
        Ok(Self { tls, checked: Mutex::default(), for_writes })
    }

    fn checked(&self, network: &Network, only_reads: bool) -> Client {
        let build = || {
            let resolver = CheckedResolver(network.clone());
            let client = builder(self.tls.clone(), only_reads).dns_resolver(resolver).build();
            client.expect("one like it was built at the start")
        };
        lock(&self.checked).entry((network.clone(), only_reads)).or_insert_with(build).clone()
    }

    /// Errors are dropped unread, since they quote the address, which may hold a secret.
    pub(crate) async fn send(&self, request: &HttpRequest, job: &Job) -> Attempt {
        let method =
            Method::from_bytes(request.method.as_bytes()).expect("the core names a method");
        let client = self.checked(&request.network, job.permit.tool.is_readonly());
        let mut builder = (client.request(method, &request.url))
            .header("traceparent", job.call.traceparent())
            .header("x-trace-id", job.call.trace.as_str());
        if !job.permit.tool.is_readonly() {
            builder = builder.header("idempotency-key", &job.upstream_key);
        }
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        let mut response = match builder.send().await {
            Ok(response) => response,
            Err(error) if error.is_connect() || error.is_builder() => {
                return barred(&error).map_or(Attempt::Unreachable, Attempt::Barred);
            }
            Err(_) => return Attempt::Broken,
        };
        let mut body = Vec::new();
        while body.len() < READ_LIMIT_BYTES {
            match response.chunk().await {
                Ok(Some(chunk)) => body.extend_from_slice(&chunk),
                Ok(None) => break,
                Err(_) => return Attempt::Broken,
            }
        }
        let body = String::from_utf8_lossy(&body).trim_start_matches('\u{feff}').to_owned();
        Attempt::Http(response.status().as_u16(), body)
    }
}
