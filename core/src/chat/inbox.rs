//! Admission, and one queue for each chat. A message's row is keyed by its id and outlives every
//! redelivery, so it takes effect once.

use std::collections::{BTreeMap, BTreeSet};

use super::catch_up::CatchUp;
use super::menu::Menu;
use super::order::{Asked, Job, text_of};
use super::row::{Inbound, Known, Open, Order, Stage};
use crate::command::{self, Command, Parsed};
use crate::delivery::{Address, Alarm, Cx};
use crate::machine::{DeliveryId, Env, Event, Returned, Table, UnreadableRow};
use crate::ports::{ChatLink, Incoming, Place, Row, Write};
use crate::task::Tasks;
use crate::{MessageId, Timestamp, UserId};

/// Feishu's ids are about 35 bytes. A much longer one would not fit a row.
const ID_LIMIT_BYTES: usize = 100;
/// Marks the rows of taps, which no one redelivers.
const TAP_PREFIX: &str = "tap:";

/// When a held message was written, its turn of arrival, and its id.
type Late = (Timestamp, u64, MessageId);

#[derive(Default)]
pub(super) struct Lane {
    queue: BTreeMap<u64, MessageId>,
    /// What the head of the queue is waiting for.
    job: Option<(MessageId, Job)>,
}

#[derive(Default)]
pub(crate) struct Chats {
    pub(crate) tasks: Tasks,
    pub(crate) link: Option<ChatLink>,
    pub(super) rows: Table<Inbound>,
    pub(super) places: Table<Known>,
    pub(super) menus: BTreeMap<DeliveryId, Menu>,
    pub(super) catching_up: BTreeMap<Place, CatchUp>,
    /// Each person's late messages, in the order written.
    pub(super) held: BTreeMap<(Place, UserId), BTreeSet<Late>>,
    /// The places whose next order waits for an agent that is on its way.
    pub(super) early: BTreeSet<Place>,
    lanes: BTreeMap<Place, Lane>,
    stirred: BTreeSet<Place>,
}

/// The rows by which a bridge will know that these messages have had their effect.
pub(crate) fn mark_finished(now: Timestamp, messages: Vec<MessageId>) -> Vec<Write> {
    let (mut rows, mut writes) = (Table::default(), Vec::new());
    for id in messages.into_iter().filter(|id| id.as_str().len() <= ID_LIMIT_BYTES) {
        rows.put(id, Inbound::Done(now));
    }
    rows.flush(&mut writes);
    writes
}

impl Chats {
    pub(crate) fn load(&mut self, row: &Row) -> Result<bool, UnreadableRow> {
        Ok(self.rows.load(row)? || self.places.load(row)? || self.tasks.load(row)?)
    }

    pub(crate) fn recover(&mut self, cx: &mut Cx) {
        self.tasks.recover(cx, &self.barred_groups(&cx.env));
        for id in self.rows.ids_where(|row| matches!(row, Inbound::Open(_))) {
            let Some(open) = self.open(&id).cloned() else { continue };
            match open.stage {
                _ if !self.may_write(&cx.env, &open.sender, &open.to.place) => self.finish(&id),
                Stage::Queued => self.enqueue(id, &open),
                Stage::Held(_) => self.hold(&mut cx.env, &id),
                Stage::Acting => {
                    cx.say(&open.to, cx.env.words.outcome_unknown());
                    self.finish(&id);
                }
            }
        }
    }

    pub(crate) fn finish_step(&mut self, cx: &mut Cx) {
        self.stirred.extend(self.early.iter().cloned());
        while let Some(place) = self.stirred.pop_first() {
            self.pump(cx, &place);
        }
        self.evict(&mut cx.env, Timestamp::default());
        self.rows.flush(&mut cx.env.step.writes);
        self.places.flush(&mut cx.env.step.writes);
        self.tasks.finish_step(cx);
    }

    pub(crate) fn sweep(&mut self, cx: &mut Cx, starting: bool) {
        self.expire_held(cx);
        let horizon = cx.env.now - cx.env.settings.retention.inbound_keep;
        self.evict(&mut cx.env, horizon);
        self.tasks.sweep(cx, starting);
    }

