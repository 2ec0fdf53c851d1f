//! What set-up waits for in the chat: a one-time code that shows who someone is, or a tap that
//! shows that cards work both ways. An errand takes only the events that are meant for it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::command::folded;
use crate::machine::DeliveryId;
use crate::ports::{Ack, ChatEvent, Content, Incoming, Outgoing, Piece, Place, Tap, Toast, Write};
use crate::render::{Block, Button, Card, Style, Tone, Verb};
use crate::wording::Words;
use crate::{Body, InstallKey, Language, MessageId, Timestamp, UserId};

const CODE_DIGITS: usize = 8;
/// Room for "my code is" and the like. A longer message is about something else.
const MESSAGE_CHARS: usize = 40;
const WRONG_CODES: usize = 5;

/// Something that a person is asked to do in the chat, once and in time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Errand {
    /// `None` once it is over.
    goal: Option<Goal>,
    until: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Goal {
    Code { digits: Body, allowed: BTreeSet<UserId>, wrong: BTreeSet<MessageId> },
    Tap { user: UserId, is_form: bool, action: String, refusal: String, thanks: String, card: Body },
}

/// How an [`Errand`] went on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrandNews {
    /// This person sent the code, or tapped.
    Done(UserId),
    /// The form came, with a value in the fields of these names.
    Submitted(Vec<String>),
    /// A wrong code came. With no tries left, the errand is over.
    WrongCode {
        /// How many more may come.
        tries_left: usize,
    },
    /// The code was written where others can read it, so it no longer counts.
    Exposed,
}

impl Errand {
    /// Waits for a code in a private chat. Returns the code too, as it is to be shown. What the
    /// `allowed` write is never taken for a wrong code, since it may be a task.
    pub fn pairing(random: [u8; 8], allowed: BTreeSet<UserId>, until: Timestamp) -> (Self, String) {
        let number = u64::from_be_bytes(random);
        let shown = format!("{:04} {:04}", number / 10_000 % 10_000, number % 10_000);
        let digits = shown.replace(' ', "").into();
        (Self { goal: Some(Goal::Code { digits, allowed, wrong: BTreeSet::new() }), until }, shown)
    }

    /// Waits for `user` to tap a greeting card. Returns the card too, which is yet to be sent.
    pub fn greeting(
        random: [u8; 32],
        user: UserId,
        language: Language,
        until: Timestamp,
    ) -> (Self, Outgoing) {
        let words = Words::new(language);
        let card =
            Card::new(Tone::Blue, words.greeting_title()).with(Block::Text(words.greeting()));
        Self::form(random, user, language, until, card, Vec::new())
    }

    /// Waits for `user` to tap the button that is added to `card`, which submits any `fields`.
    pub(crate) fn form(
        random: [u8; 32],
        user: UserId,
        language: Language,
        until: Timestamp,
        card: Card,
        fields: Vec<Block>,
    ) -> (Self, Outgoing) {
        let (key, id, words) = (InstallKey::new(random), DeliveryId(0), Words::new(language));
        let is_form = !fields.is_empty();
        let action = if is_form { Verb::Submit } else { Verb::Confirm }.on(0);
        let submit = Button::new(words.greeting_button(), Style::Primary, action);
        let card = card.with(match is_form {
            true => Block::Form { fields, submit },
            false => Block::Buttons(vec![submit]),
        });
        let message = card_for(&user, &key, &action.sign(&key, id), card.to_json(&key, id, None));
        let tapped = Card::new(Tone::Green, words.greeted_title());
        let goal = Goal::Tap {
            user,
            is_form,
            action: action.sign(&key, id),
            refusal: words.not_allowed(),
            thanks: words.greeted_title(),
            card: tapped.with(Block::Text(words.greeted())).to_json(&key, id, None),
        };
        (Self { goal: Some(goal), until }, message)
    }

    /// What to store about the messages that errands took while no bridge ran. Without it, a bridge
    /// that catches up on their chat would run a code as a task.
    pub fn record_taken(now: Timestamp, messages: Vec<MessageId>) -> Vec<Write> {
        crate::chat::mark_finished(now, messages)
    }

    /// The answer to `event` and what came of it, or `None` if it is someone else's business.
    pub fn hear(&mut self, now: Timestamp, event: &ChatEvent) -> Option<(Ack, Option<ErrandNews>)> {
        let goal = self.goal.as_mut().filter(|_| now <= self.until)?;
        let (ack, news) = match event {
            ChatEvent::Message(message) => (Ack::Done, Some(goal.read(message)?)),
            ChatEvent::Tap(tap) => goal.tapped(tap)?,
            ChatEvent::Recalled(_) => return None,
        };
        if !matches!(news, None | Some(ErrandNews::WrongCode { tries_left: 1.. })) {
            self.goal = None;
        }
        Some((ack, news))
    }
}

impl Goal {
    fn read(&mut self, message: &Incoming) -> Option<ErrandNews> {
        let Self::Code { digits, allowed, wrong } = self else { return None };
        let [Piece::Text(text)] = message.pieces.as_slice() else { return None };
        match (code_in(text)? == **digits, message.in_group == Some(false)) {
            (true, true) => Some(ErrandNews::Done(message.sender.clone())),
            (true, false) => Some(ErrandNews::Exposed),
            (false, true) if !allowed.contains(&message.sender) => {
                wrong.insert(message.id.clone());
                Some(ErrandNews::WrongCode { tries_left: WRONG_CODES.saturating_sub(wrong.len()) })
            }
            (false, _) => None,
        }
    }

    fn tapped(&self, tap: &Tap) -> Option<(Ack, Option<ErrandNews>)> {
        let Self::Tap { user, is_form, action, refusal, thanks, card } = self else { return None };
        let success = tap.user == *user;
        let toast = Some(Toast { success, text: if success { thanks } else { refusal }.clone() });
        let ack = Ack::Tapped { toast, card: success.then(|| card.clone()) };
        let news = match is_form {
            true => ErrandNews::Submitted(tap.form.keys().cloned().collect()),
            false => ErrandNews::Done(user.clone()),
        };
        (tap.action == *action).then(|| (ack, success.then_some(news)))
    }
}

/// A card for `user`'s private chat. One `name` is sent once.
pub(crate) fn card_for(user: &UserId, key: &InstallKey, name: &str, card: Body) -> Outgoing {
    Outgoing {
        key: key.hex("send", name, 32).into(),
        place: Place { chat: user.as_str().into(), topic: None },
        reply_to: None,
        content: Content::Card(card),
    }
}

/// The digits of a short message, full-width ones too, if there are as many as a code has.
fn code_in(text: &str) -> Option<String> {
    let short = Some(text.trim()).filter(|text| text.chars().nth(MESSAGE_CHARS).is_none())?;
    let digits: String = folded(short).chars().filter(char::is_ascii_digit).collect();
    (digits.len() == CODE_DIGITS).then_some(digits)
}
