//! The official Node SDK as the client: the one check of the stand-in that we did not write.

use std::process::Stdio;

use larkrein_sim::feishu::{APP_ID, Feishu, Options, Say, Scan, Tap, USER};
use larkrein_sim::peers;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::client::PNG;

/// Node, ready to run a script in this folder with the peers' packages and no proxy.
pub(super) fn node(script: &str) -> Command {
    let mut node = Command::new("node");
    node.arg(format!("{}/tests/it/feishu/{script}", env!("CARGO_MANIFEST_DIR")))
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME"))
        .env("NODE_PATH", peers::node_modules())
        .kill_on_drop(true);
    node
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_official_sdk_runs_a_bot_against_the_stand_in() {
    let feishu = Feishu::with(Options { rate_limits: false, ..Options::default() }).unwrap();
    let mut bot = node("node_sdk.cjs")
        .env("FEISHU_BASE_URL", feishu.base_url())
        .env("FEISHU_APP_ID", feishu.app_id())
        .env("FEISHU_APP_SECRET", feishu.app_secret())
        .spawn()
        .unwrap();
    tokio::select! {
        status = bot.wait() => panic!("the bot ended: {status:?} {:?}", feishu.violations()),
        () = converse(&feishu) => {}
    }
    bot.kill().await.unwrap();
    assert_eq!(feishu.violations(), [""; 0]);
    assert!(feishu.calls().iter().all(|call| call.code == Some(0)), "{:?}", feishu.calls());
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_official_sdk_registers_an_app_on_either_brand_or_is_declined() {
    let feishu = Feishu::with(Options { tls: true, ..Options::default() }).unwrap();
    let authority = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&authority, feishu.ca_pem().unwrap()).unwrap();
    let app = format!("{APP_ID} {} {USER}", feishu.app_secret());
    let register = async |scan, outcome: String| {
        let mut sdk = node("register.cjs")
            .env("NODE_EXTRA_CA_CERTS", authority.path())
            .env("FEISHU_ACCOUNTS", feishu.base_url())
            .env("LARK_ACCOUNTS", feishu.lark_accounts_url())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(sdk.stdout.take().unwrap()).lines();
        let wanted = feishu.scan(&lines.next_line().await.unwrap().unwrap(), scan);
        assert!(!wanted.preset && wanted.scopes == ["im:resource".to_owned()].into(), "{wanted:?}");
        assert_eq!((wanted.events.len(), wanted.callbacks.len()), (1, 1));
        assert_eq!(lines.next_line().await.unwrap(), Some(outcome));
    };
    tokio::join!(
        register(Scan::Confirm, format!("{app} feishu")),
        register(Scan::ConfirmOnLark, format!("{app} lark")),
        register(Scan::Deny, "access_denied".to_owned()),
    );
    assert_eq!(feishu.violations(), [""; 0]);
}

async fn converse(feishu: &Feishu) {
    feishu.wait_pings(1).await;
    // One of any three comes in parts, cut inside a character.
    for words in ["一", "二", "三"] {
        let id = feishu.say(words);
        let reply = feishu.wait_text(&format!("echo {words}")).await;
        assert_eq!((reply.parent.as_ref(), reply.thread.is_some()), (Some(&id), true));
        assert_eq!(feishu.wait_ack(&id).await, 200);
    }
    assert_eq!(feishu.wait_ack(&feishu.say("fail")).await, 500);

    let id = feishu.say("card");
    feishu.wait_ack(&id).await;
    let card = feishu.wait_button("Send").await;
    assert_eq!(card.history(), ["preparing", "Name\nSend"]);
    assert_eq!(card.urgent, [USER]);
    let tapped = feishu.tap(&card, Tap::button("Send").field("Name", "阿丽")).await;
    assert_eq!(tapped.toast.expect("a toast").text, "hello 阿丽");
    assert_eq!(feishu.message(&card.id).text(), format!("sent by {USER}"));

    for (attachment, kind) in [(Say::image(PNG), "image"), (Say::file("构建.log", PNG), "file")] {
        let theirs = feishu.message(&feishu.say(attachment));
        let ours = feishu.wait_after(&theirs.id, |message| message.kind == kind).await;
        assert_eq!((ours.text(), ours.resources[0].bytes.as_slice()), (theirs.text(), PNG));
    }

    let id = feishu.say("stream");
    feishu.wait_ack(&id).await;
    assert_eq!(feishu.wait_after(&id, |_| true).await.history(), ["…", "typed out"]);

    feishu.say("list");
    feishu.wait_text("listed 13, the first being 一").await;
}
