//! The socket of whichever process has the guard's ledger, in a folder that only its user can enter.
//! A client writes one line of JSON and reads one back; for MCP, the session then follows.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use larkrein_gateway::{Gateway, Order};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::BufReader;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::{Guard, host};
use crate::failure::Failure;
use crate::json_lines::{Stream, read_line, write_line};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    Presence,
    Order(Order),
    /// With an agent's key.
    Mcp(String),
}

/// A running guard.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Presence {
    pub(crate) pid: u32,
    pub(crate) url: String,
}

fn path(guard: &Guard) -> PathBuf {
    guard.folder.join("sock")
}

pub(super) struct Socket(UnixListener, Presence);

impl Socket {
    /// The caller has the ledger's lock, so any socket that is there is a dead process's. A guard
    /// without one could not be told of a revocation, so it does not start.
    pub(super) fn bind(guard: &Guard, url: &str) -> Result<Self, Failure> {
        let _ = std::fs::remove_file(path(guard));
        let listener = UnixListener::bind(path(guard)).map_err(|error| {
            Failure::usage(format!(
                "cannot make {}: {error}. Choose a shorter state_dir",
                path(guard).display()
            ))
        })?;
        Ok(Self(listener, Presence { pid: std::process::id(), url: url.to_owned() }))
    }

    pub(super) async fn serve(self, gateway: Arc<Gateway>) {
        let mut clients = JoinSet::new();
        loop {
            match self.0.accept().await {
                Ok((stream, _)) => drop(clients.spawn(answer(
                    BufReader::new(stream),
                    gateway.clone(),
                    self.1.clone(),
                ))),
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
            }
            while clients.try_join_next().is_some() {}
        }
    }
}

async fn answer(mut stream: Stream, gateway: Arc<Gateway>, presence: Presence) -> io::Result<()> {
    let (reply, session) = match read_line(&mut stream).await? {
        Request::Presence => (Ok(json!(presence)), None),
        Request::Order(order) => (gateway.obey(order).await, None),
        Request::Mcp(key) => {
            (gateway.check_key(&key).await.map(Value::from).map_err(|it| it.reason), Some(key))
        }
    };
    write_line(&mut stream, &reply).await?;
    if let Some(key) = session {
        let (input, output) = tokio::io::split(stream);
        gateway.serve_mcp(&key, input, output).await;
    }
    Ok(())
}

/// `None` if no guard is running.
pub(super) async fn connect(guard: &Guard) -> Option<Stream> {
    UnixStream::connect(path(guard)).await.ok().map(BufReader::new)
}

pub(super) async fn exchange(stream: &mut Stream, request: &Request) -> Result<Value, Failure> {
    let silent = |error| Failure::failed(format!("the guard runs but does not answer: {error}"));
    write_line(stream, request).await.map_err(silent)?;
    read_line::<Result<Value, String>>(stream).await.map_err(silent)?.map_err(Failure::failed)
}

pub(crate) async fn presence(guard: &Guard) -> Option<Presence> {
    serde_json::from_value(exchange(&mut connect(guard).await?, &Request::Presence).await.ok()?)
        .ok()
}

/// Has the running guard carry out `order`, or else opens one for it.
pub(super) async fn order<T: DeserializeOwned>(guard: &Guard, order: Order) -> Result<T, Failure> {
    let reply = match connect(guard).await {
        Some(mut stream) => exchange(&mut stream, &Request::Order(order)).await?,
        None => {
            let gateway = host::open(guard).await?;
            let reply = gateway.obey(order).await;
            gateway.close().await;
            reply.map_err(Failure::failed)?
        }
    };
    serde_json::from_value(reply).map_err(Failure::failed)
}
