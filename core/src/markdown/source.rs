//! Parses an agent's text, switching off the CommonMark rules that would hide or garble it.
//!
//! The parser has no options for these, so a noncharacter is put where each rule would apply and
//! is taken out of whatever the parser returns.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser};

use super::inline::is_wide_punctuation;
use super::target::split_web_scheme;

/// Neither space nor punctuation to the parser, and reserved by Unicode for a program's own use.
const SPACER: char = '\u{FDD0}';

pub(super) struct Source(String);

impl Source {
    pub(super) fn new(text: &str) -> Self {
        let mut prepared = String::with_capacity(text.len());
        for (at, c) in text.char_indices() {
            let (before, after) = text.split_at(at);
            if matches!(c, ':' | '*' | '~') || before.ends_with(['<', '*', '~']) {
                prepared.extend(needs_spacer(before, after).then_some(SPACER));
            }
            match c {
                SPACER => prepared.push(char::REPLACEMENT_CHARACTER),
                '\r' if after.starts_with("\r\n") => {}
                '\r' => prepared.push('\n'),
                _ => prepared.push(c),
            }
        }
        Self(prepared)
    }

    /// The parser's events. Their text must go through [`restore`].
    pub(super) fn events(&self) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        Parser::new_ext(&self.0, options).into_offset_iter()
    }

    /// The text before an event, and the event's own.
    pub(super) fn around(&self, range: Range<usize>) -> (&str, &str) {
        (self.0.get(..range.start).unwrap_or(""), self.0.get(range).unwrap_or(""))
    }
}

pub(super) fn restore(text: &str) -> Cow<'_, str> {
    if text.contains(SPACER) { text.replace(SPACER, "").into() } else { text.into() }
}

pub(super) fn starts_with_line_break_tag(text: &str) -> bool {
    ["<br>", "<br/>", "<br />"].iter().any(|tag| text.starts_with(tag))
}

fn needs_spacer(before: &str, after: &str) -> bool {
    // `[ERROR]: failed` would define a link and vanish.
    if before.ends_with(']') && after.starts_with(':') {
        return true;
    }
    // `<T>` would start HTML, which can swallow the Markdown after it.
    if let Some(earlier) = before.strip_suffix('<') {
        let is_wanted = earlier.ends_with("](")
            || split_web_scheme(after).is_some()
            || ["br>", "br/>", "br />"].iter().any(|tag| after.starts_with(tag));
        return !is_wanted;
    }
    // In `**注意：**这是`, punctuation inside the stars with a letter outside would undo the bold.
    ["***", "**", "~~"].iter().any(|stars| {
        let closes = after
            .strip_prefix(stars)
            .is_some_and(|rest| blocks_emphasis(before.chars().next_back(), rest.chars().next()));
        let opens = before.strip_suffix(stars).is_some_and(|earlier| {
            blocks_emphasis(after.chars().next(), earlier.chars().next_back())
        });
        closes || opens
    })
}

fn blocks_emphasis(inside: Option<char>, outside: Option<char>) -> bool {
    inside.zip(outside).is_some_and(|(inside, outside)| {
        let is_narrow_punctuation = inside.is_ascii_punctuation() && !"*~\\".contains(inside);
        outside.is_alphanumeric()
            && (is_wide_punctuation(inside) || (is_narrow_punctuation && !outside.is_ascii()))
    })
}
