//! Counts and latencies of calls, added up from audit entries in memory that does not grow with
//! their number. A call counts once, by the entry that ends it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;

use super::policy::UNKNOWN_TOOL;
use super::{Entry, Event, Shift, Status};
use crate::Timestamp;

const MOST_TOOLS: usize = 1024;
const MOST_BUCKETS: usize = 400;
/// How many calls back the entries of one listing across MCP servers are known for one call.
const LISTINGS_KEPT: usize = 128;

/// How a call ended for its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// It ran and gave a result.
    Succeeded,
    /// The tool reported an error, gave no answer, or could not be used.
    Failed,
    /// The policy, a limit or an approver said no.
    Refused,
    /// It was told to come back, since a person or the same call had yet to finish.
    Waiting,
    /// It got the stored answer of an earlier call.
    Repeated,
}

impl Ending {
    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Refused => "refused",
            Self::Waiting => "waiting",
            Self::Repeated => "repeated",
        }
    }
}

impl Entry {
    /// How the call ended, if this is the entry that ends one.
    pub fn ending(&self) -> Option<Ending> {
        Some(match (self.event, self.status) {
            (Event::Finished | Event::Passed, None) => Ending::Succeeded,
            (Event::Finished, Some(_)) => Ending::Failed,
            (Event::Replayed, _) => Ending::Repeated,
            (Event::Refused, Some(Status::Pending | Status::Running)) => Ending::Waiting,
            (
                Event::Refused,
                Some(Status::Failed | Status::Unavailable | Status::OutcomeUnknown),
            ) => Ending::Failed,
            (Event::Refused, _) => Ending::Refused,
            _ => return None,
        })
    }

    /// The tool to count it under. Names that callers made up are all [`Stats::OTHER`].
    pub fn counted_tool(&self) -> &str {
        if self.rule == UNKNOWN_TOOL { Stats::OTHER } else { &self.tool }
    }

    /// The same for a table by tool, which must not grow without end.
    pub(super) fn counted_tool_among<T>(&self, tools: &BTreeMap<String, T>) -> &str {
        let name = self.counted_tool();
        if tools.len() < MOST_TOOLS || tools.contains_key(name) { name } else { Stats::OTHER }
    }

    /// Whether the call was not refused, but would be without shadow or under the candidate.
    pub fn is_would_be_refusal(&self) -> bool {
        let is_threatened = !self.would_refuse.is_empty() || self.shift() == Some(Shift::Refuse);
        is_threatened && self.ending() != Some(Ending::Refused)
    }

    fn shift(&self) -> Option<Shift> {
        self.candidate.as_ref().map(|trial| trial.would)
    }
}

/// Latencies in milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; Self::BOUNDS_MS.len()],
    sum_ms: u64,
    least_ms: Option<u64>,
    most_ms: u64,
}

impl Histogram {
    /// The most that each bucket holds. The last is the longest timeout, and takes anything above.
    pub const BOUNDS_MS: [u64; 32] = [
        1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000,
        3000, 5000, 7000, 10_000, 15_000, 20_000, 30_000, 60_000, 90_000, 150_000, 300_000,
        600_000,
    ];

    /// Adds one latency.
    pub fn record(&mut self, millis: u64) {
        let bucket = Self::BOUNDS_MS.partition_point(|bound| *bound < millis);
        self.counts[bucket.min(self.counts.len() - 1)] += 1;
        self.sum_ms = self.sum_ms.saturating_add(millis);
        self.least_ms = Some(self.least_ms.map_or(millis, |least| least.min(millis)));
        self.most_ms = self.most_ms.max(millis);
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// All of them together.
    pub fn sum_ms(&self) -> u64 {
        self.sum_ms
    }

    /// Each bound, with how many latencies are no greater.
    pub fn cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        Self::BOUNDS_MS.into_iter().zip(self.counts).scan(0, |so_far, (bound, count)| {
            *so_far += count;
            Some((bound, *so_far))
        })
    }

    /// The latency that `percent` of the calls kept within, interpolated inside its bucket.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        let rank = (self.count() * u64::from(percent.min(100))).div_ceil(100).max(1);
        let (mut floor, mut below) = (self.least_ms?, 0);
        for (bound, so_far) in self.cumulative() {
            if so_far >= rank {
                let ceiling = if so_far == self.count() { self.most_ms } else { bound };
                let width = ceiling.saturating_sub(floor);
                return Some(floor + width.saturating_mul(rank - below) / (so_far - below));
            }
            (floor, below) = (floor.max(bound), so_far);
        }
        None
    }
}

