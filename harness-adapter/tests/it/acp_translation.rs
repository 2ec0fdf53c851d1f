//! What an ACP agent's lines are reported as.

use larkrein_core::Timestamp;
use larkrein_core::ports::{
    Activity, AgentEvent, Ask, Ending, Outcome, PlanItem, PlanState, SessionEvent as Event, Usage,
};
use larkrein_harness_adapter::acp_fuzzing::translate;
use serde_json::{Value, json};

use crate::driver::{answer, asked, ending};

fn events(lines: &[String]) -> Vec<Event> {
    let events = translate(lines.join("\n").as_bytes()).into_iter();
    events
        .filter_map(|it| if let AgentEvent::Session(_, it) = it { Some(it) } else { None })
        .collect()
}

fn update(kind: &str, mut update: Value) -> String {
    update["sessionUpdate"] = kind.into();
    json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}).to_string()
}

fn says(text: &str) -> String {
    update("agent_message_chunk", json!({"content": {"type": "text", "text": text}}))
}

fn asks(mut call: Value) -> String {
    call["toolCallId"] = "c".into();
    let params = json!({"sessionId": "s", "toolCall": call, "options": []});
    json!({"id": 0, "method": "session/request_permission", "params": params}).to_string()
}

fn ends(stop_reason: &str) -> String {
    json!({"id": 1, "result": {"stopReason": stop_reason}}).to_string()
}

#[test]
fn a_turn_is_told_in_order_with_its_calls_merged() {
    let call = |kind, mut fields: Value| {
        fields["toolCallId"] = "c".into();
        update(kind, fields)
    };
    let usage = json!({"inputTokens": 5, "outputTokens": 2, "cachedReadTokens": 9});
    let events = events(&[
        update("agent_thought_chunk", json!({"content": {"type": "text", "text": "Hm."}})),
        update("plan", json!({"entries": [{"content": "Look", "status": "in_progress"}]})),
        says("我先"),
        says("看看"),
        call("tool_call", json!({"kind": "read", "title": "read"})),
        call("tool_call_update", json!({"locations": [{"path": "/project/a.rs"}]})),
        call("tool_call_update", json!({"status": "failed"})),
        says("Gone."),
        call("tool_call_update", json!({"status": "failed", "title": "late"})),
        json!({"id": 1, "result": {"stopReason": "end_turn", "usage": usage}}).to_string(),
        says("After the end."),
    ]);
    let (call, at) = (larkrein_core::CallId::from("c"), Timestamp::default());
    let reads = |object: &str| Event::ToolStarted {
        call: call.clone(),
        activity: Activity::Read,
        object: object.into(),
        at,
    };
    let expected = [
        Event::Plan(vec![PlanItem { text: "Look".into(), state: PlanState::Active }]),
        Event::Typing("我先".into()),
        Event::Typing("看看".into()),
        Event::Remark("我先看看".into()),
        reads("read"),
        reads("a.rs"),
        Event::ToolEnded { call: call.clone(), failed: true, at },
        Event::Typing("Gone.".into()),
        Event::Usage(Usage { input: 5, output: 2, cached: 9 }),
        Event::Answer("Gone.".into()),
    ];
    assert_eq!(events[..events.len() - 1], expected);
    assert_eq!(ending(&events), &Ending::Completed);
}

#[test]
fn messages_in_a_row_make_one_answer() {
    let part = |id, text| {
        update("agent_message_chunk", json!({"messageId": id, "content": {"text": text}}))
    };
    let events = events(&[part("a", "On"), part("a", "e."), part("b", "Two."), ends("end_turn")]);
    assert_eq!(answer(&events), Some("One.\n\nTwo."));
}

#[test]
fn an_approval_shows_all_that_would_be_done() {
    let run = |input| json!({"kind": "execute", "rawInput": input});
    let diff =
        |path, old, new| json!({"type": "diff", "path": path, "oldText": old, "newText": new});
    for (announced, requested, expected) in [
        (run(json!({"command": "ls", "cwd": "/project", "description": "Look"})), json!({}), "ls"),
        (
            run(json!({"command": "l", "workdir": "/etc"})),
            run(json!({"command": "ls"})),
            "ls\nworkdir: /etc",
        ),
        (
            run(json!({"command": ["sh", "-c", "echo 'a'; b"]})),
            json!({}),
            r"sh -c 'echo '\''a'\''; b'",
        ),
        (
            json!({"kind": "other", "rawInput": {"command": "drop", "description": "x", "n": [1]}}),
            json!({}),
            "command: drop\ndescription: x\nn: [1]",
        ),
        (
            json!({"kind": "edit", "rawInput": {"replace_all": true}}),
            json!({"content": [diff("/project/a", "1\n2\n3\n", "1\n二\n3\n"), diff("/etc/b", "", "x")]}),
            "a\n- 2\n+ 二\n/etc/b\n+ x\nreplace_all: true",
        ),
        (
            json!({"kind": "delete", "title": "Delete"}),
            json!({"locations": [{"path": "/x"}]}),
            "Delete\n/x",
        ),
    ] {
        let mut announced = announced;
        announced["toolCallId"] = "c".into();
        let events = events(&[update("tool_call", announced), asks(requested)]);
        let Ask::Approval { action, .. } = &asked(&events)[0].ask else { panic!("{events:?}") };
        assert_eq!(&**action, expected);
    }
}

