//! What stretches of bytes look like. Only ASCII counts, so Chinese text always ends a word.

use std::ops::Range;

/// A candidate is judged by this many bytes, so that rejecting one takes constant time.
pub(super) const JUDGED_BYTES: usize = 64;

/// Inside a word, no shell splits, substitutes or redirects at this byte.
pub(super) fn is_inert(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_./+=:@%^!#*?,~".contains(&byte)
}

pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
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
