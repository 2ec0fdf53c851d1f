//! Updates of sent cards. Each card has one call in flight at most and only its newest state
//! waiting, so a slow update can never land on top of a later one.

use std::time::Duration;

use super::fallback::{redact_further, redacted};
use super::lane::pause_after;
use super::outbox::{Outbox, Revision, mask_card};
use super::row::{Parcel, Redaction};
use crate::machine::{ChatOp, DeliveryId, Env, Fault, Returned, Timer, Waiter};
use crate::ports::{ChatError, StreamWrite};
use crate::render::{Card, LIVE_ELEMENT};
use crate::{Body, Timestamp};

/// Feishu reverts an update that races the answer to a tap, so updates wait this long after one.
const AFTER_TAP: Duration = Duration::from_millis(400);
/// How long a tap may be on its way to us. An update that recent may have been reverted.
const TAP_IN_TRANSIT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Edit {
    wanted: Option<(Card, Revision)>,
    flying: Option<Flight>,
    /// What Feishu shows, where that is known.
    shown: Option<(Card, Revision)>,
    /// When the last update was answered.
    updated_at: Option<Timestamp>,
    not_before: Timestamp,
    failures: u32,
    /// Whether a tap raced the update in flight.
    raced: bool,
}

struct Flight {
    card: Card,
    revision: Revision,
    /// The call only ends streaming; the card follows.
    closing: bool,
}

impl Edit {
    pub(super) fn is_flying(&self) -> bool {
        self.flying.is_some()
    }

    pub(super) fn owes_ending(&self) -> bool {
        let revisions = [
            self.wanted.as_ref().map(|(_, revision)| *revision),
            self.flying.as_ref().map(|f| f.revision),
        ];
        revisions.contains(&Some(Revision::Final))
    }

    /// Puts a state back in line, unless a newer one waits; that one then matters as much.
    fn retry(&mut self, card: Card, revision: Revision) {
        match &mut self.wanted {
            Some((_, newer @ Revision::Progress)) if revision != Revision::Progress => {
                *newer = Revision::Important
            }
            Some(_) => {}
            None => self.wanted = Some((card, revision)),
        }
    }
}

impl Outbox {
    pub(super) fn want(&mut self, env: &mut Env, id: DeliveryId, card: Card, revision: Revision) {
        let edit = self.edits.entry(id).or_default();
        if let Some((older, its_revision)) = edit.wanted.replace((card, revision)) {
            edit.retry(older, its_revision);
        }
        self.pump_edit(env, id);
    }

    pub(super) fn first_shown(&mut self, env: &mut Env, id: DeliveryId, card: Card) {
        if self.rows.get(&id).is_some_and(|row| row.finished_at.is_none()) {
            self.edits.entry(id).or_default().shown = Some((card, Revision::Important));
            self.pump_edit(env, id);
        }
    }

    /// Holds the card's updates until the tap has been answered, and repeats one that raced it.
    pub(crate) fn tapped(&mut self, env: &mut Env, id: DeliveryId) {
        let edit = self.edits.entry(id).or_default();
        edit.not_before = edit.not_before.max(env.now + AFTER_TAP);
        edit.raced = edit.flying.is_some();
        if edit.updated_at.is_some_and(|at| env.now.since(at) < TAP_IN_TRANSIT)
            && let Some((card, revision)) = edit.shown.take().filter(|_| !edit.raced)
        {
            edit.retry(card, revision);
        }
        self.pump_edit(env, id);
    }

    /// The JSON to answer a tap with, which replaces the card without an API call. The answer may
    /// be lost, so what the card shows is unknown until its next update.
    pub(crate) fn card_for_tap(&mut self, env: &Env, id: DeliveryId, mut card: Card) -> Body {
        mask_card(env, &mut card);
        self.edits.get_mut(&id).into_iter().for_each(|edit| edit.shown = None);
        let redaction = self.rows.get(&id).map_or(Redaction::None, |row| row.redaction);
        redacted(env, card, redaction).to_json(&env.key, id, None)
    }

    pub(crate) fn pump_edit(&mut self, env: &mut Env, id: DeliveryId) {
        let Some(edit) = self.edits.get_mut(&id).filter(|edit| edit.flying.is_none()) else {
            return;
        };
        let Some(row) = self.rows.get(&id) else { return drop(self.edits.remove(&id)) };
        // A wait longer than any we set means that the clock was set back.
        let longest = env
            .settings
            .cards
            .throttle
            .max(env.settings.delivery.rest)
            .max(Duration::from_secs(300));
        edit.not_before = edit.not_before.min(env.now + longest);
        let Some((card, revision)) = edit.wanted.take() else {
            let forget_at =
                edit.not_before.max(edit.updated_at.unwrap_or_default() + TAP_IN_TRANSIT);
            match (row.open, forget_at > env.now) {
                (true, _) => {}
                (false, true) => env.timers.set(Timer::Edit(id), forget_at),
                (false, false) => drop(self.edits.remove(&id)),
            }
            return;
        };
        if revision == Revision::Progress && !env.has_spare_calls() {
            return;
        }
        if row.message.is_some() && edit.shown.as_ref().is_some_and(|(shown, _)| *shown == card) {
            self.ending_shown(env, id, revision);
            return self.pump_edit(env, id);
        }
        let start_at = edit.not_before.max(env.paused_until().unwrap_or_default());
        if row.message.is_none() || start_at > env.now {
            edit.wanted = Some((card, revision));
            if start_at > env.now {
                env.timers.set(Timer::Edit(id), start_at);
            }
            return;
        }
        self.write(env, id, card, revision);
    }

