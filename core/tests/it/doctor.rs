//! The verdicts that the stand-in and the scripted agent cannot bring about.

use std::time::Duration;

use larkrein_core::doctor::Verdict::{Failed, Ok as Fine, Unknown, Warning};
use larkrein_core::doctor::live::{self, DeadConnection};
use larkrein_core::doctor::{self, Check, Daemon};
use larkrein_core::ports::{AgentLink, ChatError, Gating, Trouble};
use larkrein_core::service::{Environment, Service};

#[test]
fn what_is_seen_gives_the_verdict() {
    let check = Check("it");
    let dsh = |version| doctor::dsh(check, &AgentLink::Standby, Some(version));
    let acp = |trouble| doctor::acp(check, Ok("a 1".into()), Some(&AgentLink::Down(trouble)));
    let mut lingering = DeadConnection::default();
    assert_eq!(lingering.count(check, Duration::ZERO, 1), None);
    assert_eq!(lingering.count(check, Duration::from_secs(9), 2), None);
    for (finding, expected) in [
        (dsh("0.1.1-rc.9"), Failed),
        (dsh("dsh v0.1.2-alpha.3"), Fine),
        (dsh("0.10.0"), Fine),
        (dsh("usage: dsh"), Unknown),
        (acp(Trouble::LoginNeeded), Failed),
        (acp(Trouble::CannotStart), Warning),
        (doctor::gating(check, Some(Gating::NeverAsks)), Warning),
        (doctor::gating(check, Some(Gating::Off)), Failed),
        (doctor::disk(Ok(500 << 20)), Warning),
        (doctor::connections(&Ok(1), &Daemon::Stopped, true), Fine),
        (doctor::connections(&Ok(2), &Daemon::Stopped, true), Failed),
        (doctor::connections(&Ok(1), &Daemon::Ailing("mute".into()), false), Unknown),
        (live::tables(check, Some((3, ChatError::CardRejected(1)))), Failed),
        (live::tables(check, Some((4, ChatError::Offline))), Unknown),
        (lingering.give_up(check), Warning),
        (DeadConnection::default().give_up(check), Unknown),
        (live::brand(check, true, false), Fine),
    ] {
        assert_eq!(finding.verdict, expected, "{finding:?}");
    }
}

#[test]
fn a_service_takes_no_database_url_and_no_line_break() {
    let variables = [("PG", "postgres://db"), ("PATH", "/bin\nExecStartPre=/x"), ("OTHER", "1")];
    let sorted = Environment::sort(variables.map(|(k, v)| (k.into(), v.into())), Some("PG"));
    assert_eq!(sorted.secret_script(), "export PG='postgres://db'\n");
    assert_eq!(Vec::from_iter(sorted.open.keys()), ["PATH"]);
    assert!(Service::new("/larkrein", "/a.toml", &sorted, "/s").is_err());
}
