//! The guard's audit trail: JSON lines, each with a keyed hash of itself and of the one before.

use serde::{Deserialize, Serialize};

use super::trail::opening;
use super::{Call, Hits, Keyring, Site, Status, TraceId, Trial};
use crate::{InstallKey, Timestamp};

const PREV_FIELD: &str = ",\"prev\":\"";
const MAC_FIELD: &str = ",\"mac\":\"";
const MAC_DIGITS: usize = 32;

/// What an entry records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A call was answered without running.
    #[default]
    Refused,
    /// A call was put to its approvers.
    Asked,
    /// An approver allowed it.
    Allowed,
    /// An approver denied it.
    Denied,
    /// No one decided in time, or no caller came back for what was allowed.
    Expired,
    /// A call that may change something is about to run.
    Intent,
    /// A sandbox asked for a connection. It has a status if it was not made.
    Egress,
    /// A call ran.
    Finished,
    /// A repeat got the stored answer.
    Replayed,
    /// A coding agent was told that its call may run.
    Passed,
    /// A coding agent no longer waits for its approval.
    Withdrawn,
    /// A key, token, secret or accepted tool changed.
    Admin,
}

/// One line of the trail. Fields that do not apply are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// Its place in the trail, from 1. The [`Chain`] sets it.
    pub seq: u64,
    /// When.
    pub at: Timestamp,
    /// What.
    pub event: Event,
    /// The trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<TraceId>,
    /// The call within it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub call: String,
    /// The earlier call whose answer it got.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub repeats: String,
    /// Who called.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    /// What they called.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tool: String,
    /// The rule that decided.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rule: String,
    /// Whether the agent was in shadow.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shadow: bool,
    /// The rule that would have refused the call but for that.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub would_refuse: String,
    /// What the candidate manifest made of the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Trial>,
    /// Why there was no result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// The same in words, or what an operator did.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// The approval's id.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub approval: String,
    /// Who decided.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// The masked arguments of a call that may change something; else only their names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<serde_json::Value>,
    /// Where a coding agent made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coding: Option<Site>,
    /// A keyed hash of the exact arguments.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub arguments_digest: String,
    /// Short hashes of the checks that they met, by which a replay knows the unchanged ones.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub checks: String,
    /// How often each masking rule struck in the reply.
    #[serde(skip_serializing_if = "Hits::is_empty")]
    pub masked: Hits,
    /// The size of what came back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_bytes: Option<usize>,
    /// A keyed hash of it, before masking.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reply_digest: String,
    /// How often the upstream was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// How long that took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u64>,
    /// How many of this agent's refusals before it went unrecorded, in a flood of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unrecorded: Option<u64>,
}

impl Entry {
    /// An entry about `call`. The ledger's transaction sets the time.
    pub fn about(event: Event, agent: &str, call: &Call) -> Self {
        Self {
            event,
            trace: Some(call.trace.clone()),
            call: call.id.clone(),
            agent: agent.to_owned(),
            tool: call.tool.chars().take(64).collect(),
            ..Self::default()
        }
    }

    pub(super) fn admin(note: String) -> Self {
        Self { event: Event::Admin, note, ..Self::default() }
    }
}

/// The ends of the trail, kept apart from it, so that cutting off either end shows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// How many of the oldest entries retention has dropped.
    pub dropped: u64,
    /// The number of the last entry.
    pub seq: u64,
    /// Its hash.
    pub mac: String,
    /// A keyed hash of the rest.
    seal: String,
}

/// Writes and reads the trail's lines.
#[derive(Clone, Debug)]
pub struct Chain(InstallKey);

#[derive(Serialize)]
struct Linked {
    #[serde(flatten)]
    entry: Entry,
    prev: String,
}

/// What places a genuine line in the trail.
struct Link<'a> {
    seq: u64,
    at: Timestamp,
    prev: &'a str,
    mac: &'a str,
}

/// The text before the string that ends `json`, and that string, if `field` introduces it.
fn last_string<'a>(json: &'a str, field: &str) -> Option<(&'a str, &'a str)> {
    let open = json.strip_suffix('"')?;
    let (before, string) = open.split_at(open.rfind('"')? + 1);
    Some((before.strip_suffix(field)?, string))
}

impl Chain {
    /// The chain of this master key.
    pub fn new(keyring: &Keyring) -> Self {
        Self(keyring.hashes.clone())
    }

