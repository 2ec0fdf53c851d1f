//! A session's events: which task each turn belongs to, and what a replay proves.

use std::collections::BTreeSet;
use std::time::Duration;

use super::follow::Phase;
use super::row::{End, Failure, NoUndo, Obstacle, Origin, Said, Stage};
use super::tasks::{Tasks, prompt_id, prompt_tag};
use crate::approval::Asker;
use crate::delivery::{Alarm, Cx};
use crate::machine::{AgentOp, SessionNo, Tag, TaskId, Timer, Waiter};
use crate::ports::{AgentLink, Ending, Piece, Request, SessionEvent};
use crate::{AgentName, Body, Cursor, PromptId, SessionId};

/// More than any replay repeats.
const ENDED_TURNS_KEPT: usize = 8;
const CHILDREN_KEPT: usize = 24;
/// How long an idle agent may leave a prompt of ours in its queue before it is nudged.
const PARKED_AFTER: Duration = Duration::from_secs(2);

pub(super) struct Turn {
    tag: Tag,
    /// Whether it had already ended before this replay.
    repeat: bool,
    /// The task that shows its progress.
    pub(super) lead: Option<TaskId>,
    /// Whether a person's prompt has been claimed; later ones only steer.
    prompted: bool,
    pub(super) tasks: BTreeSet<TaskId>,
    /// Whether we asked to cancel it.
    pub(super) cancelled: bool,
    answer: Option<Body>,
    /// Answers that were finished before a steer kept the turn going.
    earlier_answers: Vec<Body>,
    spawned: Vec<Tag>,
    resumed: Vec<Tag>,
    pub(super) blocks_told: BTreeSet<Tag>,
}

impl Tasks {
    pub(crate) fn session_event(
        &mut self,
        cx: &mut Cx,
        agent: AgentName,
        id: SessionId,
        event: SessionEvent,
    ) {
        let Some(&number) = self.by_id.get(&(agent, id)) else { return };
        let Some(live) = self.live.get_mut(&number) else { return };
        match (live.phase, &event) {
            // An earlier follow may have read the log before our latest prompt was in it.
            (Phase::Opening, SessionEvent::Replaying(follow)) if *follow == live.follow => {}
            (Phase::Replaying | Phase::Current, _) => {}
            _ => return,
        }
        match event {
            SessionEvent::Replaying(_) => {
                (live.phase, live.turn) = (Phase::Replaying, None);
                for id in self.queue_where(number, |task| task.stage == Stage::Running) {
                    self.progress.entry(id).or_default().restart();
                }
            }
            SessionEvent::CaughtUp { cursor, queued, complete } => {
                self.caught_up(cx, number, cursor, queued, complete)
            }
            SessionEvent::Lost => {
                self.lose(number);
                cx.env.after(cx.env.backoff(1), Timer::Session(number));
            }
            SessionEvent::Queued(prompt) => {
                live.agent_queue.insert(prompt);
                self.enforce_stops(cx, number);
            }
            SessionEvent::Dropped(prompt) => {
                live.agent_queue.remove(&prompt);
                let id = self.by_prompt.get(&prompt_tag(&cx.env, number, &prompt)).copied();
                if let Some(id) = id.filter(|id| self.task(*id).stage == Stage::Sent) {
                    self.finish(cx, id, End::Removed);
                }
            }
            SessionEvent::Titled(title) => live.title = Some(cx.env.excerpt(&title, 80)),
            SessionEvent::ContextLost => {
                let first = self.queue_where(number, |_| true).first().map(|id| &self.task(*id).to);
                if let Some(to) =
                    first.or(self.session(number).binding.as_ref().map(|binding| &binding.to))
                {
                    cx.say(to, cx.env.words.context_lost());
                }
            }
            SessionEvent::TurnStarted(turn) => {
                self.turn_started(cx, number, cx.env.tag(turn.as_str()))
            }
            SessionEvent::TurnEnded { ending, cursor } => {
                self.turn_ended(cx, number, &ending);
                self.edit_session(number).cursor = Some(cursor);
            }
            SessionEvent::Settled(request, outcome) => {
                self.approvals.settled(cx, number, &request, outcome);
                if let Some(id) = self.turn_of(number).and_then(|turn| turn.lead) {
                    let awaiting = cx.env.words.title_awaiting();
                    let says_so = self.progress.get(&id).is_some_and(|it| it.title == awaiting);
                    self.draw_soon(cx, id, says_so);
                }
            }
            event if live.turn.as_ref().is_some_and(|turn| !turn.repeat) => {
                self.within_turn(cx, number, event)
            }
            _ => {}
        }
    }

