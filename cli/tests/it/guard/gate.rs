//! The gate, with the hook run as an agent runs it, and with the scripted ACP agent.

use std::fs;
use std::process::{Output, Stdio};
use std::sync::Arc;

use larkrein_sim::feishu::{Message, OTHER_USER, Say, Tap, USER};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use super::rig::Guard;
use crate::rig::{Rig, patiently};

const RULES: &str = "
tools: []
coding:
  rules:
    - { name: never, decision: deny, reason: Not here., commands: [touch denied] }
    - { name: careful, decision: ask, commands: [touch asked*] }
    - { name: folders, decision: ask, commands: [mkdir], task_scope: rule }
";

/// Not yet started, and with no agent.
pub(super) fn gated_rig() -> Rig {
    let mut rig = Rig::new();
    // The stand-in knows a person once they have written.
    rig.feishu.say(Say::text("/help").missed());
    rig.configure("gateway.listen = '127.0.0.1:0'");
    fs::write(rig.path("tools.yaml"), RULES).unwrap();
    rig
}

/// The card that waits for a decision on `command`. One that was just tapped keeps its title for a
/// moment, but not its buttons.
pub(super) async fn asking(rig: &Rig, command: &str) -> Arc<Message> {
    let waits = |card: &Message| card.button("Reject").is_some() && card.text().contains(command);
    rig.feishu.wait_message(waits).await
}

fn call(task: &str, command: &str) -> Value {
    json!({
        "hook_event_name": "PreToolUse", "session_id": "desk", "turn_id": task,
        "tool_name": "Bash", "tool_input": {"command": command},
    })
}

async fn start_hook(rig: &Rig, mut call: Value) -> Child {
    if call.is_object() {
        call["cwd"] = json!(rig.workspace());
    }
    let mut hook = rig.command(&["hook", "codex"]);
    hook.current_dir(rig.workspace()).stdin(Stdio::piped());
    let mut hook = hook.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(call.to_string().as_bytes()).await.unwrap();
    hook
}

/// What it printed if it let the call pass, or else why not.
async fn outcome(hook: Child) -> Result<String, String> {
    let Output { status, stdout, stderr } =
        patiently("the hook", hook.wait_with_output()).await.unwrap();
    match status.code() {
        Some(0) => Ok(String::from_utf8(stdout).unwrap()),
        Some(2) => Err(String::from_utf8(stderr).unwrap()),
        other => panic!("an agent would take status {other:?} for a pass"),
    }
}

async fn hook(rig: &Rig, call: Value) -> Result<String, String> {
    outcome(start_hook(rig, call).await).await
}

async fn tapped(rig: &Rig, task: &str, command: &str, button: &str) -> Result<String, String> {
    let waiting = start_hook(rig, call(task, command)).await;
    let card = asking(rig, command).await;
    assert_eq!(rig.press(&card, button).await.buttons(), []);
    outcome(waiting).await
}

async fn trail(rig: &Rig) -> String {
    rig.run(&["audit", "list", "--json", "-n", "500"]).await.stdout
}

