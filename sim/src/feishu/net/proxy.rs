//! An HTTP `CONNECT` proxy that leads nowhere but to this machine.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use axum::serve::Listener;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{Background, Port};

const HEAD_LIMIT_BYTES: u64 = 8192;

/// Tunnels to `127.0.0.1`, which it also takes `localhost` and names under `.test` to mean. It
/// looks no name up, and answers anything else with 403. Dropping it closes its tunnels.
pub struct Proxy {
    address: SocketAddr,
    tunnels: Arc<Mutex<Vec<String>>>,
    _server: Background,
}

impl Proxy {
    /// Starts one on a free loopback port.
    ///
    /// # Panics
    /// If the system has no port or thread to give.
    pub fn start() -> Self {
        let port = Port::bind(0).expect("a loopback port is free");
        let (address, tunnels) = (port.address, Arc::default());
        let server = Background::spawn(serve(port, Arc::clone(&tunnels)));
        Self { address, tunnels, _server: server.expect("a thread can be started") }
    }

    /// Its address, as `HTTPS_PROXY` takes it.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The `host:port` of each tunnel opened so far, in order.
    pub fn tunnels(&self) -> Vec<String> {
        self.tunnels.lock().expect("no holder panics").clone()
    }
}

async fn serve(port: Port, tunnels: Arc<Mutex<Vec<String>>>) {
    let mut listener = port.listen();
    loop {
        tokio::spawn(tunnel(listener.accept().await.0, tunnels.clone()));
    }
}

async fn tunnel(client: TcpStream, tunnels: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    let mut limited = (&mut client).take(HEAD_LIMIT_BYTES);
    while !head.ends_with("\r\n\r\n") && limited.read_line(&mut head).await? > 0 {}
    let target = head.strip_prefix("CONNECT ").and_then(|rest| rest.split(' ').next());
    let Some((target, port)) = target.and_then(|target| Some((target, local_port(target)?))) else {
        return client.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await;
    };
    let Ok(mut server) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await else {
        return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\n\r\n").await;
    };
    server.set_nodelay(true)?;
    tunnels.lock().expect("no holder panics").push(target.into());
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

fn local_port(target: &str) -> Option<u16> {
    let (host, port) = target.rsplit_once(':')?;
    let local = matches!(host, "127.0.0.1" | "localhost") || host.ends_with(".test");
    port.parse().ok().filter(|_| local)
}
