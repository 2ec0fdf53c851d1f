//! Feeds what a gateway commits to the core's alerts, metrics and spans.

mod outlets;

use std::sync::Mutex;

use larkrein_core::Timestamp;
use larkrein_core::guard::state::{Credential, Standing};
use larkrein_core::guard::watch::{Alarm, Alerts, Metrics, Readings, Scrapers, Spans};
use larkrein_core::guard::{Commit, Entry, Refusal};
pub use outlets::{Collector, Outlets};
use tokio::sync::Notify;

use crate::gateway::{Gateway, lock, now};

#[derive(Default)]
pub(crate) struct Watch {
    state: Mutex<State>,
    scrapers: Mutex<Scrapers>,
    /// Told when something has become due, or due sooner.
    changed: Notify,
}

#[derive(Default)]
struct State {
    metrics: Metrics,
    /// These two are there only while someone takes what they make.
    alerts: Option<Alerts>,
    spans: Option<Spans>,
}

impl State {
    fn dues(&self) -> [Option<Timestamp>; 2] {
        [self.alerts.as_ref().and_then(Alerts::due), self.spans.as_ref().and_then(Spans::due)]
    }
}

/// The entries of `commit` that end a call, without their arguments, which may be large.
pub(crate) fn endings(commit: &mut Commit) -> Vec<Entry> {
    let copy = |entry: &mut Entry| {
        let arguments = entry.arguments.take();
        let copy = entry.clone();
        entry.arguments = arguments;
        copy
    };
    commit.audit.iter_mut().filter(|entry| entry.ending().is_some()).map(copy).collect()
}

impl Watch {
    fn change<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        let mut state = lock(&self.state);
        let before = state.dues();
        let result = work(&mut state);
        if state.dues() != before {
            self.changed.notify_waiters();
        }
        result
    }

    pub(crate) fn observe(&self, committed: &[Entry]) {
        self.change(|State { metrics, alerts, spans }| {
            for entry in committed {
                metrics.observe(entry);
                alerts.iter_mut().for_each(|alerts| alerts.observe(now(), entry));
                let is_lost = spans.as_mut().is_some_and(|spans| !spans.observe(now(), entry));
                metrics.undelivered += u64::from(is_lost);
            }
        });
    }

    pub(crate) fn raise(&self, alarm: Alarm) {
        self.change(|state| {
            state.metrics.ledger_errors += u64::from(alarm == Alarm::LedgerDown);
            if let Some(alerts) = &mut state.alerts {
                alerts.raise(now(), alarm);
            }
        });
    }

    pub(crate) fn count_unauthorized(&self) {
        lock(&self.state).metrics.unauthorized += 1;
    }
}

impl Gateway {
    /// Notes how an attempt to reach `tool` ended.
    pub(crate) async fn tell_breaker(&self, tool: &str, is_probe: bool, is_fault: bool) {
        let breaker = self.breaker(tool);
        let mut breaker = breaker.lock().await;
        breaker.finish(self.uptime(), is_probe, is_fault);
        if is_fault && breaker.check(self.uptime()).is_err() {
            self.watch.raise(Alarm::OpenBreaker { tool: tool.to_owned() });
        }
    }

    pub(crate) async fn admit_scrape(&self, credential: &Credential) -> Result<(), Refusal> {
        let identified = self.identify(credential).await;
        let checked = identified.and_then(|(manifest, holder)| manifest.shows_metrics(&holder));
        lock(&self.watch.scrapers).admit(now(), credential, checked)
    }

    /// What `/metrics` serves, in Prometheus's text format.
    pub async fn metrics(&self) -> String {
        let approvals = self.approvals().await.ok();
        let pending =
            approvals.map(|all| all.iter().filter(|it| it.standing == Standing::Pending).count());
        let mut open_breakers = Vec::new();
        for (tool, breaker) in self.breakers() {
            open_breakers.extend(breaker.lock().await.check(self.uptime()).err().map(|_| tool));
        }
        let readings = Readings { pending_approvals: pending, open_breakers };
        lock(&self.watch.state).metrics.render(&readings)
    }
}
