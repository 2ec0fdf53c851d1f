//! Secrets that are known by the name before them: `password = "…"`, `X_SECRET=…`, `--token …`,
//! `?token=…`, `Authorization: Bearer …` and `Cookie: id=…`.
//!
//! The looser the form, the more the value must look like a secret, because `password: String` and
//! `token = next_token` are ordinary code.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use super::shape::{
    has_digit, is_inert, is_word, longest_alphanumeric_run, looks_random, mentions, occurrences,
    run_len, runs, sample,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Chosen by a person, so it may be short and read as a word.
    Password,
    /// Made by a machine.
    Key,
    /// Often something harmless, such as a parser's token.
    Token,
    /// A secret only in an address's query.
    Parameter,
    /// An HTTP header whose value may start with a scheme.
    Authorization,
}

/// How names end, ignoring letter case, `-` and `_`.
const ENDINGS: [(&str, Kind); 5] = [
    ("password passwd passphrase pwd", Kind::Password),
    (
        "secret apikey appkey accesskey secretkey privatekey accountkey masterkey signingkey \
         encryptkey encryptionkey secretkeybase clientkeydata",
        Kind::Key,
    ),
    ("token credential", Kind::Token),
    ("authorization", Kind::Authorization),
    ("key sig signature ticket", Kind::Parameter),
];

static EACH_ENDING: LazyLock<Vec<(&[u8], Kind)>> = LazyLock::new(|| {
    (ENDINGS.iter())
        .flat_map(|&(endings, kind)| endings.split(' ').map(move |it| (it.as_bytes(), kind)))
        .collect()
});

const CHINESE_NAMES: [(&str, Kind); 5] = [
    ("密码", Kind::Password),
    ("口令", Kind::Password),
    ("密钥", Kind::Key),
    ("秘钥", Kind::Key),
    ("令牌", Kind::Token),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// In quotes, in an environment variable, in a query or after `--name=`: certainly a value.
    Value,
    /// After `--name` and a space, where prose and commands may stand too.
    Argument,
    /// After `=` or `:`, where code has its variables and types.
    Expression,
}

pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let bytes = text.as_bytes();
    let run_as_commands = LazyCell::new(|| variables_run_as_commands(text));
    let mut covered = 0;
    for name in runs(bytes, is_word).filter(|word| may_have_value(bytes, word)) {
        if name.start >= covered {
            for (cookie, value) in cookies(text, name.clone()) {
                covered = text.len() - value.len();
                let is_run = run_as_commands.contains(cookie.as_bytes());
                found.extend(secret(text, value, Kind::Token, Form::Value).filter(|_| !is_run));
            }
        }
        if name.start >= covered
            && let Some(value) = value_of(text, name.clone())
            && !run_as_commands.contains(&bytes[name])
        {
            covered = value.end;
            found.push(value);
        }
    }
    if text.is_ascii() {
        return;
    }
    for (name, kind) in CHINESE_NAMES {
        found.extend(occurrences(text, name).filter_map(|name| {
            let after = text.split_at(name.end).1;
            let rest = after
                .strip_prefix(['是', '为'])
                .map(|rest| spaces(rest.trim_start_matches([':', '：'])));
            secret(text, rest.or_else(|| past_separator(after))?, kind, Form::Expression)
        }));
    }
}

/// Rules out most words of prose at a glance: only a flag or `Bearer` has a value that no quote,
/// separator or table's bar comes before.
fn may_have_value(bytes: &[u8], word: &Range<usize>) -> bool {
    let (name, after) = (&bytes[word.clone()], &bytes[word.end..]);
    after.iter().find(|byte| !matches!(byte, b' ' | b'\t')).is_some_and(|next| {
        matches!(next, b'"' | b'\'' | b'\\' | b'`' | b'*' | b':' | b'=' | b'|' | 0x80..)
            || name[0] == b'-'
            || name.eq_ignore_ascii_case(b"bearer")
    })
}

/// If `header` names a cookie header, each cookie's name and the text from its value on.
fn cookies(text: &str, header: Range<usize>) -> impl Iterator<Item = (&str, &str)> {
    let (through, after) = text.split_at(header.end);
    // A diff puts its sign right before the name.
    let name = through.split_at(header.start).1.trim_start_matches('-');
    let is_header = ["cookie", "set-cookie"].iter().any(|known| name.eq_ignore_ascii_case(known));
    let first = is_header.then(|| past_separator(after)).flatten();
    let mut rest = first.map(|rest| past_quote(rest).unwrap_or(rest));
    std::iter::from_fn(move || {
        let pair = rest?;
        let in_name = |byte| is_word(byte) || byte == b'.';
        let (name, after) = pair.split_at(run_len(pair.as_bytes(), in_name));
        let value = after.strip_prefix('=')?;
        rest = value.split_at(run_len(value.as_bytes(), is_inert)).1.strip_prefix(';').map(spaces);
        Some((name, value))
    })
}

