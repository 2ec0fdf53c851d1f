//! What the console shows: which records match a search, who may call what, and each tool's use.

mod matrix;
mod search;
mod usage;

pub use matrix::{Access, Matrix};
pub use search::{Found, Outcome, Search};
pub use usage::{Period, Usage};

use super::Manifest;
use crate::Timestamp;
use crate::command::half_width;

/// Text as it is compared: whatever its case, and whether or not it was typed full-width.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().map(half_width).flat_map(char::to_lowercase).collect()
}

/// Passes a name that holds any of the words typed, or every name if there are none.
fn name_filter(typed: &str) -> impl Fn(&str) -> bool + use<> {
    let typed = folded(typed).replace(',', " ");
    let words: Vec<String> = typed.split_whitespace().take(32).map(str::to_owned).collect();
    move |name| {
        let name = folded(name);
        words.is_empty() || words.iter().any(|word| name.contains(word))
    }
}

/// One page of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paged<T> {
    /// What is on it.
    pub items: Vec<T>,
    /// Its number, from 0.
    pub number: usize,
    /// How many items come before it.
    pub skipped: usize,
    /// How many there are on all pages.
    pub total: usize,
}

impl<T> Paged<T> {
    /// The page `number` of `all`, or the last one if there are fewer.
    pub fn new(all: Vec<T>, number: usize, size: usize) -> Self {
        let (total, size) = (all.len(), size.max(1));
        let number = number.min(total.saturating_sub(1) / size);
        let skipped = number * size;
        Self { items: all.into_iter().skip(skipped).take(size).collect(), number, skipped, total }
    }

    /// Whether another page follows.
    pub fn has_more(&self) -> bool {
        self.skipped + self.items.len() < self.total
    }
}

impl Manifest {
    /// `at` on the clock of the manifest's `utc_offset`, in a `strftime` format.
    pub fn local_time(&self, at: Timestamp, format: &str) -> String {
        self.utc_offset.local(at).strftime(format).to_string()
    }

    /// Its `utc_offset`, such as `UTC+08`.
    pub fn time_zone(&self) -> String {
        format!("UTC{}", self.utc_offset.0)
    }

    /// When the day `YYYY-MM-DD` ends on that clock.
    pub fn end_of_day(&self, date: &str) -> Option<Timestamp> {
        let next = folded(date).trim().parse::<jiff::civil::Date>().ok()?.tomorrow().ok()?;
        let midnight = self.utc_offset.0.to_timestamp(next.into()).ok()?;
        Some(Timestamp::from_millis(midnight.as_millisecond().try_into().unwrap_or_default()))
    }
}
