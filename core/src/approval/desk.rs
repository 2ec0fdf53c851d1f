//! The life of a request: asked, decided here or elsewhere, settled by the agent, or expired.

mod decision;
mod guard;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use super::card::{self, Entry};
use super::question;
use super::row::{Asker, Display, GUARD, GateTerms, Pending, Verdict, Wording};
use crate::delivery::{Alarm, Cx, Revision};
use crate::machine::{
    AgentOp, DeliveryId, Env, Fault, RequestNo, Returned, SessionNo, Table, Tag, TaskId, Timer,
    UnreadableRow, Waiter,
};
use crate::ports::{Ask, ChatError, Outcome, Request, Response, Row};
use crate::render::Card;
use crate::{RequestId, SessionId, Timestamp};

/// The guard expires its own requests within a day. This ends those of a guard that is gone.
const GUARD_SILENT: Duration = Duration::from_secs(25 * 3600);

/// A request that the agent has reported since we last followed its session.
struct Held {
    session: SessionId,
    request: RequestId,
    sends: u32,
}

impl Held {
    /// The guard would take a rejection for its approver's, and lets its requests expire instead.
    fn reject(self, env: &mut Env, asker: &Asker) {
        if !asker.is_guard() {
            let reject = AgentOp::Respond(self.session, self.request, Response::Reject);
            env.call_agent(Waiter::Nobody, &asker.agent, reject);
        }
    }
}

#[derive(Default)]
pub(crate) struct Approvals {
    rows: Table<Pending>,
    by_request: BTreeMap<(SessionNo, Tag), RequestNo>,
    /// The requests on each card that is still open.
    cards: BTreeMap<DeliveryId, Vec<RequestNo>>,
    waiting: BTreeSet<(SessionNo, RequestNo)>,
    held: BTreeMap<RequestNo, Held>,
}

impl Approvals {
    pub(crate) fn load(&mut self, row: &Row) -> Result<bool, UnreadableRow> {
        self.rows.load(row)
    }

    pub(crate) fn check(&self, last_id: u64) -> Result<(), UnreadableRow> {
        self.rows.require(|number, row| number.0.max(row.card.0) <= last_id)
    }

    pub(crate) fn recover(&mut self, cx: &mut Cx) {
        let mut numbers = self.rows.ids_where(|_| true);
        numbers.sort();
        for number in numbers {
            self.index(&mut cx.env, number);
        }
        // Their last update may not have arrived. A form is left alone: updating would clear it.
        for card in self.cards.keys().copied().collect::<Vec<_>>() {
            if self
                .entries(card)
                .iter()
                .all(|(_, _, wording)| matches!(wording.ask, Ask::Approval { .. }))
            {
                self.draw(cx, card);
            }
        }
    }

    fn index(&mut self, env: &mut Env, number: RequestNo) {
        let Some(row) = self.rows.get(&number) else { return };
        self.by_request.insert((row.asker.session, row.request), number);
        if row.finished_at.is_none() {
            self.cards.entry(row.card).or_default().push(number);
        }
        if row.verdict.is_none() {
            self.waiting.insert((row.asker.session, number));
            let lasts = if row.asker.is_guard() {
                GUARD_SILENT
            } else {
                env.settings.retention.approvals_expire
            };
            env.timers.set(Timer::Expire(number), row.asked_at + lasts);
            if !row.buzzed && !env.settings.cards.buzz_after.is_zero() {
                env.timers.set(Timer::Buzz(number), row.asked_at + env.settings.cards.buzz_after);
            }
        }
    }

    pub(crate) fn finish_step(&mut self, env: &mut Env) {
        self.evict(env, Timestamp::default());
        self.rows.flush(&mut env.step.writes);
    }

    pub(crate) fn sweep(&mut self, env: &Env) {
        self.evict(env, env.now - env.settings.retention.approvals_keep);
    }

