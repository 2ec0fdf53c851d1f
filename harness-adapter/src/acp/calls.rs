//! The calls that we make and wait for: starting the agent, and opening and setting up its sessions.

use std::path::Path;

use larkrein_core::SessionId;
use larkrein_core::ports::{AgentEvent, HarnessError, ModelChoice, SessionRef, Trouble};
use serde_json::{Value, json};
use tokio::sync::{OwnedMutexGuard, oneshot};
use tokio::time::timeout;

use super::options::{Change, Options};
use super::process::Process;
use super::rpc;
use super::rpc::{Abilities, Reply};
use super::session::Session;
use super::state::State;
use super::{Acp, UNREACHABLE, ending, refused};
use crate::json::string;

pub(super) type Called<T> = Result<T, HarnessError>;

impl Acp {
    /// Makes a call, and runs `apply` on its result before the agent's next line is read.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        method: &str,
        params: Value,
        apply: impl FnOnce(&mut State, Value) -> Called<T> + Send + 'static,
    ) -> Called<T> {
        let (sender, receiver) = oneshot::channel();
        let on_reply = Box::new(move |state: &mut State, reply: Reply| {
            // A late reply must not change a session that has been opened again since.
            if !sender.is_closed() {
                let result = reply.map_err(|error| ending::refusal(&error));
                // Agents read their credentials as they start, so a login needs a new process.
                if result == Err(HarnessError::Unavailable(Trouble::LoginNeeded)) {
                    state.disconnect_if_idle();
                }
                let _ = sender.send(result.and_then(|result| apply(state, result)));
            }
        });
        let id = self.hub.with(|state| {
            let connection = state.connection.as_mut();
            let usable = connection.filter(|it| it.abilities.is_some() || method == "initialize");
            usable.map(|connection| connection.request(method, params, on_reply))
        });
        let id = id.ok_or(UNREACHABLE)?;
        let Ok(reply) = timeout(self.settings.call_timeout, receiver).await else {
            tracing::warn!(method, "the ACP agent did not answer in time");
            self.hub.with(|state| state.abandon(id));
            return Err(UNREACHABLE);
        };
        reply.unwrap_or(Err(UNREACHABLE))
    }

    /// Makes sure that the agent runs.
    pub(super) async fn start(&self) -> Called<Abilities> {
        let mut process = self.process.lock().await;
        if let Some(abilities) = self.hub.with(|state| state.connection.as_ref()?.abilities) {
            return Ok(abilities);
        }
        self.hub.with(State::disconnect);
        if let Some(earlier) = process.take() {
            earlier.ended().await;
        }
        if self.hub.with(|state| state.shut_down) {
            return Err(UNREACHABLE);
        }
        *process = Some(Process::spawn(&self.settings, &self.hub).map_err(|error| {
            tracing::warn!(%error, "the ACP agent could not be started; check its `command`");
            HarnessError::Unavailable(Trouble::CannotStart)
        })?);

        let params = json!({
            "protocolVersion": 1,
            "clientInfo": {"name": "larkrein", "version": env!("CARGO_PKG_VERSION")},
            "clientCapabilities": {
                "fs": {"readTextFile": false, "writeTextFile": false},
                "terminal": false,
            },
        });
        let initialized = self.call("initialize", params, |state, result| {
            let abilities = Abilities::read(&result);
            let connection = state.connection.as_mut().ok_or(UNREACHABLE)?;
            let title = ["name", "version"].map(|it| string(&result["agentInfo"][it])).join(" ");
            (connection.abilities, connection.title) = (abilities, rpc::clip(title.trim(), 80));
            let abilities = abilities.ok_or(HarnessError::Unavailable(Trouble::TooOld))?;
            state.outbox.push_back(AgentEvent::Link(state.link()));
            Ok(abilities)
        });
        initialized.await.map_err(|error| {
            tracing::warn!(%error, "the ACP agent did not start; try its `command` in a terminal");
            self.hub.with(State::disconnect);
            match error {
                HarnessError::Unavailable(Trouble::TooOld | Trouble::LoginNeeded) => error,
                _ => HarnessError::Unavailable(Trouble::CannotStart),
            }
        })
    }

    /// Starts a conversation, for a new session or in place of the one that `replacing` lost.
    pub(super) async fn new_conversation(
        &self,
        workspace: &Path,
        replacing: Option<SessionId>,
    ) -> Called<SessionId> {
        let (params, workspace) = (opening(workspace)?, workspace.to_owned());
        let opened = self.call("session/new", params, move |state, result| {
            let conversation = result["sessionId"].as_str().ok_or_else(|| refused("UNKNOWN"))?;
            let replaces = replacing.is_some();
            state.replaced.extend(replacing.clone());
            let id = replacing.unwrap_or_else(|| conversation.into());
            let session = state.admit(&SessionRef { id: id.clone(), workspace })?;
            session.conversation = conversation.to_owned();
            session.options = Some(Options::read(&result));
            session.context_lost |= replaces && !session.blank;
            session.blank = true;
            Ok(id)
        });
        opened.await
    }

    /// Makes sure that the agent has the session open, and keeps other callers away from it.
    pub(super) async fn open(&self, at: &SessionRef) -> Called<OwnedMutexGuard<()>> {
        let gate = self.hub.with(|state| state.admit(at).map(|session| session.gate.clone()))?;
        let held = gate.lock_owned().await;
        let abilities = self.start().await?;
        if self.options(&at.id).is_err() {
            if !self.restore(at, abilities).await? {
                tracing::warn!("the ACP agent could not restore a session; starting a new one");
                self.new_conversation(&at.workspace, Some(at.id.clone())).await?;
            }
            if let Some(choice) = self.session(&at.id, |session| session.chosen_model.clone())? {
                // A model that is gone must not lock the session.
                let _ = self.set_model(&at.id, &choice).await;
            }
        }
        Ok(held)
    }

    async fn restore(&self, at: &SessionRef, abilities: Abilities) -> Called<bool> {
        let mut params = opening(&at.workspace)?;
        params["sessionId"] = self.session(&at.id, |it| it.conversation.as_str().into())?;
        let ways = [("session/resume", abilities.resume), ("session/load", abilities.load)];
        for (method, _) in ways.into_iter().filter(|(_, able)| *able) {
            let id = at.id.clone();
            let restored = self.call(method, params.clone(), move |state, result| {
                state.in_session(&id, |it, _| it.options = Some(Options::read(&result)));
                Ok(true)
            });
            match restored.await {
                Err(HarnessError::Refused(_) | HarnessError::Unsupported) => {}
                outcome => return outcome,
            }
        }
        Ok(false)
    }

    /// Lets the agent free an unused session; some keep a process for each.
    pub(super) async fn close(&self, id: &SessionId) {
        let Ok(Ok(_held)) = self.session(id, |session| session.gate.clone().try_lock_owned())
        else {
            return;
        };
        let conversation = self.hub.with(|state| {
            state
                .connection
                .as_ref()?
                .abilities
                .filter(|abilities| abilities.close && (abilities.resume || abilities.load))?;
            state.sessions.get(id).filter(|it| state.is_unused(id, it) && !it.blank)?;
            let session = state.sessions.get_mut(id)?;
            session.options.take().map(|_| session.conversation.clone())
        });
        if let Some(conversation) = conversation {
            // If it stays open, that only costs the agent memory.
            let params = json!({"sessionId": conversation});
            let _ = self.call("session/close", params, |_, _| Ok(())).await;
        }
    }

    fn session<T>(&self, id: &SessionId, step: impl FnOnce(&mut Session) -> T) -> Called<T> {
        self.hub.with(|state| state.sessions.get_mut(id).map(step)).ok_or(UNREACHABLE)
    }

    /// Fails unless the agent has the session open.
    pub(super) fn options(&self, id: &SessionId) -> Called<Options> {
        self.session(id, |session| session.options.clone())?.ok_or(UNREACHABLE)
    }

    /// Called before every prompt, since a restore or the agent itself may change the mode.
    pub(super) async fn set_mode(&self, id: &SessionId) -> Called<()> {
        let change = self.options(id)?.to_mode(self.settings.mode.as_deref())?;
        self.change(id, change).await.map_err(|error| match error {
            HarnessError::Unavailable(_) => error,
            _ => refused("MODE_NOT_SET"),
        })
    }

    pub(super) async fn set_model(&self, id: &SessionId, choice: &ModelChoice) -> Called<()> {
        self.change(id, self.options(id)?.to_model(choice)?).await?;
        self.change(id, self.options(id)?.to_effort(choice.effort.as_deref())?).await?;
        self.session(id, |session| session.chosen_model = Some(choice.clone()))
    }

    async fn change(&self, id: &SessionId, change: Option<Change>) -> Called<()> {
        let Some(change) = change else { return Ok(()) };
        let (method, params) = self.session(id, |session| change.call(&session.conversation))?;
        let id = id.clone();
        let changed = self.call(method, params, move |state, result| {
            let options = state.sessions.get_mut(&id).and_then(|it| it.options.as_mut());
            let holds = options.is_some_and(|options| options.confirm(&change, &result));
            holds.then_some(()).ok_or_else(|| refused("UNKNOWN"))
        });
        changed.await
    }
}

fn opening(workspace: &Path) -> Called<Value> {
    let cwd = workspace.to_str().ok_or_else(|| refused("FOLDER_NAME_NOT_UTF8"))?;
    Ok(json!({"cwd": cwd, "mcpServers": []}))
}
