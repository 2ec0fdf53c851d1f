//! Carrying out the head of a chat's queue. Each step returns the job that it now waits for, or
//! `None` once the order has had its effect.

use super::inbox::Chats;
use super::row::{Open, Order, Stage};
use super::sessions::Listing;
use crate::command::{self, Command, Parsed};
use crate::delivery::{Address, Alarm, Cx};
use crate::machine::{AgentOp, Env, Fault, Returned, SessionNo, TaskId, Waiter};
use crate::ports::{HarnessError, ModelChoice, Piece, SessionRef, Trouble};
use crate::task::{Binding, Said, Submission};
use crate::{AgentName, Body, MessageId, Timestamp, UserId};

/// Who gave an order, and where.
pub(super) struct Asked {
    pub(super) id: MessageId,
    pub(super) to: Address,
    pub(super) sender: UserId,
    pub(super) sent_at: Timestamp,
}

impl Asked {
    pub(super) fn new(id: &MessageId, open: &Open) -> Self {
        Self {
            id: id.clone(),
            to: open.to.clone(),
            sender: open.sender.clone(),
            sent_at: open.sent_at,
        }
    }

    pub(super) fn waiter(&self) -> Waiter {
        Waiter::Order(self.to.place.clone())
    }

    pub(super) fn binding(&self) -> Binding {
        Binding { to: self.to.unquoted(), owner: self.sender.clone() }
    }

    /// Replies, which ends the order.
    pub(super) fn reply(&self, cx: &mut Cx, text: String) -> Option<Job> {
        cx.say(&self.to, text);
        None
    }
}

pub(super) enum Job {
    Locating {
        agent: AgentName,
        typed: Body,
    },
    Listing(Listing),
    Status,
    /// With an effort to set, or else for the menu.
    Catalogue(SessionNo, Option<Body>),
    Selecting(ModelChoice),
    FindingCommand {
        session: SessionNo,
        name: String,
        line: Body,
    },
    RunningCommand,
    RunningAdded,
    Diffing(TaskId),
    ListingChanges(TaskId),
    Restoring(TaskId),
}

/// What a step of an order gives: the job to wait for, or the reply that refuses it.
pub(super) type Next = Result<Option<Job>, String>;

/// The typed text of a message. A transcript, quote or forward is never a command.
pub(super) fn text_of(pieces: &[Piece]) -> String {
    let texts = pieces
        .iter()
        .filter_map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None });
    texts.collect::<Vec<_>>().join("\n")
}

pub(super) fn fault_words(env: &Env, returned: Returned) -> String {
    let words = env.words;
    match returned {
        Err(Fault::Agent(agent, error)) => match error {
            HarnessError::Unavailable(trouble) => words.trouble(&agent, trouble),
            HarnessError::Ambiguous => words.agent_silent(&agent),
            HarnessError::NoSuchSession => words.no_such_session(),
            HarnessError::Unsupported | HarnessError::NoImages => words.agent_cannot(&agent),
            HarnessError::Refused(_) => words.agent_refused(&agent),
        },
        Err(Fault::Snapshot(error)) => crate::task::snapshot_words(env, error),
        Ok(_) | Err(Fault::Chat(_) | Fault::File(_)) => words.outcome_unknown(),
    }
}

impl Chats {
    pub(super) fn begin(&mut self, cx: &mut Cx, asked: &Asked, order: Order) -> Option<Job> {
        let next = match order {
            Order::Message { quotes, pieces } => {
                self.message(cx, asked, Said { id: asked.id.clone(), quotes, pieces })
            }
            Order::Bind(listed) => self.bind(cx, asked, listed),
            Order::SelectModel(session, choice) => self.select_model(cx, asked, session, choice),
            Order::AgentCommand { session, line, as_prompt } => {
                self.run_command(cx, asked, session, line, as_prompt)
            }
            Order::Diff(task) => self.diff(cx, asked, task),
            Order::AskUndo(task) => self.ask_undo(cx, asked, task),
            Order::Undo(task) => self.undo(cx, asked, task),
        };
        next.unwrap_or_else(|refusal| asked.reply(cx, refusal))
    }

