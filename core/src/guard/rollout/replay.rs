//! Past calls against a new manifest, one at a time. Only counts and rate windows are kept.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::recorded::Recorded;
use super::{Doubt, Judgement, Passage, Row};
use crate::Timestamp;
use crate::guard::examiner::mark_of_limits;
use crate::guard::policy::OUT_OF_SCOPE;
use crate::guard::state::Quota;
use crate::guard::{Bench, Caller, Disk, Entry, Event, Manifest, Permit, Places, TraceId, Verdict};

/// What a replay finds of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// Its verdict is certainly the same.
    Unchanged,
    /// Its verdict is certainly another.
    Changed,
    /// The record does not tell.
    CannotJudge,
}

/// One call under the old rules and the new. It quotes no argument.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The upshot.
    pub finding: Finding,
    /// When it was made.
    pub at: Timestamp,
    /// Its trace, if it is from the trail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<TraceId>,
    /// Its line, if it is from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// Who called.
    pub agent: String,
    /// What they called.
    pub tool: String,
    /// As it was.
    pub old: Judgement,
    /// As it would be; in doubt, at best.
    pub new: Judgement,
    /// What is wrong with the arguments, if that is why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// In doubt, as it would be at worst.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_worst: Option<Judgement>,
    /// Why it is in doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
}

/// A whole replay in numbers.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// Calls replayed. The next three add up to it.
    pub calls: u64,
    /// See [`Finding::Changed`].
    pub changed: u64,
    /// See [`Finding::Unchanged`].
    pub unchanged: u64,
    /// See [`Finding::CannotJudge`].
    pub cannot_judge: u64,
    /// Those last, by cause.
    pub doubts: BTreeMap<Doubt, u64>,
    /// The new verdicts that are certain.
    pub verdicts: BTreeMap<Passage, u64>,
    /// Recorded requests that were not judged as calls of a manifest's tool.
    pub not_replayed: u64,
    /// Refusals that came in floods and have no record.
    pub unrecorded: u64,
}

/// A replay in progress.
pub struct Replay<'a> {
    new: &'a Manifest,
    live: Option<&'a Manifest>,
    bench: Option<Bench<'a>>,
    quotas: BTreeMap<(String, String), Quota>,
    summary: Summary,
}

impl Comparison {
    fn new(at: Timestamp, agent: &str, tool: &str, old: Judgement, new: &Verdict) -> Self {
        let misfit = new.decision.as_ref().err().filter(|_| new.rule == "parameters");
        let reason = misfit.map(|refusal| refusal.reason.clone());
        Self { reason, ..Self::between(at, agent, tool, old, new.into()) }
    }

    fn between(at: Timestamp, agent: &str, tool: &str, old: Judgement, new: Judgement) -> Self {
        Self {
            finding: Finding::Unchanged,
            at,
            trace: None,
            line: None,
            agent: agent.to_owned(),
            tool: tool.to_owned(),
            old,
            new,
            reason: None,
            at_worst: None,
            doubt: None,
        }
    }

    fn of_coding(bench: &Bench, entry: &Entry, old: Judgement) -> Self {
        let ruled = bench.judge_again(entry, &old);
        let doubt = ruled.as_ref().err().copied();
        let unknown = |verdict| Judgement::new(verdict, "not known");
        let new = ruled.unwrap_or_else(|_| unknown(Passage::Allow));
        let (trace, at_worst) = (entry.trace.clone(), doubt.map(|_| unknown(Passage::Deny)));
        Self {
            trace,
            at_worst,
            doubt,
            ..Self::between(entry.at, &entry.agent, &entry.tool, old, new)
        }
    }
}

impl<'a> Replay<'a> {
    /// `live` is the manifest in force, if there is one.
    pub fn new(new: &'a Manifest, live: Option<&'a Manifest>) -> Self {
        Self { new, live, bench: None, quotas: BTreeMap::new(), summary: Summary::default() }
    }

    /// Also judges the calls of coding agents, by the files as they are now.
    #[must_use]
    pub fn with_coding(self, places: &'a Places, disk: &'a dyn Disk) -> Self {
        Self { bench: Some(Bench { manifest: self.new, places, disk }), ..self }
    }

