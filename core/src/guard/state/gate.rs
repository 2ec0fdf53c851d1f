//! A coding agent's tool call, from its ruling to its clearance. An approval here releases the one
//! call that waits for it; only "Allow for this task" reaches further, and only within that task.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::run::SHOWN_LIMIT_BYTES;
use super::{Approval, Standing, Transaction};
use crate::guard::gate_call::GateCall;
use crate::guard::{Decision, Entry, Event, Manifest, Need};
use crate::ports::{Audience, Clearance, CodingPetition, Stage, TaskScope};
use crate::wording::Words;
use crate::{Timestamp, UserId};

/// No one says when a task has ended, but its id is never used again.
const TASK_KEPT: Duration = Duration::from_secs(24 * 3600);
/// An agent that asks about a call does so straight after the gate has released it.
const RELEASE_KEPT: Duration = Duration::from_secs(60);
const TOO_LATE: &str = "No one approved it in time.";

/// One run of one gate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Door {
    /// Tells it from the others that share the ledger.
    pub name: String,
    /// New at each start.
    pub run: String,
}

/// What an [`Approval`] has besides, if it is for a coding agent.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Coding {
    /// The gate at which the call waits.
    door: Door,
    pub(super) petition: CodingPetition,
    /// Who gets a card.
    pub(super) cards: BTreeSet<UserId>,
    /// Whether it was allowed for the task.
    pub(super) granted: bool,
}

/// What to do with a [`GateCall`].
pub enum Progress {
    /// Tell the agent.
    Cleared(Clearance),
    /// Try again when one of its records changes, or at this time.
    Waiting(Timestamp),
}

/// Where and how a gate asks.
pub struct Asking<'a> {
    /// The gate.
    pub door: &'a Door,
    /// The manifest, for its approvers.
    pub manifest: &'a Manifest,
    /// The bridge's people, or `None` if there is no bridge to send a card.
    pub audience: Option<&'a Audience>,
    /// How long they have.
    pub lifetime: Duration,
}

impl Manifest {
    /// The name under which the person with this `open_id` decides. Someone whom the manifest does
    /// not know gets one that none of its approvers can have.
    pub fn deciding_name(&self, open_id: &UserId) -> String {
        let named = self.approver_with(open_id.as_str());
        named.map_or_else(|| format!("feishu:{open_id}"), str::to_owned)
    }
}

impl Asking<'_> {
    /// Who may decide, who of them gets a card, and whether that is by the bridge's allowlist.
    fn people(&self) -> (BTreeSet<String>, BTreeSet<UserId>, bool) {
        let mut approvers: Vec<_> = self.manifest.coding_approvers().collect();
        if approvers.is_empty() {
            let all = self.manifest.approvers.iter();
            approvers.extend(all.map(|(name, it)| (&**name, it.open_id.as_deref())));
        }
        let named: BTreeSet<UserId> =
            approvers.iter().filter_map(|it| Some(it.1?.into())).collect();
        let (cards, by_allowlist) = match self.audience {
            Some(Audience { owner: Some(owner), .. }) => ([owner.clone()].into(), true),
            Some(Audience { users, .. }) if named.is_empty() => (users.clone(), true),
            _ => (named, false),
        };
        let names = approvers.iter().map(|(name, _)| (*name).to_owned());
        let names = names.chain(cards.iter().map(|user| self.manifest.deciding_name(user)));
        (names.collect(), cards, by_allowlist)
    }
}

impl GateCall {
    /// The keys of the records that its transitions need: its approval, what its task may do
    /// unasked, and the note that it was released.
    pub fn records(&self) -> [String; 3] {
        [
            Approval::record(&self.slot),
            format!("grant/{}", self.grant),
            format!("release/{}", self.sameness),
        ]
    }
}

