//! What a commit's answer promises when the process or the power goes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use larkrein_core::ports::BodyWrite::{Erase, Keep};
use larkrein_core::ports::{Store, Write};
use larkrein_store::{SledStore, read_audit};
use tempfile::TempDir;

use crate::support::{child, child_state, files_under, passes, put, record, row, rows, set};

/// Long enough for a checkpoint every few commits.
fn body(key: &str) -> String {
    key.repeat(20_000)
}

#[tokio::test]
async fn a_kill_loses_no_answered_commit_and_tears_none() {
    if let Some(state) = child_state() {
        let store = SledStore::open(&state).unwrap();
        let done = rows(&store).await.len() as u64 / 2;
        for n in done..done + 1000 {
            let (a, b) = (put(&format!("a/{n:05}"), "", Keep), format!("b/{n:05}"));
            let mut writes = vec![a, put(&b, "", set(&body(&b))), Write::Audit(record(n))];
            writes.extend(n.checked_sub(1).map(|n| put(&format!("b/{n:05}"), "", Erase)));
            store.commit(writes).await.unwrap();
            println!("answered {n}");
        }
        return;
    }
    let state = TempDir::new().unwrap();
    for round in 0..20 {
        let mut writer = child(&[], state.path()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let mut answers = lines.filter_map(|l| l.unwrap().strip_prefix("answered ")?.parse().ok());
        let seen: u64 = answers.nth(round).unwrap();
        writer.kill().unwrap();
        writer.wait().unwrap();
        let answered = answers.last().unwrap_or(seen);

        let rows = rows(&SledStore::open(state.path()).unwrap()).await;
        let commits = rows.len() as u64 / 2;
        assert!((answered + 1..=answered + 2).contains(&commits), "{answered}, {commits}");
        let a = (0..commits).map(|n| row(&format!("a/{n:05}"), "", None));
        let b = (0..commits).map(|n| {
            let key = format!("b/{n:05}");
            row(&key, "", (n + 1 == commits).then_some(&body(&key)))
        });
        assert_eq!(rows, Vec::from_iter(a.chain(b)));
        assert_eq!(files_under(&state.path().join("store/bodies")).len(), 1);
        let audit = read_audit(state.path(), usize::MAX).unwrap();
        assert_eq!(audit, Vec::from_iter((0..commits).map(record)));
    }
}

/// Runs this test as a child, which writes the file `answer` to mark each answer. A kill cannot
/// reveal a missing sync, since the kernel keeps what was written. The calls can.
#[cfg(target_os = "linux")]
fn calls_between_answers() -> Vec<String> {
    let folder = TempDir::new().unwrap();
    let state = folder.path().canonicalize().unwrap();
    let trace = state.join("trace");
    let calls = "trace=write,pwrite64,fsync,fdatasync";
    passes(child(&["strace", "-fy", "-e", calls, "-o", trace.to_str().unwrap()], &state));

    let trace = fs::read_to_string(trace).unwrap();
    let mut steps: Vec<String> = trace
        .lines()
        .filter_map(|line| {
            let (call, rest) = line.split_once(&format!("<{}/", state.display()))?;
            let verb = if call.contains("sync(") { "sync" } else { "write" };
            Some(format!("{verb} {}", rest.split_once('>')?.0.trim_start_matches("store/")))
        })
        .collect();
    steps.dedup_by(|a, b| a == b && a.starts_with("write ") && a != "write answer");
    steps.split(|step| step == "write answer").map(|calls| calls.join(", ")).collect()
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_commit_is_answered_only_after_its_syncs_and_makes_no_others() {
    if let Some(state) = child_state() {
        let store = SledStore::open(&state).unwrap();
        store.load().await.unwrap();
        let mark = || fs::write(state.join("answer"), ".").unwrap();
        mark();
        for writes in [
            vec![put("k", "0", set("draft")), put("k", "1", set("a")), put("l", "1", set("b"))],
            vec![put("k", "2", Keep), Write::Audit(record(1))],
            vec![put("k", "2", Keep), Write::Delete("absent".into())],
        ] {
            store.commit(writes).await.unwrap();
            mark();
        }
        store.commit(vec![put("l", "2", Erase)]).await.unwrap();
        mark();
        drop(store);
        mark();
        return;
    }
    let commits = calls_between_answers();
    assert_eq!(
        commits[1..4],
        [
            "write journal, sync journal, write commits",
            "write journal, sync journal, write commits, write audit/000000.jsonl",
            "",
        ]
    );
    assert!(commits[4].starts_with("write journal, sync journal, write commits, write journal"));
    // The journal lets go of nothing that is not durable elsewhere.
    let checkpoint = "write bodies/0, sync bodies/0, sync bodies, sync audit/000000.jsonl, sync audit, \
                      write sled/db, sync sled/db, write sled/db, sync sled/db, write commits, \
                      write journal, sync journal";
    assert!(commits[5].contains(checkpoint), "{}", commits[5]);
}

#[cfg(all(target_os = "linux", feature = "guard"))]
#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn an_audited_call_is_answered_after_one_sync() {
    use larkrein_contract::ledger::{chain, noted};
    use larkrein_core::guard::Ledger;

    let Some(state) = child_state() else {
        let expected = "write trail/000000000001.jsonl, write journal, sync journal, write commits";
        return assert_eq!(calls_between_answers()[1..3], [expected; 2]);
    };
    let ledger = larkrein_store::SledLedger::open(&state, chain(1)).await.unwrap();
    for at in 1..=3 {
        fs::write(state.join("answer"), ".").unwrap();
        ledger.commit(noted(vec![], at)).await.unwrap();
    }
}
