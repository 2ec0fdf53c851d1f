//! The pure parsers, for fuzz targets. Not part of the public API.

use larkrein_core::ports::ChatEvent;
use tokio::time::Instant;

use crate::inbound::{Bot, Event};
use crate::link::{Assembler, Frame};

/// Decodes WebSocket messages and joins their parts, giving each completed payload.
pub fn payloads<'a>(messages: impl IntoIterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
    let (mut assembler, now) = (Assembler::default(), Instant::now());
    let frames = messages.into_iter().filter_map(Frame::parse).filter(Frame::is_data);
    frames.filter_map(|mut frame| assembler.add(&mut frame, now)).collect()
}

/// Translates an event's payload as the bot with this `open_id` would.
pub fn event(payload: &[u8], bot_open_id: &str) -> Option<ChatEvent> {
    let bot = Bot { app_id: "cli_fuzzing", open_id: Some(bot_open_id) };
    Event::parse(payload).map(|event| event.translate(bot))
}
