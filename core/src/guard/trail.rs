//! Reading the audit trail, a bounded page at a time.

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde::Deserialize;

use super::{Entry, Event, LedgerError, TraceId, Verifier};
use crate::Timestamp;

/// The audit trail of a [`Ledger`](super::Ledger), which may also be read without opening one.
#[async_trait]
pub trait Trail: Send + Sync {
    /// The lines that `query` asks for, as they are stored, damaged or not. It has every line of
    /// the commits that have returned, and may have those of one that is under way.
    ///
    /// The work for one page is bounded, and done off the caller's thread. So a page can be short,
    /// or even empty, though more follows: only [`Page::next`] says where the trail ends.
    async fn page(&self, query: &TrailQuery) -> Result<Page, LedgerError>;
}

/// Which part of the trail to read. The default is all of it, oldest first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrailQuery {
    /// Whether to read backwards.
    pub newest_first: bool,
    /// The number of the entry to start at, in the direction of reading.
    pub from: Option<u64>,
    /// Only entries of this time or later.
    pub since: Option<Timestamp>,
    /// Only entries from before this time.
    pub before: Option<Timestamp>,
    /// If there are any, only entries whose trace, call or approval is one of these.
    pub ids: BTreeSet<String>,
    /// The most lines on a page.
    pub limit: usize,
    /// The trail's own note of where the page before ended. Callers leave it alone.
    pub bookmark: Option<(u64, u64)>,
}

impl Default for TrailQuery {
    fn default() -> Self {
        Self {
            newest_first: false,
            from: None,
            since: None,
            before: None,
            ids: BTreeSet::new(),
            limit: 1000,
            bookmark: None,
        }
    }
}

/// Some lines of the trail.
#[derive(Debug, Default)]
pub struct Page {
    /// In the order of reading, without line breaks.
    pub lines: Vec<String>,
    /// What reads on from here, unless this is the end.
    pub next: Option<TrailQuery>,
}

impl Page {
    /// What its lines say. Those that are damaged are left to a [`Verifier`].
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.lines.iter().filter_map(|line| serde_json::from_str(line).ok())
    }
}

/// What a line is looked up by.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Index {
    /// As in [`Entry::seq`].
    pub seq: u64,
    /// As in [`Entry::at`].
    pub at: Timestamp,
    /// As in [`Entry::trace`].
    pub trace: Option<String>,
    /// As in [`Entry::call`].
    pub call: Option<String>,
    /// As in [`Entry::approval`].
    pub approval: Option<String>,
}

impl Index {
    /// `None` if the line is damaged.
    pub fn of(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }
}

/// The number and time with which a [`Chain`](super::Chain) begins each line.
pub(super) fn opening(line: &str) -> Option<(u64, Timestamp)> {
    let (seq, rest) = line.strip_prefix("{\"seq\":")?.split_once(',')?;
    let (at, _) = rest.strip_prefix("\"at\":")?.split_once(',')?;
    Some((seq.parse().ok()?, Timestamp::from_millis(at.parse().ok()?)))
}

/// Goes through everything that a query asks for, holding one page at a time.
pub struct Pages<'a> {
    trail: &'a dyn Trail,
    next: Option<TrailQuery>,
}

impl Pages<'_> {
    /// `None` after the last.
    ///
    /// # Errors
    /// If the trail cannot be read.
    pub async fn next(&mut self) -> Result<Option<Page>, LedgerError> {
        let Some(query) = self.next.take() else { return Ok(None) };
        let page = self.trail.page(&query).await?;
        self.next.clone_from(&page.next);
        Ok(Some(page))
    }
}

impl TrailQuery {
    /// The entries of one trace, oldest first.
    pub fn of_trace(trace: &TraceId) -> Self {
        Self { ids: [trace.to_string()].into(), ..Self::default() }
    }

    /// Whether it asks for `line`. One that is too damaged to tell is asked for only if every line is.
    pub fn admits(&self, line: &str) -> bool {
        self.spans(line) && self.names(line)
    }

    fn spans(&self, line: &str) -> bool {
        if (self.from, self.since, self.before) == (None, None, None) {
            return true;
        }
        let place = opening(line).or_else(|| Index::of(line).map(|it| (it.seq, it.at)));
        place.is_some_and(|(seq, at)| {
            self.from.is_none_or(|from| if self.newest_first { seq <= from } else { seq >= from })
                && self.since.is_none_or(|since| at >= since)
                && self.before.is_none_or(|before| at < before)
        })
    }

    fn names(&self, line: &str) -> bool {
        let is_named = |Index { trace, call, approval, .. }| {
            [trace, call, approval].into_iter().flatten().any(|id| self.ids.contains(&id))
        };
        self.ids.is_empty()
            || self.ids.iter().any(|id| line.contains(id)) && Index::of(line).is_some_and(is_named)
    }

    /// Every page of it.
    pub fn pages(self, trail: &dyn Trail) -> Pages<'_> {
        Pages { trail, next: Some(self) }
    }

    /// Its first `most` entries, from however many pages that takes.
    ///
    /// # Errors
    /// If the trail cannot be read.
    pub async fn entries(self, trail: &dyn Trail, most: usize) -> Result<Vec<Entry>, LedgerError> {
        let mut pages = Self { limit: self.limit.min(most), ..self }.pages(trail);
        let mut entries = Vec::new();
        while entries.len() < most
            && let Some(page) = pages.next().await?
        {
            entries.extend(page.entries().take(most - entries.len()));
        }
        Ok(entries)
    }
}

/// A trace's first `most` entries, and those in other traces of the calls that it repeats and of its
/// approvals: a caller that tries again often does so with a new trace id.
///
/// # Errors
/// If the trail cannot be read.
pub async fn story(
    trail: &dyn Trail,
    trace: &TraceId,
    most: usize,
) -> Result<Vec<Entry>, LedgerError> {
    let links: [fn(&Entry) -> &str; 3] = [
        |it| &it.repeats,
        |it| &it.approval,
        |it| if it.event == Event::Intent { &it.call } else { "" },
    ];
    let mut entries = TrailQuery::of_trace(trace).entries(trail, most).await?;
    for link in links {
        let ids: BTreeSet<_> =
            entries.iter().map(link).filter(|id| !id.is_empty()).map(str::to_owned).collect();
        if !ids.is_empty() {
            entries.extend(TrailQuery { ids, ..TrailQuery::default() }.entries(trail, most).await?);
        }
    }
    entries.sort_by_key(|entry| entry.seq);
    entries.dedup();
    Ok(entries)
}

impl Verifier {
    /// Checks all of `trail`, and gives the number of its records, or what is wrong with it.
    ///
    /// # Errors
    /// If the trail cannot be read.
    pub async fn read(mut self, trail: &dyn Trail) -> Result<Result<u64, String>, LedgerError> {
        let mut pages = TrailQuery::default().pages(trail);
        while let Some(page) = pages.next().await? {
            if let Err(fault) = page.lines.iter().try_for_each(|line| self.line(line)) {
                return Ok(Err(fault));
            }
        }
        Ok(self.finish())
    }
}
