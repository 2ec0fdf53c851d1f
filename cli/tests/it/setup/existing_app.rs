//! An app that is there already: its secret, pairing, and a configuration that someone has edited.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use larkrein_sim::feishu::{APP_ID, GROUP, OTHER_USER, Say, Tap, USER};

use super::rig::mode;
use crate::rig::Rig;

const LABEL: &str = "private chat:";

fn other_than(code: &str) -> String {
    code.chars().map(|digit| if digit == '1' { '2' } else { '1' }).take(8).collect()
}

impl Rig {
    /// Makes the daemon read the chat's history, which holds the codes too.
    async fn reconnect_and_catch_up(&self) {
        let missed = self.feishu.say(Say::text("caught up").missed());
        self.feishu.drop_sockets();
        self.after(&missed, "echo: caught up").await;
    }
}

#[tokio::test]
async fn the_owner_pairs_by_code_and_no_other_message_is_lost() {
    let mut rig = Rig::fresh(&["qwen"]);
    let flags = format!("--app-id {APP_ID} --secret-stdin --workspace ~/code --no-guard");
    let mut talk = rig.setup(&flags);
    talk.type_in("a wrong secret\n").await;
    talk.ends(2, "does not take this id and secret").await;
    assert!(!rig.credentials_file().exists());

    let mut talk = rig.setup(&flags);
    talk.type_in(&format!("\u{feff} {} \r\n", rig.feishu.app_secret())).await;
    let code = talk.code(LABEL).await;
    for _ in 0..5 {
        rig.feishu.say(Say::text(&other_than(&code)).by(OTHER_USER));
    }
    talk.ends(1, "too many wrong codes").await;
    rig.setup("--wait 1s").ends(1, "the code expired").await;
    assert!(rig.config_text().contains("allowed_open_ids = []"));
    // An event could still go to the socket of the run before.
    rig.feishu.wait_disconnected().await;

    let mut talk = rig.setup("");
    let exposed = talk.code(LABEL).await;
    let early = rig.feishu.say("an early task");
    assert_eq!(rig.feishu.wait_ack(&early).await, 500);
    rig.feishu.say(Say::text(&exposed).in_group(GROUP).mentioning_bot());
    let code = talk.code(LABEL).await;
    rig.feishu.say(Say::text(&exposed).by(OTHER_USER));
    talk.expect("Tries left: 4").await;
    rig.feishu.say(code);
    rig.press(&*rig.feishu.wait_button("Tap me").await, "Tap me").await;
    let printed = talk.ends(0, &format!("{USER} is allowed")).await;
    assert!(!(printed + &rig.config_text()).contains(OTHER_USER));

    rig.feishu.wait_disconnected().await;
    rig.start().await;
    assert_eq!(rig.feishu.redeliver_unacknowledged(), 1);
    rig.after(&early, "echo: an early task").await;
    rig.reconnect_and_catch_up().await;
    assert_eq!(rig.prompts(), ["an early task", "caught up"]);
    assert!(rig.terminate().await.success());

    rig.env.insert("FEISHU_APP_SECRET".into(), "the variable wins".into());
    assert!(rig.run(&["run"]).await.stderr.contains("id or secret is wrong"));
    rig.env.remove("FEISHU_APP_SECRET");
    fs::set_permissions(rig.credentials_file(), fs::Permissions::from_mode(0o644)).unwrap();
    assert!(rig.run(&["run"]).await.stderr.contains("chmod 600"));
    rig.finish();
}

#[tokio::test]
async fn a_running_daemon_pairs_a_colleague_on_its_own_connection() {
    let mut rig = Rig::scripted("").await;
    let mut talk = rig.setup("--pair");
    let code = talk.code(LABEL).await;
    let number = other_than(&code);
    rig.ask(number.as_str(), &format!("echo: {number}")).await;
    let sent = rig.feishu.say(Say::text(&code).by(OTHER_USER));
    let card = rig.after(&sent, "Tap me").await;
    rig.feishu.tap(&card, Tap::button("Tap me").by(OTHER_USER)).await;
    talk.ends(0, "larkrein is running").await;
    rig.ask(Say::text("hello").by(OTHER_USER), "echo: hello").await;
    let mut talk = rig.setup("--pair --no-greeting");
    rig.feishu.say(talk.code(LABEL).await);
    talk.ends(0, "is allowed").await;
    assert_eq!(rig.feishu.connections_made(), 1);
    rig.reconnect_and_catch_up().await;
    assert_eq!(rig.prompts(), [&number, "hello", "caught up"]);

    rig.configure("state_dir = 'another'");
    rig.setup("--pair").ends(1, "another larkrein is running").await;
    assert_eq!(rig.feishu.connections_made(), 2);
    rig.finish();
}

