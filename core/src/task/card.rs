//! The task card: what it says, and when it is drawn again.

use std::collections::BTreeMap;
use std::time::Duration;

use super::progress::Progress;
use super::row::{End, Failure, NoUndo, Obstacle, Origin, Review, Stage, Task};
use super::tasks::Tasks;
use crate::delivery::{Cx, Revision};
use crate::machine::{Env, TaskId, Timer};
use crate::ports::{AgentLink, Change, Piece, PlanState, SnapshotError};
use crate::render::{Block, Button, Card, Style, Tone, Verb};
use crate::{AgentName, ProgressDetail, markdown};

/// A task that ends within this time costs no update but its last.
const QUIET_START: Duration = Duration::from_secs(3);
/// Updates are a fifth of the task's age apart: about 25 in ten minutes.
const AGE_PER_GAP: u32 = 5;
const LONGEST_GAP: Duration = Duration::from_secs(300);
const CHANGES_SHOWN: usize = 12;
const LIVE_BUDGET_BYTES: usize = 9_000;

pub(super) fn failure_words(env: &Env, failure: Failure, retries: u32) -> String {
    let words = env.words;
    let advice = match failure {
        Failure::Auth => words.advice_auth(),
        Failure::Quota => words.advice_quota(),
        Failure::RateLimit | Failure::Server | Failure::EmptyResponse => words.advice_later(),
        Failure::Transport | Failure::Timeout => words.advice_network(),
        Failure::ContextWindowExceeded => words.advice_context(),
        Failure::InvalidRequest => words.advice_request(),
        Failure::Refusal => words.advice_refusal(),
        Failure::Unknown => words.advice_unknown(),
    };
    words.failed_with(failure.code(), retries, advice)
}

pub(super) fn obstacle_words(env: &Env, agent: &AgentName, obstacle: Obstacle) -> String {
    let words = env.words;
    match obstacle {
        Obstacle::Agent(trouble) => words.trouble(agent, trouble),
        Obstacle::Refused => words.agent_refused(agent),
        Obstacle::SessionGone => words.no_such_session(),
        Obstacle::NotAllowed => words.not_allowed_any_more(),
        Obstacle::ModelUnavailable => words.configured_model_unavailable(agent),
        Obstacle::Stale => words.waited_too_long(),
        Obstacle::Download => words.download_failed(),
        Obstacle::NothingReadable => words.nothing_readable(),
    }
}

pub(crate) fn no_undo_words(env: &Env, why: NoUndo) -> String {
    let words = env.words;
    words.no_undo(match why {
        NoUndo::TurnedOff => words.snapshots_off(),
        NoUndo::BeganElsewhere => words.began_elsewhere(),
        NoUndo::Overlapped => words.overlapped(),
        NoUndo::EndedUnseen => words.ended_unseen(),
        NoUndo::Snapshot(SnapshotError::NoGit) => words.no_git(),
        NoUndo::Snapshot(SnapshotError::TooLarge) => words.snapshot_too_large(),
        NoUndo::Snapshot(SnapshotError::Expired) => words.snapshot_expired(),
        NoUndo::Snapshot(SnapshotError::Failed) => words.snapshot_failed(),
    })
}

pub(crate) fn snapshot_words(env: &Env, error: SnapshotError) -> String {
    no_undo_words(env, NoUndo::Snapshot(error))
}

/// The changed files with their line counts, under a line of totals.
pub(crate) fn change_lines(env: &Env, changes: &[Change]) -> String {
    let counts = changes.iter().filter_map(|change| change.lines);
    let (added, removed) =
        counts.fold((0, 0), |(added, removed), (more, fewer)| (added + more, removed + fewer));
    let line = |change: &Change| {
        let counts = change
            .lines
            .map_or_else(|| env.words.binary(), |(added, removed)| format!("+{added} −{removed}"));
        format!("{}  {counts}", env.excerpt(&change.path, 80))
    };
    let mut lines = vec![env.words.files_changed(changes.len(), added, removed)];
    lines.extend(changes.iter().take(CHANGES_SHOWN).map(line));
    lines.extend(
        changes.len().checked_sub(CHANGES_SHOWN + 1).map(|rest| env.words.and_more(rest + 1)),
    );
    lines.join("\n")
}

/// The title, a line of explanation and the buttons.
type Face = (Tone, String, String, Vec<Verb>);

impl Tasks {
    /// Schedules a draw. Unless it is `urgent`, draws grow further apart as the task ages.
    pub(super) fn draw_soon(&mut self, cx: &mut Cx, id: TaskId, urgent: bool) {
        let (env, since) = (&mut cx.env, self.task(id).since);
        let drawn_at = self.progress.get(&id).map(|progress| progress.drawn_at).filter(|_| !urgent);
        let gap = (env.now.since(since) / AGE_PER_GAP).min(LONGEST_GAP);
        let quiet_until = since.min(env.now) + QUIET_START;
        let spaced = drawn_at.unwrap_or_default().min(env.now) + gap;
        let due = (env.now + env.settings.cards.throttle).max(quiet_until).max(spaced);
        let timer = Timer::Refresh(id);
        let earlier =
            env.timers.get(&timer).filter(|earlier| (quiet_until..=due).contains(earlier));
        env.timers.set(timer, earlier.unwrap_or(due));
    }

