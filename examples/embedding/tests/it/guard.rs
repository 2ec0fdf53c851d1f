use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use larkrein_embedding::guard::{self, call, refund};
use larkrein_gateway::{Gateway, Request, Settings, Status};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) async fn open(state: &Path) -> Arc<Gateway> {
    let settings = Settings::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tools.yaml"));
    guard::new(Settings { approval_hold: Duration::ZERO, ..settings }, state).await.unwrap()
}

fn order(id: &str, amount: u32) -> Value {
    json!({"order": id, "amount": amount})
}

#[tokio::test]
async fn the_function_runs_only_as_the_manifest_allows() {
    let state = TempDir::new().unwrap();
    let guard = open(state.path()).await;
    let output = call(&guard, "refund", order("A10001", 20)).await.unwrap();
    assert!(output.json.contains(r#""refunded":20"#) && !output.json.contains("13812345678"));
    let failure = call(&guard, "refund", order("B20002", 20)).await.err().unwrap();
    assert_eq!(
        (failure.status, *failure.detail.unwrap()),
        (Status::Failed, json!("no such order"))
    );

    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    guard.provide("refund", move |call| {
        counter.fetch_add(1, Ordering::Relaxed);
        refund(call)
    });
    for (agent, tool, arguments, status) in [
        ("support", "refund", order("../etc", 1), Status::Invalid),
        ("support", "erase", json!({}), Status::Denied),
        ("stranger", "refund", order("A10001", 1), Status::Unauthorized),
        ("oncall", "refund", order("A10001", 1), Status::Unauthorized),
    ] {
        let refusal = guard.invoke(Request::new(agent, tool, arguments)).await.err().unwrap();
        assert_eq!(refusal.status, status, "{}", refusal.reason);
    }
    let large = || call(&guard, "refund", order("A10001", 500));
    let approval = large().await.err().unwrap().approval_id.unwrap();
    assert!(guard.decide(&approval, "support", true).await.is_err());
    assert_eq!(runs.load(Ordering::Relaxed), 0);
    guard.decide(&approval, "oncall", true).await.unwrap();
    assert!(large().await.unwrap().json.contains("500"));

    for _ in 0..2 {
        let mut request = Request::new("support", "refund", order("A10001", 30));
        request.idempotency_key = Some("once".into());
        guard.invoke(request).await.unwrap();
    }
    assert_eq!(runs.load(Ordering::Relaxed), 2);

    guard.provide("refund", async |_| panic!("on purpose"));
    let broken = call(&guard, "refund", order("A10001", 40)).await.err().unwrap();
    assert_eq!(broken.status, Status::OutcomeUnknown);
    let trail = std::fs::read_to_string(state.path().join("trail/000000000001.jsonl")).unwrap();
    assert!(trail.lines().last().unwrap().contains("outcome_unknown"), "{trail}");
}
