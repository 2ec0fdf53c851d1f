//! The checks of a guard that runs alone.

use std::fs;

use super::write_with_mode;
use crate::rig::Rig;

const SHELL: &str = "tools:
  - { name: shell, description: A, side_effect: readonly, allowed_agents: [ops], run: [/bin/true] }";

fn guard_alone(manifest: &str) -> Rig {
    let mut rig = Rig::new();
    ["feishu", "access"].into_iter().for_each(|section| rig.unconfigure(section));
    rig.env.retain(|name, _| !name.starts_with("FEISHU_"));
    rig.configure("gateway.listen = '127.0.0.1:0'");
    fs::write(rig.path("tools.yaml"), manifest).unwrap();
    rig
}

#[tokio::test]
async fn the_manifest_address_hooks_gate_and_ledger() {
    let mut rig = guard_alone("tools: [{ name: }]");
    rig.doctor().await.fails("manifest", "line 1").has("unknown", "sandbox", "manifest");
    fs::write(rig.path("tools.yaml"), "tools: []").unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    rig.configure(&format!("gateway.listen = '{}'", taken.local_addr().unwrap()));
    rig.doctor().await.fails("guard", "cannot listen").has("ok", "ledger", "none yet");
    assert!(!rig.state_dir().exists());

    rig.configure("gateway.listen = '127.0.0.1:0'");
    rig.run(&["hook", "install", "claude"]).await;
    rig.doctor().await.fails("hook claude", "can use no tool");
    rig.spawn();
    let socket = rig.state_dir().join("gate/sock");
    crate::rig::eventually("the gate", async || socket.exists().then_some(())).await;
    rig.run(&["hook", "install", "codex"]).await;
    let report = rig.doctor().await;
    report.fails("hook codex", "trust").has("ok", "hook claude", "answers");
    report.has("ok", "guard", "listening").has("ok", "ledger", "audit record");
    fs::remove_file(socket).unwrap();
    rig.doctor().await.has("failed", "gate", "Restart");

    rig.terminate().await;
    rig.doctor().await.has("ok", "ledger", "audit record");
    write_with_mode(&rig.state_dir().join("guard/master.key"), &"ab".repeat(32), 0o600);
    rig.doctor().await.has("failed", "ledger", "master key");
    fs::write(rig.path("tools.yaml"), SHELL).unwrap();
    rig.env.insert("PATH".into(), rig.path("nothing").display().to_string());
    if cfg!(target_os = "linux") {
        rig.doctor().await.has("failed", "sandbox shell", "bubblewrap");
    }
    assert_eq!(rig.feishu.calls(), []);
}

#[cfg(all(feature = "postgres", target_os = "linux"))]
#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_real_sandbox_and_database() {
    let (mut rig, mut postgres) = (guard_alone(SHELL), larkrein_sim::Postgres::new().await);
    rig.configure("gateway.database_url_env = 'DATABASE_URL'");
    let report = rig.doctor().await;
    report.fails("ledger", "DATABASE_URL is not set");
    assert!(format!("{:?}", report.0).contains("starts in bubblewrap"));

    rig.env.insert("DATABASE_URL".into(), postgres.url("postgres"));
    // The second run would find any tables that the first had made.
    for _ in 0..2 {
        rig.doctor().await.has("ok", "ledger", "is empty");
    }
    assert_eq!(rig.run(&["key", "new", "ops"]).await.code, Some(0));
    rig.doctor().await.has("ok", "ledger", "audit record");
    fs::remove_file(rig.state_dir().join("guard/master.key")).unwrap();
    rig.doctor().await.fails("ledger", "no master key");
    postgres.crash();
    rig.doctor().await.fails("ledger", "");
}
