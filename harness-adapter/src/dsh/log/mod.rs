//! Turns dsh's session log into [`SessionEvent`]s, with no I/O.
//!
//! What ran is concluded from the log alone, never from a call's reply. Unknown records and fields
//! are passed over.

mod dialog;
mod event;
mod history;
mod inbox;
mod tools;
mod turn;

use larkrein_core::RequestId;
use larkrein_core::ports::{Ending, SessionEvent};
use serde::Deserialize;
use serde_json::Value;

pub(super) use dialog::Dialog;
use event::{Event, Kind};
use history::Position;
pub(super) use history::{History, Page, Projections, Snapshot};
pub(super) use inbox::Waiting;
use inbox::{Inbox, Message};
pub(super) use turn::Standing;
use turn::Turn;

/// Bounds the places kept for queued messages that lie further back than we read.
const MAX_UNKNOWN_MESSAGES: usize = 1_000;

/// An item of `session/follow` after the first: a record, or a piece of the model's stream.
#[derive(Deserialize)]
pub(super) struct Item {
    event: Option<Event>,
    #[serde(default)]
    frame: Value,
}

/// What is known of one session.
pub(super) struct Log {
    inbox: Inbox,
    turn: Option<Turn>,
    last_turn_end: Position,
    last_record: Position,
    next_seq: u64,
}

impl Log {
    /// The session as `history` leaves it, and its events from `Replaying` to `CaughtUp`.
    pub(super) fn replay(
        follow: u64,
        history: History,
        dialogs: &[Dialog],
    ) -> (Self, Vec<SessionEvent>) {
        let complete = history.is_complete();
        let mut inbox = Inbox::default();
        for (list, trace) in inbox.lists.iter_mut().zip(history.traces) {
            list.resize(trace.length.unwrap_or(0).min(MAX_UNKNOWN_MESSAGES), Message::default());
        }
        for splice in history.prelude.into_iter().rev() {
            inbox.splice(splice, &mut Vec::new());
        }
        inbox.removed.clear();
        let mut log = Self {
            inbox,
            turn: None,
            last_turn_end: history.start.unwrap_or_default(),
            last_record: history.start.unwrap_or_default(),
            next_seq: history.through_seq.saturating_add(1).try_into().unwrap_or(0),
        };

        let mut out = vec![SessionEvent::Replaying(follow)];
        for event in history.replay.into_iter().rev() {
            log.apply(event, &mut out);
        }
        log.inbox.drop_removed(&mut out);
        if let Some(lists) = history.inbox {
            log.inbox.lists = lists;
        }
        log.type_on(history.typed, &mut out);
        log.ask(dialogs, &mut out);
        out.extend(history.title.and_then(titled));
        let queued = log.queue().map(|waiting| waiting.prompt.clone()).collect();
        out.push(SessionEvent::CaughtUp { cursor: log.last_turn_end.cursor(), queued, complete });
        (log, out)
    }

    pub(super) fn advance(&mut self, item: Item, out: &mut Vec<SessionEvent>) {
        if let Some(event) = item.event {
            self.next_seq = event.seq.saturating_add(1);
            self.apply(event, out);
        } else if let Some(text) = event::typed(&item.frame["chunk"]) {
            self.type_on(text, out);
        }
    }

    /// Reports the requests that have become answerable. `dialogs` are this session's.
    pub(super) fn ask(&mut self, dialogs: &[Dialog], out: &mut Vec<SessionEvent>) {
        if let Some(turn) = &mut self.turn {
            turn.ask(dialogs, out);
        }
    }

    pub(super) fn standing<'a>(&self, request: &RequestId, dialogs: &'a [Dialog]) -> Standing<'a> {
        self.turn.as_ref().map_or(Standing::Over, |turn| turn.standing(request, dialogs))
    }

    /// People's prompts in the queue, in the order in which they will run.
    pub(super) fn queue(&self) -> impl Iterator<Item = Waiting<'_>> {
        self.inbox.waiting()
    }

    /// The number of the first record that has not been read.
    pub(super) fn next_seq(&self) -> u64 {
        self.next_seq
    }

    /// Whether a prompt has just left the queue, which the next record may put back.
    pub(super) fn has_unconfirmed_drop(&self) -> bool {
        !self.inbox.removed.is_empty()
    }

    /// Concludes that no such record is coming.
    pub(super) fn confirm_drops(&mut self, out: &mut Vec<SessionEvent>) {
        self.inbox.drop_removed(out);
    }

    pub(super) fn has_open_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Closes a turn whose end will never be logged. dsh 0.1 fails to write the end of a turn that
    /// was cancelled while it waited for the model.
    pub(super) fn abandon_turn(&mut self, out: &mut Vec<SessionEvent>) {
        if self.has_open_turn() {
            self.end_turn(Ending::Stopped, out);
        }
    }

    fn type_on(&self, text: String, out: &mut Vec<SessionEvent>) {
        if self.turn.is_some() && !text.is_empty() {
            out.push(SessionEvent::Typing(text.into()));
        }
    }

    fn apply(&mut self, event: Event, out: &mut Vec<SessionEvent>) {
        if let Kind::TurnStart { .. } = event.kind {
            self.abandon_turn(out);
        }
        self.last_record = Position::of(&event);
        match event.kind {
            Kind::Spliced(splice) => {
                let taken = self.inbox.splice(splice, out);
                if let Some(turn) = &mut self.turn {
                    taken.into_iter().for_each(|message| turn.take_up(message, out));
                }
            }
            Kind::TurnStart { number } => {
                self.turn = Some(Turn::default());
                // A crash can lose a turn, whose number is then used again.
                out.push(SessionEvent::TurnStarted(format!("{number}-{}", event.time).into()));
            }
            Kind::TurnEnd(ending) => self.end_turn(ending, out),
            Kind::Title(title) => out.extend(titled(title)),
            _ => {
                if let Some(turn) = &mut self.turn {
                    turn.apply(event, out);
                }
            }
        }
    }

    fn end_turn(&mut self, ending: Ending, out: &mut Vec<SessionEvent>) {
        // The cursor moves on, so a drop that is not reported now never would be.
        self.inbox.drop_removed(out);
        self.last_turn_end = self.last_record;
        if self.turn.take().is_some() {
            out.push(SessionEvent::TurnEnded { ending, cursor: self.last_turn_end.cursor() });
        }
    }
}

fn titled(title: String) -> Option<SessionEvent> {
    (!title.is_empty()).then(|| SessionEvent::Titled(title.into()))
}
