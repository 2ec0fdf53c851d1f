use std::collections::BTreeMap;

use larkrein_core::Timestamp;
use larkrein_core::guard::state::{Transaction, VAULT};
use larkrein_core::guard::{Edit, Hits, Keyring, Redactor, Versioned};

use super::manifest;

fn redactor(master: u8, unmasked: &str) -> Redactor {
    let keyring = Keyring::new([master; 32]);
    let mut setting = Transaction::new(Timestamp::default(), &keyring, BTreeMap::new());
    setting.set_secret("k", "open sesame/42").unwrap();
    let Edit::Put { value, .. } = setting.finish().unwrap().unwrap().changes.remove(0).edit else {
        panic!()
    };
    let read = [(VAULT.to_owned(), Some(Versioned { version: 1, value, lapses_at: None }))];
    let vault = Transaction::new(Timestamp::default(), &keyring, read.into()).vault();
    let manifest = manifest(
        "masks: { badge: 'E-[0-9]{4}' }",
        &format!("side_effect: readonly\n    unmasked: [{unmasked}]"),
    );
    Redactor::new(&keyring, &manifest, &vault, manifest.tool("t").map(|tool| &**tool))
}

/// The masked text without its fingerprints.
fn masked(redactor: &Redactor, text: &str) -> String {
    let masked = redactor.mask(text, &mut Hits::new());
    regex::Regex::new(r":[0-9a-f]{6}\]").unwrap().replace_all(&masked, "]").into_owned()
}

#[test]
fn each_span_is_found_on_the_original_and_replaced_once() {
    let key = ["sk-proj-", "a1B2c3D4e5F6-13800138000-g7H8i9J0k1L2"].concat();
    for (text, expected) in [
        ("11010519491231002X。", "[id_number]。"),
        ("身份证440524188001010014号", "身份证[id_number]号"),
        ("order 110105194912310021", "order 110105194912310021"),
        ("电话138-0013-8000或１３８００１３８０００", "电话[phone]或[phone]"),
        (&key, "[secret]"),
        ("task-abcdefghijklmnopqrst", "task-abcdefghijklmnopqrst"),
        (r"data: \u53f713800138000\n13900139000", r"data: \u53f7[phone]\n[phone]"),
        (r"\u53f711010519491231002X", r"\u53f7[id_number]"),
        ("?to=%2B8613800138000 LIKE '%13800138000'", "?to=%2B[phone] LIKE '%[phone]'"),
        ("user_13800138000_a.jpg 008613800138000", "user_[phone]_a.jpg [phone]"),
        ("%201735689600123 at_1735689600123", "%201735689600123 at_1735689600123"),
        (
            "{\"token\": \"abc\"}\n{\"a\": 13800138000}\n",
            "{\"token\": \"[secret]\"}\n{\"a\": \"[phone]\"}\n",
        ),
        (
            r#"{"password": [ "old", "new" ], "tags": ["a"]}"#,
            r#"{"password": [ "[secret]", "[secret]" ], "tags": ["a"]}"#,
        ),
        ("badge E-1234", "badge [badge]"),
        ("open sesame/42 open%20sesame%2F42 b3BlbiBzZXNhbWUvNDI=", "[vault] [vault] [vault]="),
        (
            r#"{"z": 1735689600123, "a": 13800138000, "n": 123456789012345678901234.10}"#,
            r#"{"z": 1735689600123, "a": "[phone]", "n": 123456789012345678901234.10}"#,
        ),
        (
            r#"{"password": "x y", "next_page_token": "abc", "token": {"n": 1}}"#,
            r#"{"password": "[secret]", "next_page_token": "abc", "token": {"n": 1}}"#,
        ),
        (r#"{"\u00313800138000": "\"open sesame\/42\""}"#, r#"{"[phone]": "\"[vault]\""}"#),
        (r#"["{\"密码\":123456}"]"#, r#"["{\"密码\":\"[secret]\"}"]"#),
    ] {
        assert_eq!(masked(&redactor(1, ""), text), expected);
    }
}

#[test]
fn a_tool_can_be_excepted_from_any_mask_but_the_vault() {
    let text = "13800138000 E-1234 open sesame/42";
    assert_eq!(masked(&redactor(1, "phone, badge, secret"), text), "13800138000 E-1234 [vault]");
}

#[test]
fn a_fingerprint_depends_on_the_master_key() {
    let under = |master| redactor(master, "").mask("13800138000", &mut Hits::new());
    assert!(under(1) == under(1) && under(1) != under(2));
}
