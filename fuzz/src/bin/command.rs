//! Only a slash makes a command, and a line that is passed on reads the same again.

#![no_main]

use larkrein_core::command::{Parsed, parse, suggest};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed = parse(text);
    assert!(parsed == Parsed::Prompt || text.contains(['/', '／', '、']));
    if let Parsed::Unknown { name, line } = &parsed {
        assert_eq!(parse(line), parsed);
        assert!(suggest(name, ["compact"].into_iter()).is_none_or(|name| !name.contains('/')));
    }
});
