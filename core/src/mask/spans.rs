//! Where secrets and personal data are, for the guard, which finds every span before it replaces any.

use std::ops::Range;

use super::contacts::{decode, mobile_numbers};
pub(crate) use super::shape::occurrences;
use super::shape::runs;
use super::{RULES, named};

pub(crate) fn secrets(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    RULES.iter().for_each(|rule| rule(text, &mut found));
    found
}

pub(crate) fn is_secret_field(name: &str) -> bool {
    named::names_a_secret(name)
}

pub(crate) fn phones(text: &str) -> Vec<Range<usize>> {
    numbers(text, 11, |plain| mobile_numbers(plain).collect())
}

/// Chinese resident identity numbers: 18 characters with a date of birth and a right check digit.
pub(crate) fn id_numbers(text: &str) -> Vec<Range<usize>> {
    numbers(text, 17, |plain| {
        let found = runs(plain, |byte| byte.is_ascii_digit()).filter_map(|digits| {
            let span = digits.start..digits.start + 18;
            (matches!(digits.len(), 17 | 18) && is_id_number(plain.get(span.clone())?))
                .then_some(span)
        });
        found.collect()
    })
}

/// Looks twice: an escape or `_` makes a number seem part of a longer word, as in `%20138…`, but
/// what seems an escape may be the number's own start, as in `LIKE '%138…'`.
fn numbers(
    text: &str,
    fewest_digits: usize,
    find: fn(&[u8]) -> Vec<Range<usize>>,
) -> Vec<Range<usize>> {
    // Each digit has one of these bytes, also as an entity or at full width.
    let is_of_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | 0xEF);
    if text.len() < fewest_digits || text.bytes().filter(is_of_digit).count() < fewest_digits {
        return Vec::new();
    }
    let (mut plain, offsets) = decode(text);
    let mut found = find(&plain);
    let mut has_joints = false;
    for at in 0..plain.len() {
        let joint = match &plain[at..] {
            [b'_', ..] => 1,
            [b'\\', b'n' | b'r' | b't', ..] => 2,
            [b'%', rest @ ..] if starts_with_hex(rest, 2) => 3,
            [b'\\', b'u', rest @ ..] if starts_with_hex(rest, 4) => 6,
            _ => continue,
        };
        has_joints = true;
        plain[at..at + joint].fill(0);
    }
    if has_joints {
        found.extend(find(&plain));
    }
    found.into_iter().map(|span| offsets[span.start]..offsets[span.end]).collect()
}

fn starts_with_hex(bytes: &[u8], digits: usize) -> bool {
    bytes.get(..digits).is_some_and(|start| start.iter().all(u8::is_ascii_hexdigit))
}

fn is_id_number(number: &[u8]) -> bool {
    // ISO 7064 MOD 11-2.
    let sum = number[..17].iter().fold(0, |sum, digit| (sum + usize::from(digit - b'0')) * 2 % 11);
    let between = |at: usize, low: &[u8], high: &[u8]| (low..=high).contains(&&number[at..at + 2]);
    b"10X98765432"[sum] == number[17].to_ascii_uppercase()
        && between(6, b"18", b"20")
        && between(10, b"01", b"12")
        && between(12, b"01", b"31")
}
