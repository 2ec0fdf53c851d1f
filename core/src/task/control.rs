//! What people do to tasks: stop, remove, steer, recall, run again.

use std::time::Duration;

use super::row::{Binding, End, Origin, Stage, Task};
use super::tasks::{Submission, Tasks, prompt_id};
use crate::delivery::Cx;
use crate::machine::{AgentOp, Env, SessionNo, TaskId, Timer, Waiter};
use crate::ports::{Piece, Place};
use crate::render::Verb;
use crate::wording::Words;
use crate::{MessageId, Timestamp, UserId};

/// How long a stop may take before it is asked for again.
const INSIST_AFTER: Duration = Duration::from_secs(10);

/// A list that hangs must not stop a chat's work for longer.
const RECALLS_KNOWN_WITHIN: Duration = Duration::from_secs(15);

/// A session as `/status` and `/queue` show it.
pub(crate) struct Activity {
    pub(crate) title: Option<String>,
    pub(crate) running: bool,
    /// The opening of each message that waits, oldest first.
    pub(crate) waiting: Vec<(TaskId, String)>,
    /// Prompts typed elsewhere that wait in the agent's own queue.
    pub(crate) waiting_elsewhere: usize,
}

impl Tasks {
    /// Whether the task is the one that a person would call running.
    fn is_at_work(&self, id: TaskId) -> bool {
        match self.task(id).stage {
            Stage::Running => true,
            Stage::Gathering | Stage::Waiting | Stage::Sent => !self.is_behind(id),
            Stage::Reviewing(_) | Stage::Background | Stage::Offered(_) | Stage::Over(_) => false,
        }
    }

    /// `/stop`, written at `sent_at`. Returns the reply, or `None` if nothing is running.
    pub(crate) fn stop_in(
        &mut self,
        cx: &mut Cx,
        place: &Place,
        user: &UserId,
        sent_at: Timestamp,
    ) -> Option<String> {
        let bound = self.bound_to(place);
        // A task from before `/new` or `/release` may still be running for this chat.
        let others = self.working.iter().copied().filter(|id| self.task(*id).to.place == *place);
        let mut candidates =
            bound.into_iter().flat_map(|number| self.queue_where(number, |_| true)).chain(others);
        let number = if let Some(id) = candidates.find(|id| self.is_at_work(*id)) {
            let task = self.task(id);
            // A late `/stop` was not meant for what was written after it.
            if matches!(task.origin, Origin::Chat { sent_at: written, .. } if written > sent_at) {
                return None;
            }
            if task.owner != *user {
                return Some(cx.env.words.owner_only());
            }
            let number = task.session;
            self.stop(cx, id, End::Stopped, user);
            number
        } else {
            let number = bound.filter(|number| {
                self.live[number].turn.is_some() && self.live[number].is_current()
            })?;
            if self.session(number).binding.as_ref().is_some_and(|binding| binding.owner != *user) {
                return Some(cx.env.words.owner_only());
            }
            self.cancel(cx, number);
            number
        };
        let elsewhere = self.activity(cx, number).waiting_elsewhere;
        Some(cx.env.words.stop_taken(self.queue_where(number, Task::is_unsent).len() + elsewhere))
    }

    /// The reply to a `/stop` that found no turn to end.
    pub(crate) fn nothing_to_stop(&self, words: Words, place: &Place) -> String {
        let has_background =
            |number| !self.queue_where(number, |task| task.stage == Stage::Background).is_empty();
        if self.bound_to(place).is_some_and(has_background) {
            words.only_background()
        } else {
            words.nothing_running()
        }
    }

    /// `unsent_end` is how it ends if the agent has not seen it.
    fn stop(&mut self, cx: &mut Cx, id: TaskId, unsent_end: End, by: &UserId) {
        cx.env.audit_by("task", "stop_asked", &id, by);
        if self.task(id).is_unsent() {
            return self.finish(cx, id, unsent_end);
        }
        self.edit(id).stop = true;
        self.approvals.task_stopped(cx, self.task(id).session, id);
        self.enforce_stops(cx, self.task(id).session);
        self.draw_soon(cx, id, true);
    }

