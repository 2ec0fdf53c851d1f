//! Who gets in, what reaches the upstream, and what comes back.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::rig::{Api, Guard, Reply, SECRET, client};
use crate::rig::patiently;

const MANIFEST: &str = r#"
agents: { shop: {}, strict: { mcp_errors: true } }
tools:
  - name: find
    parameters: { id: { type: string }, q: { type: string, required: false } }
    side_effect: readonly
    allowed_agents: [shop]
    http: { method: GET, url: "API/orders/{id}", headers: { Authorization: "Bearer {secret:key}" } }
  - { name: ping, side_effect: readonly, allowed_agents: ["*"], http: { method: GET, url: API/ping } }
"#;

#[tokio::test]
async fn secrets_go_to_the_upstream_alone_and_rotate_without_a_restart() {
    let mut guard = Guard::started(MANIFEST, &["shop"]).await;
    let find = json!({"id": "a/b?c#d", "q": "x&admin=1"});
    assert!(
        guard.call("shop", "find", find.clone()).await.json["reason"]
            .to_string()
            .contains("secret set key")
    );
    guard.set_secret("key", SECRET).await;
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let request = guard.post("shop", "tools/find", find.clone()).header("cookie", "a=b");
    let reply =
        Reply::to(request.header("traceparent", format!("00-{trace}-b7ad6b7169203331-01"))).await;
    assert_eq!((reply.code, reply.trace()), (200, trace));
    assert!(reply.json["saw"].as_str().unwrap().starts_with("Bearer [vault:"), "{reply:?}");
    let seen = &guard.api.seen()[0];
    assert_eq!(seen.target, "/orders/a%2Fb%3Fc%23d?q=x%26admin%3D1");
    assert_eq!(seen.headers["authorization"], format!("Bearer {SECRET}"));
    assert!(seen.headers["traceparent"].to_str().unwrap().contains(trace));
    assert!(!seen.headers.contains_key("cookie") && !seen.headers.contains_key("x-api-key"));
    assert_eq!(guard.call("shop", "find", json!({"id": ".."})).await.status(), "invalid");

    guard.set_secret("key", "the-next-one").await;
    guard.call("shop", "find", find).await;
    assert_eq!(guard.api.seen()[1].headers["authorization"], "Bearer the-next-one");
    assert!(guard.rig.terminate().await.success());
    assert_eq!(guard.run(&["secret", "list"]).await, "key\n");
    for hidden in [SECRET, "the-next-one", &guard.keys["shop"]] {
        let mut grep = tokio::process::Command::new("grep");
        let found = grep.args(["-rqF", hidden]).arg(guard.rig.path("")).status().await.unwrap();
        assert_eq!(found.code(), Some(1), "{hidden} is on the disk");
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_on_the_same_host() {
    let elsewhere = Api::start().await;
    let tool = |name, to| {
        format!(
            "  - {{ name: {name}, side_effect: readonly, allowed_agents: [shop], http: {{ method: GET, url: 'API/redirect?to={to}' }} }}\n"
        )
    };
    let guard = Guard::started(
        &format!("tools:\n{}{}", tool("near", "/there"), tool("far", &elsewhere.url)),
        &["shop"],
    )
    .await;
    assert_eq!(guard.call("shop", "near", json!({})).await.json["target"], "/there");
    assert_eq!(guard.call("shop", "far", json!({})).await.status(), "unavailable");
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_token_has_only_its_tools_and_ends_with_its_key() {
    let guard = Guard::started(MANIFEST, &["shop", "strict"]).await;
    let trade = async |who: &str, tool| {
        Reply::to(guard.post(who, "tokens", json!({"tools": [tool]}))).await
    };
    assert_eq!(trade("strict", "find").await.status(), "denied");
    let issued = trade("shop", "ping").await.json;
    let token = issued["token"].as_str().unwrap();
    assert_eq!(guard.call(token, "ping", json!({})).await.status(), "ok");
    assert_eq!(guard.call(token, "find", json!({"id": "1"})).await.status(), "denied");
    assert_eq!(trade(token, "ping").await.status(), "denied");
    let newer = guard.run(&["key", "new", "shop"]).await;
    guard.run(&["key", "revoke", "shop", "--keep-newest"]).await;
    for (who, code) in
        [(token, 401), ("shop", 401), ("", 401), (newer.trim(), 200), ("strict", 200)]
    {
        assert_eq!(guard.call(who, "ping", json!({})).await.code, code);
    }
}

#[tokio::test]
async fn the_manifest_reloads_and_a_bad_one_changes_nothing() {
    let guard = Guard::started(MANIFEST, &["shop"]).await;
    guard.write_manifest(&MANIFEST.replace("side_effect: readonly\n", "side_efect: readonly\n"));
    assert_eq!(guard.call("shop", "ping", json!({})).await.status(), "ok");
    guard.rig.wait_log("tools.yaml, line 6").await;
    assert_eq!(guard.rig.run(&["policy", "check"]).await.code, Some(2));
    let nested = format!("[shop], when: '{}false{}'", "(".repeat(15), ")".repeat(15));
    guard.write_manifest(&MANIFEST.replace(r#"["*"]"#, &nested));
    assert_eq!(guard.call("shop", "ping", json!({})).await.status(), "denied");
    assert_eq!(guard.json(&["policy", "explain", "shop", "ping"]).await["verdict"], "deny");
    assert_eq!(guard.json(&["status"]).await["guard"], guard.url);
}

#[tokio::test]
async fn mcp_is_stateless_and_a_refusal_is_unmistakable() {
    let guard = Guard::started(MANIFEST, &["shop", "strict"]).await;
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "Dify", "version": "1"}});
    assert_eq!(
        guard.mcp("shop", "initialize", hello).await["result"]["protocolVersion"],
        "2025-06-18"
    );
    let listed = guard.mcp("strict", "tools/list", json!({})).await;
    assert_eq!(listed["result"]["tools"].as_array().unwrap().len(), 1);
    let result = guard.mcp("shop", "tools/call", json!({"name": "ping"})).await;
    assert!(result["result"]["content"][0]["text"].as_str().unwrap().contains("/ping"));
    let refused = &guard.mcp("shop", "tools/call", json!({"name": "find"})).await["result"];
    assert!(
        refused["isError"] == true
            && refused["content"][0]["text"].as_str().unwrap().starts_with("NO RESULT")
    );
    assert_eq!(
        guard.mcp("strict", "tools/call", json!({"name": "find"})).await["error"]["data"]["status"],
        "denied"
    );
}

#[tokio::test]
async fn large_deep_and_slow_requests_are_turned_away() {
    let guard = Guard::started(MANIFEST, &["shop"]).await;
    let head = |length| {
        format!(
            "POST /tools/ping HTTP/1.1\r\nx-api-key: {}\r\ncontent-length: {length}\r\n\r\n",
            guard.keys["shop"]
        )
    };
    let answer_to = async |sent: String| {
        let mut stream = TcpStream::connect(guard.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(sent.as_bytes()).await.unwrap();
        let mut answer = String::new();
        patiently("the connection to close", stream.read_to_string(&mut answer)).await.unwrap();
        answer
    };
    let deep = Reply::to(guard.post("shop", "tools/ping", json!({})).body("[".repeat(100_000)));
    let (large, slow_body, slow_head, deep) = tokio::join!(
        answer_to(head(1 << 30)),
        answer_to(head(2)),
        answer_to("POST /tools".into()),
        deep
    );
    assert!(
        large.starts_with("HTTP/1.1 413") && slow_body.starts_with("HTTP/1.1 408"),
        "{large}{slow_body}"
    );
    assert!(!slow_head.contains("200") && deep.code == 422 && guard.api.seen().is_empty());
}

#[tokio::test]
async fn it_serves_tls() {
    let mut guard = Guard::new(MANIFEST, &["shop"]).await;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(guard.rig.path("cert.pem"), made.cert.pem()).unwrap();
    std::fs::write(guard.rig.path("key.pem"), made.signing_key.serialize_pem()).unwrap();
    guard.rig.configure("[gateway]\ntls_certificate = 'cert.pem'\ntls_key = 'key.pem'");
    let mut roots = rustls::RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    guard.client = client(roots);
    guard.start().await;
    assert!(guard.url.starts_with("https://"));
    assert_eq!(guard.get("shop", "openapi.json").await.json["servers"][0]["url"], guard.url);
    assert!(guard.json(&["policy", "maturity"]).await["level"].as_u64() >= Some(2));
}
