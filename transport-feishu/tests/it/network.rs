//! Settings, TLS, the proxy, and what stays out of the log.

use std::sync::Arc;

use larkrein_core::ports::{Chat, ChatError};
use larkrein_sim::feishu::{CallKind, Fault, Options, Proxy};
use larkrein_transport_feishu::{Brand, Feishu, Settings, SettingsError};

use crate::rig::{Rig, shown, text};

/// TLS under a name that only `proxy` can reach.
fn behind(proxy: &Proxy, change: impl FnOnce(&mut Settings)) -> Rig {
    let options = Options { tls: true, host: "feishu.test".into(), ..Options::default() };
    Rig::with(options, |settings| {
        settings.proxy = Some(proxy.url().into());
        change(settings);
    })
}

#[tokio::test]
async fn both_channels_use_tls_through_the_proxy() {
    let proxy = Proxy::start();
    let rig = behind(&proxy, |_| {});
    let mut ears = rig.connect().await;
    let id = rig.sim.say("in");
    assert_eq!(shown(&ears.message().await.pieces), "in");
    assert_eq!(rig.sim.wait_ack(&id).await, 200);
    rig.chat.send(&text("out")).await.unwrap();
    assert_eq!(rig.sim.sent()[0].text(), "out");

    let mut ports = proxy.tunnels();
    ports.sort();
    ports.dedup();
    assert_eq!(ports.len(), 2, "{ports:?}");
}

#[tokio::test]
async fn an_untrusted_certificate_gets_no_secret() {
    let proxy = Proxy::start();
    let stranger = behind(&proxy, |_| {});
    let rig = behind(&proxy, |s| s.extra_roots_pem = stranger.sim.ca_pem().map(Into::into));
    let down = rig.listen().down().await;
    assert!(down.contains("certificate"), "{down}");
    assert_eq!(rig.chat.send(&text("out")).await, Err(ChatError::Offline));
    assert_eq!(rig.sim.calls().len(), 0);
}

#[test]
fn bad_settings_are_refused_by_name() {
    type Change = fn(&mut Settings);
    let cases: [(Change, _); 7] = [
        (|s| s.app_id.clear(), SettingsError::EmptyCredentials),
        (|s| s.app_secret = "".into(), SettingsError::EmptyCredentials),
        (|s| s.base_url = Some("feishu.test".into()), SettingsError::BaseUrl),
        (|s| s.base_url = Some("localhost:9000".into()), SettingsError::BaseUrl),
        (|s| s.base_url = Some("http://localhost/?a".into()), SettingsError::BaseUrl),
        (|s| s.proxy = Some("http://[".into()), SettingsError::Proxy),
        (|s| s.extra_roots_pem = Some("ca.pem".into()), SettingsError::ExtraRoots),
    ];
    for (change, expected) in cases {
        let mut settings = Settings::new(Brand::Lark, "cli_1", "secret".into());
        change(&mut settings);
        assert_eq!(Feishu::new(settings).unwrap_err(), expected);
    }
}

#[tokio::test]
async fn the_log_and_the_reasons_hold_no_text_or_credential() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    // Process-wide, because tracing's cache of interested loggers races with tests that have none.
    logger.with_writer(Arc::new(file.reopen().unwrap())).init();

    let rig = Rig::new();
    rig.sim.inject(Fault::reset().on(CallKind::Upgrade).once());
    rig.sim.inject(Fault::handshake(514, None).once());
    let mut ears = rig.listen();
    ears.until_up().await;
    rig.sim.wait_connected().await;
    rig.sim.say("planted words");
    ears.message().await;
    rig.sim.wait_ack(&rig.sim.push_event("planted garbage")).await;
    for fault in [Fault::reset(), Fault::code(230028)] {
        rig.sim.inject(fault.once());
        rig.chat.send(&text("planted answer")).await.unwrap_err();
    }

    let log = std::fs::read_to_string(file.path()).unwrap();
    assert!(log.contains("230028") && log.contains("status 514"), "{log}");
    for secret in ["planted", "ticket=", "access_key", "Bearer", rig.sim.app_secret()] {
        assert!(!log.contains(secret), "{secret} is in the log");
    }
}
