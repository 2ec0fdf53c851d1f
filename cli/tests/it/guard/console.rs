//! The console, over plain HTTP and in Chromium.

use larkrein_sim::peers;
use reqwest::redirect::Policy;
use reqwest::{RequestBuilder, Response};
use serde_json::json;

use super::rig::{Guard, SECRET, client_builder};

const MANIFEST: &str = r#"
approvers: { ann: {}, bob: {} }
tools:
  - name: look
    parameters: { order: { type: string } }
    side_effect: readonly
    allowed_agents: [shop]
    http: { method: GET, url: "API/orders" }
  - name: refund
    description: Refund an <b>order</b>
    parameters: { reason: { type: string, max_length: 9000 } }
    side_effect: mutating
    allowed_agents: [shop]
    http: { method: POST, url: "API/refunds" }
  - name: wipe
    side_effect: dangerous
    enabled: true
    allowed_agents: [shop, intern]
    http: { method: POST, url: "API/wipe" }
"#;

/// A signed-in browser.
struct Tab<'a> {
    guard: &'a Guard,
    cookie: String,
}

fn post(guard: &Guard, page: &str, form: String) -> RequestBuilder {
    let request = guard.client.post(format!("{}/console/{page}", guard.url));
    request.header("content-type", "application/x-www-form-urlencoded").body(form)
}