/// What became of some calls. The five endings add up to `calls`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// All of them.
    pub calls: u64,
    /// See [`Ending::Succeeded`].
    pub succeeded: u64,
    /// See [`Ending::Failed`].
    pub failed: u64,
    /// See [`Ending::Refused`].
    pub refused: u64,
    /// See [`Ending::Waiting`].
    pub waiting: u64,
    /// See [`Ending::Repeated`].
    pub repeated: u64,
    /// See [`Entry::is_would_be_refusal`].
    pub would_refuse: u64,
    /// Those for which the candidate would need more approval.
    pub would_ask: u64,
    /// Those that the candidate would let through more easily.
    pub would_pass: u64,
    /// Of those that reached their tool.
    #[serde(skip)]
    pub latency: Histogram,
}

impl Tally {
    /// Counts the call that `entry` ends, if it ends one.
    pub fn add(&mut self, entry: &Entry) {
        let Some(ending) = entry.ending() else { return };
        self.calls += 1;
        *match ending {
            Ending::Succeeded => &mut self.succeeded,
            Ending::Failed => &mut self.failed,
            Ending::Refused => &mut self.refused,
            Ending::Waiting => &mut self.waiting,
            Ending::Repeated => &mut self.repeated,
        } += 1;
        self.would_refuse += u64::from(entry.is_would_be_refusal());
        self.would_ask += u64::from(entry.shift() == Some(Shift::Ask));
        self.would_pass += u64::from(entry.shift() == Some(Shift::Pass));
        entry.latency_ms.into_iter().for_each(|millis| self.latency.record(millis));
    }

    /// From 0 to 1: the share that succeeded, of those that succeeded, failed or were refused.
    pub fn success_rate(&self) -> Option<f64> {
        let decided = self.succeeded + self.failed + self.refused;
        (decided > 0).then(|| self.succeeded as f64 / decided as f64)
    }
}

/// One tool's calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolStats {
    /// All of them.
    pub total: Tally,
    /// By the start of their time bucket. Only the newest 400 are kept, and none that is empty.
    pub buckets: BTreeMap<Timestamp, Tally>,
}

/// Calls by tool. Entries may come in any order.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    bucket_ms: Option<u64>,
    tools: BTreeMap<String, ToolStats>,
    total: Tally,
    unrecorded: u64,
    listings: VecDeque<String>,
}

impl Stats {
    /// Stands for tools that the manifest lacks, and for any past the 1,024th.
    pub const OTHER: &str = "(other)";

    /// Also counts by time, in buckets that start at multiples of `width` since 1970.
    pub fn by_time(width: Duration) -> Self {
        let millis = u64::try_from(width.as_millis()).unwrap_or(u64::MAX);
        Self { bucket_ms: Some(millis.max(1)), ..Self::default() }
    }

    /// Takes any entry of the trail.
    pub fn add(&mut self, entry: &Entry) {
        if entry.ending().is_none() || self.is_counted_listing(entry) {
            return;
        }
        self.unrecorded += entry.unrecorded.unwrap_or_default();
        self.total.add(entry);
        let name = entry.counted_tool_among(&self.tools);
        let tool = self.tools.entry(name.to_owned()).or_default();
        tool.total.add(entry);
        if let Some(width) = self.bucket_ms {
            let start = Timestamp::from_millis(entry.at.as_millis() / width * width);
            tool.buckets.entry(start).or_default().add(entry);
            if tool.buckets.len() > MOST_BUCKETS {
                tool.buckets.pop_first();
            }
        }
    }

    /// A request for resources or prompts ends once for each server that it went to.
    fn is_counted_listing(&mut self, entry: &Entry) -> bool {
        if !entry.tool.contains('/') || entry.event != Event::Finished {
            return false;
        }
        let is_counted = self.listings.contains(&entry.call);
        if !is_counted {
            self.listings.truncate(LISTINGS_KEPT - 1);
            self.listings.push_front(entry.call.clone());
        }
        is_counted
    }

    /// Each tool that was called, by name.
    pub fn tools(&self) -> &BTreeMap<String, ToolStats> {
        &self.tools
    }

    /// All tools together.
    pub fn total(&self) -> &Tally {
        &self.total
    }

    /// Further refusals, of no known tool, that came in floods and were only counted.
    pub fn unrecorded(&self) -> u64 {
        self.unrecorded
    }
}
