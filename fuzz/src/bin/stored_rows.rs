//! Any rows are refused, or give a bridge that works and whose own writes it can load again.
//! A row is a line: its key, its value and perhaps its body, between tabs.

#![no_main]

use std::collections::BTreeMap;

use larkrein_core::ports::{
    AgentEvent, AgentLink, Ask, BodyWrite, ChatEvent, ChatLink, Ending, Incoming, Piece, Place,
    Request, Row, SessionEvent, Stored, Write,
};
use larkrein_core::{
    Access, Bridge, Input, InstallKey, Receipt, Settings, Step, Timestamp, UnreadableRow,
};

const START_MILLIS: u64 = 1_800_000_000_000;
const DAY_MILLIS: u64 = 86_400_000;

type Rows = BTreeMap<String, Row>;

fn read(lines: &str) -> Rows {
    let row = |line: &str| {
        let mut fields = line.split('\t');
        let (key, value) = (fields.next()?.to_owned(), fields.next()?.into());
        let body = fields.next().map(|body| body.as_bytes().to_vec().into());
        Some((key.clone(), Row { key, value, body }))
    };
    // So one changed byte can take a whole row away.
    lines.lines().filter(|line| line.starts_with(char::is_alphabetic)).filter_map(row).collect()
}

fn recover(rows: &Rows, millis: u64) -> Result<(Bridge, Step), UnreadableRow> {
    let access = Access {
        users: ["ou_a".into()].into(),
        roots: vec!["/code".into()],
        default_workspace: Some("/code".into()),
        ..Access::default()
    };
    let stored = Stored { key: InstallKey::new([7; 32]), rows: rows.values().cloned().collect() };
    Bridge::recover(Timestamp::from_millis(millis), Settings::new("a".into(), access), stored)
}

fn commit(rows: &mut Rows, step: Step) {
    for write in step.writes {
        match write {
            Write::Put { key, value, body } => {
                let body = match body {
                    BodyWrite::Keep => rows.remove(&key).and_then(|row| row.body),
                    BodyWrite::Set(body) => Some(body),
                    BodyWrite::Erase => None,
                };
                rows.insert(key.clone(), Row { key, value, body });
            }
            Write::Delete(key) => drop(rows.remove(&key)),
            Write::Audit(_) => {}
        }
    }
}

fn says(text: &str) -> Input {
    let message = Incoming {
        id: format!("om_{text}").into(),
        place: Place { chat: "oc_a".into(), topic: None },
        in_group: Some(false),
        sender: "ou_a".into(),
        sent_at: Timestamp::from_millis(START_MILLIS),
        mentions_bot: false,
        quotes: None,
        pieces: vec![Piece::Text(text.into())],
    };
    Input::Chat(Receipt(0), ChatEvent::Message(message))
}

fn inputs() -> [Input; 12] {
    let session = |event| Input::Agent("a".into(), AgentEvent::Session("s".into(), event));
    let ask = Ask::Approval { tool: "sh".into(), reason: "".into(), action: "ls".into() };
    [
        Input::ChatLink(ChatLink::Up),
        Input::Agent("a".into(), AgentEvent::Link(AgentLink::Standby)),
        session(SessionEvent::Replaying(1)),
        session(SessionEvent::TurnStarted("t".into())),
        session(SessionEvent::Asked(Request { id: "r".into(), ask })),
        session(SessionEvent::CaughtUp { cursor: "1".into(), queued: Vec::new(), complete: true }),
        says("go"),
        says("/queue"),
        says("/stop"),
        session(SessionEvent::TurnEnded { ending: Ending::Stopped, cursor: "2".into() }),
        Input::Chat(Receipt(0), ChatEvent::Recalled("om_1".into())),
        says("/diff"),
    ]
}

libfuzzer_sys::fuzz_target!(
    init: {
        let seed = read(include_str!("../../seeds/stored_rows/busy"));
        recover(&seed, START_MILLIS).map(drop).expect("the seed is in today's format");
    },
    |lines: &str| {
        let mut rows = read(lines);
        let Ok((mut bridge, step)) = recover(&rows, START_MILLIS) else { return };
        commit(&mut rows, step);
        let later = [10_000, 2 * DAY_MILLIS, 9 * DAY_MILLIS].map(|after| (after, Input::Tick));
        for (after, input) in inputs().map(|input| (0, input)).into_iter().chain(later) {
            commit(&mut rows, bridge.step(Timestamp::from_millis(START_MILLIS + after), input));
        }
        recover(&rows, START_MILLIS + 9 * DAY_MILLIS).map(drop).expect("it wrote these rows");
    }
);
