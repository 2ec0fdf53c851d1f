//! The verdicts of `larkrein doctor`: what was seen goes in, and findings with their fixes come out.
//! What could not be seen is [`Verdict::Unknown`], never a pass.

mod agents;
mod app;
pub mod live;
mod machine;

use std::fmt::Display;

use serde::Serialize;

pub use self::agents::{Hook, acp, dsh, gating, hook, missing_program};
pub use self::app::{
    App, AppFacts, Callbacks, Needs, Profile, Scope, allowance, connections, network, sign_in,
};
#[cfg(feature = "guard")]
pub use self::machine::sandbox;
pub use self::machine::{Daemon, access, disk, state_folder};

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It was checked, and is right.
    Ok,
    /// It works, with a part missing or trouble ahead.
    Warning,
    /// It does not work.
    Failed,
    /// It could not be checked.
    Unknown,
}

/// One line of the report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// What was checked, such as `scopes` or `agent dsh`.
    pub check: String,
    /// How it came out.
    pub verdict: Verdict,
    /// What was seen, or why nothing could be.
    pub found: String,
    /// What to do. Every failure and warning has one.
    pub fix: Option<String>,
}

/// The name of a check, from which its findings are made.
#[derive(Clone, Copy, Debug)]
pub struct Check<'a>(pub &'a str);

impl Check<'_> {
    fn finding(self, verdict: Verdict, found: impl Display, fix: Option<String>) -> Finding {
        // Agents and servers wrote some of this, and a terminal would obey their escapes.
        let found = found.to_string().replace(char::is_control, " ");
        Finding { check: self.0.to_owned(), verdict, found, fix }
    }

    /// All is well.
    pub fn ok(self, found: impl Display) -> Finding {
        self.finding(Verdict::Ok, found, None)
    }

    /// It works, but not wholly.
    pub fn warning(self, found: impl Display, fix: impl Display) -> Finding {
        self.finding(Verdict::Warning, found, Some(fix.to_string()))
    }

    /// It does not work.
    pub fn failed(self, found: impl Display, fix: impl Display) -> Finding {
        self.finding(Verdict::Failed, found, Some(fix.to_string()))
    }

    /// It could not be checked, for this reason.
    pub fn unknown(self, why: impl Display) -> Finding {
        self.finding(Verdict::Unknown, format_args!("not checked: {why}"), None)
    }

    /// The finding of an attempt that says itself how it went.
    pub fn tried(self, outcome: Result<impl Display, impl Display>, fix: impl Display) -> Finding {
        outcome.map_or_else(|error| self.failed(error, fix), |found| self.ok(found))
    }
}

/// The findings, and how many there are of each kind.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// Whether nothing failed.
    pub ok: bool,
    /// In the order in which to deal with them.
    pub findings: Vec<Finding>,
}

impl Report {
    /// Only a failure makes it not `ok`.
    pub fn of(findings: Vec<Finding>) -> Self {
        Self { ok: findings.iter().all(|it| it.verdict != Verdict::Failed), findings }
    }

    /// The counts, as one line.
    pub fn summary(&self) -> String {
        let count = |verdict| self.findings.iter().filter(|it| it.verdict == verdict).count();
        let [ok, warned, failed, unknown] =
            [Verdict::Ok, Verdict::Warning, Verdict::Failed, Verdict::Unknown].map(count);
        format!("{ok} ok, {warned} with a warning, {failed} failed, {unknown} not checked")
    }
}