async fn sign_in(guard: &Guard, key: &str, next: &str) -> Response {
    post(guard, "sign-in", format!("key=+{key}%0D%0A&next={next}")).send().await.unwrap()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

impl<'a> Tab<'a> {
    async fn of(guard: &'a Guard, name: &str) -> Self {
        let response = sign_in(guard, &guard.keys[name], "").await;
        let cookie = response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        Self { guard, cookie: cookie.to_owned() }
    }

    async fn get(&self, page: &str) -> Response {
        let request = self.guard.client.get(format!("{}/console/{page}", self.guard.url));
        request.header("cookie", format!("other=1; {}", self.cookie)).send().await.unwrap()
    }

    async fn read(&self, page: &str) -> String {
        self.get(page).await.text().await.unwrap()
    }

    async fn is_signed_in(&self) -> bool {
        self.get("").await.status() == 200
    }

    async fn token(&self) -> String {
        between(&self.read("").await, "name=\"token\" value=\"", "\"").to_owned()
    }

    fn post(&self, page: &str, form: String) -> RequestBuilder {
        post(self.guard, page, form).header("cookie", &self.cookie)
    }
}

fn stop_following_redirects(guard: &mut Guard) {
    let client = client_builder(rustls::RootCertStore::empty());
    guard.client = client.redirect(Policy::none()).build().unwrap();
}

async fn started() -> Guard {
    let mut guard = Guard::started(MANIFEST, &["shop", "ann", "bob"]).await;
    stop_following_redirects(&mut guard);
    guard
}

#[tokio::test]
async fn only_an_approver_signs_in_and_only_while_they_are_one() {
    let mut guard = started().await;
    let stranger = Tab { guard: &guard, cookie: String::new() };
    for page in ["", "approval?id=1", "audit", "trace?id=1", "access", "tools"] {
        let response = stranger.get(page).await;
        assert!(response.headers()["location"].to_str().unwrap().starts_with("sign-in"), "{page}");
    }
    for (key, complaint) in [(&*guard.keys["shop"], "an agent's key"), ("lrk_0a1b", "wrong")] {
        let response = sign_in(&guard, key, "").await;
        assert!(!response.headers().contains_key("set-cookie"));
        let page = response.text().await.unwrap();
        assert!(page.contains(complaint) && !page.contains(key), "{page}");
    }
    for (next, location) in
        [("audit%3Fq%3Da", "audit?q=a"), ("//a.test", "./"), ("audit?%0Aa", "./")]
    {
        assert_eq!(sign_in(&guard, &guard.keys["ann"], next).await.headers()["location"], location);
    }
    let form = format!("key={}", guard.keys["ann"]);
    let proxied = post(&guard, "sign-in", form).header("sec-fetch-site", "same-origin");
    let response = proxied.header("origin", "https://guard.test").send().await.unwrap();
    let header = |name: &str| response.headers()[name].to_str().unwrap();
    assert!(header("set-cookie").ends_with("; HttpOnly; SameSite=Lax; Secure"));
    assert!(header("content-security-policy").contains("frame-ancestors 'none'"));
    assert_eq!(header("cache-control"), "no-store");

    let (leaver, ann) = (Tab::of(&guard, "ann").await, Tab::of(&guard, "ann").await);
    let as_key = guard.post(ann.cookie.split_once('=').unwrap().1, "approvals/1", json!({}));
    assert_eq!(as_key.send().await.unwrap().status(), 401);
    leaver.post("sign-out", format!("token={}", leaver.token().await)).send().await.unwrap();
    assert!(!leaver.is_signed_in().await && ann.is_signed_in().await);

    let cookies = [ann.cookie, Tab::of(&guard, "bob").await.cookie];
    guard.restart().await;
    let [ann, bob] = cookies.map(|cookie| Tab { guard: &guard, cookie });
    assert!(ann.is_signed_in().await && bob.is_signed_in().await);
    guard.run(&["key", "revoke", "ann"]).await;
    assert!(!ann.is_signed_in().await && bob.is_signed_in().await);
    guard.write_manifest(&MANIFEST.replace("bob", "eve"));
    assert!(!bob.is_signed_in().await);
    guard.rig.finish();
}

#[tokio::test]
async fn a_decision_needs_the_sessions_token_and_our_own_origin() {
    let guard = started().await;
    guard.set_secret("shop_key", SECRET).await;
    let arguments = json!({"reason": format!("see {SECRET}")});
    let asked = guard.call("shop", "refund", arguments.clone()).await;
    let (ann, bob) = (Tab::of(&guard, "ann").await, Tab::of(&guard, "bob").await);
    assert!(ann.read("").await.contains("see [vault:"));
    let id = asked.json["approval_id"].as_str().unwrap();
    let form = |token: &str| format!("id={id}&decision=allow&token={token}");
    let token = ann.token().await;
    for refused in [
        ann.post("decide", form("")),
        ann.post("decide", form(&bob.token().await)),
        ann.post("decide", form(&token)).header("origin", "http://127.0.0.1:1"),
        ann.post("decide", form(&token)).header("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(refused.send().await.unwrap().status(), 403);
    }
    assert_eq!(ann.get(&format!("decide?{}", form(&token))).await.status(), 405);
    assert_eq!(guard.call("shop", "refund", arguments.clone()).await.status(), "pending");

    ann.post("decide", form(&token)).header("origin", &guard.url).send().await.unwrap();
    let ran = guard.call("shop", "refund", arguments).await;
    assert_eq!((ran.status(), guard.api.seen().len()), ("ok", 1));
    let timeline = ann.read(&format!("trace?id={}", ran.trace())).await;
    for step in ["Asked", "Allowed", "Started", "Succeeded", asked.trace()] {
        assert!(timeline.contains(&format!(">{step}<")), "{step}: {timeline}");
    }
    guard.rig.finish();
}

#[tokio::test]
async fn the_audit_list_pages_without_gaps_and_odd_addresses_get_a_page() {
    let guard = started().await;
    let mut traces = Vec::new();
    for _ in 0..53 {
        traces
            .insert(0, guard.call("shop", "look", json!({"order": "1"})).await.trace().to_owned());
    }
    guard.call("shop", "looking", json!({})).await;
    let ann = Tab::of(&guard, "ann").await;
    let first = ann.read("audit?q=tool:LOOK").await;
    let older = between(&first, "href=\"audit?below=", "\"").replace("&amp;", "&");
    let second = ann.read(&format!("audit?below={older}")).await;
    assert!(!second.contains("Older"));
    let both = first + &second;
    let listed = both.split("trace?id=").skip(1).map(|it| it.split_once('&').unwrap().0);
    assert_eq!(listed.collect::<Vec<_>>(), traces);
    assert!(ann.read("tools?q=look").await.contains("<strong>53</strong>"));
    assert!(ann.read("audit?until=2001-01-01").await.contains("No records found"));

    let most = u64::MAX;
    for (page, code) in [
        (format!("audit?below=0&until=9999-12-31&outcome=x&q=%FF%00&page={most}"), 200),
        (format!("access?rows={most}&columns=-1&tools=%22%3E"), 200),
        (format!("tools?period=1y&page={most}"), 200),
        (format!("?page={most}"), 200),
        (format!("trace?id={}&at={most}", "1".repeat(32)), 404),
        ("trace?id=%E4%B8%AD".to_owned(), 404),
        ("approval?id=%E4%B8%AD".to_owned(), 200),
        ("nothing".to_owned(), 404),
    ] {
        let response = ann.get(&page).await;
        assert_eq!(response.status(), code, "{page}");
        assert!(response.text().await.unwrap().starts_with("<!DOCTYPE html>"), "{page}");
    }
    guard.rig.finish();
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_session_and_the_trail_are_the_same_on_every_replica() {
    let (postgres, guard) =
        tokio::join!(larkrein_sim::Postgres::new(), Guard::new(MANIFEST, &["shop", "ann"]));
    let mut cluster = super::cluster::Cluster::start(guard, &postgres).await;
    stop_following_redirects(&mut cluster.guard);
    let urls = [0, 1].map(|nth| cluster.url(nth, "").trim_end_matches('/').to_owned());
    cluster.guard.url = urls[0].clone();
    let looked = cluster.guard.call("shop", "look", json!({"order": "1"})).await;
    let cookie = Tab::of(&cluster.guard, "ann").await.cookie;

    cluster.guard.url = urls[1].clone();
    let ann = Tab { guard: &cluster.guard, cookie: cookie.clone() };
    assert!(ann.read("audit?q=look").await.contains(looked.trace()));
    assert!(ann.read(&format!("trace?id={}", looked.trace())).await.contains(">Succeeded<"));
    assert!(ann.read("tools").await.contains("<strong>1</strong>"));
    ann.post("sign-out", format!("token={}", ann.token().await)).send().await.unwrap();

    cluster.guard.url = urls[0].clone();
    assert_eq!(Tab { guard: &cluster.guard, cookie }.get("").await.status(), 303);
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn approvers_use_it_in_chromium() {
    let guard = started().await;
    let people = tokio::process::Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/guard/console.cjs"))
        .env("NODE_PATH", peers::node_modules())
        .env("CHROMIUM", peers::chromium())
        .env("GUARD_URL", &guard.url)
        .env("KEYS", json!(guard.keys).to_string())
        .kill_on_drop(true)
        .status();
    assert!(people.await.unwrap().success());
    let reached: Vec<_> = guard.api.seen().into_iter().map(|it| it.target).collect();
    assert_eq!(reached, ["/refunds", "/wipe"]);
    guard.rig.finish();
}
