//! One logged-in connection to dsh, and the requests that dsh holds open on it.

use std::collections::HashSet;
use std::time::Duration;

use larkrein_core::ports::{HarnessError, Response, Trouble};
use larkrein_core::{RequestId, SessionId};
use reqwest::header::HeaderValue;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::{RwLock, watch};
use tokio::time::timeout;

use super::api::{Api, DEADLINE, Refusal};
use super::log::{Dialog, Standing};
use super::mux::{Mux, Stream};
use crate::json::string;

/// Requests beyond this many, over all sessions, can be answered only in the Web GUI.
const MAX_DIALOGS: usize = 1_000;

pub(super) struct Link {
    api: Api,
    cookie: HeaderValue,
    pub(super) mux: Mux,
    client_id: String,
    /// Oldest first. Those of sessions that nobody follows get no reply at all: to pass on one
    /// would fail it whenever no browser is open.
    pub(super) dialogs: watch::Sender<Vec<Dialog>>,
    /// The sessions that dsh last announced to be at work.
    pub(super) running: watch::Sender<HashSet<SessionId>>,
    /// Changes when dsh has saved a setting.
    pub(super) settings_saved: watch::Sender<()>,
    /// Written while a prompt is taken out of a queue to be put back.
    pub(super) requeuing: RwLock<()>,
    /// Written while dsh's default model is not its user's.
    pub(super) default_model: RwLock<()>,
}

impl Link {
    /// Connects, and returns the stream that [`Self::listen`] must be given.
    pub(super) async fn open(api: &Api, cookie: HeaderValue) -> Result<(Self, Stream), Refusal> {
        let not_ready = |_| Refusal::Because(Trouble::Unreachable);
        let mux = Mux::new(api.open_socket(&cookie).await?).await;
        let mut events = mux.open("$events", json!({}));
        let ready: Value = events.first().await.map_err(not_ready)?;
        let link = Self {
            api: api.clone(),
            cookie,
            mux,
            client_id: string(&ready["clientId"]).into(),
            dialogs: watch::Sender::default(),
            running: watch::Sender::default(),
            settings_saved: watch::Sender::default(),
            requeuing: RwLock::default(),
            default_model: RwLock::default(),
        };
        // dsh listens before it serves sessions. Meanwhile the waiting requests arrive.
        link.running.send_replace(link.running_sessions().await.map_err(not_ready)?);
        Ok((link, events))
    }

    /// Keeps track of dsh's announcements until the connection ends.
    pub(super) async fn listen(&self, mut events: Stream) {
        while let Ok(item) = events.next::<Value>().await {
            let item = item.unwrap_or_default();
            match string(&item["type"]) {
                "waterfall" => self.dialogs.send_modify(|dialogs| {
                    dialogs.extend(Dialog::read(&item).filter(|_| dialogs.len() < MAX_DIALOGS));
                }),
                "cancel" => self.close_dialog(string(&item["eventId"])),
                "emit" if item["event"] == "api-session/status" => {
                    self.running.send_modify(|running| {
                        let session = string(&item["args"][0]).into();
                        if item["args"][1] == true {
                            running.insert(session);
                        } else {
                            running.remove(&session);
                        }
                    })
                }
                "emit" if item["event"] == "settings/document-updated" => {
                    self.settings_saved.send_replace(());
                }
                _ => {}
            }
        }
    }

    pub(super) fn dialogs_of(&self, session: &SessionId) -> Vec<Dialog> {
        self.dialogs.borrow().iter().filter(|it| it.session == session.as_str()).cloned().collect()
    }

    fn close_dialog(&self, event_id: &str) {
        self.dialogs.send_modify(|dialogs| dialogs.retain(|dialog| dialog.event_id != event_id));
    }

    pub(super) async fn respond(
        &self,
        session: &SessionId,
        request: &RequestId,
        response: &Response,
    ) -> Result<(), HarnessError> {
        let refused = |code: &str| HarnessError::Refused(code.into());
        let mut changes = self.dialogs.subscribe();
        let dialog = timeout(DEADLINE, async {
            loop {
                // The dialogs first and then a fresh log: a dialog that belongs to a later request
                // with the same call id then always shows that this one is over, or shared.
                let dialogs = self.dialogs_of(session);
                match self.read_log(session).await?.standing(request, &dialogs) {
                    Standing::Over => return Ok(None),
                    Standing::Shared(_) if *response == Response::Allow => {
                        return Err(refused("ambiguous-request"));
                    }
                    Standing::Open(dialog) | Standing::Shared(dialog) => {
                        return Ok(Some(dialog.clone()));
                    }
                    Standing::Coming => drop(timeout(DEADLINE / 10, changes.changed()).await),
                }
            }
        });
        let Some(dialog) = dialog.await.map_err(|_| refused("request-not-offered"))?? else {
            return Ok(());
        };
        let outcome = dialog.outcome(response).ok_or_else(|| refused("answer-does-not-fit"))?;
        let args =
            json!({"clientId": self.client_id, "eventId": dialog.event_id, "outcome": outcome});
        self.tell("$events/result", args).await?;
        // dsh tells only the other clients that it is over.
        self.close_dialog(&dialog.event_id);
        Ok(())
    }

    /// Calls a method for its value.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        args: Value,
    ) -> Result<T, HarnessError> {
        self.call_within(DEADLINE, method, args).await?.ok_or(HarnessError::Ambiguous)
    }

    /// Calls a method for its effect.
    pub(super) async fn tell(&self, method: &str, args: Value) -> Result<(), HarnessError> {
        self.call_within::<IgnoredAny>(DEADLINE, method, args).await.map(drop)
    }

    pub(super) async fn call_within<T: DeserializeOwned>(
        &self,
        deadline: Duration,
        method: &str,
        args: Value,
    ) -> Result<Option<T>, HarnessError> {
        let payload = Value::from_iter([("args", args)]);
        let result = self.api.post(&self.cookie, method, payload, deadline).await;
        if let Err(HarnessError::Unavailable(_)) = result {
            // The socket outlives an expired cookie, and only a new connection logs in again.
            self.mux.hang_up();
        }
        result
    }
}
