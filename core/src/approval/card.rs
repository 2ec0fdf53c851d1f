//! The approval card: a task's pending requests, each whole, as plain text, with its own buttons.

use super::row::{Display, Pending, Verdict, Wording};
use crate::delivery::{Address, Cx};
use crate::machine::{Env, RequestNo};
use crate::markdown::{encoded_len, split_plain};
use crate::ports::{Ask, Outcome, TaskScope};
use crate::render::{Block, Button, Card, Style, TEXT_BUDGET_BYTES, Tone, Verb};
use crate::text::visible;

/// What the text of a card's requests may take of it; their buttons take the rest.
const CARD_BUDGET_BYTES: usize = 15_000;
const WAITING_SHOWN: usize = 4;
const SETTLED_SHOWN: usize = 3;
const MOST_PARTS: usize = 10;

pub(super) type Entry<'a> = (RequestNo, &'a Pending, &'a Wording);

/// The reason and action as the owner reads them.
fn readable(env: &Env, reason: &str, action: &str) -> (String, String) {
    let action = if env.settings.cards.show_commands { action } else { "" };
    (visible(&env.mask(reason)), visible(&env.mask(action)))
}

/// Sends ahead of the card whatever is too long to be on it.
pub(super) fn present(cx: &mut Cx, to: &Address, reason: &str, action: &str) -> Display {
    let (reason, action) = readable(&cx.env, reason, action);
    if encoded_len(&reason) + encoded_len(&action) <= CARD_BUDGET_BYTES {
        return Display::OnCard;
    }
    let whole = format!("{reason}\n\n{action}");
    let parts = split_plain(whole.trim_start(), TEXT_BUDGET_BYTES - 200);
    if parts.len() > MOST_PARTS {
        return Display::TooLong;
    }
    for (index, part) in parts.iter().enumerate() {
        cx.say(to, format!("{}\n{part}", cx.env.words.request_part(index + 1, parts.len())));
    }
    Display::Apart(parts.len())
}

pub(super) fn verdict_words(env: &Env, verdict: Verdict) -> String {
    let words = env.words;
    match verdict {
        Verdict::Here(Outcome::Allowed) => words.allowed_here(),
        Verdict::Here(Outcome::Rejected) => words.rejected_here(),
        Verdict::Here(Outcome::Answered) => words.answered_here(),
        Verdict::Elsewhere(Outcome::Allowed) => words.allowed_elsewhere(),
        Verdict::Elsewhere(Outcome::Rejected) => words.rejected_elsewhere(),
        Verdict::Elsewhere(Outcome::Answered) => words.answered_elsewhere(),
        Verdict::Here(Outcome::Void) | Verdict::Elsewhere(Outcome::Void) => words.request_void(),
        Verdict::OffCard { allowed: true } => words.allowed_off_card(),
        Verdict::OffCard { allowed: false } => words.rejected_off_card(),
        Verdict::Expired => words.request_expired(),
    }
}

/// "Void" alone does not say what happened. For any other verdict the note is empty.
pub(super) fn void_note(env: &Env, verdict: Option<Verdict>) -> Block {
    let void = matches!(verdict, Some(Verdict::Elsewhere(Outcome::Void)));
    Block::Note(if void { env.words.void_hint() } else { String::new() })
}

pub(super) fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Here(outcome) | Verdict::Elsewhere(outcome) => match outcome {
            Outcome::Allowed | Outcome::Answered => Tone::Green,
            Outcome::Rejected => Tone::Red,
            Outcome::Void => Tone::Grey,
        },
        Verdict::OffCard { allowed: true } => Tone::Green,
        Verdict::OffCard { allowed: false } => Tone::Red,
        Verdict::Expired => Tone::Grey,
    }
}

pub(super) fn approval_card(env: &Env, entries: &[Entry]) -> Card {
    let words = env.words;
    let (settled, waiting): (Vec<&Entry>, Vec<_>) =
        entries.iter().partition(|(_, row, _)| row.verdict.is_some());
    let Some((_, first, _)) = entries.first() else { return Card::default() };
    let all_alike = entries.iter().all(|(_, row, _)| row.verdict == first.verdict);
    let shared_verdict = first.verdict.filter(|_| all_alike);
    let card = match (waiting.is_empty(), shared_verdict) {
        (_, Some(verdict)) => Card::new(tone(verdict), verdict_words(env, verdict)),
        (true, _) => Card::new(Tone::Grey, words.requests_settled()),
        (false, _) => Card::new(Tone::Orange, words.approval_needed()),
    };
    let mut card = card.subtitle(&first.asker.label);
    for (_, row, wording) in settled.iter().skip(settled.len().saturating_sub(SETTLED_SHOWN)) {
        let (Ask::Approval { tool, action, .. }, Some(verdict)) = (&wording.ask, row.verdict)
        else {
            continue;
        };
        let action =
            if env.settings.cards.show_commands { env.excerpt(action, 80) } else { String::new() };
        let parts = [
            shared_verdict.is_none().then(|| verdict_words(env, verdict)),
            Some(visible(&env.excerpt(tool, 40))),
            Some(visible(&action)).filter(|action| !action.is_empty()),
            (wording.is_granted() && verdict == Verdict::Here(Outcome::Allowed))
                .then(|| words.granted_for_task()),
        ];
        card.push(Block::Text(parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")));
    }
    card.push(void_note(env, shared_verdict));
    let (mut shown, mut spent) = (0, 0);
    for (number, row, wording) in waiting.iter().take(WAITING_SHOWN) {
        let Ask::Approval { tool, reason, action } = &wording.ask else { continue };
        let (reason, action) = match wording.display {
            Display::OnCard => readable(env, reason, action),
            Display::Apart(parts) => (words.request_apart(parts), String::new()),
            Display::TooLong => (words.request_too_long(), String::new()),
        };
        spent += encoded_len(&reason) + encoded_len(&action);
        if shown > 0 && spent > CARD_BUDGET_BYTES {
            break;
        }
        shown += 1;
        card.push(Block::Rule);
        card.push(Block::Note(words.wants_tool(visible(&env.excerpt(tool, 60)))));
        card.push(Block::Text(action));
        card.push(Block::Note(reason));
        if !env.settings.cards.show_commands {
            card.push(Block::Note(words.commands_hidden()));
        }
        card.push(buttons(env, *number, row, wording));
        card.push(Block::Note(match wording.task_scope().filter(|_| wording.response.is_none()) {
            Some(TaskScope::Action) => words.task_scope_action(),
            Some(TaskScope::Rule(rule)) => words.task_scope_rule(rule),
            None => String::new(),
        }));
    }
    if waiting.len() > shown {
        card.push(Block::Note(words.more_requests(waiting.len() - shown)));
    }
    card
}

fn buttons(env: &Env, number: RequestNo, row: &Pending, wording: &Wording) -> Block {
    let words = env.words;
    if wording.response.is_some() {
        return Block::Note(words.decision_on_its_way());
    }
    let allow = Button::new(words.allow(), Style::Primary, Verb::Allow.on(number.0));
    let allow = Some(allow).filter(|_| wording.display != Display::TooLong);
    let for_task = Verb::AllowForTask.on(number.0);
    let for_task =
        wording.task_scope().map(|_| Button::new(words.allow_for_task(), Style::Default, for_task));
    let reject = Button::new(words.reject(), Style::Danger, Verb::Reject.on(number.0));
    let web = row.asker.web_url.as_deref().map(|url| Button::link(words.open_web(), url));
    Block::Buttons(allow.into_iter().chain(for_task).chain([reject]).chain(web).collect())
}
