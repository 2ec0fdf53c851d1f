//! What other concerns ask of the outbox, and the life of its rows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::edit::Edit;
use super::lane::Lane;
use super::row::{Address, Alarm, Delivery, Draft, Letter, Parcel, Redaction, TextForm};
use crate::machine::{ChatOp, DeliveryId, Env, Event, Table, Timer, UnreadableRow, Waiter};
use crate::markdown;
use crate::ports::{Place, Row};
use crate::render::{Block, Card, TEXT_BUDGET_BYTES};
use crate::{Body, ChatId, MessageId, Timestamp, UserId};

/// Each costs an API call, and a card with more is hard to read on a phone.
const PICTURES_AN_ANSWER: usize = 6;

/// How much a new state of a card matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Revision {
    /// May be dropped.
    Progress,
    /// Is retried until shown or replaced. Its owner gives it again after a restart.
    Important,
    /// Is stored until shown.
    Final,
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub(super) rows: Table<Delivery>,
    pub(super) lanes: BTreeMap<ChatId, Lane>,
    pub(super) edits: BTreeMap<DeliveryId, Edit>,
    alarms: BTreeSet<(Place, Alarm)>,
    /// Chats that were given something in this step. They start at its end, so that a card
    /// which is made and changed in one step is sent once, as it ended up.
    pub(super) stirred: BTreeSet<ChatId>,
}

impl Outbox {
    pub(crate) fn load(&mut self, row: &Row) -> Result<bool, UnreadableRow> {
        self.rows.load(row)
    }

    pub(crate) fn check(&self, last_id: u64) -> Result<(), UnreadableRow> {
        self.rows.require(|id, row| id.0.max(row.form) <= last_id)
    }

    pub(crate) fn recover(&mut self, env: &mut Env) {
        for id in self.rows.ids_where(|row| row.finished_at.is_none()) {
            let Some(parcel) = self.rows.body(&id) else { continue };
            let (unsent, ending) = (parcel.letter.is_some(), parcel.ending.clone());
            if unsent {
                self.queue(id);
            }
            if let Some(card) = ending {
                self.want(env, id, card, Revision::Final);
            }
        }
    }

    pub(crate) fn finish_step(&mut self, env: &mut Env) {
        while let Some(chat) = self.stirred.pop_first() {
            self.pump_lane(env, &chat);
        }
        self.rows.evict(Timestamp::default(), env.settings.retention.deliveries_cap);
        self.rows.flush(&mut env.step.writes);
    }

    pub(crate) fn is_full(&self, env: &Env) -> bool {
        self.rows.unfinished() >= env.settings.retention.deliveries_cap
    }

    /// Messages and final states that Feishu does not have yet.
    pub(crate) fn undelivered(&self) -> usize {
        let endings = self.edits.values().filter(|edit| edit.owes_ending()).count();
        self.lanes.values().map(|lane| lane.queue.len()).sum::<usize>() + endings
    }

    pub(crate) fn say(&mut self, env: &mut Env, to: &Address, text: &str) {
        let masked = env.mask(text).into_owned();
        for part in markdown::split_plain(&masked, TEXT_BUDGET_BYTES) {
            self.enqueue(env, to, None, Letter::Text(part.into()));
        }
    }

    /// Sends Markdown whole: as cards, or as its opening and a file called `name`.
    pub(crate) fn send_markdown(
        &mut self,
        env: &mut Env,
        to: &Address,
        source: &str,
        name: &str,
        workspace: &Path,
    ) {
        let markdown = Body::from(env.mask(source).into_owned());
        let mut wanted = markdown::local_pictures(&markdown);
        wanted.truncate(PICTURES_AN_ANSWER);
        let (name, workspace, uploaded) = (name.to_owned(), workspace.to_owned(), BTreeMap::new());
        let id = self.enqueue(
            env,
            to,
            None,
            Letter::Draft(Draft { markdown, name, workspace, wanted, uploaded }),
        );
        self.unpack_if_ready(env, id);
    }

    pub(crate) fn send_diff(&mut self, env: &mut Env, to: &Address, diff: &str) {
        let text = env.mask(diff).into_owned().into();
        self.enqueue(
            env,
            to,
            None,
            Letter::Document { name: "changes.diff".into(), text, form: TextForm::Diff },
        );
    }

