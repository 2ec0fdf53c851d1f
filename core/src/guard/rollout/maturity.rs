//! The ladder from no guard to a whole one. A level counts once its checks, and all below, pass.

use serde::{Deserialize, Serialize};

use crate::guard::{Entry, Event, Manifest, TraceId, Verifier};

const LEVELS: [&str; 5] = [
    "nothing",
    "manifest",
    "enforced",
    "sandbox and vault",
    "guardrails, audit and staged rollout",
];

/// One thing that was tried.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The level that needs it, from 1 to 4.
    pub level: usize,
    /// What was tried.
    pub name: String,
    /// Whether it is as it should be.
    pub passed: bool,
    /// What was seen.
    pub found: String,
    /// What to do about it, unless it passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Check {
    pub(super) fn new(level: usize, name: &str, found: Result<String, String>, fix: &str) -> Self {
        let (passed, found) = (found.is_ok(), found.unwrap_or_else(|found| found));
        Self { level, name: name.to_owned(), passed, found, fix: (!passed).then(|| fix.to_owned()) }
    }

    /// Whether there is a manifest that grants something.
    pub fn manifest(read: Result<&Manifest, String>) -> Self {
        let found = read.and_then(|manifest| {
            let granted = manifest.tools().filter(|tool| manifest.holder_of(tool).is_some());
            match granted.count() {
                0 => Err("the manifest grants no tool to any agent".to_owned()),
                tools => Ok(format!("it is valid and grants {tools} tool(s)")),
            }
        });
        let fix = "Write a manifest that grants your agents their tools (`larkrein policy import` \
                   drafts one), name it in [gateway], and run `larkrein policy check`.";
        Self::new(1, "manifest", found, fix)
    }

    /// Whether the guard runs, and at which address.
    pub fn daemon(url: Option<&str>) -> Self {
        let found = url.map(|url| format!("it listens on {url}"));
        let found =
            found.ok_or_else(|| "it is not running, so nothing more can be tried".to_owned());
        Self::new(2, "daemon", found, "Start it with `larkrein run`, and point your agents at it.")
    }

    /// Whether the sandbox ran a probe and held it in.
    pub fn sandbox(found: Result<String, String>) -> Self {
        Self::new(
            3,
            "sandbox",
            found,
            "Make the sandbox work on this machine; see docs/sandbox.md.",
        )
    }
}

/// Where a deployment stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Maturity {
    /// From 0 to 4.
    pub level: usize,
    /// The level in words.
    pub name: &'static str,
    /// What to do next.
    pub next: String,
    /// All that was tried, from the lowest level up.
    pub checks: Vec<Check>,
}

impl Maturity {
    /// A level of which nothing was tried is not reached.
    pub fn of(mut checks: Vec<Check>) -> Self {
        checks.sort_by_key(|check| check.level);
        let is_reached = |level: &usize| {
            let mut own = checks.iter().filter(|check| check.level == *level).peekable();
            own.peek().is_some() && own.all(|check| check.passed)
        };
        let level = (1..LEVELS.len()).take_while(is_reached).count();
        let top = "Keep it so: try each change as a candidate, and keep the head that \
                   `larkrein audit verify` prints on another machine.";
        let next = checks.iter().find_map(|check| check.fix.as_deref()).unwrap_or(top).to_owned();
        Self { level, name: LEVELS[level], next, checks }
    }
}

/// Reads the whole trail for the checks that rest on it.
pub struct TrailProbe {
    verifier: Result<Verifier, String>,
    trace: TraceId,
    probes: (usize, usize),
    in_shadow: u64,
    tried: u64,
}

impl TrailProbe {
    /// The trail should hold `recorded` probes in this trace.
    pub fn new(verifier: Verifier, trace: TraceId, recorded: usize) -> Self {
        Self { verifier: Ok(verifier), trace, probes: (0, recorded), in_shadow: 0, tried: 0 }
    }

    /// Takes the next line.
    pub fn line(&mut self, line: &str) {
        if let Ok(Err(cause)) = self.verifier.as_mut().map(|verifier| verifier.line(line)) {
            self.verifier = Err(cause);
        }
        let Ok(entry) = serde_json::from_str::<Entry>(line) else { return };
        if entry.event == Event::Admin && entry.trace.as_ref() == Some(&self.trace) {
            self.probes.0 += 1;
        } else if entry.ending().is_some() {
            self.in_shadow += u64::from(entry.shadow);
            self.tried += u64::from(entry.candidate.is_some());
        }
    }

    /// What the lines showed.
    pub fn checks(self) -> [Check; 2] {
        let Self { verifier, probes: (found, sent), in_shadow, tried, .. } = self;
        let whole = verifier.and_then(Verifier::finish).and_then(|records| match found {
            _ if found < sent.max(1) => Err(format!("it holds {found} of {sent} probes")),
            _ => Ok(format!("{records} record(s) verify, the probes among them")),
        });
        let seen = format!("{in_shadow} call(s) in shadow, {tried} tried on a candidate");
        let restore = "Find out who or what changed the audit trail (`larkrein audit verify`), and \
                       restore it from a backup.";
        let stage = "Try your next change on real calls: set `candidate` in [gateway], or \
                     `shadow: true` on a new agent, and read `larkrein policy report`.";
        [
            Check::new(4, "audit", whole, restore),
            Check::new(
                4,
                "rollout",
                if in_shadow + tried > 0 { Ok(seen) } else { Err(seen) },
                stage,
            ),
        ]
    }
}
