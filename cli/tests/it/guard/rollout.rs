//! Shadow, the candidate, replay, the report and the maturity ladder.

use std::fs;

use serde_json::{Value, json};

use super::rig::{Guard, SECRET};

const MANIFEST: &str = "
agents: { new: { shadow: true } }
approvers: { ann: {} }
tools:
  - name: look
    parameters: { id: { type: string, pattern: '[0-9]+' } }
    side_effect: readonly
    allowed_agents: [shop]
    unmasked: [phone]
    rate_limit: 2/hour
    http: { method: GET, url: 'API/look/{id}', headers: { Authorization: 'Bearer {secret:shop}' } }
  - name: note
    parameters: { n: { type: integer } }
    side_effect: mutating
    requires_approval: false
    allowed_agents: [shop, new]
    when: args.n < 100
    daily_cap: 2
    http: { method: POST, url: API/note }
  - name: refund
    side_effect: mutating
    allowed_agents: [finance]
    http: { method: POST, url: API/refund }
  - name: wipe
    side_effect: dangerous
    http: { method: POST, url: API/wipe }
";
const PHONE: &str = "13800138000";

async fn guard(configuration: &str) -> Guard {
    let mut guard = Guard::new(MANIFEST, &["shop", "new", "ann"]).await;
    guard.rig.configure(configuration);
    guard.set_secret("shop", SECRET).await;
    guard.start().await;
    guard
}

fn write(guard: &Guard, name: &str, text: &str) -> String {
    fs::write(guard.rig.path(name), text.replace("API", &guard.api.url)).unwrap();
    guard.rig.path(name).display().to_string()
}

/// These fields of each item, joined by spaces.
fn picked(items: &Value, fields: &[&str]) -> Vec<String> {
    let field = |item: &Value, field: &str| item.pointer(field).unwrap_or(&Value::Null).to_string();
    let line = |item| Vec::from_iter(fields.iter().map(|it| field(item, it))).join(" ");
    items.as_array().unwrap().iter().map(|item| line(item).replace('"', "")).collect()
}

#[tokio::test]
async fn shadow_records_refusals_and_keeps_every_other_layer() {
    let guard = guard("").await;
    let checked = guard.run(&["policy", "check"]).await;
    assert!(checked.contains("`new` is in shadow") && checked.contains("approval: note\n"));
    let listed = guard.mcp("new", "tools/list", json!({})).await;
    assert_eq!(picked(&listed["result"]["tools"], &["/name"]), ["note"]);

    let spared = guard.call("new", "look", json!({"id": PHONE})).await;
    assert!(spared.json["target"].as_str().unwrap().starts_with("/look/[phone:"), "{spared:?}");
    let granted = guard.call("shop", "look", json!({"id": PHONE})).await;
    assert_eq!(granted.json["target"], format!("/look/{PHONE}"));
    assert!(guard.run(&["audit", "show", spared.trace()]).await.contains("shadowed   not granted"));
    for (who, tool, arguments, expected) in [
        ("new", "look", json!({"id": "1"}), "ok"),
        ("new", "look", json!({"id": "2"}), "ok"),
        ("new", "look", json!({"id": "1;2"}), "invalid"),
        ("new", "note", json!({"n": 1}), "ok"),
        ("new", "note", json!({"n": 500}), "ok"),
        ("new", "note", json!({"n": 2}), "limited"),
        ("shop", "note", json!({"n": 500}), "denied"),
        ("new", "wipe", json!({}), "denied"),
        ("lrk_wrong", "look", json!({"id": "1"}), "unauthorized"),
    ] {
        let status = guard.call(who, tool, arguments.clone()).await.status().to_owned();
        assert_eq!(status, expected, "{who} {tool} {arguments}");
    }
    let pending = guard.call("new", "refund", json!({})).await;
    assert_eq!((pending.status(), guard.api.seen().len()), ("pending", 6));
    let listed = guard.get("ann", "approvals").await.json;
    assert_eq!(listed[0]["would_refuse"], "not granted by allowed_agents or any role");
    guard.decide("ann", &pending.json, "allow").await;
    assert_eq!(guard.call("new", "refund", json!({})).await.status(), "ok");

    let report = guard.json(&["policy", "report"]).await;
    assert_eq!(
        picked(&report["tools"], &["/tool", "/mode", "/calls", "/succeeded", "/would_refuse"]),
        [
            "look enforced 1 1 0",
            "look shadow 4 3 3",
            "note enforced 1 0 0",
            "note shadow 3 2 1",
            "refund shadow 2 1 2",
            "wipe shadow 1 0 0"
        ]
    );
    let text = guard.run(&["policy", "report"]).await;
    assert!(text.contains("1 call(s) of look by new would be refused out of shadow: rate_limit"));
    let earlier = guard.json(&["policy", "report", "--since", "1ms"]).await;
    assert_eq!(earlier["tools"], json!([]));

    let same = write(&guard, "same.yaml", MANIFEST);
    let summary = &guard.json(&["policy", "replay", &same]).await["summary"];
    assert_eq!((&summary["calls"], &summary["unchanged"]), (&json!(12), &json!(12)), "{summary}");
}

#[tokio::test]
async fn a_card_says_when_only_shadow_lets_its_call_be_asked() {
    let manifest = MANIFEST.replace("ann: {}", "ann: { open_id: ou_ann }");
    let mut guard = Guard::new(&manifest, &["new"]).await;
    guard.use_feishu();
    guard.start().await;
    guard.call("new", "refund", json!({})).await;
    let card = guard.rig.feishu.wait_message(|it| it.text().contains("refund")).await;
    assert!(card.text().contains("not in shadow: not granted"), "{}", card.text());
}

