//! The life of an ACP agent's process: starting, dying, restoring and ending.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::ports::{
    AgentLink, Ending, HarnessError, Outcome, Response, SessionEvent as Event, SessionRef, Trouble,
};
use larkrein_harness_adapter::{Acp, AcpSettings};

use crate::acp_scripted::{Scripted, only_test, settings};
use crate::driver::{Driver, answer, asked, cursor, ending, eventually, prompt};

/// Leaves a tool running that ignores SIGTERM, and writes its id and the agent's to `pids`.
const LINGER: &str =
    "!run trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $! $PPID > draft; mv draft pids";

/// Sends a prompt that asks once, and allows it.
pub(crate) async fn allow(driver: &mut Driver, session: &SessionRef, text: &str) {
    driver.prompt(session, text).await;
    let request = asked(&driver.until_asked(session).await)[0].id.clone();
    driver.respond(session, &request, &Response::Allow).await.unwrap();
}

pub(crate) async fn lingering(workspace: &Path) -> Vec<String> {
    let file = workspace.join("pids");
    eventually(|| file.exists()).await;
    let pids = std::fs::read_to_string(file).unwrap();
    let pids: Vec<_> = pids.split_whitespace().map(String::from).collect();
    assert!(pids.len() == 2 && pids.iter().all(|pid| runs(pid)));
    pids
}