    pub(super) fn turn_of(&mut self, number: SessionNo) -> Option<&mut Turn> {
        self.live.get_mut(&number)?.turn.as_mut()
    }

    fn turn_started(&mut self, cx: &mut Cx, number: SessionNo, tag: Tag) {
        self.turn_ended(cx, number, &Ending::Interrupted);
        let repeat = self.session(number).ended_turns.contains(&tag);
        self.wake_quietly(number).turn = Some(Turn {
            tag,
            repeat,
            lead: None,
            prompted: false,
            tasks: BTreeSet::new(),
            cancelled: false,
            answer: None,
            earlier_answers: Vec::new(),
            spawned: Vec::new(),
            resumed: Vec::new(),
            blocks_told: BTreeSet::new(),
        });
    }

    fn within_turn(&mut self, cx: &mut Cx, number: SessionNo, event: SessionEvent) {
        match event {
            SessionEvent::Claimed { prompt, text } => self.claimed(cx, number, &prompt, &text),
            SessionEvent::Resumed(child) => {
                let child = child.map(|name| cx.env.tag(&name));
                let children = self.session(number).children.clone();
                let Some(turn) = self.turn_of(number) else { return };
                let earlier = children.iter().map(|(tag, _)| tag).chain(&turn.spawned);
                let child =
                    child.or_else(|| earlier.copied().find(|tag| !turn.resumed.contains(tag)));
                turn.resumed.extend(child);
                let parent =
                    children.iter().find(|(tag, _)| Some(*tag) == child).map(|(_, parent)| *parent);
                if let Some(id) = parent.filter(|id| self.can_continue(number, *id)) {
                    self.join(cx, number, id, false);
                }
            }
            SessionEvent::Spawned(child) => {
                self.lead(cx, number);
                self.turn_of(number)
                    .into_iter()
                    .for_each(|turn| turn.spawned.push(cx.env.tag(&child)));
            }
            SessionEvent::Answer(text) => {
                self.lead(cx, number);
                self.turn_of(number).into_iter().for_each(|turn| turn.answer = Some(text.clone()));
            }
            SessionEvent::Asked(request) => self.asked(cx, number, request),
            SessionEvent::Blocked(notice) => self.blocked(cx, number, &notice),
            progress => {
                let Some(id) = self.lead(cx, number) else { return };
                self.progress.entry(id).or_default().note(&cx.env, progress);
                self.draw_soon(cx, id, false);
            }
        }
    }

    fn claimed(&mut self, cx: &mut Cx, number: SessionNo, prompt: &PromptId, text: &str) {
        self.wake_quietly(number).agent_queue.remove(prompt);
        if let Some(turn) = self.turn_of(number) {
            turn.earlier_answers.extend(turn.answer.take());
        }
        let tag = prompt_tag(&cx.env, number, prompt);
        let first =
            self.turn_of(number).is_some_and(|turn| !std::mem::replace(&mut turn.prompted, true));
        let known = self
            .by_prompt
            .get(&tag)
            .copied()
            .filter(|id| self.task(*id).stage != Stage::Over(End::Released));
        if let Some(id) =
            known.or_else(|| first.then(|| self.adopt(cx, number, Some(tag), text)).flatten())
        {
            self.join(cx, number, id, first);
        }
        self.enforce_stops(cx, number);
    }

    /// Makes a task of work that began elsewhere, if a chat is watching.
    fn adopt(
        &mut self,
        cx: &mut Cx,
        number: SessionNo,
        prompt: Option<Tag>,
        text: &str,
    ) -> Option<TaskId> {
        let binding = self.session(number).binding.clone()?;
        if !self.has_room(number) || cx.outbox.is_full(&cx.env) {
            cx.outbox.alarm(&mut cx.env, &binding.to, Alarm::Full);
            return None;
        }
        let pieces = vec![Piece::Text(cx.env.excerpt(text, 200).into())];
        let said = Said { id: "".into(), quotes: None, pieces };
        Some(self.create(cx, number, binding, Origin::Elsewhere, prompt, vec![said]))
    }