    pub(crate) fn refresh_due(&mut self, cx: &mut Cx, id: TaskId) {
        let stage = self.get(id).filter(|task| task.is_open()).map(|task| task.stage);
        if stage.is_some_and(|stage| !matches!(stage, Stage::Reviewing(_))) {
            self.draw_now(cx, id);
        }
    }

    /// Progress under an unchanged title may be dropped; a change of state may not.
    pub(super) fn draw_now(&mut self, cx: &mut Cx, id: TaskId) {
        cx.env.timers.clear(&Timer::Refresh(id));
        let progress = self.progress.entry(id).or_default();
        progress.drawn_at = cx.env.now;
        let earlier_title = std::mem::take(&mut progress.title);
        let (task, card) = (self.task(id), self.card(&cx.env, id));
        let title = card.title().to_owned();
        let revision = match task.is_open() {
            false => Revision::Final,
            true if title == earlier_title => Revision::Progress,
            true => Revision::Important,
        };
        cx.show(task.card, &task.to, card, revision);
        self.progress.entry(id).or_default().title = title;
    }

    fn face(&self, env: &Env, id: TaskId, agent: &AgentName) -> Face {
        let (task, words, none) = (self.task(id), env.words, String::new);
        let leads = self
            .live
            .get(&task.session)
            .and_then(|live| live.turn.as_ref()?.lead)
            .is_none_or(|lead| lead == id);
        match (task.stage, self.link(agent)) {
            (Stage::Offered(end) | Stage::Over(end) | Stage::Reviewing(end), _) => {
                self.final_face(env, id, agent, end)
            }
            (Stage::Background, _) => {
                (Tone::Blue, words.title_background(), words.background_hint(), vec![])
            }
            _ if task.stop => (Tone::Grey, words.stopping(), none(), vec![]),
            (_, Some(AgentLink::Down(trouble))) => {
                let verb = if task.is_unsent() { Verb::Remove } else { Verb::Stop };
                (Tone::Orange, words.title_agent_away(), words.trouble(agent, *trouble), vec![verb])
            }
            (Stage::Running, _) if self.approvals.holds_up(task.session, id) => {
                (Tone::Orange, words.title_awaiting(), none(), vec![Verb::Stop])
            }
            (Stage::Running, _) if !leads => {
                (Tone::Blue, words.title_joined(), words.joined_hint(), vec![])
            }
            (Stage::Running, _) => (Tone::Blue, words.title_working(), none(), vec![Verb::Stop]),
            _ if task.steer && self.is_behind(id) => {
                (Tone::Blue, words.title_joined(), words.joined_hint(), vec![])
            }
            (Stage::Sent, _) if self.is_behind(id) => {
                (Tone::Grey, words.title_queued(), words.queued_hint(), vec![Verb::Remove])
            }
            _ if self.is_behind(id) => (
                Tone::Grey,
                words.title_queued(),
                words.queued_hint(),
                vec![Verb::Steer, Verb::Remove],
            ),
            _ => (Tone::Blue, words.title_working(), none(), vec![Verb::Stop]),
        }
    }

    fn final_face(&self, env: &Env, id: TaskId, agent: &AgentName, end: End) -> Face {
        let (task, words) = (self.task(id), env.words);
        let retries = self.progress.get(&id).map_or(0, |progress| progress.retries);
        let (tone, title, hint) = match end {
            End::Done => (Tone::Green, words.title_done(), String::new()),
            End::Stopped => (Tone::Grey, words.title_stopped(), words.stopped_hint()),
            End::CutShort => (Tone::Orange, words.title_cut_short(), words.cut_short()),
            End::Failed(failure) => {
                (Tone::Red, words.title_failed(), failure_words(env, failure, retries))
            }
            End::Interrupted => (Tone::Red, words.title_interrupted(), words.interrupted()),
            End::NotRun(obstacle) => {
                (Tone::Red, words.title_not_run(), obstacle_words(env, agent, obstacle))
            }
            End::Removed => (Tone::Grey, words.removed(), words.removed_hint()),
            End::Released => (Tone::Grey, words.title_released(), words.released_hint()),
            End::RunAgain => (Tone::Grey, words.title_run_again(), String::new()),
        };
        let changed = matches!(&task.review, Review::Taken(span) if span.before != span.after);
        let rerun = matches!(task.stage, Stage::Offered(_)).then_some(Verb::Rerun);
        (
            tone,
            title,
            hint,
            rerun
                .into_iter()
                .chain([Verb::Diff, Verb::Undo].into_iter().filter(|_| changed))
                .collect(),
        )
    }

