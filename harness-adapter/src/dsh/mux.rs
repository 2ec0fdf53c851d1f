//! The one socket that carries all of dsh's streams.
//!
//! dsh hangs up when a ping goes unanswered for six seconds, so the reader waits for no one: a
//! stream whose consumer falls too far behind is ended instead.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use larkrein_core::ports::{HarnessError, Trouble};
use reqwest::Upgraded;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::api::{self, DEADLINE, MAX_MESSAGE_BYTES};
use super::json;

const BACKLOG_ITEMS: usize = 4096;
/// After this much silence we ping, and after as much again we give up.
const SILENCE: Duration = Duration::from_secs(10);
const GONE: HarnessError = HarnessError::Unavailable(Trouble::Unreachable);

type Item = Result<Box<RawValue>, HarnessError>;

enum Order {
    Open { id: String, request: String, items: mpsc::Sender<Item> },
    Cancel(String),
    HangUp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frame {
    #[serde(rename = "type")]
    kind: String,
    stream_id: String,
    value: Option<Box<RawValue>>,
    #[serde(default)]
    error: Value,
}

pub(super) struct Mux {
    orders: mpsc::UnboundedSender<Order>,
    opened: AtomicU64,
}

impl Mux {
    /// Takes over a connection. Its reader ends on [`Self::hang_up`], or with the last handle.
    pub(super) async fn new(connection: Upgraded) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(8 << 10)
            .max_frame_size(Some(MAX_MESSAGE_BYTES))
            .max_message_size(Some(MAX_MESSAGE_BYTES));
        let socket = WebSocketStream::from_raw_socket(connection, Role::Client, Some(config)).await;
        let (orders, inbox) = mpsc::unbounded_channel();
        tokio::spawn(pump(socket, inbox));
        Self { orders, opened: AtomicU64::new(0) }
    }

    pub(super) fn open(&self, endpoint: &str, args: Value) -> Stream {
        let id = self.opened.fetch_add(1, Ordering::Relaxed).to_string();
        let payload = json!({"args": args});
        let request =
            json!({"type": "open", "streamId": id, "endpoint": endpoint, "payload": payload});
        let (sender, items) = mpsc::channel(BACKLOG_ITEMS);
        // With the reader gone the sender is dropped, and the stream says so.
        let _ = self.orders.send(Order::Open {
            id: id.clone(),
            request: request.to_string(),
            items: sender,
        });
        Stream { id, items, orders: self.orders.clone() }
    }

    pub(super) fn hang_up(&self) {
        let _ = self.orders.send(Order::HangUp);
    }

    pub(super) fn is_open(&self) -> bool {
        !self.orders.is_closed()
    }
}

/// One stream, which is cancelled when dropped.
pub(super) struct Stream {
    id: String,
    items: mpsc::Receiver<Item>,
    orders: mpsc::UnboundedSender<Order>,
}

impl Stream {
    /// The opening item, within the deadline of a call.
    pub(super) async fn first<T: DeserializeOwned>(&mut self) -> Result<T, HarnessError> {
        let item = timeout(DEADLINE, self.next()).await.map_err(|_| HarnessError::Ambiguous)??;
        item.ok_or_else(|| HarnessError::Refused("unknown-format".into()))
    }

    /// The next item, or `None` for one of another shape. Safe to cancel.
    pub(super) async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, HarnessError> {
        let item = self.items.recv().await.ok_or(GONE)??;
        Ok(serde_json::from_str(item.get()).ok())
    }

    pub(super) fn is_drained(&self) -> bool {
        self.items.is_empty()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.orders.send(Order::Cancel(std::mem::take(&mut self.id)));
    }
}

async fn pump(mut socket: WebSocketStream<Upgraded>, mut orders: mpsc::UnboundedReceiver<Order>) {
    let mut streams = HashMap::new();
    let mut pinged = false;
    let mut silence = tokio::time::interval_at(tokio::time::Instant::now() + SILENCE, SILENCE);
    silence.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let outgoing = tokio::select! {
            order = orders.recv() => match order {
                Some(Order::Open { id, request, items }) => {
                    streams.insert(id, items);
                    Message::text(request)
                }
                Some(Order::Cancel(id)) => {
                    streams.remove(&id);
                    Message::text(json!({"type": "cancel", "streamId": id}).to_string())
                }
                Some(Order::HangUp) | None => break,
            },
            incoming = socket.next() => {
                let Some(Ok(message)) = incoming else { break };
                silence.reset();
                pinged = false;
                if let Message::Text(_) = message
                    && let Some(frame) = json::parse(message.into_data().into())
                {
                    route(frame, &mut streams);
                }
                continue;
            }
            _ = silence.tick() => {
                if std::mem::replace(&mut pinged, true) {
                    break;
                }
                Message::Ping(Default::default())
            }
        };
        if !matches!(timeout(SILENCE, socket.send(outgoing)).await, Ok(Ok(()))) {
            break;
        }
    }
    // Whoever sees a stream end must already find the socket closed.
    orders.close();
}

fn route(frame: Frame, streams: &mut HashMap<String, mpsc::Sender<Item>>) {
    let Some(stream) = streams.get(&frame.stream_id) else { return };
    let goes_on = match (frame.kind.as_str(), frame.value) {
        ("item", Some(value)) => stream.try_send(Ok(value)).is_ok(),
        ("error", _) => {
            let _ = stream.try_send(Err(api::failure(&frame.error)));
            false
        }
        (kind, _) => kind != "end",
    };
    if !goes_on {
        streams.remove(&frame.stream_id);
    }
}
