//! The door for coding agents. It runs nothing: it only says whether a call may run.

mod socket;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use larkrein_core::Language;
use larkrein_core::guard::state::{APPROVALS, Asking, Door, Progress};
use larkrein_core::guard::{Bench, GateCall, LedgerError, Places, Redactor};
use larkrein_core::ports::{Clearance, Gate, Roster, ToolUse};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::sleep;

pub use self::socket::GateSocket;
use crate::disk::Glance;
use crate::gateway::{Gateway, Reads, lock, random};

/// Calls that wait for a person. Any more are denied.
const MOST_WAITING: usize = 128;
const AFTER_A_FAILURE: Duration = Duration::from_secs(5);

/// Applies a gateway's manifest to the tool calls of coding agents.
#[derive(Clone)]
pub struct CodingGate(Arc<Inner>);

struct Inner {
    gateway: Arc<Gateway>,
    places: Places,
    language: Language,
    door: Door,
    roster: Mutex<Option<Arc<dyn Roster>>>,
    waiting: Semaphore,
}

impl CodingGate {
    /// `name` must stay the same from run to run, and differ between gates that share a ledger.
    pub fn new(gateway: Arc<Gateway>, places: Places, language: Language, name: &str) -> Self {
        Self(Arc::new(Inner {
            gateway,
            places,
            language,
            door: Door { name: name.to_owned(), run: hex::encode(random::<8>()) },
            roster: Mutex::default(),
            waiting: Semaphore::new(MOST_WAITING),
        }))
    }

    /// Closes the requests that an earlier run left open, as soon as the ledger works.
    pub async fn withdraw_leftovers(&self) {
        let Inner { gateway, door, .. } = &*self.0;
        while gateway
            .transact(Reads::Under(APPROVALS), |it| it.withdraw_leftovers(door))
            .await
            .is_err()
        {
            sleep(AFTER_A_FAILURE).await;
        }
    }

    /// Asks this bridge's people from now on. With none, only the manifest's approvers decide.
    pub fn use_roster(&self, roster: Option<Arc<dyn Roster>>) {
        *lock(&self.0.roster) = roster;
    }
}

#[async_trait]
impl Gate for CodingGate {
    async fn clear(&self, tool_use: ToolUse) -> Clearance {
        // A task of its own lives on to withdraw the request when this future is dropped.
        let (_present, gone) = oneshot::channel::<()>();
        let cleared = tokio::spawn(self.0.clone().clear(tool_use, gone)).await;
        let cleared = cleared.unwrap_or_else(|error| Err(LedgerError(error.to_string())));
        cleared.unwrap_or_else(|error| {
            tracing::error!("a coding agent's call was denied: {error}");
            GateCall::failure(self.0.language)
        })
    }
}

impl Inner {
    async fn clear(
        self: Arc<Self>,
        tool_use: ToolUse,
        mut gone: oneshot::Receiver<()>,
    ) -> Result<Clearance, LedgerError> {
        let (gateway, session) = (&self.gateway, tool_use.session.clone());
        let call = self.clone().judge(tool_use).await?;
        let records = call.records();
        let keys = records.each_ref().map(String::as_str);
        if call.is_asking_again() {
            return gateway.transact(Reads::Keys(&keys), |it| it.ask_again(&call)).await;
        }
        if let Some((clearance, entry)) = call.outright() {
            return gateway.record(entry).await.map(|()| clearance);
        }
        let full = |_| LedgerError(format!("{MOST_WAITING} calls already wait for a person"));
        let _place = self.waiting.try_acquire().map_err(full)?;
        let roster = lock(&self.roster).clone();
        let audience = match roster {
            Some(roster) => Some(roster.audience(&session).await),
            None => None,
        };
        let manifest = gateway.manifest().await;
        let asking = Asking {
            door: &self.door,
            manifest: &manifest,
            audience: audience.as_ref(),
            lifetime: gateway.settings.approvals_expire,
        };
        let mut has_waited = false;
        let outcome = loop {
            let changes = (gateway.ledger.changed(keys[0]), gateway.ledger.changed(keys[1]));
            let due = match gateway
                .transact(Reads::Keys(&keys), |it| it.pass(&call, &asking, has_waited))
                .await
            {
                Ok(Progress::Cleared(clearance)) => return Ok(clearance),
                Ok(Progress::Waiting(due)) => due,
                Err(error) => break Err(error),
            };
            has_waited = true;
            tokio::select! {
                biased;
                _ = &mut gone => break Ok(GateCall::failure(self.language)),
                () = changes.0 => {}
                () = changes.1 => {}
                () = sleep(due.since(gateway.now())) => {}
            }
        };
        gateway.transact(Reads::Keys(&keys[..1]), |it| it.withdraw(&call)).await?;
        outcome
    }

    /// The rules look at the disk, so they have a thread.
    async fn judge(self: Arc<Self>, tool_use: ToolUse) -> Result<GateCall, LedgerError> {
        let (manifest, vault) = (self.gateway.manifest().await, self.gateway.vault().await?);
        let candidate = self.gateway.candidate.current().await;
        let judged = tokio::task::spawn_blocking(move || {
            let keyring = &self.gateway.keyring;
            let redactor = Redactor::new(keyring, &manifest, &vault, None);
            let disk = &Glance::default();
            let bench = Bench { manifest: &manifest, places: &self.places, disk };
            let id = hex::encode(random::<8>());
            let mut call = GateCall::new(&bench, (keyring, &redactor), self.language, tool_use, id);
            candidate.inspect(|manifest| call.try_candidate(&Bench { manifest, ..bench }));
            call
        });
        judged.await.map_err(|_| LedgerError("the rules failed on it".to_owned()))
    }
}
