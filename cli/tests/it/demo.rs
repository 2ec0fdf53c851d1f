//! `larkrein demo`, clicked through in Chromium by `demo.cjs`.

use std::fs;

use larkrein_sim::peers;
use tokio::process::Command;

use crate::rig::Rig;

async fn click_through(language: &str, width: u32) {
    let mut rig = Rig::new();
    rig.env.retain(|name, _| !name.starts_with("FEISHU_"));
    let mut demo = rig.bare_command();
    demo.args(["demo", "--language", language]);
    rig.spawn_command(demo);
    rig.wait_log("Ctrl-C").await;
    let log = rig.log();
    let (_, address) = log.split_once("http://127.0.0.1:").unwrap();

    let person = Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/demo.cjs"))
        .env("NODE_PATH", peers::node_modules())
        .env("CHROMIUM", peers::chromium())
        .env("PAGE_URL", format!("http://127.0.0.1:{}", address.lines().next().unwrap()))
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
    click_through("en", 1280).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn on_a_phone_in_chinese() {
    click_through("zh", 375).await;
}