    pub(crate) fn send_file(&mut self, env: &mut Env, to: &Address, workspace: &Path, typed: Body) {
        let letter = Letter::File { workspace: workspace.to_owned(), typed, as_file: false };
        self.enqueue(env, to, None, letter);
    }

    pub(crate) fn alarm(&mut self, env: &mut Env, to: &Address, alarm: Alarm) {
        if !self.alarms.insert((to.place.clone(), alarm)) {
            return;
        }
        let text = match alarm {
            Alarm::GaveUp => env.words.gave_up(),
            Alarm::Full => env.words.full(),
        };
        let id = self.enqueue(env, to, None, Letter::Text(text.into()));
        self.row(id).alarm = Some(alarm);
    }

    pub(super) fn show(
        &mut self,
        env: &mut Env,
        id: DeliveryId,
        to: &Address,
        mut card: Card,
        revision: Revision,
    ) {
        mask_card(env, &mut card);
        if self.rows.get(&id).is_none() {
            self.rows.put(id, new_row(env, to, id));
        }
        let stored = self.rows.get(&id).expect("the row was just made");
        let open = revision != Revision::Final;
        let unsent = self.letter(id).is_some();
        let untried = stored.tried_at.is_none() && stored.stream.is_none() && !self.is_flying(id);
        let nowhere = stored.message.is_none() && !unsent;
        if revision == Revision::Progress && (nowhere || !stored.open) {
            return;
        }
        if stored.open != open || stored.finished_at.is_some() {
            let row = self.row(id);
            (row.open, row.finished_at, row.since) = (open, None, env.now);
        }
        if nowhere || (unsent && untried && revision != Revision::Progress) {
            self.edits.remove(&id);
            return self.resend(env, id, card);
        }
        let ending = (!open).then(|| card.clone());
        if ending.is_some() || self.rows.body(&id).is_some_and(|parcel| parcel.ending.is_some()) {
            let letter = self.letter(id).cloned();
            self.store(env, id, Parcel { letter, ending });
        }
        self.want(env, id, card, revision);
    }

    /// Shows `card` as a new message of the same row.
    pub(super) fn resend(&mut self, env: &mut Env, id: DeliveryId, card: Card) {
        let (form, now) = (env.next_id(), env.now);
        let row = self.row(id);
        (row.message, row.stream, row.tried_at, row.form, row.since) =
            (None, None, None, form, now);
        let card = super::fallback::redacted(env, card, row.redaction);
        self.store(env, id, Parcel { letter: Some(Letter::Card(card)), ending: None });
        self.queue(id);
    }

    /// Where the card `id` is, if `message` is that card and not a forwarded copy. A tap can come
    /// before the send has returned, and then there is nothing to compare with.
    pub(crate) fn locate_card(&self, id: DeliveryId, message: &MessageId) -> Option<Address> {
        let row = self.rows.get(&id)?;
        let genuine = row.message.as_ref().map_or(row.tried_at.is_some(), |sent| sent == message);
        genuine.then(|| Address { place: row.to.place.clone(), reply_to: Some(message.clone()) })
    }

    /// Whether people can have seen the card.
    pub(crate) fn is_out(&self, id: DeliveryId) -> bool {
        self.letter(id).is_none() || self.rows.get(&id).is_some_and(|row| row.tried_at.is_some())
    }

    /// Whether the card still waits in its chat's queue.
    pub(crate) fn is_unsent(&self, id: DeliveryId) -> bool {
        self.letter(id).is_some()
    }

    pub(crate) fn buzz(&mut self, env: &mut Env, id: DeliveryId, user: &UserId) {
        let message = self.rows.get(&id).and_then(|row| row.message.clone());
        if let Some(message) = message.filter(|_| env.has_spare_calls()) {
            env.call_chat(Waiter::Buzz(id), ChatOp::Buzz(message, user.clone()));
        }
    }

    /// Ends the pauses, since whatever caused them is probably over.
    pub(crate) fn reconnected(&mut self, env: &mut Env) {
        for (chat, lane) in &self.lanes {
            if lane.offline {
                env.timers.clear(&Timer::Lane(chat.clone()));
                self.stirred.insert(chat.clone());
            }
        }
    }

    pub(crate) fn sweep(&mut self, env: &mut Env) {
        for id in self.rows.ids_where(|row| row.finished_at.is_none()) {
            if self.rows.body(&id).is_some() && self.is_overdue(env, id) && !self.is_flying(id) {
                self.give_up(env, id);
            }
        }
        let retention = &env.settings.retention;
        self.rows.evict(env.now - retention.deliveries_keep, retention.deliveries_cap);
    }

