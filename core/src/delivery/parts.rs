//! Whether a long text goes as numbered cards or as a file.

use std::collections::BTreeMap;

use super::row::{Draft, Letter, TextForm};
use crate::MediaKey;
use crate::machine::Env;
use crate::markdown::{self, Part};
use crate::render::{Block, Card, TEXT_BUDGET_BYTES};

/// An answer in more parts than this reads better as a file.
const MOST_PARTS: usize = 10;
/// Bounds the calls that one text can cost when no file can be sent.
const MOST_PARTS_WITHOUT_A_FILE: usize = 50;

/// At most `most` parts, and whether they hold all of `source`.
fn first_parts(
    source: &str,
    pictures: &BTreeMap<String, MediaKey>,
    most: usize,
) -> (Vec<Part>, bool) {
    let head = source.floor_char_boundary((most + 1) * TEXT_BUDGET_BYTES);
    let mut parts = markdown::split(source.split_at(head).0, pictures, TEXT_BUDGET_BYTES);
    let is_whole = parts.len() <= most && head == source.len();
    parts.truncate(most);
    (parts, is_whole)
}

fn noted(part: Part, note: String) -> Letter {
    Letter::Card(Card::default().with(part.into()).with(Block::Note(note)))
}

fn numbered(env: &Env, parts: Vec<Part>) -> impl Iterator<Item = Letter> {
    let count = parts.len();
    parts.into_iter().zip(1..).map(move |(part, number): (_, usize)| {
        noted(part, if count > 1 { env.words.part(number, count) } else { String::new() })
    })
}

pub(super) fn of_answer(env: &Env, draft: &Draft) -> Vec<Letter> {
    let (parts, is_whole) = first_parts(&draft.markdown, &draft.uploaded, MOST_PARTS);
    if is_whole {
        return numbered(env, parts).collect();
    }
    let opening = parts.into_iter().next().unwrap_or_default();
    let form =
        TextForm::Answer { pictures: draft.uploaded.clone(), opening: env.tag(&opening.markdown) };
    let (name, text) = (draft.name.as_str().into(), draft.markdown.clone());
    vec![noted(opening, env.words.rest_in_file(&draft.name)), Letter::Document { name, text, form }]
}

pub(super) fn instead_of_file(env: &Env, text: &str, form: &TextForm) -> Vec<Letter> {
    let most = MOST_PARTS_WITHOUT_A_FILE;
    let ((parts, is_whole), opening) = match form {
        TextForm::Diff => {
            (first_parts(&markdown::fenced("diff", text), &BTreeMap::new(), most), None)
        }
        TextForm::Answer { pictures, opening } => {
            (first_parts(text, pictures, most), Some(*opening))
        }
    };
    // Removing blocked addresses moves the first cut, and then the opening has to come again.
    let shown = usize::from(parts.first().map(|part| env.tag(&part.markdown)) == opening);
    let mut letters = vec![Letter::Text(env.words.parts_instead_of_file().into())];
    letters.extend(numbered(env, parts).skip(shown));
    letters.extend((!is_whole).then(|| Letter::Text(env.words.rest_on_computer().into())));
    letters
}