    fn evict(&mut self, env: &Env, horizon: Timestamp) {
        for (number, row) in self.rows.evict(horizon, env.settings.retention.approvals_cap) {
            let key = (row.asker.session, row.request);
            if self.by_request.get(&key) == Some(&number) {
                self.by_request.remove(&key);
            }
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.waiting.len()
    }

    fn waiting_in(&self, session: SessionNo) -> impl Iterator<Item = (RequestNo, &Pending)> {
        let numbers = self.waiting.range((session, RequestNo(0))..=(session, RequestNo(u64::MAX)));
        numbers.filter_map(|(_, number)| Some((*number, self.rows.get(number)?)))
    }

    pub(crate) fn holds_up(&self, session: SessionNo, task: TaskId) -> bool {
        self.waiting_in(session)
            .chain(self.waiting_in(GUARD))
            .any(|(_, row)| row.asker.task == task)
    }

    pub(crate) fn asked(
        &mut self,
        cx: &mut Cx,
        asker: Asker,
        session: &SessionId,
        workspace: &Path,
        request: Request,
        gate: Option<GateTerms>,
    ) {
        let tag = cx.env.tag(request.id.as_str());
        let held = Held { session: session.clone(), request: request.id.clone(), sends: 0 };
        let known = self
            .by_request
            .get(&(asker.session, tag))
            .and_then(|number| Some((*number, self.rows.get(number)?)));
        let expired = match known.map(|(number, row)| (number, row.verdict)) {
            Some((number, None)) => {
                self.held.insert(number, held);
                return self.send_decision(cx, number);
            }
            known => matches!(known, Some((_, Some(Verdict::Expired)))),
        };
        let full = self.rows.unfinished() >= cx.env.settings.retention.approvals_cap;
        if expired || full {
            held.reject(&mut cx.env, &asker);
            if !expired {
                cx.outbox.alarm(&mut cx.env, &asker.to, Alarm::Full);
            }
            return;
        }
        let (display, shared) = match &request.ask {
            Ask::Approval { reason, action, .. } => {
                // A new card queues behind the text sent apart; an update would overtake it.
                let display = card::present(cx, &asker.to, reason, action);
                (display, self.card_of(&asker).filter(|_| !matches!(display, Display::Apart(_))))
            }
            Ask::Questions(questions) => {
                (question::present(cx, &asker.to, questions, workspace), None)
            }
        };
        let (number, card) =
            (cx.env.next_id(), shared.map_or_else(|| cx.env.next_id(), |(card, _)| card));
        let buzzed = shared.is_some_and(|(_, buzzed)| buzzed);
        let row = Pending {
            asker,
            request: tag,
            card,
            asked_at: cx.env.now,
            buzzed,
            verdict: None,
            finished_at: None,
        };
        self.rows.put(number, row);
        self.rows.put_body(
            number,
            Wording { ask: request.ask, display, typed: Vec::new(), response: None, gate },
        );
        self.held.insert(number, held);
        self.index(&mut cx.env, number);
        cx.env.audit("approval", "asked", &number);
        self.draw(cx, card);
    }

    /// The card on which the same task's approvals already wait, and whether it has buzzed.
    fn card_of(&self, asker: &Asker) -> Option<(DeliveryId, bool)> {
        let is_approval = |number| {
            matches!(self.rows.body(&number), Some(Wording { ask: Ask::Approval { .. }, .. }))
        };
        let mut waiting = self.waiting_in(asker.session);
        let (_, row) =
            waiting.find(|(number, row)| row.asker.task == asker.task && is_approval(*number))?;
        Some((row.card, row.buzzed))
    }

    pub(crate) fn settled(
        &mut self,
        cx: &mut Cx,
        session: SessionNo,
        request: &RequestId,
        outcome: Outcome,
    ) {
        let Some(&number) = self.by_request.get(&(session, cx.env.tag(request.as_str()))) else {
            return;
        };
        let chosen =
            self.rows.body(&number).and_then(|wording| wording.response.as_ref()).map(|chosen| {
                match chosen {
                    Response::Allow => Outcome::Allowed,
                    Response::Reject => Outcome::Rejected,
                    Response::Answers(_) => Outcome::Answered,
                }
            });
        let verdict = if chosen == Some(outcome) {
            Verdict::Here(outcome)
        } else {
            Verdict::Elsewhere(outcome)
        };
        self.close(cx, number, verdict);
    }

    /// Nothing can be answered until the agent has said again what it still holds.
    pub(crate) fn session_lost(&mut self, session: SessionNo) {
        for number in self.waiting_in(session).map(|(number, _)| number).collect::<Vec<_>>() {
            self.held.remove(&number);
        }
    }

    /// Voids the session's requests that the agent no longer holds.
    pub(crate) fn caught_up(&mut self, cx: &mut Cx, session: SessionNo) {
        let gone = self
            .waiting_in(session)
            .map(|(number, _)| number)
            .filter(|number| !self.held.contains_key(number));
        for number in gone.collect::<Vec<_>>() {
            self.close(cx, number, Verdict::Elsewhere(Outcome::Void));
        }
    }

    /// Forgets the task's decisions that wait for the agent to come back. They would reach it
    /// ahead of the stop, and start what the owner no longer wants.
    pub(crate) fn task_stopped(&mut self, cx: &mut Cx, session: SessionNo, task: TaskId) {
        let unsent = self
            .waiting_in(session)
            .filter(|(number, row)| row.asker.task == task && !self.held.contains_key(number))
            .map(|(number, _)| number);
        for number in unsent.collect::<Vec<_>>() {
            self.forget_decision(cx, number);
        }
    }

    pub(crate) fn task_ended(&mut self, cx: &mut Cx, session: SessionNo, task: TaskId) {
        let its = self
            .waiting_in(session)
            .filter(|(_, row)| row.asker.task == task)
            .map(|(number, _)| number);
        for number in its.collect::<Vec<_>>() {
            self.close(cx, number, Verdict::Elsewhere(Outcome::Void));
        }
    }

    fn close(&mut self, cx: &mut Cx, number: RequestNo, verdict: Verdict) {
        if self.rows.get(&number).is_none_or(|row| row.verdict.is_some()) {
            return;
        }
        let row = self.rows.edit(&number).expect("checked above");
        row.verdict = Some(verdict);
        let card = row.card;
        self.waiting.remove(&(row.asker.session, number));
        self.held.remove(&number);
        for timer in [Timer::Expire(number), Timer::Buzz(number), Timer::Respond(number)] {
            cx.env.timers.clear(&timer);
        }
        let outcome = match verdict {
            Verdict::Here(outcome) => format!("{outcome:?}_here"),
            Verdict::Elsewhere(outcome) => format!("{outcome:?}_elsewhere"),
            Verdict::OffCard { allowed: true } => "allowed_elsewhere".to_owned(),
            Verdict::OffCard { allowed: false } => "rejected_elsewhere".to_owned(),
            Verdict::Expired => "expired".to_owned(),
        };
        cx.env.audit("approval", &outcome.to_lowercase(), &number);
        self.draw(cx, card);
    }

    fn entries(&self, card: DeliveryId) -> Vec<Entry<'_>> {
        let numbers = self.cards.get(&card).into_iter().flatten();
        numbers
            .filter_map(|number| Some((*number, self.rows.get(number)?, self.rows.body(number)?)))
            .collect()
    }