    pub(super) fn is_overdue(&self, env: &Env, id: DeliveryId) -> bool {
        let limit = env.settings.retention.deliveries_expire;
        self.rows
            .get(&id)
            .is_some_and(|row| row.alarm.is_none() && env.now.since(row.since) > limit)
    }

    pub(super) fn give_up(&mut self, env: &mut Env, id: DeliveryId) {
        let was_unsent = self.letter(id).is_some();
        self.dequeue(id);
        self.edits.remove(&id);
        self.store(env, id, Parcel::default());
        env.audit("delivery", "given_up", &id);
        env.report(Event::GaveUp);
        let row = self.row(id);
        if was_unsent && row.alarm.is_none() {
            let to = row.to.clone();
            self.alarm(env, &to, Alarm::GaveUp);
        }
    }

    /// Adds a message at the end of its chat's queue, or of `group` within it.
    pub(super) fn enqueue(
        &mut self,
        env: &mut Env,
        to: &Address,
        group: Option<DeliveryId>,
        letter: Letter,
    ) -> DeliveryId {
        let letter = match letter {
            // A topic hides which message a reply answers, so only a card's mark tells two equal
            // notices apart when one has to be looked for.
            Letter::Text(text) if to.place.topic.is_some() => {
                Letter::Card(Card::default().with(Block::Text(text.into())))
            }
            other => other,
        };
        let id = env.next_id();
        let row = new_row(env, to, group.unwrap_or(id));
        self.rows.put(id, row);
        self.rows.put_body(id, Parcel { letter: Some(letter), ending: None });
        self.queue(id);
        id
    }

    fn queue(&mut self, id: DeliveryId) {
        let row = self.rows.get(&id).expect("only stored rows are queued");
        let chat = &row.to.place.chat;
        self.alarms.extend(row.alarm.map(|alarm| (row.to.place.clone(), alarm)));
        self.lanes.entry(chat.clone()).or_default().queue.insert((row.group, id));
        self.stirred.insert(chat.clone());
    }

    pub(super) fn dequeue(&mut self, id: DeliveryId) {
        let Some(row) = self.rows.get(&id) else { return };
        if let Some(alarm) = row.alarm {
            self.alarms.remove(&(row.to.place.clone(), alarm));
        }
        if let Some(lane) = self.lanes.get_mut(&row.to.place.chat) {
            lane.queue.remove(&(row.group, id));
            self.stirred.insert(row.to.place.chat.clone());
        }
    }

    /// Replaces what the row has yet to show; with nothing left, a closed row is finished.
    pub(super) fn store(&mut self, env: &Env, id: DeliveryId, parcel: Parcel) {
        if parcel.letter.is_some() || parcel.ending.is_some() {
            return self.rows.put_body(id, parcel);
        }
        self.rows.take_body(&id);
        let row = self.row(id);
        row.finished_at = (!row.open).then_some(env.now);
    }

    pub(super) fn row(&mut self, id: DeliveryId) -> &mut Delivery {
        self.rows.edit(&id).expect("a row is evicted only once nothing waits on it")
    }

    pub(super) fn letter(&self, id: DeliveryId) -> Option<&Letter> {
        self.rows.body(&id)?.letter.as_ref()
    }

    fn is_flying(&self, id: DeliveryId) -> bool {
        let lane = self.rows.get(&id).and_then(|row| self.lanes.get(&row.to.place.chat));
        lane.is_some_and(|lane| lane.is_flying(id))
            || self.edits.get(&id).is_some_and(Edit::is_flying)
    }
}

fn new_row(env: &mut Env, to: &Address, group: DeliveryId) -> Delivery {
    Delivery {
        to: to.clone(),
        group,
        alarm: None,
        since: env.now,
        form: env.next_id(),
        tried_at: None,
        message: None,
        stream: None,
        redaction: Redaction::None,
        open: false,
        finished_at: None,
    }
}

/// Markdown is masked as source, before the writer turns its punctuation into entities.
pub(super) fn mask_card(env: &Env, card: &mut Card) {
    card.edit_texts(&mut |text, is_markdown| {
        if !is_markdown && let std::borrow::Cow::Owned(masked) = env.mask(text) {
            *text = masked;
        }
    });
}