/// The span of the password that `rest`, a tail of `text`, starts with.
pub(super) fn password(text: &str, rest: &str) -> Option<Range<usize>> {
    secret(text, rest, Kind::Password, Form::Value)
}

/// The variables that stand where a shell expects a program, as in `PASSWORD=reboot; $PASSWORD`.
fn variables_run_as_commands(text: &str) -> BTreeSet<&[u8]> {
    let launchers = "eval exec source sudo env xargs nohup sh bash zsh -c then do else";
    let variables = text.match_indices('$').filter_map(|(at, _)| {
        let (before, after) = text.split_at(at);
        let before = before.trim_end_matches([' ', '\t', '"', '\'']);
        let launched = launchers.split(' ').any(|word| {
            before.strip_suffix(word).is_some_and(|rest| !rest.bytes().last().is_some_and(is_word))
        });
        let starts_command = before.is_empty() || before.ends_with([';', '&', '|', '(', '`', '\n']);
        let name = after.split_at(if after.starts_with("${") { 2 } else { 1 }).1.as_bytes();
        (launched || starts_command).then(|| sample(name, is_word))
    });
    variables.collect()
}

fn value_of(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let (before, after) = text.split_at(span.end);
    let (before, name) = before.split_at(span.start);
    if name.eq_ignore_ascii_case("bearer") {
        return secret(text, spaces(after.strip_prefix(' ')?), Kind::Authorization, Form::Argument);
    }
    let kind = kind_of(name)?;
    if let Some(cell) = next_cell(before, after) {
        // In a shell this is a pipeline, so only a random value counts, as for a parameter.
        let is_named = kind != Kind::Parameter;
        return secret(text, cell, Kind::Parameter, Form::Expression).filter(|_| is_named);
    }
    let is_flag = name.starts_with("--") && after.starts_with([' ', '=']);
    let assigned = past_separator(after);
    let rest = assigned.or_else(|| is_flag.then(|| spaces(after)))?;

    let is_joined = after.starts_with('=');
    let in_query = is_joined && before.ends_with(['?', '&']);
    let is_variable = is_joined && !name.contains(|c: char| c.is_ascii_lowercase());
    let form = match assigned {
        None => Form::Argument,
        Some(_) if in_query || is_variable || is_flag => Form::Value,
        Some(_) => Form::Expression,
    };
    match kind {
        Kind::Parameter if !in_query && !is_variable => None,
        Kind::Authorization => {
            let value = past_quote(rest).unwrap_or(rest);
            let credentials =
                ["Bearer ", "bearer ", "Basic ", "basic ", "Token ", "token ", "Bot "]
                    .iter()
                    .find_map(|scheme| value.strip_prefix(scheme));
            let form = if credentials.is_some() { Form::Argument } else { Form::Expression };
            secret(text, credentials.unwrap_or(rest), kind, form)
        }
        _ => secret(text, rest, kind, form),
    }
}

/// Whether a field of this name, in data rather than code, holds a secret whatever its value.
#[cfg(feature = "guard")]
pub(super) fn names_a_secret(name: &str) -> bool {
    match kind_of(name) {
        Some(Kind::Password | Kind::Key | Kind::Authorization) => true,
        // The caller needs a token that only turns the page.
        Some(Kind::Token) => !mentions(name.as_bytes(), "page next cursor continuation sync"),
        Some(Kind::Parameter) => false,
        None => !name.is_ascii() && CHINESE_NAMES.iter().any(|(ending, _)| name.ends_with(ending)),
    }
}

fn kind_of(name: &str) -> Option<Kind> {
    // `bypass` and `GIT_ASKPASS` are not passwords.
    if name.ends_with("_PASS") || name == "SSHPASS" {
        return Some(Kind::Password);
    }
    let letters =
        || name.bytes().rev().filter(u8::is_ascii_alphanumeric).map(|b| b.to_ascii_lowercase());
    let mut from_the_end = letters();
    let last_two = (from_the_end.next()?, from_the_end.next()?);
    let matches = |ending: &[u8]| {
        matches!(*ending, [.., before, last] if (last, before) == last_two)
            && letters().take(ending.len()).eq(ending.iter().rev().copied())
    };
    EACH_ENDING.iter().find(|(ending, _)| matches(ending)).map(|&(_, kind)| kind)
}

/// The next cell of a Markdown table, if the name between `before` and `after` fills one.
fn next_cell<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let padding = [' ', '`', '*'];
    let cell = after.trim_start_matches(padding).strip_prefix('|')?;
    before.trim_end_matches(padding).ends_with('|').then(|| spaces(cell))
}

