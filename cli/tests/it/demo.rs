//! `larkrein demo`, clicked through in Chromium by `demo.cjs`.

use std::fs;

use larkrein_sim::{DshRig, ScriptedModel, peers};
use tokio::process::Command;

use crate::rig::Rig;
use crate::rig_agents::DSH;

async fn click_through(mut rig: Rig, language: &str, width: u32, agent: Option<&str>) {
    rig.env.retain(|name, _| !name.starts_with("FEISHU_"));
    let mut demo = rig.bare_command();
    demo.args(["demo", "--language", language]);
    demo.args(agent.map(|agent| format!("--agent={agent}")));
    rig.spawn_command(demo);
    rig.wait_log("Ctrl-C").await;
    let log = rig.log();
    let printed = |labels: [&str; 2]| {
        log.lines().find_map(|line| labels.iter().find_map(|it| line.strip_prefix(it))).unwrap()
    };

    let person = Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/demo.cjs"))
        .env("NODE_PATH", peers::node_modules())
        .env("CHROMIUM", peers::chromium())
        .env("PAGE_URL", printed(["Open ", "在浏览器里打开："]))
        .env("CONSOLE_KEY", printed(["Sign in with this key: ", "登录密钥："]))
        .envs(agent.map(|_| ("REAL_AGENT", "1")))
        .env("PAGE_LANGUAGE", language)
        .env("WIDTH", width.to_string())
        .kill_on_drop(true)
        .status();
    assert!(person.await.unwrap().success());

    assert!(rig.terminate().await.success());
    for folder in ["tmp", "home"] {
        let left = fs::read_dir(rig.path(folder)).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(left.filter(|name| name != "code").collect::<Vec<_>>(), [""; 0]);
    }
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn on_a_desktop_in_english() {
    click_through(Rig::new(), "en", 1280, None).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn on_a_phone_in_chinese() {
    click_through(Rig::new(), "zh", 375, None).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn with_a_real_agent() {
    let model = ScriptedModel::start().await.unwrap();
    let dsh = DshRig::start(DSH, &model).await;
    click_through(Rig::new(), "en", 1280, Some(&dsh.printed_url())).await;
}
