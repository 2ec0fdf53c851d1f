//! The agent's questions as a form, and the answers from a form or a typed reply.

use std::collections::BTreeMap;
use std::path::Path;

use super::card::{Entry, tone, verdict_words, void_note};
use super::row::{Display, Verdict};
use crate::Body;
use crate::command::half_width;
use crate::delivery::{Address, Cx};
use crate::machine::Env;
use crate::markdown::{self, encoded_len};
use crate::ports::{Answer, Question, Response};
use crate::render::{Block, Button, Card, Style, Tone, Verb};

/// What the questions may take of a card, counting `FRAME_BYTES` for each element around them.
const CARD_BUDGET_BYTES: usize = 18_000;
const FRAME_BYTES: usize = 330;
/// Each is two of the card's 200 elements.
const MOST_ELEMENTS: usize = 70;

fn heading(questions: &[Question], index: usize) -> String {
    let text = &*questions[index].text;
    if questions.len() > 1 { format!("Q{}. {text}", index + 1) } else { text.to_owned() }
}

fn numbered(index: usize, option: &str) -> String {
    format!("{}. {option}", index + 1)
}

fn detail(env: &Env, question: &Question) -> Vec<markdown::Part> {
    markdown::split(&env.mask(&question.detail), &BTreeMap::new(), CARD_BUDGET_BYTES)
}

fn fits(env: &Env, questions: &[Question], with_details: bool) -> bool {
    let details: Vec<_> =
        questions.iter().filter(|_| with_details).flat_map(|one| detail(env, one)).collect();
    let texts = questions.iter().flat_map(|one| one.options.iter().chain([&one.text, &one.text]));
    let sizes: Vec<_> = texts.map(|text| encoded_len(&env.mask(text))).collect();
    let bytes = sizes.iter().sum::<usize>()
        + details.iter().map(|part| encoded_len(&part.markdown)).sum::<usize>();
    // One part has at most the tables that a card may have.
    details.len() <= 1
        && sizes.len() <= MOST_ELEMENTS
        && bytes + sizes.len() * FRAME_BYTES <= CARD_BUDGET_BYTES
}

