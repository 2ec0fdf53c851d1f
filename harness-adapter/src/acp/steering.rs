//! The `_session/steering` extension, by which some agents take a prompt into their open turn.

use larkrein_core::SessionId;
use larkrein_core::ports::{HarnessError, Prompt};
use serde_json::json;
use tokio::time::timeout;

use super::calls::Called;
use super::state::State;
use super::turn::claim;
use super::{Acp, UNREACHABLE, content_blocks};
use crate::json::string;

impl Acp {
    /// `false` if the turn ended first, and the agent left the prompt to be sent as usual.
    pub(super) async fn steer(&self, id: &SessionId, prompt: &Prompt) -> Called<bool> {
        let abilities = self.start().await?;
        if !abilities.steering {
            return Err(HarnessError::Unsupported);
        }
        let conversation =
            self.hub.with(|state| Some(state.sessions.get(id)?.conversation.clone()));
        let mut params = json!({
            "sessionId": conversation,
            "_meta": {"steering": {"idleBehavior": "promptRequired"}},
        });
        params["prompt"] = content_blocks(prompt, abilities)?;
        let (session, claim) = (id.clone(), claim(prompt));
        let called = self.call("_session/steering", params, move |state, result| {
            match string(&result["outcome"]) {
                "injected" if state.is_running(&session) => {
                    state.in_turn(&session, |turn, out| turn.steered(claim, out));
                    Ok(true)
                }
                "promptRequired" => Ok(false),
                "failed" => Err(HarnessError::Unsupported),
                // An agent that ignores `idleBehavior` begins a turn whose end we would never see.
                "startedNewTurn" => {
                    state.tell_to_cancel(&session);
                    Err(HarnessError::Ambiguous)
                }
                _ => Err(HarnessError::Ambiguous),
            }
        });
        match called.await {
            Ok(true) => Ok(true),
            Ok(false) => {
                let is_over = |state: &mut State| (!state.is_running(id)).then_some(false);
                let ended = timeout(self.settings.cancel_timeout, self.hub.until(is_over)).await;
                ended.map_err(|_| HarnessError::Unsupported)
            }
            // Without a reply the agent may have taken it, so it must not be sent again.
            Err(UNREACHABLE | HarnessError::Ambiguous) => Err(HarnessError::Ambiguous),
            Err(_) => Err(HarnessError::Unsupported),
        }
    }
}
