//! How much one agent has used one tool. Only what is admitted is charged, so a caller that keeps
//! retrying is not locked out by its own refusals.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::guard::manifest::Rate;
use crate::guard::{Permit, Refusal, Status};

/// So that a looping agent cannot bury an approver in cards.
const ASKS: Rate = Rate { calls: 10, per: Duration::from_secs(60) };
/// So that it cannot fill the disk with refusals either.
const RECORDED_REFUSALS: Rate = Rate { calls: 600, per: Duration::from_secs(60) };
/// How the refusal at a daily cap begins, by which alerts know it from other limits.
pub(in crate::guard) const DAILY_CAP_REACHED: &str = "This agent has used today's";
pub(in crate::guard) const DAILY_CAP: &str = "daily_cap";
pub(in crate::guard) const RATE_LIMIT: &str = "rate_limit";
const SLICES: u32 = 60;
pub(super) const QUOTA_KEPT: Duration = Duration::from_secs(25 * 3600);

/// Counts by slices of a sliding window. A slice counts until its last event has left the window,
/// so the rate is never exceeded and the record stays small.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Window(Vec<(Timestamp, u32)>);

impl Window {
    /// How long until there is room.
    fn wait(&self, now: Timestamp, rate: Rate) -> Option<Duration> {
        let mut count = 0;
        let mut recent = self.0.iter().rev().take_while(|(last, _)| now.since(*last) < rate.per);
        let (last, _) = recent.find(|(_, events)| {
            count += events;
            count >= rate.calls
        })?;
        Some((*last + rate.per).since(now))
    }

    fn charge(&mut self, now: Timestamp, rate: Rate) {
        let slice = |at: Timestamp| u128::from(at.as_millis()) / (rate.per / SLICES).as_millis();
        self.0.retain(|(last, _)| now.since(*last) < rate.per);
        match self.0.last_mut() {
            Some((last, events)) if slice(*last) >= slice(now) => {
                (*last, *events) = (now.max(*last), *events + 1)
            }
            _ => self.0.push((now, 1)),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::guard) struct Quota {
    calls: Window,
    asks: Window,
    day: String,
    calls_that_day: u32,
}

fn limited(reason: String, wait: Option<Duration>) -> Result<(), Refusal> {
    wait.map_or(Ok(()), |wait| Err(Refusal::new(Status::Limited, reason).retry_after(wait)))
}

impl Quota {
    fn today(&self, permit: &Permit) -> u32 {
        if self.day >= permit.day { self.calls_that_day } else { 0 }
    }

    /// The limit that is reached: as an error, unless shadow lets the call past it. Shadow does that
    /// for reads alone, since limits are what bounds the harm of the writes that it lets through.
    pub(in crate::guard) fn check(
        &self,
        now: Timestamp,
        permit: &Permit,
    ) -> Result<Option<&'static str>, (&'static str, Refusal)> {
        match self.room(now, permit) {
            Err((limit, _)) if permit.in_shadow && permit.tool.is_readonly() => Ok(Some(limit)),
            room => room.map(|()| None),
        }
    }

    fn room(&self, now: Timestamp, permit: &Permit) -> Result<(), (&'static str, Refusal)> {
        if let Some(cap) = permit.tool.daily_cap.filter(|cap| self.today(permit) >= *cap) {
            let reason = format!("{DAILY_CAP_REACHED} {cap} call(s) of this tool.");
            return Err((DAILY_CAP, Refusal::new(Status::Limited, reason)));
        }
        let Some(rate) = permit.tool.rate_limit else { return Ok(()) };
        let reason =
            format!("This agent may call this tool {} time(s) in {:?}.", rate.calls, rate.per);
        limited(reason, self.calls.wait(now, rate)).map_err(|refusal| (RATE_LIMIT, refusal))
    }

    /// Whether there was anything to charge.
    pub(in crate::guard) fn charge(&mut self, now: Timestamp, permit: &Permit) -> bool {
        self.calls_that_day = self.today(permit).saturating_add(1);
        self.day = permit.day.clone().max(std::mem::take(&mut self.day));
        permit.tool.rate_limit.inspect(|rate| self.calls.charge(now, *rate)).is_some()
            || permit.tool.daily_cap.is_some()
    }

    pub(super) fn ask(&mut self, now: Timestamp) -> Result<(), Refusal> {
        limited(
            "This agent has asked for too many approvals.".to_owned(),
            self.asks.wait(now, ASKS),
        )?;
        self.asks.charge(now, ASKS);
        Ok(())
    }
}

/// Bounds how many of one agent's calls that did nothing are written to the audit trail.
#[derive(Debug, Default)]
pub struct Flood {
    recorded: Window,
    unrecorded: u64,
}

impl Flood {
    /// `None` if this one should go unrecorded; else how many before it did.
    pub fn admit(&mut self, now: Timestamp) -> Option<u64> {
        if self.recorded.wait(now, RECORDED_REFUSALS).is_some() {
            self.unrecorded += 1;
            return None;
        }
        self.recorded.charge(now, RECORDED_REFUSALS);
        Some(std::mem::take(&mut self.unrecorded))
    }
}
