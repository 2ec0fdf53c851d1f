//! What the release gate asks of each installed binary, which it names in `LARKREIN_INSTALLED`.

use crate::rig::{BINARY, Rig};

#[tokio::test]
async fn works_in_an_empty_home() {
    let (binary, mut rig) =
        (std::env::var("LARKREIN_INSTALLED").unwrap_or(BINARY.into()), Rig::new());
    let command = |rig: &Rig, argument: &str| {
        let mut command = tokio::process::Command::new(&binary);
        command.arg(argument).env_clear().envs(&rig.env).current_dir(rig.path("home"));
        command.kill_on_drop(true);
        command
    };
    let version = command(&rig, "--version").output().await.unwrap().stdout;
    assert_eq!(version, concat!("larkrein ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());

    let agent = rig.path("agent");
    rig.configure(&format!(
        "agents.scripted = {{ kind = 'acp', command = [{binary:?}, 'scripted-agent', {agent:?}] }}"
    ));
    let mut run = command(&rig, "run");
    run.arg("--config").arg(rig.config_file());
    rig.spawn_command(run);
    rig.feishu.wait_connected().await;
    rig.feishu.say("!run touch made\n!say It is made.");
    let card = rig.feishu.wait_button("Allow").await;
    assert!(!rig.workspace().join("made").exists());
    rig.feishu.tap(&card, "Allow").await;
    rig.feishu.wait_message(|it| it.from_bot() && it.text().trim() == "It is made.").await;
    assert!(rig.workspace().join("made").exists());
    assert!(rig.terminate().await.success());
    rig.finish();
}
