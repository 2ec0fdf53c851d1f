//! Rewrites an agent's Markdown in Feishu's dialect, in parts that each fit one card.
//!
//! No text is lost or repeated (table headers aside), each part is valid alone, code is not
//! rewritten, and nothing that the agent wrote becomes a tag, a mention or an emoji. Time and
//! memory are linear in the input.

mod code;
mod escape;
mod inline;
mod nesting;
mod parts;
mod reader;
mod size;
mod source;
mod target;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use pulldown_cmark::{Event, Tag};

pub use code::fenced;
pub use escape::escape;
pub(crate) use parts::MOST_TABLES;
pub use size::{encoded_len, split_plain};
pub use target::picture_path;

use crate::MediaKey;
use source::Source;

/// Leaves room for the deepest indentation, a link and some text.
const SMALLEST_BUDGET_BYTES: usize = 512;

/// One stretch of an answer, in two forms.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Part {
    /// The content of one Feishu `markdown` element.
    pub markdown: String,
    /// The same stretch as plain text, for when Feishu refuses the card.
    pub plain: String,
}

impl Part {
    fn push_both(&mut self, text: &str) {
        self.markdown.push_str(text);
        self.plain.push_str(text);
    }

    fn append(&mut self, other: &Self) {
        self.markdown.push_str(&other.markdown);
        self.plain.push_str(&other.plain);
    }

    /// The encoded length of the longer form.
    fn size(&self) -> usize {
        encoded_len(&self.markdown).max(encoded_len(&self.plain))
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Part({} bytes)", self.markdown.len())
    }
}

/// Rewrites `source` as parts whose two forms are each within `budget_bytes` by [`encoded_len`].
///
/// A part holds at most 3 tables and 10 pictures. `pictures` maps targets from [`local_pictures`]
/// to their uploads; other pictures become links or text. Only a blank source gives no parts. A
/// budget under 512 is taken as 512.
pub fn split(
    source: &str,
    pictures: &BTreeMap<String, MediaKey>,
    budget_bytes: usize,
) -> Vec<Part> {
    let budget_bytes = budget_bytes.max(SMALLEST_BUDGET_BYTES);
    let parts = reader::read(&Source::new(source), pictures, budget_bytes);
    if parts.is_empty() && !source.trim().is_empty() {
        // An answer such as `#` or `>` is all markup.
        return reader::read(&Source::new(&fenced("", source)), pictures, budget_bytes);
    }
    parts
}

/// The picture targets in `source` that are not web addresses, in order and without repeats.
pub fn local_pictures(source: &str) -> Vec<String> {
    // The parser's tree takes many times the size of its text.
    if !source.contains("![") {
        return Vec::new();
    }
    let mut seen = BTreeSet::new();
    Source::new(source)
        .events()
        .filter_map(|(event, _)| match event {
            Event::Start(Tag::Image { dest_url, .. }) => Some(source::restore(&dest_url).into()),
            _ => None,
        })
        .filter(|target: &String| target::is_local(target) && seen.insert(target.clone()))
        .collect()
}
