//! An approval: for one exact call, decided by named people, used once, expiring into a denial.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Transaction;
use super::gate::Coding;
use crate::guard::{Entry, Event, Manifest, Need, Refusal, Status, TraceId};
use crate::ports::{Choice, Outcome, Petition, PetitionEnd};
use crate::{Timestamp, UserId};

/// What the keys of all approvals start with.
pub const APPROVALS: &str = "approval/";
/// An id is the call's slot, which finds the record, and then digits that no later request shares.
pub(crate) const SLOT_DIGITS: usize = 24;
/// How long a repeat of a call gets the same ending, before it counts as a new request.
pub(super) const REMEMBERED: Duration = Duration::from_secs(600);

/// How far an approval has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// More people must allow it.
    Pending,
    /// It will run for the next caller who waits for it.
    Allowed,
    /// It has been run.
    Used,
    /// Someone said no.
    Denied,
    /// Its time ran out.
    Expired,
    /// The coding agent that asked waits no longer.
    Withdrawn,
}

/// A request for approval.
#[derive(Clone, Serialize, Deserialize)]
pub struct Approval {
    /// Its id.
    pub id: String,
    /// The trace of the call that first asked.
    pub trace_id: TraceId,
    /// Who asks.
    pub agent: String,
    /// For which tool.
    pub tool: String,
    /// What the manifest says of the tool.
    pub description: String,
    /// Exactly what it would be called with.
    pub arguments: serde_json::Value,
    /// The rule that would have refused it, if it is asked only because its agent is in shadow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub would_refuse: Option<String>,
    /// Who must agree.
    pub need: Need,
    /// Who has.
    pub allowed_by: BTreeSet<String>,
    /// How far it has come.
    pub standing: Standing,
    /// When it expires, or when it ended.
    pub expires_at: Timestamp,
    pub(super) lifetime: Duration,
    pub(super) arguments_digest: String,
    /// The tool's entry at the time. If that changes, so does the meaning of the call.
    pub(super) fingerprint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) coding: Option<Coding>,
}

impl Approval {
    /// The key of the record that has the approval `id`, if any has.
    pub fn record(id: &str) -> String {
        format!("{APPROVALS}{id:.SLOT_DIGITS$}")
    }

    /// Whether it may yet run.
    pub fn is_open(&self) -> bool {
        matches!(self.standing, Standing::Pending | Standing::Allowed)
    }

    pub(super) fn seen_at(mut self, now: Timestamp) -> Self {
        if self.is_open() && self.expires_at <= now {
            self.standing = Standing::Expired;
        }
        self
    }

    pub(super) fn refusal(&self, status: Status, reason: &str) -> Refusal {
        Refusal { approval_id: Some(self.id.clone()), ..Refusal::new(status, reason) }
    }

    pub(super) fn entry(&self, event: Event) -> Entry {
        Entry {
            event,
            trace: Some(self.trace_id.clone()),
            agent: self.agent.clone(),
            tool: self.tool.clone(),
            approval: self.id.clone(),
            ..Entry::default()
        }
    }

    /// What each of its approvers who has an `open_id` should see on a card.
    pub fn petitions(&self, manifest: &Manifest) -> Vec<Petition> {
        let petition = |approver: UserId| {
            let name = &manifest.deciding_name(&approver);
            let end = match self.standing {
                _ if self.allowed_by.contains(name) && self.is_open() => {
                    Some(PetitionEnd::Decided(Outcome::Allowed))
                }
                Standing::Pending => None,
                Standing::Allowed | Standing::Used => Some(PetitionEnd::Decided(Outcome::Allowed)),
                Standing::Denied => Some(PetitionEnd::Decided(Outcome::Rejected)),
                Standing::Expired => Some(PetitionEnd::Expired),
                Standing::Withdrawn => Some(PetitionEnd::Decided(Outcome::Void)),
            };
            let arguments = if end.is_none() { self.shown() } else { String::new() };
            Petition {
                approval: self.id.as_str().into(),
                approver,
                agent: self.agent.as_str().into(),
                tool: self.tool.clone(),
                description: self.description.as_str().into(),
                arguments: arguments.into(),
                coding: self.coding.as_ref().map(|it| it.petition.clone()),
                crossing: self.need.crossing.clone(),
                would_refuse: self.would_refuse.clone(),
                approvers_needed: self.need.count,
                end,
            }
        };
        let open_id = |name: &String| manifest.approvers.get(name.as_str())?.open_id.as_deref();
        match &self.coding {
            Some(coding) => coding.cards.iter().cloned().map(petition).collect(),
            None => self
                .need
                .approvers
                .iter()
                .filter_map(open_id)
                .map(|it| petition(it.into()))
                .collect(),
        }
    }

