//! How a task ends: its message, the snapshot after it, and its card's final state.

use std::path::Path;
use std::time::Duration;

use super::card::failure_words;
use super::row::{Binding, End, NoUndo, Origin, Review, Stage};
use super::tasks::Tasks;
use crate::Body;
use crate::delivery::Cx;
use crate::machine::{Fault, FileOp, Returned, SessionNo, TaskId, Timer, Value, Waiter};
use crate::ports::{SnapshotError, Span};

/// A server left running never reports back, and every card has to end.
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(30 * 60);

impl Tasks {
    /// Tells the chat how the turn went, in a new message, since only that rings the phone.
    pub(super) fn announce(
        &mut self,
        cx: &mut Cx,
        id: TaskId,
        end: End,
        answers: &[Body],
        prompted: bool,
    ) {
        let (task, words) = (self.task(id), cx.env.words);
        let answers = answers.iter().filter(|text| !text.trim().is_empty());
        for answer in answers.clone() {
            cx.outbox.send_markdown(
                &mut cx.env,
                &task.to,
                answer,
                "answer.md",
                &self.session(task.session).workspace,
            );
        }
        let notice = match end {
            End::Done if answers.count() == 0 && prompted => words.empty_answer(),
            End::CutShort => words.cut_short(),
            End::Failed(failure) => failure_words(
                &cx.env,
                failure,
                self.progress.get(&id).map_or(0, |progress| progress.retries),
            ),
            End::Interrupted => words.interrupted(),
            End::Done
            | End::Stopped
            | End::NotRun(_)
            | End::Removed
            | End::Released
            | End::RunAgain => return,
        };
        cx.say(&task.to, notice);
    }

