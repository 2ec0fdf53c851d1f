//! From a permitted call to one that runs, exactly once where that matters, and back to its answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::approval::{REMEMBERED, SLOT_DIGITS};
use super::quota::{QUOTA_KEPT, Quota};
use super::{Approval, Standing, Transaction};
use crate::Timestamp;
use crate::guard::rollout::Notes;
use crate::guard::{
    Answer, Call, Conclusion, Entry, Event, Keyring, Need, Permit, Redactor, Refusal, Status,
};

const KEYED_KEPT: Duration = Duration::from_secs(24 * 3600);
/// Past its timeout and this, a call that is still marked as running died with its gateway.
const GRACE: Duration = Duration::from_secs(5);
/// No person reads more, and so much is kept of a call in the audit trail.
pub(crate) const SHOWN_LIMIT_BYTES: usize = 128 << 10;

/// A call that must not run twice.
#[derive(Serialize, Deserialize)]
struct Run {
    arguments_digest: String,
    /// The id of the call that runs it.
    call: String,
    overdue_at: Timestamp,
    answer: Option<Answer>,
}

/// A permitted call, with the names of its records.
#[derive(Clone)]
pub struct Job {
    /// The call.
    pub call: Call,
    /// What the policy made of it.
    pub permit: Permit,
    /// What the upstream is sent as `Idempotency-Key`. Two agents' keys never collide in it.
    pub upstream_key: String,
    /// What all of its audit entries say.
    pub(super) entry: Entry,
    /// The same for every repeat of the call.
    slot: String,
}

/// What to do with a job.
pub enum Admission {
    /// Run it. Its intent is part of the commit.
    Run,
    /// Run it, though only shadow lets it past the limit of this name.
    RunPast(&'static str),
    /// Ask again when one of its records changes, or at this time. A caller that cannot wait is
    /// given the refusal.
    Wait(Refusal, Timestamp),
    /// Give the answer of the earlier call with this id.
    Replay(String, Answer),
}

impl Job {
    /// `rule` is the verdict's, and `redactor` masks the arguments for the audit trail.
    pub fn new(
        keyring: &Keyring,
        agent: &str,
        call: Call,
        permit: Permit,
        rule: &str,
        redactor: &Redactor,
    ) -> Self {
        let hash =
            |purpose, value: Value, digits| keyring.hashes.hex(purpose, &value.to_string(), digits);
        let arguments_digest = hash("arguments", permit.arguments.clone(), 32);
        let sameness =
            call.idempotency_key.as_ref().map_or(json!([arguments_digest]), |key| json!(key));
        let slot = hash("slot", json!([agent, call.tool, sameness]), SLOT_DIGITS);
        let own_id = call.idempotency_key.is_none().then_some(&call.id);
        let is_kept =
            !permit.tool.is_readonly() && permit.arguments.to_string().len() <= SHOWN_LIMIT_BYTES;
        let arguments = match permit.arguments.as_object() {
            Some(fields) if !is_kept => fields.keys().cloned().collect(),
            _ => redactor.mask_value(&permit.arguments),
        };
        let entry = Entry {
            rule: rule.to_owned(),
            arguments: Some(arguments),
            arguments_digest,
            ..Entry::about(Event::Refused, agent, &call)
        };
        Self {
            upstream_key: hash("upstream", json!([slot, own_id]), 32),
            call,
            permit,
            entry,
            slot,
        }
    }

    /// The keys of the records that its transitions need: its run, its approval and its quota.
    pub fn records(&self) -> [String; 3] {
        let quota = ["quota/", &self.entry.agent, "/", &self.call.tool].concat();
        [["run/", &self.slot].concat(), Approval::record(&self.slot), quota]
    }

    /// An audit entry about it.
    pub fn entry(&self, event: Event) -> Entry {
        Entry { event, ..self.entry.clone() }
    }

    /// Adds the verdict's `notes` to all of its entries.
    #[must_use]
    pub fn with_notes(mut self, notes: &Notes) -> Self {
        notes.write(&mut self.entry);
        self
    }

