//! Three replicas keep every promise of one, while they and their database come and go.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use larkrein_sim::Postgres;
use larkrein_sim::feishu::Tap;
use reqwest::RequestBuilder;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::cluster::{Cluster, REPLICAS};
use super::rig::{Guard, Reply};
use crate::rig::eventually;

const MANIFEST: &str = r#"
approvers: { ann: { open_id: ou_ann } }
tools:
  - name: charge
    parameters: { id: { type: integer } }
    side_effect: mutating
    requires_approval: false
    allowed_agents: [shop]
    timeout_ms: 120000
    http: { method: POST, url: API/charge }
  - name: refund
    parameters: { id: { type: integer } }
    side_effect: mutating
    allowed_agents: [shop]
    timeout_ms: 120000
    http: { method: POST, url: API/refund }
  - name: notify
    parameters: { id: { type: integer } }
    side_effect: mutating
    requires_approval: false
    rate_limit: 40/hour
    allowed_agents: [shop]
    timeout_ms: 120000
    http: { method: POST, url: API/notify }
  - name: ship
    side_effect: mutating
    requires_approval: false
    allowed_agents: [shop]
    timeout_ms: 5000
    http: { method: POST, url: API/hang }
"#;
const NOTIFY_LIMIT: usize = 40;
const CALLERS: u64 = 9;
const ROUNDS: u64 = 6;

/// `None` if the replica is dead, or holds the call for one that is.
async fn try_to(request: RequestBuilder) -> Option<(u16, Value)> {
    let response = request.timeout(Duration::from_secs(2)).send().await.ok()?;
    Some((response.status().as_u16(), response.json().await.ok()?))
}

/// Callers who repeat each other's calls on any replica, and an approver who allows everything.
struct Load<'a> {
    cluster: &'a Cluster,
    round: Cell<u64>,
    charges: Cell<u64>,
    /// The results that callers got for each keyed or approved call.
    results: RefCell<BTreeMap<(&'static str, u64), BTreeSet<String>>>,
    limited: Cell<usize>,
}

