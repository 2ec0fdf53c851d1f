//! The owner's decision: taken from a tap or a typed reply, stored, and sent until it is confirmed.

use std::time::Duration;

use super::Approvals;
use crate::approval::row::{Display, Pending, Wording};
use crate::approval::{card, question};
use crate::delivery::{Address, Cx};
use crate::machine::{AgentOp, DeliveryId, Event, RequestNo, Returned, SessionNo, Timer, Waiter};
use crate::ports::{Ask, Choice, Response, Tap};
use crate::render::{Action, Verb};
use crate::{Timestamp, UserId};

/// How long the agent has to confirm a decision before it is sent again.
const CONFIRM_WITHIN: Duration = Duration::from_secs(5);
const SENDS_OF_A_DECISION: u32 = 3;
/// A message written this long before the question cannot be its answer, whatever the clocks.
const CLOCK_SKEW: Duration = Duration::from_secs(30);

impl Approvals {
    /// Returns the toast, as an error if the tap decided nothing.
    pub(crate) fn tapped(
        &mut self,
        cx: &mut Cx,
        card: DeliveryId,
        action: Action,
        tap: &Tap,
    ) -> Result<String, String> {
        let (number, words) = (RequestNo(action.target), cx.env.words);
        let row = self
            .rows
            .get(&number)
            .filter(|row| row.card == card)
            .ok_or_else(|| words.tap_too_late())?;
        if row.asker.owner != tap.user {
            return Err(words.owner_only());
        }
        let gate = self.rows.body(&number).and_then(|wording| wording.gate.as_ref());
        if gate.is_some_and(|it| it.by_allowlist)
            && !cx.env.settings.access.users.contains(&tap.user)
        {
            return Err(words.not_allowed());
        }
        if let Some(verdict) = row.verdict {
            return Err(words.already_settled(card::verdict_words(&cx.env, verdict)));
        }
        let wording = self.rows.body(&number).filter(|wording| wording.response.is_none());
        let wording = wording.ok_or_else(|| words.already_decided())?;
        let response = match (action.verb, &wording.ask) {
            (Verb::Allow, Ask::Approval { .. }) => Response::Allow,
            (Verb::AllowForTask, _) if wording.task_scope().is_some() => Response::Allow,
            (Verb::Submit, Ask::Questions(questions)) => Response::Answers(
                question::from_form(questions, &tap.form)
                    .map_err(|which| words.answer_missing(which))?,
            ),
            (Verb::Reject, _) => Response::Reject,
            _ => return Err(words.tap_too_late()),
        };
        if let Some(gate) = self.rows.edit_body(&number).and_then(|it| it.gate.as_mut()) {
            gate.granted = action.verb == Verb::AllowForTask;
        }
        self.decide(cx, number, response, &tap.user);
        Ok(words.decision_taken())
    }

    /// Takes `text` as the answer to the question that waits for `sender` in the session, if any.
    pub(crate) fn typed(
        &mut self,
        cx: &mut Cx,
        session: SessionNo,
        from: (&Address, &UserId, Timestamp),
        text: &str,
    ) -> bool {
        let (to, sender, sent_at) = from;
        let open_question = |(number, row): &(RequestNo, &Pending)| {
            let wording = self.rows.body(number);
            matches!(wording, Some(Wording { ask: Ask::Questions(_), response: None, .. }))
                && row.asker.owner == *sender
                && row.asker.to.place == to.place
                && row.asked_at < sent_at + CLOCK_SKEW
                && cx.outbox.is_out(row.card)
        };
        let Some((number, _)) = self.waiting_in(session).find(open_question) else { return false };
        let Some(Wording { ask: Ask::Questions(questions), typed, display, .. }) =
            self.rows.edit_body(&number)
        else {
            return false;
        };
        typed.extend(questions.get(typed.len()).map(|next| question::from_text(next, text)));
        if let Some(next) = questions.get(typed.len()) {
            let next =
                cx.env.excerpt(&next.text, if *display == Display::TooLong { 80 } else { 300 });
            cx.say(to, cx.env.words.next_question(typed.len() + 1, next));
        } else {
            let answers = std::mem::take(typed);
            self.decide(cx, number, Response::Answers(answers), sender);
            cx.say(to, cx.env.words.answer_taken());
        }
        true
    }

    fn decide(&mut self, cx: &mut Cx, number: RequestNo, response: Response, by: &UserId) {
        let outcome = match response {
            Response::Allow => "allow_chosen",
            Response::Reject => "reject_chosen",
            Response::Answers(_) => "answers_given",
        };
        cx.env.audit_by("approval", outcome, &number, by);
        self.rows
            .edit_body(&number)
            .into_iter()
            .for_each(|wording| wording.response = Some(response.clone()));
        self.send_decision(cx, number);
        self.redraw(cx, number);
    }

    pub(super) fn forget_decision(&mut self, cx: &mut Cx, number: RequestNo) {
        self.rows.edit_body(&number).into_iter().for_each(|wording| wording.response = None);
        self.redraw(cx, number);
    }

    pub(super) fn redraw(&mut self, cx: &mut Cx, number: RequestNo) {
        if let Some(row) = self.rows.get(&number) {
            self.draw(cx, row.card);
        }
    }

    /// Sends the stored decision, if there is one and the agent is known to hold the request.
    pub(crate) fn send_decision(&mut self, cx: &mut Cx, number: RequestNo) {
        let (Some(row), Some(held)) = (self.rows.get(&number), self.held.get_mut(&number)) else {
            return;
        };
        let Some(response) = self.rows.body(&number).and_then(|wording| wording.response.clone())
        else {
            return;
        };
        if held.sends == SENDS_OF_A_DECISION {
            held.sends = 0;
            cx.say(&row.asker.to, cx.env.words.decision_lost());
            return self.forget_decision(cx, number);
        }
        held.sends += 1;
        if row.asker.is_guard() {
            let (approval, approver) = (held.session.as_str().into(), row.asker.owner.clone());
            let choice = match self.rows.body(&number).is_some_and(Wording::is_granted) {
                _ if response != Response::Allow => Choice::Reject,
                true => Choice::AllowForTask,
                false => Choice::Allow,
            };
            cx.env.report(Event::Decided { approval, approver, choice });
            return cx.env.after(CONFIRM_WITHIN, Timer::Respond(number));
        }
        let respond = AgentOp::Respond(held.session.clone(), held.request.clone(), response);
        cx.env.call_agent(Waiter::Respond(number), &row.asker.agent, respond);
    }

    pub(crate) fn responded(&mut self, cx: &mut Cx, number: RequestNo, returned: &Returned) {
        if self.held.contains_key(&number) {
            cx.env.after(CONFIRM_WITHIN, Timer::Respond(number));
        }
        if returned.is_err() {
            self.redraw(cx, number);
        }
    }
}
