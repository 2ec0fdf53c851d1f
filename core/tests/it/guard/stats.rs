use std::time::Duration;

use larkrein_core::Timestamp;
use larkrein_core::guard::{Entry, Event, Histogram, Shift, Stats, Status, Trial};

fn entry(tool: &str, event: Event, status: Option<Status>) -> Entry {
    Entry { tool: tool.to_owned(), event, status, ..Entry::default() }
}

#[test]
fn a_call_counts_once_by_the_entry_that_ends_it() {
    let spared = |event| Entry { would_refuse: "when".to_owned(), ..entry("t", event, None) };
    let tried = |would, status| Entry {
        candidate: Some(Trial { would, rule: String::new() }),
        ..entry("t", Event::Refused, Some(status))
    };
    let mut stats = Stats::default();
    for entry in [
        spared(Event::Asked),
        entry("t", Event::Allowed, None),
        spared(Event::Intent),
        spared(Event::Finished),
        entry("t", Event::Replayed, None),
        entry("t", Event::Finished, Some(Status::Failed)),
        entry("t", Event::Refused, Some(Status::Unavailable)),
        tried(Shift::Refuse, Status::Pending),
        tried(Shift::Refuse, Status::Limited),
        tried(Shift::Pass, Status::Denied),
        entry("", Event::Admin, None),
        entry("prompts/list", Event::Finished, None),
        entry("prompts/list", Event::Finished, None),
    ] {
        stats.add(&entry);
    }
    let it = &stats.tools()["t"].total;
    assert_eq!([it.succeeded, it.failed, it.refused, it.waiting, it.repeated], [1, 2, 2, 1, 1]);
    assert_eq!([it.calls, it.would_refuse, it.would_pass], [7, 2, 1]);
    assert_eq!((it.success_rate(), stats.total().calls), (Some(0.2), 8));
}

#[test]
fn made_up_names_and_long_trails_take_bounded_room() {
    let mut stats = Stats::by_time(Duration::from_secs(1));
    for n in 0..2000 {
        let at = Timestamp::from_millis(n * 500);
        stats.add(&Entry { at, ..entry("t", Event::Finished, None) });
        stats.add(&entry(&n.to_string(), Event::Refused, Some(Status::Limited)));
    }
    let buckets = &stats.tools()["t"].buckets;
    assert_eq!((stats.tools().len(), buckets.len(), stats.total().calls), (1025, 400, 4000));
    assert_eq!(buckets[&Timestamp::from_millis(999_000)].calls, 2);
}

#[test]
fn percentiles_are_close_and_stay_within_what_was_seen() {
    for (latencies, expected) in [
        (vec![], [None; 3]),
        (vec![42; 9], [Some(42); 3]),
        (Vec::from_iter(1..=1000), [500, 950, 1000].map(Some)),
        (vec![0, 0, 0, u64::MAX], [0, u64::MAX, u64::MAX].map(Some)),
    ] {
        let mut histogram = Histogram::default();
        latencies.into_iter().for_each(|millis| histogram.record(millis));
        assert_eq!([50, 95, 100].map(|percent| histogram.percentile(percent)), expected);
    }
}
