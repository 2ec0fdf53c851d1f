//! The guard's requests, which go through the same desk as an agent's, to each approver's own chat
//! or to the one where they have bound the session that asks.

use std::collections::BTreeSet;
use std::path::Path;

use super::Approvals;
use crate::approval::row::{Asker, GUARD, GateTerms, Seat, Verdict};
use crate::delivery::{Address, Cx};
use crate::machine::{DeliveryId, RequestNo, TaskId};
use crate::ports::{Ask, Outcome, Petition, PetitionEnd, Place, Request, Response};

impl Approvals {
    /// Takes all that the guard holds now. A request that is not among it is void.
    pub(crate) fn petitioned(&mut self, cx: &mut Cx, petitions: Vec<(&Petition, Option<Seat>)>) {
        let mut open = BTreeSet::new();
        for (petition, seat) in petitions {
            let id = format!("{}/{}", petition.approval, petition.approver);
            let key = (GUARD, cx.env.tag(&id));
            match (petition.end, self.by_request.get(&key).copied()) {
                (None, Some(number)) if self.held.contains_key(&number) => open.extend([number]),
                (None, _) => {
                    self.ask_approver(cx, petition, seat, &id);
                    open.extend(self.by_request.get(&key));
                }
                (Some(end), Some(number)) => self.close(cx, number, self.verdict_of(number, end)),
                (Some(_), None) => {}
            }
        }
        let gone = self.waiting_in(GUARD).map(|(number, _)| number).filter(|it| !open.contains(it));
        for number in gone.collect::<Vec<_>>() {
            self.close(cx, number, Verdict::Elsewhere(Outcome::Void));
        }
    }

    fn ask_approver(&mut self, cx: &mut Cx, petition: &Petition, seat: Option<Seat>, id: &str) {
        let words = cx.env.words;
        let reasons = [
            petition.would_refuse.as_ref().map(|rule| words.only_by_shadow(rule)),
            Some(petition.description.to_string()).filter(|text| !text.is_empty()),
            petition.crossing.as_ref().map(|(from, to)| words.crosses_domains(from, to)),
            (petition.approvers_needed > 1)
                .then(|| words.needs_approvers(petition.approvers_needed)),
        ];
        let ask = Ask::Approval {
            tool: petition.tool.as_str().into(),
            reason: reasons.into_iter().flatten().collect::<Vec<_>>().join("\n").into(),
            action: petition.arguments.clone(),
        };
        let place = Place { chat: petition.approver.as_str().into(), topic: None };
        let Seat { to, owner, task, label } = seat.unwrap_or_else(|| Seat {
            to: Address { place, reply_to: None },
            owner: petition.approver.clone(),
            task: None,
            label: match &petition.coding {
                Some(it) => {
                    cx.env.excerpt(&format!("{} · {}", petition.agent, it.folder.display()), 80)
                }
                None => petition.agent.to_string(),
            },
        });
        let gate = petition.coding.as_ref().map(|coding| GateTerms {
            for_task: coding.for_task.clone(),
            by_allowlist: coding.by_allowlist,
            granted: false,
        });
        let asker = Asker {
            agent: petition.agent.clone(),
            session: GUARD,
            // A task of its own gives it a card of its own.
            task: task.unwrap_or(TaskId(cx.env.tag(id).0)),
            label,
            web_url: None,
            to,
            owner,
        };
        let request = Request { id: id.into(), ask };
        self.asked(cx, asker, &petition.approval.as_str().into(), Path::new(""), request, gate);
    }

    fn verdict_of(&self, number: RequestNo, end: PetitionEnd) -> Verdict {
        let PetitionEnd::Decided(outcome) = end else { return Verdict::Expired };
        if outcome == Outcome::Void {
            return Verdict::Elsewhere(outcome);
        }
        let allowed = outcome == Outcome::Allowed;
        match self.rows.body(&number).and_then(|wording| wording.response.as_ref()) {
            Some(chosen) if (*chosen == Response::Allow) == allowed => Verdict::Here(outcome),
            _ => Verdict::OffCard { allowed },
        }
    }

    /// Whether `card` shows the guard's request `number`. Its approver need not be on the bridge's
    /// allowlist, because the manifest names them.
    pub(crate) fn is_guards(&self, card: DeliveryId, number: u64) -> bool {
        self.rows
            .get(&RequestNo(number))
            .is_some_and(|row| row.card == card && row.asker.is_guard())
    }
}
