//! One socket, from its first ping until it closes or falls silent.

use futures_util::{SinkExt, StreamExt};
use larkrein_core::ports::Inlet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::Frame;
use super::dial::{self, Dialled};
use super::intake::Intake;
use crate::rest::Api;

/// Serves the socket and says why it ended. Acknowledgements still owed end with it: they are
/// worthless on another connection, and Feishu sends those events again.
pub(super) async fn serve(dialled: Dialled, api: &Api, inlet: &dyn Inlet) -> String {
    let Dialled { mut socket, service, mut ping_interval } = dialled;
    let timing = api.settings.timing;
    let mut intake = Intake::new(api, inlet);
    let mut last_ping = None;
    let mut answer_due = None;
    loop {
        let now = Instant::now();
        let ping_due = last_ping.map_or(now, |at| at + ping_interval);
        // While the inlet is behind, the silence is ours and not the server's.
        let reading = intake.has_room();
        let outgoing = tokio::select! {
            biased;
            ack = intake.next_ack() => ack,
            () = sleep_until(ping_due) => {
                let now = Instant::now();
                last_ping = Some(now);
                answer_due.get_or_insert(now + timing.silence);
                Frame::ping(service)
            }
            message = socket.next(), if reading => {
                answer_due = None;
                match message {
                    Some(Ok(Message::Binary(bytes))) => match Frame::parse(&bytes) {
                        Some(frame) if frame.is_data() => intake.accept(frame),
                        Some(frame) => ping_interval = pong(frame).unwrap_or(ping_interval),
                        None => tracing::warn!(bytes = bytes.len(), "ignored a malformed frame"),
                    },
                    Some(Ok(Message::Close(_))) | None => return "Feishu hung up".into(),
                    Some(Ok(_)) => {}
                    Some(Err(error)) => return format!("the connection broke: {error}"),
                }
                continue;
            }
            () = sleep_until(answer_due.unwrap_or(now)), if reading && answer_due.is_some() => {
                return "Feishu did not answer a ping".into();
            }
        };
        match timeout(timing.call, socket.send(Message::binary(outgoing))).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => return format!("the connection broke: {error}"),
            Err(_) => return "the connection stopped taking data".into(),
        }
    }
}

/// The new interval between pings, if this is a pong that sets one.
fn pong(mut frame: Frame) -> Option<std::time::Duration> {
    let config = serde_json::from_slice(&frame.take_payload()).ok()?;
    dial::ping_interval(&config).filter(|_| frame.header("type") == Some("pong"))
}