    fn write(&mut self, env: &mut Env, id: DeliveryId, card: Card, revision: Revision) {
        let (Some(edit), Some(row)) = (self.edits.get_mut(&id), self.rows.get(&id)) else { return };
        let mut visible = redacted(env, card.clone(), row.redaction);
        let still_streaming = row.stream.as_ref().is_some_and(|stream| !stream.closed);
        let closing = still_streaming && !visible.streaming;
        visible.streaming &= still_streaming;
        let json = visible.to_json(&env.key, id, None);
        let op = if row.stream.is_none() {
            ChatOp::Update(row.message.clone().expect("only sent cards are updated"), json)
        } else {
            let typed =
                edit.shown.as_ref().and_then(|(shown, _)| visible.only_live_text_since(shown));
            let write = match typed.filter(|_| still_streaming) {
                _ if closing => StreamWrite::Close { summary: visible.preview().into() },
                Some(text) => StreamWrite::Text { element: LIVE_ELEMENT, text: text.into() },
                None => StreamWrite::Card(json),
            };
            let stream =
                self.rows.edit(&id).and_then(|row| row.stream.as_mut()).expect("checked above");
            stream.sequence += 1;
            ChatOp::WriteStream(stream.id.clone(), stream.sequence, write)
        };
        edit.flying = Some(Flight { card, revision, closing });
        env.call_chat(Waiter::Edit(id), op);
    }

    pub(crate) fn edit_replied(&mut self, env: &mut Env, id: DeliveryId, returned: Returned) {
        let Some(edit) = self.edits.get_mut(&id) else { return };
        let Some(Flight { card, revision, closing }) = edit.flying.take() else { return };
        if self.rows.get(&id).is_none() {
            return drop(self.edits.remove(&id));
        }
        let raced = std::mem::take(&mut edit.raced);
        edit.shown = None;
        edit.updated_at = Some(env.now);
        edit.not_before = edit.not_before.max(env.now + env.settings.cards.throttle);
        let error = if let Err(Fault::Chat(error)) = returned { Some(error) } else { None };
        match error {
            None if !closing && !raced => {
                (edit.shown, edit.failures) = (Some((card, revision)), 0);
                if edit.wanted.is_none() {
                    self.ending_shown(env, id, revision);
                }
            }
            None | Some(ChatError::StreamClosed) => {
                edit.retry(card, revision);
                if (closing || error.is_some())
                    && let Some(stream) = &mut self.row(id).stream
                {
                    stream.closed = true;
                }
            }
            Some(error) => self.edit_failed(env, id, card, revision, &error),
        }
        self.pump_edit(env, id);
    }

    fn edit_failed(
        &mut self,
        env: &mut Env,
        id: DeliveryId,
        card: Card,
        revision: Revision,
        error: &ChatError,
    ) {
        let overdue = revision == Revision::Final && self.is_overdue(env, id);
        let Some(edit) = self.edits.get_mut(&id) else { return };
        edit.failures += 1;
        if let Some(pause) = pause_after(env, error, edit.failures) {
            edit.not_before = edit.not_before.max(env.now + pause);
            if overdue {
                self.give_up(env, id);
            } else if revision != Revision::Progress
                || edit.failures < env.settings.delivery.attempts.get()
            {
                edit.retry(card, revision);
            }
            return;
        }
        let row = self.rows.edit(&id).expect("checked by the caller");
        let replacement = match error {
            ChatError::CardRejected(_) => card.without_markdown().or_else(|| card.bare()),
            ChatError::ContentBlocked(_) => {
                redact_further(env, &card, row.redaction).map(|redaction| {
                    row.redaction = redaction;
                    card
                })
            }
            // The old card is left alone, and the newest state goes on a new one.
            _ => {
                let newest = edit.wanted.take().map_or(card, |(newest, _)| newest);
                self.edits.remove(&id);
                self.row(id).finished_at = None;
                return self.resend(env, id, newest);
            }
        };
        match replacement {
            Some(card) => edit.retry(card, revision),
            None if edit.wanted.is_none() => self.ending_shown(env, id, revision),
            None => {}
        }
    }

    fn ending_shown(&mut self, env: &Env, id: DeliveryId, revision: Revision) {
        if revision == Revision::Final && self.rows.body(&id).is_some() {
            self.store(env, id, Parcel::default());
        }
    }
}
