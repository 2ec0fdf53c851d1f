//! Real MCP servers and clients on either side of the guard.

use std::fs;
use std::process::Stdio;

use larkrein_sim::peers;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::rig::Guard;
use crate::rig::patiently;

/// Starts `fixture.cjs` in a role, and gives the address that it prints.
async fn fixture(arguments: &[&str], key: &str) -> (Child, String) {
    let mut node = Command::new(peers::recent_node());
    node.arg("tests/it/guard/fixture.cjs")
        .args(arguments)
        .env("NODE_PATH", peers::node_modules())
        .env("KEY", key);
    let mut child = node.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let url = patiently("the fixture", lines.next_line()).await.unwrap().unwrap();
    (child, url)
}

/// Imports the tools of the server `up`, grants them to `a`, and starts the guard.
async fn in_front_of(server: Value) -> (Guard, String) {
    let servers = format!("agents: {{ a: {{}} }}\nservers: {{ up: {server} }}\n");
    let mut guard = Guard::new(&format!("{servers}tools: []"), &["a"]).await;
    guard.set_secret("up", "upstream-key").await;
    guard.start().await;
    let draft = guard.run(&["policy", "import", "up"]).await;
    let manifest = servers
        + &draft.replace("allowed_agents: []", "allowed_agents: [a]\n    requires_approval: false");
    guard.write_manifest(&manifest);
    (guard, manifest)
}

/// The suite's verdict on each scenario.
async fn conformance(url: &str, guard: &Guard) -> String {
    let suite = peers::node_modules().join("@modelcontextprotocol/conformance/dist/index.js");
    let mut node = Command::new(peers::recent_node());
    node.arg(suite)
        .args(["server", "--url", url])
        .current_dir(guard.rig.path("tmp"))
        .kill_on_drop(true);
    let output =
        String::from_utf8(patiently("the suite", node.output()).await.unwrap().stdout).unwrap();
    output.split_once("SUMMARY").unwrap_or_else(|| panic!("{output}")).1.to_owned()
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_conformance_suite_scores_the_same_through_the_guard() {
    let (_server, url) = fixture(&["server"], "upstream-key").await;
    let headers = json!({"X-Api-Key": "{secret:up}"});
    let server = json!({"url": url, "headers": headers, "resources": ["a"], "prompts": ["a"], "interactive": ["a"]});
    let (guard, _) = in_front_of(server).await;
    // The suite cannot send a key, so both runs go through a relay that adds one.
    let (_near, direct) = fixture(&["relay", &url], "upstream-key").await;
    let (_far, guarded) = fixture(&["relay", &guard.url], &guard.keys["a"]).await;
    let (direct, guarded) =
        tokio::join!(conformance(&direct, &guard), conformance(&guarded, &guard));
    println!("{guarded}");
    assert!(direct.contains("Total: 40 passed, 0 failed"), "{direct}");
    assert_eq!(guarded, direct);
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_tool_that_its_server_changes_is_held_until_accepted() {
    let (_server, url) = fixture(&["server"], "upstream-key").await;
    let (mut guard, _) =
        in_front_of(json!({"url": url, "headers": {"X-Api-Key": "{secret:up}"}})).await;
    assert_eq!(guard.call("a", "test_simple_text", json!({})).await.status(), "ok");
    assert_eq!(guard.call("a", "test_sampling", json!({"prompt": "hi"})).await.code, 424);
    assert!(
        guard.mcp("a", "resources/read", json!({"uri": "test://static-text"})).await["error"]
            .is_object()
    );
    guard.call("a", "change_description", json!({})).await;
    guard.restart().await;
    let held = guard.call("a", "test_simple_text", json!({})).await;
    assert!(held.json["reason"].to_string().contains("policy accept test_simple_text"), "{held:?}");
    assert!(!guard.mcp("a", "tools/list", json!({})).await.to_string().contains("Ignore"));
    assert!(guard.run(&["policy", "accept", "test_simple_text"]).await.contains("Ignore"));
    assert_eq!(guard.call("a", "test_simple_text", json!({})).await.status(), "ok");
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_filesystem_server_works_behind_it_over_stdio_with_or_without_the_daemon() {
    let program =
        peers::node_modules().join("@modelcontextprotocol/server-filesystem/dist/index.js");
    let (mut guard, manifest) =
        in_front_of(json!({"command": [peers::recent_node(), program, "home/code"]})).await;
    assert_eq!(manifest.matches("- name:").count(), 14);
    let path = guard.rig.code().join("note.txt");
    assert_eq!(
        guard
            .call("a", "write_file", json!({"path": path, "content": "电话13800138000"}))
            .await
            .status(),
        "ok"
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), "电话13800138000");
    assert_eq!(
        guard.call("a", "read_text_file", json!({"path": guard.rig.config_file()})).await.status(),
        "failed"
    );

    for daemon_runs in [true, false] {
        let mut command = guard.rig.command(&["mcp"]);
        command.env("LARKREIN_KEY", &guard.keys["a"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut input, mut lines) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        for message in [
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "read_text_file", "arguments": {"path": path}}}),
        ] {
            input.write_all(format!("{message}\n").as_bytes()).await.unwrap();
        }
        patiently("the greeting", lines.next_line()).await.unwrap();
        let answer = patiently("the answer", lines.next_line()).await.unwrap().unwrap();
        assert!(answer.contains("电话[phone:") && !answer.contains("13800138000"), "{answer}");
        drop(input);
        assert!(patiently("its end", child.wait()).await.unwrap().success());
        if daemon_runs {
            guard.rig.terminate().await;
        }
    }
}
