//! The reading of logs, from recordings and from logs that a real dsh cannot be made to write.

use larkrein_core::Cursor;
use larkrein_core::ports::SessionEvent;
use larkrein_harness_adapter::fuzzing::translate;
use serde_json::{Value, json};

use super::bridge::lines;

/// A log in the making.
#[derive(Clone, Default)]
struct Log {
    events: Vec<Value>,
    time: u64,
}

impl Log {
    fn add(&mut self, kind: &str, data: Value) -> &mut Self {
        self.time += 1;
        self.events
            .push(json!({"type": kind, "seq": self.events.len(), "time": self.time, "data": data}));
        self
    }

    fn queue(&mut self, start: usize, text: &str) -> &mut Self {
        let message = json!({"source": {"kind": "user", "rpcId": text}, "content": [{"type": "text", "text": text}]});
        self.add(
            "agent/inbox/spliced",
            json!({"target": "next-turn", "start": start, "inserted": [message]}),
        )
    }

    fn start(&mut self) -> &mut Self {
        let number = self.events.iter().filter(|event| event["type"] == "turn/start").count() + 1;
        let claim = json!({"target": "next-turn", "start": 0, "removedCount": 1, "inserted": []});
        self.add("turn/start", json!({"turn": number})).add("agent/inbox/spliced", claim)
    }

    fn end(&mut self, kind: &str) -> &mut Self {
        self.add("turn/end", json!({"reason": {"kind": kind}}))
    }

    fn call(&mut self, tool: &str, arguments: Value) -> &mut Self {
        self.add(
            "tool/call",
            json!({"callId": "c", "name": tool, "arguments": arguments.to_string()}),
        )
    }

    fn result(&mut self, text: &str) -> &mut Self {
        let message =
            json!({"source": {"callId": "c"}, "content": [{"type": "text", "text": text}]});
        self.add("tool/result", json!({"message": message}))
    }

    fn approval(&mut self, tool: &str) -> &mut Self {
        self.add(
            "approval/asked",
            json!({"id": "a", "toolName": tool, "callId": "c", "reason": "why"}),
        )
    }

    /// A snapshot and pages, of one record each, and then `live`.
    fn read(&self, from: Option<&Cursor>, live: &str) -> Vec<SessionEvent> {
        let pages = self.events.iter().enumerate().rev().map(|(seq, event)| {
            format!(
                "{}\n",
                json!({"cursor": seq, "records": [{"event": event}], "hasMore": seq > 0})
            )
        });
        translate((pages.collect::<String>() + live).as_bytes(), from)
    }

    fn replay(&self, from: Option<&Cursor>) -> Vec<SessionEvent> {
        self.read(from, "")
    }

    fn cursor(&self) -> Cursor {
        match self.replay(None).pop() {
            Some(SessionEvent::CaughtUp { cursor, .. }) => cursor,
            other => panic!("{other:?}"),
        }
    }
}

fn recorded(recording: &str) -> Vec<String> {
    lines(&translate(recording.as_bytes(), None))
}

#[test]
fn a_failure_shows_its_code_and_never_the_providers_text() {
    let mut told = recorded(include_str!("recordings/0.2.1-failures.jsonl"));
    assert!(!told.concat().contains("Authentication Fails"));
    told.retain(|line| line.starts_with("ended") || line.starts_with("retry"));
    let turns: Vec<_> = told
        .split_inclusive(|line| line.starts_with("ended"))
        .map(|turn| turn.join(", "))
        .collect();
    assert_eq!(
        turns,
        [
            "retry 1, retry 2, ended Completed",
            "retry 1, ended Completed",
            r#"ended Failed("AUTH")"#,
            r#"ended Failed("QUOTA")"#,
            r#"retry 1, retry 2, ended Failed("SERVER")"#,
            "ended CutShort"
        ]
    );
}

#[test]
fn the_older_shapes_of_results_and_notices_are_read() {
    let mut told = recorded(include_str!("recordings/0.1.5-background.jsonl"));
    told.retain(|line| {
        ["spawned", "resumed", "tool done"].iter().any(|start| line.starts_with(start))
    });
    let child = "43614224-4ea6-47fa-bbd1-ede446825867";
    let (spawned, resumed) = (format!("spawned {child}"), format!("resumed {child}"));
    assert_eq!(
        told,
        [&spawned, "tool done", &resumed, "tool done", "spawned bash-1", "resumed bash-1"]
    );
}

#[test]
fn logged_pieces_of_text_are_typing_and_reasoning_is_not() {
    let told = recorded(include_str!("recordings/0.1.2-turn.jsonl"));
    let typed: String = told.iter().filter_map(|line| line.strip_prefix("typing ")).collect();
    assert_eq!(typed, "Hello, world.");
    assert_eq!(told[told.len() - 2..], ["answer Hello, world.", "ended Completed"]);
}

#[test]
fn a_prompt_queued_long_before_the_cursor_is_still_named() {
    let mut log = Log::default();
    log.queue(0, "a")
        .start()
        .queue(0, "b")
        .queue(1, "c")
        .queue(2, "d")
        .end("completed")
        .start()
        .end("completed");
    let from = log.cursor();
    log.start();
    assert_eq!(
        lines(&log.replay(Some(&from))),
        ["replaying", "turn", "claimed c: c", "caught up [d]"]
    );
}