    fn evict(&mut self, env: &mut Env, horizon: Timestamp) {
        if let Some((_, Inbound::Done(sent_at))) =
            self.rows.evict(horizon, env.settings.retention.inbound_cap).last()
        {
            env.forget_until(*sent_at);
        }
        self.places.evict(horizon, super::catch_up::PLACES_CAP);
    }

    /// Whether `user` is heard in a place that has been heard from before.
    pub(super) fn may_write(&self, env: &Env, user: &UserId, place: &Place) -> bool {
        let in_group = self.places.get(&place.chat.to_string()).is_some_and(|known| known.in_group);
        let access = &env.settings.access;
        access.users.contains(user) && (!in_group || access.groups.contains(&place.chat))
    }

    pub(crate) fn admit(&mut self, cx: &mut Cx, message: Incoming) {
        let Incoming { id, place, in_group, sender, sent_at, mentions_bot, quotes, pieces } =
            message;
        let (env, in_group) = (&mut cx.env, in_group.unwrap_or(true));
        let topic = place.topic.as_ref().map_or("", |topic| topic.as_str());
        let absurd =
            [id.as_str(), place.chat.as_str(), topic].iter().any(|id| id.len() > ID_LIMIT_BYTES);
        if (in_group && !mentions_bot) || absurd || self.rows.get(&id).is_some() {
            return;
        }
        if !env.settings.access.users.contains(&sender) {
            return env.report(Event::Stranger(sender));
        }
        if in_group && !env.settings.access.groups.contains(&place.chat) {
            return env.report(Event::UnlistedGroup(place.chat));
        }
        self.heard_from(env, &place, in_group, sent_at);
        let to = Address { place, reply_to: Some(id.clone()) };
        // It may be a redelivery of a message that ran, so only its sender can say.
        let fresh_at = if env.may_have_forgotten(sent_at) { Timestamp::default() } else { sent_at };
        let is_stop = !env.is_stale(fresh_at)
            && matches!(command::parse(&text_of(&pieces)), Parsed::Command(Command::Stop));
        let outcome = if let Some(reply) =
            is_stop.then(|| self.tasks.stop_in(cx, &to.place, &sender, sent_at)).flatten()
        {
            cx.say(&to, reply);
            self.rows.put(id.clone(), Inbound::Done(sent_at));
            "accepted"
        } else if self.is_full(cx) {
            cx.outbox.alarm(&mut cx.env, &to, Alarm::Full);
            self.rows.put(id.clone(), Inbound::Done(sent_at));
            "refused"
        } else {
            let (turn, received_at) = (cx.env.next_id(), cx.env.now);
            let open = Open {
                turn,
                to,
                sender: sender.clone(),
                sent_at,
                fresh_at,
                received_at,
                stage: Stage::Queued,
            };
            self.store(id.clone(), open, Order::Message { quotes, pieces });
            "accepted"
        };
        cx.env.audit_by("message", outcome, &id, &sender);
    }

    pub(super) fn is_full(&self, cx: &Cx) -> bool {
        self.rows.unfinished() >= cx.env.settings.retention.inbound_cap
            || cx.outbox.is_full(&cx.env)
    }

    /// Queues what a tap asks for, as durably as a message.
    pub(super) fn order(&mut self, env: &mut Env, to: Address, sender: UserId, order: Order) {
        let (turn, now) = (env.next_id(), env.now);
        let open = Open {
            turn,
            to,
            sender,
            sent_at: now,
            fresh_at: now,
            received_at: now,
            stage: Stage::Queued,
        };
        self.store(format!("{TAP_PREFIX}{turn}").into(), open, order);
    }

    fn store(&mut self, id: MessageId, open: Open, order: Order) {
        self.enqueue(id.clone(), &open);
        self.rows.put(id.clone(), Inbound::Open(Box::new(open)));
        self.rows.put_body(id, order);
    }

