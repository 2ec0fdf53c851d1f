//! The daemon's local socket, in the state folder, which only its user can enter. A client writes
//! one line of JSON and reads one back, or for an errand one for each piece of news.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use larkrein_core::{Errand, ErrandNews};
use larkrein_runtime::{Handle, Status};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::json_lines::{Stream, read_line, write_line};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    /// Answered with a [`Running`].
    Status,
    /// Answered with `null` once it listens, and then with each [`ErrandNews`].
    Errand(Errand),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) pid: u32,
    pub(crate) bridge: Result<Status, String>,
}

fn socket(state_dir: &Path) -> PathBuf {
    state_dir.join("control.sock")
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
    while let Ok((stream, _)) = listener.accept().await {
        while clients.try_join_next().is_some() {}
        clients.spawn(answer(BufReader::new(stream), bridge.clone()));
    }
}

async fn answer(mut stream: Stream, bridge: Handle) -> io::Result<()> {
    match timeout(PATIENCE, read_line(&mut stream)).await?? {
        Request::Status => {
            let running = Running { pid: std::process::id(), bridge: bridge.status().await };
            timeout(PATIENCE, write_line(&mut stream, &running)).await?
        }
        Request::Errand(errand) => {
            let (mut news, mut latest) = (bridge.run_errand(errand), None);
            loop {
                write_line(&mut stream, &latest).await?;
                tokio::select! {
                    Some(next) = news.recv() => latest = Some(next),
                    // The client has gone, and its errand goes with it.
                    _ = stream.read_u8() => return Ok(()),
                }
            }
        }
    }
}

pub(crate) async fn is_answering(state_dir: &Path) -> bool {
    ask::<Running>(state_dir, &Request::Status).await.is_some()
}

/// An errand that the daemon runs for as long as this is kept.
pub(crate) struct Errands(Stream);

impl Errands {
    pub(crate) async fn begin(state_dir: &Path, errand: Errand) -> io::Result<Self> {
        let mut errands = Self(BufReader::new(UnixStream::connect(socket(state_dir)).await?));
        write_line(&mut errands.0, &Request::Errand(errand)).await?;
        timeout(PATIENCE, errands.next()).await??;
        Ok(errands)
    }

    pub(crate) async fn next(&mut self) -> io::Result<Option<ErrandNews>> {
        read_line(&mut self.0).await
    }
}

/// `None` if no daemon is listening.
pub(crate) async fn ask<T: DeserializeOwned>(
    state_dir: &Path,
    request: &Request,
) -> Option<io::Result<T>> {
    let mut stream = BufReader::new(UnixStream::connect(socket(state_dir)).await.ok()?);
    let exchange = async {
        write_line(&mut stream, request).await?;
        read_line(&mut stream).await
    };
    Some(timeout(PATIENCE, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into())))
}