    /// Takes any entry of the trail, oldest first, and compares the call that it ends, if any.
    pub fn entry(&mut self, entry: &Entry) -> Option<Comparison> {
        entry.ending()?;
        self.summary.unrecorded += entry.unrecorded.unwrap_or_default();
        let Some(old) =
            Judgement::recorded(entry).filter(|_| entry.coding.is_none() || self.bench.is_some())
        else {
            self.summary.not_replayed += 1;
            return None;
        };
        if let Some(bench) = self.bench.filter(|_| entry.coding.is_some()) {
            return Some(self.count(Comparison::of_coding(&bench, entry, old)));
        }
        // The entry is from the call's end, and the verdict from its start.
        let at = entry.at - Duration::from_millis(entry.latency_ms.unwrap_or_default());
        let scope = (old.rule == OUT_OF_SCOPE).then(Default::default);
        let caller = Caller { agent: entry.agent.clone(), scope };
        let live = self.live.and_then(|live| live.tool(&entry.tool)).map(|tool| &**tool);
        let judge = |hopes| {
            let mut examiner = Recorded::new(entry, live, hopes);
            (self.new.judge_by(&caller, &entry.tool, &mut examiner, at), examiner.doubt)
        };
        let (best, doubt) = judge(true);
        let mut call = Comparison::new(at, &entry.agent, &entry.tool, old, &best);
        call.trace.clone_from(&entry.trace);
        let worst = doubt.map(|_| Judgement::from(&judge(false).0));
        call.at_worst = worst.filter(|worst| worst.rank() != call.new.rank());
        call.doubt = doubt.filter(|_| call.at_worst.is_some());
        if let Some(permit) = best.decision.as_ref().ok().filter(|_| entry.event != Event::Replayed)
        {
            self.apply_limits(entry, permit, &mut call);
        }
        Some(self.count(call))
    }

    /// Limits that have not changed keep the result that they had, which is exact. Others are
    /// worked out from the times of the calls that would run.
    fn apply_limits(&mut self, entry: &Entry, permit: &Permit, call: &mut Comparison) {
        let Some(limits) = mark_of_limits(&permit.tool) else { return };
        let quota = self.quotas.entry((call.agent.clone(), call.tool.clone())).or_default();
        let spares = permit.in_shadow && permit.tool.is_readonly();
        let reached = if entry.checks.split(' ').any(|it| it == limits) {
            call.old.is_over_limit().then(|| call.old.rule.clone())
        } else {
            quota.check(call.at, permit).unwrap_or_else(|(it, _)| Some(it)).map(str::to_owned)
        };
        match reached {
            Some(limit) if spares => call.new = call.new.clone().spared_from(&limit),
            Some(limit) => call.new = Judgement::new(Passage::Limited, &limit),
            None if permit.need.is_none() || entry.event == Event::Finished => {
                quota.charge(call.at, permit);
            }
            None => {}
        }
    }

    /// Compares a call from a file, at `now` unless it has a time. With no live manifest, it was
    /// allowed.
    pub fn row(&mut self, row: &Row, now: Timestamp) -> Comparison {
        let (at, caller) = (row.at.unwrap_or(now), Caller::new(&row.agent));
        let judge =
            |manifest: &Manifest| manifest.judge(&caller, &row.tool, &row.arguments(manifest), at);
        let unguarded = || Judgement::new(Passage::Allow, "no manifest");
        let old = self.live.map_or_else(unguarded, |live| (&judge(live)).into());
        let call = Comparison::new(at, &row.agent, &row.tool, old, &judge(self.new));
        self.count(Comparison { line: Some(row.line), ..call })
    }

    fn count(&mut self, mut call: Comparison) -> Comparison {
        let worst = call.at_worst.as_ref().unwrap_or(&call.new);
        let may_be_same = (call.new.rank()..=worst.rank()).contains(&call.old.rank());
        let summary = &mut self.summary;
        summary.calls += 1;
        let (finding, count) = match call.doubt {
            _ if !may_be_same => (Finding::Changed, &mut summary.changed),
            None => (Finding::Unchanged, &mut summary.unchanged),
            Some(doubt) => {
                *summary.doubts.entry(doubt).or_default() += 1;
                (Finding::CannotJudge, &mut summary.cannot_judge)
            }
        };
        (call.finding, *count) = (finding, *count + 1);
        if call.doubt.is_none() {
            *summary.verdicts.entry(call.new.verdict).or_default() += 1;
        }
        call
    }

    /// The counts so far.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }
}
