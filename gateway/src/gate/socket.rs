//! The gate on a Unix socket, where nothing can be approved or administered.
//!
//! A client writes one `ToolUse` as a line of JSON, and keeps the connection open for as long as
//! it waits. It gets an empty line every few seconds, and at last a `Clearance`.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::ports::{Clearance, Gate};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// Further clients wait their turn.
const MOST_CLIENTS: usize = 256;
const REQUEST_WITHIN: Duration = Duration::from_secs(30);
const HEARTBEAT: Duration = Duration::from_secs(3);
const AFTER_A_FAILURE: Duration = Duration::from_millis(100);

/// The socket that hooks and dsh's plugin connect to.
pub struct GateSocket(UnixListener);

impl GateSocket {
    /// The most that one request may hold.
    pub const REQUEST_LIMIT_BYTES: u64 = 8 << 20;

    /// Takes the place of whatever is at `path`.
    ///
    /// # Errors
    /// If the socket cannot be made there.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let _ = std::fs::remove_file(path);
        UnixListener::bind(path).map(Self)
    }

    /// Serves until the future is dropped, which denies every call that waits.
    pub async fn serve(self, gate: Arc<dyn Gate>) {
        let mut clients = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = clients.join_next() => {}
                accepted = self.0.accept(), if clients.len() < MOST_CLIENTS => match accepted {
                    Ok((stream, _)) => drop(clients.spawn(answer(stream, gate.clone()))),
                    Err(_) => sleep(AFTER_A_FAILURE).await,
                },
            }
        }
    }
}

async fn answer(mut stream: UnixStream, gate: Arc<dyn Gate>) -> io::Result<()> {
    let (input, mut output) = stream.split();
    let (mut input, mut line) = (BufReader::new(input), Vec::new());
    let mut limited = (&mut input).take(GateSocket::REQUEST_LIMIT_BYTES);
    timeout(REQUEST_WITHIN, limited.read_until(b'\n', &mut line)).await??;
    let clearance = match serde_json::from_slice(&line) {
        Ok(tool_use) => {
            let mut cleared = gate.clear(tool_use);
            loop {
                tokio::select! {
                    clearance = &mut cleared => break clearance,
                    _ = input.read_u8() => return Ok(()),
                    () = sleep(HEARTBEAT) => output.write_all(b"\n").await?,
                }
            }
        }
        Err(_) => Clearance::Deny {
            reason: "larkrein blocked this call: it is malformed, or over 8 MiB.".into(),
            notice: None,
        },
    };
    output.write_all(format!("{}\n", json!(clearance)).as_bytes()).await
}
