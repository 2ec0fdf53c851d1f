//! What every concern is handed: the time, the settings, and the step being built.

use std::borrow::Cow;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::call::Op;
use super::timers::Timers;
use super::{
    AgentOp, Call, ChatOp, Effect, Event, FileOp, Record, Step, Table, Tag, Timer, UnreadableRow,
    Waiter,
};
use crate::mask::Masker;
use crate::ports::{AuditRecord, ChatError, Row, Write};
use crate::wording::Words;
use crate::{AgentName, Blob, Body, InstallKey, Settings, Timestamp, UserId};

/// How long to wait before asking Feishu whether a spent allowance has returned.
const SPENT_PAUSE: Duration = Duration::from_secs(3600);

/// The one row of counters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Counters {
    last_id: u64,
    /// Months since year 0, in Feishu's time zone.
    month: i32,
    calls: u64,
    /// When the newest message that has been evicted was written.
    forgotten_until: Timestamp,
}

impl Record for Counters {
    type Id = u64;
    type Body = ();
    const PREFIX: &'static str = "counters/";

    fn finished_at(&self) -> Option<Timestamp> {
        None
    }
}

pub(crate) struct Env {
    pub(crate) now: Timestamp,
    pub(crate) settings: Settings,
    pub(crate) words: Words,
    pub(crate) key: InstallKey,
    pub(crate) timers: Timers,
    pub(crate) step: Step,
    /// The latest failure of a call to the chat service, until one succeeds.
    pub(crate) chat_error: Option<ChatError>,
    masker: Masker,
    counters: Table<Counters>,
    spent_at: Option<Timestamp>,
}

impl Env {
    pub(crate) fn new(now: Timestamp, settings: Settings, key: InstallKey) -> Self {
        let masker = settings
            .secrets
            .iter()
            .fold(Masker::new(key.clone()), |masker, secret| masker.with_literal(secret));
        Self {
            now,
            words: Words::new(settings.language),
            settings,
            key,
            timers: Timers::default(),
            step: Step::default(),
            chat_error: None,
            masker,
            counters: Table::default(),
            spent_at: None,
        }
    }

    pub(crate) fn load(&mut self, row: &Row) -> Result<bool, UnreadableRow> {
        self.counters.load(row)
    }

    /// The highest id that a loaded row may have, since the next one must be new.
    pub(crate) fn last_id(&self) -> Result<u64, UnreadableRow> {
        self.counters.require(|_, counters| counters.last_id.max(counters.calls) < u64::MAX / 2)?;
        Ok(self.counters.get(&0).map_or(0, |counters| counters.last_id))
    }

    pub(crate) fn set_clock(&mut self, now: Timestamp) {
        if now < self.now {
            let by = self.now.since(now);
            self.timers.rewind(by);
            self.spent_at = self.spent_at.map(|at| at - by);
        }
        self.now = now;
    }

    pub(crate) fn finish_step(&mut self) -> Step {
        self.counters.flush(&mut self.step.writes);
        std::mem::take(&mut self.step)
    }

    pub(crate) fn after(&mut self, wait: Duration, timer: Timer) {
        self.timers.set(timer, self.now + wait);
    }

    pub(crate) fn is_stale(&self, written_at: Timestamp) -> bool {
        self.now.since(written_at) > self.settings.delivery.freshness
    }

    /// The pause after `failures` in a row: doubling with jitter, then a rest, then again.
    pub(crate) fn backoff(&self, failures: u32) -> Duration {
        let delivery = &self.settings.delivery;
        let Some(doublings) = (failures % delivery.attempts).checked_sub(1) else {
            return delivery.rest;
        };
        let pause = delivery.retry_after.saturating_mul(1 << doublings.min(10));
        let [jitter, ..] =
            self.key.digest("jitter", &format!("{}/{failures}", self.now.as_millis()));
        pause.saturating_add(pause / 1024 * u32::from(jitter)).max(Duration::from_millis(1))
    }

    fn counters(&mut self) -> &mut Counters {
        if self.counters.get(&0).is_none() {
            self.counters.put(0, Counters::default());
        }
        self.counters.edit(&0).expect("the row was just made")
    }

    pub(crate) fn next_id<T: From<u64>>(&mut self) -> T {
        let counters = self.counters();
        counters.last_id += 1;
        counters.last_id.into()
    }

    pub(crate) fn forget_until(&mut self, written_at: Timestamp) {
        let written_at = written_at.min(self.now);
        if !self.may_have_forgotten(written_at) {
            self.counters().forgotten_until = written_at;
        }
    }

    /// Whether a message written then could have run and been evicted since.
    pub(crate) fn may_have_forgotten(&self, written_at: Timestamp) -> bool {
        self.counters.get(&0).is_some_and(|counters| written_at <= counters.forgotten_until)
    }

