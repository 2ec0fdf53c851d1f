//! From the words of a script to the arguments that a program gets.

use std::path::Path;

use super::syntax::{Body, Command, List, Part, Pipeline, Redirect, Word};
use super::{State, Walk};
use crate::guard::coding::deed::DISK_COST;
use crate::guard::coding::pattern::{fits, wildcard};

/// The variables of the environment that are known to hold no secret.
const PLAIN_NAMES: &str = "?|$|!|#|@|0|1|2|3|*PATH|*HOME|*DIR|*ROOT|*_ENV|*_VERSION|*FLAGS|*PREFIX|\
    CI|CC|CXX|USER|SHELL|TERM|LANG|LC_*|TZ|OSTYPE|HOSTNAME|UID|RANDOM|SECONDS|PORT|PIPESTATUS|RUST_LOG";
const CHOICES_LIMIT: usize = 256;
pub(super) const FOLDER_LIMIT: usize = 8192;

#[derive(Clone, Default)]
pub(super) struct Argument {
    pub(super) text: String,
    /// Part of it is known only when the command runs.
    pub(super) is_unknown: bool,
    /// It came from a pattern that takes everything in its folder.
    pub(super) is_one_of_all: bool,
}

impl Argument {
    pub(super) fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(super) fn unknown() -> Self {
        Self { is_unknown: true, ..Self::default() }
    }
}

/// A part with its value in place.
#[derive(Clone)]
enum Piece {
    Quoted(String),
    Bare(String),
    /// Falls apart at white space.
    Loose(String),
    Unknown,
}

#[derive(Default)]
struct Field {
    argument: Argument,
    is_pattern: bool,
}

fn split(pieces: &[Piece]) -> Vec<Field> {
    let (mut fields, mut open) = (Vec::new(), None::<Field>);
    let bare = |open: &mut Option<Field>, text: &str| {
        if !text.is_empty() {
            let field = open.get_or_insert_default();
            field.argument.text.push_str(text);
            field.is_pattern |= text.contains(['*', '?', '[']);
        }
    };
    for piece in pieces {
        match piece {
            Piece::Quoted(text) => open.get_or_insert_default().argument.text.push_str(text),
            Piece::Unknown => open.get_or_insert_default().argument.is_unknown = true,
            Piece::Bare(text) => bare(&mut open, text),
            Piece::Loose(text) => {
                for (index, text) in text.split([' ', '\t', '\n']).enumerate() {
                    fields.extend(open.take_if(|_| index > 0));
                    bare(&mut open, text);
                }
            }
        }
    }
    fields.extend(open);
    fields
}

/// One name of a shell pattern as a pattern of `*` alone, which matches at least as much.
pub(super) fn widened(name: &str) -> String {
    let class =
        name.split_once('[').and_then(|(head, rest)| Some((head, rest.rsplit_once(']')?.1)));
    class.map_or(name.to_owned(), |(head, tail)| format!("{head}*{tail}")).replace('?', "*")
}

impl Walk<'_, '_> {
    /// The value of an assignment or a here-document, if it is known.
    pub(super) fn text(&mut self, word: &Word, state: &State) -> Option<String> {
        let pieces: Vec<_> = word.iter().flat_map(|part| self.pieces(part, state)).collect();
        let texts = pieces.into_iter().map(|piece| match piece {
            Piece::Quoted(text) | Piece::Bare(text) | Piece::Loose(text) => Some(text),
            Piece::Unknown => None,
        });
        texts.collect()
    }

    pub(super) fn arguments(&mut self, word: &Word, state: &State) -> Vec<Argument> {
        let parts: Vec<_> = word.iter().map(|part| self.pieces(part, state)).collect();
        let count = parts.iter().fold(1, |count: usize, it| count.saturating_mul(it.len()));
        if count > CHOICES_LIMIT {
            return vec![Argument::unknown()];
        }
        let mut arguments = Vec::new();
        for index in 0..count {
            let mut stride = count;
            let choose = |choices: &Vec<Piece>| {
                stride /= choices.len();
                choices[index / stride % choices.len()].clone()
            };
            for Field { argument, is_pattern } in
                split(&parts.iter().map(choose).collect::<Vec<_>>())
            {
                if !self.survey.afford(argument.text.len() + parts.len() + DISK_COST) {
                    return vec![Argument::unknown()];
                } else if is_pattern && !argument.is_unknown {
                    arguments.extend(self.matches(&argument.text, &state.cwd));
                } else {
                    arguments.push(argument);
                }
            }
        }
        arguments
    }