fn runs(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

pub(crate) async fn all_end(pids: &[String]) {
    eventually(|| !pids.iter().any(|pid| runs(pid))).await;
}

#[tokio::test]
async fn following_starts_no_process() {
    let mut agent = Scripted::new();
    let started = agent.workspace.join("started");
    agent.settings.command = vec!["touch".into(), started.display().to_string()];
    let mut driver = agent.driver().await;
    let session = SessionRef { id: "old".into(), workspace: agent.workspace.clone() };
    let replay = driver.follow(&session, Some("from another run".into())).await;
    assert!(matches!(replay[..], [Event::Replaying(_), Event::CaughtUp { complete: false, .. }]));
    driver.shutdown().await;
    assert_eq!(driver.links, [AgentLink::Standby]);
    assert!(!started.exists());
}

#[tokio::test]
async fn an_agent_that_cannot_be_used_says_why() {
    let speaks_2 = r#"read _; echo '{"id":1,"result":{"protocolVersion":2}}'; read _"#;
    let endless_line = "head -c 17000000 /dev/zero; cat >/dev/null";
    for (command, timeout_ms, trouble) in [
        (&[][..], 60_000, Trouble::CannotStart),
        (&["/no/such/agent"], 60_000, Trouble::CannotStart),
        (&["sh", "-c", "echo usage; exit 2"], 60_000, Trouble::CannotStart),
        (&["sh", "-c", "cat >/dev/null"], 100, Trouble::CannotStart),
        (&["sh", "-c", endless_line], 600_000, Trouble::CannotStart),
        (&["sh", "-c", speaks_2], 60_000, Trouble::TooOld),
    ] {
        let mut agent = Scripted::new();
        agent.settings.command = command.iter().map(|word| word.to_string()).collect();
        agent.settings.call_timeout = Duration::from_millis(timeout_ms);
        let mut driver = agent.driver().await;
        let created = driver.harness.create(&agent.workspace).await;
        assert_eq!(created, Err(HarnessError::Unavailable(trouble)), "{command:?}");
        driver.shutdown().await;
    }
}

#[tokio::test]
async fn a_missing_login_loses_no_conversation() {
    let agent = Scripted::new();
    let (mut driver, session) = agent.session().await;
    driver.turn(&session, "!exit").await;
    std::fs::write(agent.state_dir.join("needs-login"), "").unwrap();
    let refused = driver.harness.prompt(&session, &prompt("Hello")).await;
    assert_eq!(refused, Err(HarnessError::Unavailable(Trouble::LoginNeeded)));

    std::fs::remove_file(agent.state_dir.join("needs-login")).unwrap();
    assert!(answer(&driver.turn(&session, "!describe").await).unwrap().ends_with("prompt 2"));
    driver.shutdown().await;
}

#[tokio::test]
async fn a_death_interrupts_every_turn_and_the_next_prompt_works() {
    let agent = Scripted::new();
    let (mut driver, waiting) = agent.session().await;
    let dying = driver.create(&agent.workspace).await;
    allow(&mut driver, &dying, LINGER).await;
    driver.until_ended(&dying).await;
    let pids = lingering(&agent.workspace).await;
    driver.prompt(&waiting, "!run touch ran").await;
    let request = asked(&driver.until_asked(&waiting).await)[0].id.clone();

    let turn = driver.turn(&dying, "!say Last words.\n!exit").await;
    assert_eq!((answer(&turn), ending(&turn)), (Some("Last words."), &Ending::Interrupted));
    let turn = driver.until_ended(&waiting).await;
    assert_eq!(turn[0], Event::Settled(request, Outcome::Void));
    assert_eq!(ending(&turn), &Ending::Interrupted);
    all_end(&pids).await;

    let turn = driver.turn(&waiting, "!describe").await;
    assert_eq!(answer(&turn), Some("mode default, model scripted/swift, effort default, prompt 2"));
    assert_eq!(agent.journal().len(), 4);
    let up = AgentLink::Up { web_url: None };
    assert_eq!(driver.links, [AgentLink::Standby, up.clone(), AgentLink::Standby, up]);
    driver.shutdown().await;
}

#[tokio::test]
async fn a_lost_conversation_is_replaced_once_and_for_good() {
    let agent = Scripted::new();
    let (mut driver, session) = agent.session().await;
    driver.turn(&session, "!exit").await;
    std::fs::remove_dir_all(agent.state_dir.join("sessions")).unwrap();
    let turn = driver.turn(&session, "!describe").await;
    assert_eq!(turn[0], Event::ContextLost);
    assert!(answer(&turn).unwrap().ends_with("prompt 1"));
    driver.shutdown().await;

    let mut driver = agent.driver().await;
    // Asked before the cursor is known, the agent is given yet another conversation.
    driver.harness.models(&session).await.unwrap();
    driver.follow(&session, Some(cursor(&turn).clone())).await;
    let turn = driver.turn(&session, "!describe").await;
    assert!(!turn.contains(&Event::ContextLost));
    assert!(answer(&turn).unwrap().ends_with("prompt 2"));
    let listed = driver.harness.sessions().await.unwrap();
    let titled: Vec<_> = listed.iter().filter(|it| it.title.is_some()).map(|it| &it.id).collect();
    assert_eq!(titled, [&session.id]);
    driver.shutdown().await;
}

#[tokio::test]
async fn an_agent_that_cannot_load_goes_on_afresh() {
    let agent = Scripted::with_quirk("no-load");
    let (mut driver, used) = agent.session().await;
    let unused = driver.create(&agent.workspace).await;
    driver.turn(&used, "!exit").await;
    for (session, lost) in [(used, true), (unused, false)] {
        let turn = driver.turn(&session, "Hello").await;
        assert_eq!(
            (turn.contains(&Event::ContextLost), answer(&turn)),
            (lost, Some("echo: Hello"))
        );
    }
    driver.shutdown().await;
}

#[tokio::test]
async fn an_agent_that_ignores_a_cancel_is_ended_once_nobody_else_needs_it() {
    let mut agent = Scripted::new();
    agent.settings.cancel_timeout = Duration::from_millis(100);
    let (mut driver, deaf) = agent.session().await;
    let other = driver.create(&agent.workspace).await;
    driver.prompt(&other, "!wait go\n!say Undisturbed.").await;
    allow(&mut driver, &deaf, &format!("!deaf\n{LINGER}\n!wait")).await;
    let pids = lingering(&agent.workspace).await;

    driver.cancel(&deaf).await;
    assert_eq!(ending(&driver.until_ended(&deaf).await), &Ending::Stopped);
    let refused = driver.harness.prompt(&deaf, &prompt("Too early")).await;
    assert_eq!(refused, Err(HarnessError::Unavailable(Trouble::Unreachable)));

    std::fs::write(agent.workspace.join("go"), "").unwrap();
    assert_eq!(answer(&driver.until_ended(&other).await), Some("Undisturbed."));
    all_end(&pids).await;
    assert_eq!(answer(&driver.turn(&deaf, "Hello").await), Some("echo: Hello"));
    assert!(agent.journal().iter().all(|received| received.text != "Too early"));
    driver.shutdown().await;
}

#[tokio::test]
async fn shutting_down_ends_the_agent_and_its_tools_for_good() {
    let agent = Scripted::new();
    let (mut driver, session) = agent.session().await;
    allow(&mut driver, &session, &format!("{LINGER}\n!wait")).await;
    let pids = lingering(&agent.workspace).await;
    driver.harness.shutdown().await;
    assert_eq!(ending(&driver.until_ended(&session).await), &Ending::Interrupted);
    all_end(&pids).await;
    assert!(driver.harness.create(&agent.workspace).await.is_err());
}

/// Starts itself again to play the bridge, with secrets in its environment.
#[tokio::test]
async fn the_agent_sees_no_secret_and_does_not_outlive_a_killed_bridge() {
    const WORKSPACE: &str = "LARKREIN_TEST_WORKSPACE";
    if let Some(workspace) = std::env::var_os(WORKSPACE) {
        let workspace = Path::new(&workspace);
        let settings = AcpSettings { hidden_env: vec!["HIDDEN".into()], ..settings(workspace) };
        let mut driver = Driver::start(Arc::new(Acp::new(settings))).await;
        let session = driver.create(workspace).await;
        allow(&mut driver, &session, "!run echo $FEISHU_APP_SECRET$HIDDEN$SHOWN > seen").await;
        driver.until_ended(&session).await;
        allow(&mut driver, &session, &format!("{LINGER}\n!wait")).await;
        driver.until_ended(&session).await;
        return;
    }
    let agent = Scripted::new();
    let argv =
        only_test("acp_process::the_agent_sees_no_secret_and_does_not_outlive_a_killed_bridge");
    let mut bridge = tokio::process::Command::new(&argv[0])
        .args(&argv[1..])
        .env(WORKSPACE, &agent.workspace)
        .envs([("FEISHU_APP_SECRET", "secret"), ("HIDDEN", "hidden"), ("SHOWN", "shown")])
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let pids = lingering(&agent.workspace).await;
    assert_eq!(std::fs::read_to_string(agent.workspace.join("seen")).unwrap(), "shown\n");
    bridge.kill().await.unwrap();
    all_end(&pids).await;
}
