//! Each tool's calls in a period beside those in the period before, enforced and in shadow.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::Shift;
use crate::Timestamp;
use crate::guard::{Entry, Stats, Tally};

const MOST_RULES: usize = 1000;

/// The calls of one tool in one mode and period.
#[derive(Clone, Debug, Serialize)]
pub struct ReportRow<'a> {
    /// The tool.
    pub tool: &'a str,
    /// `enforced` or `shadow`.
    pub mode: &'static str,
    /// `current` or `previous`.
    pub period: &'static str,
    /// What became of them.
    #[serde(flatten)]
    pub tally: &'a Tally,
    /// As [`Tally::success_rate`].
    pub success_rate: Option<f64>,
    /// The median latency.
    pub p50_ms: Option<u64>,
    /// The latency that 95 in 100 kept within.
    pub p95_ms: Option<u64>,
}

/// A rule that would have treated some of the current period's calls otherwise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ReportRule {
    /// The tool.
    pub tool: String,
    /// Who called it.
    pub agent: String,
    /// `shadow` or `candidate`.
    pub source: &'static str,
    /// What it would have done.
    pub would: Shift,
    /// The rule.
    pub rule: String,
    /// To how many calls.
    pub calls: u64,
}

/// A report that is being added up.
pub struct Report {
    start: Timestamp,
    length: Duration,
    stats: BTreeMap<(&'static str, &'static str), Stats>,
    /// The keys have no count of their own.
    rules: BTreeMap<ReportRule, u64>,
}

impl Report {
    /// For the period of this `length` that ends `now`.
    pub fn new(now: Timestamp, length: Duration) -> Self {
        Self { start: now - length, length, stats: BTreeMap::new(), rules: BTreeMap::new() }
    }

    /// When the current period starts.
    pub fn start(&self) -> Timestamp {
        self.start
    }

    /// When the previous one starts.
    pub fn previous_start(&self) -> Timestamp {
        self.start - self.length
    }

    /// Takes any entry of the trail.
    pub fn add(&mut self, entry: &Entry) {
        if entry.at < self.previous_start() || entry.ending().is_none() {
            return;
        }
        let mode = if entry.shadow { "shadow" } else { "enforced" };
        let period = if entry.at < self.start { "previous" } else { "current" };
        self.stats.entry((mode, period)).or_default().add(entry);
        if entry.at < self.start {
            return;
        }
        let trial = entry.candidate.iter().map(|it| ("candidate", it.would, &it.rule));
        for (source, would, rule) in trial.chain([("shadow", Shift::Refuse, &entry.would_refuse)]) {
            if rule.is_empty() || (would == Shift::Refuse && !entry.is_would_be_refusal()) {
                continue;
            }
            let (tool, agent) = (entry.counted_tool().to_owned(), entry.agent.clone());
            let key = ReportRule { tool, agent, source, would, rule: rule.clone(), calls: 0 };
            if self.rules.len() < MOST_RULES || self.rules.contains_key(&key) {
                *self.rules.entry(key).or_default() += 1;
            }
        }
    }

    /// By tool, mode and period.
    pub fn rows(&self) -> Vec<ReportRow<'_>> {
        let rows = self.stats.iter().flat_map(|(&(mode, period), stats)| {
            stats.tools().iter().map(move |(tool, stats)| ReportRow {
                tool,
                mode,
                period,
                tally: &stats.total,
                success_rate: stats.total.success_rate(),
                p50_ms: stats.total.latency.percentile(50),
                p95_ms: stats.total.latency.percentile(95),
            })
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| row.tool);
        rows
    }

    /// Those with the most calls first. Only the first thousand that were met are counted.
    pub fn rules(&self) -> Vec<ReportRule> {
        let counted =
            |(rule, calls): (&ReportRule, &u64)| ReportRule { calls: *calls, ..rule.clone() };
        let mut rules: Vec<_> = self.rules.iter().map(counted).collect();
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.calls));
        rules
    }

    /// Refusals in both periods that came in floods and have no record.
    pub fn unrecorded(&self) -> u64 {
        self.stats.values().map(Stats::unrecorded).sum()
    }
}
