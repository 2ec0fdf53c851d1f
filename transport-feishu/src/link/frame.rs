//! The protobuf frame, and the two kinds that a client writes: pings and acknowledgements.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use larkrein_core::ports::Ack;
use prost::Message;
use serde_json::{Map, Value, json};

const CONTROL: i32 = 0;
const DATA: i32 = 1;

/// proto2: `required` fields are written even when zero, and Feishu's decoders insist on them.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Frame {
    #[prost(uint64, required, tag = "1")]
    seq_id: u64,
    #[prost(uint64, required, tag = "2")]
    log_id: u64,
    #[prost(int32, required, tag = "3")]
    service: i32,
    #[prost(int32, required, tag = "4")]
    method: i32,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Header>,
    #[prost(string, optional, tag = "6")]
    payload_encoding: Option<String>,
    #[prost(string, optional, tag = "7")]
    payload_type: Option<String>,
    #[prost(bytes = "vec", optional, tag = "8")]
    payload: Option<Vec<u8>>,
    #[prost(string, optional, tag = "9")]
    log_id_new: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
struct Header {
    #[prost(string, required, tag = "1")]
    key: String,
    #[prost(string, required, tag = "2")]
    value: String,
}

impl Frame {
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok()
    }

    pub(crate) fn is_data(&self) -> bool {
        self.method == DATA
    }

    pub(super) fn header(&self, key: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.key == key).map(|header| header.value.as_str())
    }

    pub(super) fn take_payload(&mut self) -> Vec<u8> {
        self.payload.take().unwrap_or_default()
    }

    pub(super) fn ping(service: i32) -> Vec<u8> {
        Self { service, method: CONTROL, ..Self::default() }.with("type", "ping").encode_to_vec()
    }

    /// This frame sent back as its own acknowledgement; its headers route it to the sender.
    pub(super) fn acknowledge(mut self, ack: Ack, took: Duration) -> Vec<u8> {
        self.payload = Some(ack_payload(ack).to_string().into());
        self.with("biz_rt", &took.as_millis().to_string()).encode_to_vec()
    }

    pub(super) fn with(mut self, key: &str, value: &str) -> Self {
        self.headers.push(Header { key: key.into(), value: value.into() });
        self
    }

    #[cfg(test)]
    pub(super) fn data(payload: &[u8]) -> Self {
        Self { method: DATA, payload: Some(payload.into()), ..Self::default() }
    }
}

fn ack_payload(ack: Ack) -> Value {
    let (toast, card) = match ack {
        Ack::Done | Ack::Tapped { toast: None, card: None } => return json!({"code": 200}),
        Ack::Failed => return json!({"code": 500}),
        Ack::Tapped { toast, card } => (toast, card),
    };
    let mut response = Map::new();
    if let Some(toast) = toast {
        let kind = if toast.success { "success" } else { "warning" };
        response.insert("toast".into(), json!({"type": kind, "content": toast.text}));
    }
    // Here, unlike in a REST call, the card is an object.
    match card.map(|card| serde_json::from_str::<Value>(&card)) {
        Some(Ok(card)) => _ = response.insert("card".into(), json!({"type": "raw", "data": card})),
        Some(Err(_)) => tracing::error!("the card that answers a tap is not JSON"),
        None => {}
    }
    json!({"code": 200, "data": STANDARD.encode(Value::Object(response).to_string())})
}
