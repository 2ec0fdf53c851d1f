use serde_json::json;

use super::{WORKSPACE, defaults, judge_in, summary};

#[test]
fn each_agents_tools_are_understood() {
    let patch = |header| json!({"command": format!("*** Begin Patch\n*** Update File: a\n{header}\n*** End Patch")});
    let own = "/home/me/.config/larkrein/tools.yaml";
    for (tool, input, expected) in [
        ("Read", json!({"file_path": "/home/me/app/src/main.rs"}), "allow"),
        ("read", json!({"file_path": ".env"}), "ask credentials"),
        ("Edit", json!({"file_path": own}), "deny larkrein_itself"),
        ("write", json!({"file_path": "a.md", "content": own}), "allow"),
        ("Write", json!({"file_path": "~/notes"}), "ask outside_workspace"),
        ("Write", json!({"file_path": ".claude/settings.local.json"}), "ask runs_later"),
        ("Write", json!({"content": "x"}), "ask not_understood"),
        ("Grep", json!({"pattern": "x"}), "allow"),
        ("grep", json!({"pattern": "x", "include": ".env"}), "ask credentials"),
        ("Glob", json!({"pattern": "*", "path": "/home/me"}), "allow"),
        ("Grep", json!({"pattern": "a", "glob": "**/.env*"}), "ask credentials"),
        ("bash", json!({"command": "touch a", "workdir": "/opt"}), "ask outside_workspace"),
        ("Bash", json!({"command": 1}), "ask not_understood"),
        ("apply_patch", patch("+x"), "allow"),
        ("apply_patch", patch("*** Move to: ../b"), "ask outside_workspace"),
        ("apply_patch", patch(" *** Delete File: docs/conf/x"), "deny larkrein_itself"),
        ("WebFetch", json!({"url": "https://docs.rs/serde"}), "allow"),
        ("web_fetch", json!({"url": "https://docs.rs@other.test/"}), "ask unlisted"),
        ("WebFetch", json!({"url": "file:///etc/hosts"}), "ask not_understood"),
        ("Task", json!({"prompt": "look around"}), "allow"),
        ("run_code", json!({"code": "1"}), "ask unlisted"),
        ("mcp__files__read", json!({"path": "docs/conf/x"}), "deny larkrein_itself"),
        ("acp:execute", json!({"rawInput": {"command": ["bash", "-lc", "echo 'a'; ls"]}}), "allow"),
        ("acp:execute", json!({"title": "ls"}), "ask not_understood"),
        (
            "acp:edit",
            json!({"rawInput": {"filePath": "a"}, "locations": [{"path": "/etc/hosts"}]}),
            "ask outside_workspace",
        ),
        ("acp:edit", json!({"content": [{"type": "diff", "path": "/home/me/app/a"}]}), "allow"),
        ("acp:other", json!({"rawInput": {}}), "ask unlisted"),
    ] {
        assert_eq!(
            summary(&judge_in(&defaults(), "a", WORKSPACE, tool, &input)),
            expected,
            "{tool} {input}"
        );
    }
}

#[test]
fn a_person_is_shown_all_that_they_would_approve() {
    for (tool, input, shown) in [
        ("Bash", json!({"command": "git push", "description": "List files"}), "git push"),
        ("bash", json!({"command": "make", "workdir": "/opt"}), "# in \"/opt\"\nmake"),
        ("Read", json!({"file_path": ".env"}), ".env"),
        (
            "write",
            json!({"content": "x", "file_path": "/a"}),
            "/a\n{\"content\":\"x\",\"file_path\":\"/a\"}",
        ),
        (
            "acp:edit",
            json!({"content": [{"newText": "x", "path": "/a"}]}),
            "/a\n{\"content\":[{\"newText\":\"x\",\"path\":\"/a\"}]}",
        ),
    ] {
        assert_eq!(judge_in(&defaults(), "a", WORKSPACE, tool, &input).shown, shown);
    }
}