    /// The open card `id` as it should look now.
    pub(crate) fn card(&self, env: &Env, id: DeliveryId) -> Option<Card> {
        let entries = self.entries(id);
        let &first = entries.first()?;
        Some(match &first.2.ask {
            Ask::Approval { .. } => card::approval_card(env, &entries),
            Ask::Questions(questions) => question::question_card(env, first, questions),
        })
    }

    fn draw(&mut self, cx: &mut Cx, id: DeliveryId) {
        let entries = self.entries(id);
        let (Some(first), Some(card)) = (entries.first(), self.card(&cx.env, id)) else { return };
        let open = entries.iter().any(|(_, row, _)| row.verdict.is_none());
        cx.show(
            id,
            &first.1.asker.to,
            card,
            if open { Revision::Important } else { Revision::Final },
        );
        if !open {
            for number in self.cards.remove(&id).unwrap_or_default() {
                self.rows
                    .edit(&number)
                    .into_iter()
                    .for_each(|row| row.finished_at = Some(cx.env.now));
            }
        }
    }

    pub(crate) fn buzz_due(&mut self, cx: &mut Cx, number: RequestNo) {
        let Some(row) = self.rows.get(&number).filter(|row| !row.buzzed) else { return };
        if cx.outbox.is_unsent(row.card) {
            return cx.env.after(cx.env.settings.cards.buzz_after, Timer::Buzz(number));
        }
        if self.rows.body(&number).is_some_and(|wording| wording.response.is_none()) {
            cx.outbox.buzz(&mut cx.env, row.card, &row.asker.owner);
        }
        for sharing in self.cards.get(&row.card).cloned().unwrap_or_default() {
            self.rows.edit(&sharing).into_iter().for_each(|row| row.buzzed = true);
        }
    }

    /// Only a buzz that certainly did not ring is tried again, for as long as a request waits.
    pub(crate) fn buzz_replied(&mut self, env: &mut Env, card: DeliveryId, returned: &Returned) {
        let Err(Fault::Chat(ChatError::Offline | ChatError::Busy(_))) = returned else { return };
        for number in self.cards.get(&card).into_iter().flatten() {
            if let Some(row) = self.rows.edit(number).filter(|row| row.verdict.is_none()) {
                row.buzzed = false;
                env.after(env.settings.cards.buzz_after, Timer::Buzz(*number));
            }
        }
    }

    pub(crate) fn expire(&mut self, cx: &mut Cx, number: RequestNo) {
        if let (Some(row), Some(held)) = (self.rows.get(&number), self.held.remove(&number)) {
            held.reject(&mut cx.env, &row.asker);
        }
        self.close(cx, number, Verdict::Expired);
    }
}
