//! Tables of the same work on a usual input and on one ten times its size.

use crate::figures::{Series, short, table};
use crate::goals::Goals;

pub(crate) const SCALE: usize = 10;

/// Each row is a label, milliseconds, and the daemon's peak memory meanwhile.
#[derive(Default)]
pub(crate) struct Rows(Vec<(&'static str, Series, f64)>);

impl Rows {
    pub(crate) fn add(&mut self, label: &'static str, times: Series, peak_mib: f64) {
        self.0.push((label, times, peak_mib));
    }

    /// Nothing may grow faster than the job.
    pub(crate) fn report(title: &str, usual: &Self, large: &Self, goals: &mut Goals) {
        table(&format!("{title} | ms | At ten times the size | Ratio | The daemon's peak, MiB"));
        let (mut times, mut peaks) = (Vec::new(), Vec::new());
        for ((label, small, least), (_, large, most)) in usual.0.iter().zip(&large.0) {
            times.push((large.ratio(small), label));
            peaks.push((most / least, label));
            let (ratio, least, most) = (large.over(small), short(*least), short(*most));
            println!("| {label} | {small} | {large} | {ratio} | {least}, {most} |");
        }
        for (what, ratios) in [("time", times), ("memory", peaks)] {
            let (ratio, label) = ratios.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            let work = format!("{title}, at ten times the size: the worst {what} ({label})");
            goals.at_most(&work, SCALE as f64, ratio, "×");
        }
    }
}
