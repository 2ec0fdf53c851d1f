//! Keeping each wanted session made, followed and moving, through failures of the agent.

use std::collections::BTreeSet;
use std::time::Duration;

use super::row::{End, Obstacle, Stage, Task};
use super::tasks::Tasks;
use super::turn::Turn;
use crate::delivery::Cx;
use crate::machine::{AgentOp, Env, Fault, Returned, SessionNo, TaskId, Timer, Value, Waiter};
use crate::ports::{AgentLink, Follow, HarnessError, Trouble};
use crate::{AgentName, PromptId};

/// A replay that takes longer is started again.
const REPLAY_WITHIN: Duration = Duration::from_secs(120);
/// A reconnect this quick is not worth a message.
const OUTAGE_GRACE: Duration = Duration::from_secs(3);
/// Failed calls in a row after which waiting tasks are handed back to their sender.
pub(super) const PATIENCE: u32 = 3;
/// Keeps a session's row within the store's limit.
pub(crate) const SESSION_ID_LIMIT_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Off,
    Creating,
    /// The follow is asked for. Events before its `Replaying` belong to an earlier one.
    Opening,
    Replaying,
    Current,
    Closing,
}

/// What is known about a session only while we run.
#[derive(Default)]
pub(super) struct Live {
    pub(super) phase: Phase,
    /// Unfinished tasks. Ids rise, so this is first in, first out.
    pub(super) queue: BTreeSet<TaskId>,
    pub(super) turn: Option<Turn>,
    pub(super) agent_queue: BTreeSet<PromptId>,
    /// Tasks whose prompt call has not returned.
    pub(super) prompting: BTreeSet<TaskId>,
    /// Tasks whose prompt call had returned when this follow began, so its replay can judge them.
    pub(super) doubted: BTreeSet<TaskId>,
    /// The number of the latest follow.
    pub(super) follow: u64,
    pub(super) follow_again: bool,
    /// Calls in flight that the next prompt must not overtake.
    pub(super) barriers: u32,
    pub(super) title: Option<String>,
    pub(super) failures: u32,
    /// Whether the chat has been told that the agent is not gated.
    pub(super) warned_ungated: bool,
    /// The agent would not make the session, so only a new task is reason to ask again.
    dormant: bool,
}

impl Live {
    pub(super) fn is_current(&self) -> bool {
        self.phase == Phase::Current
    }

    pub(super) fn forget(&mut self) {
        (self.phase, self.turn, self.title, self.dormant) = (Phase::Off, None, None, true);
        self.agent_queue.clear();
    }
}

pub(super) fn obstacle(error: &HarnessError) -> Obstacle {
    match error {
        HarnessError::Unavailable(trouble) => Obstacle::Agent(*trouble),
        HarnessError::Ambiguous => Obstacle::Agent(Trouble::Unreachable),
        HarnessError::NoSuchSession => Obstacle::SessionGone,
        HarnessError::NoImages | HarnessError::Unsupported | HarnessError::Refused(_) => {
            Obstacle::Refused
        }
    }
}

impl Tasks {
    pub(crate) fn link(&self, agent: &AgentName) -> Option<&AgentLink> {
        self.links.get(agent)
    }

    /// Why the agent cannot be called now, if it cannot.
    pub(crate) fn trouble(&self, agent: &AgentName) -> Option<Trouble> {
        match self.links.get(agent) {
            Some(AgentLink::Up { .. } | AgentLink::Standby) => None,
            Some(AgentLink::Down(trouble)) => Some(*trouble),
            None => Some(Trouble::Unreachable),
        }
    }

    /// Whether the session is on its way to being usable, with nothing known to be wrong.
    pub(crate) fn is_opening(&self, env: &Env, number: SessionNo) -> bool {
        let (session, live) = (self.session(number), &self.live[&number]);
        let paused = env.timers.get(&Timer::Session(number)).is_some();
        let has_model = matches!(env.settings.agents.get(&session.agent), Some(Some(_)));
        match (self.link(&session.agent), live.phase) {
            (Some(AgentLink::Down(_)), _) => false,
            (None, _) | (_, Phase::Creating | Phase::Opening | Phase::Replaying) => true,
            (_, Phase::Off | Phase::Closing) => !paused && !live.dormant,
            (_, Phase::Current) => !paused && session.needs_model && has_model,
        }
    }

    pub(super) fn sessions_of(&self, agent: &AgentName) -> Vec<SessionNo> {
        self.live.keys().copied().filter(|number| self.session(*number).agent == *agent).collect()
    }

