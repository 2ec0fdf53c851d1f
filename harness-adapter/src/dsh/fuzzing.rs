//! The translation of dsh's log without a dsh, for fuzz targets and recordings.

use larkrein_core::Cursor;
use larkrein_core::ports::{Answer, Response, SessionEvent};
use serde_json::Value;

use super::json::parse;
use super::log::{Dialog, History, Log, Page, Snapshot};

/// Follows one session from `from`. Each line of `input` is one JSON value from dsh: a snapshot,
/// then the pages before it, of which only the needed ones are used, and then live items of
/// `session/follow` and `$events`. Other lines are skipped.
pub fn translate(input: &[u8], from: Option<&Cursor>) -> Vec<SessionEvent> {
    let mut lines = input.split(|byte| *byte == b'\n').peekable();
    let Some(snapshot) = lines.find_map(|line| parse::<Snapshot>(line.into())) else {
        return Vec::new();
    };
    let mut history = History::new(snapshot, from);
    while let Some(page) = lines.peek().and_then(|line| parse::<Page>(line.to_vec())) {
        lines.next();
        if history.wanted().is_some() {
            history.prepend(page);
        }
    }
    let (mut log, mut out) = Log::replay(0, history, &[]);
    let mut dialogs = Vec::new();
    for line in lines {
        let value: Value = parse(line.into()).unwrap_or_default();
        if let Some(dialog) = Dialog::read(&value) {
            dialog.outcome(&Response::Answers(vec![Answer { chosen: vec![0], text: None }]));
            dialogs.push(dialog);
        } else if value["type"] == "cancel" {
            dialogs.retain(|dialog| value["eventId"] != dialog.event_id);
        } else if let Some(item) = parse(line.into()) {
            log.advance(item, &mut out);
        }
        log.ask(&dialogs, &mut out);
    }
    log.confirm_drops(&mut out);
    out
}
