//! One tool's last five minutes, against the hour before.

use std::collections::VecDeque;
use std::iter::Sum;

use crate::Timestamp;
use crate::guard::{Ending, Entry};

const RECENT_MINUTES: u64 = 5;
const EARLIER_MINUTES: u64 = 60;
/// How many times the usual is a jump.
const JUMP: u64 = 3;
/// A share this large is a jump from anything below half of it.
const NEARLY_ALL_PERCENT: u64 = 90;
const LEAST_PERCENT: u64 = 20;
const LEAST_FAILURES: u64 = 5;
const LEAST_REFUSALS: u64 = 10;
const LEAST_MASKED: u64 = 50;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub(super) calls: u64,
    pub(super) failed: u64,
    pub(super) refused: u64,
    pub(super) masked: u64,
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, it| Self {
            calls: sum.calls + it.calls,
            failed: sum.failed + it.failed,
            refused: sum.refused + it.refused,
            masked: sum.masked + it.masked,
        })
    }
}

impl Counts {
    pub(super) fn of(entry: &Entry, ending: Ending) -> Self {
        Self {
            calls: 1,
            failed: (ending == Ending::Failed).into(),
            refused: (ending == Ending::Refused).into(),
            masked: entry.masked.values().copied().map(u64::from).sum(),
        }
    }
}

/// Only the minutes that had calls, oldest first.
#[derive(Debug, Default)]
pub(super) struct Trend(VecDeque<(u64, Counts)>);

pub(super) struct Comparison {
    pub(super) recent: Counts,
    earlier: Counts,
    earlier_minutes: u64,
}

impl Trend {
    pub(super) fn add(&mut self, now: Timestamp, counts: Counts) {
        let minute = now.as_millis() / 60_000;
        match self.0.back_mut() {
            Some((last, sum)) if *last >= minute => *sum = [*sum, counts].into_iter().sum(),
            _ => {
                self.0.retain(|(at, _)| at + RECENT_MINUTES + EARLIER_MINUTES > minute);
                self.0.push_back((minute, counts));
            }
        }
    }

    /// As of the last call.
    pub(super) fn compare(&self) -> Comparison {
        let minute = |end: Option<&(u64, Counts)>| end.map_or(0, |(minute, _)| *minute);
        let border = (minute(self.0.back()) + 1).saturating_sub(RECENT_MINUTES);
        let sum = |recent: bool| {
            self.0.iter().filter(|(at, _)| (*at >= border) == recent).map(|(_, it)| *it).sum()
        };
        let earlier_minutes = border.saturating_sub(minute(self.0.front()));
        Comparison { recent: sum(true), earlier: sum(false), earlier_minutes }
    }
}

impl Comparison {
    fn has_jumped(&self, least: u64, part: fn(&Counts) -> u64) -> bool {
        let percent = |counts| part(counts) * 100 / counts.calls.max(1);
        let (now, usual) = (percent(&self.recent), percent(&self.earlier));
        let is_unusual = now >= usual * JUMP || (now >= NEARLY_ALL_PERCENT && now >= usual * 2);
        part(&self.recent) >= least && now >= LEAST_PERCENT && is_unusual
    }

    pub(super) fn failures_jumped(&self) -> bool {
        self.has_jumped(LEAST_FAILURES, |counts| counts.failed)
    }

    pub(super) fn refusals_jumped(&self) -> bool {
        self.has_jumped(LEAST_REFUSALS, |counts| counts.refused)
    }

    /// With no past to go by, one hit a call is taken for usual.
    pub(super) fn masking_burst(&self) -> bool {
        let usual = match self.earlier_minutes {
            0 => self.recent.calls,
            minutes => self.earlier.masked * RECENT_MINUTES / minutes,
        };
        self.recent.masked >= LEAST_MASKED.max(usual * JUMP)
    }
}