    /// Records the limit of an [`Admission::RunPast`].
    pub fn note_passed(&mut self, limit: &str) {
        limit.clone_into(&mut self.entry.would_refuse);
    }

    /// Whether admitting it changes a count that all of its agent's calls of the tool share.
    pub fn is_counted(&self) -> bool {
        self.permit.tool.rate_limit.is_some() || self.permit.tool.daily_cap.is_some()
    }

    /// Whether it has a run record, which keeps its answer for its repeats.
    pub fn runs_once(&self) -> bool {
        self.permit.need.is_some() || self.call.idempotency_key.is_some()
    }

    fn kept_for(&self) -> Duration {
        if self.call.idempotency_key.is_some() { KEYED_KEPT } else { REMEMBERED }
    }

    fn check_same(&self, arguments_digest: &str) -> Result<(), Refusal> {
        if arguments_digest == self.entry.arguments_digest {
            return Ok(());
        }
        Err(Refusal::new(Status::Invalid, "This idempotency key was used with other arguments."))
    }
}

/// These need the job's [`records`](Job::records) to have been read.
impl Transaction<'_> {
    /// Decides what to do with `job`. `ready` says whether the upstream could be called now: if
    /// not, no approval is asked for or used up, but a stored answer is still given.
    ///
    /// # Errors
    /// If it will not run.
    pub fn admit(
        &mut self,
        job: &Job,
        ready: Result<(), Refusal>,
        approval_lifetime: Duration,
    ) -> Result<Admission, Refusal> {
        job.call.check_key()?;
        self.is_new_work = true;
        let [run_key, approval_key, quota_key] = job.records();
        if let Some(run) = self.get::<Run>(&run_key).filter(|_| job.runs_once()) {
            job.check_same(&run.arguments_digest)?;
            return Ok(match run.answer {
                Some(answer) => Admission::Replay(run.call, answer),
                None if self.now < run.overdue_at => Admission::Wait(
                    Refusal::new(Status::Running, "The same call is still running."),
                    run.overdue_at,
                ),
                None => Admission::Replay(
                    run.call,
                    Err(Refusal::new(
                        Status::OutcomeUnknown,
                        "The gateway stopped while this call was running.",
                    )),
                ),
            });
        }
        let stored = job.permit.need.as_ref().and_then(|need| {
            let approval = self.get::<Approval>(&approval_key)?.seen_at(self.now);
            let is_current =
                approval.fingerprint == job.permit.tool.fingerprint && approval.need == *need;
            (is_current && approval.standing != Standing::Used).then_some(approval)
        });
        if let Some(approval) = &stored {
            job.check_same(&approval.arguments_digest)?;
            match approval.standing {
                Standing::Pending => return Ok(waiting_for(approval)),
                Standing::Denied => {
                    return Err(approval.refusal(Status::Denied, "An approver rejected this call."));
                }
                Standing::Expired | Standing::Withdrawn => {
                    return Err(approval.refusal(Status::Denied, "The approval expired."));
                }
                Standing::Allowed | Standing::Used => {}
            }
        }
        let mut quota: Quota = self.get(&quota_key).unwrap_or_default();
        let passed = quota.check(self.now, &job.permit).map_err(|(_, refusal)| refusal)?;
        ready?;
        let mut intent = job.entry(Event::Intent);
        match (stored, &job.permit.need) {
            (Some(mut approval), _) => {
                (approval.standing, approval.expires_at) = (Standing::Used, self.now);
                self.put_approval(&approval);
                intent.approval = approval.id;
                intent.approvers = approval.allowed_by.into_iter().collect();
            }
            (None, Some(need)) => {
                quota.ask(self.now)?;
                let approval = self.ask(job, need, approval_lifetime)?;
                self.put(&quota_key, &quota, Some(self.now + QUOTA_KEPT));
                return Ok(waiting_for(&approval));
            }
            (None, None) => {}
        }
        if passed.is_none() && quota.charge(self.now, &job.permit) {
            self.put(&quota_key, &quota, Some(self.now + QUOTA_KEPT));
        }
        if job.runs_once() {
            let overdue_at = self.now + job.permit.tool.timeout() + GRACE;
            let (arguments_digest, call) = (intent.arguments_digest.clone(), job.call.id.clone());
            self.put(
                &run_key,
                &Run { arguments_digest, call, overdue_at, answer: None },
                Some(overdue_at + job.kept_for()),
            );
        }
        if !job.permit.tool.is_readonly() || job.permit.need.is_some() {
            self.note(intent);
        }
        Ok(passed.map_or(Admission::Run, Admission::RunPast))
    }

