use std::time::Duration;

use larkrein_core::guard::watch::{Alarm, AlertPace, Alerts};
use larkrein_core::guard::{Entry, Event, Status};
use larkrein_core::{Language, Timestamp};

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_millis(1_800_000_000_000) + Duration::from_secs(seconds)
}

/// Of each minute's hundred calls, this many fail, are refused, and have a value masked.
fn kinds_after(minutes: &[(u64, [u64; 3])]) -> String {
    let (mut alerts, mut now) = (Alerts::new(AlertPace::default()), 0);
    for (stretch, [failed, refused, masked]) in minutes {
        for _ in 0..*stretch {
            for n in (0..100).rev() {
                let is = |count: &u64| n * count % 100 < *count;
                let (event, status) = match (is(failed), is(refused)) {
                    (true, _) => (Event::Finished, Some(Status::Failed)),
                    (_, true) => (Event::Refused, Some(Status::Denied)),
                    _ => (Event::Finished, None),
                };
                let masked = is(masked).then(|| ("phone".to_owned(), 1)).into_iter().collect();
                let entry = Entry { tool: "t".into(), event, status, masked, ..Entry::default() };
                alerts.observe(at(now), &entry);
            }
            now += 60;
        }
    }
    let Some(bulletin) = alerts.take(at(now + 3600)) else { return String::new() };
    let json = bulletin.json(Language::En, "here");
    json["alerts"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn only_a_departure_from_the_usual_is_an_alarm() {
    for (minutes, expected) in [
        (&[(60, [5, 0, 100])][..], ""),
        (&[(30, [2, 0, 0]), (3, [50, 0, 0])], "failures"),
        (&[(30, [10, 0, 0]), (10, [25, 0, 0])], ""),
        (&[(30, [0, 1, 0]), (3, [0, 60, 0])], "refusals"),
        (&[(1, [100, 0, 0])], "failures"),
        (&[(30, [0, 0, 1]), (1, [0, 0, 100])], "masking"),
        (&[(30, [0, 0, 50]), (10, [0, 0, 100])], ""),
    ] {
        assert_eq!(kinds_after(minutes), expected, "{minutes:?}");
    }
}

#[test]
fn alarms_share_a_message_keep_their_distance_and_rest() {
    let mut alerts = Alerts::new(AlertPace::default());
    let breaker = |n: u32| Alarm::OpenBreaker { tool: format!("t{n:04}") };
    (0..5000).for_each(|n| alerts.raise(at(0), breaker(n)));
    alerts.raise(at(9), Alarm::LedgerDown);
    assert!(alerts.take(at(9)).is_none());
    let text = alerts.take(at(10)).unwrap().text(Language::En, "here");
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[1].contains("ledger") && lines[21].contains("980 more"), "{text}");

    alerts.raise(at(20), breaker(0));
    assert_eq!(alerts.due(), None);
    alerts.raise(at(20), breaker(9999));
    assert_eq!(alerts.due(), Some(at(310)));
    alerts.take(at(310)).unwrap();
    alerts.raise(at(3610), breaker(0));
    assert_eq!(alerts.due(), Some(at(3620)));
}

#[test]
fn a_name_that_an_agent_chose_is_no_markup() {
    let mut alerts = Alerts::new(AlertPace::default());
    let entry = Entry { tool: "<at user_id=\"all\">\n".into(), ..Entry::default() };
    (0..10).for_each(|_| alerts.observe(at(0), &entry));
    insta::assert_snapshot!(alerts.take(at(10)).unwrap().text(Language::Zh, "here"), @"
    larkrein 告警（here）
    • ?at?user_id??all???：最近 5 分钟的 10 次调用中有 10 次被拒绝。可用 larkrein audit list 查看规则。
    ");
}
