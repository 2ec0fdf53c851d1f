//! What a task has done so far, as much of it as a card shows. It lives in memory: a replay
//! builds it again.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use crate::machine::{Env, Tag};
use crate::ports::{Activity, PlanState, SessionEvent, Usage};
use crate::{ProgressDetail, Timestamp};

const STEPS_SHOWN: usize = 5;
const REMARKS_SHOWN: usize = 3;
const PLAN_LINES_SHOWN: usize = 12;
/// Past this many calls in one task, one that is announced twice may be counted twice.
const CALLS_REMEMBERED: usize = 10_000;
const TYPED_LIMIT_BYTES: usize = 6_000;

pub(super) struct Step {
    call: Tag,
    pub(super) activity: Activity,
    pub(super) object: String,
    started_at: Timestamp,
    /// How long it took, and whether it failed.
    pub(super) ended: Option<(Duration, bool)>,
}

#[derive(Default)]
pub(super) struct Progress {
    pub(super) steps: usize,
    pub(super) latest: VecDeque<Step>,
    calls: BTreeSet<(Tag, Timestamp)>,
    pub(super) remarks: VecDeque<String>,
    pub(super) plan: Vec<(PlanState, String)>,
    pub(super) plan_hidden: usize,
    pub(super) usage: Usage,
    pub(super) retries: u32,
    pub(super) retrying: bool,
    pub(super) typed: String,
    pub(super) changes: String,
    /// Calls in flight that read what it changed.
    pub(super) reviews: u32,
    pub(super) drawn_at: Timestamp,
    /// The title that the card was last drawn with.
    pub(super) title: String,
}

fn push_bounded<T>(items: &mut VecDeque<T>, item: T, most: usize) {
    if items.len() == most {
        items.pop_front();
    }
    items.push_back(item);
}

impl Progress {
    /// Forgets what the coming replay will tell again.
    pub(super) fn restart(&mut self) {
        *self = Self {
            drawn_at: self.drawn_at,
            reviews: self.reviews,
            title: std::mem::take(&mut self.title),
            ..Self::default()
        };
    }

    pub(super) fn note(&mut self, env: &Env, event: SessionEvent) {
        self.retrying = matches!(event, SessionEvent::Retrying { .. });
        match event {
            SessionEvent::Typing(more) if self.typed.len() < TYPED_LIMIT_BYTES => {
                self.typed.push_str(more.split_at(more.floor_char_boundary(TYPED_LIMIT_BYTES)).0);
            }
            SessionEvent::Remark(text) => {
                self.typed.clear();
                let remark = env.excerpt(&text, 160);
                if !remark.is_empty() {
                    push_bounded(&mut self.remarks, remark, REMARKS_SHOWN);
                }
            }
            SessionEvent::ToolStarted { call, activity, object, at } => {
                let cards = &env.settings.cards;
                let shown = cards.show_commands && cards.progress_detail > ProgressDetail::Concise;
                let object = if shown { env.excerpt(&object, 90) } else { String::new() };
                self.started(Step {
                    call: env.tag(call.as_str()),
                    activity,
                    object,
                    started_at: at,
                    ended: None,
                });
            }
            SessionEvent::ToolEnded { call, failed, at } => {
                let call = env.tag(call.as_str());
                if let Some(step) = self.latest.iter_mut().rev().find(|step| step.call == call) {
                    step.ended = Some((at.since(step.started_at), failed));
                }
            }
            SessionEvent::Plan(items) => {
                // A long plan is shown from just above its first unfinished line.
                let done = items.iter().take_while(|item| item.state == PlanState::Done).count();
                let shown = items
                    .iter()
                    .skip(done.saturating_sub(1).min(items.len().saturating_sub(PLAN_LINES_SHOWN)));
                self.plan = shown
                    .take(PLAN_LINES_SHOWN)
                    .map(|item| (item.state, env.excerpt(&item.text, 70)))
                    .collect();
                self.plan_hidden = items.len() - self.plan.len();
            }
            SessionEvent::Usage(more) => {
                self.usage.input = self.usage.input.saturating_add(more.input);
                self.usage.output = self.usage.output.saturating_add(more.output);
                self.usage.cached = self.usage.cached.saturating_add(more.cached);
            }
            SessionEvent::Retrying { .. } => self.retries = self.retries.saturating_add(1),
            _ => {}
        }
    }

    /// A call that is announced again while it runs, or with the same start, is the same call. A
    /// model may also use one id for call after call.
    fn started(&mut self, step: Step) {
        let same = |known: &&mut Step| {
            known.call == step.call
                && (known.ended.is_none() || known.started_at == step.started_at)
        };
        if let Some(known) = self.latest.iter_mut().find(same) {
            (known.activity, known.object) = (step.activity, step.object);
        } else if self.calls.len() == CALLS_REMEMBERED
            || self.calls.insert((step.call, step.started_at))
        {
            self.steps += 1;
            push_bounded(&mut self.latest, step, STEPS_SHOWN);
        }
    }
}
