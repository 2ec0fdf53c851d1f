//! The bodies of private key blocks, whole or cut at either end, also quoted or inside JSON.
//!
//! Each line is masked alone, and only if it looks like encoded random bytes. So commands that are
//! dressed up as a key stay visible.

use std::ops::Range;

use super::shape::{longest_alphanumeric_run, occurrences, runs};

/// PEM, OpenSSH and PGP wrap at 64 to 76 characters.
const FULL_LINE_BYTES: usize = 60;

/// The words of the header lines that an encrypted or PGP key has before its body.
const HEADER_WORDS: &str = "Proc Type ENCRYPTED DEK Info AES DES EDE3 CBC Version GnuPG v1 v2";

pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let bytes = text.as_bytes();
    let mut previous_end = 0;
    for label in occurrences(text, "PRIVATE KEY") {
        let (before, after) = (text.split_at(label.start).0, text.split_at(label.end).1);
        let Some(body) = after.strip_prefix(" BLOCK").unwrap_or(after).strip_prefix("-----") else {
            continue;
        };
        let boundary = before.trim_end_matches(|c: char| c.is_ascii_uppercase() || c == ' ');
        let body_start = text.len() - body.len();
        if before.split_at(boundary.len()).1.starts_with("END ") {
            lines_before(bytes, previous_end.min(boundary.len())..boundary.len(), found);
        } else {
            lines_after(bytes, body_start, found);
        }
        previous_end = body_start;
    }
}

fn lines_after(bytes: &[u8], start: usize, found: &mut Vec<Range<usize>>) {
    for span in words(bytes, start..bytes.len()) {
        let word = &bytes[span.clone()];
        if is_key_line(word) {
            found.push(span);
        } else if word.len() < 16 && !HEADER_WORDS.split(' ').any(|known| known.as_bytes() == word)
        {
            return;
        }
    }
}

/// The lines at the end of `range`, for a block whose start was cut off.
fn lines_before(bytes: &[u8], range: Range<usize>, found: &mut Vec<Range<usize>>) {
    let mut lines = Vec::new();
    let mut ended = false;
    for span in words(bytes, range) {
        let is_full = span.len() >= FULL_LINE_BYTES;
        if ended {
            lines.clear();
        }
        ended = !is_full;
        if is_key_line(&bytes[span.clone()]) && (is_full || !lines.is_empty()) {
            lines.push(span);
        }
    }
    found.append(&mut lines);
}

/// Stretches of base64 that hold a letter, which leaves out line numbers and diff signs.
fn words(bytes: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let offset = range.start;
    runs(&bytes[range], |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        .map(move |word| {
            let is_escape = bytes[..offset + word.start].ends_with(b"\\");
            offset + word.start + usize::from(is_escape)..offset + word.end
        })
        .filter(|word| bytes[word.clone()].iter().any(u8::is_ascii_alphabetic))
}

/// A short last line without padding could be a command, and gives away too little to matter.
fn is_key_line(word: &[u8]) -> bool {
    let digits = word.strip_suffix(b"==").or(word.strip_suffix(b"=")).unwrap_or(word);
    let count = |class: fn(&u8) -> bool| digits.iter().filter(|byte| class(byte)).count();
    let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let is_random = longest_alphanumeric_run(digits) >= 12 && lower > 0 && upper * 4 >= lower;
    let is_padded = digits.len() < word.len() && word.len().is_multiple_of(4);
    !digits.contains(&b'=') && ((is_random && word.len() >= 16) || (is_padded && upper > 0))
}
