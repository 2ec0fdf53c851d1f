//! Limits, retries, breakers, idempotency keys and caps.

use serde_json::json;
use tokio::task::JoinSet;

use super::rig::{Guard, Reply};
use crate::rig::eventually;

const MANIFEST: &str = r#"
tools:
  - &read { name: read, side_effect: readonly, allowed_agents: [a, b], parameters: { code: { type: integer } },
      http: { method: GET, url: "API/status/{code}" } }
  - &write { <<: *read, name: write, side_effect: mutating, requires_approval: false,
      http: { method: POST, url: "API/status/{code}" } }
  - { <<: *write, name: repeatable, idempotent: true }
  - { <<: *write, name: hang, timeout_ms: 1500, http: { method: POST, url: API/hang } }
  - { <<: *write, name: long, timeout_ms: 60000, http: { method: POST, url: API/hang } }
  - { <<: *read, name: limited, rate_limit: 5/hour }
  - { <<: *read, name: capped, daily_cap: 1 }
  - { <<: *read, name: cushioned, fallback: { cached: true } }
  - { <<: *read, name: big, max_reply_kb: 1, http: { method: GET, url: API/big } }
"#;

#[tokio::test]
async fn limits_are_per_agent_hold_in_a_race_and_survive_a_kill() {
    let mut guard = Guard::started(MANIFEST, &["a", "b"]).await;
    let fine = json!({"code": 200});
    assert_eq!(guard.call("a", "limited", json!({})).await.status(), "invalid");
    let racing: JoinSet<_> =
        (0..20).map(|_| Reply::to(guard.post("a", "tools/limited", fine.clone()))).collect();
    assert_eq!(racing.join_all().await.iter().filter(|reply| reply.code == 200).count(), 5);
    assert_eq!(guard.call("a", "capped", fine.clone()).await.status(), "ok");
    guard.restart().await;
    for (who, tool, status) in [
        ("a", "limited", "limited"),
        ("a", "capped", "limited"),
        ("b", "limited", "ok"),
        ("b", "capped", "ok"),
    ] {
        assert_eq!(guard.call(who, tool, fine.clone()).await.status(), status, "{who} {tool}");
    }
}

#[tokio::test]
async fn only_what_is_safe_to_repeat_is_retried() {
    let guard = Guard::started(MANIFEST, &["a"]).await;
    for (tool, code, status, attempts) in [
        ("read", 503, "unavailable", 3),
        ("read", 404, "failed", 1),
        ("write", 503, "outcome_unknown", 1),
        ("write", 429, "unavailable", 3),
        ("repeatable", 503, "outcome_unknown", 3),
        ("hang", 0, "outcome_unknown", 1),
    ] {
        let before = guard.api.seen().len();
        assert_eq!(
            guard.call("a", tool, json!({"code": code})).await.status(),
            status,
            "{tool} {code}"
        );
        let seen = eventually("the attempts", async || {
            Some(guard.api.seen().split_off(before)).filter(|it| !it.is_empty())
        })
        .await;
        assert_eq!(seen.len(), attempts, "{tool} {code}");
        assert!(
            seen.iter()
                .all(|it| it.headers.get("idempotency-key")
                    == seen[0].headers.get("idempotency-key"))
        );
    }
}

#[tokio::test]
async fn a_breaker_opens_on_upstream_faults_alone_and_gives_the_fallback() {
    let guard = Guard::started(MANIFEST, &["a"]).await;
    for code in [[404; 6], [501; 6]].concat() {
        guard.call("a", "cushioned", json!({"code": code})).await;
    }
    let resting = guard.call("a", "cushioned", json!({"code": 200})).await;
    assert_eq!((&resting.json, guard.api.seen().len()), (&json!({"cached": true}), 11));
    assert_eq!(resting.headers["x-larkrein-fallback"], "true");
    assert_eq!(guard.call("a", "read", json!({"code": 200})).await.status(), "ok");
}

#[tokio::test]
async fn a_keyed_call_runs_once_even_if_the_gateway_dies_under_it() {
    let mut guard = Guard::started(MANIFEST, &["a", "b"]).await;
    let keyed = |guard: &Guard, who, tool, code| {
        guard
            .post(who, &format!("tools/{tool}"), json!({"code": code}))
            .header("idempotency-key", "k1")
    };
    let first = Reply::to(keyed(&guard, "a", "write", 200)).await;
    let _cut_off = tokio::spawn(keyed(&guard, "a", "long", 0).send());
    eventually("the long call", async || (guard.api.seen().len() == 2).then_some(())).await;
    guard.restart().await;
    assert_eq!(Reply::to(keyed(&guard, "a", "write", 200)).await.json, first.json);
    assert_eq!(Reply::to(keyed(&guard, "a", "write", 201)).await.status(), "invalid");
    assert_eq!(Reply::to(keyed(&guard, "a", "long", 0)).await.status(), "running");
    let trail = guard.json(&["audit", "list"]).await;
    assert!(
        trail.as_array().unwrap().iter().any(|it| it["event"] == "intent" && it["tool"] == "long")
    );

    assert_eq!(Reply::to(keyed(&guard, "b", "write", 200)).await.json["id"], 3);
    let seen = guard.api.seen();
    assert_ne!(seen[0].headers["idempotency-key"], seen[2].headers["idempotency-key"]);
}

#[tokio::test]
async fn a_long_reply_is_masked_and_then_cut() {
    let guard = Guard::started(MANIFEST, &["a"]).await;
    let reply = guard.call("a", "big", json!({"code": 0})).await.json;
    let start = reply["start"].as_str().unwrap();
    assert!(reply["truncated"] == true && reply.to_string().len() <= 1024);
    assert!(start.contains("[phone:") && !start.contains("1380"), "{start}");
}
