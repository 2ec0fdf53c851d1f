//! Cards in JSON 2.0: which ones Feishu accepts, and what a person sees of them.

mod check;
pub(crate) mod markdown;
mod read;
mod schema;

pub use check::{CardError, check_card};
pub(super) use check::{Directory, SIZE_LIMIT_BYTES, check_in};
pub use markdown::markdown_text;
pub use read::{Button, Field, card_text, live_tags};
pub(crate) use read::{buttons, fields, items, string};