    pub(super) fn resume(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        job: Job,
        returned: Returned,
    ) -> Option<Job> {
        let next = match job {
            Job::Locating { agent, typed } => self.located(cx, asked, agent, &typed, returned),
            Job::Listing(listing) => self.sessions_listed(cx, asked, listing, returned),
            Job::Status => self.show_status(cx, asked, returned.ok()),
            Job::Catalogue(session, effort) => {
                self.catalogue_read(cx, asked, session, effort, returned)
            }
            Job::Selecting(choice) => super::models::selected(cx, asked, &choice, returned),
            Job::FindingCommand { session, name, line } => {
                self.command_found(cx, asked, session, (&name, line), returned)
            }
            Job::RunningCommand => super::passthrough::ran(cx, asked, returned),
            Job::RunningAdded => super::added::ran(cx, asked, returned),
            Job::Diffing(task) => self.diffed(cx, asked, task, returned),
            Job::ListingChanges(task) => self.confirm_undo(cx, asked, task, returned),
            Job::Restoring(task) => self.restored(cx, asked, task, returned),
        };
        next.unwrap_or_else(|refusal| asked.reply(cx, refusal))
    }

    fn message(&mut self, cx: &mut Cx, asked: &Asked, mut said: Said) -> Next {
        let (text, words) = (text_of(&said.pieces), cx.env.words);
        let only_text = said.pieces.iter().all(|piece| matches!(piece, Piece::Text(_)));
        match command::parse(&text) {
            Parsed::Command(Command::Steer(rest)) => {
                self.require_owner(&cx.env, asked)?;
                said.pieces.retain(|piece| !matches!(piece, Piece::Text(_)));
                if rest.is_empty() && said.pieces.is_empty() {
                    return Err(words.usage_steer());
                }
                said.pieces.insert(0, Piece::Text(rest));
                self.prompt(cx, asked, said, true)
            }
            Parsed::Command(command) if only_text => self.command(cx, asked, command),
            Parsed::Unknown { name, line }
                if only_text && cx.env.settings.commands.contains_key(&name) =>
            {
                self.run_added(cx, asked, name, &line)
            }
            Parsed::Unknown { name, line } if only_text => self.find_command(cx, asked, name, line),
            Parsed::Command(_) | Parsed::Surplus(_) | Parsed::Unknown { .. } => {
                Err(words.surplus())
            }
            Parsed::Prompt if only_text && said.quotes.is_none() && text.trim().is_empty() => {
                self.help(cx, asked)
            }
            Parsed::Prompt => {
                let session = self
                    .tasks
                    .bound_to(&asked.to.place)
                    .filter(|_| only_text && !text.trim().is_empty());
                let from = (&asked.to, &asked.sender, asked.sent_at);
                if session
                    .is_some_and(|session| self.tasks.approvals.typed(cx, session, from, &text))
                {
                    return Ok(None);
                }
                self.prompt(cx, asked, said, false)
            }
        }
    }

    fn command(&mut self, cx: &mut Cx, asked: &Asked, command: Command) -> Next {
        let words = cx.env.words;
        match command {
            Command::New(argument) => self.new_session(cx, asked, &argument),
            Command::List => self.list_sessions(cx, asked, None),
            Command::Use(which) => self.use_session(cx, asked, which),
            Command::Release => self.release(cx, asked),
            Command::Stop => {
                let reply = self.tasks.stop_in(cx, &asked.to.place, &asked.sender, asked.sent_at);
                let nothing = || self.tasks.nothing_to_stop(words, &asked.to.place);
                Ok(asked.reply(cx, reply.unwrap_or_else(nothing)))
            }
            Command::Status => self.status(cx, asked),
            Command::Help => self.help(cx, asked),
            Command::Queue => self.show_queue(cx, asked),
            Command::Model => self.read_catalogue(cx, asked, None),
            Command::Effort(effort) => self.read_catalogue(cx, asked, Some(effort)),
            Command::Get(path) if path.is_empty() => Err(words.usage_get()),
            Command::Get(path) => {
                let workspace = &self.tasks.session(self.bound(&cx.env, asked)?).workspace;
                cx.outbox.send_file(&mut cx.env, &asked.to, workspace, path);
                Ok(None)
            }
            Command::Diff => self.diff(cx, asked, self.last_change(&cx.env, asked)?),
            Command::Undo => self.ask_undo(cx, asked, self.last_change(&cx.env, asked)?),
            Command::Steer(_) => unreachable!("a steer is a prompt, and is taken as one"),
        }
    }

