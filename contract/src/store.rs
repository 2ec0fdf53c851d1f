//! What every [`Store`] must do.

use larkrein_core::Timestamp;
use larkrein_core::ports::BodyWrite::{self, Erase, Keep};
use larkrein_core::ports::{AuditRecord, KEY_LIMIT_BYTES, Row, Store, VALUE_LIMIT_BYTES, Write};

/// Checks a store that starts empty. The port cannot read the audit trail, so the caller should see
/// that it then holds exactly [`record`] 1 and 2.
pub async fn check(store: &dyn Store) {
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

/// A write of a row.
pub fn put(key: &str, value: &str, body: BodyWrite) -> Write {
    Write::Put { key: key.into(), value: value.into(), body }
}

/// A write of a body.
pub fn set(body: &str) -> BodyWrite {
    BodyWrite::Set(body.as_bytes().to_vec().into())
}

/// A row as it should be loaded.
pub fn row(key: &str, value: &str, body: Option<&str>) -> Row {
    let body = body.map(|body| body.as_bytes().to_vec().into());
    Row { key: key.into(), value: value.into(), body }
}

/// An audit record that is known by its number.
pub fn record(number: u64) -> AuditRecord {
    AuditRecord {
        at: Timestamp::from_millis(number),
        operation: "message".into(),
        outcome: "accepted".into(),
        subject: "0123456789abcdef".into(),
        actor: None,
        count: Some(number),
    }
}

/// All that the store holds.
pub async fn rows(store: &dyn Store) -> Vec<Row> {
    store.load().await.unwrap().rows
}
