//! Agents that speak the Agent Client Protocol (version 1) on their standard input and output.
//!
//! One process serves every session. All that is known about it lives in one `State`, which
//! changes only in short synchronous steps, so events leave in the order of the agent's lines.
//!
//! The wire is read as loose JSON rather than through the protocol's own crate: agents add and
//! omit fields freely, and a permission request that failed to parse would hang a turn.

mod calls;
mod ending;
mod gate;
mod hub;
mod listing;
mod opencode;
mod options;
mod process;
mod rpc;
mod session;
mod state;
mod steering;
mod tool;
mod turn;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use larkrein_core::confine::Confinement;
use larkrein_core::ports::{
    AgentCommand, AgentEvent, Catalogue, Follow, Gate, Gating, Harness, HarnessError, ModelChoice,
    Outlet, Prompt, PromptPart, Response, SessionEvent, SessionInfo, SessionRef, Trouble,
};
use larkrein_core::{AgentName, RequestId, SessionId};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::timeout;

use hub::Hub;
use process::Process;
use rpc::Abilities;
use state::State;

/// Agents announce their commands a moment after a session opens, or never.
const COMMANDS_WAIT: Duration = Duration::from_secs(3);

const UNREACHABLE: HarnessError = HarnessError::Unavailable(Trouble::Unreachable);

/// How to run an ACP agent.
#[derive(Clone)]
pub struct AcpSettings {
    /// The program and its arguments, such as `["opencode", "acp"]`.
    pub command: Vec<String>,
    /// Variables added to the environment that it inherits.
    pub env: BTreeMap<String, String>,
    /// Variables that it must not inherit, besides the Feishu credentials.
    pub hidden_env: Vec<String>,
    /// What it may see of the file system. By default, all that we can.
    pub confinement: Option<Confinement>,
    /// The agent's id of the mode for every session. By default, one in which it asks first.
    /// A session that cannot be put in this mode takes no prompt.
    pub mode: Option<String>,
    /// Decides its permission requests, which it is told are those of the agent with this name.
    pub gate: Option<(AgentName, Arc<dyn Gate>)>,
    /// Folders whose sessions are listed even before one is in use, for agents that list by folder.
    pub workspaces: Vec<PathBuf>,
    /// How long the agent may take to start, or to answer any call but a prompt.
    pub call_timeout: Duration,
    /// How long the agent may go on with a cancelled turn. After that its process is ended, as
    /// soon as no other session is using it.
    pub cancel_timeout: Duration,
}

impl Default for AcpSettings {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            env: BTreeMap::new(),
            hidden_env: Vec::new(),
            confinement: None,
            mode: None,
            gate: None,
            workspaces: Vec::new(),
            call_timeout: Duration::from_secs(90),
            cancel_timeout: Duration::from_secs(10),
        }
    }
}

/// A [`Harness`] for one ACP agent. Its process starts with the first call that needs it, again
/// after it died, and never outlives this value.
pub struct Acp {
    settings: AcpSettings,
    hub: Arc<Hub>,
    process: tokio::sync::Mutex<Option<Process>>,
}

impl Acp {
    /// Starts nothing yet.
    pub fn new(settings: AcpSettings) -> Self {
        let hub = Arc::new(Hub::new(State::new(fastrand::u64(..))));
        hub.with(|state| state.workspaces.clone_from(&settings.workspaces));
        Self { settings, hub, process: tokio::sync::Mutex::default() }
    }

    /// Starts the agent, gives the name and version that it states, and ends it. It opens no session.
    ///
    /// # Errors
    /// If it does not start, or does not speak our version of the protocol.
    pub async fn introduce(self) -> Result<String, Trouble> {
        let started = self.start().await;
        let title = self.hub.with(|state| Some(state.connection.as_ref()?.title.clone()));
        self.shutdown().await;
        match started {
            Ok(_) => Ok(title.unwrap_or_default()),
            Err(HarnessError::Unavailable(trouble)) => Err(trouble),
            Err(_) => Err(Trouble::CannotStart),
        }
    }

    /// Replaces [`AcpSettings::workspaces`] while it runs.
    pub fn set_workspaces(&self, folders: Vec<PathBuf>) {
        self.hub.with(|state| state.workspaces = folders);
    }
}