    /// The arguments as a card shows them.
    fn shown(&self) -> String {
        let Some(coding) = &self.coding else { return format!("{:#}", self.arguments) };
        let text = |name: &str| self.arguments[name].as_str().unwrap_or_default();
        match text("folder") {
            folder if coding.petition.folder == std::path::Path::new(folder) => {
                text("action").to_owned()
            }
            folder => format!("# in {folder:?}\n{}", text("action")),
        }
    }
}

impl Transaction<'_> {
    pub(super) fn put_approval(&mut self, approval: &Approval) {
        // An open one stays until its expiry has been recorded, however long the gateway is down.
        let lapses_at = (!approval.is_open()).then(|| approval.expires_at + REMEMBERED);
        self.put(&Approval::record(&approval.id), approval, lapses_at);
    }

    /// Every approval, soonest to expire first, after expiring those that are due. Everything under
    /// [`APPROVALS`] must have been read.
    pub fn approvals(&mut self) -> Vec<Approval> {
        let mut approvals = Vec::new();
        for (_, stored) in self.all::<Approval>() {
            let (was_open, approval) = (stored.is_open(), stored.seen_at(self.now));
            if was_open && !approval.is_open() {
                self.put_approval(&approval);
                self.note(approval.entry(Event::Expired));
            }
            approvals.push(approval);
        }
        approvals.sort_by_key(|approval| approval.expires_at);
        approvals
    }

    /// Takes `approver`'s decision on the approval `id`, whose record must have been read. One
    /// denial is final, even after others have allowed it, as long as it has not run.
    ///
    /// # Errors
    /// If there is no such approval, it is not theirs to decide, or it is too late.
    pub fn decide(
        &mut self,
        id: &str,
        approver: &str,
        choice: Choice,
    ) -> Result<Approval, Refusal> {
        let allows = choice != Choice::Reject;
        let found = self.get::<Approval>(&Approval::record(id));
        let found = found.filter(|it| it.id == id && it.need.approvers.contains(approver));
        let unknown =
            || Refusal::new(Status::Invalid, "This approver has no approval with this id.");
        let mut approval = found.ok_or_else(unknown)?.seen_at(self.now);
        if !approval.is_open() {
            let standing = serde_json::json!(approval.standing);
            return Err(
                approval.refusal(Status::Denied, &format!("It is too late: it is {standing}."))
            );
        }
        if !allows {
            (approval.standing, approval.expires_at) = (Standing::Denied, self.now);
        } else if approval.standing == Standing::Allowed
            || !approval.allowed_by.insert(approver.to_owned())
        {
            return Ok(approval);
        } else if approval.allowed_by.len() >= approval.need.count {
            // The caller may have been told "pending", and needs time to come back.
            (approval.standing, approval.expires_at) =
                (Standing::Allowed, self.now + approval.lifetime);
        }
        let mut note = String::new();
        if let Some(coding) = approval.coding.as_mut().filter(|_| choice == Choice::AllowForTask) {
            coding.granted = coding.petition.for_task.is_some();
            note.push_str("for this task");
        }
        self.put_approval(&approval);
        let entry = approval.entry(if allows { Event::Allowed } else { Event::Denied });
        self.note(Entry { approvers: vec![approver.to_owned()], note, ..entry });
        Ok(approval)
    }
}
