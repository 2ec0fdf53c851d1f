//! What each part aims at, beside what this run measured.

use crate::figures::{short, table};

#[derive(Default)]
pub(crate) struct Goals(Vec<String>);

impl Goals {
    /// `unit` follows each number, so it starts with a space unless it is `×`.
    pub(crate) fn at_most(&mut self, work: &str, goal: f64, measured: f64, unit: &str) {
        let verdict = match measured - goal {
            ..=0.0 => "Met".to_owned(),
            excess if goal > 0.0 => format!("Missed by {}%", short(100.0 * excess / goal)),
            excess => format!("Missed by {}{unit}", short(excess)),
        };
        let goal = (goal * 10.0).round() / 10.0;
        self.0.push(format!("| {work} | {goal}{unit} | {}{unit} | {verdict} |", short(measured)));
    }

    pub(crate) fn print(&self) {
        if !self.0.is_empty() {
            table("Work | Goal, at most | Measured | Verdict");
            println!("{}", self.0.join("\n"));
        }
    }
}