    /// Passes on each stored wish to stop, as soon as and for as long as the agent can act on it.
    pub(super) fn enforce_stops(&mut self, cx: &mut Cx, number: SessionNo) {
        if !self.live.get(&number).is_some_and(|live| live.is_current()) {
            return;
        }
        for id in self.queue_where(number, |task| {
            task.stop && matches!(task.stage, Stage::Sent | Stage::Running)
        }) {
            let (prompt, session) = (prompt_id(&cx.env, id), self.session(number));
            if self.task(id).stage == Stage::Running {
                self.cancel(cx, number);
            } else if let Some(session_id) =
                session.id.clone().filter(|_| self.live[&number].agent_queue.contains(&prompt))
            {
                cx.env.call_agent(
                    Waiter::Nobody,
                    &session.agent,
                    AgentOp::Withdraw(session_id, prompt),
                );
            }
            cx.env.after(INSIST_AFTER, Timer::Task(id));
        }
    }

    pub(super) fn cancel(&mut self, cx: &mut Cx, number: SessionNo) {
        let session = self.session(number);
        let Some(id) = session.id.clone() else { return };
        cx.env.call_agent(Waiter::Cancel(number), &session.agent, AgentOp::Cancel(id));
        let live = self.wake_quietly(number);
        // A slow cancel must not hit the next task's turn.
        live.barriers += 1;
        live.turn.iter_mut().for_each(|turn| turn.cancelled = true);
    }

    pub(crate) fn cancelled(&mut self, number: SessionNo) {
        self.wake(number).barriers -= 1;
    }

    /// A recalled message that the agent has not started on never runs.
    pub(crate) fn recalled(&mut self, cx: &mut Cx, message: &MessageId) {
        let Some(&id) = self.by_message.get(message) else { return };
        let task = self.task(id);
        let Origin::Chat { sender, .. } = task.origin.clone() else { return };
        let one_of_several = self.rows.body(&id).is_some_and(|said| said.len() > 1);
        if task.is_unsent() && one_of_several && !self.preparing.contains_key(&id) {
            self.by_message.remove(message);
            self.rows
                .edit_body(&id)
                .into_iter()
                .for_each(|said| said.retain(|one| one.id != *message));
        } else if task.is_unsent() || task.stage == Stage::Sent {
            self.stop(cx, id, End::Removed, &sender);
        }
    }

    /// Holds back the tasks that wait in `place` until its list has been read, or for a short
    /// while. Returns when the oldest of them was written.
    pub(crate) fn doubt_recalls(&mut self, env: &mut Env, place: &Place) -> Option<Timestamp> {
        let waits_here =
            |id: &&TaskId| self.task(**id).is_unsent() && self.task(**id).to.place == *place;
        let waiting: Vec<TaskId> = self.by_message.values().filter(waits_here).copied().collect();
        let written_at = |id: &TaskId| match self.task(*id).origin {
            Origin::Chat { sent_at, .. } if sent_at > Timestamp::default() => Some(sent_at),
            _ => None,
        };
        let oldest = waiting.iter().filter_map(written_at).min()?;
        self.maybe_recalled.insert(place.clone(), waiting);
        env.after(RECALLS_KNOWN_WITHIN, Timer::Recalls(place.clone()));
        Some(oldest)
    }

    pub(crate) fn recalls_known(&mut self, env: &mut Env, place: &Place) {
        env.timers.clear(&Timer::Recalls(place.clone()));
        for id in self.maybe_recalled.remove(place).unwrap_or_default() {
            self.stirred.extend(self.rows.get(&id).map(|task| task.session));
        }
    }

