//! Which chat is bound to which session, and when a binding is dropped.

use std::path::PathBuf;

use super::follow::Live;
use super::row::{Binding, End, Obstacle, Origin, Session, Stage, Task};
use super::tasks::Tasks;
use crate::delivery::Cx;
use crate::machine::{Env, SessionNo, TaskId};
use crate::ports::Place;
use crate::{AgentName, ChatId, SessionId, UserId};

impl Tasks {
    pub(crate) fn bound_to(&self, place: &Place) -> Option<SessionNo> {
        self.bound.get(place).copied()
    }

    /// The binding of an agent's session, wherever it is.
    pub(crate) fn binding_of(&self, agent: &AgentName, id: &SessionId) -> Option<&Binding> {
        self.session(*self.by_id.get(&(agent.clone(), id.clone()))?).binding.as_ref()
    }

    pub(crate) fn has_room_for_a_session(&self, env: &Env) -> bool {
        self.sessions.unfinished() < env.settings.retention.cursors_cap
    }

    /// Binds a chat to the agent's session `id`, or with none to a session that is yet to be made.
    pub(crate) fn bind(
        &mut self,
        cx: &mut Cx,
        binding: Binding,
        agent: AgentName,
        id: Option<SessionId>,
        workspace: PathBuf,
    ) -> SessionNo {
        let known = id.clone().and_then(|id| self.by_id.get(&(agent.clone(), id)).copied());
        let number = known.unwrap_or_else(|| {
            let number = cx.env.next_id();
            self.by_id.extend(id.clone().map(|id| ((agent.clone(), id), number)));
            let session = Session {
                needs_model: id.is_none()
                    && matches!(cx.env.settings.agents.get(&agent), Some(Some(_))),
                agent,
                id,
                workspace,
                binding: None,
                last_change: None,
                cursor: None,
                ended_turns: Vec::new(),
                children: Vec::new(),
                last_task: None,
                idle_since: None,
            };
            self.sessions.put(number, session);
            number
        });
        self.attach(cx, binding, number);
        number
    }

    pub(super) fn attach(&mut self, cx: &mut Cx, binding: Binding, number: SessionNo) {
        if self.bound_to(&binding.to.place) == Some(number) {
            return;
        }
        self.release(cx, &binding.to.place);
        if let Some(earlier) = self.session(number).binding.clone() {
            self.release(cx, &earlier.to.place);
            cx.say(&earlier.to, cx.env.words.session_moved());
        }
        cx.env.audit_by("binding", "bound", &number, &binding.owner);
        self.bound.insert(binding.to.place.clone(), number);
        self.edit_session(number).binding = Some(binding);
        // A turn that began while no one watched is picked up by the replay.
        self.wake(number).follow_again = true;
    }

    /// Makes sure that the session is followed.
    pub(super) fn wake(&mut self, number: SessionNo) -> &mut Live {
        if self.session(number).idle_since.is_some() {
            let session = self.edit_session(number);
            // What happened while no one was bound is history, and is not replayed.
            (session.idle_since, session.cursor) = (None, None);
        }
        self.stirred.insert(number);
        self.live.entry(number).or_default()
    }

    /// Unbinds the chat. Tasks sent from it still finish there; returns how many are left.
    pub(crate) fn release(&mut self, cx: &mut Cx, place: &Place) -> usize {
        let Some(number) = self.bound.remove(place) else { return 0 };
        self.edit_session(number).binding = None;
        cx.env.audit("binding", "released", &number);
        for id in self.queue_where(number, |task| task.origin == Origin::Elsewhere) {
            self.close(cx, id, Stage::Over(End::Released));
        }
        self.stirred.insert(number);
        self.queue_where(number, |_| true).len()
    }

    pub(crate) fn is_allowed(&self, env: &Env, number: SessionNo) -> bool {
        self.find_session(number).is_some_and(|session| {
            env.settings.agents.contains_key(&session.agent)
                && env.settings.access.allows(&session.workspace)
        })
    }

    /// Lets go of whatever the settings no longer allow.
    pub(crate) fn enforce_access(&mut self, cx: &mut Cx, barred_groups: &[ChatId]) {
        for number in self.live.keys().copied().collect::<Vec<_>>() {
            let allowed = self.is_allowed(&cx.env, number);
            let admits = |user: &UserId, place: &Place| {
                allowed
                    && cx.env.settings.access.users.contains(user)
                    && !barred_groups.contains(&place.chat)
            };
            let barred = self.queue_where(number, |task| {
                let admits = |user| admits(user, &task.to.place);
                !admits(&task.owner)
                    || matches!(&task.origin, Origin::Chat { sender, .. } if !admits(sender))
            });
            let binding = self.session(number).binding.clone();
            if let Some(binding) = binding.filter(|it| !admits(&it.owner, &it.to.place)) {
                cx.say(&binding.to, cx.env.words.binding_not_allowed());
                self.release(cx, &binding.to.place);
            }
            for id in barred {
                self.bar(cx, id);
            }
        }
    }

    /// Ends a task that is no longer allowed, and stops what the agent is doing for it.
    fn bar(&mut self, cx: &mut Cx, id: TaskId) {
        let task = self.task(id);
        let (number, is_ours) = (task.session, matches!(task.origin, Origin::Chat { .. }));
        let live = self.live.get(&number).filter(|live| is_ours && live.is_current());
        let leads = live.and_then(|live| live.turn.as_ref()).is_some_and(|it| it.lead == Some(id));
        let end = match task.stage {
            Stage::Over(_) => return,
            Stage::Gathering | Stage::Waiting => End::NotRun(Obstacle::NotAllowed),
            // It can be stopped only once the agent says that it has it.
            Stage::Sent if live.is_some() => {
                self.edit(id).stop = true;
                return self.enforce_stops(cx, number);
            }
            Stage::Running if leads => {
                self.cancel(cx, number);
                End::Stopped
            }
            Stage::Sent
            | Stage::Running
            | Stage::Reviewing(_)
            | Stage::Background
            | Stage::Offered(_) => End::Released,
        };
        self.close(cx, id, Stage::Over(end));
    }

    /// The agent no longer has the session. The row stays, so that its tasks can be run again in
    /// a new session in the same folder.
    pub(super) fn session_gone(&mut self, cx: &mut Cx, number: SessionNo) {
        let open = self.queue_where(number, |_| true);
        let binding = self.session(number).binding.clone();
        let to = binding
            .map(|binding| binding.to)
            .or_else(|| open.first().map(|id| self.task(*id).to.clone()));
        for id in open {
            let Task { stage, .. } = self.task(id);
            match *stage {
                Stage::Gathering | Stage::Waiting => {
                    self.finish(cx, id, End::NotRun(Obstacle::SessionGone))
                }
                Stage::Sent | Stage::Running => self.conclude_unseen(cx, id, End::Interrupted),
                Stage::Background => self.close(cx, id, Stage::Over(End::Done)),
                Stage::Reviewing(_) | Stage::Offered(_) | Stage::Over(_) => {}
            }
        }
        if let Some(to) = to {
            cx.say(&to, cx.env.words.session_gone(self.session(number).label()));
            if self.bound_to(&to.place) == Some(number) {
                self.release(cx, &to.place);
            }
        }
        let needs_model =
            matches!(cx.env.settings.agents.get(&self.session(number).agent), Some(Some(_)));
        let session = self.edit_session(number);
        (session.cursor, session.needs_model, session.children) = (None, needs_model, Vec::new());
        if let Some(key) = session.id.take().map(|id| (session.agent.clone(), id)) {
            self.by_id.remove(&key);
        }
        self.wake(number).forget();
    }
}
