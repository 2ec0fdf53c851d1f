//! Deadlines. Each concern names its own, and setting one again moves it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{DeliveryId, RequestNo, SessionNo, TaskId};
use crate::ports::Place;
use crate::{AgentName, ChatId, Timestamp, UserId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// A chat's queue of sends may go on.
    Lane(ChatId),
    /// A card may be updated again.
    Edit(DeliveryId),
    /// A task's card is due to show its progress.
    Refresh(TaskId),
    /// Whatever the task's stage waits for is overdue.
    Task(TaskId),
    /// A failed download may be tried again.
    Prepare(TaskId),
    /// A session's last failed call may be tried again.
    Session(SessionNo),
    /// An agent has been away long enough to say so.
    Outage(AgentName),
    Buzz(RequestNo),
    Respond(RequestNo),
    Expire(RequestNo),
    /// No more late messages are expected from this person.
    Held(Place, UserId),
    CatchUp(Place),
    /// The tasks that wait in a place have waited long enough to hear of recalls.
    Recalls(Place),
    /// The next order here has waited long enough for its agent.
    Early(Place),
    Menu(DeliveryId),
    Sweep,
}

#[derive(Debug, Default)]
pub(crate) struct Timers {
    due_at: BTreeMap<Timer, Timestamp>,
    in_order: BTreeSet<(Timestamp, Timer)>,
}

impl Timers {
    pub(crate) fn set(&mut self, timer: Timer, at: Timestamp) {
        self.clear(&timer);
        self.due_at.insert(timer.clone(), at);
        self.in_order.insert((at, timer));
    }

    pub(crate) fn clear(&mut self, timer: &Timer) {
        if let Some((timer, at)) = self.due_at.remove_entry(timer) {
            self.in_order.remove(&(at, timer));
        }
    }

    pub(crate) fn get(&self, timer: &Timer) -> Option<Timestamp> {
        self.due_at.get(timer).copied()
    }

    pub(crate) fn next(&self) -> Option<Timestamp> {
        self.in_order.first().map(|(at, _)| *at)
    }

    pub(crate) fn take_due(&mut self, now: Timestamp) -> Option<Timer> {
        let timer = self.in_order.first().filter(|(at, _)| *at <= now)?.1.clone();
        self.clear(&timer);
        Some(timer)
    }

    /// Keeps every wait as long as it was when the clock is set back.
    pub(super) fn rewind(&mut self, by: Duration) {
        for (at, timer) in std::mem::take(&mut self.in_order) {
            self.set(timer, at - by);
        }
    }
}
