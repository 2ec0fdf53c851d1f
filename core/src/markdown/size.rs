//! Measures and cuts text by its size in a request body.

/// The bytes that `text` takes once JSON-escaped twice: in the card, then in the request.
pub fn encoded_len(text: &str) -> usize {
    text.bytes().map(encoded_byte_len).sum()
}

fn encoded_byte_len(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' => 4,
        b'\n' | b'\r' | b'\t' | 0x08 | 0x0C => 3,
        0..0x20 => 7,
        _ => 1,
    }
}

/// Cuts `text` into pieces within `budget_bytes` by [`encoded_len`], at line ends where it can.
///
/// Joined, the pieces are `text`. A piece holds at least one character, whatever the budget.
pub fn split_plain(mut text: &str, budget_bytes: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(first_piece_len(text, budget_bytes));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

fn first_piece_len(text: &str, budget_bytes: usize) -> usize {
    good_cut(text, fitting_len(text, budget_bytes).max(text.ceil_char_boundary(1)))
}

/// The length of the longest start of `text` that is within `budget_bytes`.
pub(super) fn fitting_len(text: &str, budget_bytes: usize) -> usize {
    let mut used = 0;
    let over = text.bytes().position(|byte| {
        used += encoded_byte_len(byte);
        used > budget_bytes
    });
    text.floor_char_boundary(over.unwrap_or(text.len()))
}

/// The best place to cut `text` between half of `limit` and `limit`: after a line, a sentence or a
/// word, or failing those between two characters that are not drawn as one.
pub(super) fn good_cut(text: &str, limit: usize) -> usize {
    if limit == text.len() {
        return limit;
    }
    let preferences: [fn(char, char) -> bool; 4] = [
        |before, _| before == '\n',
        |before, after| "。！？".contains(before) || (before == '.' && after == ' '),
        |before, _| before == ' ' || "，；、".contains(before),
        |before, after| before != '\u{200D}' && !extends_previous(after),
    ];
    let (head, tail) = text.split_at(limit);
    let cuts = || {
        let followers = tail.chars().take(1).chain(head.chars().rev());
        head.char_indices().rev().zip(followers).take_while(|((at, _), _)| *at >= limit / 2)
    };
    preferences
        .iter()
        .find_map(|is_good| cuts().find(|&((_, before), after)| is_good(before, after)))
        .map_or(limit, |((at, before), _)| at + before.len_utf8())
}

/// Accents, joiners, variation selectors, skin tones and the letters of flags.
fn extends_previous(c: char) -> bool {
    matches!(u32::from(c),
        0x300..=0x36F | 0x200D | 0x20E3 | 0xFE00..=0xFE0F | 0x1F1E6..=0x1F1FF | 0x1F3FB..=0x1F3FF)
}
