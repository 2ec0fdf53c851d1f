//! The checks of the app, against the stand-in.

use larkrein_sim::feishu::{CallKind, Console, Fault, Feishu, Options, Proxy};

use super::write_with_mode;
use crate::rig::{Rig, eventually};

#[tokio::test]
async fn each_fault_in_the_console_is_found_and_hides_no_other() {
    let rig = Rig::healthy();
    type Break = fn(&mut Console);
    let cases: [(Break, _, _, _); 11] = [
        (|it| it.bot = false, "failed", "bot", "bot feature"),
        (|it| it.events.clear(), "failed", "events", "im.message.receive_v1"),
        (|it| it.events.truncate(1), "warning", "events", "im.message.recalled_v1"),
        (|it| it.callbacks.clear(), "failed", "callbacks", "without card.action.trigger"),
        (|it| it.callback_type = Some("webhook"), "failed", "callbacks", "do not use"),
        (|it| it.callback_type = None, "unknown", "callbacks", "--live"),
        (|it| it.published = false, "failed", "version", "no version"),
        (|it| it.published = false, "unknown", "events", "no published version"),
        (|it| it.in_review = true, "warning", "version", "in review"),
        (|it| it.enabled = false, "failed", "version", "disabled"),
        (|it| it.dead_connections = 2, "failed", "connection", "2 connection(s)"),
    ];
    for (damage, verdict, check, text) in cases {
        let mut console = Console::default();
        damage(&mut console);
        rig.feishu.set_console(console);
        assert!(rig.doctor().await.has(verdict, check, text).failed().len() <= 1);
    }
    rig.feishu.set_console(Console { bot: false, callbacks: vec![], ..Console::default() });
    rig.feishu.set_scope("im:resource", false);
    let report = rig.doctor().await;
    assert_eq!(
        report.has("failed", "scopes", "/auth?q=im:resource&").failed(),
        ["bot", "scopes", "callbacks"]
    );

    rig.feishu.set_console(Console::default());
    rig.feishu.set_scope("im:resource", true);
    rig.feishu.set_scope("application:application:self_manage", false);
    rig.doctor().await.has("warning", "scopes", "self_manage").has("unknown", "version", "grant");
    rig.feishu.inject(Fault::code(99_991_401).on(CallKind::BotInfo).once());
    rig.doctor().await.fails("bot", "IP allowlist");
    rig.feishu.set_allowance(Some(0));
    rig.doctor().await.fails("allowance", "the 1st").has("unknown", "scopes", "spent");
    rig.finish();
}

#[tokio::test]
async fn credentials_and_brand() {
    let (mut rig, lark) = (Rig::healthy(), Feishu::start());
    let elsewhere = ["--other-brand-url", lark.base_url()];
    rig.env.insert("FEISHU_APP_SECRET".into(), "wrong".into());
    rig.doctor().await.fails("credentials", "10014").has("unknown", "brand", "base_url is set");
    rig.doctor_with(&elsewhere).await.fails("credentials", "setup").has("unknown", "brand", "too");
    rig.env.insert("FEISHU_APP_SECRET".into(), lark.app_secret().into());
    let report = rig.doctor_with(&elsewhere).await;
    report.fails("brand", "brand = \"lark\"").has("unknown", "scopes", "not signed in");

    rig.env.retain(|name, _| !name.starts_with("FEISHU_"));
    rig.doctor().await.fails("credentials", "is not set").has("ok", "agent scripted", "ACP");
    let file = rig.state_dir().join("credentials.toml");
    let stored =
        format!("app_id = '{}'\napp_secret = '{}'", lark.app_id(), rig.feishu.app_secret());
    write_with_mode(&file, &stored, 0o644);
    rig.doctor().await.fails("credentials", "chmod 600");
    write_with_mode(&file, &stored, 0o600);
    rig.doctor().await.has("ok", "credentials", lark.app_id());
    rig.feishu.go_offline();
    rig.doctor().await.fails("network", "no proxy is set").has("unknown", "credentials", "");
}

#[tokio::test]
async fn a_dead_proxy_and_an_unknown_certificate() {
    let options = Options { tls: true, host: "feishu.test".into(), ..Options::default() };
    let (mut rig, proxy) = (Rig::against(Feishu::with(options).unwrap()), Proxy::start());
    rig.add_scripted();
    let with_password = proxy.url().replace("//", "//me:hunter2@");
    rig.env.insert("HTTPS_PROXY".into(), with_password);
    rig.doctor().await.fails("network", "SSL_CERT_FILE");
    write_with_mode(&rig.path("ca.pem"), rig.feishu.ca_pem().unwrap(), 0o644);
    rig.env.insert("SSL_CERT_FILE".into(), rig.path("ca.pem").display().to_string());
    rig.doctor().await.has("ok", "network", "HTTPS_PROXY is set");
    drop(proxy);
    let report = rig.doctor().await;
    report.fails("network", "unset HTTPS_PROXY");
    assert!(!format!("{:?}", report.0).contains("hunter2"));
}

#[tokio::test]
async fn a_second_computer_and_a_daemon_that_cannot_connect() {
    let mut rig = Rig::scripted("").await;
    rig.ask("/help", "/stop").await;
    // Its own folders stand for another computer.
    let mut other = Rig::healthy();
    other.configure(&format!("feishu.base_url = '{}'", rig.feishu.base_url()));
    other.env.insert("FEISHU_APP_SECRET".into(), rig.feishu.app_secret().into());
    other.spawn();
    rig.feishu.wait_connection(2).await;
    rig.doctor().await.fails("connection", "1 connection(s)");
    rig.doctor_with(&["--live"]).await.has("failed", "live", "connection");
    other.kill().await;

    rig.feishu.inject(Fault::http(503).on(CallKind::Discovery));
    rig.feishu.drop_sockets();
    let is_down =
        async || rig.run(&["status"]).await.stdout.contains("not connected").then_some(());
    eventually("the daemon to notice", is_down).await;
    rig.doctor().await.fails("connection", "is not connected");
    rig.kill().await;
}