    pub(crate) fn tag(&self, id: &str) -> Tag {
        let [a, b, c, d, e, f, g, h, ..] = self.key.digest("tag", id);
        Tag(u64::from_be_bytes([a, b, c, d, e, f, g, h]))
    }

    pub(crate) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.masker.mask(text)
    }

    pub(crate) fn mask_file(&self, bytes: &Blob) -> Option<Blob> {
        self.masker.mask_file(bytes)
    }

    /// One masked line of at most `chars` characters. Masking comes first, since half a secret
    /// would no longer be recognised.
    pub(crate) fn excerpt(&self, text: &str, chars: usize) -> String {
        let head: String = text.trim_start().chars().take(chars + 4096).collect();
        let line = self.mask(&head).split_whitespace().collect::<Vec<_>>().join(" ");
        if line.chars().count() <= chars {
            return line;
        }
        line.chars().take(chars.saturating_sub(1)).chain(['…']).collect()
    }

    pub(crate) fn report(&mut self, event: Event) {
        self.step.effects.push(Effect::Report(event));
    }

    pub(crate) fn audit(
        &mut self,
        operation: &str,
        outcome: &str,
        subject: &dyn Display,
    ) -> &mut AuditRecord {
        let record = AuditRecord {
            at: self.now,
            operation: operation.to_owned(),
            outcome: outcome.to_owned(),
            subject: self.key.hex("audit", &subject.to_string(), 12),
            actor: None,
            count: None,
        };
        self.step.writes.push(Write::Audit(record));
        let Some(Write::Audit(record)) = self.step.writes.last_mut() else {
            unreachable!("it was just pushed")
        };
        record
    }

    pub(crate) fn audit_by(
        &mut self,
        operation: &str,
        outcome: &str,
        subject: &dyn Display,
        actor: &UserId,
    ) {
        let actor = self.key.hex("audit", actor.as_str(), 12);
        self.audit(operation, outcome, subject).actor = Some(actor);
    }

    pub(crate) fn call(&mut self, waiter: Waiter, op: Op) {
        self.step.effects.push(Effect::Call(Call { waiter, op }));
    }

    pub(crate) fn call_agent(&mut self, waiter: Waiter, agent: &AgentName, op: AgentOp) {
        self.call(waiter, Op::Agent(agent.clone(), op));
    }

    pub(crate) fn call_files(&mut self, waiter: Waiter, workspace: &Path, op: FileOp) {
        self.call(waiter, Op::File(workspace.to_owned(), op));
    }

    pub(crate) fn call_locate(&mut self, waiter: Waiter, typed: Body) {
        self.call(waiter, Op::Locate(typed, self.settings.access.roots.clone()));
    }

    /// Every call to the chat service goes through here, so that each is counted.
    pub(crate) fn call_chat(&mut self, waiter: Waiter, op: ChatOp) {
        let (month, had_spare) = (self.month(), !self.in_reserve());
        let calls = self.calls_this_month() + 1;
        let counters = self.counters();
        (counters.month, counters.calls) = (month, calls);
        if had_spare && self.in_reserve() {
            self.report(Event::ReserveReached);
        }
        self.call(waiter, Op::Chat(op));
    }

    pub(crate) fn chat_failed(&mut self, error: &ChatError) {
        if *error == ChatError::Offline {
            let counters = self.counters();
            counters.calls = counters.calls.saturating_sub(1);
        } else if *error == ChatError::AllowanceSpent {
            self.spent_at = Some(self.now);
        }
        if self.chat_error.replace(error.clone()).as_ref() != Some(error) {
            self.report(Event::ChatFailed(error.clone()));
        }
    }

    fn month(&self) -> i32 {
        let millis = i64::try_from(self.now.as_millis()).unwrap_or(i64::MAX);
        let moment = jiff::Timestamp::from_millisecond(millis).unwrap_or(jiff::Timestamp::MAX);
        let date = jiff::tz::offset(8).to_datetime(moment);
        i32::from(date.year()) * 12 + i32::from(date.month())
    }

    pub(crate) fn calls_this_month(&self) -> u64 {
        self.counters
            .get(&0)
            .filter(|counters| counters.month == self.month())
            .map_or(0, |counters| counters.calls)
    }

    fn in_reserve(&self) -> bool {
        self.calls_this_month() >= reserve_from(self.settings.delivery.monthly_calls)
    }

    /// Until when no call should be made, because Feishu said that the allowance is spent.
    pub(crate) fn paused_until(&self) -> Option<Timestamp> {
        self.spent_at.map(|at| at + SPENT_PAUSE).filter(|until| *until > self.now)
    }

    /// Whether calls may be spent on what is merely nice to have.
    pub(crate) fn has_spare_calls(&self) -> bool {
        !self.in_reserve() && self.paused_until().is_none()
    }
}

/// From how many calls on the rest of the month's are kept for what matters.
pub(crate) fn reserve_from(monthly_calls: u64) -> u64 {
    monthly_calls / 10 * 9
}
