//! Cards as data, and their form on Feishu. What a card says is up to the concern that owns it.

mod action;
mod card;
mod json;

pub(crate) use action::{Action, Verb};
pub(crate) use card::{Block, Button, Card, Style, Tone};
pub(crate) use json::LIVE_ELEMENT;

/// What the text of one message may take of a request, leaving room for its frame within 24 KiB.
pub(crate) const TEXT_BUDGET_BYTES: usize = 22_000;

/// The last component of `path`, which is what people call a workspace.
pub(crate) fn base_name(path: &std::path::Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()
}

/// The media type of a picture that both Feishu and models take, by its first bytes.
pub(crate) fn picture_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