#[tokio::test]
async fn a_file_that_someone_has_edited_is_only_added_to() {
    let mut rig = Rig::fresh(&["qwen", "gemini", "dsh"]);
    rig.env.insert("FEISHU_APP_ID".into(), APP_ID.into());
    rig.env.insert("FEISHU_APP_SECRET".into(), rig.feishu.app_secret().into());
    let (url, real) = (rig.feishu.base_url(), rig.path("dotfile"));
    let file = |user: &str, folder: &str, agent: &str| {
        let text = format!(
            "\u{feff}# mine\nlanguage = 'EN'   # not zh\n\
             feishu = {{ base_url = '{url}' }}\n\n\
             [access]\nallowed_open_ids = [\n  ' {USER} '{user}\n]\n\
             allowed_workspaces = ['home/code'{folder}]\n\n\
             [agents.qwen]  # patched\nkind = 'acp'\ncommand = ['my-qwen']\n{agent}"
        );
        text.replace('\n', "\r\n")
    };
    let before = file(" # me", "", "");
    fs::write(&real, &before).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, rig.config_file()).unwrap();
    rig.setup("--language zh").ends(2, "language").await;
    assert_eq!(rig.config_text(), before);

    let flags = format!(
        "--allow {USER} --allow {OTHER_USER} --workspace ~/code --workspace ~/code/app \
         --agent qwen --agent gemini --no-greeting"
    );
    let after = file(
        &format!(", # me\n  \"{OTHER_USER}\","),
        ", \"~/code/app\"",
        "\n[agents.gemini]\nkind = \"acp\"\ncommand = [\"gemini\", \"--acp\"]\n",
    );
    let default = "default_agent = \"qwen\"  # /new NAME picks another\r\n\r\n[access]";
    for _ in 0..2 {
        rig.setup(&flags).ends(0, "All set").await;
        assert_eq!(rig.config_text(), after.replace("\r\n[access]", default));
    }
    assert!(rig.config_file().is_symlink() && mode(&real) == 0o640);

    rig.setup("--agent http://").ends(2, "`url` must be an address").await;
    let first = "--agent http://127.0.0.1:9/?token=first";
    for flags in ["--agent dsh", first, first] {
        rig.setup(&format!("{flags} --no-greeting")).ends(0, "All set").await;
    }
    let config = rig.config_text();
    assert!(config.contains("token=first"), "{config}");
    for (flags, advice) in [
        ("--agent http://dsh.invalid/?token=second", "sets agents.dsh.url"),
        (&format!("--agent {}", rig.path("bin/qwen").display()), "sets agents.qwen.command"),
        ("--agent sh --agent /bin/sh", "two agents would be named sh"),
    ] {
        assert!(!rig.setup(flags).ends(2, advice).await.contains("token="));
    }
    let elsewhere = rig.run(&["--base-url", &format!("{url}/elsewhere")]).await;
    assert!(elsewhere.stderr.contains("set feishu.base_url"), "{elsewhere:?}");
    assert_eq!(rig.config_text(), config);
    assert_eq!(rig.feishu.connections_made(), 0);
    rig.finish();
}

#[cfg(feature = "gateway")]
#[tokio::test]
async fn a_guard_that_runs_alone_is_given_its_app_and_no_agent() {
    let rig = Rig::fresh(&["qwen"]);
    let url = rig.feishu.base_url();
    let config = format!(
        "language = 'en'\n[feishu]\nbase_url = '{url}'\n[gateway]\nmanifest = 'tools.yaml'\n"
    );
    fs::write(rig.config_file(), &config).unwrap();
    fs::write(rig.config_file().with_file_name("tools.yaml"), "tools: []").unwrap();
    let mut talk = rig.setup(&format!("--app-id {APP_ID} --secret-stdin"));
    talk.type_in(&format!("{}\n", rig.feishu.app_secret())).await;
    talk.ends(0, "The secret of the app").await;
    assert_eq!((rig.config_text(), mode(&rig.credentials_file())), (config, 0o600));
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn on_a_terminal_the_secret_is_not_shown_and_the_questions_follow_the_language() {
    let mut rig = Rig::fresh(&["dsh"]);
    rig.env.insert("NO_COLOR".into(), "1".into());
    let mut talk = rig.on_a_terminal(&["setup", "--no-guard"]);
    talk.answer("Language", "ZH").await;
    talk.answer("请粘贴它打印的地址", "dsh web: http://dsh.invalid/?token=t").await;
    talk.answer("哪个目录", "“～/code”").await;
    talk.answer("还有别的目录吗", "").await;
    talk.answer("扫码新建应用", APP_ID).await;
    talk.answer("还是 Lark", "Lark").await;
    talk.answer("输入不会显示", rig.feishu.app_secret()).await;
    rig.feishu.say(format!("配对码：{}。", talk.code("发送配对码：").await));
    rig.press(&*rig.feishu.wait_button("点我").await, "点我").await;
    let (printed, config) = (talk.ends(0, "设置完成").await, rig.config_text());
    assert!(!printed.contains('\x1b') && !printed.contains(rig.feishu.app_secret()));
    for text in ["\"zh\"", "\"lark\"", "url = \"http://dsh.invalid/?token=t\"", "[\"~/code\"]"] {
        assert!(config.contains(text), "{text} in {config}");
    }
    assert!(!config.contains("command ="), "a dsh elsewhere cannot be started: {config}");
    assert_eq!(mode(&rig.config_file()), 0o600);
    rig.finish();
}
