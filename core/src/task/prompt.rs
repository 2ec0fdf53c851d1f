//! Handing the next task to the agent, and finding out whether it arrived. A prompt is sent again
//! only when it is certain that it did not run.

use std::time::Duration;

use super::follow::{PATIENCE, obstacle};
use super::row::{End, Obstacle, Review, Stage};
use super::tasks::{Tasks, prompt_id};
use crate::delivery::Cx;
use crate::machine::{AgentOp, Fault, Returned, SessionNo, TaskId, Timer, Waiter};
use crate::ports::{HarnessError, Prompt, PromptPart, Trouble};

/// How long after a prompt call the agent's log is checked, if no event has mentioned the prompt.
const CHECK_AFTER: Duration = Duration::from_secs(5);
const NUDGE_EVERY: Duration = Duration::from_secs(30);

impl Tasks {
    /// Whether an earlier task or turn keeps `id` waiting.
    pub(super) fn is_behind(&self, id: TaskId) -> bool {
        let Some(live) = self.live.get(&self.task(id).session) else { return false };
        let blocks = |other: &TaskId| match self.task(*other).stage {
            Stage::Sent | Stage::Running => *other != id,
            Stage::Gathering | Stage::Waiting => *other < id,
            Stage::Reviewing(_) | Stage::Background | Stage::Offered(_) | Stage::Over(_) => false,
        };
        live.turn.is_some() || live.queue.iter().any(blocks)
    }

    pub(super) fn start_next(&mut self, cx: &mut Cx, number: SessionNo) {
        let live = &self.live[&number];
        if self.closing
            || !live.prompting.is_empty()
            || live
                .queue
                .iter()
                .any(|id| self.preparing.contains_key(id) && self.task(*id).is_unsent())
        {
            return;
        }
        let mut waiting = self.queue_where(number, |task| task.stage == Stage::Waiting);
        waiting.retain(|id| {
            self.maybe_recalled.get(&self.task(*id).to.place).is_none_or(|ids| !ids.contains(id))
        });
        let steering = waiting.iter().find(|id| self.task(**id).steer && live.turn.is_some());
        // The snapshot after one task must be done before the next one changes anything.
        let reviewing =
            !self.queue_where(number, |task| matches!(task.stage, Stage::Reviewing(_))).is_empty();
        let next = waiting.first().filter(|id| !reviewing && !self.is_behind(**id));
        match (steering, next) {
            (Some(&id), _) => self.prepare(cx, id),
            (None, Some(&id)) => {
                if self.task(id).steer {
                    self.edit(id).steer = false;
                }
                self.begin_work(id);
                self.prepare(cx, id);
                self.draw_soon(cx, id, true);
            }
            (None, None) => {}
        }
    }

    pub(super) fn send(&mut self, cx: &mut Cx, id: TaskId, parts: Vec<PromptPart>) {
        let number = self.task(id).session;
        let reference =
            self.session(number).reference().filter(|_| self.live[&number].is_current());
        let Some(reference) = reference else { return self.wait_again(id) };
        let task = self.edit(id);
        task.stage = Stage::Sent;
        let prompt = Prompt { id: prompt_id(&cx.env, id), steer: task.steer, parts };
        self.wake_quietly(number).prompting.insert(id);
        cx.env.audit("task", "sent", &id);
        cx.env.call_agent(
            Waiter::Prompt(id),
            &self.session(number).agent,
            AgentOp::Prompt(reference, prompt),
        );
    }

    pub(crate) fn prompted(&mut self, cx: &mut Cx, id: TaskId, returned: Returned) {
        let Some((number, stage, steer)) =
            self.get(id).map(|task| (task.session, task.stage, task.steer))
        else {
            return;
        };
        let Some(live) = self.live.get_mut(&number) else { return };
        live.prompting.remove(&id);
        self.stirred.insert(number);
        let error = match returned {
            _ if stage != Stage::Sent => return,
            Ok(_) | Err(Fault::Agent(_, HarnessError::Ambiguous)) => {
                return cx.env.after(CHECK_AFTER, Timer::Task(id));
            }
            _ if self.task(id).stop => return self.finish(cx, id, End::Stopped),
            Err(Fault::Agent(_, error)) => error,
            Err(_) => HarnessError::Unsupported,
        };
        if error == HarnessError::NoImages && self.save_pictures_instead(cx, id) {
            return;
        }
        self.wait_again(id);
        match error {
            HarnessError::NoSuchSession => self.session_gone(cx, number),
            HarnessError::Unsupported if steer => {
                self.edit(id).steer = false;
                cx.say(&self.task(id).to, cx.env.words.cannot_steer());
                self.draw_soon(cx, id, true);
            }
            HarnessError::Unavailable(_) => drop(self.call_failed(cx, number, &error)),
            _ => self.refuse(cx, id, obstacle(&error)),
        }
    }

    /// Ends one task that never ran, and says why.
    pub(super) fn refuse(&mut self, cx: &mut Cx, id: TaskId, obstacle: Obstacle) {
        let task = self.task(id);
        let reason =
            super::card::obstacle_words(&cx.env, &self.session(task.session).agent, obstacle);
        cx.say(&task.to, cx.env.words.not_run(reason));
        self.finish(cx, id, End::NotRun(obstacle));
    }

    fn wait_again(&mut self, id: TaskId) {
        self.preparing.remove(&id);
        self.working.remove(&id);
        let task = self.edit(id);
        task.stage = Stage::Waiting;
        if matches!(task.review, Review::Begun(_)) {
            task.review = Review::NotBegun;
        }
        self.stirred.insert(self.task(id).session);
    }

    /// The agent's complete log has no trace of the prompt.
    pub(super) fn take_back(&mut self, cx: &mut Cx, id: TaskId) {
        self.wait_again(id);
        let live = self.wake(self.task(id).session);
        live.failures += 1;
        if live.failures > PATIENCE {
            self.refuse(cx, id, Obstacle::Agent(Trouble::Unreachable));
        }
    }

    pub(crate) fn task_due(&mut self, cx: &mut Cx, id: TaskId) {
        let Some((number, stage)) = self.get(id).map(|task| (task.session, task.stage)) else {
            return;
        };
        match stage {
            Stage::Gathering => {
                self.edit(id).stage = Stage::Waiting;
                self.stirred.insert(number);
            }
            Stage::Sent => self.check_sent(cx, id, number),
            Stage::Running => self.enforce_stops(cx, number),
            Stage::Background => self.close(cx, id, Stage::Over(End::Done)),
            Stage::Waiting | Stage::Reviewing(_) | Stage::Offered(_) | Stage::Over(_) => {}
        }
    }

    fn check_sent(&mut self, cx: &mut Cx, id: TaskId, number: SessionNo) {
        let live = self.wake(number);
        if !live.is_current() || live.prompting.contains(&id) {
            return;
        }
        if !live.agent_queue.contains(&prompt_id(&cx.env, id)) {
            live.follow_again = true;
            return;
        }
        let idle = live.turn.is_none();
        let session = self.session(number);
        if self.task(id).stop {
            self.enforce_stops(cx, number);
        } else if let Some(session_id) = session.id.clone().filter(|_| idle) {
            cx.env.call_agent(Waiter::Nobody, &session.agent, AgentOp::Unpark(session_id));
            cx.env.after(NUDGE_EVERY, Timer::Task(id));
        } else {
            self.draw_soon(cx, id, true);
        }
    }
}
