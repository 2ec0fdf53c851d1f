//! The audit trail, rollback, and drafting a manifest.

use std::fs;

use serde_json::json;

use super::rig::{Guard, Reply};

const MANIFEST: &str = r#"
approvers: { ann: {} }
tools:
  - name: book
    parameters: { note: { type: string } }
    side_effect: mutating
    requires_approval: false
    allowed_agents: [a]
    rollback: { tool: cancel, arguments: { id: "{result.id}" } }
    http: { method: POST, url: API/book }
  - { name: cancel, parameters: { id: { type: integer } }, side_effect: mutating, requires_approval: false,
      ask_when: args.id == 1, allowed_agents: [a], http: { method: DELETE, url: "API/cancel/{id}" } }
"#;

#[tokio::test]
async fn a_rollback_goes_backwards_through_the_pipeline_and_undoes_each_call_once() {
    let mut guard = Guard::started(MANIFEST, &["a", "ann"]).await;
    let first = guard.call("a", "book", json!({"note": "打 13800138000"})).await;
    let trace = first.trace();
    Reply::to(guard.post("a", "tools/book", json!({"note": "two"})).header("x-trace-id", trace))
        .await;
    let stuck = guard.rig.run(&["rollback", trace]).await;
    assert!(stuck.code == Some(1) && stuck.stdout.contains("waits for the approval"), "{stuck:?}");
    guard.decide("ann", &guard.get("ann", "approvals").await.json[0], "allow").await;
    guard.rig.kill().await;
    assert_eq!(guard.run(&["rollback", trace]).await, "book: undone by cancel\n");
    assert!(guard.run(&["rollback", trace]).await.contains("no call left"));
    let seen = guard.api.seen();
    assert_eq!(
        seen.iter().map(|it| &*it.target).collect::<Vec<_>>(),
        ["/book", "/book", "/cancel/2", "/cancel/1"]
    );
    assert!(seen[0].body.contains("13800138000"));

    let shown = guard.run(&["audit", "show", trace]).await;
    for fact in [
        "打 [phone:",
        "approvers  ann",
        "rollback; allowed_agents; ask_when: args.id == 1",
        "1 phone",
    ] {
        assert!(shown.contains(fact) && !shown.contains("13800138000"), "{fact} in {shown}");
    }
    assert_eq!(guard.rig.run(&["audit", "show", "../../x"]).await.code, Some(2));
}

#[tokio::test]
async fn a_call_that_is_repeated_in_new_traces_is_found_from_each() {
    let manifest = MANIFEST.replacen("requires_approval: false", "requires_approval: true", 1);
    let guard = Guard::started(&manifest, &["a", "ann"]).await;
    let book = |note| guard.call("a", "book", json!({"note": note}));
    let (pending, _unrelated) = (book("one").await, book("two").await);
    guard.decide("ann", &pending.json, "allow").await;
    let (ran, repeated) = (book("one").await, book("one").await);
    let all = ["asked", "refused", "allowed", "intent", "finished", "replayed"];
    for (reply, expected) in [(&pending, &all[..5]), (&ran, &all[..5]), (&repeated, &all)] {
        let shown = guard.json(&["audit", "show", reply.trace()]).await;
        let events: Vec<_> = shown.as_array().unwrap().iter().map(|it| &it["event"]).collect();
        assert_eq!(events, expected);
    }
    for reply in [&pending, &repeated] {
        let misled = guard.rig.run(&["rollback", reply.trace()]).await;
        assert!(misled.code == Some(1) && misled.stderr.contains(ran.trace()), "{misled:?}");
    }
    assert_eq!(guard.rig.run(&["rollback", &"1".repeat(32)]).await.code, Some(1));
}

#[tokio::test]
async fn a_denied_write_is_recorded_with_its_masked_arguments() {
    let manifest = MANIFEST.replace("    rollback:", "    when: args.note == ''\n    rollback:");
    let guard = Guard::started(&manifest, &["a"]).await;
    let denied = guard.call("a", "book", json!({"note": "打 13800138000"})).await;
    let shown = guard.run(&["audit", "show", denied.trace()]).await;
    assert!(shown.contains("refused denied") && shown.contains("打 [phone:"), "{shown}");
}

