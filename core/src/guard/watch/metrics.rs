//! Counters since the start, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use url::{Host, Url};

use super::plain;
use crate::guard::{Ending, Entry, Stats, Tally};

/// What one process has counted.
#[derive(Debug, Default)]
pub struct Metrics {
    stats: Stats,
    masked: BTreeMap<String, u64>,
    /// Requests that had no valid key.
    pub unauthorized: u64,
    /// Reads and commits that the ledger failed.
    pub ledger_errors: u64,
    /// Alerts and spans that were given up.
    pub undelivered: u64,
}

/// What is true at the moment of a scrape.
#[derive(Debug)]
pub struct Readings {
    /// `None` if the ledger does not answer.
    pub pending_approvals: Option<usize>,
    /// The tools that are being given a rest.
    pub open_breakers: Vec<String>,
}

/// Whether a scrape needs no key: the gateway at `listener` can be reached only from its own
/// machine, and the request's `host` is no name that a web page could have pointed there.
pub fn is_local_scrape(listener: &str, host: &str) -> bool {
    [listener, &format!("http://{host}")].into_iter().all(|address| {
        Url::parse(address).is_ok_and(|url| match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        })
    })
}

struct Exposition(String);

impl Exposition {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.0, "# HELP larkrein_{name} {help}\n# TYPE larkrein_{name} {kind}");
    }

    fn sample(&mut self, name: &str, labels: &[(&str, &str)], value: impl Display) {
        let labels: Vec<_> = labels.iter().map(|(key, it)| format!("{key}=\"{it}\"")).collect();
        let labels = if labels.is_empty() { "" } else { &format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.0, "larkrein_{name}{labels} {value}");
    }

    fn single(&mut self, name: &str, help: &str, value: u64) {
        self.family(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        self.sample(name, &[], value);
    }
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}

/// The text format's own escapes, which keep different names different.
fn label(name: &str) -> String {
    name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

impl Metrics {
    /// Takes an entry that has been committed.
    pub fn observe(&mut self, entry: &Entry) {
        self.stats.add(entry);
        for (mask, hits) in &entry.masked {
            *self.masked.entry(plain(mask)).or_default() += u64::from(*hits);
        }
    }

    /// The answer to a scrape.
    pub fn render(&self, readings: &Readings) -> String {
        let mut out = Exposition(String::new());
        let tools = self.stats.tools().iter().map(|(name, it)| (label(name), &it.total));
        let tools: Vec<(String, &Tally)> = tools.collect();

        out.family("calls_total", "counter", "Calls, by how they ended for their caller.");
        for (tool, tally) in &tools {
            for (ending, count) in [
                (Ending::Succeeded, tally.succeeded),
                (Ending::Failed, tally.failed),
                (Ending::Refused, tally.refused),
                (Ending::Waiting, tally.waiting),
                (Ending::Repeated, tally.repeated),
            ] {
                out.sample("calls_total", &[("tool", tool), ("outcome", ending.as_str())], count);
            }
        }
        let name = "would_refuse_total";
        out.family(
            name,
            "counter",
            "Calls that shadow spared, or that the candidate would refuse.",
        );
        for (tool, tally) in &tools {
            out.sample(name, &[("tool", tool)], tally.would_refuse);
        }
        out.family("upstream_seconds", "histogram", "How long tools took, with all attempts.");
        for (tool, Tally { latency, .. }) in tools.iter().filter(|it| it.1.latency.count() > 0) {
            let name = "upstream_seconds_bucket";
            // Every other bound is fine enough, and halves the series.
            for (bound, count) in latency.cumulative().step_by(2) {
                out.sample(name, &[("tool", tool), ("le", &seconds(bound).to_string())], count);
            }
            out.sample(name, &[("tool", tool), ("le", "+Inf")], latency.count());
            out.sample("upstream_seconds_sum", &[("tool", tool)], seconds(latency.sum_ms()));
            out.sample("upstream_seconds_count", &[("tool", tool)], latency.count());
        }
        out.family("masked_total", "counter", "Values masked in replies.");
        for (mask, hits) in &self.masked {
            out.sample("masked_total", &[("mask", mask)], hits);
        }
        out.family("breaker_open", "gauge", "1 while a tool is being given a rest.");
        for (tool, _) in &tools {
            let is_open = readings.open_breakers.contains(tool);
            out.sample("breaker_open", &[("tool", tool)], u8::from(is_open));
        }
        if let Some(pending) = readings.pending_approvals {
            out.single("pending_approvals", "Approvals that wait, on any replica.", pending as u64);
        }
        let is_up = readings.pending_approvals.is_some().into();
        for (name, help, value) in [
            ("ledger_up", "1 if the ledger answered this scrape.", is_up),
            ("ledger_errors_total", "Failed reads and commits.", self.ledger_errors),
            ("unauthorized_total", "Requests with no valid key.", self.unauthorized),
            ("unrecorded_total", "Refusals in floods, only counted.", self.stats.unrecorded()),
            ("undelivered_total", "Alerts and spans that were given up.", self.undelivered),
        ] {
            out.single(name, help, value);
        }
        out.0
    }
}