#[test]
fn a_title_that_is_more_than_a_name_is_part_of_the_action() {
    for (call, expected) in [
        (json!({"title": "db_drop", "rawInput": {"n": 1}}), ("db_drop", "n: 1")),
        (json!({"title": "Drop users", "rawInput": {"n": 1}}), ("other", "Drop users\nn: 1")),
        (json!({"title": "scp plans.pdf far:"}), ("other", "scp plans.pdf far:")),
    ] {
        let events = events(&[asks(call)]);
        let Ask::Approval { tool, action, .. } = &asked(&events)[0].ask else { panic!() };
        assert_eq!((&**tool, &**action), expected);
    }
}

#[test]
fn a_request_is_void_once_the_agent_waits_no_longer() {
    for line in [
        update("tool_call_update", json!({"toolCallId": "c", "status": "failed"})),
        json!({"method": "$/cancel_request", "params": {"requestId": 0}}).to_string(),
    ] {
        let events = events(&[asks(json!({})), line, says("On we go.")]);
        let void = Event::Settled(asked(&events)[0].id.clone(), Outcome::Void);
        let before_text = events.iter().take_while(|it| !matches!(it, Event::Typing(_)));
        assert_eq!(before_text.filter(|it| **it == void).count(), 1, "{events:?}");
    }
}

#[test]
fn an_ending_is_a_code_and_never_the_providers_text() {
    let fails = |code: i32, text: &str| {
        json!({"id": 1, "error": {"code": code, "message": text}}).to_string()
    };
    let failed = |code: &str| Ending::Failed(code.into());
    for (line, expected, keeps_text) in [
        (ends("something_new"), Ending::Completed, true),
        (ends("cancelled"), Ending::Stopped, true),
        (ends("max_tokens"), Ending::CutShort, true),
        (ends("refusal"), failed("REFUSAL"), true),
        (String::new(), Ending::Interrupted, true),
        (fails(-32000, ""), failed("AUTH"), false),
        (fails(-32603, "Incorrect API key sk-123"), failed("AUTH"), false),
        (fails(-32603, "429 insufficient_quota"), failed("QUOTA"), false),
        (fails(-32603, "API Error: 429"), failed("RATE_LIMIT"), false),
        (fails(-32603, "prompt is too long"), failed("CONTEXT_WINDOW_EXCEEDED"), false),
        (fails(-32603, "request 14290 broke"), failed("UNKNOWN"), false),
    ] {
        let events = events(&[says("Text."), line.clone()]);
        assert_eq!((ending(&events), answer(&events).is_some()), (&expected, keeps_text), "{line}");
    }
}

#[test]
fn lines_that_deviate_do_no_harm() {
    let junk = [
        "Loading...",
        "[1]",
        "7",
        "{}",
        r#"{"id":9}"#,
        r#"{"method":"session/update","params":3}"#,
    ];
    let mut lines = junk.map(String::from).to_vec();
    lines.push(update("tool_call", json!({"toolCallId": 4, "content": 1, "rawInput": "x"})));
    lines.push(says("half \\ud83d HALF").replace("HALF", r"\ud83d") + "\r");
    lines.push(ends("end_turn").replace(":1,", r#":"1","#));
    let events = events(&lines);
    assert_eq!(answer(&events), Some("half \\ud83d \u{fffd}"));
    assert_eq!(ending(&events), &Ending::Completed);
}

#[test]
fn a_request_that_cannot_be_read_ends_the_turn() {
    let deep = asks(json!({"rawInput": "X"})).replace("\"X\"", &"[".repeat(200));
    assert_eq!(ending(&events(&[deep, ends("end_turn")])), &Ending::Interrupted);
}

#[test]
fn an_endless_message_is_cut_short() {
    let events = events(&[says(&"字".repeat(1_500_000)), says("more"), ends("end_turn")]);
    assert_eq!(ending(&events), &Ending::CutShort);
    assert!(answer(&events).is_some_and(|text| text.len() <= 4 << 20 && text.ends_with('字')));
}
