use larkrein_core::Timestamp;
use larkrein_core::guard::rollout::{CallFile, Canary, Comparison, Judgement, Replay};
use larkrein_core::guard::sandbox::{Ending, Printed, Ran};
use larkrein_core::guard::state::{Job, Vault};
use larkrein_core::guard::{Call, Caller, Entry, Event, Keyring, Manifest, Redactor, TraceId};
use serde_json::{Value, json};

/// Thursday, 08:00 in China.
const NOW: Timestamp = Timestamp::from_millis(0);

/// `keys` are separated by `; `, and start with the side effect.
fn manifest(agent: &str, keys: &str) -> Manifest {
    let head = format!("agents: {{ a: {{ {agent} }} }}\napprovers: {{ ann: {{}}, bob: {{}} }}");
    super::manifest(&head, &format!("side_effect: {keys}").replace("; ", "\n    "))
}

fn call(arguments: Value) -> Call {
    let (id, tool) = ("1".to_owned(), "t".to_owned());
    Call { id, trace: TraceId::new([1; 16]), tool, arguments, idempotency_key: None }
}

#[test]
fn shadow_relaxes_grants_and_conditions_and_nothing_else() {
    for (keys, n, expected) in [
        ("readonly; allowed_agents: [a]", 1, "allow"),
        ("readonly", 1, "allow by shadow"),
        ("readonly; allowed_agents: [a]; when: args.n > 5", 1, "allow by shadow"),
        ("readonly; allowed_agents: [a]; when: 1 / args.n > 5", 0, "allow by shadow"),
        ("readonly", 10, "invalid"),
        ("readonly; enabled: false", 1, "deny"),
        ("readonly; domain: finance", 1, "ask by shadow"),
        ("mutating", 1, "ask by shadow"),
        ("mutating; approvers: []", 1, "deny"),
        ("mutating; requires_approval: false; ask_when: args.n > 0", 1, "ask by shadow"),
        ("mutating; requires_approval: false; ask_when: 1 / args.n > 0", 0, "deny"),
        ("dangerous", 1, "deny"),
        ("dangerous; enabled: true", 1, "ask_two by shadow"),
    ] {
        let keys = format!("{keys}; parameters: {{ n: {{ type: integer, maximum: 9 }} }}");
        let manifest = manifest("shadow: true, domain: order", &keys);
        let judge = |caller| Judgement::from(&manifest.judge(&caller, "t", &json!({"n": n}), NOW));
        assert_eq!(judge(Caller::new("a")).to_string(), expected, "{keys}");
        let with_token = Caller { scope: Some([].into()), ..Caller::new("a") };
        assert_eq!(judge(with_token).to_string(), "deny", "{keys}");
    }
}

#[test]
fn a_candidate_says_how_it_differs() {
    let (granted, asks) = ("readonly; allowed_agents: [a]", "mutating; allowed_agents: [a]");
    for (live, candidate, expected) in [
        (("", granted), ("", granted), "Agree"),
        (("", granted), ("", "readonly"), "Refuse"),
        (("", granted), ("shadow: true", "readonly"), "Refuse"),
        (("", granted), ("", asks), "Ask"),
        (("", asks), ("", "dangerous; enabled: true; allowed_agents: [a]"), "Ask"),
        (("", asks), ("", granted), "Pass"),
        (("", "readonly"), ("", asks), "Pass"),
        (("shadow: true", "readonly"), ("", "readonly"), "Refuse"),
        (("shadow: true", "readonly"), ("", granted), "Pass"),
    ] {
        let (caller, call) = (Caller::new("a"), call(json!({})));
        let verdict = manifest(live.0, live.1).judge(&caller, "t", &call.arguments, NOW);
        let trial = manifest(candidate.0, candidate.1).trial(&verdict, &caller, &call, NOW);
        assert_eq!(format!("{:?}", trial.would), expected, "{live:?} {candidate:?}");
    }
}

/// The entry that ends the call, as the gateway makes it.
fn record(manifest: &Manifest, arguments: Value) -> Entry {
    let (keyring, call) = (Keyring::new([7; 32]), call(arguments));
    let redactor = Redactor::new(&keyring, manifest, &Vault::default(), None);
    let verdict = manifest.judge(&Caller::new("a"), "t", &call.arguments, NOW);
    let mut entry = match verdict.decision {
        Ok(permit) => {
            Job::new(&keyring, "a", call, permit, &verdict.rule, &redactor).entry(Event::Finished)
        }
        Err(refusal) => Entry {
            rule: verdict.rule,
            arguments: manifest.refused_arguments("t", &call.arguments, &redactor),
            ..Entry::about(Event::Refused, "a", &call).ending_in(Some(&refusal))
        },
    };
    verdict.notes.write(&mut entry);
    entry
}

