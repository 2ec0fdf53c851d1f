//! What the `Store` port promises, checked on both stores.

use larkrein_core::InstallKey;
use larkrein_core::ports::BodyWrite::{Erase, Keep};
use larkrein_core::ports::{KEY_LIMIT_BYTES, Store, VALUE_LIMIT_BYTES, Write};
use larkrein_store::{MemoryStore, read_audit};

use crate::support::{fresh, put, record, row, rows, set};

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

async fn check(store: &dyn Store) {
    let first = store.load().await.unwrap();
    assert_eq!(first.rows, []);
    writes_apply_in_order(store).await;
    a_write_over_the_limit_spoils_its_whole_batch(store).await;

    let puts = ["b", "消息", "a/2", "a/10", ""].map(|key| put(key, "", Keep));
    let audit = [Write::Audit(record(1)), Write::Audit(record(2))];
    store.commit([&puts[..], &audit].concat()).await.unwrap();
    store.commit(Vec::new()).await.unwrap();
    let last = store.load().await.unwrap();
    let keys: Vec<_> = last.rows.iter().map(|row| row.key.as_str()).collect();
    assert_eq!(keys, ["", "a/10", "a/2", "b", "消息"]);
    assert_eq!(last.key.digest("test", ""), first.key.digest("test", ""));
}

async fn writes_apply_in_order(store: &dyn Store) {
    let delete = || Write::Delete("k".into());
    let large = "长".repeat(100_000);
    for (writes, expected) in [
        (vec![put("k", "2", Keep)], Some(Some("old"))),
        (vec![put("k", "2", set("new"))], Some(Some("new"))),
        (vec![put("k", "2", set(""))], Some(Some(""))),
        (vec![put("k", "2", set(&large))], Some(Some(&large))),
        (vec![put("k", "2", Erase)], Some(None)),
        (vec![put("k", "x", set("new")), put("k", "2", Keep)], Some(Some("new"))),
        (vec![put("k", "x", Erase), put("k", "2", Keep)], Some(None)),
        (vec![put("k", "x", Keep), put("k", "2", Keep)], Some(Some("old"))),
        (vec![delete(), put("k", "2", Keep)], Some(None)),
        (vec![put("k", "x", set("new")), delete()], None),
        (vec![delete(), delete()], None),
    ] {
        let apart = writes.iter().map(|write| vec![write.clone()]).collect();
        for batches in [apart, vec![writes.clone()]] {
            store.commit(vec![put("k", "1", set("old"))]).await.unwrap();
            for batch in batches {
                store.commit(batch).await.unwrap();
            }
            let expected = Vec::from_iter(expected.map(|body| row("k", "2", body)));
            assert_eq!(rows(store).await, expected, "{writes:?}");
        }
    }
}

async fn a_write_over_the_limit_spoils_its_whole_batch(store: &dyn Store) {
    let mut long_record = record(9);
    long_record.subject = "s".repeat(VALUE_LIMIT_BYTES);
    for write in [
        put(&"k".repeat(KEY_LIMIT_BYTES + 1), "", Keep),
        put("k", &"v".repeat(VALUE_LIMIT_BYTES + 1), Keep),
        Write::Audit(long_record),
    ] {
        let batch = vec![put("fine", "", set("body")), Write::Audit(record(9)), write];
        let error = store.commit(batch).await.unwrap_err();
        assert!(error.to_string().contains("the limit is"), "{error}");
        assert_eq!(rows(store).await, []);
    }
}
