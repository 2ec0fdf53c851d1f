//! Any log of dsh's translates, also from each cursor that it gave.

#![no_main]

use larkrein_core::ports::SessionEvent;
use larkrein_harness_adapter::fuzzing::translate;

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let events = translate(lines, None);
    assert!(events.first().is_none_or(|first| *first == SessionEvent::Replaying(0)));
    let cursors = events.iter().filter_map(|event| match event {
        SessionEvent::CaughtUp { cursor, .. } | SessionEvent::TurnEnded { cursor, .. } => {
            Some(cursor)
        }
        _ => None,
    });
    for cursor in cursors.take(3) {
        assert!(cursor.as_str().len() <= 512);
        translate(lines, Some(cursor));
    }
});