    /// The head of an empty trail.
    pub fn start(&self) -> Head {
        self.sealed(Head::default())
    }

    /// The line, without its line break, that puts `entry` after `head`, which then moves on.
    pub fn append(&self, head: &mut Head, entry: Entry) -> String {
        let linked = Linked { entry: Entry { seq: head.seq + 1, ..entry }, prev: head.mac.clone() };
        let mut line = serde_json::to_string(&linked).expect("an entry is plain data");
        line.pop();
        let mac = self.0.hex("audit line", &line, MAC_DIGITS);
        line.extend([MAC_FIELD, &mac, "\"}"]);
        *head = self.sealed(Head { seq: head.seq + 1, mac, ..head.clone() });
        line
    }

    /// Moves the start of the trail to `line`, if that is genuine and from before `horizon`.
    pub fn start_at(&self, head: &mut Head, line: &str, horizon: Timestamp) -> bool {
        let old = self.open(line).filter(|link| link.at < horizon);
        old.map(|link| {
            let dropped = head.dropped.max(link.seq - 1);
            *head = self.sealed(Head { dropped, ..head.clone() });
        })
        .is_some()
    }

    /// Whether `head` was written under this key.
    pub fn is_genuine(&self, head: &Head) -> bool {
        self.sealed(head.clone()) == *head
    }

    fn sealed(&self, head: Head) -> Head {
        let ends = format!("{} {} {}", head.dropped, head.seq, head.mac);
        Head { seal: self.0.hex("audit head", &ends, MAC_DIGITS), ..head }
    }

    /// A genuine line is exactly as [`Self::append`] wrote it, so only its ends need reading.
    fn open<'a>(&self, line: &'a str) -> Option<Link<'a>> {
        let (signed, mac) = last_string(line.strip_suffix('}')?, MAC_FIELD)?;
        let ((seq, at), (_, prev)) = (opening(signed)?, last_string(signed, PREV_FIELD)?);
        let is_genuine = self.0.hex("audit line", signed, MAC_DIGITS) == mac;
        is_genuine.then_some(Link { seq, at, prev, mac })
    }
}

/// Checks a trail line by line against a head that was read before it.
pub struct Verifier {
    chain: Chain,
    head: Head,
    /// Entries that must be there, with these hashes.
    landmarks: Vec<(u64, String)>,
    last: Option<(u64, String)>,
}

impl Verifier {
    /// `noted` is the number and hash of an earlier head, kept elsewhere. It shows up a whole
    /// state folder that was put back to an older copy.
    pub fn new(chain: Chain, head: Head, noted: Option<(u64, String)>) -> Self {
        let landmarks = noted.into_iter().chain([(head.seq, head.mac.clone())]).collect();
        Self { chain, head, landmarks, last: None }
    }

    fn reached(&self) -> u64 {
        self.last.as_ref().map_or(self.head.dropped, |(seq, _)| *seq)
    }

    /// Takes the next whole line.
    ///
    /// # Errors
    /// Says what is wrong with the trail at this point.
    pub fn line(&mut self, line: &str) -> Result<(), String> {
        let expected = self.reached() + 1;
        let Some(Link { seq, prev, mac, .. }) = self.chain.open(line) else {
            return Err(format!("record {expected} has been edited or forged"));
        };
        // A crash can leave a file that retention had already given up.
        if self.last.is_none() && seq <= self.head.dropped {
            return Ok(());
        }
        if seq != expected {
            return Err(format!("record {expected} is missing or out of place; {seq} is there"));
        }
        let is_linked = self.last.as_ref().is_none_or(|(_, last)| last == prev);
        if !is_linked || self.landmarks.iter().any(|(at, known)| *at == seq && known != mac) {
            return Err(format!("record {seq} belongs to another history"));
        }
        self.last = Some((seq, mac.to_owned()));
        Ok(())
    }

    /// How many records were checked.
    ///
    /// # Errors
    /// If the trail ends too soon.
    pub fn finish(self) -> Result<u64, String> {
        let (reached, wanted) = (self.reached(), self.landmarks.iter().map(|(seq, _)| *seq).max());
        match wanted.filter(|wanted| *wanted > reached) {
            _ if !self.chain.is_genuine(&self.head) => Err("its head has been forged".to_owned()),
            Some(wanted) => Err(format!("it has been truncated: it ends at {reached} of {wanted}")),
            None => Ok(reached - self.head.dropped),
        }
    }
}
