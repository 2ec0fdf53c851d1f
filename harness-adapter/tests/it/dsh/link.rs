//! Logging in to dsh, and starting it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use axum::routing::post;
use axum::{Json, Router};
use larkrein_core::ports::{AgentLink, Harness, HarnessError, SessionRef, Trouble};
use larkrein_harness_adapter::{Dsh, DshSettings, DshSettingsError};
use larkrein_sim::{DshRig, ModelGate, ModelStep, ScriptedModel, dsh_steps};
use serde_json::json;
use tempfile::TempDir;

use super::bridge::{Bridge, CURRENT, attach};

fn launching(rig: &DshRig, state: &TempDir) -> DshSettings {
    DshSettings { command: Some(rig.command()), env: rig.env(), ..attach(rig.url(), state) }
}

fn only_file(state: &TempDir) -> PathBuf {
    let mut files: Vec<_> = fs::read_dir(state).expect("a folder").flatten().collect();
    assert_eq!(files.len(), 1);
    files.remove(0).path()
}

#[test]
fn bad_settings_are_refused_at_once() {
    let dsh = || Some(vec!["dsh".to_owned()]);
    for (url, command, error) in [
        ("127.0.0.1:3080", None, DshSettingsError::Url),
        ("ftp://127.0.0.1", None, DshSettingsError::Url),
        ("http://me:secret@127.0.0.1", None, DshSettingsError::Url),
        ("http://127.0.0.1:3080", Some(Vec::new()), DshSettingsError::EmptyCommand),
        ("http://dsh.example:3080", dsh(), DshSettingsError::CommandElsewhere),
    ] {
        let settings = DshSettings { url: url.into(), command, ..DshSettings::default() };
        assert_eq!(Dsh::new(settings).err(), Some(error), "{url}");
    }
}

#[tokio::test]
async fn a_dsh_with_the_old_protocol_is_too_old() {
    let described = async || Json(json!({"result": {"ok": true, "value": {}}}));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().route("/api/host.describe", post(described)))
            .into_future(),
    );
    let state = TempDir::new().unwrap();
    assert_eq!(Bridge::run(attach(url, &state)).link().await, AgentLink::Down(Trouble::TooOld));
}

#[tokio::test]
async fn a_command_that_is_missing_or_fails_cannot_start() {
    let model = ScriptedModel::start().await.unwrap();
    for program in ["no-such-dsh", "false"] {
        let (rig, state) = (DshRig::prepare(CURRENT, &model), TempDir::new().unwrap());
        let command = Some(vec![program.into()]);
        let mut bridge =
            Bridge::run(DshSettings { command, env: rig.env(), ..attach(rig.url(), &state) });
        assert_eq!(bridge.link().await, AgentLink::Down(Trouble::CannotStart));
        assert_eq!(
            bridge.dsh.sessions().await,
            Err(HarnessError::Unavailable(Trouble::CannotStart))
        );
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_printed_address_is_needed_once() {
    let model = ScriptedModel::start().await.unwrap();
    let (rig, state) = (DshRig::start(CURRENT, &model).await, TempDir::new().unwrap());
    let first_link = async |url| Bridge::run(attach(url, &state)).link().await;
    let (up, login) =
        (AgentLink::Up { web_url: Some(rig.url()) }, AgentLink::Down(Trouble::LoginNeeded));
    let stale = format!("{}?token=stale", rig.url());

    assert_eq!(first_link(stale.clone()).await, login);
    assert_eq!(first_link(rig.printed_url()).await, up);
    let cookie = only_file(&state);
    assert_eq!(fs::metadata(&cookie).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(first_link(stale).await, up);

    fs::write(&cookie, "dsh-auth-expired=1").unwrap();
    assert_eq!(first_link(rig.url()).await, login);
    assert_eq!(first_link(rig.printed_url()).await, up);
    assert_eq!(first_link(rig.url()).await, up);

    // The same home on another port.
    let elsewhere = DshRig::prepare(CURRENT, &model);
    let mut second = Bridge::run(DshSettings { env: rig.env(), ..launching(&elsewhere, &state) });
    assert_eq!(second.link().await, AgentLink::Down(Trouble::CannotStart));
    assert_eq!(elsewhere.times_started(), 0);
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn one_dsh_is_started_and_its_turn_outlives_the_bridge() {
    let model = ScriptedModel::start().await.unwrap();
    let rig = DshRig::prepare(CURRENT, &model);
    let states = [(); 2].map(|()| TempDir::new().unwrap());
    assert!(
        std::env::var_os("CARGO_PKG_NAME").is_some()
            && std::env::var_os("CARGO_PKG_VERSION").is_some()
    );
    let settings =
        |state| DshSettings { hidden_env: vec!["CARGO_PKG_NAME".into()], ..launching(&rig, state) };
    let [mut bridge, mut twin] = states.each_ref().map(|state| Bridge::run(settings(state)));
    bridge.link_up().await;
    twin.link_up().await;
    assert_eq!(rig.times_started(), 1);

    let gate = ModelGate::default();
    let look =
        dsh_steps::approval("echo ${CARGO_PKG_NAME:-hidden} ${CARGO_PKG_VERSION:+inherited}");
    model.script("long", [ModelStep::hold(&gate), look, ModelStep::say("Still here.")]);
    let session = SessionRef {
        id: bridge.dsh.create(&rig.workspace()).await.unwrap(),
        workspace: rig.workspace(),
    };
    bridge.follow(&session, None).await;
    bridge.say(&session, "long").await;
    gate.reached().await;
    let from = bridge.cursor();
    for stopping in [bridge, twin] {
        stopping.dsh.shutdown().await;
    }
    gate.open();
    let web = rig.web().await;
    web.decide(session.id.as_str(), true).await;
    web.logged(session.id.as_str(), "turn/end", 1).await;
    assert_eq!(model.requests().pop().unwrap().tool_results.concat().trim(), "hidden inherited");

    let mut bridge =
        Bridge::connected(DshSettings { stop_with_us: true, ..settings(&states[0]) }).await;
    assert!(bridge.follow(&session, from).await.contains(&"answer Still here.".into()));
    assert_eq!(rig.times_started(), 1);

    rig.kill().await;
    assert_eq!(bridge.link().await, AgentLink::Down(Trouble::Unreachable));
    bridge.link_up().await;
    assert_eq!(rig.times_started(), 2);
    bridge.dsh.shutdown().await;
    assert!(!rig.is_listening());
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_command_with_arguments_of_its_own_starts_too() {
    let model = ScriptedModel::start().await.unwrap();
    let (rig, state) = (DshRig::prepare("0.1.2a3", &model), TempDir::new().unwrap());
    let bridge = Bridge::connected(launching(&rig, &state)).await;
    assert_eq!(bridge.dsh.sessions().await, Ok(Vec::new()));
}
