//! The daemon's local socket, in the state folder, which only its user can enter. A client writes
//! one line of JSON and reads one back.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use larkrein_runtime::{Handle, Status};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(10);
const LINE_LIMIT_BYTES: u64 = 1 << 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    /// Answered with a [`Running`].
    Status,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) pid: u32,
    pub(crate) bridge: Result<Status, String>,
}

fn socket(state_dir: &Path) -> PathBuf {
    state_dir.join("control.sock")
}

async fn write_line(stream: &mut UnixStream, value: &impl Serialize) -> io::Result<()> {
    stream.write_all(format!("{}\n", serde_json::to_string(value)?).as_bytes()).await
}

async fn read_line<T: DeserializeOwned>(stream: &mut UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(LINE_LIMIT_BYTES)).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

/// The caller holds the store's lock, so any socket that is there is a dead daemon's.
pub(crate) async fn serve(state_dir: PathBuf, bridge: Handle) {
    let path = socket(&state_dir);
    let _ = std::fs::remove_file(&path);
    let listener = match UnixListener::bind(&path) {
        Ok(listener) => listener,
        Err(error) => {
            return tracing::warn!(
                "`larkrein status` will not reach this process ({error}); a shorter state_dir may help"
            );
        }
    };
    let mut clients = JoinSet::new();
    while let Ok((mut stream, _)) = listener.accept().await {
        while clients.try_join_next().is_some() {}
        let bridge = bridge.clone();
        clients.spawn(timeout(PATIENCE, async move {
            match read_line(&mut stream).await? {
                Request::Status => {
                    let running =
                        Running { pid: std::process::id(), bridge: bridge.status().await };
                    write_line(&mut stream, &running).await
                }
            }
        }));
    }
}

/// `None` if no daemon is listening.
pub(crate) async fn ask<T: DeserializeOwned>(
    state_dir: &Path,
    request: &Request,
) -> Option<io::Result<T>> {
    let mut stream = UnixStream::connect(socket(state_dir)).await.ok()?;
    let exchange = async {
        write_line(&mut stream, request).await?;
        read_line(&mut stream).await
    };
    Some(timeout(PATIENCE, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into())))
}