fn upshot(call: &Comparison) -> String {
    let doubt = call.doubt.map(|doubt| format!(" {doubt:?}")).unwrap_or_default();
    format!("{:?} {}{doubt}", call.finding, call.new)
}

#[test]
fn a_replay_judges_all_that_the_record_settles_and_no_more() {
    let rest = "allowed_agents: [a]; when: args.n < 9; parameters: { n: { type: integer }, \
                to: { type: string, pattern: '1[0-9]+' }, page: { type: integer, default: 1 } }";
    let (read, write) = ("readonly", "mutating; requires_approval: false");
    for (effect, n, (from, to), expected) in [
        (read, json!(5), ("", ""), "Unchanged allow"),
        (read, json!(50), ("", ""), "Unchanged deny"),
        (read, json!("x"), ("", ""), "Unchanged invalid"),
        (read, json!(5), ("[a]", "[]"), "Changed deny"),
        (read, json!(5), ("readonly", "mutating"), "Changed ask"),
        (read, json!(5), ("< 9", "< 3"), "CannotJudge allow Summarised"),
        (
            read,
            json!(5),
            ("; when: args.n < 9", "; ask_when: args.n < 3"),
            "CannotJudge allow Summarised",
        ),
        (
            read,
            json!(5),
            ("when: args.n < 9", "requires_approval: true; when: args.n < 3"),
            "Changed ask Summarised",
        ),
        (read, json!(5), ("args.n < 9", "time.hour == 9"), "Changed deny"),
        (read, json!(5), ("args.n < 9", "time.hour == 8"), "Unchanged allow"),
        (read, json!(5), ("1[0-9]+", "2[0-9]+"), "CannotJudge allow Summarised"),
        (read, json!(5), ("type: string", "type: string, description: Who"), "Unchanged allow"),
        (read, json!(5), ("{ n:", "{ x: { type: any, required: false }, n:"), "Unchanged allow"),
        (read, json!(5), ("{ n:", "{ x: { type: any }, n:"), "Changed invalid"),
        (read, json!(5), ("to:", "whom:"), "Changed invalid"),
        (read, json!(50), ("< 9", "< 99"), "CannotJudge allow NotKept"),
        (read, json!(50), ("; when: args.n < 9", ""), "Changed allow"),
        (write, json!(5), ("< 9", "< 3"), "Changed deny"),
        (write, json!(50), ("< 9", "< 99"), "Changed allow"),
        (write, json!(5), ("integer }", "integer, maximum: 7 }"), "Unchanged allow"),
        (write, json!(5), ("integer }", "integer, maximum: 3 }"), "Changed invalid"),
        (write, json!(5), ("1[0-9]+", "13[0-9]+"), "CannotJudge allow Masked"),
        (
            write,
            json!(5),
            ("args.n < 9", "args['to'].startsWith('13')"),
            "CannotJudge allow Masked",
        ),
        (write, json!(5), (", default: 1", ""), "CannotJudge allow Defaulted"),
    ] {
        let keys = format!("{effect}; {rest}");
        let (live, new) = (manifest("", &keys), manifest("", &keys.replacen(from, to, 1)));
        let entry = record(&live, json!({"n": n, "to": "13800138000"}));
        let call = Replay::new(&new, Some(&live)).entry(&entry).unwrap();
        assert_eq!(upshot(&call), expected, "{effect} {n}: {from} -> {to}");
    }
}

#[test]
fn a_replay_works_out_new_limits_from_the_times_of_the_calls() {
    let live = manifest("", "readonly; allowed_agents: [a]");
    let new = manifest("", "readonly; allowed_agents: [a]; rate_limit: 2/min; daily_cap: 3");
    let mut replay = Replay::new(&new, Some(&live));
    let rules = [0, 1, 2, 70, 140, 86_400].map(|second| {
        let at = Timestamp::from_millis(second * 1000);
        replay.entry(&Entry { at, ..record(&live, json!({})) }).unwrap().new.rule
    });
    let granted = "allowed_agents";
    assert_eq!(rules, [granted, granted, "rate_limit", granted, "daily_cap", granted]);
}

