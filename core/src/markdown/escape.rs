//! Keeps text from being read as markup. Feishu's only documented escape is the decimal entity.

use std::fmt::Write;

/// `text` as it must be written to show literally anywhere in a `markdown` element.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (index, line) in text.lines().enumerate() {
        if index > 0 {
            escaped.push_str("<br>");
        }
        let first_non_digit = line.find(|c: char| !c.is_ascii_digit());
        for (at, c) in line.char_indices() {
            let is_markup = "&<>*_~`[]()#!+-:|\\$\r".contains(c)
                || (c == '.' && Some(at) == first_non_digit)
                || (c.is_whitespace() && (at == 0 || at + c.len_utf8() == line.len()));
            push(&mut escaped, c, is_markup);
        }
    }
    escaped
}

pub(super) fn push(markdown: &mut String, c: char, as_entity: bool) {
    if as_entity {
        write!(markdown, "&#{};", u32::from(c)).expect("a String takes any write");
    } else {
        markdown.push(c);
    }
}

/// Whether `c` needs escaping in prose that is written on one line. `before` is that line so far,
/// and `after` is the text that follows in the same style.
pub(super) fn is_markup(before: &str, c: char, after: &str) -> bool {
    let next = after.chars().next();
    match c {
        '<' | '*' | '~' | '`' | '[' | ']' | '\\' | '|' | '$' => true,
        '>' | '-' | '+' | '=' => before.is_empty(),
        '.' | ')' => (1..10).contains(&before.len()) && before.bytes().all(|b| b.is_ascii_digit()),
        '#' => before.is_empty() || !next.is_some_and(char::is_alphanumeric),
        '_' => {
            !(before.ends_with(char::is_alphanumeric) && next.is_some_and(char::is_alphanumeric))
        }
        // Feishu decodes `&copy` even without its semicolon.
        '&' => next.is_none_or(|next| next == '#' || next.is_ascii_alphanumeric()),
        // A link may follow, and would become a picture.
        '!' => next.is_none(),
        ':' => {
            let name_len = after.bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_');
            let name_len = name_len.count();
            name_len > 0 && after.as_bytes().get(name_len) == Some(&b':')
        }
        _ => false,
    }
}

/// Whether `code` shows unchanged between single backticks. That Feishu ignores tags and entities
/// there is not documented, so code that holds one does not.
pub(super) fn is_safe_code_span(code: &str) -> bool {
    let has_tag = (code.split('<').skip(1))
        .any(|after| after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)));
    let has_entity = code.split('&').skip(1).any(|after| {
        let past_name = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        after.starts_with('#') || (past_name.len() < after.len() && past_name.starts_with(';'))
    });
    !has_tag && !has_entity && !code.contains(['`', '\n', '\r']) && code.trim() == code
}