    fn ask(&mut self, job: &Job, need: &Need, lifetime: Duration) -> Result<Approval, Refusal> {
        if job.permit.arguments.to_string().len() > SHOWN_LIMIT_BYTES {
            let reason =
                format!("A person cannot review more than {SHOWN_LIMIT_BYTES} bytes of arguments.");
            return Err(Refusal::new(Status::Invalid, reason));
        }
        let entry = job.entry(Event::Asked);
        let approval = Approval {
            id: format!("{}{}", job.slot, job.call.id),
            trace_id: job.call.trace.clone(),
            agent: job.entry.agent.clone(),
            tool: job.call.tool.clone(),
            description: job.permit.tool.description.clone(),
            arguments: job.permit.arguments.clone(),
            would_refuse: Some(entry.would_refuse.clone()).filter(|rule| !rule.is_empty()),
            need: need.clone(),
            allowed_by: [].into(),
            standing: Standing::Pending,
            expires_at: self.now + lifetime,
            lifetime,
            arguments_digest: job.entry.arguments_digest.clone(),
            fingerprint: job.permit.tool.fingerprint.clone(),
            coding: None,
        };
        self.put_approval(&approval);
        self.note(Entry { approval: approval.id.clone(), ..entry });
        Ok(approval)
    }

    /// Records how an admitted job ended: the answer for its repeats, and the audit entry.
    pub fn finish_job(&mut self, job: &Job, conclusion: &Conclusion, latency: Duration) {
        let [run_key, ..] = job.records();
        if let Some(run) = self.get::<Run>(&run_key).filter(|run| run.call == job.call.id) {
            let is_repeatable = job.permit.tool.idempotent && job.call.idempotency_key.is_some();
            let kept_for = match conclusion.answer.as_ref().map_err(|refusal| refusal.status) {
                Err(Status::Unavailable) => None,
                Err(Status::OutcomeUnknown) if is_repeatable => None,
                Err(Status::Failed) => Some(REMEMBERED),
                _ => Some(job.kept_for()),
            };
            let run = Run { answer: Some(conclusion.answer.clone()), ..run };
            match kept_for {
                Some(kept_for) => self.put(&run_key, &run, Some(self.now + kept_for)),
                None => self.delete(&run_key),
            }
        }
        self.note(conclusion.entry(job.entry(Event::Finished), latency));
    }
}

fn waiting_for(approval: &Approval) -> Admission {
    let missing = approval.need.count - approval.allowed_by.len();
    let reason = format!("The call waits for {missing} more approval(s) from a person.");
    Admission::Wait(approval.refusal(Status::Pending, &reason), approval.expires_at)
}

impl Conclusion {
    /// `entry` with what came back and how long it took.
    pub fn entry(&self, entry: Entry, latency: Duration) -> Entry {
        Entry {
            masked: self.hits.clone(),
            reply_bytes: Some(self.raw.len()),
            reply_digest: self.digest.clone(),
            attempts: Some(self.attempts),
            latency_ms: latency.as_millis().try_into().ok(),
            ..entry.ending_in(self.answer.as_ref().err())
        }
    }
}

impl Entry {
    /// The same with the status and reason of `refusal`, if there is one.
    pub fn ending_in(self, refusal: Option<&Refusal>) -> Self {
        let Some(refusal) = refusal else { return self };
        let approval = refusal.approval_id.clone().unwrap_or(self.approval);
        Self { status: Some(refusal.status), note: refusal.reason.clone(), approval, ..self }
    }
}