    pub(super) fn prompt(&mut self, cx: &mut Cx, asked: &Asked, said: Said, steer: bool) -> Next {
        let words = cx.env.words;
        match (said.pieces.as_slice(), &said.quotes) {
            ([Piece::Voice(None)], _) => return Err(words.no_transcript()),
            ([Piece::Unreadable(kind)], _) => {
                return Err(words.unreadable(cx.env.excerpt(kind, 40)));
            }
            _ => {}
        }
        let bound = self.tasks.bound_to(&asked.to.place);
        let session = match bound {
            Some(session) => session,
            None => {
                let access = &cx.env.settings.access;
                let workspace =
                    access.default_workspace.clone().filter(|workspace| access.allows(workspace));
                let workspace = workspace.ok_or_else(|| words.no_default_workspace())?;
                self.require_room(&cx.env)?;
                self.tasks.bind(
                    cx,
                    asked.binding(),
                    cx.env.settings.default_agent.clone(),
                    None,
                    workspace,
                )
            }
        };
        if !self.tasks.has_room(session) {
            cx.outbox.alarm(&mut cx.env, &asked.to, Alarm::Full);
            return Ok(None);
        }
        let (to, sender, sent_at) = (asked.to.clone(), asked.sender.clone(), asked.sent_at);
        let submission = Submission {
            to,
            sender,
            sent_at,
            said: vec![said],
            steer,
            opened_session: bound.is_none(),
        };
        self.tasks.submit(cx, session, submission);
        Ok(None)
    }

    pub(super) fn bound(&self, env: &Env, asked: &Asked) -> Result<SessionNo, String> {
        self.tasks.bound_to(&asked.to.place).ok_or_else(|| env.words.no_session())
    }

    /// Passes in an unbound chat too.
    pub(super) fn require_owner(&self, env: &Env, asked: &Asked) -> Result<(), String> {
        let binding = self
            .tasks
            .bound_to(&asked.to.place)
            .and_then(|session| self.tasks.session(session).binding.as_ref());
        if binding.is_some_and(|binding| binding.owner != asked.sender) {
            Err(env.words.owner_only())
        } else {
            Ok(())
        }
    }

    pub(super) fn require_room(&self, env: &Env) -> Result<(), String> {
        if self.tasks.has_room_for_a_session(env) { Ok(()) } else { Err(env.words.full()) }
    }

    /// Calls the agent about the chat's bound `session`, if it still is that and can be reached.
    pub(super) fn call_about(
        &self,
        env: &mut Env,
        asked: &Asked,
        session: SessionNo,
        op: impl FnOnce(SessionRef) -> AgentOp,
    ) -> Result<(), String> {
        if self.bound(env, asked)? != session {
            return Err(env.words.session_changed());
        }
        let session = self.tasks.session(session);
        let away = |trouble: Trouble| env.words.trouble(&session.agent, trouble);
        self.tasks.trouble(&session.agent).map_or(Ok(()), |trouble| Err(away(trouble)))?;
        let reference = session.reference().ok_or_else(|| env.words.session_not_ready())?;
        env.call_agent(asked.waiter(), &session.agent, op(reference));
        Ok(())
    }

    /// Records that a call which must not be repeated is about to be made.
    pub(super) fn point_of_no_return(&mut self, asked: &Asked) {
        self.edit_open(&asked.id).into_iter().for_each(|open| open.stage = Stage::Acting);
    }
}
