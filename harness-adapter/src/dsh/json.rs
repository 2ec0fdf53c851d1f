//! Lenient reading of dsh's JSON.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::json::{items, string};

/// Parses what dsh sent. JavaScript cuts previews and outputs in the middle of a character, and
/// writes the half that is left as an escape which no Rust string can hold; it becomes U+FFFD.
pub(super) fn parse<T: DeserializeOwned>(mut json: Vec<u8>) -> Option<T> {
    let unit_at = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while at < json.len() {
        if json[at] != b'\\' {
            at += 1;
            continue;
        }
        match (unit_at(&json, at), unit_at(&json, at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => at += 6,
            (Some(0xD800..0xE000), _) => json[at..at + 6].copy_from_slice(br"\ufffd"),
            _ => {}
        }
        at += 2;
    }
    serde_json::from_slice(&json).ok()
}

/// The text blocks of a message's content.
pub(super) fn text(content: &Value, separator: &str) -> String {
    let blocks = items(content).iter().filter(|block| block["type"] == "text");
    blocks.map(|block| string(&block["text"])).collect::<Vec<_>>().join(separator)
}

/// An error code, or `UNKNOWN` for anything that could be a provider's prose.
pub(super) fn code(value: &Value) -> String {
    let code = string(value);
    let plain = code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_-".contains(&byte));
    if plain && (1..=48).contains(&code.len()) { code } else { "UNKNOWN" }.into()
}
