//! One chat's queue of new messages: one call at a time, first in, first out.

use std::collections::BTreeSet;
use std::time::Duration;

use super::outbox::Outbox;
use super::row::{Letter, Parcel, Stream};
use super::unpack::Unpacking;
use crate::machine::{ChatOp, DeliveryId, Env, Fault, Returned, Timer, Value, Waiter};
use crate::ports::{ChatError, Content, Outgoing};
use crate::{ChatId, MessageId, SendKey};

/// Feishu remembers a `uuid` for an hour. The margin is for slow calls and clocks.
const UUID_TRUSTED: Duration = Duration::from_secs(50 * 60);
/// Allows for our clock running ahead of Feishu's.
const CLOCK_SKEW: Duration = Duration::from_secs(5 * 60);
/// A missing permission takes a person to fix, so it is not worth asking often.
const MISCONFIGURED_PAUSE: Duration = Duration::from_secs(300);
/// After so many rounds of unanswered attempts the fault may lie in that one message.
const ROUNDS_BEFORE_OVERTAKING: u32 = 10;

#[derive(Default)]
pub(super) struct Lane {
    /// By group, then by row.
    pub(super) queue: BTreeSet<(DeliveryId, DeliveryId)>,
    /// Whether it is pausing because there was no network.
    pub(super) offline: bool,
    flying: Option<(DeliveryId, Errand)>,
    failures: u32,
    /// A group that later messages may overtake, until one of them fails too.
    stuck: Option<DeliveryId>,
}

impl Lane {
    pub(super) fn is_flying(&self, id: DeliveryId) -> bool {
        self.flying.as_ref().is_some_and(|(flying, _)| *flying == id)
    }
}

pub(super) enum Errand {
    /// `doubted`: an earlier attempt may have been applied.
    Send {
        doubted: bool,
    },
    /// `refusal`: what Feishu said to the latest attempt, to act on if no earlier one arrived.
    Find {
        refusal: Option<ChatError>,
    },
    OpenStream,
    Unpack(Unpacking),
}

/// How long to wait after `error`, or `None` if trying again cannot help.
pub(super) fn pause_after(env: &Env, error: &ChatError, failures: u32) -> Option<Duration> {
    match error {
        ChatError::Offline | ChatError::Ambiguous | ChatError::AllowanceSpent => {
            Some(env.backoff(failures))
        }
        ChatError::Busy(wait) => {
            Some(env.backoff(failures).max(wait.unwrap_or_default().min(MISCONFIGURED_PAUSE)))
        }
        ChatError::Misconfigured(_) => Some(MISCONFIGURED_PAUSE),
        ChatError::CardRejected(_)
        | ChatError::ContentBlocked(_)
        | ChatError::TargetGone(_)
        | ChatError::StreamClosed
        | ChatError::TooLarge
        | ChatError::Permanent(_) => None,
    }
}

impl Outbox {
    pub(crate) fn lane_due(&mut self, chat: ChatId) {
        self.stirred.insert(chat);
    }

    pub(super) fn pump_lane(&mut self, env: &mut Env, chat: &ChatId) {
        let timer = Timer::Lane(chat.clone());
        let Some(lane) = self.lanes.get(chat).filter(|lane| lane.flying.is_none()) else { return };
        let overtaking = lane.queue.iter().find(|(group, _)| Some(*group) != lane.stuck);
        let Some(&(_, id)) = overtaking.or(lane.queue.first()) else {
            self.lanes.remove(chat);
            return env.timers.clear(&timer);
        };
        if env.timers.get(&timer).is_some() {
            return;
        }
        if self.is_overdue(env, id) {
            return self.give_up(env, id);
        }
        if let Some(until) = env.paused_until() {
            return env.timers.set(timer, until);
        }
        let errand = self.begin(env, id, Waiter::Lane(chat.clone()));
        self.fly(chat, id, errand);
    }

    pub(super) fn fly(&mut self, chat: &ChatId, id: DeliveryId, errand: Errand) {
        self.lanes.entry(chat.clone()).or_default().flying = Some((id, errand));
    }

    fn begin(&mut self, env: &mut Env, id: DeliveryId, waiter: Waiter) -> Errand {
        let row = self.rows.get(&id).expect("queued rows are stored");
        let letter = self.letter(id).expect("queued rows have a letter");
        if let (Letter::Card(card), None) = (letter, &row.stream)
            && card.streaming
        {
            env.call_chat(waiter, ChatOp::OpenStream(card.to_json(&env.key, id, None)));
            return Errand::OpenStream;
        }
        let Some(outgoing) = self.outgoing(env, id) else {
            return Errand::Unpack(super::unpack::begin(env, letter, waiter));
        };
        match row.tried_at {
            Some(tried_at) if env.now.since(tried_at) > UUID_TRUSTED => {
                env.call_chat(waiter, ChatOp::Find(outgoing, tried_at - CLOCK_SKEW));
                Errand::Find { refusal: None }
            }
            tried_at => {
                if tried_at.is_none() {
                    self.row(id).tried_at = Some(env.now);
                }
                env.call_chat(waiter, ChatOp::Send(outgoing));
                Errand::Send { doubted: tried_at.is_some() }
            }
        }
    }

