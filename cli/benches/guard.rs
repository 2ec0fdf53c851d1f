//! What the guard costs: calls through the release binary to an API that answers at once, on sled
//! and on PostgreSQL. It checks each reply and the audit trail, and prints a table. It needs the
//! peers (`cargo xtask peers`), and Linux, since it reads `/proc`.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, or fails")]

mod usage;

use std::cell::Cell;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use larkrein_sim::Postgres;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

const EACH_CASE: Duration = Duration::from_secs(2);
const CALLERS: [usize; 2] = [1, 64];
const MANIFEST: &str = r#"
tools:
  - name: read
    parameters: { id: { type: integer } }
    side_effect: readonly
    allowed_agents: [bench]
    timeout_ms: 60000
    http: { method: POST, url: API }
  - name: write
    parameters: { id: { type: integer } }
    side_effect: mutating
    requires_approval: false
    allowed_agents: [bench]
    timeout_ms: 60000
    http: { method: POST, url: API }
"#;
/// Its name, its tool, and whether it has an idempotency key.
const KINDS: [(&str, &str, bool); 3] =
    [("Read", "read", false), ("Write", "write", false), ("Keyed write", "write", true)];

struct Deployment<'a> {
    daemons: Vec<Child>,
    urls: Vec<String>,
    database: Option<(&'a Postgres, String)>,
    home: TempDir,
}

impl Drop for Deployment<'_> {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_in(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

impl<'a> Deployment<'a> {
    async fn start(api: &str, postgres: Option<&'a Postgres>, replicas: usize) -> Self {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut config = "state_dir = 'state'\n[gateway]\nlisten = '127.0.0.1:0'\n".to_owned();
        let database = postgres.map(|postgres| (postgres, format!("bench{replicas}")));
        if let Some((postgres, name)) = &database {
            postgres.query("postgres", &format!("CREATE DATABASE {name}")).await;
            config += "database_url_env = 'DATABASE_URL'";
        }
        fs::write(home.path().join("larkrein.toml"), config).unwrap();
        fs::write(home.path().join("tools.yaml"), MANIFEST.replace("API", api)).unwrap();
        let mut this = Self { daemons: Vec::new(), urls: Vec::new(), database, home };
        for nth in 0..replicas {
            let log = this.home.path().join(format!("{nth}.log"));
            let daemon = this.command("run").stderr(File::create(&log).unwrap()).spawn();
            this.daemons.push(daemon.unwrap());
            while this.urls.len() == nth {
                tokio::time::sleep(Duration::from_millis(20)).await;
                let log = fs::read_to_string(&log).unwrap();
                assert!(this.daemons[nth].try_wait().unwrap().is_none(), "{log}");
                let line = log.split_once("listens on ").and_then(|it| it.1.split_once('\n'));
                this.urls.extend(line.map(|(url, _)| url.to_owned()));
            }
        }
        this
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_larkrein"));
        command.args(["--config", "larkrein.toml"]).args(words.split(' '));
        command.envs(self.database.iter().map(|(server, name)| ("DATABASE_URL", server.url(name))));
        command.current_dir(self.home.path());
        command
    }

    fn run(&self, words: &str) -> String {
        let ran = self.command(words).output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap().trim().to_owned()
    }

    fn cpu(&self) -> Duration {
        self.daemons.iter().map(usage::cpu).sum()
    }

    /// With indexes, and without PostgreSQL's write-ahead log.
    async fn stored_bytes(&self) -> f64 {
        let Some((postgres, name)) = &self.database else {
            return bytes_in(&self.home.path().join("state")) as f64;
        };
        postgres.query(name, "SELECT pg_database_size(current_database())").await.parse().unwrap()
    }

    async fn measure(self, name: &str, client: &Client) {
        let (key, ids) = (self.run("key new bench"), Cell::new(0));
        let idle = usage::memory(&self.daemons[0], "VmRSS");
        println!("| {name} | Idle | | | | | | {idle} | |");
        let mut records = 1;
        for (kind, tool, is_keyed) in KINDS {
            for callers in CALLERS {
                let (cpu, bytes) = (self.cpu(), self.stored_bytes().await);
                let (calls, times) = drive(callers, &ids, |id| {
                    let url = format!("{}/tools/{tool}", self.urls[id % self.urls.len()]);
                    let request = client.post(url).bearer_auth(&key);
                    if is_keyed { request.header("idempotency-key", id) } else { request }
                })
                .await;
                let cpu = (self.cpu() - cpu).as_secs_f64() * 1e3 / calls as f64;
                let bytes = (self.stored_bytes().await - bytes) / calls as f64;
                let memory = usage::memory(&self.daemons[0], "VmRSS");
                println!("| {name} | {kind} | {times} | {cpu:.2} ms | {memory} | {bytes:.0} |");
                records += if tool == "read" { calls } else { 2 * calls };
            }
        }
        let verified: Value = serde_json::from_str(&self.run("audit verify --json")).unwrap();
        assert_eq!(verified["records"], records);
    }
}

/// How many calls were made, and the table's cells from the callers to the rate.
async fn drive(
    callers: usize,
    ids: &Cell<usize>,
    request: impl Fn(usize) -> RequestBuilder,
) -> (usize, String) {
    let started = Instant::now();
    let caller = async || {
        let mut times = Vec::new();
        while started.elapsed() < EACH_CASE {
            let (id, sent) = (ids.replace(ids.get() + 1), Instant::now());
            let reply = request(id).json(&json!({"id": id})).send().await.unwrap();
            let reply: Value = reply.json().await.unwrap();
            assert_eq!(reply["id"], id, "{reply}");
            times.push(sent.elapsed().as_secs_f64() * 1e3);
        }
        times
    };
    let mut times = join_all((0..callers).map(|_| caller())).await.concat();
    let (calls, seconds) = (times.len(), started.elapsed().as_secs_f64());
    times.sort_by(f64::total_cmp);
    let (median, slow, rate) = (times[calls / 2], times[calls * 99 / 100], calls as f64 / seconds);
    (calls, format!("{callers} | {median:.2} ms | {slow:.2} ms | {rate:.0}"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api = format!("http://{}/orders", listener.local_addr().unwrap());
    let order = async |axum::Json(asked): axum::Json<Value>| {
        axum::Json(json!({"id": asked["id"], "state": "shipped", "phone": "13800138000"}))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(order)).into_future());
    #[expect(deprecated, reason = "the product uses ring too")]
    rustls::crypto::ring::default_provider().install_default().unwrap();
    let client = Client::builder().no_proxy().build().unwrap();

    println!(
        "| Ledger | Call | Callers | Median | 99% | Calls a second | CPU a call | Memory a replica | Bytes stored a call |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for callers in CALLERS {
        let (_, times) = drive(callers, &Cell::new(0), |_| client.post(&api)).await;
        println!("| No guard | Direct | {times} | | | |");
    }
    Deployment::start(&api, None, 1).await.measure("sled", &client).await;
    let mut postgres = Postgres::new().await;
    postgres.crash();
    postgres.start(&["fsync=on"]).await;
    for (name, replicas) in [("PostgreSQL, 1 replica", 1), ("PostgreSQL, 3 replicas", 3)] {
        Deployment::start(&api, Some(&postgres), replicas).await.measure(name, &client).await;
    }
}
