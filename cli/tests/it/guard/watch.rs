//! Alerts, `/metrics` and OTLP.

use std::fs;
use std::process::Stdio;

use larkrein_sim::{Postgres, peers};
use serde_json::{Value, json};

use super::cluster::use_database;
use super::rig::{Guard, Reply};
use crate::rig::eventually;

const MANIFEST: &str = r#"
agents: { shop: {}, prometheus: { metrics: true } }
tools:
  - { name: look, side_effect: readonly, allowed_agents: [shop], daily_cap: 1,
      parameters: { note: { type: string } }, http: { method: GET, url: "API/look" } }
  - { name: list, side_effect: readonly, allowed_agents: [shop], http: { method: GET, url: "API/big" } }
  - { name: broken, side_effect: mutating, requires_approval: false, allowed_agents: [shop],
      http: { method: POST, url: "API/status/500" } }
"#;

impl Guard {
    fn posted_to(&self, target: &str) -> Vec<Value> {
        let posts = self.api.seen().into_iter().filter(|seen| seen.target == target);
        posts.map(|seen| serde_json::from_str(&seen.body).unwrap()).collect()
    }

    async fn wait_alerts(&self, kinds: &[&str]) {
        eventually("the alerts", async || {
            let posts = self.posted_to("/hook/4711");
            let alerts = posts.iter().flat_map(|post| post["alerts"].as_array().unwrap());
            let mut seen: Vec<_> = alerts.map(|alert| alert["kind"].as_str().unwrap()).collect();
            seen.sort_unstable();
            (seen == kinds).then_some(())
        })
        .await;
    }

    /// Has a real Prometheus scrape the guard, and answer this query.
    async fn ask_prometheus(&self, query: &str) -> f64 {
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let targets = [self.url.trim_start_matches("http://")];
        let job = json!({"job_name": "guard", "scrape_interval": "1s", "static_configs": [{"targets": targets}]});
        let config = json!({"scrape_configs": [job]}).to_string();
        fs::write(self.rig.path("prometheus.yml"), config).unwrap();
        let mut command = tokio::process::Command::new(peers::prometheus());
        command.arg(format!("--web.listen-address={address}")).current_dir(self.rig.path(""));
        let _server = command.stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        eventually("a scrape", async || {
            let ask = self.client.get(format!("http://{address}/api/v1/query"));
            let answer: Value =
                ask.query(&[("query", query)]).send().await.ok()?.json().await.ok()?;
            answer["data"]["result"][0]["value"][1].as_str()?.parse().ok()
        })
        .await
    }

    async fn scrape(&self, headers: &[(&str, &str)]) -> (u16, String) {
        let request = self.client.get(format!("{}/metrics", self.url));
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }
}

