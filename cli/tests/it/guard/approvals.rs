//! Nothing runs that was not approved, and nothing approved runs twice.

use larkrein_sim::feishu::{Tap, USER, private_chat};
use serde_json::json;
use tokio::task::JoinSet;

use super::rig::{Guard, Reply};
use crate::rig::eventually;

const MANIFEST: &str = r#"
approvers: { ann: { open_id: ou_ann }, bob: { open_id: ou_bob } }
tools:
  - name: refund
    description: Refund an order
    parameters: { amount: { type: number } }
    side_effect: mutating
    allowed_agents: [shop, other]
    http: { method: POST, url: API/refunds }
  - { name: export, side_effect: dangerous, enabled: true, allowed_agents: [shop], http: { method: POST, url: API/export } }
"#;

#[tokio::test]
async fn an_approval_is_for_one_exact_call_survives_a_kill_and_runs_once() {
    let mut guard = Guard::started(MANIFEST, &["shop", "other", "ann"]).await;
    let forged = guard.call("shop", "refund", json!({"amount": 5, "_approval_token": "yes"})).await;
    assert_eq!(forged.status(), "invalid");
    let pending = guard.call("shop", "refund", json!({"amount": 5})).await;
    assert_eq!((pending.code, pending.status()), (409, "pending"));
    assert_eq!(guard.decide("shop", &pending.json, "allow").await.status(), "denied");
    assert_eq!(guard.call("ann", "refund", json!({"amount": 5})).await.code, 401);
    guard.restart().await;
    assert_eq!(guard.decide("ann", &pending.json, "allow").await.json["status"], "allowed");
    assert_eq!(guard.call("shop", "refund", json!({"amount": 6})).await.status(), "pending");
    assert_eq!(guard.call("other", "refund", json!({"amount": 5})).await.status(), "pending");
    assert!(guard.api.seen().is_empty(), "it runs only for a caller who waits");

    let first = guard.call("shop", "refund", json!({"amount": 5.0})).await;
    guard.restart().await;
    assert_eq!(guard.call("shop", "refund", json!({"amount": 5})).await.json, first.json);
    assert_eq!((first.code, guard.api.seen().len()), (200, 1));
    assert_eq!(guard.decide("ann", &pending.json, "allow").await.code, 409);
}

#[tokio::test]
async fn held_retries_join_one_approval_and_a_revoked_caller_gets_nothing() {
    let mut guard = Guard::new(MANIFEST, &["shop", "other", "ann"]).await;
    guard.rig.configure("gateway.approval_hold = '2m'");
    guard.start().await;
    let call = |who| Reply::to(guard.post(who, "tools/refund", json!({"amount": 5})));
    let (retries, revoked): (JoinSet<_>, _) =
        ((0..8).map(|_| call("shop")).collect(), tokio::spawn(call("other")));
    let both = async || {
        guard.get("ann", "approvals").await.json.as_array().filter(|it| it.len() == 2).cloned()
    };
    let waiting = eventually("two approvals", both).await;
    guard.run(&["key", "revoke", "other"]).await;
    for approval in &waiting {
        assert_eq!(approval["arguments"], json!({"amount": 5}));
        guard.decide("ann", approval, "allow").await;
    }
    assert!(retries.join_all().await.iter().all(|reply| reply.json["id"] == 1));
    assert_eq!((revoked.await.unwrap().code, guard.api.seen().len()), (401, 1));
}

