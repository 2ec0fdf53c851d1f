//! Passwords that only their program gives away: `curl -u user:…` and `mysql -p…`.
//!
//! The program has to stand where a shell would run it, because `find mysql -print` holds none.

use std::ops::Range;

use super::named::password;
use super::shape::{is_word, runs};

const PROGRAMS: [&str; 7] =
    ["curl", "mysql", "mysqldump", "mysqladmin", "mysqlimport", "mariadb", "mariadb-dump"];
const SEPARATORS: [char; 7] = [';', '&', '|', '(', ')', '`', '\n'];

pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let mut covered = 0;
    let bytes = text.as_bytes();
    for span in runs(bytes, is_word).filter(|word| matches!(bytes[word.start], b'c' | b'm')) {
        let (through, mut rest) = text.split_at(span.end);
        let (before, name) = through.split_at(span.start);
        let is_known = PROGRAMS.contains(&name);
        if span.start < covered || !is_known || !rest.starts_with(' ') || !is_run(before) {
            continue;
        }
        while let Some((argument, after)) = next_argument(rest) {
            let value = match name {
                "curl" => after_user(argument),
                _ => argument.strip_prefix("-p"),
            };
            found.extend(value.and_then(|value| password(text, value)));
            rest = after;
        }
        covered = text.len() - rest.len();
    }
}

/// Whether the next word starts a command, here or in a container.
fn is_run(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    let mut words = before.rsplit([' ', '\n']);
    !before.ends_with(|c: char| c.is_ascii() && !SEPARATORS.contains(&c) && !"\"'$:+".contains(c))
        || matches!(words.next(), Some("sudo" | "--"))
        || matches!(words.next(), Some("exec" | "-i" | "-it" | "-T"))
}

/// The text from the command's next argument on, and the text after that argument.
fn next_argument(rest: &str) -> Option<(&str, &str)> {
    let mut argument = rest.trim_start_matches([' ', '\t']);
    while let Some(next_line) = argument.strip_prefix("\\\n") {
        argument = next_line.trim_start_matches([' ', '\t']);
    }
    let mut quote = None;
    let end = argument.find(|c: char| {
        if matches!(c, '"' | '\'') && quote.take_if(|open| *open == c).is_none() {
            quote.get_or_insert(c);
        }
        c == '\n' || (quote.is_none() && (c == ' ' || SEPARATORS.contains(&c)))
    });
    let end = end.unwrap_or(argument.len());
    (end > 0).then(|| (argument, argument.split_at(end).1))
}

fn after_user(argument: &str) -> Option<&str> {
    let options = ["--user ", "--proxy-user ", "-u", "-U", "-su"];
    let user = options.iter().find_map(|option| argument.strip_prefix(option))?;
    let user = user.trim_start_matches(' ').trim_start_matches(['"', '\'']);
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-_.@${}".contains(c);
    user.trim_start_matches(in_name).strip_prefix(':')
}
