//! Puts the agent's permission requests to the gate, in place of the bridge's own card.

use std::sync::Arc;
use std::time::Duration;

use larkrein_core::ports::{AgentEvent, Clearance, Gate, Gating, SessionEvent};
use larkrein_core::{AgentName, RequestId, SessionId};
use tokio::time::timeout;

use super::Acp;
use super::hub::Hub;
use super::state::State;
use super::turn::Turn;

/// opencode asks about an MCP tool a moment before it tells the arguments.
const ARGUMENTS_WITHIN: Duration = Duration::from_secs(2);

fn turn<'a>(state: &'a mut State, session: &SessionId) -> Option<&'a mut Turn> {
    state.sessions.get_mut(session)?.turn.as_deref_mut()
}

/// Ends with an answer to the agent, or as soon as the agent no longer waits for one.
pub(super) async fn put_to_gate(
    hub: Arc<Hub>,
    (agent, gate): (AgentName, Arc<dyn Gate>),
    session: SessionId,
    request: RequestId,
) {
    let until = async |holds: fn(&Turn, &RequestId) -> bool| {
        let is_over =
            |state: &mut State| turn(state, &session).is_none_or(|it| holds(it, &request));
        hub.until(|state| is_over(state).then_some(())).await;
    };
    let _ = timeout(ARGUMENTS_WITHIN, until(|turn, id| !turn.lacks_arguments(id))).await;
    // A replay reports the request again, and then finds it taken.
    let taken = hub.with(|state| {
        let turn = turn(state, &session)?;
        let is_approved = turn.call_of(&request).is_some_and(|call| call.is_approved());
        Some((turn.take_for_gate(&request, agent, &session)?, is_approved))
    });
    let Some((tool_use, is_approved)) = taken else { return };
    let input = tool_use.input.clone();
    let clearance = tokio::select! {
        biased;
        () = until(|turn, id| !turn.waits_for(id)) => return,
        // opencode asks twice about a command that reaches outside the workspace.
        () = async {}, if is_approved => Clearance::Approved,
        clearance = gate.clear(tool_use) => clearance,
    };
    hub.with(|state| {
        state.in_turn(&session, |turn, out| {
            let allow = match clearance {
                Clearance::Pass => true,
                Clearance::Approved => {
                    turn.call_of(&request).into_iter().for_each(|call| call.approve(&input));
                    true
                }
                Clearance::Deny { notice, .. } => {
                    out.events.extend(notice.map(SessionEvent::Blocked));
                    false
                }
            };
            turn.decide(&request, allow, out);
        });
    });
}

impl Acp {
    /// Reports whether the session, whose mode has been set, asks before it acts.
    pub(super) fn report_gating(&self, session: &SessionId, asks_anyway: bool) {
        let asks = asks_anyway || self.options(session).is_ok_and(|it| it.is_in_asking_mode());
        let gating = match (asks, &self.settings.mode, &self.settings.gate) {
            (false, None, _) => Gating::NeverAsks,
            (_, _, None) => Gating::Off,
            (false, Some(_), Some(_)) => Gating::ModeChosen,
            (true, _, Some(_)) => Gating::Requests,
        };
        self.hub.with(|state| state.outbox.push_back(AgentEvent::Gating(gating)));
    }
}
