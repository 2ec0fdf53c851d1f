//! A bridge's [`Store`] in the guard's ledger.

use std::sync::Arc;

use async_trait::async_trait;
use larkrein_core::guard::LedgerError;
use larkrein_core::guard::state::{BRIDGE, TERM, records_of_rows};
use larkrein_core::ports::{Batch, Store, StoreError, Stored, Write};

use crate::gateway::{Gateway, Reads, random};

struct BridgeStore {
    gateway: Arc<Gateway>,
    term: u64,
}

impl Gateway {
    /// The store for the bridge that carries the cards of all who share this ledger. It has the
    /// rows of the one before it, which can no longer commit. Rows are encrypted, not erased, and
    /// the bridge's audit lines are not kept.
    ///
    /// # Errors
    /// If the ledger fails.
    pub async fn take_over_cards(self: &Arc<Self>) -> Result<Arc<dyn Store>, LedgerError> {
        let term = u64::from_be_bytes(random());
        self.transact(Reads::Keys(&[TERM]), |it| it.begin_term(term)).await?;
        Ok(Arc::new(BridgeStore { gateway: self.clone(), term }))
    }
}

fn unavailable(error: LedgerError) -> StoreError {
    StoreError::Unavailable(error.0)
}

#[async_trait]
impl Store for BridgeStore {
    async fn load(&self) -> Result<Stored, StoreError> {
        self.gateway.transact(Reads::Under(BRIDGE), |it| it.rows()).await.map_err(unavailable)
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<(), StoreError> {
        let batch = Batch::new(writes)?;
        let records = records_of_rows(&self.gateway.keyring, &batch);
        let keys: Vec<_> = records.iter().map(String::as_str).collect();
        let written =
            self.gateway.transact(Reads::Keys(&keys), |it| it.write_rows(self.term, &batch));
        let replaced = || StoreError::Unusable("another replica has taken over the cards".into());
        written.await.map_err(unavailable)?.then_some(()).ok_or_else(replaced)
    }
}
