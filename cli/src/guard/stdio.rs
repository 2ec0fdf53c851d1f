//! `larkrein mcp`: joins standard input and output to the running guard, or to one of its own.

use tokio::io::{AsyncWriteExt, copy, stdin, stdout};
use tokio::sync::{oneshot, watch};

use super::Guard;
use super::host::Host;
use super::socket::{self, Request};
use crate::failure::Failure;
use crate::json_lines::Stream;

pub(super) async fn serve(guard: &Guard) -> Result<(), Failure> {
    let key = std::env::var("LARKREIN_KEY").map_err(|_| {
        Failure::usage("set LARKREIN_KEY to the agent's key, from `larkrein key new`")
    })?;
    if let Some(stream) = socket::connect(guard).await {
        return pipe(stream, key).await;
    }
    let (host, (finish, finished)) = (Host::start(guard).await?, oneshot::channel::<()>());
    let session = async {
        let _finish = finish;
        let stream = socket::connect(guard).await;
        pipe(stream.ok_or_else(|| Failure::failed("the guard's socket has gone"))?, key).await
    };
    tokio::join!(host.serve(watch::channel(None).1, async { drop(finished.await) }), session).1
}

async fn pipe(mut stream: Stream, key: String) -> Result<(), Failure> {
    let admitted = socket::exchange(&mut stream, &Request::Mcp(key.trim().to_owned())).await;
    admitted.map_err(|failure| Failure::usage(format!("LARKREIN_KEY: {}", failure.message)))?;
    let (mut answers, mut requests) = tokio::io::split(stream);
    let (mut input, mut output) = (stdin(), stdout());
    let sending = async {
        copy(&mut input, &mut requests).await?;
        requests.shutdown().await?;
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = copy(&mut answers, &mut output) => ended,
        ended = sending => ended,
    };
    ended.map(drop).map_err(Failure::failed)
}