#[tokio::test]
async fn a_dangerous_tool_needs_two_people_and_each_gets_a_card() {
    let mut guard = Guard::new(MANIFEST, &["shop", "ann"]).await;
    guard.use_feishu();
    guard.start().await;
    let pending = guard.call("shop", "export", json!({})).await;
    let card_of = async |guard: &Guard, user| {
        guard
            .rig
            .feishu
            .wait_message(|it| it.chat == private_chat(user) && it.button("Allow").is_some())
            .await
    };
    let (anns, bobs) = (card_of(&guard, "ou_ann").await, card_of(&guard, "ou_bob").await);
    assert!(anns.text().contains("2 different approvers"));
    guard.rig.feishu.wait_connected().await;
    guard.rig.feishu.tap(&bobs, Tap::button("Allow").by(USER)).await;
    guard.rig.feishu.tap(&anns, Tap::button("Allow").by("ou_ann")).await;
    guard.rig.updated(&anns, "Allowed").await;
    guard.decide("ann", &pending.json, "allow").await;
    assert_eq!(guard.call("shop", "export", json!({})).await.status(), "pending");

    guard.restart().await;
    guard.rig.feishu.wait_connection(2).await;
    guard.rig.feishu.tap(&bobs, Tap::button("Allow").by("ou_bob")).await;
    guard.rig.updated(&bobs, "Allowed").await;
    assert_eq!(guard.call("shop", "export", json!({})).await.status(), "ok");
    assert_eq!((guard.rig.feishu.sent().len(), guard.api.seen().len()), (2, 1));
    let listed = guard.run(&["audit", "list"]).await;
    assert!(listed.contains("allow_chosen") && listed.contains("shop export"), "{listed}");
    guard.rig.finish();
}

#[tokio::test]
async fn a_rejection_or_an_expiry_is_a_denial_and_closes_every_card() {
    let mut guard = Guard::new(MANIFEST, &["shop", "ann"]).await;
    guard.use_feishu();
    guard.start().await;
    let pending = guard.call("shop", "refund", json!({"amount": 1})).await;
    let card = guard.rig.feishu.wait_button("Allow").await;
    guard.decide("ann", &pending.json, "deny").await;
    guard.rig.updated(&card, "Rejected elsewhere").await;
    assert_eq!(guard.call("shop", "refund", json!({"amount": 1})).await.status(), "denied");

    guard.rig.configure("[gateway]\napprovals_expire = '1s'\napproval_hold = '2m'");
    guard.restart().await;
    let expired = guard.call("shop", "refund", json!({"amount": 2})).await;
    assert_eq!(expired.json["reason"], "The approval expired.");
    assert_eq!(guard.decide("ann", &expired.json, "allow").await.code, 409);
    assert!(guard.api.seen().is_empty());
}

#[tokio::test]
async fn an_approval_does_not_outlive_the_entry_that_it_was_given_for() {
    let guard = Guard::started(MANIFEST, &["shop", "ann"]).await;
    let pending = guard.call("shop", "refund", json!({"amount": 1})).await;
    guard.decide("ann", &pending.json, "allow").await;
    guard.write_manifest(&MANIFEST.replace("/refunds", "/payouts"));
    let again = guard.call("shop", "refund", json!({"amount": 1})).await;
    assert_eq!(again.status(), "pending");
    assert_ne!(again.json["approval_id"], pending.json["approval_id"]);
    for amount in 2..=9 {
        assert_eq!(
            guard.call("shop", "refund", json!({"amount": amount})).await.status(),
            "pending"
        );
    }
    assert_eq!(guard.call("shop", "refund", json!({"amount": 10})).await.status(), "limited");
}

#[tokio::test]
async fn both_halves_run_together_and_one_chat_gets_both_kinds_of_card() {
    let mut guard = Guard::new(&MANIFEST.replace("ou_ann", USER), &["shop"]).await;
    guard.use_feishu();
    guard.rig.add_scripted();
    guard.rig.configure(&format!(
        "[access]\nallowed_open_ids = ['{USER}']\nallowed_workspaces = ['~/code']\ndefault_workspace = '~/code/app'"
    ));
    guard.start().await;
    guard.rig.feishu.wait_connected().await;
    guard.call("shop", "refund", json!({"amount": 1})).await;
    let card = guard
        .rig
        .feishu
        .wait_message(|it| it.chat == private_chat(USER) && it.button("Allow").is_some())
        .await;
    guard.rig.titled(&guard.rig.feishu.say("hello"), "Done").await;
    guard.rig.feishu.tap(&card, "Reject").await;
    guard.rig.updated(&card, "Rejected").await;
    assert_eq!(guard.call("shop", "refund", json!({"amount": 1})).await.status(), "denied");
    let status = guard.json(&["status"]).await;
    assert!(status["guard"] == guard.url && status["bridge"]["bound_chats"] == 1, "{status}");
    assert!(guard.rig.terminate().await.success());
    guard.rig.finish();
}
