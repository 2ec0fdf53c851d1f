//! What our local sockets speak: one value of JSON on each line.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

const LINE_LIMIT_BYTES: u64 = 32 << 20;

pub(crate) type Stream = BufReader<UnixStream>;

pub(crate) async fn write_line(stream: &mut Stream, value: &impl Serialize) -> io::Result<()> {
    stream.write_all(format!("{}\n", serde_json::to_string(value)?).as_bytes()).await
}

pub(crate) async fn read_line<T: DeserializeOwned>(stream: &mut Stream) -> io::Result<T> {
    let mut line = String::new();
    stream.take(LINE_LIMIT_BYTES).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}
