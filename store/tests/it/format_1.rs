//! `tests/format_1/` holds a store and a ledger as larkrein 0.2.0 wrote them.

use std::fs;
use std::path::Path;

use larkrein_core::ports::{Store, Write};
use larkrein_store::{SledStore, read_audit};
use tempfile::TempDir;

use crate::support::{copy_of, put, record, row, rows, set};

fn recorded(name: &str) -> TempDir {
    copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format_1").join(name))
}

#[tokio::test]
async fn a_store_of_format_1_opens_whole_with_the_lines_that_only_sled_had() {
    let state = recorded("bridge");
    let store = SledStore::open(state.path()).unwrap();
    assert_eq!(read_audit(state.path(), 9).unwrap(), [record(1)]);
    let mut expected = vec![row("plain", "1", None), row("with body", "2", Some("正文"))];
    assert_eq!(rows(&store).await, expected);
    assert_eq!(fs::read_to_string(state.path().join("store/format")).unwrap(), "2\n");

    store.commit(vec![put("z", "3", set("new")), Write::Audit(record(3))]).await.unwrap();
    expected.push(row("z", "3", Some("new")));
    let killed = copy_of(state.path());
    assert_eq!(rows(&SledStore::open(killed.path()).unwrap()).await, expected);
    assert_eq!(read_audit(killed.path(), 9).unwrap(), [1, 2, 3].map(record));
}

#[cfg(feature = "guard")]
#[tokio::test]
async fn a_ledger_of_format_1_opens_whole_and_its_chain_goes_on() {
    use larkrein_contract::ledger::{chain, noted, verified};
    use larkrein_core::guard::Ledger;

    let folder = recorded("guard");
    let ledger = larkrein_store::SledLedger::open(folder.path(), chain(1)).await.unwrap();
    let records = ledger.list("").await.unwrap().into_iter();
    let records: Vec<_> = records.map(|(key, it)| (key, it.version, it.value.to_vec())).collect();
    assert_eq!(records, [("long".into(), 2, vec![b'x'; 4000]), ("short".into(), 1, b"v".into())]);
    ledger.commit(noted(vec![], 3)).await.unwrap();
    assert_eq!(verified(&ledger).await, Ok(3));
}