#[tokio::test]
async fn each_kind_of_trouble_is_told_once_to_the_chat_and_the_webhook() {
    let mut guard = Guard::new(MANIFEST, &["shop"]).await;
    guard.use_feishu();
    guard.rig.configure(&format!(
        "[gateway.alerts]\nchat = ' ou_oncall '\nwebhook = '{}/hook/4711'\ngather = '200ms'\nevery = '200ms'",
        guard.api.url
    ));
    guard.start().await;
    guard.call("shop", "list", json!({})).await;
    for _ in 0..12 {
        guard.call("shop", "look", json!({"note": "private"})).await;
        guard.call("shop", "broken", json!({})).await;
    }
    let mut kinds = vec!["daily_cap", "failures", "masking", "open_breaker", "refusals"];
    guard.wait_alerts(&kinds).await;
    guard.rig.feishu.wait_message(|it| it.text().contains("look: ")).await;

    guard.rig.terminate().await;
    let trail = fs::read_dir(guard.rig.state_dir().join("guard/trail")).unwrap();
    let trail = trail
        .map(|it| it.unwrap().path())
        .filter(|it| it.extension().is_some_and(|it| it == "jsonl"));
    let file = trail.min().unwrap();
    fs::write(&file, fs::read_to_string(&file).unwrap().replacen("\"list\"", "\"lisp\"", 1))
        .unwrap();
    guard.start().await;
    kinds.insert(0, "broken_audit");
    guard.wait_alerts(&kinds).await;
    guard.rig.feishu.wait_message(|it| it.text().contains("edited or forged")).await;
    assert_eq!(guard.rig.count("shop has reached its daily cap of look"), 1);
    let told = format!("{}{}", guard.rig.feishu.transcript(), guard.rig.log());
    assert!(!told.contains("private") && !told.contains("hook/4711"));
    guard.rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn calls_show_in_prometheus_and_as_spans_under_their_callers() {
    let mut guard = Guard::new(MANIFEST, &["shop", "prometheus"]).await;
    let otlp = format!("endpoint = '{}'\nheaders = {{ X-Team = 'ops' }}", guard.api.url);
    guard.rig.configure(&format!("[gateway.otlp]\n{otlp}"));
    guard.start().await;
    let (trace, parent) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");
    let call = guard.post("shop", "tools/look", json!({"note": "private"}));
    Reply::to(call.header("traceparent", format!("00-{trace}-{parent}-01"))).await;
    guard.call("shop", "made%22up", json!({})).await;
    guard.call("no one", "look", json!({})).await;
    for _ in 0..5 {
        guard.call("shop", "broken", json!({})).await;
    }

    let (_, metrics) = guard.scrape(&[]).await;
    for line in [
        r#"larkrein_calls_total{tool="look",outcome="succeeded"} 1"#,
        r#"larkrein_calls_total{tool="(other)",outcome="refused"} 1"#,
        r#"larkrein_upstream_seconds_bucket{tool="broken",le="+Inf"} 5"#,
        r#"larkrein_breaker_open{tool="broken"} 1"#,
        "larkrein_unauthorized_total 1",
        "larkrein_ledger_up 1",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} in {metrics}");
    }
    let median = r#"histogram_quantile(0.5, larkrein_upstream_seconds_bucket{tool="broken"})"#;
    assert!(guard.ask_prometheus(median).await > 0.0);
    let proxied = ("x-forwarded-for", "192.0.2.1");
    for (headers, code) in [
        (&[proxied][..], 401),
        (&[("host", "gateway.example")], 401),
        (&[proxied, ("x-api-key", &guard.keys["shop"])], 409),
        (&[proxied, ("x-api-key", &guard.keys["prometheus"])], 200),
    ] {
        assert_eq!(guard.scrape(headers).await.0, code, "{headers:?}");
    }

    guard.call("shop", "list", json!({})).await;
    guard.rig.terminate().await;
    let posts = guard.posted_to("/v1/traces");
    let spans = posts.iter().map(|post| &post["resourceSpans"][0]["scopeSpans"][0]["spans"]);
    let spans: Vec<_> = spans.flat_map(|spans| spans.as_array().unwrap()).collect();
    let (first, seen) = (spans[0], guard.api.seen());
    assert_eq!([&first["traceId"], &first["parentSpanId"]], [trace, parent]);
    let upstream = format!("00-{trace}-{}-01", first["spanId"].as_str().unwrap());
    assert_eq!(seen[0].headers["traceparent"], upstream);
    assert_eq!(spans.last().unwrap()["name"], "execute_tool list");
    assert_eq!(seen.last().unwrap().headers["x-team"], "ops");
    assert!(!json!(posts).to_string().contains("private"));
    guard.rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn while_the_database_is_away_that_is_told_and_a_scraper_goes_on() {
    let (mut postgres, mut guard) =
        tokio::join!(Postgres::new(), Guard::new(MANIFEST, &["shop", "prometheus"]));
    use_database(&mut guard, &postgres, "postgres");
    let webhook = format!("{}/hook/4711", guard.api.url);
    guard.rig.configure(&format!("[gateway.alerts]\nwebhook = '{webhook}'\ngather = '200ms'"));
    guard.run(&["migrate"]).await;
    guard.start().await;
    let newest = guard.run(&["key", "new", "prometheus"]).await;
    let (newest, revoked, shop) = (newest.trim(), &guard.keys["prometheus"], &guard.keys["shop"]);
    let scrape =
        async |key: &str| guard.scrape(&[("x-forwarded-for", "::1"), ("x-api-key", key)]).await;
    assert_eq!([scrape(newest).await.0, scrape(revoked).await.0], [200, 200]);
    guard.run(&["key", "revoke", "prometheus", "--keep-newest"]).await;
    assert_eq!([scrape(revoked).await.0, scrape(shop).await.0], [401, 409]);

    postgres.crash();
    let is_down =
        async || scrape(newest).await.1.contains("\nlarkrein_ledger_up 0\n").then_some(());
    eventually("the metrics to say so", is_down).await;
    for key in [revoked, shop, "lrk_wrong"] {
        assert_eq!(scrape(key).await.0, 424);
    }
    guard.wait_alerts(&["ledger_down"]).await;
}
