//! What to send instead once Feishu has definitely refused a message. Nothing that was refused
//! is sent again unchanged, and blocked text is removed openly, never disguised.

use super::outbox::Outbox;
use super::row::{Letter, Redaction};
use crate::machine::{DeliveryId, Env};
use crate::mask::remove_contacts;
use crate::ports::ChatError;
use crate::render::{Block, Card};

/// `card` as far as the content policy has been seen to take it.
pub(super) fn redacted(env: &Env, card: Card, redaction: Redaction) -> Card {
    match redaction {
        Redaction::None => card,
        Redaction::Contacts => without_contacts(env, &card).unwrap_or(card),
        Redaction::Everything => {
            card.bare().unwrap_or_default().with(Block::Text(env.words.content_blocked()))
        }
    }
}

fn without_contacts(env: &Env, card: &Card) -> Option<Card> {
    let mut cleaned = card.clone();
    cleaned.edit_texts(&mut |text, _| {
        if let Some(shorter) = remove_contacts(text) {
            *text = shorter;
        }
    });
    (cleaned != *card).then(|| cleaned.with(Block::Note(env.words.contacts_removed())))
}

/// The next step after `card` was blocked at `redaction`, if there is one.
pub(super) fn redact_further(env: &Env, card: &Card, redaction: Redaction) -> Option<Redaction> {
    match redaction {
        Redaction::None if without_contacts(env, card).is_some() => Some(Redaction::Contacts),
        Redaction::None | Redaction::Contacts => Some(Redaction::Everything),
        Redaction::Everything => None,
    }
}

fn simpler(env: &Env, letter: &Letter) -> Option<Letter> {
    let Letter::Card(card) = letter else { return None };
    if !card.has_buttons() {
        return Some(Letter::Text(card.plain_text().into()));
    }
    let as_text =
        || Letter::Text(format!("{}\n{}", card.plain_text(), env.words.buttons_lost()).into());
    Some(card.without_markdown().map_or_else(as_text, Letter::Card))
}

fn censored(env: &Env, letter: &Letter, redaction: Redaction) -> Option<(Letter, Redaction)> {
    if let Letter::Card(card) = letter {
        let next = redact_further(env, card, redaction)?;
        return Some((Letter::Card(redacted(env, card.clone(), next)), next));
    }
    let cleaned = if let Letter::Text(text) = letter { remove_contacts(text) } else { None };
    let (text, next) = match (redaction, cleaned) {
        (Redaction::None, Some(text)) => {
            (format!("{text}\n{}", env.words.contacts_removed()), Redaction::Contacts)
        }
        (Redaction::None | Redaction::Contacts, _) => {
            (env.words.content_blocked(), Redaction::Everything)
        }
        (Redaction::Everything, _) => return None,
    };
    Some((Letter::Text(text.into()), next))
}

impl Outbox {
    pub(super) fn fall_back(&mut self, env: &mut Env, id: DeliveryId, refusal: &ChatError) {
        let Some(letter) = self.letter(id).cloned() else { return };
        let row = self.row(id);
        let replacement = match refusal {
            ChatError::TargetGone(_) => row.to.reply_to.take().map(|_| letter),
            ChatError::CardRejected(_) => simpler(env, &letter),
            ChatError::ContentBlocked(_) => {
                censored(env, &letter, row.redaction).map(|(letter, redaction)| {
                    row.redaction = redaction;
                    letter
                })
            }
            _ => None,
        };
        let Some(letter) = replacement else { return self.give_up(env, id) };
        row.stream = None;
        env.audit("delivery", "refused", &id);
        self.replace_letter(env, id, letter);
        if matches!(refusal, ChatError::ContentBlocked(_)) {
            self.censor_documents(env, id);
        }
    }

    /// A long answer's file holds the same text as its blocked opening, so it gets the same treatment.
    fn censor_documents(&mut self, env: &mut Env, opening: DeliveryId) {
        let row = self.row(opening);
        let (chat, group, redaction) = (row.to.place.chat.clone(), row.group, row.redaction);
        let queued = self.lanes.get(&chat).into_iter().flat_map(|lane| &lane.queue);
        let others: Vec<_> =
            queued.filter(|(its_group, _)| *its_group == group).map(|(_, id)| *id).collect();
        for id in others {
            let Some(Letter::Document { name, text, form }) = self.letter(id).cloned() else {
                continue;
            };
            if redaction == Redaction::Everything {
                self.dequeue(id);
                self.store(env, id, super::row::Parcel::default());
            } else if let Some(text) = remove_contacts(&text) {
                self.replace_letter(env, id, Letter::Document { name, text: text.into(), form });
            }
        }
    }

    /// Changed content needs a new `uuid`.
    pub(super) fn replace_letter(&mut self, env: &mut Env, id: DeliveryId, letter: Letter) {
        self.row(id).form = env.next_id();
        if let Some(parcel) = self.rows.edit_body(&id) {
            parcel.letter = Some(letter);
        }
    }
}
