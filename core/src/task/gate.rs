//! The bridge's side of the gate: whose chat a request belongs in, and which agents get past it.

use std::collections::BTreeSet;

use super::row::{Binding, Stage};
use super::tasks::Tasks;
use crate::approval::Seat;
use crate::delivery::Cx;
use crate::machine::{Env, SessionNo};
use crate::ports::{Audience, Gating, Petition};
use crate::{AgentName, SessionId};

/// An agent that keeps trying must not spend the month's messages.
const BLOCKS_TOLD_A_TURN: usize = 5;

impl Tasks {
    /// Any agent's: one that speaks ACP to us also runs its hooks, under another name.
    fn seat(&self, env: &Env, id: &SessionId) -> Option<Seat> {
        env.settings.agents.keys().find_map(|agent| {
            let number = *self.by_id.get(&(agent.clone(), id.clone()))?;
            let lead = self.live.get(&number)?.turn.as_ref().and_then(|turn| turn.lead);
            // The request can overtake the news that its turn has begun.
            let task =
                lead.or(self.queue_where(number, |it| it.stage == Stage::Sent).first().copied());
            let session = self.session(number);
            let Binding { to, owner } = match task.map(|id| self.task(id)) {
                Some(task) => Binding { to: task.to.clone(), owner: task.owner.clone() },
                None => session.binding.clone()?,
            };
            Some(Seat { to, owner, task, label: session.label() })
        })
    }

    pub(crate) fn audience(&self, env: &Env, session: &SessionId) -> Audience {
        let owner = self.seat(env, session).map(|seat| seat.owner);
        Audience { owner, users: env.settings.access.users.clone() }
    }

    pub(crate) fn petitioned(&mut self, cx: &mut Cx, petitions: &[Petition]) {
        let seat = |petition: &Petition| {
            let seat = self.seat(&cx.env, &petition.coding.as_ref()?.session)?;
            (seat.owner == petition.approver).then_some(seat)
        };
        let seated: Vec<_> = petitions.iter().map(|it| (it, seat(it))).collect();
        let tasks: BTreeSet<_> =
            seated.iter().filter_map(|(_, seat)| seat.as_ref()?.task).collect();
        self.approvals.petitioned(cx, seated);
        for id in tasks {
            let awaiting = cx.env.words.title_awaiting();
            let says_so = self.progress.get(&id).is_some_and(|it| it.title == awaiting);
            if says_so != self.approvals.holds_up(self.task(id).session, id) {
                self.draw_soon(cx, id, says_so);
            }
        }
    }

    pub(super) fn blocked(&mut self, cx: &mut Cx, number: SessionNo, notice: &str) {
        let (Some(id), tag) = (self.lead(cx, number), cx.env.tag(notice)) else { return };
        let Some(told) = self.turn_of(number).map(|turn| &mut turn.blocks_told) else { return };
        if told.len() < BLOCKS_TOLD_A_TURN && told.insert(tag) {
            cx.say(&self.task(id).to, cx.env.excerpt(notice, 500));
        }
    }

    pub(crate) fn gating(&self, agent: &AgentName) -> Gating {
        self.gating.get(agent).copied().unwrap_or_default()
    }

    /// Warns each chat once, when its session is about to work with less in its way than expected.
    pub(crate) fn gating_seen(&mut self, cx: &mut Cx, agent: AgentName, gating: Gating) {
        let is_alarming = matches!(gating, Gating::NoPlugin | Gating::NeverAsks);
        for number in self.sessions_of(&agent) {
            let to = self.session(number).binding.as_ref().map(|binding| binding.to.clone());
            let live = self.wake_quietly(number);
            live.warned_ungated &= is_alarming;
            let is_due = is_alarming && !live.warned_ungated && !live.queue.is_empty();
            if let Some(to) = to.filter(|_| is_due) {
                live.warned_ungated = true;
                cx.say(&to, cx.env.words.gating(gating));
            }
        }
        self.gating.insert(agent, gating);
    }
}
