//! How far back a follow must read. dsh offers only the tail of a log, and pages before that.
//!
//! It must reach the cursor, and from there a point at which each list of the queue was empty.

use larkrein_core::Cursor;
use serde::Deserialize;
use serde_json::Value;

use super::event::{Event, Kind, typed};
use super::inbox::{LISTS, Message, NEXT_STEP, Splice};
use crate::json::items;

/// Beyond this many events the older ones are skipped, and the replay is not called complete.
const MAX_EVENTS: usize = 50_000;

/// The last record of a turn, which is the only place that a cursor names.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Position {
    seq: u64,
    time: u64,
}

impl Position {
    pub(super) fn of(event: &Event) -> Self {
        Self { seq: event.seq, time: event.time }
    }

    fn read(cursor: &Cursor) -> Option<Self> {
        let (seq, time) = cursor.as_str().strip_prefix("dsh:")?.split_once(':')?;
        Some(Self { seq: seq.parse().ok()?, time: time.parse().ok()? })
    }

    pub(super) fn cursor(self) -> Cursor {
        format!("dsh:{}:{}", self.seq, self.time).into()
    }

    /// Whether a replay from here may start after `event`. A crash loses the newest records and
    /// reuses their numbers, but not their times: the last turn's end that was older then serves.
    fn resumes_after(self, event: &Event) -> bool {
        let older = event.seq <= self.seq && event.time <= self.time;
        self == Self::of(event) || older && matches!(event.kind, Kind::TurnEnd(_))
    }
}

#[derive(Deserialize)]
pub(super) struct Record {
    pub(super) event: Event,
}

/// The answer to `session/page`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::dsh) struct Page {
    records: Vec<Record>,
    has_more: bool,
}

/// The first item of `session/follow`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::dsh) struct Snapshot {
    cursor: i64,
    records: Vec<Record>,
    has_more: bool,
    #[serde(default)]
    projections: Projections,
    #[serde(default)]
    assistant_stream: Value,
}

/// What dsh has worked out from a log.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::dsh) struct Projections {
    pub(in crate::dsh) values: Projected,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::dsh) struct Projected {
    pub(in crate::dsh) title: Value,
    pub(in crate::dsh) model_selection: Value,
    /// Absent on 0.1.2.
    inbox: Value,
}

impl Snapshot {
    pub(in crate::dsh) fn projected(&self) -> &Projected {
        &self.projections.values
    }
}

/// One list of the queue, traced backwards through the log.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) length: Option<usize>,
    done: bool,
}

impl Trace {
    fn undo(&mut self, splice: &Splice) {
        self.length = match self.length {
            Some(after) => {
                Some(after.saturating_add(splice.removed).saturating_sub(splice.inserted.len()))
            }
            // Messages are added at the end, and a step takes all that wait for it.
            None if splice.removed == 0 => Some(splice.start),
            None if splice.list == NEXT_STEP && !splice.discards => Some(splice.removed),
            None => None,
        };
    }
}

/// The part of a log that has been read, from its end backwards.
pub(in crate::dsh) struct History {
    from: Option<Position>,
    /// The last record's number, or -1.
    pub(in crate::dsh) through_seq: i64,
    before_seq: Option<u64>,
    /// Where the replay starts, once that has been found.
    pub(super) start: Option<Position>,
    /// What follows the start, newest first.
    pub(super) replay: Vec<Event>,
    /// The splices that built the queue as it was at the start, newest first.
    pub(super) prelude: Vec<Splice>,
    pub(super) traces: [Trace; 2],
    cut_off: bool,
    pub(super) inbox: Option<[Vec<Message>; 2]>,
    pub(super) title: Option<String>,
    /// The beginning of the message being written.
    pub(super) typed: String,
}

impl History {
    pub(in crate::dsh) fn new(snapshot: Snapshot, from: Option<&Cursor>) -> Self {
        let Projected { title, inbox, .. } = &snapshot.projections.values;
        let inbox = inbox.is_object().then(|| {
            LISTS.map(|list| items(&inbox[list]).iter().map(Message::read).collect::<Vec<_>>())
        });
        let length = |list: usize| inbox.as_ref().map(|lists| lists[list].len());
        let stream = items(&snapshot.assistant_stream["activeAttempt"]["stream"]);
        let mut history = Self {
            from: from.and_then(Position::read),
            through_seq: snapshot.cursor,
            before_seq: Some(u64::MAX),
            start: None,
            replay: Vec::new(),
            prelude: Vec::new(),
            traces: std::array::from_fn(|list| Trace { length: length(list), done: false }),
            cut_off: false,
            inbox,
            title: title.as_str().map(Into::into),
            typed: stream.iter().filter_map(typed).collect(),
        };
        history.prepend(Page { records: snapshot.records, has_more: snapshot.has_more });
        history
    }

    /// The `beforeSeq` of the page that is needed next, if one is.
    pub(in crate::dsh) fn wanted(&self) -> Option<u64> {
        self.before_seq.filter(|_| !self.traces.iter().all(|trace| trace.done))
    }

    pub(in crate::dsh) fn prepend(&mut self, page: Page) {
        let first = page.records.first().map(|record| record.event.seq);
        for record in page.records.into_iter().rev() {
            self.step_back(record.event);
        }
        let full = self.replay.len() + self.prelude.len() >= MAX_EVENTS;
        let advanced = first.is_some() && first < self.before_seq;
        self.cut_off = page.has_more && (full || !advanced);
        self.before_seq = first.filter(|_| page.has_more && !self.cut_off);
    }

    /// Whether every prompt that ran since the caller last looked is in the replay.
    pub(super) fn is_complete(&self) -> bool {
        let traced = !self.cut_off || self.traces.iter().all(|trace| trace.done);
        traced && (self.from.is_some() || self.start.is_none())
    }

    fn step_back(&mut self, event: Event) {
        let ends_turn = matches!(event.kind, Kind::TurnEnd(_));
        if self.start.is_none() && self.from.map_or(ends_turn, |from| from.resumes_after(&event)) {
            self.start = Some(Position::of(&event));
            self.note_empty_lists();
        }
        match &event.kind {
            Kind::Spliced(splice) if self.traces[splice.list].done => return,
            Kind::Spliced(splice) => self.traces[splice.list].undo(splice),
            Kind::TurnStart { .. } => drop(self.traces[NEXT_STEP].length.get_or_insert(0)),
            Kind::Typed(_) | Kind::Title(_) | Kind::Other => return,
            _ => {}
        }
        if self.start.is_none() {
            return self.replay.push(event);
        }
        if let Kind::Spliced(splice) = event.kind {
            self.prelude.push(splice);
        }
        self.note_empty_lists();
    }

    fn note_empty_lists(&mut self) {
        for trace in &mut self.traces {
            trace.done |= trace.length == Some(0);
        }
    }
}
