//! What a gateway does unasked, and the approvers' side of it.

use std::time::Duration;

use larkrein_core::UserId;
use larkrein_core::guard::state::{APPROVALS, Approval};
use larkrein_core::guard::{LedgerError, Refusal};
use larkrein_core::ports::{Choice, Petition};
use tokio::time::{Instant, sleep, sleep_until};

use crate::gateway::{Gateway, Reads, unrecorded};

const SWEEP_EVERY: Duration = Duration::from_secs(3600);
const AFTER_A_FAILURE: Duration = Duration::from_secs(5);

impl Gateway {
    /// For ever: expires approvals, drops what has lapsed, and tells `show` all of the approvals
    /// whenever one changes, so that it can put them on cards.
    pub async fn keep_up(&self, show: impl Fn(Vec<Petition>)) {
        let mut next_sweep = Instant::now();
        loop {
            let changed = self.ledger.changed(APPROVALS);
            let round = async {
                if next_sweep <= Instant::now() {
                    self.ledger.sweep(self.now(), self.now() - self.settings.audit_keep).await?;
                    next_sweep = Instant::now() + SWEEP_EVERY;
                }
                self.approvals().await
            };
            let approvals = match round.await {
                Ok(approvals) => approvals,
                Err(error) => {
                    tracing::error!("{error}");
                    sleep(AFTER_A_FAILURE).await;
                    continue;
                }
            };
            let manifest = self.manifest().await;
            show(approvals.iter().flat_map(|approval| approval.petitions(&manifest)).collect());
            let due =
                approvals.iter().find(|it| it.is_open()).map(|it| it.expires_at.since(self.now()));
            tokio::select! {
                () = changed => {}
                () = sleep_until(due.map_or(next_sweep, |due| next_sweep.min(Instant::now() + due))) => {}
            }
        }
    }

    pub(crate) async fn approvals(&self) -> Result<Vec<Approval>, LedgerError> {
        self.transact(Reads::Under(APPROVALS), |it| it.approvals()).await
    }

    /// Takes the decision of `approver`, a name in the manifest, whom the caller has identified.
    ///
    /// # Errors
    /// If they are not an approver of it, or it is too late.
    pub async fn decide(
        &self,
        id: &str,
        approver: &str,
        allows: bool,
    ) -> Result<Approval, Refusal> {
        self.choose(id, approver, if allows { Choice::Allow } else { Choice::Reject }).await
    }

    async fn choose(&self, id: &str, approver: &str, choice: Choice) -> Result<Approval, Refusal> {
        let record = Approval::record(id);
        self.transact(Reads::Keys(&[&record]), |it| it.decide(id, approver, choice))
            .await
            .map_err(unrecorded)?
    }

    /// Takes a decision that the person with this `open_id` made on a card.
    ///
    /// # Errors
    /// If they are no longer an approver of it, or it is too late.
    pub async fn decide_on_card(
        &self,
        id: &str,
        open_id: &UserId,
        choice: Choice,
    ) -> Result<(), Refusal> {
        let approver = self.manifest().await.deciding_name(open_id);
        self.choose(id, &approver, choice).await.map(drop)
    }
}
