//! Replicas of the real binary on a real PostgreSQL. They share a machine and a manifest, and each
//! has a state folder of its own.

use std::fs::{self, File};
use std::sync::Mutex;

use larkrein_sim::Postgres;
use reqwest::RequestBuilder;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::process::Child;

use super::rig::{Guard, Reply};
use crate::rig::{eventually, patiently};

pub(super) const REPLICAS: usize = 3;

/// From now on the guard's commands, and its own daemon, use the database `name`.
pub(super) fn use_database(guard: &mut Guard, postgres: &Postgres, name: &str) {
    guard.rig.env.insert("LEDGER_URL".into(), postgres.url(name));
    guard.rig.configure(
        "[gateway]\ndatabase_url_env = 'LEDGER_URL'\nmaster_key_file = 'state/guard/master.key'",
    );
}

/// Dropping it kills the replicas.
pub(super) struct Cluster {
    replicas: Mutex<[(Option<Child>, String); REPLICAS]>,
    /// Runs no daemon itself.
    pub(super) guard: Guard,
}

impl Cluster {
    /// Moves the keys of `guard` into the database, and starts every replica at once.
    pub(super) async fn start(mut guard: Guard, postgres: &Postgres) -> Self {
        use_database(&mut guard, postgres, "postgres");
        guard.run(&["migrate"]).await;
        let cluster = Self { replicas: Mutex::default(), guard };
        futures_util::future::join_all((0..REPLICAS).map(|nth| cluster.revive(nth))).await;
        cluster
    }

    pub(super) async fn revive(&self, nth: usize) {
        let rig = &self.guard.rig;
        let mut config: toml::Table =
            fs::read_to_string(rig.config_file()).unwrap().parse().unwrap();
        config["state_dir"] = format!("state{nth}").into();
        let (file, log) = (rig.path(&format!("{nth}.toml")), rig.path(&format!("{nth}.log")));
        fs::write(&file, config.to_string()).unwrap();
        let mut command = rig.bare_command();
        command.args(["run", "--config"]).arg(file).stderr(File::create(log).unwrap());
        let child = command.spawn().unwrap();
        let address = async || {
            let log = self.log(nth);
            assert!(!log.contains("larkrein: "), "{log}");
            Some(log.split_once("the guard listens on ")?.1.split_once('\n')?.0.to_owned())
        };
        let url = eventually("a replica to listen", address).await;
        self.replicas.lock().unwrap()[nth] = (Some(child), url);
    }

    pub(super) fn signal(&self, nth: usize, signal: Signal) {
        let id = self.replicas.lock().unwrap()[nth].0.as_ref().unwrap().id().unwrap();
        kill_process(Pid::from_raw(id.cast_signed()).unwrap(), signal).unwrap();
    }

    /// Whether it ended with success.
    pub(super) async fn end(&self, nth: usize, signal: Signal) -> bool {
        self.signal(nth, signal);
        let mut child = self.replicas.lock().unwrap()[nth].0.take().unwrap();
        // Its port may go to a stranger.
        self.replicas.lock().unwrap()[nth].1.clear();
        let status = patiently("a replica to end", child.wait()).await.unwrap();
        let log = self.log(nth);
        assert!(!log.contains("panicked") && !log.contains(Postgres::PASSWORD), "{log}");
        status.success()
    }

    /// Of its latest run.
    pub(super) fn log(&self, nth: usize) -> String {
        fs::read_to_string(self.guard.rig.path(&format!("{nth}.log"))).unwrap_or_default()
    }

    pub(super) fn url(&self, nth: usize, path: &str) -> String {
        format!("{}/{path}", self.replicas.lock().unwrap()[nth].1)
    }

    pub(super) fn get(&self, nth: usize, who: &str, path: &str) -> RequestBuilder {
        self.guard.client.get(self.url(nth, path)).bearer_auth(&self.guard.keys[who])
    }

    pub(super) fn post(&self, nth: usize, who: &str, path: &str, body: Value) -> RequestBuilder {
        self.guard.client.post(self.url(nth, path)).bearer_auth(&self.guard.keys[who]).json(&body)
    }

    pub(super) async fn wait_health(&self, nth: usize, code: u16) {
        let health = || Reply::to(self.guard.client.get(self.url(nth, "health")));
        eventually("its health to change", async || (health().await.code == code).then_some(()))
            .await;
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        (0..REPLICAS).for_each(|nth| eprintln!("--- replica {nth}\n{}", self.log(nth)));
    }
}
