//! The tables of sessions and tasks, their indexes, and how a task enters them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::follow::Live;
use super::prepare::Preparation;
use super::progress::Progress;
use super::row::{End, NoUndo, Obstacle, Origin, Review, Said, Session, Stage, Task};
use crate::approval::Approvals;
use crate::delivery::{Address, Cx};
use crate::machine::{Env, Event, SessionNo, Table, Tag, TaskId, Timer, UnreadableRow};
use crate::ports::{AgentLink, Gating, Piece, Place, Row};
use crate::{AgentName, ChatId, MessageId, PromptId, SessionId, Timestamp, UserId};

/// How long pictures and files wait for the words that go with them.
const CAPTION_WINDOW: Duration = Duration::from_secs(4);
const MESSAGES_A_TASK: usize = 20;
const TASKS_A_SESSION: usize = 100;
/// Unfinished tasks; as many finished ones are kept again, for their Diff and Undo buttons.
const TASKS_CAP: usize = 1_000;

/// A message on its way to becoming a task.
pub(crate) struct Submission {
    pub(crate) to: Address,
    pub(crate) sender: UserId,
    pub(crate) sent_at: Timestamp,
    pub(crate) said: Vec<Said>,
    pub(crate) steer: bool,
    pub(crate) opened_session: bool,
}

#[derive(Default)]
pub(crate) struct Tasks {
    pub(crate) approvals: Approvals,
    /// A task begun now would only be cut off; left waiting, it runs after the restart.
    pub(crate) closing: bool,
    pub(super) sessions: Table<Session>,
    pub(super) rows: Table<Task>,
    /// An agent is absent until it has reported.
    pub(super) links: BTreeMap<AgentName, AgentLink>,
    pub(super) gating: BTreeMap<AgentName, Gating>,
    pub(super) by_id: BTreeMap<(AgentName, SessionId), SessionNo>,
    pub(super) bound: BTreeMap<Place, SessionNo>,
    pub(super) by_prompt: BTreeMap<Tag, TaskId>,
    pub(super) by_message: BTreeMap<MessageId, TaskId>,
    pub(super) live: BTreeMap<SessionNo, Live>,
    pub(super) progress: BTreeMap<TaskId, Progress>,
    pub(super) preparing: BTreeMap<TaskId, Preparation>,
    /// Waiting tasks whose message may have been recalled while we were away.
    pub(super) maybe_recalled: BTreeMap<Place, Vec<TaskId>>,
    /// The tasks that may be changing files.
    pub(super) working: BTreeSet<TaskId>,
    /// Sessions to look at once this step's input has been taken in.
    pub(super) stirred: BTreeSet<SessionNo>,
    /// How many follows have been asked for.
    pub(super) follows: u64,
    reported_busy: bool,
}

pub(super) fn prompt_id(env: &Env, task: TaskId) -> PromptId {
    format!("larkrein-{}", env.key.hex("prompt", &task.to_string(), 24)).into()
}

pub(super) fn prompt_tag(env: &Env, session: SessionNo, prompt: &PromptId) -> Tag {
    env.tag(&format!("{session}/{prompt}"))
}

impl Tasks {
    pub(crate) fn load(&mut self, row: &Row) -> Result<bool, UnreadableRow> {
        Ok(self.rows.load(row)? || self.sessions.load(row)? || self.approvals.load(row)?)
    }

    /// Whether the loaded rows are such as this module writes, which the rest of it relies on.
    pub(crate) fn check(&self, last_id: u64) -> Result<(), UnreadableRow> {
        let is_awake = |session: &Session| session.idle_since.is_none();
        self.sessions.require(|number, session| {
            number.0 <= last_id && (is_awake(session) || session.binding.is_none())
        })?;
        self.rows.require(|id, task| {
            let has_session = self.sessions.get(&task.session).is_some_and(is_awake);
            id.0.max(task.card.0) <= last_id && (has_session || !task.is_open())
        })?;
        self.approvals.check(last_id)
    }

