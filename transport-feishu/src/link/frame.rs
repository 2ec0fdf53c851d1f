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

#[cfg(test)]
mod tests {
    use larkrein_core::ports::Toast;

    use super::*;

    fn vector(name: &str, pointer: &str) -> Vec<u8> {
        let all: Value =
            serde_json::from_str(include_str!("../../tests/vectors/frames.json")).unwrap();
        hex::decode(all[name].pointer(pointer).unwrap().as_str().unwrap()).unwrap()
    }

    /// The payload, with the callback's response decoded so that JSON spacing does not count.
    fn payload(frame: &mut Frame) -> Value {
        let mut payload: Value = serde_json::from_slice(&frame.take_payload()).unwrap();
        if let Some(data) = payload["data"].as_str() {
            payload["data"] = serde_json::from_slice(&STANDARD.decode(data).unwrap()).unwrap();
        }
        payload
    }

    #[test]
    fn a_ping_has_the_official_sdks_bytes() {
        assert_eq!(Frame::ping(33_554_678), vector("ping_on_connect", "/sent"));
    }

    #[test]
    fn an_acknowledgement_matches_the_official_sdks() {
        for (name, last) in [
            ("event_whole", "/received/0"),
            ("event_three_parts_out_of_order", "/received/2"),
            ("unknown_field", "/received/0"),
            ("card_callback", "/received/0"),
        ] {
            let mut theirs = Frame::parse(&vector(name, "/sent")).unwrap();
            let expected = payload(&mut theirs);
            let ack = expected.get("data").map_or(Ack::Done, |response| Ack::Tapped {
                toast: Some(Toast { success: true, text: "已允许?>".into() }),
                card: Some(response["card"]["data"].to_string().into()),
            });
            let took = Duration::from_millis(theirs.header("biz_rt").unwrap().parse().unwrap());
            let ours = Frame::parse(&vector(name, last)).unwrap().acknowledge(ack, took);
            let mut ours = Frame::parse(&ours).unwrap();
            assert_eq!(payload(&mut ours), expected, "{name}");
            assert_eq!(ours, theirs, "{name}");
        }
    }
}