impl Load<'_> {
    async fn call(&self, mut random: fastrand::Rng) {
        loop {
            let (tool, id) = match random.u8(..10) {
                0 => ("refund", self.round.get()),
                1..4 => ("notify", random.u32(..).into()),
                _ => ("charge", self.charges.replace(self.charges.get() + 1) / 4),
            };
            let (nth, path) = (random.usize(..REPLICAS), format!("tools/{tool}"));
            let mut request = self.cluster.post(nth, "shop", &path, json!({"id": id}));
            if tool == "charge" {
                request = request.header("idempotency-key", id);
            }
            match try_to(request).await {
                Some((200, result)) => {
                    let mut results = self.results.borrow_mut();
                    results.entry((tool, id)).or_default().insert(result.to_string());
                }
                Some((_, refusal)) if tool == "notify" && refusal["status"] == "limited" => {
                    self.limited.set(self.limited.get() + 1)
                }
                _ => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    async fn approve(&self, mut random: fastrand::Rng) {
        loop {
            let listed = try_to(self.cluster.get(random.usize(..REPLICAS), "ann", "approvals"));
            let listed = listed.await.unwrap_or_default().1;
            for approval in listed.as_array().into_iter().flatten() {
                let path = format!("approvals/{}", approval["approval_id"].as_str().unwrap());
                let allow =
                    |nth| self.cluster.post(nth, "ann", &path, json!({"decision": "allow"}));
                join_all((0..REPLICAS).map(allow).map(try_to)).await;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Each fault strikes while calls are flowing.
    async fn disturb(&self, postgres: &mut Postgres, mut random: fastrand::Rng) {
        for round in 0..ROUNDS {
            self.round.set(round);
            let goal = self.results.borrow().len() + random.usize(20..40);
            let progress = async || (self.results.borrow().len() >= goal).then_some(());
            eventually("more calls to succeed", progress).await;
            let victim = random.usize(..REPLICAS);
            self.cluster.end(victim, Signal::KILL).await;
            if round % 3 != 1 {
                self.cluster.revive(victim).await;
                continue;
            }
            postgres.crash();
            self.cluster.revive(victim).await;
            for nth in 0..REPLICAS {
                self.cluster.wait_health(nth, 503).await;
                let refused = self.cluster.post(nth, "shop", "tools/notify", json!({"id": 0}));
                assert_eq!(Reply::to(refused).await.status(), "unavailable");
            }
            postgres.start(&[]).await;
            for nth in 0..REPLICAS {
                self.cluster.wait_health(nth, 200).await;
            }
        }
        let limited = async || (self.limited.get() > 0).then_some(());
        eventually("the limit to be reached", limited).await;
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn nothing_runs_twice_or_past_a_limit_while_replicas_and_the_database_are_killed() {
    let seed = std::env::var("LARKREIN_SEED").map_or(8, |seed| seed.parse().unwrap());
    let (mut postgres, mut guard) =
        tokio::join!(Postgres::new(), Guard::new(MANIFEST, &["shop", "ann"]));
    guard.rig.configure("gateway.approval_hold = '2m'");
    let cluster = Cluster::start(guard, &postgres).await;
    let guard = &cluster.guard;

    // A call waits on one replica, is listed by a second and is allowed on the third.
    let waiting = Reply::to(cluster.post(0, "shop", "tools/refund", json!({"id": 100})));
    let allow = async {
        let listed =
            async || Reply::to(cluster.get(1, "ann", "approvals")).await.json.get(0).cloned();
        let approval = eventually("an approval", listed).await;
        let path = format!("approvals/{}", approval["approval_id"].as_str().unwrap());
        Reply::to(cluster.post(2, "ann", &path, json!({"decision": "allow"}))).await
    };
    assert_eq!(tokio::join!(waiting, allow).0.status(), "ok");

    let ship =
        |nth| cluster.post(nth, "shop", "tools/ship", json!({})).header("idempotency-key", 1);
    let _dies_with_its_replica = tokio::spawn(ship(0).send());
    eventually("it to run", async || (guard.api.seen().len() == 2).then_some(())).await;
    cluster.end(0, Signal::KILL).await;
    cluster.revive(0).await;

    let load = Load {
        cluster: &cluster,
        round: 0.into(),
        charges: 0.into(),
        results: RefCell::default(),
        limited: 0.into(),
    };
    let mut random = fastrand::Rng::with_seed(seed);
    let callers = join_all((0..CALLERS).map(|_| load.call(random.fork())).collect::<Vec<_>>());
    tokio::select! {
        _ = callers => {}
        () = load.approve(random.fork()) => {}
        () = load.disturb(&mut postgres, random.fork()) => {}
    }
    assert_eq!(Reply::to(ship(1)).await.status(), "outcome_unknown");
    for nth in 0..REPLICAS {
        assert!(cluster.end(nth, Signal::TERM).await);
    }

    let (seen, mut runs) = (guard.api.seen(), BTreeMap::<_, usize>::new());
    for request in &seen {
        *runs.entry((&*request.target, &*request.body)).or_default() += 1;
    }
    let twice: Vec<_> = runs.iter().filter(|(_, runs)| **runs > 1).collect();
    assert!(twice.is_empty(), "seed {seed}: {twice:?}");
    assert!(load.results.borrow().values().all(|results| results.len() == 1));
    let count = |target| seen.iter().filter(|it| it.target == target).count();
    assert!(count("/notify") <= NOTIFY_LIMIT, "seed {seed}: {}", count("/notify"));
    assert!(count("/refund") > 1 && count("/charge") > 50);

    let trail = guard.json(&["audit", "list", "-n", "1000000"]).await;
    let trail = trail.as_array().unwrap();
    assert_eq!(guard.json(&["audit", "verify"]).await["records"], trail.len());
    let ends = trail.iter().filter(|it| it["event"] == "finished").map(|it| it["call"].as_str());
    assert_eq!(ends.clone().collect::<BTreeSet<_>>().len(), ends.count());
    let intents = trail.iter().filter(|it| it["event"] == "intent");
    let intents: BTreeMap<_, _> = intents.map(|it| (it["call"].as_str().unwrap(), it)).collect();
    for request in &seen {
        let call = request.headers["traceparent"].to_str().unwrap().split('-').nth(2).unwrap();
        assert_eq!(intents[call]["approvers"] == json!(["ann"]), request.target == "/refund");
    }
    eprintln!("{} writes ran; the trail has {} records", seen.len(), trail.len());
}

/// The replica whose log says last that it leads.
async fn leader(cluster: &Cluster, not: Option<usize>) -> usize {
    let leads = |nth: &usize| {
        let log = cluster.log(*nth);
        Some(*nth) != not
            && log.rsplit_once("this replica ").is_some_and(|it| it.1.starts_with("leads"))
    };
    eventually("a leader", async || (0..REPLICAS).find(leads)).await
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn one_replica_holds_feishu_and_a_card_outlives_it() {
    let (mut postgres, mut guard) = tokio::join!(Postgres::new(), Guard::new(MANIFEST, &["shop"]));
    guard.use_feishu();
    let cluster = Cluster::start(guard, &postgres).await;
    let (rig, first) = (&cluster.guard.rig, leader(&cluster, None).await);
    let refund = |nth, id| Reply::to(cluster.post(nth, "shop", "tools/refund", json!({"id": id})));
    let ask = async |nth, id: u32| {
        assert_eq!(refund(nth, id).await.status(), "pending");
        let shown = format!("\"id\": {id}");
        let card = rig.feishu.wait_message(|it| it.text().contains(&shown)).await;
        rig.feishu.wait_connected().await;
        card
    };
    let card = ask((first + 1) % REPLICAS, 4711).await;
    assert_eq!(rig.feishu.connections_made(), 1);

    cluster.end(first, Signal::KILL).await;
    rig.feishu.wait_connection(2).await;
    cluster.revive(first).await;
    rig.feishu.tap(&card, Tap::button("Allow").by("ou_ann")).await;
    rig.updated(&card, "Allowed").await;
    assert_eq!(refund(first, 4711).await.status(), "ok");

    let card = ask(first, 4712).await;
    postgres.crash();
    rig.feishu.wait_disconnected().await;
    postgres.start(&[]).await;
    rig.feishu.wait_connection(3).await;

    // A leader that freezes loses the lead, and lets go when it wakes.
    let frozen = leader(&cluster, None).await;
    cluster.signal(frozen, Signal::STOP);
    rig.feishu.wait_connection(4).await;
    cluster.signal(frozen, Signal::CONT);
    eventually("one connection", async || (rig.feishu.connections() == 1).then_some(())).await;

    assert!(cluster.end(leader(&cluster, Some(frozen)).await, Signal::TERM).await);
    rig.feishu.wait_connection(5).await;
    rig.feishu.tap(&card, Tap::button("Reject").by("ou_ann")).await;
    rig.updated(&card, "Rejected").await;
    assert_eq!(refund(frozen, 4712).await.status(), "denied");

    let trail = cluster.guard.json(&["audit", "list"]).await;
    let decisions = trail.as_array().unwrap().iter().filter_map(|it| it["event"].as_str());
    let decisions: Vec<_> = decisions.filter(|it| ["allowed", "denied"].contains(it)).collect();
    assert_eq!(decisions, ["allowed", "denied"]);
    assert_eq!((rig.feishu.sent().len(), cluster.guard.api.seen().len()), (2, 1));
    rig.finish();
}
