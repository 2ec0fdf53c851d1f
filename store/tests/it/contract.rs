//! What the `Store` port promises, checked on both stores.

use larkrein_contract::store::check;
use larkrein_core::InstallKey;
use larkrein_store::{MemoryStore, read_audit};

use crate::support::{fresh, record};

#[tokio::test]
async fn sled_keeps_the_contract() {
    let (state, store) = fresh();
    check(&store).await;
    assert_eq!(read_audit(state.path(), 10).unwrap(), [record(1), record(2)]);
}

#[tokio::test]
async fn memory_keeps_the_contract() {
    let store = MemoryStore::new(InstallKey::new([7; 32]));
    check(&store).await;
    assert_eq!(store.audit().await, [record(1), record(2)]);
}