#[tokio::test]
async fn a_desk_session_is_asked_about_on_the_phone_and_a_tap_reaches_no_further_than_it_says() {
    let mut rig = gated_rig();
    rig.add_scripted();
    rig.start().await;
    let passed = Ok(String::new());
    assert_eq!(hook(&rig, call("1", "ls")).await, passed);
    assert!(hook(&rig, call("1", "ls && touch denied")).await.unwrap_err().contains("Not here."));
    assert!(hook(&rig, json!("nonsense")).await.unwrap_err().contains("not the JSON"));

    let waiting = start_hook(&rig, call("1", "touch asked")).await;
    let card = asking(&rig, "touch asked").await;
    assert!(card.text().contains(&format!("codex · {}", rig.workspace().display())));
    let mut prompt = call("1", "touch asked");
    prompt["hook_event_name"] = "PermissionRequest".into();
    assert_eq!(hook(&rig, prompt.clone()).await, passed, "no one has allowed it yet");
    assert!(rig.toast(&card, Tap::button("Allow").by(OTHER_USER)).await.contains("Only the"));
    rig.feishu.tap(&card, "Allow").await;
    assert_eq!(outcome(waiting).await, passed);
    rig.updated(&card, "Allowed").await;
    assert!(hook(&rig, prompt.clone()).await.unwrap().contains(r#""behavior":"allow""#));
    assert_eq!(hook(&rig, prompt).await, passed, "the agent's own prompt is answered once");
    assert!(tapped(&rig, "1", "touch asked", "Reject").await.unwrap_err().contains("rejected"));

    assert_eq!(tapped(&rig, "1", "touch asked", "Allow for this task").await, passed);
    assert_eq!(hook(&rig, call("1", "touch asked")).await, passed);
    assert!(tapped(&rig, "1", "touch asked-too", "Reject").await.is_err());
    assert!(tapped(&rig, "2", "touch asked", "Reject").await.is_err());

    let beside = start_hook(&rig, call("2", "mkdir beside")).await;
    let card = asking(&rig, "mkdir beside").await;
    assert!(card.text().contains("all that the rule folders asks about"));
    assert_eq!(tapped(&rig, "2", "mkdir one", "Allow for this task").await, passed);
    assert_eq!(outcome(beside).await, passed);
    assert_eq!(hook(&rig, call("2", "mkdir two")).await, passed);
    assert!(hook(&rig, call("2", "mkdir two; touch denied")).await.is_err());

    let abandoned = start_hook(&rig, call("3", "touch asked-gone")).await;
    let card = asking(&rig, "touch asked-gone").await;
    drop(abandoned);
    rig.updated(&card, "Void").await;

    let cut_off = start_hook(&rig, call("3", "touch asked-crash")).await;
    let card = asking(&rig, "touch asked-crash").await;
    rig.kill().await;
    assert!(outcome(cut_off).await.is_err());
    assert!(hook(&rig, call("3", "ls")).await.unwrap_err().contains("start larkrein"));
    rig.configure("gateway.approvals_expire = '1s'");
    rig.start().await;
    rig.updated(&card, "Void").await;
    assert!(hook(&rig, call("3", "touch asked")).await.unwrap_err().contains("in time"));

    let mut write = call("3", "");
    write["tool_name"] = "Write".into();
    write["tool_input"] = json!({"file_path": "notes.txt", "content": "a private thought"});
    assert_eq!(hook(&rig, write).await, passed);
    assert_eq!(hook(&rig, call("3", "echo postgres://app:c0rrect-h0rse@db/shop")).await, passed);
    rig.terminate().await;
    let trail = trail(&rig).await;
    for kept in [
        "\"passed\"",
        "\"withdrawn\"",
        "\"expired\"",
        "touch denied",
        "notes.txt",
        "@db/shop",
        USER,
    ] {
        assert!(trail.contains(kept), "{kept}: {trail}");
    }
    assert!(!trail.contains("private thought") && !trail.contains("c0rrect-h0rse"));
    fs::write(rig.path("next.yaml"), RULES.replace("[touch denied]", "[touch denied, mkdir one]"))
        .unwrap();
    let replayed = rig.run(&["policy", "replay", "next.yaml"]).await.stdout;
    assert!(replayed.contains("would be deny: never"), "{replayed}");
    // A new rule could be about the password that was masked; the same rules say the same.
    assert!(replayed.contains(": 1 changed") && replayed.contains(" 1 cannot"), "{replayed}");
    let replayed = rig.run(&["policy", "replay", "tools.yaml"]).await.stdout;
    assert!(replayed.contains(": 0 changed") && replayed.contains(" 0 cannot"), "{replayed}");
    rig.finish();
}

#[tokio::test]
async fn without_feishu_an_approvers_key_decides_and_with_no_approver_the_fix_is_named() {
    let mut guard = Guard::new(&format!("{RULES}approvers: {{ ann: {{}} }}"), &["ann"]).await;
    guard.start().await;
    assert_eq!(hook(&guard.rig, call("1", "ls")).await, Ok(String::new()));
    let waiting = start_hook(&guard.rig, call("1", "touch asked")).await;
    let listed = async || guard.get("ann", "approvals").await.json.get(0).cloned();
    let pending = crate::rig::eventually("the approval", listed).await;
    assert_eq!(pending["arguments"]["action"], "touch asked");
    guard.decide("ann", &pending, "allow").await;
    assert_eq!(outcome(waiting).await, Ok(String::new()));

    guard.write_manifest(RULES);
    let refused = hook(&guard.rig, call("1", "touch asked")).await.unwrap_err();
    assert!(refused.contains("add approvers to the manifest"), "{refused}");
}

#[tokio::test]
async fn an_acp_agents_requests_pass_through_the_rules() {
    let mut rig = Rig::scripted("").await;
    rig.ask("hello", "echo: hello").await;
    rig.wait_status("Not gated. Add [gateway]").await;
    rig.terminate().await;
    rig.configure("gateway.listen = '127.0.0.1:0'");
    fs::write(rig.path("tools.yaml"), RULES).unwrap();
    rig.start().await;

    rig.ask("!run touch passed\n!run touch denied\n!run touch denied\n!say One.", "One.").await;
    assert_eq!((rig.count("(rule never). Not here."), rig.count("Approval needed")), (1, 0));
    assert!(rig.workspace().join("passed").exists() && !rig.workspace().join("denied").exists());
    rig.wait_status("Gated: the rules see the calls that the agent asks about").await;
    assert!(rig.run(&["status"]).await.stdout.contains("gated: the calls that it asks about"));

    let said = rig.feishu.say("!run touch asked\n!run rm asked\n!run touch asked\n!say Two.");
    let card = asking(&rig, "touch asked").await;
    assert_eq!(card.parent.as_ref(), Some(&said));
    rig.titled(&said, "Waiting for").await;
    rig.feishu.tap(&card, "Allow for this task").await;
    rig.updated(&card, "for the rest of the task").await;
    rig.feishu.wait_text("Two.").await;
    fs::remove_file(rig.workspace().join("asked")).unwrap();

    rig.feishu.say("!run touch asked");
    let card = asking(&rig, "touch asked").await;
    rig.feishu.say("/stop");
    rig.updated(&card, "Void").await;

    let call = json!({"kind": "execute", "rawInput": {"command": "ls", "dangerouslyDisableSandbox": true}});
    let params = json!({"sessionId": "$SESSION", "toolCall": call, "options": []});
    let request = json!({"jsonrpc": "2.0", "id": 900, "method": "session/request_permission", "params": params});
    rig.feishu.say(format!("!raw {request}\n!wait"));
    asking(&rig, "outside the agent's own sandbox").await;
    rig.feishu.say("/stop");
    rig.wait_cards_final().await;
    assert!(!rig.workspace().join("asked").exists());

    rig.configure("agents.scripted.mode = 'auto'");
    rig.restart().await;
    rig.wait_status("Gated only when the agent asks").await;
    rig.finish();
}

#[tokio::test]
async fn installing_keeps_the_users_settings_and_uninstalling_restores_them() {
    let mut rig = gated_rig();
    rig.add_scripted();
    let theirs = json!({"model": "m", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "mine"}]}]}});
    for (agent, file, before, after) in [
        (
            "claude",
            ".claude/settings.json",
            format!("\u{feff}{theirs}\r\n"),
            format!("{theirs:#}\n"),
        ),
        ("codex", ".codex/hooks.json", theirs.to_string(), format!("{theirs:#}\n")),
        ("dsh", ".dsh/cordis.patch.yml", "# Mine\n[]\n".into(), "# Mine\n[]\n".into()),
        (
            "dsh",
            ".dsh/cordis.patch.yml",
            "- id: a\n  b: !!js c".into(),
            "- id: a\n  b: !!js c\n".into(),
        ),
    ] {
        let file = rig.path("home").join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, before).unwrap();
        let said = rig.run(&["hook", "install", agent]).await.stdout;
        assert_eq!(said.contains("type /hooks"), agent == "codex", "{said}");
        let installed = fs::read_to_string(&file).unwrap();
        assert!(installed.contains("state/gate/sock"), "{installed}");
        rig.run(&["hook", "install", agent]).await;
        assert_eq!(fs::read_to_string(&file).unwrap(), installed);
        assert!(rig.run(&["status"]).await.stdout.contains(&format!("Hook for {agent}")));
        rig.run(&["hook", "uninstall", agent]).await;
        assert_eq!(fs::read_to_string(&file).unwrap(), after);

        fs::write(&file, "[{ broken").unwrap();
        assert_eq!(rig.run(&["hook", "install", agent]).await.code, Some(2));
        assert_eq!(fs::read_to_string(&file).unwrap(), "[{ broken");
    }
}
