//! The checks of agents. Every dsh address here is one that the test has set up.

use larkrein_sim::ScriptedModel;

use super::write_with_mode;
use crate::rig::Rig;
use crate::rig_agents::DSH;

#[tokio::test]
async fn agents_that_are_missing_broken_old_or_cannot_be_confined() {
    let mut rig = Rig::healthy();
    // Bound but not listening, so it refuses connections and no one else can take it.
    let silent = tokio::net::TcpSocket::new_v4().unwrap();
    silent.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("url = 'http://{}'", silent.local_addr().unwrap());
    for (folder, version) in [("old", "0.1.0-rc.8"), ("new", "0.2.1")] {
        let script = format!("#!/bin/sh\necho \"$@\" >> \"$0.calls\"\necho {version}");
        write_with_mode(&rig.path(folder).join("dsh"), &script, 0o755);
    }
    let answer = r#"{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":7}}"#;
    write_with_mode(
        &rig.path("future"),
        &format!("#!/bin/sh\nread _\necho '{answer}'\nread _"),
        0o755,
    );
    rig.configure(&format!(
        "default_agent = 'scripted'
        [agents]
        missing = {{ kind = 'acp', command = ['no-such-agent'] }}
        broken = {{ kind = 'acp', command = ['false'] }}
        future = {{ kind = 'acp', command = ['./future'] }}
        away = {{ kind = 'dsh', {url} }}
        old = {{ kind = 'dsh', {url}, command = ['./old/dsh'] }}
        new = {{ kind = 'dsh', {url}, command = ['./new/dsh'] }}"
    ));
    rig.doctor()
        .await
        .has("ok", "agent scripted", concat!("scripted ", env!("CARGO_PKG_VERSION")))
        .has("failed", "agent missing", "no program no-such-agent")
        .has("failed", "agent broken", "in a terminal")
        .has("failed", "agent future", "version 1 of ACP")
        .has("failed", "agent away", "Start `dsh web`")
        .has("failed", "agent old", "Upgrade dsh")
        .has("ok", "agent new", "0.2.1 is installed");
    assert_eq!(std::fs::read_to_string(rig.path("new/dsh.calls")).unwrap(), "--version\n");

    let mut rig = Rig::healthy();
    rig.configure("agents.scripted.confine = true");
    rig.env.insert("PATH".into(), rig.path("nothing").display().to_string());
    rig.doctor().await.has("failed", "confine", "install bubblewrap");
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_real_dsh_is_logged_in_to_and_never_started() {
    let (mut rig, model) = (Rig::new(), ScriptedModel::start().await.unwrap());
    let dsh = rig.add_unstarted_dsh(DSH, &model);
    rig.doctor().await.has("unknown", "agent dsh", "not running");
    assert_eq!(dsh.times_started(), 0);

    dsh.launch().await;
    rig.doctor().await.fails("agent dsh", "token included");
    rig.configure(&format!("agents.dsh.url = '{}'", dsh.printed_url()));
    rig.doctor().await.has("ok", "agent dsh", "logged in");
    if cfg!(feature = "gateway") {
        write_with_mode(&rig.path("tools.yaml"), "tools: []", 0o644);
        rig.configure("gateway.listen = '127.0.0.1:0'");
        rig.doctor().await.fails("gate dsh", "hook install dsh");
    }
    assert!(!rig.state_dir().exists());
}
