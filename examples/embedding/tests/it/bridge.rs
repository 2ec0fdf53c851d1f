use larkrein_harness_adapter::{Acp, AcpSettings, Dsh, DshSettings};
use larkrein_runtime::Event;
use larkrein_sim::feishu::{OTHER_USER, Say, USER};

use crate::rig::Rig;

const AGENT_DIR: &str = "SCRIPTED_AGENT_DIR";
const AS_AGENT: [&str; 3] =
    ["--exact", "bridge::answers_its_owner_and_leaves_the_process_alone", "--nocapture"];

#[tokio::test]
async fn the_whole_program_answers() {
    let Rig { feishu, project, folder } = Rig::new();
    let mut program = tokio::process::Command::new(env!("CARGO_BIN_EXE_minimal-bridge"));
    program.arg(std::env::current_exe().unwrap()).args(AS_AGENT).current_dir(project);
    program.env(AGENT_DIR, folder.path()).env("STATE", folder.path().join("state"));
    program.env("FEISHU_APP_ID", feishu.app_id()).env("FEISHU_APP_SECRET", feishu.app_secret());
    program.env("OWNER", USER).env("BASE_URL", feishu.base_url());
    let mut running = program.kill_on_drop(true).spawn().unwrap();
    feishu.wait_connection(1).await;
    feishu.say("hello");
    feishu.wait_text("echo: hello").await;
    running.kill().await.unwrap();
    assert_eq!(feishu.violations(), [""; 0]);
}

/// This test is also the ACP agent that it drives, in a second process.
#[tokio::test]
async fn answers_its_owner_and_leaves_the_process_alone() {
    if let Some(folder) = std::env::var_os(AGENT_DIR) {
        println!();
        larkrein_sim::agent::serve_stdio(folder.as_ref()).await.unwrap();
        std::process::exit(0);
    }
    let (rig, program) = (Rig::new(), std::env::current_exe().unwrap());
    let agent = Acp::new(AcpSettings {
        command: [program.to_str().unwrap()].into_iter().chain(AS_AGENT).map(Into::into).collect(),
        env: [(AGENT_DIR.into(), rig.folder.path().display().to_string())].into(),
        ..AcpSettings::default()
    });
    let running = rig.run(rig.bridge(agent)).await;
    let mut events = running.handle.events();

    rig.feishu.say(Say::text("let me in").by(OTHER_USER));
    while events.recv().await.unwrap() != Event::Stranger(OTHER_USER.into()) {}
    rig.feishu.say(format!("hello {}", rig.feishu.app_secret()).as_str());
    assert!(!rig.feishu.wait_text("echo: hello").await.text().contains(rig.feishu.app_secret()));
    assert_eq!(running.handle.status().await.unwrap().bound_chats, 1);

    // Made and never run, since making its client is what could install a provider.
    Dsh::new(DshSettings { url: rig.feishu.base_url().into(), ..DshSettings::default() }).unwrap();
    crate::guard::open(&rig.folder.path().join("guard")).await;
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    assert!(!tracing::dispatcher::has_been_set());
    #[cfg(target_os = "linux")]
    for (name, number) in [("HUP", 1), ("INT", 2), ("QUIT", 3), ("TERM", 15)] {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        let caught = u64::from_str_radix(caught.trim(), 16).unwrap();
        assert_eq!(caught >> (number - 1) & 1, 0, "SIG{name} has a handler");
    }
    rig.finish(running).await;
}