#[tokio::test]
async fn a_candidate_is_tried_on_live_calls_and_replayed_on_past_ones() {
    let mut guard = guard("gateway.candidate = 'next.yaml'").await;
    assert!(guard.rig.log().contains("no candidate is tried"));
    let next = MANIFEST.replace("[0-9]+", "[0-9]{3}").replace("args.n < 100", "args.n > 1");
    let next = next.replace("[finance]", "[shop]");
    for (candidate, tool, arguments, expected) in [
        (&*next, "look", json!({"id": "1"}), "ok refuse"),
        (&next, "note", json!({"n": 1}), "ok refuse"),
        (&next, "note", json!({"n": 2}), "ok agree"),
        (&next, "refund", json!({}), "denied pass"),
        ("tools: [", "look", json!({"id": "2"}), "ok null"),
    ] {
        write(&guard, "next.yaml", candidate);
        let reply = guard.call("shop", tool, arguments).await;
        let story = guard.json(&["audit", "show", reply.trace()]).await;
        let would = picked(&story, &["/candidate/would"]).pop().unwrap();
        assert_eq!(format!("{} {would}", reply.status()), expected, "{tool}");
    }
    assert_eq!(guard.get("ann", "approvals").await.json, json!([]));

    guard.rig.kill().await;
    let next = write(&guard, "next.yaml", &next);
    let replayed = guard.json(&["policy", "replay", &next]).await;
    assert_eq!(
        picked(&replayed["calls"], &["/tool", "/finding", "/old/verdict", "/new/rule", "/doubt"]),
        [
            "look cannot_judge allow allowed_agents summarised",
            "note changed allow when: args.n > 1 is false null",
            "refund changed deny allowed_agents; requires_approval null",
            "look cannot_judge allow allowed_agents summarised",
        ]
    );
    let text = guard.run(&["policy", "replay", &next]).await;
    assert!(text.contains("5 call(s): 2 changed, 1 unchanged, 2 cannot be judged."), "{text}");

    let long = "9".repeat(3 << 20);
    let file = format!("\u{feff}Agent;Tool;ID\r\nshop;look;007\r\nshop;look;{long}\r\nshop;look;7");
    let file = write(&guard, "calls.csv", &file);
    let ran = guard.rig.run(&["policy", "replay", &next, "--from", &file, "--json"]).await;
    let replayed: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(picked(&replayed["calls"], &["/line", "/finding"]), ["3 bad_row", "4 changed"]);
    assert_eq!((ran.code, guard.api.seen().len()), (Some(1), 4));
}

/// The level, and the checks that failed.
async fn maturity(guard: &Guard) -> String {
    let found = guard.json(&["policy", "maturity"]).await;
    let failed = found["checks"].as_array().unwrap().iter().filter(|it| it["passed"] == false);
    let failed = picked(&failed.cloned().collect(), &["/name"]).join(", ");
    format!("L{} {failed}", found["level"]).trim_end().to_owned()
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn each_level_of_maturity_is_lost_by_breaking_what_it_needs() {
    let mut guard = guard("").await;
    assert_eq!(maturity(&guard).await, "L3 rollout");
    assert_eq!(guard.call("new", "wipe", json!({})).await.status(), "denied");
    let keys = guard.json(&["key", "list"]).await;
    assert_eq!(maturity(&guard).await, "L4");
    let wipe = "http: { method: POST, url: API/wipe }";
    for (from, to, expected) in [
        ("unmasked: [phone]", "unmasked: [secret]", "L3 masking"),
        (wipe, "run: [date]\n    sandbox: { files: [missing] }", "L2 sandbox"),
        (wipe, "run: [date]\n    sandbox: {}\n    env: { SHOP_TOKEN: abc }", "L2 credentials"),
        ("{secret:shop}", "{secret:other}", "L2 vault"),
        ("{secret:shop}", "abc", "L2 credentials"),
        ("/note", "/note?api_key=Zq7w41xkZq7w41xk", "L2 credentials"),
        ("{ new:", "{ shop: { shadow: true }, finance: { shadow: true }, new:", "L1 no grant"),
        ("tools:", "tools: oops", "L0 manifest"),
    ] {
        guard.write_manifest(&MANIFEST.replace(from, to));
        assert!(maturity(&guard).await.starts_with(expected), "{to}: {}", maturity(&guard).await);
    }
    guard.write_manifest(MANIFEST);

    assert_eq!((guard.api.seen().len(), guard.json(&["key", "list"]).await), (0, keys));
    assert_eq!(guard.get("ann", "approvals").await.json, json!([]));
    let report = guard.json(&["policy", "report"]).await;
    assert_eq!(picked(&report["tools"], &["/tool", "/calls"]), ["wipe 1"]);

    let file = guard.rig.state_dir().join("guard/trail/000000000001.jsonl");
    fs::write(&file, fs::read_to_string(&file).unwrap().replacen("shop", "shoq", 1)).unwrap();
    assert_eq!(maturity(&guard).await, "L3 audit");
    guard.rig.kill().await;
    assert_eq!(maturity(&guard).await, "L1 daemon");
    assert!(
        guard.run(&["policy", "maturity"]).await.contains("Next: Start it with `larkrein run`")
    );
    fs::remove_file(guard.rig.config_file()).unwrap();
    assert_eq!(maturity(&guard).await, "L0 manifest");
}