/// These need the call's [`records`](GateCall::records) to have been read.
impl Transaction<'_> {
    /// Takes a call that the rules ask about one step further. `has_waited`: whether an earlier
    /// step said so.
    pub fn pass(&mut self, call: &GateCall, asking: &Asking, has_waited: bool) -> Progress {
        let [approval_key, grant_key, _] = call.records();
        let granted: Option<(String, BTreeSet<String>)> = self.get(&grant_key);
        let stored = self.get::<Approval>(&approval_key);
        let was_open = stored.as_ref().is_some_and(Approval::is_open);
        let clearance = match (stored.map(|it| it.seen_at(self.now)), granted) {
            // The computer slept past the expiry for so long that the record has lapsed.
            (None, _) if has_waited => self.deny(call, String::new(), TOO_LATE),
            (None, None) => return self.ask_about(call, asking),
            (Some(Approval { standing: Standing::Pending, expires_at, .. }), None) => {
                return Progress::Waiting(expires_at);
            }
            // The calls of one step wait side by side, and a tap for the task covers them all.
            (
                waiting @ (None | Some(Approval { standing: Standing::Pending, .. })),
                Some(grant),
            ) => {
                waiting.into_iter().for_each(|it| self.end(it, Standing::Used));
                self.release(call, grant, !call.ruling.scope_is_rule, "allowed for this task")
            }
            (Some(approval @ Approval { standing: Standing::Allowed, .. }), _) => {
                let grant = (approval.id.clone(), approval.allowed_by.clone());
                if approval.coding.as_ref().is_some_and(|it| it.granted) {
                    self.put(&grant_key, &grant, Some(self.now + TASK_KEPT));
                }
                self.end(approval, Standing::Used);
                self.release(call, grant, true, "")
            }
            (Some(approval), _) => {
                let reason = match approval.standing {
                    Standing::Denied => "A person rejected it.",
                    _ => TOO_LATE,
                };
                if was_open {
                    self.put_approval(&approval);
                    self.note(approval.entry(Event::Expired));
                }
                self.deny(call, approval.id, reason)
            }
        };
        Progress::Cleared(clearance)
    }

    fn deny(&mut self, call: &GateCall, approval: String, reason: &str) -> Clearance {
        self.note(Entry { approval, ..call.refused(reason) });
        call.denial(reason, None)
    }

    /// `was_seen`: whether a person has seen exactly this call.
    fn release(
        &mut self,
        call: &GateCall,
        (approval, approvers): (String, BTreeSet<String>),
        was_seen: bool,
        note: &str,
    ) -> Clearance {
        let (approvers, note) = (approvers.into_iter().collect(), note.to_owned());
        self.note(Entry { approval, approvers, note, ..call.entry(Event::Passed) });
        if !was_seen {
            return Clearance::Pass;
        }
        if call.tool_use.stage == Stage::Before {
            self.put(&call.records()[2], &(), Some(self.now + RELEASE_KEPT));
        }
        Clearance::Approved
    }

    /// Answers the agent's own prompt, once, if a person has just allowed that very call.
    pub fn ask_again(&mut self, call: &GateCall) -> Clearance {
        let [.., release_key] = call.records();
        if call.ruling.decision != Decision::Ask || self.get::<()>(&release_key).is_none() {
            return Clearance::Pass;
        }
        self.delete(&release_key);
        Clearance::Approved
    }

    fn ask_about(&mut self, call: &GateCall, asking: &Asking) -> Progress {
        let GateCall { tool_use, ruling, words, .. } = call;
        let (approvers, cards, by_allowlist) = asking.people();
        let obstacle: Option<fn(Words) -> String> = match ruling.shown.len() {
            _ if approvers.is_empty() => Some(Words::gate_no_one),
            length if length > SHOWN_LIMIT_BYTES => Some(Words::gate_too_long),
            _ => None,
        };
        if let Some(say) = obstacle {
            let (reason, notice) = (say(GateCall::english()), say(*words));
            self.note(call.refused(&reason));
            return Progress::Cleared(call.denial(&reason, Some(&notice)));
        }
        let scope = match ruling.scope_is_rule {
            true => TaskScope::Rule(ruling.rule.clone()),
            false => TaskScope::Action,
        };
        let petition = CodingPetition {
            session: tool_use.session.clone(),
            folder: tool_use.project.clone(),
            for_task: Some(scope).filter(|_| !tool_use.task.is_empty()),
            by_allowlist,
        };
        let entry = call.entry(Event::Asked);
        let approval = Approval {
            id: format!("{}{}", call.slot, entry.call),
            trace_id: call.trace.clone(),
            agent: entry.agent.clone(),
            tool: entry.tool.trim_start_matches("acp:other:").trim_start_matches("acp:").to_owned(),
            description: call.reason(),
            arguments: json!({"action": ruling.shown, "folder": tool_use.cwd.to_string_lossy()}),
            would_refuse: None,
            need: Need { count: 1, approvers, crossing: None },
            allowed_by: [].into(),
            standing: Standing::Pending,
            expires_at: self.now + asking.lifetime,
            lifetime: asking.lifetime,
            arguments_digest: String::new(),
            fingerprint: String::new(),
            coding: Some(Coding { door: asking.door.clone(), petition, cards, granted: false }),
        };
        self.is_new_work = true;
        self.put_approval(&approval);
        self.note(Entry { approval: approval.id, ..entry });
        Progress::Waiting(approval.expires_at)
    }

    fn end(&mut self, mut approval: Approval, standing: Standing) {
        (approval.standing, approval.expires_at) = (standing, self.now);
        self.put_approval(&approval);
    }

    /// Closes the approval of a call whose agent waits no longer.
    pub fn withdraw(&mut self, call: &GateCall) {
        let approval = self.get::<Approval>(&call.records()[0]);
        approval.into_iter().for_each(|it| self.close_unawaited(it));
    }

    /// Closes the approvals of calls that waited at this gate in an earlier run. Everything under
    /// [`APPROVALS`](super::APPROVALS) must have been read.
    pub fn withdraw_leftovers(&mut self, door: &Door) {
        let is_earlier = |it: &Coding| it.door.name == door.name && it.door.run != door.run;
        for (_, approval) in self.all::<Approval>() {
            if approval.coding.as_ref().is_some_and(is_earlier) {
                self.close_unawaited(approval);
            }
        }
    }

    fn close_unawaited(&mut self, approval: Approval) {
        if approval.is_open() {
            self.note(approval.entry(Event::Withdrawn));
            self.end(approval, Standing::Withdrawn);
        }
    }
}