fn read(file: &[u8]) -> Result<String, String> {
    let manifest = manifest(
        "",
        "readonly; allowed_agents: [a]; when: time.hour < 12; parameters: { \
         order_id: { type: string, pattern: '00[0-9]' }, n: { type: number, maximum: 2, required: false }, \
         rush: { type: boolean, default: false }, note: { type: string, enum: [\"x,\\n\\\"y\\\"\"], required: false } }",
    );
    let calls = CallFile::new(&manifest, Some("a".to_owned()), None, false);
    let rows: Vec<_> = calls.rows(file)?.collect();
    let mut replay = Replay::new(&manifest, None);
    let shown = rows.iter().map(|row| match row.as_ref().map(|row| replay.row(row, NOW)) {
        Ok(call) => format!("{} {}", call.line.unwrap(), call.new),
        Err(bad) => format!("{} bad", bad.line),
    });
    Ok(Vec::from_iter(shown).join(", "))
}

#[test]
fn files_are_read_as_people_save_them() {
    for (file, expected) in [
        (
            "\u{feff} Tool ,Order ID,N,Rush\r\nt,007,1.5,TRUE\r\n\r\n,,,\r\nt,7,,\r\n",
            "2 allow, 5 invalid",
        ),
        ("tool;orderId;n\nt;007;1,5\nt;007;2,5", "2 allow, 3 invalid"),
        ("sep=|\ntool|order_id\nt|007", "3 allow"),
        ("tool\torder_id\nt\t007\nnone\t007", "2 allow, 3 deny"),
        ("tool,order_id,note\nt,007,\"x,\r\n\"\"y\"\"\"\nt,007,", "2 allow, 4 allow"),
        ("tool,order_id\nt,\"007\nt,007\nt,\"007\"\nt\nt,\"007\nt,007", "2 bad, 5 bad, 6 bad"),
        ("\r\ntool,order_id\r\nt,\"007\r\nt,\"007\r\n\r\nt,007\r\n", "3 bad, 6 allow"),
        ("sep=\t\ntool\torder_id\nt\t007", "3 allow"),
        ("tool,order_id,extra\nt,007,\nt,007,1", "2 allow, 3 invalid"),
        ("tool,arguments\nt,\"{\"\"order_id\"\":\"\"007\"\"}\"\nt,oops", "2 allow, 3 bad"),
        (
            "tool,order_id,Time\nt,007,2027/1/4 9:05\nt,007,2027-01-04 13:00:00\nt,007,2027-01-04T09:00Z\nt,007,1/4/27",
            "2 allow, 3 deny, 4 deny, 5 bad",
        ),
        (
            "\u{feff}{\"tool\":\"t\",\"arguments\":{\"order_id\":\"007\"},\"id\":1}\r\n\n{oops\n{\"tool\":\"t\",\"order_id\":7}\n{}",
            "1 allow, 3 bad, 4 invalid, 5 bad",
        ),
        ("", ""),
    ] {
        assert_eq!(read(file.as_bytes()).as_deref(), Ok(expected), "{file}");
    }
    assert_eq!(read(b"tool,order_id\nt,\xd6\xd0\nt,007").as_deref(), Ok("2 bad, 3 allow"));
    for (file, cause) in [
        (&b"\xff\xfet\0"[..], "CSV UTF-8"),
        (b"\xd6\xd0,tool", "CSV UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (b"[{}]", "JSON array"),
        (b"order_id\n007", "--tool"),
        (b"tool,n,n", "twice"),
        ("tool，n".as_bytes(), "ASCII commas"),
        (b"tool,n\rt,1\r", "CR alone"),
    ] {
        assert!(read(file).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn a_canary_that_gets_out_or_does_not_run_fails_the_sandbox() {
    let canary = Canary::new(&["/state".into()], Some("net:[1]".into()));
    for (printed, holds) in [
        ("net:[2]\nran\n", true),
        ("net:[1]\nran\n", false),
        ("can read /state\nnet:[2]\nran\n", false),
        ("", false),
    ] {
        let stdout = Printed { kept: printed.into(), total_bytes: printed.len() };
        let ran = Ran { ending: Ending::Exited(0), stdout, stderr: Printed::default() };
        assert_eq!(canary.outcome(&ran).is_ok(), holds, "{printed}");
    }
}
