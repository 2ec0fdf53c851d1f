//! Decides what is worth an alert, and when. Alarms are gathered into one message, messages keep
//! their distance, and an alarm that has been sent rests.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::plain;
use super::trend::{Counts, Trend};
use crate::guard::Entry;
use crate::guard::state::DAILY_CAP_REACHED;
use crate::wording::Words;
use crate::{Language, Timestamp};

const MOST_WAITING: usize = 1000;
const MOST_LINES: usize = 20;

/// Something that an operator should know. The graver ones come first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the fields are names")]
pub enum Alarm {
    /// The audit trail does not verify.
    BrokenAudit { fault: String },
    /// The ledger cannot be read or written, so calls are refused.
    LedgerDown,
    /// The tool is being given a rest.
    OpenBreaker { tool: String },
    /// Far more of its calls fail than usual.
    Failures { tool: String },
    /// Far more of its calls are refused than usual.
    Refusals { tool: String },
    /// Far more is masked in its replies than usual.
    Masking { tool: String },
    /// The agent was refused at its daily cap.
    DailyCap { tool: String, agent: String },
}

/// How often alerts may come.
#[derive(Clone, Copy, Debug)]
pub struct AlertPace {
    /// How long an alarm waits for others to share its message.
    pub gather: Duration,
    /// The least time between two messages.
    pub every: Duration,
    /// The least time before the same alarm is sent again.
    pub repeat_after: Duration,
}

impl Default for AlertPace {
    fn default() -> Self {
        let [gather, every, repeat_after] = [10, 300, 3600].map(Duration::from_secs);
        Self { gather, every, repeat_after }
    }
}

/// The alarms of one process.
#[derive(Debug, Default)]
pub struct Alerts {
    pace: AlertPace,
    trends: BTreeMap<String, Trend>,
    /// Each with its tool's last five minutes, as of its latest occurrence.
    waiting: BTreeMap<Alarm, Counts>,
    resting_until: BTreeMap<Alarm, Timestamp>,
    quiet_until: Timestamp,
    due: Option<Timestamp>,
}

impl Alerts {
    /// With nothing seen yet.
    pub fn new(pace: AlertPace) -> Self {
        Self { pace, ..Self::default() }
    }

    /// Takes an entry that has been committed.
    pub fn observe(&mut self, now: Timestamp, entry: &Entry) {
        let Some(ending) = entry.ending() else { return };
        let tool = plain(entry.counted_tool_among(&self.trends));
        let counts = Counts::of(entry, ending);
        let trend = self.trends.entry(tool.clone()).or_default();
        trend.add(now, counts);
        if counts.failed + counts.refused + counts.masked == 0 {
            return;
        }
        let (compared, tool) = (trend.compare(), || tool.clone());
        let alarms = [
            (counts.failed > 0 && compared.failures_jumped())
                .then(|| Alarm::Failures { tool: tool() }),
            (counts.refused > 0 && compared.refusals_jumped())
                .then(|| Alarm::Refusals { tool: tool() }),
            (counts.masked > 0 && compared.masking_burst())
                .then(|| Alarm::Masking { tool: tool() }),
            (counts.refused > 0 && entry.note.starts_with(DAILY_CAP_REACHED))
                .then(|| Alarm::DailyCap { tool: tool(), agent: plain(&entry.agent) }),
        ];
        alarms.into_iter().flatten().for_each(|alarm| self.note(now, alarm, compared.recent));
    }

    /// Takes an alarm that no entry shows.
    pub fn raise(&mut self, now: Timestamp, alarm: Alarm) {
        self.note(now, alarm, Counts::default());
    }

    fn note(&mut self, now: Timestamp, alarm: Alarm, recent: Counts) {
        if self.resting_until.get(&alarm).is_some_and(|until| now < *until) {
            return;
        }
        self.waiting.insert(alarm, recent);
        if self.waiting.len() > MOST_WAITING {
            self.waiting.pop_last();
        }
        self.due.get_or_insert(self.quiet_until.max(now + self.pace.gather));
    }

    /// When there will be a message to take.
    pub fn due(&self) -> Option<Timestamp> {
        self.due
    }

    /// The message that is due, if one is.
    pub fn take(&mut self, now: Timestamp) -> Option<Bulletin> {
        self.due.take_if(|due| *due <= now)?;
        let alarms = std::mem::take(&mut self.waiting);
        self.quiet_until = now + self.pace.every;
        self.resting_until.retain(|_, until| now < *until);
        let until = now + self.pace.repeat_after;
        self.resting_until.extend(alarms.keys().map(|alarm| (alarm.clone(), until)));
        Some(Bulletin { at: now, alarms })
    }
}

/// One message's alarms.
#[derive(Debug)]
pub struct Bulletin {
    at: Timestamp,
    alarms: BTreeMap<Alarm, Counts>,
}

impl Bulletin {
    /// For a person. `source` tells replicas apart.
    pub fn text(&self, language: Language, source: &str) -> String {
        let words = Words::new(language);
        let lines = self.alarms.iter().take(MOST_LINES).map(|(alarm, recent)| match alarm {
            Alarm::BrokenAudit { fault } => words.alert_broken_audit(fault),
            Alarm::LedgerDown => words.alert_ledger_down(),
            Alarm::OpenBreaker { tool } => words.alert_open_breaker(tool),
            Alarm::Failures { tool } => words.alert_failures(tool, recent.failed, recent.calls),
            Alarm::Refusals { tool } => words.alert_refusals(tool, recent.refused, recent.calls),
            Alarm::Masking { tool } => words.alert_masking(tool, recent.masked, recent.calls),
            Alarm::DailyCap { tool, agent } => words.alert_daily_cap(agent, tool),
        });
        let rest = self.alarms.len().saturating_sub(MOST_LINES);
        let lines = lines.chain((rest > 0).then(|| words.alert_more(rest)));
        lines.fold(words.alert_title(source), |text, line| format!("{text}\n• {line}"))
    }

    /// For a webhook, with every alarm.
    pub fn json(&self, language: Language, source: &str) -> Value {
        let alerts: Vec<_> = self.alarms.keys().collect();
        let text = self.text(language, source);
        json!({"text": text, "source": source, "at": self.at, "alerts": alerts})
    }
}