#[async_trait]
impl Harness for Acp {
    async fn run(&self, outlet: Arc<dyn Outlet>) {
        outlet.report(AgentEvent::Link(self.hub.with(|state| state.link()))).await;
        if self.settings.gate.is_some() {
            let is_chosen = self.settings.mode.as_deref().is_some_and(|it| !options::asks_in(it));
            let gating = if is_chosen { Gating::ModeChosen } else { Gating::Requests };
            outlet.report(AgentEvent::Gating(gating)).await;
        }
        let mut at_gate = JoinSet::new();
        loop {
            match (self.hub.until(|state| state.outbox.pop_front()).await, &self.settings.gate) {
                (AgentEvent::Session(id, SessionEvent::Asked(request)), Some(gate)) => {
                    while at_gate.try_join_next().is_some() {}
                    at_gate.spawn(gate::put_to_gate(
                        self.hub.clone(),
                        gate.clone(),
                        id,
                        request.id,
                    ));
                }
                (event, _) => outlet.report(event).await,
            }
        }
    }

    async fn create(&self, workspace: &Path) -> Result<SessionId, HarnessError> {
        self.start().await?;
        let id = self.new_conversation(workspace, None).await?;
        self.set_mode(&id).await?;
        Ok(id)
    }

    async fn follow(&self, session: &SessionRef, follow: Follow) -> Result<(), HarnessError> {
        self.hub.with(|state| state.follow(session, &follow))
    }

    async fn unfollow(&self, session: &SessionId) {
        self.hub.with(|state| state.unfollow(session));
        self.close(session).await;
    }

    async fn prompt(&self, session: &SessionRef, prompt: &Prompt) -> Result<(), HarnessError> {
        if self.hub.with(|state| state.is_running(&session.id)) {
            if !prompt.steer {
                return Err(refused("BUSY"));
            }
            if self.steer(&session.id, prompt).await? {
                return Ok(());
            }
        }
        // Updates name no turn, so those of a cancelled one must end before the next begins.
        let wound_down = self.hub.until(|state| (!state.is_stopping(&session.id)).then_some(()));
        timeout(self.settings.cancel_timeout * 2, wound_down).await.map_err(|_| UNREACHABLE)?;

        let abilities = self.start().await?;
        let blocks = content_blocks(prompt, abilities)?;
        let _held = self.open(session).await?;
        self.set_mode(&session.id).await?;
        self.report_gating(&session.id, abilities.made_to_ask);
        self.hub.with(|state| state.start_turn(&session.id, prompt, blocks))
    }

    async fn cancel(&self, session: &SessionId) -> Result<(), HarnessError> {
        self.hub.with(|state| state.cancel(session));
        Ok(())
    }

    async fn respond(
        &self,
        session: &SessionId,
        request: &RequestId,
        response: &Response,
    ) -> Result<(), HarnessError> {
        let allow = match response {
            Response::Allow => true,
            Response::Reject => false,
            Response::Answers(_) => return Err(HarnessError::Unsupported),
        };
        self.hub.with(|state| state.in_turn(session, |turn, out| turn.decide(request, allow, out)));
        Ok(())
    }

    async fn sessions(&self) -> Result<Vec<SessionInfo>, HarnessError> {
        self.list().await
    }

    async fn models(&self, session: &SessionRef) -> Result<Catalogue, HarnessError> {
        let _held = self.open(session).await?;
        self.options(&session.id)?.catalogue().ok_or(HarnessError::Unsupported)
    }

    async fn select_model(
        &self,
        session: &SessionRef,
        choice: &ModelChoice,
    ) -> Result<(), HarnessError> {
        let _held = self.open(session).await?;
        self.set_model(&session.id, choice).await
    }

    async fn commands(&self, session: &SessionRef) -> Result<Vec<AgentCommand>, HarnessError> {
        drop(self.open(session).await?);
        let announced = self.hub.until(|state| state.sessions.get(&session.id)?.commands.clone());
        let names = timeout(COMMANDS_WAIT, announced).await.unwrap_or_default();
        Ok(names.into_iter().map(|name| AgentCommand { name, as_prompt: true }).collect())
    }

    async fn shutdown(&self) {
        self.hub.with(State::shut_down);
        if let Some(process) = self.process.lock().await.take() {
            process.ended().await;
        }
    }
}

fn content_blocks(prompt: &Prompt, agent: Abilities) -> Result<Value, HarnessError> {
    let block = |part: &PromptPart| match part {
        PromptPart::Text(text) => Ok(json!({"type": "text", "text": text})),
        PromptPart::Image { .. } if !agent.images => Err(HarnessError::NoImages),
        PromptPart::Image { media_type, bytes } => Ok(
            json!({"type": "image", "mimeType": media_type, "data": BASE64_STANDARD.encode(bytes)}),
        ),
    };
    prompt.parts.iter().map(block).collect()
}

fn refused(code: &str) -> HarnessError {
    HarnessError::Refused(code.to_owned())
}

/// The entry point of the fuzz target.
#[doc(hidden)]
pub mod fuzzing {
    pub use super::state::translate;
}
