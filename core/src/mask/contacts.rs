//! Removes the contact details for which a tenant's content policy refuses a message.

use std::ops::Range;

use super::shape::{run_len, runs};
use super::{merged, replace};

/// `text` with e-mail addresses (`git@host.tld` too) and mobile numbers replaced by `[removed]`, or
/// `None` if it has none. It sees through full-width characters and `&#N;` entities, so it also
/// works on Feishu's Markdown.
pub fn remove_contacts(text: &str) -> Option<String> {
    let (plain, offsets) = decode(text);
    let mut found: Vec<_> = addresses(&plain).collect();
    found.extend(mobile_numbers(&plain));
    let spans = merged(found).into_iter().map(|span| offsets[span.start]..offsets[span.end]);
    // The space keeps `[removed](work)` from being a link.
    replace(text, spans, |_, after| {
        if after.starts_with('(') { "[removed] " } else { "[removed]" }.into()
    })
}

/// One ASCII byte for each visible character, and where each starts in `text`.
pub(super) fn decode(text: &str) -> (Vec<u8>, Vec<usize>) {
    let (mut plain, mut offsets) =
        (Vec::with_capacity(text.len()), Vec::with_capacity(text.len() + 1));
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let entity = if first == '&' { entity(rest) } else { None };
        let (code, len) = entity.unwrap_or((first.into(), first.len_utf8()));
        let code = if (0xFF01..=0xFF5E).contains(&code) { code - 0xFEE0 } else { code };
        if !matches!(code, 0x200B..=0x200D | 0x2060 | 0xFEFF) {
            plain.push(u8::try_from(code).ok().filter(u8::is_ascii).unwrap_or(0));
            offsets.push(text.len() - rest.len());
        }
        rest = rest.split_at(len).1;
    }
    offsets.push(text.len());
    (plain, offsets)
}

fn entity(text: &str) -> Option<(u32, usize)> {
    let rest = text.strip_prefix("&#")?;
    let (digits, after) = rest.split_at(run_len(rest.as_bytes(), |byte| byte.is_ascii_digit()));
    after.starts_with(';').then_some((digits.parse().ok()?, digits.len() + "&#;".len()))
}

fn addresses(plain: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_host = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
    runs(plain, move |byte| is_host(byte) || b"_%+".contains(&byte)).filter_map(move |user| {
        let rest = plain[user.end..].strip_prefix(b"@")?;
        let host = &rest[..run_len(rest, is_host)];
        let host = &host[..=host.iter().rposition(u8::is_ascii_alphanumeric)?];
        let top_level = &host[host.iter().rposition(|&byte| byte == b'.')? + 1..];
        let start = user.start + run_len(&plain[user.clone()], |byte| b".-+".contains(&byte));
        (start < user.end && run_len(top_level, |byte| byte.is_ascii_alphabetic()) >= 2)
            .then_some(start..user.end + 1 + host.len())
    })
}

/// Mainland numbers, whole or grouped, and any number written with a country code.
pub(super) fn mobile_numbers(plain: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const LAYOUTS: [&[u8]; 4] =
        [b"1m#########", b"1m#-####-####", b"861m#########", b"00861m#########"];
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    runs(plain, is_part).filter(|word| plain[word.start].is_ascii_digit()).filter_map(move |word| {
        let rest = &plain[word.start..];
        let has_code = plain[..word.start].ends_with(b"+");
        let mainland = LAYOUTS.iter().find(|layout| {
            layout.len() <= rest.len()
                && layout.iter().zip(rest).all(|(slot, byte)| match slot {
                    b'#' => byte.is_ascii_digit(),
                    b'm' => (b'3'..=b'9').contains(byte),
                    b'-' => b" -".contains(byte),
                    _ => slot == byte,
                })
        });
        let international = || has_code.then(|| international_len(rest)).flatten();
        let len = mainland.map(|layout| layout.len()).or_else(international)?;
        let is_fraction = matches!(plain[..word.start], [.., b'0'..=b'9', b'.']);
        (!is_fraction && !rest.get(len).copied().is_some_and(is_part))
            .then(|| word.start - usize::from(has_code)..word.start + len)
    })
}

fn international_len(rest: &[u8]) -> Option<usize> {
    let number = &rest[..run_len(rest, |byte| byte.is_ascii_digit() || b" -".contains(&byte))];
    let digits = number.iter().filter(|byte| byte.is_ascii_digit()).count();
    (11..=15)
        .contains(&digits)
        .then(|| number.iter().rposition(u8::is_ascii_digit))?
        .map(|last| last + 1)
}