    /// What `part` stands for: one piece, or one for each choice.
    fn pieces(&mut self, part: &Part, state: &State) -> Vec<Piece> {
        let (value, is_quoted) = match part {
            _ if !self.survey.afford(1) => (None, true),
            Part::Bare(text) => return vec![Piece::Bare(text.clone())],
            Part::Choice(texts) => return texts.iter().cloned().map(Piece::Bare).collect(),
            Part::Quoted(text) => (Some(text.clone()), true),
            Part::Home => (self.variable("HOME", state), true),
            Part::Variable { name, is_quoted } => (self.variable(name, state), *is_quoted),
            Part::Output { list, is_quoted } => (self.output(list, state), *is_quoted),
            Part::Pipe(list) => {
                self.list(list, [state.clone()].into());
                (Some("/dev/stdin".to_owned()), true)
            }
        };
        vec![match value.filter(|text| self.survey.afford(text.len())) {
            Some(text) if is_quoted => Piece::Quoted(text),
            Some(text) if !state.variables.contains_key("IFS") => Piece::Loose(text),
            _ => Piece::Unknown,
        }]
    }

    pub(super) fn variable(&mut self, name: &str, state: &State) -> Option<String> {
        match (state.variables.get(name), name) {
            (_, "_") => None,
            (Some(value), _) => value.clone(),
            (None, "HOME") => self.survey.ground.places.home.to_str().map(str::to_owned),
            (None, "PWD") => state.cwd.to_str().map(str::to_owned),
            (None, _) => {
                if !fits(PLAIN_NAMES, name) {
                    self.survey.unclear("a variable that may hold a secret");
                }
                None
            }
        }
    }

    /// Walks a substitution, and returns its output in the few cases where that is plain to see.
    fn output(&mut self, list: &List, state: &State) -> Option<String> {
        self.list(list, [state.clone()].into());
        let [Pipeline { commands, .. }] = &list[..] else { return None };
        let [Command { body: Body::Simple { words, .. }, redirects }] = &commands[..] else {
            return None;
        };
        let [word] = &words[..] else { return None };
        let [Part::Bare(program)] = &word[..] else { return None };
        match (program.as_str(), &redirects[..]) {
            ("cat", [Redirect::Document(index)]) => match &self.documents[*index][..] {
                [Part::Quoted(text)] => Some(text.trim_end_matches('\n').to_owned()),
                _ => None,
            },
            ("pwd", []) => state.cwd.to_str().map(str::to_owned),
            // No rule could turn on which number it is.
            ("nproc", []) => Some("1".to_owned()),
            _ => None,
        }
    }

    /// The paths that `pattern` matches now or, as in the shell, the pattern itself.
    fn matches(&mut self, pattern: &str, cwd: &Path) -> Vec<Argument> {
        let mut found = vec![String::new()];
        for step in pattern.split_inclusive('/') {
            let name = step.trim_end_matches('/');
            let (wide, slash) = (widened(name), step.split_at(name.len()).1);
            let mut next = Vec::new();
            for folder in &found {
                let names = match wide.contains('*') {
                    true => self.survey.ground.disk.names(&cwd.join(folder), FOLDER_LIMIT),
                    false => vec![name.to_owned()],
                };
                let cost = DISK_COST + names.len() * (folder.len() + step.len() + DISK_COST / 8);
                if names.len() == FOLDER_LIMIT || !self.survey.afford(cost) {
                    return vec![Argument::unknown()];
                }
                let is_seen = |it: &&String| name.starts_with('.') || !it.starts_with('.');
                let fitting = names.iter().filter(is_seen).filter(|it| wildcard(&wide, it));
                next.extend(fitting.map(|it| format!("{folder}{it}{slash}")));
            }
            found = next;
        }
        found.sort();
        // Our match is wider than the shell's, which may have found nothing.
        if found.is_empty() || pattern.contains(['?', '[']) && !found.iter().any(|it| it == pattern)
        {
            found.push(pattern.to_owned());
        }
        let is_one_of_all = Path::new(pattern).ends_with("*");
        found.into_iter().map(|text| Argument { text, is_unknown: false, is_one_of_all }).collect()
    }
}
