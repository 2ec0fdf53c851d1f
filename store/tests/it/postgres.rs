//! The ledger on a real PostgreSQL: the port's contract, and what is particular to it.

use std::sync::Arc;
use std::time::Duration;

use larkrein_contract::ledger::{DAY_MS, chain, check, check_trail, noted, put, verified};
use larkrein_core::Timestamp;
use larkrein_core::guard::{Change, Commit, Edit, Ledger, LedgerError};
use larkrein_sim::Postgres;
use larkrein_store::{Database, PostgresLedger};
use tokio::task::JoinSet;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(120);

async fn open(url: String) -> Arc<PostgresLedger> {
    PostgresLedger::open(Database::parse(&url).unwrap(), chain(1)).await.unwrap().into()
}

async fn fresh(postgres: &Postgres, name: &str) -> Arc<PostgresLedger> {
    postgres.query("postgres", &format!("CREATE DATABASE {name}")).await;
    open(postgres.url(name)).await
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn postgres_keeps_the_contract_and_its_bounds() {
    let mut postgres = Postgres::new().await;
    check(fresh(&postgres, "records").await).await;
    check_trail(fresh(&postgres, "trail").await).await;
    let counts = "SELECT (record_count, record_bytes) = (SELECT count(*), sum(length(value)) FROM larkrein_records) FROM larkrein_meta";
    assert_eq!(postgres.query("records", counts).await, "t");

    // They all find no tables, and one of them makes them.
    let starting: JoinSet<_> = (0..3).map(|_| open(postgres.url("postgres"))).collect();
    let ledgers = starting.join_all().await;
    let commit = |nth: u64| {
        let (ledger, key) = (ledgers[nth as usize % 3].clone(), format!("run/{nth}"));
        async move { ledger.commit(noted(vec![put(&key, None, b"", Some(1))], DAY_MS)).await }
    };
    let outcomes = (0..4500).map(commit).collect::<JoinSet<_>>().join_all().await;
    assert!(outcomes.iter().all(|outcome| *outcome == Ok(true)));
    let flushes = "SELECT count(DISTINCT xmin::text) < 100 FROM larkrein_trail";
    assert_eq!(postgres.query("postgres", flushes).await, "t");

    let (one, other) = (&ledgers[0], &ledgers[1]);
    for day in [4, 6] {
        one.commit(noted(vec![], day * DAY_MS)).await.unwrap();
    }
    assert_eq!(verified(&**other).await, Ok(4502));
    one.sweep(Timestamp::from_millis(1), Timestamp::from_millis(5 * DAY_MS)).await.unwrap();
    assert_eq!((verified(&**other).await, other.list("").await), (Ok(2), Ok(vec![])));
    assert_eq!(postgres.query("postgres", "SELECT count(*) FROM larkrein_trail").await, "2");

    postgres.query("postgres", "UPDATE larkrein_meta SET record_count = 100000").await;
    let add = |is_new_work| Commit { is_new_work, ..noted(vec![put("k", None, b"", None)], 1) };
    assert!(one.commit(add(true)).await.is_err_and(|it| it.0.contains("full")));
    let changed = other.changed("k");
    assert_eq!(one.commit(add(false)).await, Ok(true));
    timeout(PATIENCE, changed).await.unwrap();

    // What changed while it was away cannot be known, so it wakes everyone.
    let changed = other.changed("k");
    postgres.crash();
    assert!(other.get("k").await.is_err());
    postgres.start(&[]).await;
    timeout(PATIENCE, changed).await.unwrap();
    let expected = other.get("k").await.unwrap().map(|record| record.version);
    let delete = Change { key: "k".into(), expected, edit: Edit::Delete };
    assert!(expected.is_some() && other.commit(noted(vec![delete], 1)).await == Ok(true));
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn sslmode_means_what_it_does_to_other_clients() {
    let mut postgres = Postgres::new().await;
    let certify = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (own, other) = (certify(), certify());
    let (ours, theirs) = (
        postgres.write("data/server.crt", &own.cert.pem()),
        postgres.write("other.crt", &other.cert.pem()),
    );
    postgres.write("data/server.key", &own.signing_key.serialize_pem());
    postgres.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256");
    postgres.crash();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    postgres.start(&["ssl=on", "listen_addresses=127.0.0.1", &format!("port={port}")]).await;
    for (options, failure) in [
        (String::new(), None),
        ("?sslmode=require".into(), None),
        (format!("?sslmode=verify-full&sslrootcert={}", ours.display()), None),
        (format!("?sslmode=require&sslrootcert={}", theirs.display()), Some("certificate")),
        ("?sslmode=verify-full".into(), Some("certificate")),
        ("?sslmode=disable".into(), Some("no encryption")),
    ] {
        let url = format!("postgres://larkrein:{}@127.0.0.1:{port}/postgres", Postgres::PASSWORD);
        let database = Database::parse(&(url + &options)).unwrap();
        match (PostgresLedger::connecting(database, chain(1)).head().await, failure) {
            (Ok(_), None) => {}
            (Err(LedgerError(said)), Some(cause)) if said.contains(cause) => {}
            (outcome, _) => panic!("{options}: {outcome:?}"),
        }
    }
}
