//! `larkrein doctor`: each check is shown to fail by breaking what it checks.

mod agents;
mod app;
#[cfg(feature = "gateway")]
mod guard;
mod live;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::rig::Rig;

struct Report(Vec<Value>);

impl Report {
    fn read(json: &str) -> Self {
        let report: Value = serde_json::from_str(json).unwrap();
        Self(report["findings"].as_array().unwrap().clone())
    }

    /// Asserts that a finding of `check` has this verdict, and `text` in what it found or its fix.
    #[track_caller]
    fn has(&self, verdict: &str, check: &str, text: &str) -> &Self {
        let says = |it: &Value| {
            ["found", "fix"].iter().any(|key| it[key].as_str().is_some_and(|it| it.contains(text)))
        };
        let fits = |it: &Value| it["check"] == check && it["verdict"] == verdict && says(it);
        assert!(
            self.0.iter().any(fits),
            "no {verdict} {check} with {text:?} in {:#}",
            Value::from(&*self.0)
        );
        self
    }

    fn failed(&self) -> Vec<&str> {
        let failed = self.0.iter().filter(|it| it["verdict"] == "failed");
        failed.map(|it| it["check"].as_str().unwrap()).collect()
    }

    /// Asserts that `check` failed, and nothing else.
    #[track_caller]
    fn fails(&self, check: &str, text: &str) -> &Self {
        self.has("failed", check, text);
        assert_eq!(self.failed(), [check]);
        self
    }
}

impl Rig {
    /// Not started, with the scripted agent.
    fn healthy() -> Self {
        let mut rig = Self::new();
        rig.add_scripted();
        rig
    }

    async fn doctor(&self) -> Report {
        self.doctor_with(&[]).await
    }

    /// Also asserts what holds of every run.
    async fn doctor_with(&self, flags: &[&str]) -> Report {
        let connections = self.feishu.connections_made();
        let ran = self.run(&[&["doctor", "--json"], flags].concat()).await;
        assert!(ran.stdout.starts_with('{'), "{ran:?}");
        let report = Report::read(&ran.stdout);
        assert_eq!(ran.code, Some(i32::from(!report.failed().is_empty())), "{ran:?}");
        assert!(report.0.iter().all(|it| it["verdict"] != "failed" || it["fix"].is_string()));
        assert!(self.feishu.credentials().iter().all(|it| !format!("{ran:?}").contains(it)));
        assert_eq!(self.feishu.connections_made(), connections);
        report
    }
}

pub(crate) fn write_with_mode(path: &Path, text: &str, mode: u32) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn a_sound_installation_passes_and_is_left_as_it_was() {
    let mut rig = Rig::healthy();
    let report = rig.doctor().await;
    let doubtful = report.0.iter().filter(|it| it["verdict"] != "ok" && it["check"] != "disk");
    assert_eq!(Vec::from_iter(doubtful.map(|it| &it["check"])), ["daemon"]);
    assert!(!rig.state_dir().exists() && rig.feishu.sent().is_empty());
    let text = rig.run(&["doctor"]).await;
    assert!(text.stdout.contains("Fix: Run `larkrein`") && text.stdout.contains("0 failed"));
    assert!(!text.stdout.contains('\x1b') && text.stderr.is_empty(), "{text:?}");

    rig.start().await;
    rig.ask("/help", "/stop").await;
    rig.doctor().await.has("ok", "connection", "counts 1").has("ok", "daemon", "process");
    rig.terminate().await;
    rig.doctor().await.has("ok", "store", "whole").has("ok", "allowance", "of 10000");
    rig.configure("delivery.monthly_calls = 1");
    rig.doctor().await.has("warning", "allowance", "delivery.monthly_calls");

    fs::set_permissions(rig.state_dir(), fs::Permissions::from_mode(0o755)).unwrap();
    rig.doctor().await.has("warning", "state folder", "chmod 700");
    fs::write(rig.state_dir().join("store/key"), "torn").unwrap();
    rig.doctor().await.fails("store", "damaged").has("unknown", "allowance", "store");
    rig.finish();
}

#[tokio::test]
async fn a_missing_or_wrong_configuration_is_a_finding() {
    let mut rig = Rig::healthy();
    rig.configure("state_dir = 'larkrein.toml/state'\naccess.allowed_open_ids = []");
    rig.doctor().await.has("failed", "state folder", "state_dir").has("failed", "access", "--pair");
    let calls = rig.feishu.calls().len();
    rig.configure("langauge = 'en'");
    rig.doctor().await.fails("configuration", "did you mean `language`");
    fs::remove_file(rig.config_file()).unwrap();
    rig.doctor().await.fails("configuration", "larkrein setup").has("unknown", "app", "needs");
    assert_eq!(rig.feishu.calls().len(), calls);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_full_disk_fails() {
    let rig = Rig::healthy();
    fs::create_dir(rig.state_dir()).unwrap();
    let mut small = tokio::process::Command::new("bwrap");
    small.env_clear().envs(&rig.env);
    small.args(["--dev-bind", "/", "/", "--size", "2097152", "--tmpfs"]).arg(rig.state_dir());
    small.args([crate::rig::BINARY, "doctor", "--json", "--config"]).arg(rig.config_file());
    let printed = String::from_utf8(small.output().await.unwrap().stdout).unwrap();
    Report::read(&printed).fails("disk", "2 MiB free");
}