#[test]
fn old_history_is_not_read() {
    let mut log = Log::default();
    // It would show, were it reached.
    log.queue(0, "ancient");
    for _ in 0..100 {
        log.queue(0, "old").start().end("completed");
    }
    log.queue(0, "open").start();
    let expected =
        ["replaying", "queued open", "turn", "claimed open: open", "caught up [] in part"];
    assert_eq!(lines(&log.replay(None)), expected);
}

#[test]
fn a_cursor_that_a_crash_erased_rewinds_and_no_turn_id_repeats() {
    let mut saved = Log::default();
    saved.queue(0, "kept").start().end("completed");
    let mut lost = saved.clone();
    lost.queue(0, "lost").start().end("completed");
    let mut rewritten = Log { time: 100, ..saved.clone() };
    rewritten.queue(0, "new").start().end("completed");

    let events = rewritten.replay(Some(&lost.cursor()));
    let expected =
        ["replaying", "queued new", "turn", "claimed new: new", "ended Completed", "caught up []"];
    assert_eq!(lines(&events), expected);
    let before = lost.replay(Some(&saved.cursor()));
    assert!(
        matches!((&before[2], &events[2]), (SessionEvent::TurnStarted(a), SessionEvent::TurnStarted(b)) if a != b)
    );
}

#[test]
fn a_turn_whose_end_was_never_logged_is_over_when_the_next_begins() {
    let mut log = Log::default();
    log.queue(0, "a").start().queue(0, "b").start();
    let events = log.replay(None);
    assert_eq!(lines(&events)[4..7], ["queued b", "ended Stopped", "turn"]);
    assert_eq!(
        lines(&log.replay(Some(&log.cursor()))),
        ["replaying", "turn", "claimed b: b", "caught up []"]
    );
}

#[test]
fn a_cursor_of_another_adapter_promises_nothing() {
    let mut log = Log::default();
    log.queue(0, "a").start().end("completed");
    assert_eq!(lines(&log.replay(Some(&"7".into()))), ["replaying", "caught up [] in part"]);
}

#[test]
fn an_approval_shows_all_that_would_run_or_is_not_asked() {
    let ls = || json!({"command": "ls", "description": "List"});
    for (calls, tool, action) in [
        (vec![("bash", ls())], "bash", Some("ls")),
        (
            vec![(
                "bash",
                json!({"command": "rm -r *", "workdir": "/", "sandbox_permissions": "all"}),
            )],
            "bash",
            Some("rm -r *\n\n{\n  \"sandbox_permissions\": \"all\",\n  \"workdir\": \"/\"\n}"),
        ),
        (
            vec![("mcp__x__y", ls())],
            "mcp__x__y",
            Some("{\n  \"command\": \"ls\",\n  \"description\": \"List\"\n}"),
        ),
        (
            vec![("bash", ls()), ("bash", json!({"command": "reboot"}))],
            "bash",
            Some("ls\n\nreboot"),
        ),
        (vec![("read", ls())], "bash", None),
    ] {
        let mut log = Log::default();
        // The model has used the same call id before.
        log.queue(0, "p").start().call(tool, json!({"command": "earlier"})).result("");
        for (tool, arguments) in calls {
            log.call(tool, arguments);
        }
        let request = json!({"toolName": tool, "callId": "c"});
        let dialog = json!({"event": "approval/request", "eventId": "e", "agentId": "s", "request": request});
        let told = lines(&log.approval(tool).read(None, &format!("{dialog}\n{dialog}")));
        let asked: Vec<_> =
            told.iter().filter_map(|line| line.strip_prefix("asked to approve ")).collect();
        assert_eq!(asked, Vec::from_iter(action));
    }
}

#[test]
fn a_job_is_over_once_the_agent_has_seen_it_end() {
    let mut log = Log::default();
    log.queue(0, "p").start().call("bash", json!({"command": "make"}));
    log.result(&format!(
        "{}\n[still running after 9ms; moved to background job j]\nWait.",
        "好".repeat(999)
    ));
    for status in ["running", "completed, exit code: 0", "completed"] {
        log.call("job_output", json!({"job_id": "j"})).result(&format!("[status: {status}]"));
    }
    let mut told = lines(&log.replay(None));
    told.retain(|line| line.ends_with(" j") || line == "tool done");
    assert_eq!(
        told,
        ["tool done", "spawned j", "tool done", "tool done", "resumed j", "tool done"]
    );
}

#[test]
fn unknown_records_and_half_characters_spoil_nothing() {
    let mut log = Log::default();
    log.queue(0, "p").start().add("brand/new", json!([1])).add("agent/inbox/spliced", json!(null));
    let live = r#"not JSON
{"event":{"type":"assistant/message","seq":5,"surfaceOp":{"op":"replace"},"data":{"message":{"content":[{"type":"text","text":"copy"}]}}}}
{"event":{"type":"assistant/message","seq":6,"data":{"message":{"content":[{"type":"text","text":"\ud83d\ude00 \\ud83d \ud83d"}]}}}}
{"event":{"type":"turn/end","seq":7,"data":{"reason":{"kind":"error","error":{"code":"key sk-1 is bad"}}}}}"#;
    let told = lines(&log.read(None, live));
    assert_eq!(
        told[4..],
        ["caught up []", "answer 😀 \\ud83d \u{fffd}", r#"ended Failed("UNKNOWN")"#]
    );
}
