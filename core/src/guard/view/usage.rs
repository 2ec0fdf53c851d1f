//! Each tool's calls over a recent period, in the steps of a chart.

use std::cmp::Reverse;
use std::time::Duration;

use super::{Paged, name_filter};
use crate::Timestamp;
use crate::guard::{LedgerError, Stats, ToolStats, Trail, TrailQuery};

const TOOLS_ON_A_PAGE: usize = 12;

/// How far back a chart goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// Such as `24h`.
    pub name: &'static str,
    /// What one bar covers.
    pub step: Duration,
    steps: u32,
}

impl Period {
    /// Shortest first.
    pub const ALL: [Self; 5] = [
        Self::new("15m", 30, 30),
        Self::new("1h", 120, 30),
        Self::new("24h", 3600, 24),
        Self::new("7d", 6 * 3600, 28),
        Self::new("30d", 24 * 3600, 30),
    ];

    const fn new(name: &'static str, step_seconds: u64, steps: u32) -> Self {
        Self { name, step: Duration::from_secs(step_seconds), steps }
    }

    /// The one of this name, or else an hour.
    pub fn named(name: &str) -> Self {
        Self::ALL.into_iter().find(|it| it.name == name).unwrap_or(Self::ALL[1])
    }
}

/// The calls of one period.
pub struct Usage {
    /// When each step starts. The last one is under way.
    pub steps: Vec<Timestamp>,
    /// The time of the oldest record that was read.
    pub reached: Option<Timestamp>,
    /// The sums.
    pub stats: Stats,
}

impl Usage {
    /// Counts the calls of the tools whose names hold any of the words in `typed`, newest first.
    ///
    /// # Errors
    /// If the trail cannot be read.
    pub async fn read(
        trail: &dyn Trail,
        now: Timestamp,
        period: Period,
        typed: &str,
    ) -> Result<Self, LedgerError> {
        let into_step = now.as_millis() % (period.step.as_secs() * 1000);
        let last = now - Duration::from_millis(into_step);
        let steps: Vec<_> = (0..period.steps).rev().map(|back| last - period.step * back).collect();
        let since = steps.first().copied();
        let mut pages =
            TrailQuery { newest_first: true, since, ..TrailQuery::default() }.pages(trail);
        let mut usage = Self { steps, reached: None, stats: Stats::by_time(period.step) };
        let is_wanted = name_filter(typed);
        while let Some(page) = pages.next().await? {
            for entry in page.entries() {
                usage.reached = Some(entry.at);
                if is_wanted(entry.counted_tool()) {
                    usage.stats.add(&entry);
                }
            }
        }
        Ok(usage)
    }

    /// One page of the tools, the most called first.
    pub fn busiest(&self, page: usize) -> Paged<(&str, &ToolStats)> {
        let mut tools: Vec<_> = self.stats.tools().iter().map(|(it, all)| (&**it, all)).collect();
        tools.sort_by_key(|(_, stats)| Reverse(stats.total.calls));
        Paged::new(tools, page, TOOLS_ON_A_PAGE)
    }
}
