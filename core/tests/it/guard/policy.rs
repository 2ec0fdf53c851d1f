use larkrein_core::Timestamp;
use larkrein_core::guard::{Caller, Manifest};
use serde_json::{Value, json};

use super::manifest;

/// Thursday, 08:00 in China.
const NOW: Timestamp = Timestamp::from_millis(0);

fn outcome(manifest: &Manifest, agent: &str, arguments: &Value) -> String {
    match manifest.judge(&Caller::new(agent), "t", arguments, NOW).decision {
        Ok(permit) => permit.need.map_or("run".to_owned(), |need| format!("ask {}", need.count)),
        Err(refusal) => format!("{:?}", refusal.status),
    }
}

#[test]
fn only_what_is_granted_passes() {
    let head = "agents: { a: { domain: order, attributes: { tier: 2 } }, b: { roles: [staff] }, c: {} }\n\
                roles: { staff: { tools: [t], when: args.n < 10 } }\napprovers: { ann: {}, bob: {} }";
    for (keys, agent, n, expected) in [
        ("readonly", "a", 1, "Denied"),
        ("readonly", "b", 1, "run"),
        ("readonly", "b", 10, "Denied"),
        ("readonly; when: 'true'", "c", 1, "Denied"),
        ("readonly; allowed_agents: ['*']", "stranger", 1, "Denied"),
        ("readonly; allowed_agents: ['*']; when: agent.attributes.tier >= 2", "a", 1, "run"),
        ("readonly; allowed_agents: ['*']; when: agent.attributes.tier >= 2", "c", 1, "Denied"),
        ("readonly; when: args.n", "b", 1, "Denied"),
        ("readonly; when: args.n + 1 < 2.5 && time.hour == 8 && time.weekday == 4", "b", 1, "run"),
        ("readonly; when: agent.roles.exists(r, r == 'staff')", "b", 1, "run"),
        ("readonly; ask_when: args.n > 5", "b", 6, "ask 1"),
        ("readonly; ask_when: 1 / args.n > 5", "b", 0, "Denied"),
        ("readonly; allowed_agents: [a]; domain: order", "a", 1, "run"),
        (
            "readonly; allowed_agents: [a]; domain: finance; requires_approval: false",
            "a",
            1,
            "ask 1",
        ),
        ("readonly; enabled: false", "b", 1, "Denied"),
        ("mutating", "b", 1, "ask 1"),
        ("mutating; requires_approval: false", "b", 1, "run"),
        ("dangerous", "b", 1, "Denied"),
        ("dangerous; enabled: true", "b", 1, "ask 2"),
        ("dangerous; enabled: true; approvers: [ann, ann]", "b", 1, "Denied"),
    ] {
        let keys = format!("side_effect: {keys}; parameters: {{ n: {{ type: integer }} }}")
            .replace("; ", "\n    ");
        assert_eq!(
            outcome(&manifest(head, &keys), agent, &json!({"n": n})),
            expected,
            "{keys} {agent}"
        );
    }
}

#[test]
fn arguments_are_checked_whole() {
    let deep = (0..40).fold(json!(1), |inner, _| json!([inner]));
    for (declared, value, passes) in [
        ("type: string, pattern: '[A-Z0-9]{6}'", json!("ABC123"), true),
        ("type: string, pattern: '^[A-Z0-9]{6}$'", json!("ABC123\n"), false),
        ("type: string, pattern: 'a|b'", json!("a; rm"), false),
        ("type: string, max_length: 2", json!("中文"), true),
        ("type: string, max_length: 2", json!("abc"), false),
        ("type: string", json!(5), false),
        ("type: string", json!(null), false),
        ("type: string, required: false", json!(null), true),
        ("type: integer", json!(5.0), true),
        ("type: integer", json!(5.5), false),
        ("type: integer", json!("5"), false),
        ("type: number, maximum: 1", json!(1.01), false),
        ("type: string, enum: [a]", json!("b"), false),
        ("type: array, items: { type: boolean }", json!("[true]"), true),
        ("type: array, items: { type: boolean }", json!([true, 1]), false),
        ("type: object, properties: {}", json!({"extra": 1}), false),
        ("type: any", deep, false),
    ] {
        let keys = format!(
            "side_effect: readonly\n    allowed_agents: [a]\n    parameters: {{ p: {{ {declared} }} }}"
        );
        let expected = if passes { "run" } else { "Invalid" };
        assert_eq!(
            outcome(&manifest("", &keys), "a", &json!({"p": value})),
            expected,
            "{declared} {value}"
        );
    }
}
