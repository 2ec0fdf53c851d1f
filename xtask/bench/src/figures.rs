//! Medians with their spread, and the tables that they go in.

use std::fmt;
use std::time::{Duration, Instant};

/// Contenders take turns this often, so that a slow spell of the machine hits them alike.
pub(crate) const ROUNDS: usize = 5;

/// Repeated measurements of one thing.
#[derive(Clone, Default)]
pub(crate) struct Series(pub(crate) Vec<f64>);

impl Series {
    pub(crate) fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    pub(crate) fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() * percent / 100).min(sorted.len() - 1)]
    }

    pub(crate) fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub(crate) fn ratio(&self, baseline: &Self) -> f64 {
        self.median() / baseline.median()
    }

    pub(crate) fn over(&self, baseline: &Self) -> String {
        format!("{}×", short(self.ratio(baseline)))
    }
}

impl FromIterator<f64> for Series {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [least, median, most] = [0, 50, 100].map(|percent| short(self.percentile(percent)));
        if least == most { f.write_str(&median) } else { write!(f, "{median} ({least}–{most})") }
    }
}

/// To two or three digits.
pub(crate) fn short(value: f64) -> String {
    let decimals = [100.0, 3.0, 0.1].iter().filter(|limit| value.abs() < **limit).count();
    format!("{value:.decimals$}")
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// In milliseconds.
pub(crate) async fn time(work: impl Future) -> f64 {
    let started = Instant::now();
    work.await;
    millis(started.elapsed())
}

pub(crate) async fn repeat(times: usize, mut measure: impl AsyncFnMut() -> f64) -> Series {
    let mut series = Series::default();
    for _ in 0..times {
        series.push(measure().await);
    }
    series
}

/// `columns` are separated by bars.
pub(crate) fn table(columns: &str) {
    println!("\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

/// Prints a row for each measure, with a baseline, ours, and their ratio, and gives the rows.
pub(crate) fn compare<const N: usize>(
    measures: [&str; N],
    rounds: [Vec<[f64; N]>; 2],
) -> [Compared; N] {
    std::array::from_fn(|at| {
        let [baseline, ours] = rounds.each_ref().map(|rounds| column(rounds, at));
        let ratio = if baseline.median() > 0.0 { ours.over(&baseline) } else { String::new() };
        println!("| {} | {baseline} | {ours} | {ratio} |", measures[at]);
        Compared { ours: ours.median(), ratio: ours.ratio(&baseline) }
    })
}

/// Our median, and its ratio to the baseline's.
pub(crate) struct Compared {
    pub(crate) ours: f64,
    pub(crate) ratio: f64,
}

pub(crate) fn column<const N: usize>(rounds: &[[f64; N]], at: usize) -> Series {
    rounds.iter().map(|round| round[at]).collect()
}