    /// A button of a task. Returns the toast, as an error if the tap did nothing.
    pub(crate) fn tapped(
        &mut self,
        cx: &mut Cx,
        verb: Verb,
        id: TaskId,
        user: &UserId,
    ) -> Result<String, String> {
        let words = cx.env.words;
        let task = self.get(id).ok_or_else(|| words.tap_too_late())?;
        let is_sender = matches!(&task.origin, Origin::Chat { sender, .. } if sender == user);
        if task.owner != *user && !(is_sender && matches!(verb, Verb::Remove | Verb::Rerun)) {
            return Err(words.owner_only());
        }
        match (verb, task.stage) {
            (Verb::Stop, Stage::Gathering | Stage::Waiting | Stage::Sent | Stage::Running) => {
                self.stop(cx, id, End::Stopped, user);
                Ok(words.stopping())
            }
            (Verb::Remove, Stage::Gathering | Stage::Waiting | Stage::Sent) => {
                self.stop(cx, id, End::Removed, user);
                Ok(words.removed())
            }
            (Verb::Steer, Stage::Gathering | Stage::Waiting)
                if !self.preparing.contains_key(&id) =>
            {
                let number = task.session;
                self.edit(id).steer = true;
                self.stirred.insert(number);
                Ok(words.steering())
            }
            (Verb::Rerun, Stage::Offered(_)) => self.run_again(cx, id, user),
            (Verb::Steer, Stage::Waiting | Stage::Sent) | (_, Stage::Running) => {
                Err(words.already_started())
            }
            _ => Err(words.already_over()),
        }
    }

    fn run_again(&mut self, cx: &mut Cx, id: TaskId, user: &UserId) -> Result<String, String> {
        let (Task { session: number, to, owner, .. }, words) =
            (self.task(id).clone(), cx.env.words);
        if !self.is_allowed(&cx.env, number) || !cx.env.settings.access.users.contains(&owner) {
            return Err(words.not_allowed_any_more());
        }
        if !self.has_room(number) {
            return Err(words.full());
        }
        let session = self.session(number);
        let opened_session = session.id.is_none() && session.binding.is_none();
        match &session.binding {
            Some(binding) if binding.owner != owner => return Err(words.session_taken()),
            None if self.bound_to(&to.place).is_none() => {
                self.attach(cx, Binding { to: to.unquoted(), owner }, number)
            }
            _ => {}
        }
        let said = self.rows.body(&id).cloned().unwrap_or_default();
        self.close(cx, id, Stage::Over(End::RunAgain));
        let submission = Submission {
            to,
            sender: user.clone(),
            sent_at: Timestamp::default(),
            said,
            steer: false,
            opened_session,
        };
        self.submit(cx, number, submission);
        Ok(words.running_again())
    }

    pub(crate) fn activity(&self, cx: &Cx, number: SessionNo) -> Activity {
        let (live, open) = (&self.live[&number], self.queue_where(number, |_| true));
        let opening = |id: TaskId| {
            let mut pieces =
                self.rows.body(&id).into_iter().flatten().flat_map(|said| &said.pieces);
            let text = pieces.find_map(|piece| match piece {
                Piece::Text(text) | Piece::Voice(Some(text)) => Some(cx.env.excerpt(text, 60)),
                _ => None,
            });
            (id, text.unwrap_or_else(|| cx.env.words.an_attachment()))
        };
        let waits = |id: &TaskId| {
            matches!(self.task(*id).stage, Stage::Gathering | Stage::Waiting | Stage::Sent)
        };
        let away = self.trouble(&self.session(number).agent).is_some();
        let (waiting, at_work): (Vec<_>, Vec<_>) =
            open.iter().partition(|id| waits(id) && (away || !self.is_at_work(**id)));
        let ours_there =
            open.iter().filter(|id| live.agent_queue.contains(&prompt_id(&cx.env, **id))).count();
        Activity {
            title: live.title.clone(),
            running: !at_work.is_empty() || (live.turn.is_some() && !away),
            waiting: waiting.into_iter().map(opening).collect(),
            waiting_elsewhere: live.agent_queue.len() - ours_there,
        }
    }
}
