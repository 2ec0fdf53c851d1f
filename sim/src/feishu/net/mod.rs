//! Listening on loopback: servers on threads of their own, TLS, and a proxy to test clients with.

mod proxy;
#[cfg(feature = "tls")]
mod tls;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::thread::JoinHandle;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::sync::oneshot;

pub use proxy::Proxy;
#[cfg(feature = "tls")]
pub(super) use tls::Tls;

/// A future on a runtime and thread of its own, so that it goes on while the caller blocks or
/// pauses its clock. Dropping it ends every task and closes every socket that it made.
pub(crate) struct Background {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Background {
    pub(crate) fn spawn(work: impl Future + Send + 'static) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("stand-in".into()).spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = work => {}
                    _ = stopped => {}
                }
            });
        })?;
        Ok(Self { running: Some((stop, thread)) })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic on that thread has been printed already.
            thread.join().ok();
        }
    }
}

/// A bound loopback port, which takes connections before any runtime serves it.
pub(crate) struct Port {
    listener: TcpListener,
    pub(crate) address: SocketAddr,
}

impl Port {
    /// Binds `port`, or a free one for 0.
    pub(crate) fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    fn listen(self) -> impl axum::serve::Listener<Io = tokio::net::TcpStream, Addr = SocketAddr> {
        let listener = tokio::net::TcpListener::from_std(self.listener);
        // Small frames would otherwise wait 40 ms for each other.
        listener.expect("a runtime with I/O is running").tap_io(|tcp| drop(tcp.set_nodelay(true)))
    }

    pub(crate) async fn serve(self, router: Router) -> io::Result<()> {
        axum::serve(self.listen(), router).await
    }
}
