//! Creating the app by a scan.

use std::fs;
use std::time::Duration;

use larkrein_sim::feishu::{OTHER_USER, Scan, Tap, USER};

use super::rig::mode;
use crate::rig::Rig;

const UNATTENDED: &str = "--workspace ~/code --no-guard";

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn one_command_and_one_scan_lead_from_nothing_to_a_first_answer() {
    let rig = Rig::fresh(&["qwen", "gemini"]);
    fs::create_dir(rig.path("home/my notes")).unwrap();
    let usual_port = std::net::TcpListener::bind("127.0.0.1:7310");
    let mut talk = rig.on_a_terminal(&[]);
    talk.answer("Language (zh, en)? [en]", "").await;
    talk.answer("default (qwen, gemini)? [qwen]", "nobody").await;
    talk.answer("default (qwen, gemini)? [qwen]", " Gemini").await;
    talk.answer("may agents work? [~/code/app]", "").await;
    talk.answer("Another folder?", "~/nowhere").await;
    talk.answer("is not a folder", r"~/my\ notes ").await;
    talk.answer("Another folder?", "").await;
    talk.answer("Press Enter to create an app", "").await;
    let link = talk.link().await;
    talk.expect("Waiting for the scan").await;
    assert!(talk.text().contains("\x1b[38;5;231m\x1b[48;5;16m████"), "its own colours");
    rig.feishu.scan(&link, Scan::Confirm);
    let card = rig.feishu.wait_button("Tap me").await;
    assert_eq!(rig.toast(&card, "Tap me").await, "Connected");
    talk.expect("All set").await;

    rig.feishu.wait_connection(2).await;
    rig.ask("hello", "echo: hello").await;
    rig.ask("/new ~/my notes", "New gemini session").await;
    if cfg!(feature = "gateway") {
        talk.expect("the guard listens on").await;
        assert!(usual_port.is_err() || !rig.config_text().contains(":7310"));
        assert_eq!(rig.run(&["policy", "check"]).await.code, Some(0));
    }
    talk.type_in("\x03").await;
    assert!(!talk.ends(0, "stopping").await.contains(rig.feishu.app_secret()));
    rig.finish();
}

#[tokio::test]
async fn a_scan_on_lark_is_saved_at_once_and_a_second_run_only_finishes_the_proof() {
    let mut rig = Rig::fresh(&["dsh", "opencode"]);
    let flags = format!("{UNATTENDED} --lark-accounts-url {}", rig.feishu.lark_accounts_url());
    let mut talk = rig.setup(&flags);
    let wanted = rig.feishu.scan(&talk.link().await, Scan::ConfirmOnLark);
    assert!(!wanted.preset && !wanted.scopes.contains("im:message.group_msg"), "{wanted:?}");
    let abandoned = rig.feishu.wait_button("Tap me").await;
    assert!(!talk.text().contains('\x1b'), "no colour without a terminal");
    assert!(talk.text().contains("drawn for a dark background"));
    drop(talk);
    rig.feishu.wait_disconnected().await;

    let (credentials, config) = (rig.credentials_file(), rig.config_text());
    assert_eq!((mode(&credentials), mode(credentials.parent().unwrap())), (0o600, 0o700));
    let keys: Vec<_> = config.lines().filter_map(|line| line.split("  #").next()).collect();
    let expected = format!(
        "language = \"en\"\ndefault_agent = \"dsh\"\n\n[feishu]\nbrand = \"lark\"\nbase_url = \"{}\"\n\n\
         [access]\nallowed_open_ids = [\"{USER}\"]\nallowed_groups = []\n\
         allowed_workspaces = [\"~/code\"]\ndefault_workspace = \"~/code\"\n\n\
         [agents.dsh]\nkind = \"dsh\"\ncommand = [\"dsh\"]\n\n\
         [agents.opencode]\nkind = \"acp\"\ncommand = [\"opencode\", \"acp\"]",
        rig.feishu.base_url()
    );
    assert_eq!(keys.join("\n"), expected);

    let talk = rig.setup(&flags);
    let card = rig.after(&abandoned.id, "Tap me").await;
    let by_another = rig.feishu.tap(&card, Tap::button("Tap me").by(OTHER_USER)).await;
    assert!(by_another.card.is_none(), "{by_another:?}");
    rig.press(&card, "Tap me").await;
    assert!(!talk.ends(0, "Keeping the app").await.contains("feishu.invalid"));
    assert_eq!(rig.config_text(), config);
    rig.setup("--wait 1s").ends(1, "card.action.trigger").await;

    rig.env.insert("FEISHU_APP_SECRET".into(), "not the stored one".into());
    rig.setup("--no-greeting").ends(2, "does not take this id and secret").await;
    rig.finish();
}

#[tokio::test]
async fn a_declined_or_expired_scan_leaves_nothing_and_an_unnamed_owner_is_paired() {
    let rig = Rig::fresh(&["qwen"]);
    let mut talk = rig.setup(UNATTENDED);
    rig.feishu.scan(&talk.link().await, Scan::Deny);
    talk.ends(1, "was declined").await;
    let mut talk = rig.setup(UNATTENDED);
    talk.link().await;
    rig.feishu.advance(Duration::from_secs(601));
    talk.ends(1, "QR code expired").await;
    assert!(!rig.config_file().exists() && !rig.credentials_file().exists());

    let mut talk = rig.setup(&format!("{UNATTENDED} --no-greeting"));
    rig.feishu.scan(&talk.link().await, Scan::ConfirmUnnamed);
    rig.feishu.say(talk.code("private chat:").await);
    talk.ends(0, &format!("{USER} is allowed")).await;
    rig.finish();
}

#[tokio::test]
async fn what_is_missing_is_named_before_any_app_is_made() {
    let mut rig = Rig::fresh(&[]);
    for (flags, advice) in [
        ("--workspace ~/code", "no coding agent is on PATH"),
        ("--workspace ~/code --agent opencode", "there is no opencode to run"),
        ("--agent sh", "--workspace DIR"),
        ("--agent sh --workspace ~/gone", "is not a folder"),
        ("--allow me", "starts with ou_"),
        ("--language fr", "`zh` or `en`"),
        ("--agent sh --workspace ~/code --app-id hunter2", "starts with cli_"),
        ("--agent sh --workspace ~/code --app-id cli_1", "--secret-stdin"),
    ] {
        let printed = rig.setup(flags).ends(2, advice).await;
        assert!(!printed.contains("feishu.invalid") && !printed.contains("hunter2"));
    }
    rig.env.insert("FEISHU_APP_ID".into(), "cli_1".into());
    rig.setup("--agent sh --workspace ~/code --new-app").ends(2, "unset it first").await;
    let bare = rig.run(&["--base-url", rig.feishu.base_url()]).await;
    assert!(bare.code == Some(2) && bare.stderr.contains("Run `larkrein setup`"), "{bare:?}");
    assert!(!rig.config_file().exists() && rig.feishu.calls().is_empty());

    for (args, text) in [
        (["completions", "Bash"], "--secret-stdin"),
        (["completions", "zsh"], "#compdef larkrein"),
        (["setup", "--help"], "Examples:"),
    ] {
        assert!(rig.run(&args).await.stdout.contains(text), "{args:?}");
    }
    rig.finish();
}
