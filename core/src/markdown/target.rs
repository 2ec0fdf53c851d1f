//! Where links and pictures point.

use std::ops::Range;

use super::escape;

/// Besides spaces and controls, what would end a link's destination or a table's cell.
const ENDS_DESTINATION: &[u8] = b"\"()<>\\`|";

/// A target from [`local_pictures`](super::local_pictures) as a file path. It is untrusted.
pub fn picture_path(target: &str) -> String {
    let path = ["file://localhost", "file://", "file:", "sandbox:"]
        .iter()
        .find_map(|scheme| strip_scheme(target, scheme))
        .unwrap_or(target);
    let mut pieces = path.split('%').map(str::as_bytes);
    let mut decoded = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        match piece.get(..2).map(hex::decode) {
            Some(Ok(byte)) => decoded.extend(byte.iter().chain(&piece[2..])),
            _ => decoded.extend(b"%".iter().chain(piece)),
        }
    }
    String::from_utf8(decoded).unwrap_or_else(|_| path.to_owned())
}

pub(super) fn is_local(target: &str) -> bool {
    let elsewhere = target.contains("://") || target.starts_with("//") || is_inline_data(target);
    !target.is_empty() && (!elsewhere || strip_scheme(target, "file:").is_some())
}

pub(super) fn is_inline_data(target: &str) -> bool {
    strip_scheme(target, "data:").is_some()
}

/// `target` as the destination of a link, if Feishu would take it as one. An address with a user
/// name in it is left out, since it can pass for another host.
pub(super) fn web_destination(target: &str) -> Option<String> {
    let (scheme, rest) = split_web_scheme(target)?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let is_host = authority.starts_with(|c: char| c.is_ascii_alphanumeric())
        && authority.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c));
    is_host.then(|| format!("{scheme}{}", destination(rest)))
}

pub(super) fn destination(target: &str) -> String {
    let mut encoded = String::with_capacity(target.len());
    for byte in target.bytes() {
        if byte.is_ascii_graphic() && !ENDS_DESTINATION.contains(&byte) {
            escape::push(&mut encoded, byte.into(), byte == b'&');
        } else {
            encoded.extend(["%", &hex::encode_upper([byte])]);
        }
    }
    encoded
}

pub(super) fn split_web_scheme(text: &str) -> Option<(&'static str, &str)> {
    ["https://", "http://"]
        .into_iter()
        .find_map(|scheme| Some((scheme, strip_scheme(text, scheme)?)))
}

fn strip_scheme<'a>(text: &'a str, scheme: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(scheme.len())?;
    start.eq_ignore_ascii_case(scheme).then_some(rest)
}

/// The first web address in running text. It ends at Chinese text or closing punctuation, which
/// Feishu would otherwise take into it.
pub(super) fn find_address(text: &str) -> Option<Range<usize>> {
    let (start, rest) = (text.match_indices("http").map(|(at, _)| (at, text.split_at(at).1)))
        .find(|(_, rest)| split_web_scheme(rest).is_some())?;
    let mut open_brackets = 0;
    let end = rest.find(|c: char| {
        open_brackets += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        open_brackets < 0 || !c.is_ascii_graphic() || "<>\"`".contains(c)
    });
    let address = rest.split_at(end.unwrap_or(rest.len())).0;
    Some(start..start + address.trim_end_matches(|c| ".,;:!?'*(".contains(c)).len())
}