/// What follows the `=` or `:` after a name, on the same line.
fn past_separator(after: &str) -> Option<&str> {
    // In a shell, `TOKEN= word` runs the word.
    if after.starts_with("= ") || after.starts_with("=\t") {
        return None;
    }
    let closed = past_quote(after).map_or(after, |rest| rest.strip_prefix(']').unwrap_or(rest));
    let closed = closed
        .strip_prefix('`')
        .filter(|rest| rest.starts_with([':', '：', '*']))
        .unwrap_or(closed);
    let closed = spaces(closed.strip_prefix("**").unwrap_or(closed));
    let rest = [":=", "=>", "=", ":", "："].iter().find_map(|sign| closed.strip_prefix(sign))?;
    let rest = rest.strip_prefix("**").filter(|rest| rest.starts_with([' ', '`'])).unwrap_or(rest);
    let typed = ["&str =", "&'static str =", "str =", "string =", "String ="]
        .iter()
        .find_map(|annotation| spaces(rest).strip_prefix(annotation));
    (!rest.starts_with(['=', ':'])).then(|| spaces(typed.unwrap_or(rest)))
}

fn spaces(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

fn past_quote(text: &str) -> Option<&str> {
    text.strip_prefix("\\\"").or_else(|| text.strip_prefix(['"', '\'', '“', '”']))
}

/// The span of the value that `rest`, a tail of `text`, starts with, if it looks like a secret.
fn secret(text: &str, rest: &str, kind: Kind, form: Form) -> Option<Range<usize>> {
    let quoted = past_quote(rest);
    // Backticks mark code in an answer, but run it in a shell, so they vouch for nothing.
    let in_backticks = rest.strip_prefix('`');
    let form = if in_backticks.is_some() { Form::Expression } else { form };
    let rest = quoted.or(in_backticks).unwrap_or(rest).as_bytes();
    let allowed = |byte: u8| is_inert(byte) && (quoted.is_some() || byte != b',');

    let value = sample(rest, allowed);
    let next = rest.get(value.len()).copied().unwrap_or(b'\n');
    let is_sentence = quoted.is_some() && next == b' ';
    let is_code = quoted.is_none() && b"([{<".contains(&next);
    let value = if quoted.is_some() { value } else { without_punctuation(value) };
    let form = if quoted.is_some() && !is_sentence { Form::Value } else { form };
    let is_secret = !is_code
        && looks_secret(value, kind, form)
        && (looks_random(value) || in_backticks.is_none())
        && !is_placeholder(value)
        && !is_reference(value);
    is_secret.then(|| {
        let start = text.len() - rest.len();
        let whole = &rest[..run_len(rest, allowed)];
        start..start + if quoted.is_some() { whole } else { without_punctuation(whole) }.len()
    })
}

fn without_punctuation(value: &[u8]) -> &[u8] {
    &value[..value.iter().rposition(|byte| !b".:?".contains(byte)).map_or(0, |last| last + 1)]
}

fn looks_secret(value: &[u8], kind: Kind, form: Form) -> bool {
    let is_random = value.len() >= 16 && looks_random(value);
    let unbroken = longest_alphanumeric_run(value);
    let is_mixed = has_digit(value) && value.iter().any(u8::is_ascii_alphabetic);
    is_random
        || match (kind, form) {
            (Kind::Password, Form::Value) => value.len() >= 4,
            (Kind::Password, Form::Argument) => value.len() >= 4 && has_digit(value),
            (Kind::Password, Form::Expression) => {
                value.len() >= 6 && has_digit(value) && !value.iter().any(|b| b"._:".contains(b))
            }
            (Kind::Key, Form::Value) => value.len() >= 6 && (has_digit(value) || unbroken >= 12),
            (Kind::Key | Kind::Token | Kind::Authorization, Form::Value | Form::Argument) => {
                (value.len() >= 8 && is_mixed) || unbroken >= 24
            }
            (Kind::Key | Kind::Token | Kind::Authorization, Form::Expression) => {
                is_mixed && unbroken >= 16 && !value.iter().any(u8::is_ascii_uppercase)
            }
            (Kind::Parameter, _) => false,
        }
}

/// Whether `value` stands in for a secret in an example.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let words = "password passwd pass pwd secret token true false null none";
    let is_word = words.split(' ').any(|word| value.eq_ignore_ascii_case(word.as_bytes()));
    let unnumbered = match value {
        [name @ .., b'_', b'0'..=b'9'] => name,
        _ => value,
    };
    let is_variable_name = unnumbered.contains(&b'_')
        && unnumbered.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    let hints = "your example changeme change-me change_me placeholder redacted xxx *** ...";
    is_word
        || is_variable_name
        || !value.iter().any(u8::is_ascii_alphanumeric)
        || (mentions(value, hints) && !looks_random(value))
}

/// Whether `value` may say what a command does: an option, comment, path, address or program.
fn is_reference(value: &[u8]) -> bool {
    // `sudo -p password: python3` runs what looks like the value.
    let programs = "python pip3 perl5 ruby php lua5 node sqlite base64 base32 bzip2 mkfs mke2fs \
                    e2fsck ip6tables gpg2 s3cmd";
    let is_program = programs.split(' ').any(|program| {
        (value.strip_prefix(program.as_bytes()))
            .is_some_and(|version| version.len() <= 2 || version.contains(&b'.'))
    });
    let is_path = value.contains(&b'/') && (value.contains(&b'.') || !looks_random(value));
    is_program || is_path || value.first().is_some_and(|byte| b"-#.~@%*".contains(byte))
}