    pub(crate) fn link_changed(&mut self, cx: &mut Cx, agent: AgentName, link: AgentLink) {
        let is_down = |link: &AgentLink| matches!(link, AgentLink::Down(_));
        let before = self.links.insert(agent.clone(), link.clone());
        if before
            .as_ref()
            .is_some_and(|before| *before == link || !(is_down(before) || is_down(&link)))
        {
            return;
        }
        let sessions = self.sessions_of(&agent);
        // An agent that is simply not started yet is no news to an idle chat.
        let is_news = before.as_ref().is_some_and(|before| !is_down(before))
            || link == AgentLink::Down(Trouble::LoginNeeded)
            || (before.is_none()
                && sessions.iter().any(|number| !self.live[number].queue.is_empty()));
        if !is_down(&link) {
            cx.env.timers.clear(&Timer::Outage(agent));
        } else if is_news {
            cx.env.after(OUTAGE_GRACE, Timer::Outage(agent));
        }
        for number in sessions {
            if is_down(&link) {
                self.lose(number);
            }
            cx.env.timers.clear(&Timer::Session(number));
            self.wake(number).failures = 0;
            if before.is_some() || is_down(&link) {
                self.queue_where(number, |_| true)
                    .into_iter()
                    .for_each(|id| self.draw_soon(cx, id, true));
            }
        }
    }

    pub(crate) fn outage_due(&mut self, cx: &mut Cx, agent: &AgentName) {
        let Some(trouble) = self.trouble(agent) else { return };
        for number in self.sessions_of(agent) {
            if let Some(binding) = &self.session(number).binding {
                cx.say(&binding.to, cx.env.words.agent_away(cx.env.words.trouble(agent, trouble)));
            }
        }
    }

    /// The follow has ended without our asking.
    pub(super) fn lose(&mut self, number: SessionNo) {
        let live = self.wake(number);
        if matches!(live.phase, Phase::Opening | Phase::Replaying | Phase::Current) {
            live.phase = Phase::Off;
        }
        self.approvals.session_lost(number);
    }

    /// Takes the next step that the session needs, if any.
    pub(super) fn advance(&mut self, cx: &mut Cx, number: SessionNo) {
        let (Some(session), Some(live)) = (self.sessions.get(&number), self.live.get_mut(&number))
        else {
            return;
        };
        let agent = session.agent.clone();
        if session.binding.is_none() && live.queue.is_empty() {
            match (live.phase, session.id.clone()) {
                (Phase::Creating | Phase::Opening | Phase::Closing, _) => {}
                (Phase::Replaying | Phase::Current, Some(id)) => {
                    live.phase = Phase::Closing;
                    cx.env.call_agent(Waiter::Unfollow(number), &agent, AgentOp::Unfollow(id));
                }
                _ if live.barriers > 0 => {}
                _ => {
                    self.live.remove(&number);
                    self.edit_session(number).idle_since = Some(cx.env.now);
                    cx.env.timers.clear(&Timer::Session(number));
                }
            }
            return;
        }
        let (phase, again, dormant) =
            (live.phase, live.follow_again, live.dormant && live.queue.is_empty());
        if self.trouble(&agent).is_some() || cx.env.timers.get(&Timer::Session(number)).is_some() {
            return;
        }
        match (phase, self.session(number).reference()) {
            (Phase::Off, None) if !dormant => {
                self.wake_quietly(number).phase = Phase::Creating;
                cx.env.call_agent(
                    Waiter::Create(number),
                    &agent,
                    AgentOp::Create(self.session(number).workspace.clone()),
                );
            }
            (Phase::Off, Some(_)) => self.follow(cx, number),
            (Phase::Current, Some(_)) if again => self.follow(cx, number),
            (Phase::Current, Some(reference)) => {
                match cx.env.settings.agents.get(&agent).cloned().flatten() {
                    _ if self.live[&number].barriers > 0 => {}
                    Some(model) if self.session(number).needs_model => {
                        self.wake_quietly(number).barriers += 1;
                        cx.env.call_agent(
                            Waiter::Configure(number),
                            &agent,
                            AgentOp::SelectModel(reference, model),
                        );
                    }
                    _ => self.start_next(cx, number),
                }
            }
            _ => {}
        }
    }

    /// The live state of a session that has one, without asking for another look at it.
    pub(super) fn wake_quietly(&mut self, number: SessionNo) -> &mut Live {
        self.live.entry(number).or_default()
    }

