//! Whatever an ACP agent writes before it ends, its turn ends exactly once.

#![no_main]

use larkrein_core::ports::{AgentEvent, SessionEvent};
use larkrein_harness_adapter::acp_fuzzing::translate;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let events = translate(lines);
    let ends = |event: &&_| matches!(event, AgentEvent::Session(_, SessionEvent::TurnEnded { .. }));
    assert_eq!(events.iter().filter(ends).count(), 1);
});