    /// The task that shows this turn. A turn that no one prompted continues the last task.
    pub(super) fn lead(&mut self, cx: &mut Cx, number: SessionNo) -> Option<TaskId> {
        let turn = self.turn_of(number)?;
        if turn.lead.is_some() || turn.prompted {
            return turn.lead;
        }
        let last = self.session(number).last_task.filter(|id| self.can_continue(number, *id));
        let id = last.or_else(|| self.adopt(cx, number, None, ""))?;
        self.join(cx, number, id, true);
        Some(id)
    }

    fn can_continue(&self, number: SessionNo, id: TaskId) -> bool {
        self.get(id).is_some_and(|task| match task.stage {
            Stage::Running | Stage::Reviewing(_) | Stage::Background => true,
            Stage::Over(End::Done | End::CutShort | End::Stopped | End::Failed(_)) => {
                self.bound_to(&task.to.place) == Some(number)
            }
            _ => false,
        })
    }

    fn join(&mut self, cx: &mut Cx, number: SessionNo, id: TaskId, takes_lead: bool) {
        let Some(turn) = self.turn_of(number) else { return };
        turn.tasks.insert(id);
        let leads = takes_lead || turn.lead.is_none();
        if leads {
            turn.lead = Some(id);
        }
        let task = self.task(id);
        let (stage, has_card) =
            (task.stage, task.origin != Origin::Elsewhere || task.stage != Stage::Waiting);
        self.preparing.remove(&id);
        cx.env.timers.clear(&Timer::Task(id));
        if stage != Stage::Running {
            let task = self.edit(id);
            task.stop &= matches!(stage, Stage::Sent);
            (task.stage, task.since) = (Stage::Running, cx.env.now);
            cx.env.audit("task", "running", &id);
        }
        let live = self.wake_quietly(number);
        live.queue.insert(id);
        live.failures = 0;
        if leads && !self.working.contains(&id) {
            // Whatever happened in the folder since the first snapshot, or without one, is unknown.
            self.distrust(id, NoUndo::BeganElsewhere);
            self.begin_work(id);
        }
        if leads && self.session(number).last_task != Some(id) {
            self.edit_session(number).last_task = Some(id);
        }
        if !has_card || matches!(stage, Stage::Offered(_) | Stage::Over(_)) {
            self.draw_now(cx, id);
        } else {
            self.draw_soon(cx, id, true);
        }
    }

    fn asked(&mut self, cx: &mut Cx, number: SessionNo, request: Request) {
        let Some(id) = self.lead(cx, number) else { return };
        let (task, session) = (self.task(id), self.session(number).clone());
        let Some(session_id) = &session.id else { return };
        let web_url = match self.link(&session.agent) {
            Some(AgentLink::Up { web_url }) => web_url.clone().filter(|url| url.len() <= 256),
            _ => None,
        };
        let (agent, label, to, owner) =
            (session.agent.clone(), session.label(), task.to.clone(), task.owner.clone());
        let asker = Asker { agent, session: number, task: id, label, web_url, to, owner };
        self.approvals.asked(cx, asker, session_id, &session.workspace, request, None);
        self.draw_soon(cx, id, false);
    }