    pub(crate) fn recover(&mut self, cx: &mut Cx, barred_groups: &[ChatId]) {
        self.approvals.recover(cx);
        for (number, session) in self.sessions.iter() {
            self.by_id.extend(session.id.clone().map(|id| ((session.agent.clone(), id), *number)));
            self.bound.extend(
                session.binding.as_ref().map(|binding| (binding.to.place.clone(), *number)),
            );
            if session.idle_since.is_none() {
                self.live.insert(*number, Live::default());
                self.stirred.insert(*number);
            }
        }
        let ids = self.rows.ids_where(|_| true);
        ids.iter().for_each(|id| self.index(*id));
        for id in ids {
            let task = self.task(id);
            match task.stage {
                Stage::Gathering => cx.env.after(CAPTION_WINDOW, Timer::Task(id)),
                Stage::Waiting => {}
                Stage::Sent | Stage::Running => drop(self.working.insert(id)),
                Stage::Reviewing(end) => self.conclude_unseen(cx, id, end),
                Stage::Background => self.conclude_unseen(cx, id, End::Done),
                Stage::Offered(_) | Stage::Over(_) => {}
            }
        }
        self.enforce_access(cx, barred_groups);
        let waiting = self.by_message.values().map(|id| self.task(*id).to.place.clone());
        for place in waiting.collect::<BTreeSet<_>>() {
            self.doubt_recalls(&mut cx.env, &place);
        }
    }

    fn index(&mut self, id: TaskId) {
        let task = self.rows.get(&id).expect("only stored tasks are indexed");
        self.by_prompt.insert(task.prompt, id);
        if task.is_open() {
            self.by_message.extend(
                self.rows.body(&id).into_iter().flatten().map(|said| (said.id.clone(), id)),
            );
            self.live.entry(task.session).or_default().queue.insert(id);
            self.stirred.insert(task.session);
        }
    }

    pub(crate) fn finish_step(&mut self, cx: &mut Cx) {
        while let Some(session) = self.stirred.pop_first() {
            self.advance(cx, session);
        }
        let busy = !self.working.is_empty();
        if std::mem::replace(&mut self.reported_busy, busy) != busy {
            cx.env.report(Event::Busy(busy));
        }
        self.evict(&cx.env, Timestamp::default(), Timestamp::default());
        self.rows.flush(&mut cx.env.step.writes);
        self.sessions.flush(&mut cx.env.step.writes);
        self.approvals.finish_step(&mut cx.env);
    }

    /// At start-up, tasks that the agent may have are left for its replay to settle.
    pub(crate) fn sweep(&mut self, cx: &mut Cx, starting: bool) {
        let retention = &cx.env.settings.retention;
        let (now, expiry) = (cx.env.now, retention.inbound_expire);
        let horizons = (now - retention.inbound_keep, now - retention.cursors_keep);
        for id in self.rows.ids_where(|task| {
            now.since(task.since) > expiry && !matches!(task.stage, Stage::Over(_))
        }) {
            let task = self.task(id);
            let followed = starting || self.live.get(&task.session).is_some_and(Live::is_current);
            let end = match task.stage {
                Stage::Gathering | Stage::Waiting => End::NotRun(Obstacle::Stale),
                Stage::Sent | Stage::Running if !followed => End::Interrupted,
                Stage::Offered(end) => {
                    self.close(cx, id, Stage::Over(end));
                    continue;
                }
                Stage::Sent
                | Stage::Running
                | Stage::Reviewing(_)
                | Stage::Background
                | Stage::Over(_) => continue,
            };
            cx.say(&task.to, cx.env.words.task_expired());
            self.close(cx, id, Stage::Over(end));
        }
        self.evict(&cx.env, horizons.0, horizons.1);
        self.approvals.sweep(&cx.env);
    }

    fn evict(&mut self, env: &Env, task_horizon: Timestamp, session_horizon: Timestamp) {
        for (id, task) in self.rows.evict(task_horizon, 2 * TASKS_CAP) {
            if self.by_prompt.get(&task.prompt) == Some(&id) {
                self.by_prompt.remove(&task.prompt);
            }
        }
        for (_, session) in self.sessions.evict(session_horizon, env.settings.retention.cursors_cap)
        {
            if let Some(id) = session.id {
                self.by_id.remove(&(session.agent, id));
            }
        }
    }

    pub(crate) fn has_room(&self, session: SessionNo) -> bool {
        let queued = self.live.get(&session).map_or(0, |live| live.queue.len());
        queued < TASKS_A_SESSION && self.rows.unfinished() < TASKS_CAP
    }