    /// `None` for a letter that has to be unpacked first.
    fn outgoing(&self, env: &Env, id: DeliveryId) -> Option<Outgoing> {
        let row = self.rows.get(&id)?;
        let key = SendKey::from(env.key.hex("send", &row.form.to_string(), 32));
        let content = match (self.letter(id)?, &row.stream) {
            (Letter::Card(_), Some(stream)) => Content::Stream(stream.id.clone()),
            (Letter::Card(card), None) => {
                Content::Card(card.to_json(&env.key, id, Some(&key.mark())))
            }
            (Letter::Text(text), _) => Content::Text(text.clone()),
            (Letter::Media(kind, key), _) => Content::Media(*kind, key.clone()),
            (Letter::Draft(_) | Letter::Document { .. } | Letter::File { .. }, _) => return None,
        };
        Some(Outgoing {
            key,
            place: row.to.place.clone(),
            reply_to: row.to.reply_to.clone(),
            content,
        })
    }

    pub(crate) fn lane_replied(&mut self, env: &mut Env, chat: ChatId, returned: Returned) {
        let Some((id, errand)) = self.lanes.get_mut(&chat).and_then(|lane| lane.flying.take())
        else {
            return;
        };
        self.stirred.insert(chat.clone());
        match (errand, returned) {
            (_, Ok(Value::Sent(message) | Value::Found(Some(message)))) => {
                self.sent(env, &chat, id, message)
            }
            (errand, Err(Fault::Chat(error))) => self.failed(env, &chat, id, errand, &error),
            (Errand::Find { refusal }, _) => self.not_found(env, id, refusal),
            (Errand::Unpack(unpacking), returned) => {
                self.unpacked(env, &chat, id, unpacking, returned)
            }
            (Errand::OpenStream, Ok(Value::Stream(stream))) => {
                self.row(id).stream = Some(Stream { id: stream, sequence: 0, closed: false });
            }
            (Errand::OpenStream | Errand::Send { .. }, _) => {
                unreachable!("each call has one kind of reply")
            }
        }
    }

    fn sent(&mut self, env: &mut Env, chat: &ChatId, id: DeliveryId, message: MessageId) {
        self.dequeue(id);
        if let Some(lane) = self.lanes.get_mut(chat).filter(|lane| lane.stuck.is_none()) {
            lane.failures = 0;
        }
        env.audit("delivery", "sent", &message);
        let Parcel { letter, ending } = self.rows.take_body(&id).unwrap_or_default();
        let row = self.row(id);
        row.tried_at = None;
        if let Some(Letter::Card(card)) = letter {
            row.message = Some(message);
            self.store(env, id, Parcel { letter: None, ending });
            return self.first_shown(env, id, card);
        }
        // Text cannot be updated, so a final state that was waiting needs a message of its own.
        self.edits.remove(&id);
        match ending {
            Some(card) => self.resend(env, id, card),
            None => self.store(env, id, Parcel::default()),
        }
    }

    fn not_found(&mut self, env: &mut Env, id: DeliveryId, refusal: Option<ChatError>) {
        self.row(id).tried_at = None;
        if let Some(refusal) = refusal {
            self.fall_back(env, id, &refusal);
        }
    }

    fn failed(
        &mut self,
        env: &mut Env,
        chat: &ChatId,
        id: DeliveryId,
        errand: Errand,
        error: &ChatError,
    ) {
        if matches!(errand, Errand::Send { doubted: false }) && *error != ChatError::Ambiguous {
            self.row(id).tried_at = None;
        }
        // Only the message itself is worth waiting for a permission; the rest can do without.
        let optional =
            !matches!(errand, Errand::Send { .. }) && matches!(error, ChatError::Misconfigured(_));
        if !optional && self.pause_lane(env, chat, id, error) {
            return;
        }
        match errand {
            Errand::Send { doubted: false } => self.fall_back(env, id, error),
            // Another form has another `uuid`, so first make sure that this one never arrived.
            Errand::Send { doubted: true } => {
                let since = self.row(id).tried_at.unwrap_or_default() - CLOCK_SKEW;
                let outgoing = self.outgoing(env, id).expect("it was just sent");
                env.call_chat(Waiter::Lane(chat.clone()), ChatOp::Find(outgoing, since));
                self.fly(chat, id, Errand::Find { refusal: Some(error.clone()) });
            }
            // The chat cannot be read, and a message shown twice beats one never shown.
            Errand::Find { refusal } => self.not_found(env, id, refusal),
            Errand::OpenStream => {
                if let Some(Parcel { letter: Some(Letter::Card(card)), .. }) =
                    self.rows.edit_body(&id)
                {
                    card.streaming = false;
                }
            }
            Errand::Unpack(unpacking) => {
                self.unpacked(env, chat, id, unpacking, Err(Fault::Chat(error.clone())))
            }
        }
    }

    fn pause_lane(
        &mut self,
        env: &mut Env,
        chat: &ChatId,
        id: DeliveryId,
        error: &ChatError,
    ) -> bool {
        let group = self.rows.get(&id).map(|row| row.group);
        let lane = self.lanes.entry(chat.clone()).or_default();
        let Some(pause) = pause_after(env, error, lane.failures + 1) else { return false };
        lane.failures += 1;
        lane.offline = *error == ChatError::Offline;
        let rounds = lane.failures / env.settings.delivery.attempts;
        let at_head = lane.queue.first().is_some_and(|(_, head)| *head == id);
        lane.stuck = group.filter(|_| {
            at_head && *error == ChatError::Ambiguous && rounds >= ROUNDS_BEFORE_OVERTAKING
        });
        env.after(pause, Timer::Lane(chat.clone()));
        true
    }
}
