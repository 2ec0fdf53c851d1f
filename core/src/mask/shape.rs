//! What stretches of bytes look like. Only ASCII counts, so Chinese text always ends a word.

use std::ops::Range;

use memchr::{memchr, memmem};

/// A candidate is judged by this many bytes, so that rejecting one takes constant time.
pub(super) const JUDGED_BYTES: usize = 64;

/// For each byte, whether it is a letter, a digit or one of `marks`. Looking that up takes a third
/// of the time of working it out.
pub(super) const fn alphanumerics_and(marks: &[u8]) -> [bool; 256] {
    let (mut table, mut at) = ([false; 256], 0);
    while at < table.len() {
        table[at] = (at as u8).is_ascii_alphanumeric();
        at += 1;
    }
    let mut marks = marks;
    while let [mark, rest @ ..] = marks {
        (table[*mark as usize], marks) = (true, rest);
    }
    table
}

/// Inside a word, no shell splits, substitutes or redirects at this byte.
pub(super) fn is_inert(byte: u8) -> bool {
    static INERT: [bool; 256] = alphanumerics_and(b"-_./+=:@%^!#*?,~");
    INERT[usize::from(byte)]
}

pub(super) fn is_word(byte: u8) -> bool {
    static IN_WORD: [bool; 256] = alphanumerics_and(b"_-");
    IN_WORD[usize::from(byte)]
}

/// The length of the start of `bytes` that is all `wanted`.
pub(super) fn run_len(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !wanted(byte)).unwrap_or(bytes.len())
}

/// The start of `bytes` that is all `wanted`, up to [`JUDGED_BYTES`].
pub(super) fn sample(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> &[u8] {
    &bytes[..run_len(&bytes[..bytes.len().min(JUDGED_BYTES)], wanted)]
}

/// Every longest stretch that is all `wanted`.
pub(super) fn runs(
    bytes: &[u8],
    wanted: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|&byte| wanted(byte))?;
        end = start + run_len(&bytes[start..], &wanted);
        Some(start..end)
    })
}

/// Where `needle` is in `text`, as [`str::match_indices`] finds it. Most texts are a word or two,
/// so no searcher is built before the needle's last byte turns up.
pub(crate) fn occurrences(text: &str, needle: &str) -> impl Iterator<Item = Range<usize>> {
    let (text, needle, mut end) = (text.as_bytes(), needle.as_bytes(), 0);
    std::iter::from_fn(move || {
        let (last, others) = needle.split_last()?;
        let earliest = end + memchr(*last, text.get(end + others.len()..)?)?;
        let start = earliest + memmem::find(&text[earliest..], needle)?;
        end = start + needle.len();
        Some(start..end)
    })
}

pub(super) fn longest_alphanumeric_run(bytes: &[u8]) -> usize {
    bytes.split(|byte| !byte.is_ascii_alphanumeric()).map(<[u8]>::len).max().unwrap_or(0)
}

pub(super) fn has_digit(bytes: &[u8]) -> bool {
    bytes.iter().any(u8::is_ascii_digit)
}

/// Whether digits and letter cases alternate more often than they do in names.
pub(super) fn looks_random(bytes: &[u8]) -> bool {
    let changes = |from: fn(&u8) -> bool, to: fn(&u8) -> bool| {
        bytes.windows(2).filter(|pair| from(&pair[0]) && to(&pair[1])).count()
    };
    let after_digit = changes(u8::is_ascii_digit, u8::is_ascii_alphabetic);
    let humps = changes(u8::is_ascii_lowercase, u8::is_ascii_uppercase);
    let capitals = bytes.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    after_digit >= 3 || (after_digit + humps >= 3 && capitals * 4 > bytes.len())
}

/// Whether `bytes` holds one of the space-separated lower-case `words`, in any letter case.
pub(super) fn mentions(bytes: &[u8], words: &str) -> bool {
    words.split(' ').any(|word| {
        bytes.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
    })
}
