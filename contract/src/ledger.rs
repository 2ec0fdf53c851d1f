//! What every [`Ledger`] must do. Run both checks, each on a ledger of its own.

use std::sync::Arc;

use larkrein_core::Timestamp;
use larkrein_core::guard::{
    Chain, Change, Commit, Edit, Entry, Keyring, Ledger, TraceId, TrailQuery, Verifier,
};
use tokio::task::JoinSet;

/// Checks how records change, on a ledger that starts empty.
pub async fn check(ledger: Arc<dyn Ledger>) {
    let commit = async |changes| ledger.commit(noted(changes, 1)).await.unwrap();
    let version = async |key| ledger.get(key).await.unwrap().map(|record| record.version);
    let changed = ledger.changed("a/");
    assert!(
        commit(vec![
            put("a/1", None, b"x", None),
            put("a/2", None, &[7; 100_000], Some(50)),
            put("b", None, b"", None)
        ])
        .await
    );
    changed.await;
    let listed = ledger.list("a/").await.unwrap();
    assert_eq!(
        listed.iter().map(|(key, it)| (&**key, it.value.len())).collect::<Vec<_>>(),
        [("a/1", 1), ("a/2", 100_000)]
    );

    let first = version("a/1").await;
    assert!(
        !commit(vec![
            put("c", None, b"", None),
            Change { key: "a/1".into(), expected: None, edit: Edit::Keep }
        ])
        .await
    );
    assert_eq!((version("c").await, ledger.head().await.unwrap().seq), (None, 1), "all or nothing");
    assert!(commit(vec![Change { key: "a/1".into(), expected: first, edit: Edit::Delete }]).await);
    assert!(commit(vec![put("a/1", None, b"x", None)]).await);
    assert!(!commit(vec![put("a/1", first, b"stale", None)]).await, "a version never returns");

    let current = version("b").await;
    let race = |ledger: Arc<dyn Ledger>| async move {
        ledger.commit(noted(vec![put("b", current, b"won", None)], 1)).await
    };
    let racers: JoinSet<_> = (0..20).map(|_| race(ledger.clone())).collect();
    assert_eq!(racers.join_all().await.into_iter().filter(|won| *won == Ok(true)).count(), 1);

    for (now, left) in [(49, 2), (50, 1)] {
        ledger.sweep(Timestamp::from_millis(now), Timestamp::default()).await.unwrap();
        assert_eq!(ledger.list("a/").await.unwrap().len(), left);
    }
    assert_eq!(ledger.head().await.unwrap().seq, 4);
}

/// Checks how the trail is read, on a ledger that starts empty and has [`chain`] 1.
pub async fn check_trail(ledger: Arc<dyn Ledger>) {
    let (day, trace) = (|n: u64| Timestamp::from_millis(n * DAY_MS), |n| TraceId::new([n; 16]));
    for seq in 1..=12 {
        let entry = Entry {
            at: day(seq / 2),
            trace: Some(trace(seq as u8 % 3)),
            call: format!("call{seq}"),
            // Long enough to fill a page, and naming a trace that it does not belong to.
            note: trace(1).as_str().repeat(if seq % 4 == 0 { 20_000 } else { 1 }),
            ..Entry::default()
        };
        assert!(ledger.commit(Commit { audit: vec![entry], ..Commit::default() }).await.unwrap());
    }
    let all = TrailQuery::default;
    for (query, forwards, backwards) in [
        (all(), Vec::from_iter(1..=12), None),
        (TrailQuery { from: Some(9), ..all() }, vec![9, 10, 11, 12], Some(Vec::from_iter(1..=9))),
        (TrailQuery { since: Some(day(2)), before: Some(day(4)), ..all() }, vec![4, 5, 6, 7], None),
        (TrailQuery::of_trace(&trace(1)), vec![1, 4, 7, 10], None),
        (TrailQuery { ids: ["call1".into(), "call5".into()].into(), ..all() }, vec![1, 5], None),
        (TrailQuery { since: Some(day(7)), ..all() }, vec![], None),
    ] {
        let backwards = backwards.as_ref().unwrap_or(&forwards).iter().rev().copied().collect();
        for (newest_first, expected) in [(false, &forwards), (true, &backwards)] {
            for limit in [1, 5, 1000] {
                let query = TrailQuery { newest_first, limit, ..query.clone() };
                let (mut pages, mut found) = (query.clone().pages(&*ledger), Vec::new());
                while let Some(page) = pages.next().await.unwrap() {
                    assert!(page.lines.len() <= limit && page.lines.concat().len() < 1_500_000);
                    found.extend(page.entries().map(|entry| entry.seq));
                }
                assert_eq!(found, *expected, "{query:?}");
            }
        }
    }
    assert_eq!(verified(&*ledger).await, Ok(12));
}

/// A day, for the times that [`put`] and [`noted`] take.
pub const DAY_MS: u64 = 24 * 3600 * 1000;

/// The chain of a master key that is this byte throughout.
pub fn chain(master: u8) -> Chain {
    Chain::new(&Keyring::new([master; 32]))
}

/// A write of a record, if it has the `expected` version.
pub fn put(key: &str, expected: Option<u64>, value: &[u8], lapses_at: Option<u64>) -> Change {
    let (value, lapses_at) = (value.to_vec().into(), lapses_at.map(Timestamp::from_millis));
    Change { key: key.into(), expected, edit: Edit::Put { value, lapses_at, erasable: false } }
}

/// A commit of `changes` with one audit entry.
pub fn noted(changes: Vec<Change>, at: u64) -> Commit {
    Commit {
        changes,
        audit: vec![Entry { at: Timestamp::from_millis(at), ..Entry::default() }],
        is_new_work: false,
    }
}

/// How many entries the trail has, or where it breaks.
pub async fn verified(ledger: &dyn Ledger) -> Result<u64, String> {
    let mut verifier = Verifier::new(chain(1), ledger.head().await.unwrap(), None);
    let mut pages = TrailQuery::default().pages(ledger);
    while let Some(page) = pages.next().await.unwrap() {
        page.lines.iter().try_for_each(|line| verifier.line(line))?;
    }
    verifier.finish()
}
