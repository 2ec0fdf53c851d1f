//! The proxy and the address check, against the test's own API on loopback.

use std::fs;

use serde_json::json;
use tokio::process::Command;

use super::rig::Guard;
use crate::rig::BINARY;

const MANIFEST: &str = r#"
tools:
  - &fetch
    name: fetch
    parameters: { words: { type: array, items: { type: string, pattern: ".*" } } }
    side_effect: readonly
    allowed_agents: [bot]
    timeout_ms: 100000
    run: [curl, -sS, --fail-with-body, "{words}"]
    sandbox: { network: ["*.shop.internal:PORT", "shop.example.com:PORT"] }
  - { <<: *fetch, name: vouched, sandbox: { network: ["shop.example.com:PORT", 127.0.0.1] } }
  - &http
    name: by_public_name
    side_effect: readonly
    allowed_agents: [bot]
    http: { method: GET, url: "http://shop.example.com:PORT/" }
  - { <<: *http, name: listed, http: { method: GET, url: "http://shop.example.com:PORT/", network: [127.0.0.0/8] } }
  - { <<: *http, name: internal, http: { method: GET, url: "http://api.shop.internal:PORT/" } }
  - { <<: *http, name: led_away, http: { method: GET, url: "API/redirect?to=http://shop.example.com:PORT/" } }
"#;

/// With a hosts file of its own, in which every name leads to loopback.
async fn start() -> (Guard, String) {
    let mut guard = Guard::new(&MANIFEST.replace("PORT", "1"), &["bot"]).await;
    let port = guard.api.url.rsplit(':').next().unwrap().to_owned();
    guard.write_manifest(&MANIFEST.replace("PORT", &port));
    let names = "127.0.0.1 api.shop.internal shop.example.com other.internal\n";
    fs::write(guard.rig.path("hosts"), names).unwrap();
    let script = r#"mount --bind hosts /etc/hosts; exec "$0" run --config larkrein.toml"#;
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-ec", script, BINARY]).env_clear().envs(&guard.rig.env);
    command.current_dir(guard.rig.path("")).kill_on_drop(true);
    guard.start_with(command).await;
    (guard, port)
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_sandbox_reaches_only_listed_hosts_and_each_connection_is_on_record() {
    super::sandbox::need_root();
    let (mut guard, port) = start().await;
    for (tool, words, is_reached, note) in [
        (
            "fetch",
            "-d sent API.shop.internal:PORT/a?b",
            true,
            "api.shop.internal:PORT at 127.0.0.1:PORT",
        ),
        ("fetch", "--proxytunnel api.shop.internal:PORT", true, "connected to api.shop.internal"),
        ("vouched", "shop.example.com:PORT", true, "connected to shop.example.com"),
        ("fetch", "-d sent other.internal:PORT", false, "other.internal:PORT is not listed"),
        ("fetch", "--proxytunnel 127.0.0.1:PORT", false, "127.0.0.1:PORT is not listed"),
        ("fetch", "shop.example.com:PORT", false, "add \"127.0.0.1:PORT\" to `sandbox.network`"),
    ] {
        let (words, before) = (words.replace("PORT", &port), guard.api.seen().len());
        let reply =
            guard.call("bot", tool, json!({"words": Vec::from_iter(words.split(' '))})).await;
        assert_eq!(reply.code == 200, is_reached, "{words}: {reply:?}");
        assert_eq!(guard.api.seen().len() - before, usize::from(is_reached), "{words}");
        let story = guard.json(&["audit", "show", reply.trace()]).await;
        assert_eq!([&story[0]["event"], &story[1]["event"]], ["egress", "finished"]);
        assert_eq!(story[0]["status"].as_str(), (!is_reached).then_some("denied"));
        assert!(
            story[0]["note"].as_str().unwrap().contains(&note.replace("PORT", &port)),
            "{story}"
        );
    }
    let first = &guard.api.seen()[0];
    assert_eq!((&*first.target, &*first.body), ("/a?b", "sent"));
    let around = json!({"words": ["--noproxy", "*", guard.api.url]});
    assert_eq!(guard.call("bot", "fetch", around).await.json["detail"]["exit_code"], 7);
    guard.rig.terminate().await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn an_http_tool_with_a_public_name_reaches_a_private_address_only_if_that_is_listed() {
    super::sandbox::need_root();
    let (guard, _) = start().await;
    for tool in ["listed", "internal"] {
        assert_eq!(guard.call("bot", tool, json!({})).await.status(), "ok");
    }
    let refused = guard.call("bot", "by_public_name", json!({})).await;
    let reason = refused.json["reason"].as_str().unwrap();
    assert!(reason.contains("add `network: [\"127.0.0.1\"]`"), "{reason}");
    assert_eq!(guard.call("bot", "led_away", json!({})).await.status(), "unavailable");
    assert_eq!(guard.api.seen().len(), 3);
}