    fn turn_ended(&mut self, cx: &mut Cx, number: SessionNo, ending: &Ending) {
        let live = self.wake(number);
        let seen_live = live.is_current();
        let Some(turn) = live.turn.take().filter(|turn| !turn.repeat) else { return };
        let session = self.edit_session(number);
        session.ended_turns.push(turn.tag);
        session.ended_turns.drain(..session.ended_turns.len().saturating_sub(ENDED_TURNS_KEPT));
        session.children.extend(turn.spawned.iter().filter_map(|child| Some((*child, turn.lead?))));
        session.children.retain(|(child, _)| !turn.resumed.contains(child));
        session.children.drain(..session.children.len().saturating_sub(CHILDREN_KEPT));
        let end = match ending {
            Ending::Completed => End::Done,
            Ending::Stopped => End::Stopped,
            Ending::CutShort => End::CutShort,
            Ending::Interrupted => End::Interrupted,
            Ending::Failed(code) => End::Failed(Failure::from_code(code)),
        };
        // A stop cuts off only the last answer.
        let last = turn.answer.filter(|_| end != End::Stopped);
        let answers: Vec<_> = turn.earlier_answers.into_iter().chain(last).collect();
        let mut told = BTreeSet::new();
        for id in turn
            .lead
            .into_iter()
            .chain(turn.tasks.iter().copied().filter(|id| Some(*id) != turn.lead))
        {
            if told.insert(self.task(id).to.place.clone()) {
                self.announce(cx, id, end, &answers, turn.prompted);
            }
            if seen_live { self.conclude(cx, id, end) } else { self.conclude_unseen(cx, id, end) }
        }
        if seen_live && matches!(end, End::Stopped | End::Interrupted) {
            self.mind_parked(cx, number, turn.cancelled);
        }
        self.nudge_later(cx, number);
    }

    /// A cancel or a crash parks the agent's own queue. Our Stop promises that it goes on; after
    /// anyone else's, the chat is told instead.
    fn mind_parked(&mut self, cx: &mut Cx, number: SessionNo, we_cancelled: bool) {
        let parked = self.wake_quietly(number).agent_queue.len();
        let session = self.session(number);
        let ours_follow = !self
            .queue_where(number, |task| matches!(task.stage, Stage::Waiting | Stage::Sent))
            .is_empty();
        match (&session.id, &session.binding) {
            _ if parked == 0 || ours_follow => {}
            (Some(id), _) if we_cancelled => {
                cx.env.call_agent(Waiter::Nobody, &session.agent, AgentOp::Unpark(id.clone()))
            }
            (_, Some(binding)) => cx.say(&binding.to, cx.env.words.parked(parked)),
            _ => {}
        }
    }

    fn nudge_later(&mut self, cx: &mut Cx, number: SessionNo) {
        for id in self.queue_where(number, |task| task.stage == Stage::Sent) {
            cx.env.after(PARKED_AFTER, Timer::Task(id));
        }
    }

    fn caught_up(
        &mut self,
        cx: &mut Cx,
        number: SessionNo,
        cursor: Cursor,
        queued: Vec<PromptId>,
        complete: bool,
    ) {
        cx.env.timers.clear(&Timer::Session(number));
        if self.session(number).cursor.as_ref() != Some(&cursor) {
            self.edit_session(number).cursor = Some(cursor);
        }
        let live = self.wake(number);
        (live.phase, live.agent_queue) = (Phase::Current, queued.into_iter().collect());
        live.turn.take_if(|turn| turn.repeat);
        let doubted = std::mem::take(&mut live.doubted);
        let (idle, in_turn) = (
            live.turn.is_none(),
            live.turn.as_ref().map(|turn| turn.tasks.clone()).unwrap_or_default(),
        );
        for id in
            self.queue_where(number, |task| matches!(task.stage, Stage::Sent | Stage::Running))
        {
            let (task, in_queue) =
                (self.task(id), self.live[&number].agent_queue.contains(&prompt_id(&cx.env, id)));
            match task.stage {
                _ if in_turn.contains(&id) => {}
                _ if in_queue => self.edit(id).stage = Stage::Sent,
                Stage::Sent if !doubted.contains(&id) => {}
                Stage::Sent if task.stop => self.finish(cx, id, End::Stopped),
                Stage::Sent if complete => self.take_back(cx, id),
                _ => {
                    self.announce(cx, id, End::Interrupted, &[], true);
                    self.conclude_unseen(cx, id, End::Interrupted);
                }
            }
        }
        // Nothing runs ahead of them, so they have waited for the agent or for us to come back.
        let oldest = self
            .queue_where(number, super::row::Task::is_unsent)
            .first()
            .map(|id| self.task(*id).since);
        if idle && oldest.is_some_and(|since| cx.env.is_stale(since)) {
            self.hand_back(cx, number, Obstacle::Stale, false);
        }
        self.approvals.caught_up(cx, number);
        self.enforce_stops(cx, number);
        self.nudge_later(cx, number);
    }
}