    /// The tasks at work in `workspace`, or in a folder above or below it.
    pub(crate) fn working_in<'a>(
        &'a self,
        workspace: &'a Path,
    ) -> impl Iterator<Item = TaskId> + 'a {
        self.working.iter().copied().filter(move |id| {
            let other = &self.session(self.task(*id).session).workspace;
            other.starts_with(workspace) || workspace.starts_with(other)
        })
    }

    /// Two tasks at work in one folder cannot be told apart in its snapshots.
    pub(super) fn begin_work(&mut self, id: TaskId) {
        self.working.insert(id);
        let together: Vec<_> =
            self.working_in(&self.session(self.task(id).session).workspace).collect();
        if together.len() > 1 {
            together.into_iter().for_each(|id| self.distrust(id, NoUndo::Overlapped));
        }
    }

    pub(super) fn distrust(&mut self, id: TaskId, why: NoUndo) {
        if !matches!(self.task(id).review, Review::Missing(_)) {
            self.edit(id).review = Review::Missing(why);
        }
    }

    /// Without a tool call the agent changed nothing, and any change is the user's own.
    fn used_tools(&self, id: TaskId) -> bool {
        self.progress.get(&id).is_some_and(|progress| progress.steps > 0)
    }

    /// Ends a task whose turn we have just seen end.
    pub(super) fn conclude(&mut self, cx: &mut Cx, id: TaskId, end: End) {
        let task = self.task(id);
        if !matches!(task.review, Review::Begun(_) | Review::Taken(_)) || !self.used_tools(id) {
            return self.finish(cx, id, end);
        }
        let number = task.session;
        self.approvals.task_ended(cx, number, id);
        self.edit(id).stage = Stage::Reviewing(end);
        self.review(cx, id, FileOp::Snapshot);
    }

    /// Ends a task whose turn ended at some unknown time, so a snapshot now could hold later edits.
    pub(super) fn conclude_unseen(&mut self, cx: &mut Cx, id: TaskId, end: End) {
        let sure_of_no_tools = !self.used_tools(id)
            && self.task(id).stage == Stage::Running
            && end != End::Interrupted;
        if !sure_of_no_tools {
            self.distrust(id, NoUndo::EndedUnseen);
            let number = self.task(id).session;
            self.edit_session(number).last_change = Some(id);
        }
        self.finish(cx, id, end);
    }

    fn review(&mut self, cx: &mut Cx, id: TaskId, op: FileOp) {
        self.progress.entry(id).or_default().reviews += 1;
        cx.env.call_files(Waiter::Review(id), &self.session(self.task(id).session).workspace, op);
    }

    pub(crate) fn reviewed(&mut self, cx: &mut Cx, id: TaskId, returned: Returned) {
        let Some(progress) = self.progress.get_mut(&id).filter(|progress| progress.reviews > 0)
        else {
            return;
        };
        progress.reviews -= 1;
        // Another turn may have continued the task meanwhile, and then this reply is out of date.
        let (0, Stage::Reviewing(end)) = (progress.reviews, self.task(id).stage) else { return };
        match (returned, self.task(id).review.clone()) {
            (
                Ok(Value::Snapshot(after)),
                Review::Begun(before) | Review::Taken(Span { before, .. }),
            ) => {
                let span = Span { before, after };
                self.edit(id).review = Review::Taken(span.clone());
                if span.before != span.after {
                    return self.review(cx, id, FileOp::Changes(span));
                }
            }
            (Ok(Value::Changes(changes)), _) => {
                self.progress.entry(id).or_default().changes =
                    super::change_lines(&cx.env, &changes);
            }
            (Err(Fault::Snapshot(error)), _) => self.distrust(id, NoUndo::Snapshot(error)),
            _ => self.distrust(id, NoUndo::Snapshot(SnapshotError::Failed)),
        }
        self.finish(cx, id, end);
    }

    pub(super) fn finish(&mut self, cx: &mut Cx, id: TaskId, end: End) {
        let task = self.task(id);
        let number = task.session;
        let may_have_changed = match &task.review {
            Review::Taken(span) => span.before != span.after,
            Review::Missing(_) => self.used_tools(id),
            Review::NotBegun | Review::Begun(_) => false,
        };
        let can_run_again =
            matches!(task.origin, Origin::Chat { .. }) && self.rows.body(&id).is_some();
        let stage = match end {
            End::Done if self.session(number).children.iter().any(|(_, parent)| *parent == id) => {
                Stage::Background
            }
            End::Interrupted | End::NotRun(_) if can_run_again => Stage::Offered(end),
            _ => Stage::Over(end),
        };
        if may_have_changed {
            self.edit_session(number).last_change = Some(id);
        }
        if stage != Stage::Background {
            return self.close(cx, id, stage);
        }
        self.approvals.task_ended(cx, number, id);
        self.edit(id).stage = stage;
        self.wake(number).queue.insert(id);
        cx.env.after(BACKGROUND_PATIENCE, Timer::Task(id));
        self.draw_now(cx, id);
    }

    /// Puts the task in a final `stage` and lets go of everything it held.
    pub(super) fn close(&mut self, cx: &mut Cx, id: TaskId, stage: Stage) {
        let task = self.edit(id);
        task.stage = stage;
        let number = task.session;
        self.approvals.task_ended(cx, number, id);
        self.draw_now(cx, id);
        self.edit(id).since = cx.env.now;
        if let Some(live) = self.live.get_mut(&number) {
            live.queue.remove(&id);
            if let Some(turn) = &mut live.turn {
                turn.tasks.remove(&id);
                turn.lead.take_if(|lead| *lead == id);
            }
            self.stirred.insert(number);
        }
        for said in self.rows.body(&id).into_iter().flatten() {
            self.by_message.remove(&said.id);
        }
        self.working.remove(&id);
        self.preparing.remove(&id);
        cx.env.timers.clear(&Timer::Task(id));
        let steps = self.progress.remove(&id).map(|progress| progress.steps as u64);
        if let Stage::Offered(end) | Stage::Over(end) = stage {
            cx.env.audit("task", outcome(end), &id).count = steps;
        }
    }

    /// Records an undo as the session's latest change, so that undoing again brings the work back.
    pub(crate) fn record_undo(
        &mut self,
        cx: &mut Cx,
        number: SessionNo,
        by: Binding,
        span: Span,
    ) -> TaskId {
        let id = self.create(cx, number, by, Origin::Undo, None, Vec::new());
        self.wake(number).queue.remove(&id);
        let task = self.edit(id);
        (task.stage, task.review) = (Stage::Over(End::Done), Review::Taken(span));
        self.edit_session(number).last_change = Some(id);
        id
    }
}

fn outcome(end: End) -> &'static str {
    match end {
        End::Done => "done",
        End::Stopped => "stopped",
        End::CutShort => "cut_short",
        End::Failed(_) => "failed",
        End::Interrupted => "interrupted",
        End::NotRun(_) => "not_run",
        End::Removed => "removed",
        End::Released => "released",
        End::RunAgain => "run_again",
    }
}
