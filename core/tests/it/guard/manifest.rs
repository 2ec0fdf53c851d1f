use larkrein_core::guard::Manifest;

use super::manifest_text;

#[test]
fn a_mistake_is_named_with_its_line() {
    for (keys, line, cause) in [
        ("rate_limt: 1/min", 6, "rate_limt"),
        ("rate_limit: 100", 6, "100/min"),
        ("rate_limit: 0/min", 6, "100/min"),
        ("side_effect: mutating", 6, "duplicate"),
        ("parameters: { a: { type: string, pattern: 'a)|(b' } }", 6, "regular expression"),
        ("parameters: { a: { type: integer, max_length: 3 } }", 6, "max_length"),
        ("parameters: { a: { type: integer, default: x } }", 6, "an integer"),
        ("when: 'args.a >'", 6, "CEL"),
        ("when: user.name == 'x'", 6, "`user`"),
        ("when: time.hours > 1", 6, "`hours`"),
        ("when: args.amount > 1", 3, "args.amount"),
        ("approvers: [nobody]", 6, "not an approver"),
        ("unmasked: [phones]", 6, "did you mean `phone`"),
        ("run: [sh, -c, x]", 3, "exactly one of"),
        ("when:", 3, "empty `when`"),
        ("parameters: { a: { type: string, pattern: } }", 6, "empty `pattern`"),
        ("timeout_ms: 3s", 6, "whole number"),
        ("allowed_agents: a", 6, "in brackets"),
        ("idempotent: 'true'", 6, "true or false"),
        ("timeout_ms: 0", 3, "timeout_ms"),
        ("rollback: { tool: t }", 3, "read-only"),
    ] {
        let error =
            Manifest::parse(&manifest_text("", &format!("side_effect: readonly\n    {keys}")))
                .unwrap_err();
        assert!(error.line == line && error.message.contains(cause), "{keys}: {error}");
    }
}

#[test]
fn what_would_weaken_a_promise_is_refused() {
    let readonly =
        "side_effect: readonly\n    allowed_agents: [a]\n    parameters: { p: { type: string } }";
    let with = |from, to| manifest_text("", readonly).replace(from, to);
    for (text, cause) in [
        (with("api.test", "{p}.test"), "in its host"),
        (with("api.test/", "api.test{p}"), "in its host"),
        (with("api.test", "me:pw@api.test"), "login"),
        (with("http://api.test/", "file:///etc"), "http://"),
        (with("GET,", "GET, headers: { X-User: '{p}' },"), "X-User"),
        (manifest_text("approvers: { a: {} }", readonly), "its own calls"),
        (
            manifest_text("approvers: { x: { open_id: ou_1 }, z: { open_id: ou_1 } }", readonly),
            "count as two",
        ),
        (manifest_text("servers: { s: { command: [x, '{secret:k}'] } }", readonly), "`env`"),
        (
            manifest_text("", "side_effect: dangerous\n    requires_approval: false"),
            "two approvers",
        ),
        (manifest_text("", "side_effect: mutating\n    fallback: 1"), "fallback"),
        (manifest_text("", "description: x"), "side_effect"),
    ] {
        let error = Manifest::parse(&text).unwrap_err();
        assert!(error.message.contains(cause), "{text}: {error}");
    }
}

#[test]
fn keywords_rates_and_ids_are_read_as_people_write_them() {
    let keys = "side_effect: Read-Only\n    rate_limit: 100 ／ Minutes\n    \
                parameters: { p: { type: String } }";
    let text = manifest_text("\u{feff}approvers: { x: { open_id: ' ou_1 ' } }", keys);
    let manifest = Manifest::parse(&text.replace('\n', "\r\n")).unwrap();
    assert_eq!(manifest.approver_with("ou_1"), Some("x"));
    let error = Manifest::parse(&format!("{text}    rollback: {{ tool: t }}")).unwrap_err();
    assert!(error.message.contains("is read-only"), "{error}");
}
