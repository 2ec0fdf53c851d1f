//! Moving a single node into PostgreSQL, and what is said when the database does not fit.

use std::fs;
use std::sync::Arc;

use larkrein_contract::store;
use larkrein_core::guard::{Chain, Keyring};
use larkrein_core::ports::{StoreError, Write};
use larkrein_gateway::{Gateway, Settings};
use larkrein_sim::Postgres;
use larkrein_store::SledLedger;
use serde_json::json;

use super::cluster::use_database;
use super::rig::{Guard, Reply, SECRET};
use crate::rig::eventually;

const MANIFEST: &str = r#"
approvers: { ann: {} }
tools:
  - name: refund
    parameters: { amount: { type: number } }
    side_effect: mutating
    allowed_agents: [shop]
    http: { method: POST, url: API/refunds, headers: { Authorization: "{secret:shop}" } }
  - name: ship
    side_effect: mutating
    requires_approval: false
    allowed_agents: [shop]
    timeout_ms: 2000
    http: { method: POST, url: API/hang }
"#;

async fn fails(guard: &Guard, args: &[&str], code: i32, cause: &str) {
    let ran = guard.rig.run(args).await;
    assert!(ran.code == Some(code) && ran.stderr.contains(cause), "{cause}: {ran:?}");
    assert!(!ran.stderr.contains("s3cret"), "{ran:?}");
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_single_node_moves_into_the_database_whole_and_only_once() {
    let (mut postgres, mut guard) =
        tokio::join!(Postgres::new(), Guard::started(MANIFEST, &["shop", "ann"]));
    guard.set_secret("shop", SECRET).await;
    let refund =
        async |guard: &Guard, amount| guard.call("shop", "refund", json!({"amount": amount})).await;
    guard.decide("ann", &refund(&guard, 1).await.json, "allow").await;
    let (done, pending) = (refund(&guard, 1).await, refund(&guard, 2).await);
    let before = guard.json(&["audit", "verify"]).await;
    let story = guard.run(&["audit", "show", done.trace()]).await;

    fails(&guard, &["migrate"], 2, "database_url_env").await;
    postgres.query("postgres", "CREATE DATABASE used").await;
    use_database(&mut guard, &postgres, "used");
    fails(&guard, &["migrate"], 1, "process").await;
    guard.rig.kill().await;
    guard.run(&["key", "new", "shop"]).await;
    fails(&guard, &["migrate"], 1, "Nothing was changed").await;
    assert_eq!(guard.json(&["audit", "verify"]).await["records"], 1);

    use_database(&mut guard, &postgres, "postgres");
    assert!(guard.run(&["migrate"]).await.starts_with("Moved"));
    assert_eq!(guard.json(&["audit", "verify"]).await, before);
    assert_eq!(guard.run(&["audit", "show", done.trace()]).await, story);
    guard.start().await;
    assert_eq!(refund(&guard, 1).await.json, done.json);
    guard.decide("ann", &pending.json, "allow").await;
    assert_eq!((refund(&guard, 2).await.code, guard.api.seen().len()), (200, 2));
    assert_eq!(guard.api.seen()[1].headers["authorization"], SECRET);
    let strange_id = guard.post("ann", "approvals/%00", json!({"decision": "allow"}));
    assert_eq!(Reply::to(strange_id).await.status(), "invalid");

    // A write that ends during an outage is recorded after it.
    let ship = tokio::spawn(Reply::to(guard.post("shop", "tools/ship", json!({}))));
    eventually("it to run", async || (guard.api.seen().len() == 3).then_some(())).await;
    postgres.crash();
    let shipped = ship.await.unwrap();
    postgres.start(&[]).await;
    let ended = async || guard.json(&["audit", "show", shipped.trace()]).await.get(1).cloned();
    assert_eq!(eventually("its end", ended).await["event"], "finished");

    guard.run(&["key", "revoke", "shop"]).await;
    assert!(guard.run(&["migrate"]).await.starts_with("Already moved"));
    assert_eq!(refund(&guard, 3).await.code, 401);
    guard.rig.kill().await;

    let edit = "UPDATE larkrein_trail SET line = replace(line, 'shop', 'chop') WHERE seq = 4";
    postgres.query("postgres", edit).await;
    fails(&guard, &["audit", "verify"], 1, "record 4 has been edited").await;

    let url = postgres.url("postgres");
    for (wrong, cause) in [
        (String::new(), "LEDGER_URL is not set"),
        (url.replace("postgres:", "mysql:"), "write it as postgres://"),
        ("postgres://me:s3cret@s3cret@localhost/db".into(), "percent-encoded"),
        (url.replace(Postgres::PASSWORD, "s3cret2"), "Check the user and password"),
        (postgres.url("missing"), "Create the database"),
        (format!("{url}&sslrootcert=missing.pem"), "sslrootcert"),
    ] {
        guard.rig.env.insert("LEDGER_URL".into(), wrong);
        fails(&guard, &["run"], 2, cause).await;
    }
    use_database(&mut guard, &postgres, "used");
    postgres.query("used", "UPDATE larkrein_meta SET schema_version = 99").await;
    fails(&guard, &["run"], 2, "Upgrade it").await;
    use_database(&mut guard, &postgres, "postgres");
    fs::write(guard.rig.path("state/guard/master.key"), "ab".repeat(32)).unwrap();
    fails(&guard, &["run"], 2, "master_key_file").await;
    postgres.crash();
    fails(&guard, &["key", "list"], 1, "cannot reach PostgreSQL").await;
    guard.rig.add_scripted();
    fails(&guard, &["run"], 2, "cannot have agents").await;
    guard.rig.configure(&format!("gateway.database_url_env = '{url}'"));
    fails(&guard, &["run"], 2, "name of the environment variable").await;
}

#[tokio::test]
async fn the_next_leader_has_the_bridges_rows_and_the_last_can_write_no_more() {
    let (folder, keyring) = (tempfile::tempdir().unwrap(), Keyring::new([1; 32]));
    let manifest = folder.path().join("tools.yaml");
    fs::write(&manifest, MANIFEST.replace("API", "http://127.0.0.1")).unwrap();
    let ledger = SledLedger::open(folder.path(), Chain::new(&keyring)).await.unwrap();
    let gateway = Gateway::new(Settings::new(manifest), keyring, Arc::new(ledger)).unwrap();
    let last = gateway.take_over_cards().await.unwrap();
    store::check(&*last).await;
    let (rows, next) = (store::rows(&*last).await, gateway.take_over_cards().await.unwrap());
    let late = last.commit(vec![Write::Delete("b".into())]).await;
    assert!(matches!(late, Err(StoreError::Unusable(_))));
    assert_eq!(store::rows(&*next).await, rows);
}
