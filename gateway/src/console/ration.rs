//! A trail that ends early, so that no page takes long however many records there are.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use larkrein_core::Timestamp;
use larkrein_core::guard::{LedgerError, Page, Trail, TrailQuery};

use crate::gateway::lock;

const TIME_FOR_A_QUERY: Duration = Duration::from_secs(3);

/// Reads newest first, so what it leaves out is the oldest.
pub(super) struct Rationed<'a> {
    trail: &'a dyn Trail,
    /// For readers that keep all that they are given.
    pub(super) bytes_for_a_query: usize,
    /// Where to start, for readers that do not say.
    pub(super) before: Option<Timestamp>,
    /// When the query under way began, and how much it has been given.
    spent: Mutex<Option<(Instant, usize)>>,
    was_cut: AtomicBool,
}

impl<'a> Rationed<'a> {
    pub(super) fn new(trail: &'a dyn Trail) -> Self {
        let (spent, was_cut) = Default::default();
        Self { trail, bytes_for_a_query: usize::MAX, before: None, spent, was_cut }
    }

    /// Whether any query ended before the trail did.
    pub(super) fn was_cut(&self) -> bool {
        self.was_cut.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl Trail for Rationed<'_> {
    async fn page(&self, query: &TrailQuery) -> Result<Page, LedgerError> {
        let (began, bytes) = lock(&self.spent).take().unwrap_or((Instant::now(), 0));
        let before = query.before.or(self.before);
        let query = TrailQuery { newest_first: true, before, ..query.clone() };
        let mut page = self.trail.page(&query).await?;
        let bytes = bytes + page.lines.iter().map(String::len).sum::<usize>();
        if began.elapsed() > TIME_FOR_A_QUERY || bytes > self.bytes_for_a_query {
            self.was_cut.fetch_or(page.next.take().is_some(), Ordering::Relaxed);
        }
        *lock(&self.spent) = page.next.is_some().then_some((began, bytes));
        Ok(page)
    }
}
