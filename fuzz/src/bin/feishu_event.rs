//! Any payload is an event or nothing, and the bot is mentioned only by its id.

#![no_main]

use larkrein_core::ports::ChatEvent;
use larkrein_transport_feishu::fuzzing::event;

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    event(payload, "ou_bot");
    // No payload can spell an id that is longer than itself.
    let absent = "o".repeat(payload.len() + 1);
    if let Some(ChatEvent::Message(message)) = event(payload, &absent) {
        assert!(!message.mentions_bot);
    }
});
