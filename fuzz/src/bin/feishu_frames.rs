//! WebSocket messages, each after one byte that gives its length, are joined into payloads that
//! hold no more than was sent.

#![no_main]

use larkrein_transport_feishu::fuzzing::{event, payloads};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut rest = bytes;
    let messages = std::iter::from_fn(|| {
        let (&length, tail) = rest.split_first()?;
        let message;
        (message, rest) = tail.split_at(tail.len().min(length.into()));
        Some(message)
    });
    let payloads = payloads(messages);
    assert!(payloads.iter().map(Vec::len).sum::<usize>() <= bytes.len());
    for payload in payloads {
        event(&payload, "ou_bot");
    }
});
