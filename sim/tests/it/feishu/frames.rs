//! The frame codec against bytes that the official SDKs wrote or read.

use larkrein_sim::feishu::Frame;
use serde_json::Value;

fn vectors() -> impl Iterator<Item = (String, Vec<u8>, Value)> {
    include_str!("vectors/frames.jsonl").lines().map(|line| {
        let case: Value = serde_json::from_str(line).expect("JSON");
        let text = |key: &str| case[key].as_str().expect("a string");
        (text("name").into(), hex::decode(text("hex")).expect("hex"), case["decoded"].clone())
    })
}

#[test]
fn recorded_frames_decode_and_encode_byte_for_byte() {
    for (name, bytes, decoded) in vectors() {
        if name == "required_fields_omitted" {
            assert_eq!(Frame::decode(&bytes).unwrap_err(), "required field 1 is missing");
            continue;
        }
        let text = |key: &str| decoded[key].as_str().map(String::from);
        let binary = text("payload_hex").map(|digits| hex::decode(digits).unwrap());
        let expected = Frame {
            seq_id: text("seq_id").unwrap().parse().unwrap(),
            log_id: text("log_id").unwrap().parse().unwrap(),
            service: decoded["service"].as_i64().unwrap() as i32,
            method: decoded["method"].as_i64().unwrap() as i32,
            headers: serde_json::from_value(decoded["headers"].clone()).unwrap(),
            payload_encoding: text("payload_encoding"),
            payload_type: text("payload_type"),
            payload: text("payload_utf8").map(String::into_bytes).or(binary),
            log_id_new: text("log_id_new"),
        };
        assert_eq!(Frame::decode(&bytes).unwrap(), expected, "{name}");
        assert_eq!(expected.encode() == bytes, name != "unknown_field", "{name}");
    }
}

#[test]
fn a_cut_frame_is_an_error_unless_the_cut_falls_between_fields() {
    for (name, bytes, _) in vectors().filter(|(name, ..)| name != "unknown_field") {
        for length in 0..bytes.len() {
            if let Ok(frame) = Frame::decode(&bytes[..length]) {
                assert_eq!(frame.encode(), bytes[..length], "{name} cut at {length}");
            }
        }
    }
    assert!(Frame::decode(&[0xff; 32]).is_err());
}
