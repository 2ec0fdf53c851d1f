//! Delivery of events: the 3 s deadline, and the timetable on which they come again.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::socket::Subject;
use super::world::{Shared, World, wall_clock_ms};
use super::{APP_ID, TENANT};

pub(super) const ACK_DEADLINE: Duration = Duration::from_secs(3);
const RETRY_GAPS_SECS: [u64; 4] = [15, 300, 3600, 21_600];

#[derive(Default)]
pub(super) struct Events {
    all: Vec<Event>,
    positions: HashMap<String, usize>,
    /// Events that were delivered, or were due to be, with no good ACK since.
    pub(super) unacknowledged: BTreeSet<usize>,
    timetable: BTreeSet<(Duration, usize)>,
}

#[derive(Default)]
struct Event {
    payload: String,
    event_id: Option<String>,
    retries: usize,
    due: Option<Duration>,
    /// How often it was sent or due to be.
    attempts: usize,
    /// The code in the ACK of the latest attempt.
    ack: Option<u16>,
}

impl Events {
    pub(super) fn has(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    pub(super) fn ack(&self, name: &str) -> Option<u16> {
        self.all[*self.positions.get(name)?].ack
    }

    fn schedule(&mut self, position: usize, due: Option<Duration>) {
        if let Some(old) = std::mem::replace(&mut self.all[position].due, due) {
            self.timetable.remove(&(old, position));
        }
        self.timetable.extend(due.map(|due| (due, position)));
    }
}

pub(super) fn envelope(event_id: &str, kind: &str, create_time: u64, event: Value) -> String {
    let header = json!({
        "event_id": event_id,
        "token": "",
        "create_time": create_time.to_string(),
        "event_type": kind,
        "tenant_key": TENANT,
        "app_id": APP_ID,
    });
    json!({ "schema": "2.0", "header": header, "event": event }).to_string()
}

impl World {
    pub(super) fn record_event(&mut self, name: &str, kind: &str, event: Value) {
        let event_id = self.new_id("");
        let payload = envelope(&event_id, kind, wall_clock_ms(), event);
        self.record_payload(name, payload, Some(event_id));
    }

    pub(super) fn record_payload(&mut self, name: &str, payload: String, event_id: Option<String>) {
        self.events.positions.insert(name.into(), self.events.all.len());
        self.events.all.push(Event { payload, event_id, ..Event::default() });
    }

    /// Starts the recorded event's timetable. A duplicate gets a new `event_id`.
    pub(super) fn deliver(&mut self, name: &str) {
        let position = self.events.positions[name];
        let fresh_id = self.new_id("");
        let event = &mut self.events.all[position];
        if let Some(id) = event.event_id.as_mut().filter(|_| event.attempts > 0) {
            event.payload = event.payload.replacen(id.as_str(), &fresh_id, 1);
            *id = fresh_id;
        }
        event.retries = 0;
        self.attempt(position, self.now());
    }

    pub(super) fn redeliver_unacknowledged(&mut self) -> usize {
        let positions = self.events.unacknowledged.clone();
        for &position in &positions {
            self.attempt(position, self.now());
        }
        positions.len()
    }

    fn attempt(&mut self, position: usize, due: Duration) {
        let event = &mut self.events.all[position];
        event.ack = None;
        event.attempts += 1;
        let gap = RETRY_GAPS_SECS.get(event.retries).copied().map(Duration::from_secs);
        let subject = Subject::Event { position, attempt: event.attempts };
        let payload = event.payload.clone();
        // After a jump of the clock, a client that got this attempt still has its time to answer.
        let from = if self.push(subject, payload.as_bytes()) { self.now() } else { due };
        self.events.unacknowledged.insert(position);
        self.events.schedule(position, gap.map(|gap| from + gap));
    }

    pub(super) fn event_answered(
        &mut self,
        position: usize,
        attempt: usize,
        code: u16,
        late: bool,
    ) {
        let event = &mut self.events.all[position];
        if attempt != event.attempts {
            return;
        }
        event.ack = Some(code);
        if code == 200 && !late {
            self.events.unacknowledged.remove(&position);
            self.events.schedule(position, None);
        }
    }

    /// Does whatever the clock has made due.
    pub(super) fn run_due(&mut self) {
        let now = self.now();
        while let Some(&(due, position)) = self.events.timetable.first().filter(|e| e.0 <= now) {
            self.events.all[position].retries += 1;
            self.attempt(position, due);
        }
        self.expire_clicks();
    }

    fn next_due(&self) -> Option<Duration> {
        let event = self.events.timetable.first().map(|&(due, _)| due);
        self.clicks.iter().map(|click| click.deadline).chain(event).min()
    }
}

/// Lets deadlines pass in real time.
pub(super) async fn keep_time(shared: Arc<Shared>) {
    loop {
        let (due, now) = shared.wait(|world| Some((world.next_due()?, world.now()))).await;
        let moved = shared.wait(|world| (world.next_due() != Some(due)).then_some(()));
        if tokio::time::timeout(due.saturating_sub(now), moved).await.is_err() {
            shared.change(World::run_due);
        }
    }
}