    pub(super) fn enqueue(&mut self, id: MessageId, open: &Open) {
        self.lanes.entry(open.to.place.clone()).or_default().queue.insert(open.turn, id);
        self.stirred.insert(open.to.place.clone());
    }

    pub(crate) fn recalled(&mut self, cx: &mut Cx, id: MessageId) {
        match self.rows.get(&id) {
            Some(Inbound::Done(_)) => self.tasks.recalled(cx, &id),
            Some(Inbound::Open(open)) if matches!(open.stage, Stage::Held(_)) => {
                self.drop_held(cx, &id)
            }
            Some(Inbound::Open(open)) if self.has_begun(&open.to.place, &id) => {}
            Some(Inbound::Open(_)) => self.finish(&id),
            // The recall overtook its message, which must not run when it comes.
            None if id.as_str().len() <= ID_LIMIT_BYTES => {
                self.rows.put(id, Inbound::Done(cx.env.now))
            }
            None => {}
        }
    }

    pub(super) fn has_begun(&self, place: &Place, id: &MessageId) -> bool {
        let job = self.lanes.get(place).and_then(|lane| lane.job.as_ref());
        job.is_some_and(|(begun, _)| begun == id)
    }

    pub(super) fn open(&self, id: &MessageId) -> Option<&Open> {
        match self.rows.get(id)? {
            Inbound::Open(open) => Some(open),
            Inbound::Done(_) => None,
        }
    }

    pub(super) fn edit_open(&mut self, id: &MessageId) -> Option<&mut Open> {
        match self.rows.edit(id)? {
            Inbound::Open(open) => Some(open),
            Inbound::Done(_) => None,
        }
    }

    pub(super) fn finish(&mut self, id: &MessageId) {
        let Some(sent_at) = self.open(id).map(|open| open.sent_at) else { return };
        if id.as_str().starts_with(TAP_PREFIX) {
            self.rows.remove(id);
        } else {
            self.rows.put(id.clone(), Inbound::Done(sent_at));
        }
    }

    fn pump(&mut self, cx: &mut Cx, place: &Place) {
        while let Some(lane) = self.lanes.get(place).filter(|lane| lane.job.is_none()) {
            let Some(id) = lane.queue.values().next().cloned() else {
                return drop(self.lanes.remove(place));
            };
            if self.holds_back(&mut cx.env, place, &id) {
                return;
            }
            self.lanes.entry(place.clone()).or_default().queue.pop_first();
            let (Some(open), Some(order)) = (self.open(&id), self.rows.body(&id)) else { continue };
            let asked = Asked::new(&id, open);
            if !cx.env.is_stale(open.fresh_at) {
                let job = self.begin(cx, &asked, order.clone());
                self.wait_or_finish(&asked, job);
            } else if id.as_str().starts_with(TAP_PREFIX) {
                cx.say(&asked.to, cx.env.words.tap_forgotten());
                self.finish(&id);
            } else {
                self.hold(&mut cx.env, &id);
            }
        }
    }

    fn wait_or_finish(&mut self, asked: &Asked, job: Option<Job>) {
        match job {
            Some(job) => {
                self.lanes.entry(asked.to.place.clone()).or_default().job =
                    Some((asked.id.clone(), job))
            }
            None => self.finish(&asked.id),
        }
    }

    pub(crate) fn order_replied(&mut self, cx: &mut Cx, place: Place, returned: Returned) {
        let Some((id, job)) = self.lanes.get_mut(&place).and_then(|lane| lane.job.take()) else {
            return;
        };
        self.stirred.insert(place);
        if let Some(asked) = self.open(&id).map(|open| Asked::new(&id, open)) {
            // Its sender may have been removed meanwhile. A listing still has to collect its replies.
            let goes_on = self.may_write(&cx.env, &asked.sender, &asked.to.place);
            let job = match job {
                job if goes_on => self.resume(cx, &asked, job, returned),
                Job::Listing(listing) => listing.without_one_reply().map(Job::Listing),
                _ => None,
            };
            self.wait_or_finish(&asked, job);
        }
    }
}