    /// Queues a message, or adds it to the pictures and files that came just before it.
    pub(crate) fn submit(&mut self, cx: &mut Cx, session: SessionNo, submission: Submission) {
        let Submission { to, sender, sent_at, said, steer, opened_session } = submission;
        let mut pieces = said.iter().flat_map(|said| &said.pieces);
        let has_words = pieces.any(|piece| match piece {
            Piece::Text(text) => !text.trim().is_empty(),
            Piece::Voice(transcript) => transcript.is_some(),
            Piece::Attachment(_) | Piece::Forwarded | Piece::Unreadable(_) => false,
        });
        let stage = if has_words { Stage::Waiting } else { Stage::Gathering };
        let last = self.live.get(&session).and_then(|live| live.queue.last().copied());
        let gathering = last.filter(|id| {
            let task = self.task(*id);
            task.stage == Stage::Gathering
                && matches!(&task.origin, Origin::Chat { sender: earlier, .. } if *earlier == sender)
                && self.rows.body(id).is_some_and(|said| said.len() < MESSAGES_A_TASK)
        });
        let id = if let Some(id) = gathering {
            self.rows
                .edit_body(&id)
                .into_iter()
                .for_each(|earlier| earlier.extend(said.iter().cloned()));
            let task = self.edit(id);
            (task.stage, task.steer) = (stage, steer);
            self.index(id);
            id
        } else {
            let owner = self
                .session(session)
                .binding
                .as_ref()
                .map_or(&sender, |binding| &binding.owner)
                .clone();
            let origin = Origin::Chat { sender, sent_at, opened_session };
            let id = self.create(cx, session, super::Binding { to, owner }, origin, None, said);
            let task = self.edit(id);
            (task.stage, task.steer) = (stage, steer);
            self.draw_now(cx, id);
            id
        };
        if has_words {
            cx.env.timers.clear(&Timer::Task(id));
        } else {
            cx.env.after(CAPTION_WINDOW, Timer::Task(id));
        }
    }

    /// Makes a waiting task. Its card appears with the first draw.
    pub(super) fn create(
        &mut self,
        cx: &mut Cx,
        session: SessionNo,
        super::Binding { to, owner }: super::Binding,
        origin: Origin,
        foreign_prompt: Option<Tag>,
        said: Vec<Said>,
    ) -> TaskId {
        let id = cx.env.next_id();
        let review = match origin {
            _ if !cx.env.settings.snapshots => Review::Missing(NoUndo::TurnedOff),
            Origin::Elsewhere => Review::Missing(NoUndo::BeganElsewhere),
            Origin::Chat { .. } | Origin::Undo => Review::NotBegun,
        };
        let prompt =
            foreign_prompt.unwrap_or_else(|| prompt_tag(&cx.env, session, &prompt_id(&cx.env, id)));
        let (card, stage, since) = (cx.env.next_id(), Stage::Waiting, cx.env.now);
        let task = Task {
            session,
            to,
            owner,
            review,
            origin,
            prompt,
            card,
            stage,
            since,
            stop: false,
            steer: false,
        };
        self.rows.put(id, task);
        self.rows.put_body(id, said);
        self.index(id);
        self.wake(session);
        id
    }

    pub(crate) fn get(&self, id: TaskId) -> Option<&Task> {
        self.rows.get(&id)
    }

    pub(super) fn task(&self, id: TaskId) -> &Task {
        self.rows.get(&id).expect("only finished tasks are evicted")
    }

    pub(super) fn edit(&mut self, id: TaskId) -> &mut Task {
        self.rows.edit(&id).expect("only finished tasks are evicted")
    }

    pub(crate) fn find_session(&self, number: SessionNo) -> Option<&Session> {
        self.sessions.get(&number)
    }

    pub(crate) fn session(&self, number: SessionNo) -> &Session {
        self.sessions.get(&number).expect("only idle sessions are evicted")
    }

    pub(super) fn edit_session(&mut self, number: SessionNo) -> &mut Session {
        self.sessions.edit(&number).expect("only idle sessions are evicted")
    }

    /// The session's unfinished tasks that `wanted` picks, oldest first.
    pub(super) fn queue_where(
        &self,
        session: SessionNo,
        wanted: impl Fn(&Task) -> bool,
    ) -> Vec<TaskId> {
        let queue = self.live.get(&session).into_iter().flat_map(|live| &live.queue);
        queue.copied().filter(|id| wanted(self.task(*id))).collect()
    }

    /// How many chats are bound, tasks are at work, and tasks wait.
    pub(crate) fn counts(&self) -> (usize, usize, usize) {
        let open: usize = self.live.values().map(|live| live.queue.len()).sum();
        (self.bound.len(), self.working.len(), open.saturating_sub(self.working.len()))
    }
}
