//! What the console shows, and whom it takes for another site.

use larkrein_core::guard::Manifest;
use larkrein_core::guard::state::Provenance;
use larkrein_core::guard::view::{Outcome, Search};
use larkrein_core::{Timestamp, visible};
use serde_json::json;

use super::manifest;

#[test]
fn a_search_matches_what_a_record_says_and_not_its_hashes() {
    let line = json!({
        "seq": 777, "at": 1, "event": "refused", "status": "denied", "agent": "After_Sale",
        "tool": "create_refund", "trace": "abcdef0123456789abcdef0123456789", "mac": "feed",
        "arguments": {"order": "A100001", "amount": 50, "reason": "漏水 \"badly\"", "path": "C:\\x"},
        "arguments_digest": "beef",
    });
    for (typed, outcome, is_found) in [
        ("", None, true),
        ("  REFUND　ａ１００００１ ", None, true),
        ("漏水 50 amount denied", None, true),
        ("\"badly\" c:\\x", None, true),
        ("refund kettle", None, false),
        ("agent:after_sale Tool： create_refund", None, true),
        ("tool:refund", None, false),
        ("agent:create_refund", None, false),
        ("ABCDEF01", None, true),
        ("abc", None, false),
        ("feed", None, false),
        ("beef", None, false),
        ("777", None, false),
        ("status", None, false),
        ("refund", Some(Outcome::Refused), true),
        ("refund", Some(Outcome::Succeeded), false),
    ] {
        let found = Search::new(typed, outcome).matching(&line.to_string());
        assert_eq!(found.is_some(), is_found, "{typed:?} {outcome:?}");
    }
}

#[test]
fn a_cell_says_on_what_terms_a_call_would_pass() {
    let head = "agents: { a: { domain: x } }\napprovers: { ann: {}, bob: {} }";
    for (keys, expected) in [
        ("side_effect: readonly", Some((0, false, false))),
        ("side_effect: mutating", Some((1, false, false))),
        ("side_effect: readonly\n    domain: y", Some((1, false, false))),
        ("side_effect: readonly\n    ask_when: time.hour > 17", Some((0, true, false))),
        ("side_effect: readonly\n    when: time.hour > 17", Some((0, false, true))),
        ("side_effect: readonly\n    when: agent.name == 'b'", None),
        ("side_effect: dangerous", None),
        ("side_effect: dangerous\n    enabled: true", Some((2, false, false))),
    ] {
        let manifest = manifest(head, &format!("allowed_agents: [a]\n    {keys}"));
        let access = manifest.access("a", manifest.tool("t").unwrap());
        let terms = access.map(|it| (it.approvals, it.sometimes_asks, it.is_conditional));
        assert_eq!(terms, expected, "{keys}");
    }
}

#[test]
fn the_matrix_filters_and_pages_both_ways() {
    let tool = |n| {
        json!({"name": format!("t{n:02}"), "side_effect": "readonly", "allowed_agents": [format!("a{n:02}")],
            "http": {"method": "GET", "url": "http://api.test/"}})
    };
    let text = json!({"tools": (0..50).map(tool).collect::<Vec<_>>()}).to_string();
    let manifest = Manifest::parse(&text).unwrap();
    let matrix = manifest.matrix(("", usize::MAX), ("Ａ1， a49", 1));
    assert_eq!((matrix.tools.items[0].name(), matrix.tools.has_more()), ("t40", false));
    assert_eq!((matrix.agents.items, matrix.agents.total), (vec!["a18", "a19", "a49"], 11));
}

#[test]
fn days_and_times_are_the_manifests() {
    let manifest = manifest("utc_offset: '-05:00'", "side_effect: readonly");
    let end = manifest.end_of_day("1970-01-01").unwrap();
    assert_eq!(end, Timestamp::from_millis(29 * 3_600_000));
    assert_eq!(manifest.local_time(end, "%F %T"), "1970-01-02 00:00:00");
    assert_eq!(["9999-12-31", "soon"].map(|day| manifest.end_of_day(day)), [None; 2]);
}

#[test]
fn another_port_or_an_opaque_origin_is_another_site() {
    for (fetch_site, origin, is_foreign) in [
        (Some("same-origin"), Some("https://proxy.test"), false),
        (Some("same-site"), Some("http://guard.test:7310"), true),
        (Some("cross-site"), None, true),
        (None, Some("http://guard.test:7310"), false),
        (None, Some("https://public.test"), false),
        (None, Some("http://public.test"), true),
        (None, Some("http://guard.test:8000"), true),
        (None, Some("null"), true),
        (None, None, false),
    ] {
        let provenance = Provenance { fetch_site, origin, host: Some("guard.test:7310") };
        let public_url = Some("https://Public.test:443/guard/");
        assert_eq!(provenance.is_foreign(public_url), is_foreign, "{provenance:?}");
    }
}

#[test]
fn nothing_in_what_is_approved_is_invisible() {
    let shown = visible("中\u{202e}\r\u{ad}\u{3164}\u{e0041}\n");
    assert_eq!(shown, "中\\u{202e}\\u{d}\\u{ad}\\u{3164}\\u{e0041}\n");
}