    fn card(&self, env: &Env, id: TaskId) -> Card {
        let (task, words) = (self.task(id), env.words);
        let session = self.find_session(task.session);
        let agent = session.map_or(&env.settings.default_agent, |session| &session.agent);
        let label = session.map(super::row::Session::label).unwrap_or_default();
        let (tone, title, hint, verbs) = self.face(env, id, agent);
        let mut card = Card::new(tone, title).subtitle(&label);
        if matches!(task.origin, Origin::Chat { opened_session: true, .. }) {
            card.push(Block::Note(words.opened_session(&label)));
        }
        for piece in self.rows.body(&id).into_iter().flatten().flat_map(|said| &said.pieces).take(3)
        {
            match (piece, &task.origin) {
                (Piece::Text(text), Origin::Elsewhere) if !text.is_empty() => {
                    card.push(Block::Text(words.typed_elsewhere(&**text)))
                }
                (Piece::Voice(Some(text)), _) => {
                    card.push(Block::Text(words.heard(env.excerpt(text, 300))))
                }
                _ => {}
            }
        }
        card.push(Block::Text(hint));
        if let Some(progress) = self.progress.get(&id) {
            add_progress(env, &mut card, task, progress);
        }
        let button = |verb: Verb| {
            let (label, style) = match verb {
                Verb::Stop => (words.stop(), Style::Danger),
                Verb::Remove => (words.remove(), Style::Default),
                Verb::Steer => (words.steer_now(), Style::Primary),
                Verb::Rerun => (words.run_again(), Style::Primary),
                Verb::Diff => (words.show_diff(), Style::Default),
                _ => (words.undo(), Style::Default),
            };
            Button::new(label, style, verb.on(id.0))
        };
        card.with(Block::Buttons(verbs.into_iter().map(button).collect()))
    }
}

fn add_progress(env: &Env, card: &mut Card, task: &Task, progress: &Progress) {
    let (words, detail) = (env.words, env.settings.cards.progress_detail);
    let plan = progress.plan.iter().map(|(state, text)| match state {
        PlanState::Done => format!("☑ {text}"),
        PlanState::Active => format!("▶ {text}"),
        PlanState::Pending => format!("☐ {text}"),
    });
    let hidden = (progress.plan_hidden > 0).then(|| words.and_more(progress.plan_hidden));
    card.push(Block::Text(plan.chain(hidden).collect::<Vec<_>>().join("\n")));
    if detail > ProgressDetail::Concise {
        card.push(Block::Text(
            progress
                .remarks
                .iter()
                .map(|remark| format!("“{remark}”"))
                .collect::<Vec<_>>()
                .join("\n"),
        ));
    }
    let steps = progress.latest.iter().map(|step| {
        let mark = match step.ended {
            None if task.is_open() => "▶",
            None => "–",
            Some((_, true)) => "✗",
            Some((_, false)) => "✓",
        };
        let took = step
            .ended
            .filter(|_| detail > ProgressDetail::Concise)
            .map(|(took, _)| words.duration(took));
        let parts = [
            Some(words.activity(step.activity)),
            Some(step.object.clone()).filter(|text| !text.is_empty()),
            took,
        ];
        format!("{mark} {}", parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    });
    card.push(Block::Note(steps.collect::<Vec<_>>().join("\n")));
    if task.is_open() && env.settings.cards.streaming && env.has_spare_calls() {
        card.streaming = true;
        card.push(Block::Live(live_text(env, &progress.typed)));
    }
    match &task.review {
        Review::Taken(_) => card.push(Block::Text(progress.changes.clone())),
        Review::Missing(why @ NoUndo::Overlapped) if !task.is_open() && progress.steps > 0 => {
            card.push(Block::Note(no_undo_words(env, *why)));
        }
        Review::NotBegun | Review::Begun(_) | Review::Missing(_) => {}
    }
    let usage = progress.usage;
    let ran = matches!(task.stage, Stage::Over(End::Done | End::CutShort | End::Failed(_)));
    let footer = [
        (progress.steps > 0).then(|| words.steps(progress.steps)),
        (progress.retrying && task.is_open()).then(|| words.retrying(progress.retries)),
        (ran && detail > ProgressDetail::Concise)
            .then(|| words.duration(env.now.since(task.since))),
        (detail == ProgressDetail::Full && usage != Default::default())
            .then(|| words.tokens(usage.input, usage.cached, usage.output)),
    ];
    card.push(Block::Note(footer.into_iter().flatten().collect::<Vec<_>>().join(" · ")));
}

/// The unfinished last word is held back: it could be the first half of a secret.
fn live_text(env: &Env, typed: &str) -> String {
    let whole_words = typed.trim_end_matches(|c: char| c.is_ascii_graphic());
    let parts = markdown::split(&env.mask(whole_words), &BTreeMap::new(), LIVE_BUDGET_BYTES);
    parts.into_iter().next().map_or_else(|| "…".to_owned(), |part| part.markdown)
}
