//! Finds secrets in text and replaces each with a marker that holds a keyed fingerprint.
//!
//! Commands that await approval are masked too, so a mask covers only characters that mean nothing
//! to a shell: never white space, quotes, `$`, backticks, brackets, separators or redirections.
//! Every rule is a linear scan over constant tables.

mod arguments;
mod bytes;
mod contacts;
mod files;
mod key_blocks;
mod named;
mod shape;
#[cfg(feature = "guard")]
pub(crate) mod spans;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

pub use contacts::remove_contacts;
pub use files::is_credential_file;

use crate::InstallKey;

/// Adds the byte ranges that it finds in the text. They may overlap.
type Rule = fn(&str, &mut Vec<Range<usize>>);

const RULES: [Rule; 6] = [
    tokens::prefixed,
    tokens::web_tokens,
    tokens::url_passwords,
    key_blocks::find,
    named::find,
    arguments::find,
];

const MARKER_START: &str = "[secret:";
const FINGERPRINT_DIGITS: usize = 6;

/// A marker ends a word, which can uncover a secret that was joined to the one before it.
const MOST_PASSES: usize = 4;

/// A shorter value would match ordinary words.
const SHORTEST_LITERAL_BYTES: usize = 6;

/// Masks secrets. Under one key, the same secret always gets the same marker.
#[derive(Clone)]
pub struct Masker {
    key: InstallKey,
    literals: Vec<Box<str>>,
}

impl Masker {
    /// A masker with the built-in rules.
    pub fn new(key: InstallKey) -> Self {
        Self { key, literals: Vec::new() }
    }

    /// Also masks `secret` wherever it appears, if it has at least 6 bytes.
    #[must_use]
    pub fn with_literal(mut self, secret: &str) -> Self {
        if secret.len() >= SHORTEST_LITERAL_BYTES {
            self.literals.push(secret.into());
        }
        self
    }

    /// `text` with each secret replaced by a marker such as `[secret:3fa9c1]`. Markers that are
    /// already there are left alone.
    ///
    /// Mask before shortening or splitting: a secret that was cut may not be recognised.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut masked = Cow::Borrowed(text);
        for _ in 0..MOST_PASSES {
            let Some(changed) = self.mask_once(&masked) else { break };
            masked = Cow::Owned(changed);
        }
        masked
    }

    fn mask_once(&self, text: &str) -> Option<String> {
        let mut found = Vec::new();
        for rule in RULES {
            rule(text, &mut found);
        }
        for literal in &self.literals {
            found.extend(shape::occurrences(text, literal));
        }
        let spans = merged(found)
            .into_iter()
            .flat_map(|span| inert_pieces(text, span))
            .filter(|span| !is_in_marker(text, span.start));
        let marker = |secret: &str, _: &str| {
            format!("{MARKER_START}{}]", self.key.hex("mask", secret, FINGERPRINT_DIGITS))
        };
        replace(text, spans, marker)
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Masker({} literals)", self.literals.len())
    }
}

fn merged(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// Whatever a rule found, what a shell would act on stays visible.
fn inert_pieces(text: &str, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let start = span.start;
    shape::runs(&text.as_bytes()[span], |byte| shape::is_inert(byte) || !byte.is_ascii())
        .map(move |piece| start + piece.start..start + piece.end)
}

fn is_in_marker(text: &str, at: usize) -> bool {
    let longest = MARKER_START.len() + FINGERPRINT_DIGITS;
    (at.saturating_sub(longest - 1)..at).any(|start| {
        let fingerprint = text
            .get(start..=start + longest)
            .and_then(|marker| marker.strip_prefix(MARKER_START)?.strip_suffix(']'));
        fingerprint.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
    })
}

/// Replaces ordered, disjoint `spans` by what `with` makes of each and of the text after it.
fn replace(
    text: &str,
    spans: impl IntoIterator<Item = Range<usize>>,
    with: impl Fn(&str, &str) -> String,
) -> Option<String> {
    let mut replaced = String::new();
    let mut copied = 0;
    for span in spans {
        let (through_span, after) = text.split_at(span.end);
        let (before, found) = through_span.split_at(span.start);
        replaced.extend([before.split_at(copied).1, &with(found, after)]);
        copied = span.end;
    }
    (copied > 0).then(|| replaced + text.split_at(copied).1)
}
