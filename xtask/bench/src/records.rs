//! The guard's features over a trail of 100,000 records, and of a million.

use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::json;

use crate::figures::{ROUNDS, repeat, short, time};
use crate::gateway::{Caller, Server, client, manifest};
use crate::goals::Goals;
use crate::home::output;
use crate::scaling::{Rows, SCALE};

const USUAL_RECORDS: usize = 100_000;
const AT_ONCE: usize = 64;

struct Tour {
    guard: Server,
    /// Of a call near the start of the trail.
    trace: String,
    records: Cell<usize>,
    callers: [Caller; 3],
}

impl Tour {
    /// One call in fifty is a write, which has two records.
    async fn fill(&self, records: usize) {
        let one = async |_| {
            while let number = self.records.get()
                && number < records
            {
                let is_write = number % 51 == 0;
                self.records.set(number + 1 + usize::from(is_write));
                self.callers[usize::from(is_write)].call(number).await;
            }
        };
        join_all((0..AT_ONCE).map(one)).await;
    }

    async fn measure(&self, scale: usize, cookie: &str) -> Rows {
        self.fill(USUAL_RECORDS * scale).await;
        let (mut rows, process) = (Rows::default(), &self.guard.process);
        process.peak_mib();
        for (label, arguments, expected) in [
            ("`audit list`", "audit list".to_owned(), "order"),
            ("`audit show`", format!("audit show {}", self.trace), "order"),
            ("`audit verify`", "audit verify".to_owned(), "whole"),
            ("`policy replay`", "policy replay tools.yaml".to_owned(), "call"),
            ("`policy report`", "policy report".to_owned(), "refund"),
        ] {
            let run = async || {
                assert!(output(self.guard.home.larkrein(&arguments)).await.contains(expected))
            };
            rows.add(label, repeat(3, async || time(run()).await).await, process.peak_mib());
        }
        for (label, page, expected) in [
            ("Console: approvals", String::new(), "oncall"),
            ("Console: the audit list", "audit".to_owned(), "order"),
            ("Console: a search that finds nothing", "audit?q=nowhere".to_owned(), "nowhere"),
            ("Console: a trace", format!("trace?id={}", self.trace), "order"),
            ("Console: the matrix", "access".to_owned(), "agent3"),
            ("Console: the charts", "tools".to_owned(), "refund"),
        ] {
            let (client, url) = (client(), format!("{}/console/{page}", self.guard.url));
            let open = async || {
                let reply = client.get(&url).header("cookie", cookie).send().await.unwrap();
                assert!(
                    reply.error_for_status().unwrap().text().await.unwrap().contains(expected),
                    "{label}"
                );
            };
            rows.add(label, repeat(3, async || time(open()).await).await, process.peak_mib());
        }
        // Last, since the memory that it frees would count towards the next peak.
        let large = async || {
            let request = self.callers[2].post(&json!({"id": (2000 * scale).to_string()})).send();
            let reply = request.await.unwrap().text().await.unwrap();
            assert!(reply.contains("[phone:") && !reply.contains("13800138000"));
        };
        let times = repeat(ROUNDS, async || time(large()).await).await;
        rows.add("Masking a reply of 180 KB", times, process.peak_mib());
        rows
    }
}

pub(crate) async fn small_and_large(goals: &mut Goals) {
    let upstream = Server::upstream().await;
    let guard = Server::guard(&manifest(&upstream.url, 12, 4), None).await;
    let (key, approver) = (guard.key("agent0", None).await, guard.key("oncall", None).await);
    let callers = ["order", "refund", "many"].map(|tool| Caller::rest(&guard, &key, tool));
    let first = callers[0].post(&json!({"id": "A1"})).send().await.unwrap();
    let trace = first.headers()["x-trace-id"].to_str().unwrap().to_owned();
    let sign_in =
        client().post(format!("{}/console/sign-in", guard.url)).header("origin", &guard.url);
    let sign_in = sign_in.header("content-type", "application/x-www-form-urlencoded");
    let signed_in = sign_in.body(format!("key={approver}")).send().await.unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();

    let tour = Tour { guard, trace, records: Cell::new(1), callers };
    let (usual, large) = (tour.measure(1, cookie).await, tour.measure(SCALE, cookie).await);
    Rows::report("Over 100,000 audit records", &usual, &large, goals);
    let files = std::fs::read_dir(tour.guard.home.path("state/guard/trail")).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    println!("\nA record takes {} bytes.", short(bytes as f64 / tour.records.get() as f64));
}