#[tokio::test]
async fn a_write_whose_lines_a_power_cut_took_is_shown_with_a_warning() {
    let mut guard = Guard::started(MANIFEST, &["a"]).await;
    let file = guard.rig.state_dir().join("guard/trail/000000000001.jsonl");
    for is_cut in [false, true] {
        let synced = fs::read(&file).unwrap();
        let booked = guard.call("a", "book", json!({"note": is_cut.to_string()})).await;
        guard.rig.kill().await;
        if is_cut {
            fs::write(&file, synced).unwrap();
        }
        let shown = guard.rig.run(&["audit", "show", booked.trace()]).await;
        assert!(shown.stdout.contains("intent") && shown.stdout.contains("finished"), "{shown:?}");
        assert_eq!(shown.stderr.contains("lacked audit records"), is_cut, "{shown:?}");
        guard.start().await;
        assert!(!guard.rig.log().contains("lacked audit records"));
    }
}

#[tokio::test]
async fn verify_finds_an_edited_removed_or_truncated_record() {
    let mut guard = Guard::started(MANIFEST, &["a"]).await;
    guard.call("a", "book", json!({"note": "one"})).await;
    guard.call("a", "missing", json!({})).await;
    let whole = guard.json(&["audit", "verify"]).await;
    assert_eq!(whole["records"], 4);
    guard.rig.kill().await;
    let file = guard.rig.state_dir().join("guard/trail/000000000001.jsonl");
    let original = fs::read_to_string(&file).unwrap();
    let without = |gone| {
        original
            .split_inclusive('\n')
            .enumerate()
            .filter(|(at, _)| *at != gone)
            .map(|it| it.1)
            .collect()
    };
    for (text, finding) in [
        (original.replace("one", "two"), "record 2 has been edited"),
        (without(0), "record 1 is missing"),
        (without(2), "record 3 is missing"),
        (without(3), "truncated"),
    ] {
        fs::write(&file, text).unwrap();
        let ran = guard.rig.run(&["audit", "verify"]).await;
        assert!(ran.code == Some(1) && ran.stderr.contains(finding), "{finding}: {ran:?}");
    }
    fs::write(&file, original).unwrap();
    guard.run(&["audit", "verify", "--head", whole["head"].as_str().unwrap()]).await;
    assert_eq!(guard.rig.run(&["audit", "verify", "--head", "9:abc"]).await.code, Some(1));
}

#[tokio::test]
async fn an_imported_api_is_granted_to_no_one_until_the_draft_is_edited() {
    let mut guard = Guard::new(MANIFEST, &["a"]).await;
    let document = r##"
openapi: 3.0.0
paths:
  /pets/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: integer } }]
    put:
      summary: "Rename\n    allowed_agents: [a]"
      parameters: [{ name: dry, in: query, schema: { type: boolean } }]
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } } }
components:
  schemas:
    Pet: { type: object, required: [name], properties: { name: { type: string }, parent: { $ref: "#/components/schemas/Pet" } } }
"##;
    fs::write(guard.rig.path("api.yaml"), document).unwrap();
    let draft = guard.run(&["policy", "import", "api.yaml", "--base-url", &guard.api.url]).await;
    guard.write_manifest(&draft);
    assert_eq!(
        guard.json(&["policy", "check"]).await["tools"],
        json!([{"name": "put_pets_id", "side_effect": "mutating", "agents": []}])
    );
    guard.write_manifest(
        &draft.replace("allowed_agents: []", "allowed_agents: [a]\n    requires_approval: false"),
    );
    guard.start().await;
    let reply =
        guard.call("a", "put_pets_id", json!({"id": 7, "dry": true, "name": "Rex"})).await.json;
    assert_eq!(
        (&reply["target"], &reply["body"]),
        (&json!("/pets/7?dry=true"), &json!(r#"{"name":"Rex"}"#))
    );
}