    fn follow(&mut self, cx: &mut Cx, number: SessionNo) {
        let sent = self.queue_where(number, |task| task.stage == Stage::Sent);
        self.follows += 1;
        let follows = self.follows;
        let live = self.wake_quietly(number);
        live.follow = follows;
        live.doubted = sent.into_iter().filter(|id| !live.prompting.contains(id)).collect();
        (live.phase, live.follow_again) = (Phase::Opening, false);
        self.approvals.session_lost(number);
        let session = self.session(number);
        let Some(reference) = session.reference() else { return };
        let follow = Follow {
            number: follows,
            from: session.cursor.clone(),
            typing: cx.env.settings.cards.streaming,
        };
        cx.env.call_agent(
            Waiter::Follow(number),
            &session.agent,
            AgentOp::Follow(reference, follow),
        );
        cx.env.after(REPLAY_WITHIN, Timer::Session(number));
    }

    pub(crate) fn session_due(&mut self, number: SessionNo) {
        match self.live.get(&number).map(|live| live.phase) {
            Some(Phase::Opening | Phase::Replaying) => self.lose(number),
            Some(_) => drop(self.stirred.insert(number)),
            None => {}
        }
    }

    pub(crate) fn created(&mut self, cx: &mut Cx, number: SessionNo, returned: Returned) {
        self.wake(number).phase = Phase::Off;
        let error = match returned {
            Ok(Value::Created(id)) if id.as_str().len() <= SESSION_ID_LIMIT_BYTES => {
                let key = (self.session(number).agent.clone(), id.clone());
                // An agent that numbers its sessions afresh reuses ids, and one id has one row.
                if let Some(&earlier) = self.by_id.get(&key) {
                    self.session_gone(cx, earlier);
                }
                self.by_id.insert(key, number);
                self.edit_session(number).id = Some(id);
                return;
            }
            Err(Fault::Agent(_, error)) => error,
            _ => HarnessError::Unsupported,
        };
        if self.call_failed(cx, number, &error) {
            self.wake(number).dormant = true;
        }
    }

    pub(crate) fn followed(&mut self, cx: &mut Cx, number: SessionNo, returned: Returned) {
        let Err(Fault::Agent(_, error)) = returned else { return };
        if self
            .live
            .get(&number)
            .is_none_or(|live| !matches!(live.phase, Phase::Opening | Phase::Replaying))
        {
            return;
        }
        cx.env.timers.clear(&Timer::Session(number));
        self.lose(number);
        if error == HarnessError::NoSuchSession {
            return self.session_gone(cx, number);
        }
        self.call_failed(cx, number, &error);
    }

    pub(crate) fn unfollowed(&mut self, number: SessionNo) {
        let live = self.wake(number);
        (live.phase, live.turn) = (Phase::Off, None);
    }

    pub(crate) fn configured(&mut self, cx: &mut Cx, number: SessionNo, returned: Returned) {
        self.wake(number).barriers -= 1;
        match returned {
            Err(Fault::Agent(
                _,
                error @ (HarnessError::Unavailable(_) | HarnessError::Ambiguous),
            )) => {
                self.call_failed(cx, number, &error);
                return;
            }
            // The prompt was meant for that model, so it does not go to another one unasked.
            Err(_) => self.hand_back(cx, number, Obstacle::ModelUnavailable, true),
            Ok(_) => {}
        }
        self.edit_session(number).needs_model = false;
    }

    /// Pauses the session. Returns whether patience ran out and its waiting tasks were handed back.
    pub(super) fn call_failed(
        &mut self,
        cx: &mut Cx,
        number: SessionNo,
        error: &HarnessError,
    ) -> bool {
        if self.trouble(&self.session(number).agent).is_some() {
            return false;
        }
        let live = self.wake(number);
        live.failures += 1;
        let failures = live.failures;
        let passing = obstacle(error) == Obstacle::Agent(Trouble::Unreachable);
        cx.env.after(cx.env.backoff(failures), Timer::Session(number));
        if passing && failures < PATIENCE {
            return false;
        }
        self.hand_back(cx, number, obstacle(error), failures == if passing { PATIENCE } else { 1 });
        true
    }

    /// Ends the waiting tasks with an offer to run them again, and says why, once. `even_if_idle`
    /// says it also when there were none.
    pub(super) fn hand_back(
        &mut self,
        cx: &mut Cx,
        number: SessionNo,
        obstacle: Obstacle,
        even_if_idle: bool,
    ) {
        let waiting = self.queue_where(number, Task::is_unsent);
        let session = self.session(number);
        let idle_chat =
            session.binding.as_ref().filter(|_| even_if_idle).map(|binding| &binding.to);
        let reason = super::card::obstacle_words(&cx.env, &session.agent, obstacle);
        match (waiting.first(), idle_chat) {
            (Some(first), _) => cx.say(&self.task(*first).to, cx.env.words.not_run(reason)),
            (None, Some(to)) => cx.say(to, reason),
            (None, None) => {}
        }
        waiting.into_iter().for_each(|id| self.finish(cx, id, End::NotRun(obstacle)));
    }
}
