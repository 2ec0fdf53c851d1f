//! Finding audit records by what they say and how they ended.

use serde_json::Value;

use super::folded;
use crate::Timestamp;
use crate::guard::{Ending, Entry, Event, Index, LedgerError, Trail, TrailQuery};

const RECORDS_ON_A_PAGE: usize = 50;
const MOST_WORDS: usize = 16;
/// Times and hashes, in which any short word or number would be found by chance.
const UNSEARCHED: [&str; 6] = ["seq", "at", "prev", "mac", "arguments_digest", "reply_digest"];
/// These are random too, so a word must be how they start, and long enough to mean it.
const IDS: [&str; 4] = ["trace", "call", "repeats", "approval"];
const SHORTEST_ID: usize = 8;

/// The kinds of record that a search can be narrowed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Calls that gave a result.
    Succeeded,
    /// Calls that the policy, a limit or an approver turned down.
    Refused,
    /// Calls whose tool failed.
    Failed,
    /// Requests for approval, and what became of them.
    Approval,
    /// Changes to keys, secrets and sessions.
    Admin,
}

impl Outcome {
    fn covers(self, entry: &Entry) -> bool {
        match self {
            Self::Succeeded => entry.ending() == Some(Ending::Succeeded),
            Self::Refused => entry.ending() == Some(Ending::Refused),
            Self::Failed => entry.ending() == Some(Ending::Failed),
            Self::Approval => {
                matches!(
                    entry.event,
                    Event::Asked
                        | Event::Allowed
                        | Event::Denied
                        | Event::Expired
                        | Event::Withdrawn
                )
            }
            Self::Admin => entry.event == Event::Admin,
        }
    }
}

/// What is looked for. Every word must be in the record. `agent:NAME` and `tool:NAME` must be the
/// whole name.
#[derive(Clone, Debug)]
pub struct Search {
    /// Each with the field that it is tied to.
    words: Vec<(Option<&'static str>, String)>,
    outcome: Option<Outcome>,
}

/// One page of matches.
#[derive(Debug, Default)]
pub struct Found {
    /// Newest first.
    pub entries: Vec<Entry>,
    /// Whether a further match was seen.
    pub has_more: bool,
    /// The number and time of the oldest record that this page accounts for.
    pub reached: Option<(u64, Timestamp)>,
}

fn mentions(value: &Value, word: &str) -> bool {
    match value {
        Value::String(text) => folded(text).contains(word),
        Value::Array(items) => items.iter().any(|item| mentions(item, word)),
        Value::Object(fields) => {
            fields.iter().any(|(name, value)| folded(name).contains(word) || mentions(value, word))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string().contains(word),
    }
}

fn field_has(name: &str, value: &Value, word: &str) -> bool {
    if IDS.contains(&name) {
        return word.len() >= SHORTEST_ID && value.as_str().is_some_and(|id| id.starts_with(word));
    }
    !UNSEARCHED.contains(&name) && !value.is_number() && mentions(value, word)
}

impl Search {
    /// Reads what was typed, in any letter case or width.
    pub fn new(typed: &str, outcome: Option<Outcome>) -> Self {
        let word = |word: &str| {
            let tied = ["agent", "tool"].into_iter().find_map(|field| {
                Some((Some(field), word.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
            });
            tied.unwrap_or((None, word.to_owned()))
        };
        let typed = folded(typed).replace("agent: ", "agent:").replace("tool: ", "tool:");
        Self { words: typed.split_whitespace().take(MOST_WORDS).map(word).collect(), outcome }
    }

    /// The record on this line of the trail, if it matches.
    pub fn matching(&self, line: &str) -> Option<Entry> {
        if !self.words.is_empty() {
            // Most lines are ruled out without parsing them, unless JSON would escape the word.
            let text = folded(line);
            if !self.words.iter().all(|(_, it)| text.contains(it) || it.contains(['"', '\\'])) {
                return None;
            }
            let record: serde_json::Map<String, Value> = serde_json::from_str(line).ok()?;
            let is_found = |(field, word): &(Option<&str>, String)| match field {
                Some(field) => {
                    record.get(*field).and_then(Value::as_str).is_some_and(|it| folded(it) == *word)
                }
                None => record.iter().any(|(name, value)| field_has(name, value, word)),
            };
            if !self.words.iter().all(is_found) {
                return None;
            }
        }
        let entry = serde_json::from_str(line).ok()?;
        self.outcome.is_none_or(|outcome| outcome.covers(&entry)).then_some(entry)
    }

    /// The newest matches that are numbered `below` and dated `before`.
    ///
    /// # Errors
    /// If the trail cannot be read.
    pub async fn find(
        &self,
        trail: &dyn Trail,
        below: Option<u64>,
        before: Option<Timestamp>,
    ) -> Result<Found, LedgerError> {
        let from = below.map(|seq| seq.saturating_sub(1));
        let query = TrailQuery { newest_first: true, from, before, ..TrailQuery::default() };
        let (mut pages, mut found) = (query.pages(trail), Found::default());
        while let Some(page) = pages.next().await? {
            for entry in page.lines.iter().filter_map(|line| self.matching(line)) {
                if found.entries.len() == RECORDS_ON_A_PAGE {
                    let reached = found.entries.last().map(|last| (last.seq, last.at));
                    return Ok(Found { has_more: true, reached, ..found });
                }
                found.entries.push(entry);
            }
            let oldest = page.lines.iter().rev().find_map(|line| Index::of(line));
            found.reached = oldest.map(|it| (it.seq, it.at)).or(found.reached);
        }
        Ok(found)
    }
}
