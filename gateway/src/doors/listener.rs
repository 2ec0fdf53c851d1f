//! Accepts connections, and bounds how many there are and how slow each may be.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::rest;
use crate::gateway::{Gateway, crypto};

/// Further connections are closed at once.
const MOST_CONNECTIONS: usize = 512;
/// For a handshake, for a request's head, and for its body.
pub(crate) const SEND_WITHIN: Duration = Duration::from_secs(10);
const HEAD_LIMIT_BYTES: usize = 32 << 10;
/// A connection takes no new request after this long, and is cut after as long again. So a caller
/// that never reads its answer does not keep its place.
const CONNECTION_LIFE: Duration = Duration::from_secs(1800);

/// A bound address.
pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    url: String,
}

fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, Box<dyn std::error::Error>> {
    let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
    let config = rustls::ServerConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?;
    Ok(Arc::new(config).into())
}

impl Listener {
    /// Binds `address`. `tls` is a certificate chain and its key, in PEM files.
    ///
    /// # Errors
    /// If the address is taken or the files are unfit.
    pub async fn bind(address: SocketAddr, tls: Option<(&Path, &Path)>) -> Result<Self, String> {
        let load = |(certificate, key): (&Path, &Path)| {
            acceptor(certificate, key).map_err(|error| {
                format!(
                    "cannot serve TLS with {} and {}: {error}",
                    certificate.display(),
                    key.display()
                )
            })
        };
        let tls = tls.map(load).transpose()?;
        let taken =
            |error| format!("cannot listen on {address}: {error}. Choose another gateway.listen");
        let socket = TcpListener::bind(address).await.map_err(taken)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", socket.local_addr().map_err(taken)?);
        Ok(Self { socket, tls, url })
    }

    /// Where it listens, such as `http://127.0.0.1:7310`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Serves `gateway` until `stop` resolves, and then closes it.
    pub async fn serve(self, gateway: Arc<Gateway>, stop: impl Future<Output = ()>) {
        gateway.url.get_or_init(|| self.url.clone());
        let console = crate::console::router(gateway.clone(), self.tls.is_some());
        let router = rest::router(gateway.clone(), self.url).merge(console);
        let (mut connections, mut stop) = (JoinSet::new(), std::pin::pin!(stop));
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                () = &mut stop => break,
            };
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, _)) if connections.len() < MOST_CONNECTIONS => {
                    let _ = stream.set_nodelay(true);
                    let (router, tls) = (router.clone(), self.tls.clone());
                    connections.spawn(async move {
                        let Some(tls) = tls else { return converse(stream, router).await };
                        if let Ok(Ok(stream)) = timeout(SEND_WITHIN, tls.accept(stream)).await {
                            converse(stream, router).await;
                        }
                    });
                }
                Ok(_) => {}
                // Out of descriptors: trying again at once would spin.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
        drop(self.socket);
        gateway.close().await;
        // Lets the answers of the calls that just ended go out.
        let _ = timeout(Duration::from_millis(100), connections.join_all()).await;
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(SEND_WITHIN)
        .max_buf_size(HEAD_LIMIT_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    if timeout(CONNECTION_LIFE, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(CONNECTION_LIFE, connection).await;
    }
}
