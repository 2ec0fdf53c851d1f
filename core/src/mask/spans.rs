//! Where secrets and personal data are, for the guard, which finds every span before it replaces any.

use std::ops::Range;

use super::contacts::{decode, mobile_numbers};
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
    let (plain, offsets) = decode(text);
    mobile_numbers(&plain).map(|span| offsets[span.start]..offsets[span.end]).collect()
}

/// Chinese resident identity numbers: 18 characters with a date of birth and a right check digit.
pub(crate) fn id_numbers(text: &str) -> Vec<Range<usize>> {
    let (plain, offsets) = decode(text);
    let candidates = runs(&plain, |byte| byte.is_ascii_digit()).filter_map(|digits| {
        let span = digits.start..digits.start + 18;
        (matches!(digits.len(), 17 | 18) && is_id_number(plain.get(span.clone())?)).then_some(span)
    });
    candidates.map(|span| offsets[span.start]..offsets[span.end]).collect()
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