/// Sends ahead of the card whatever is too long to be on it: the details, or else everything.
pub(super) fn present(
    cx: &mut Cx,
    to: &Address,
    questions: &[Question],
    workspace: &Path,
) -> Display {
    if fits(&cx.env, questions, true) {
        return Display::OnCard;
    }
    let as_form = fits(&cx.env, questions, false);
    for (index, question) in questions.iter().enumerate() {
        if !question.detail.trim().is_empty() {
            cx.outbox.send_markdown(&mut cx.env, to, &question.detail, "plan.md", workspace);
        }
        if !as_form {
            let options =
                question.options.iter().enumerate().map(|(index, option)| numbered(index, option));
            cx.say(
                to,
                [heading(questions, index)]
                    .into_iter()
                    .chain(options)
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
    }
    if as_form { Display::Apart(1) } else { Display::TooLong }
}

pub(super) fn question_card(
    env: &Env,
    (number, row, wording): Entry,
    questions: &[Question],
) -> Card {
    let words = env.words;
    if row.verdict.is_some() || wording.response.is_some() {
        let (tone, title) = row.verdict.map_or_else(
            || (Tone::Blue, words.decision_on_its_way()),
            |verdict| (tone(verdict), verdict_words(env, verdict)),
        );
        let mut card = Card::new(tone, title).subtitle(&row.asker.label);
        let answers = match (&wording.response, row.verdict) {
            (Some(Response::Answers(answers)), None | Some(Verdict::Here(_))) => answers.as_slice(),
            _ => &[],
        };
        for (index, question) in questions.iter().enumerate().take(8) {
            card.push(Block::Note(env.excerpt(&heading(questions, index), 120)));
            card.push(Block::Text(
                answers.get(index).map(|one| summary(env, question, one)).unwrap_or_default(),
            ));
        }
        return card.with(void_note(env, row.verdict));
    }
    let mut card = Card::new(Tone::Orange, words.question_title()).subtitle(&row.asker.label);
    if wording.display != Display::TooLong {
        let mut fields = Vec::new();
        for (index, question) in questions.iter().enumerate() {
            fields.push(Block::Text(heading(questions, index)));
            if wording.display == Display::OnCard {
                fields.extend(detail(env, question).into_iter().map(Block::from));
            }
            fields.extend(inputs(env, index, question));
        }
        let submit = Button::new(words.submit(), Style::Primary, Verb::Submit.on(number.0));
        card.push(Block::Form { fields, submit });
    }
    card.push(Block::Note(words.or_type_the_answer()));
    card.with(Block::Buttons(vec![Button::new(
        words.skip_question(),
        Style::Default,
        Verb::Reject.on(number.0),
    )]))
}

fn inputs(env: &Env, index: usize, question: &Question) -> Vec<Block> {
    let labels = question.options.iter().enumerate().map(|(index, option)| numbered(index, option));
    let mut inputs: Vec<_> = if question.multiple || question.options.is_empty() {
        labels
            .enumerate()
            .map(|(option, label)| Block::Check { name: format!("q{index}_{option}"), label })
            .collect()
    } else {
        vec![Block::Select {
            name: format!("q{index}"),
            placeholder: env.words.choose_one(),
            options: labels.collect(),
        }]
    };
    let placeholder =
        if inputs.is_empty() { env.words.your_answer() } else { env.words.or_your_own_words() };
    inputs.push(Block::Input { name: format!("q{index}_text"), placeholder });
    inputs
}

fn summary(env: &Env, question: &Question, answer: &Answer) -> String {
    let chosen = answer.chosen.iter().filter_map(|index| question.options.get(*index));
    env.excerpt(&chosen.chain(&answer.text).map(|text| &**text).collect::<Vec<_>>().join(", "), 200)
}

/// The answers in a submitted form, or the number of the first question that has none.
pub(super) fn from_form(
    questions: &[Question],
    form: &BTreeMap<String, Vec<Body>>,
) -> Result<Vec<Answer>, usize> {
    let field = |name: String| form.get(&name)?.first().filter(|value| !value.trim().is_empty());
    let answer = |(index, question): (usize, &Question)| {
        let selected = field(format!("q{index}")).and_then(|value| value.parse::<usize>().ok());
        let picked = |option: &usize| {
            selected == Some(*option) || field(format!("q{index}_{option}")).is_some()
        };
        let chosen: Vec<_> = (0..question.options.len()).filter(picked).collect();
        let text = field(format!("q{index}_text")).cloned();
        if chosen.is_empty() && text.is_none() {
            Err(index + 1)
        } else {
            Ok(Answer { chosen, text })
        }
    };
    questions.iter().enumerate().map(answer).collect()
}

/// A typed reply chooses options if it is nothing but their labels or numbers; else it is free text.
pub(super) fn from_text(question: &Question, typed: &str) -> Answer {
    let option = |word: &str| {
        let by_label = question
            .options
            .iter()
            .position(|label| label.trim().to_lowercase() == word.to_lowercase());
        let digits: String = word.chars().map(half_width).collect();
        by_label.or_else(|| {
            digits.parse::<usize>().ok()?.checked_sub(1).filter(|at| *at < question.options.len())
        })
    };
    let trimmed = typed.trim().trim_end_matches(['。', '.']);
    let words = trimmed
        .split(|c: char| c.is_whitespace() || ",，、;；".contains(c))
        .filter(|word| !word.is_empty());
    let chosen: Option<std::collections::BTreeSet<usize>> =
        option(trimmed).map(|only| [only].into()).or_else(|| words.map(option).collect());
    match chosen.filter(|chosen| chosen.len() == 1 || (question.multiple && !chosen.is_empty())) {
        Some(chosen) => Answer { chosen: chosen.into_iter().collect(), text: None },
        None => Answer { chosen: Vec::new(), text: Some(typed.into()) },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_reply_picks_options_only_when_it_is_nothing_else() {
        let options = ["Linux", "macOS", "Windows 11", "2"].map(Body::from).to_vec();
        for (multiple, typed, chosen) in [
            (true, "1, 3", vec![0, 2]),
            (true, "１、３。", vec![0, 2]),
            (true, "linux macos", vec![0, 1]),
            (false, " windows 11 ", vec![2]),
            (false, "2", vec![3]),
            (false, "1 3", vec![]),
            (true, "5", vec![]),
            (true, "0", vec![]),
            (true, "not Linux", vec![]),
        ] {
            let question = Question {
                text: "?".into(),
                detail: Body::default(),
                options: options.clone(),
                multiple,
            };
            let text = chosen.is_empty().then(|| typed.into());
            assert_eq!(from_text(&question, typed), Answer { chosen, text }, "{typed:?}");
        }
    }
}
