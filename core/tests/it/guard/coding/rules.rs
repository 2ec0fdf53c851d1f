use larkrein_core::guard::Manifest;
use serde_json::json;

use super::{WORKSPACE, defaults, expect, judge_in, run, summary};

const MANIFEST: &str = r#"
approvers: { me: { open_id: ou_1 }, other: {} }
coding:
  approvers: [me]
  rules:
    - name: cluster
      decision: Allow
      commands: [kubectl get|logs, git push origin]
    - name: production
      decision: deny
      reason: Production is off limits.
      commands: [kubectl ... *prod*]
      matches: [kubectl -n prod get pods]
      not_matches: [kubectl get pods]
    - { name: notes, decision: allow, write: [~/notes], read: [./.env] }
    - { name: plans, decision: deny, read: [./docs/plans] }
    - { name: schema, decision: ask, write: ["**/migrations/*.sql"], task_scope: Rule }
    - { name: issues, decision: allow, agents: [codex], tools: [mcp__github__get_*, Bash] }
"#;

#[test]
fn the_manifests_rules_come_before_the_defaults_and_the_strictest_wins() {
    let manifest = Manifest::parse(MANIFEST).unwrap();
    expect(
        &manifest,
        "allow",
        &[
            "kubectl get pods",
            "git push origin x",
            "touch ~/notes/a",
            "cat .env",
            "kubectl get -f /etc/a",
        ],
    );
    expect(
        &manifest,
        "deny production",
        &[
            "kubectl get pods -n prod",
            "kubectl --context=prod get x",
            "ls && sudo kubectl logs prod",
        ],
    );
    expect(&manifest, "ask unlisted", &["kubectl get pods; kubectl delete x"]);
    expect(&manifest, "ask outside_workspace", &["kubectl get pods > ~/a", "rm ~/notes/a"]);
    expect(&manifest, "ask credentials", &["echo a > .env", "kubectl get -f ~/.ssh/id_rsa"]);
    expect(&manifest, "deny plans", &["cat docs/plans/a", "mv docs/plans x"]);
    expect(&manifest, "ask plans", &["grep -r x docs"]);
    assert_eq!(run(&manifest, "kubectl get prod").reason, "Production is off limits.");
    assert_eq!(Vec::from_iter(manifest.coding_approvers()), [("me", Some("ou_1"))]);

    let call = |agent, tool| {
        summary(&judge_in(&manifest, agent, WORKSPACE, tool, &json!({"command": "x"})))
    };
    assert_eq!(call("codex", "mcp__github__get_issue"), "allow");
    assert_eq!(call("claude", "mcp__github__get_issue"), "ask unlisted");
    assert_eq!(call("codex", "Bash"), "ask unlisted");
}

#[test]
fn a_task_wide_approval_covers_one_command_or_one_rule_and_no_more() {
    let manifest = Manifest::parse(MANIFEST).unwrap();
    let scope = |command| run(&manifest, command).scope;
    assert_eq!(scope("git push -f"), scope("git push -f"));
    assert_ne!(scope("git push -f"), scope("git push -f x"));
    let elsewhere =
        judge_in(&manifest, "claude", "/home/me/other", "Bash", &json!({"command": "git push -f"}));
    assert_ne!(scope("git push -f"), elsewhere.scope);
    assert_eq!(scope("touch migrations/1.sql"), scope("touch db/migrations/2.sql"));
    assert_ne!(scope("touch migrations/1.sql"), scope("touch migrations/1.sql; git push -f"));
}

#[test]
fn the_workspace_is_the_repository_and_never_the_home_folder() {
    for (cwd, command, expected) in [
        ("/home/me/app/src", "touch ../a", "allow"),
        ("/opt/tool", "touch a", "allow"),
        ("/opt/tool", "touch ../a", "ask outside_workspace"),
        ("/home/me", "touch a", "ask outside_workspace"),
        ("/", "touch a", "ask outside_workspace"),
        ("", "ls", "ask not_understood"),
    ] {
        let ruling = judge_in(&defaults(), "dsh", cwd, "bash", &json!({"command": command}));
        assert_eq!(summary(&ruling), expected, "{command} in {cwd}");
    }
}

#[test]
fn a_mistake_in_a_rule_is_named_with_its_line() {
    for (keys, line, cause) in [
        ("comands: [ls]", 5, "comands"),
        ("reason: x", 3, "needs `commands`"),
        ("commands: ['ls && rm']", 5, "one command"),
        ("write: [$HOME/a]", 5, "~/notes"),
        ("tools: ['Bash(ls)']", 5, "under `commands`"),
        ("hosts: ['https://a.test']", 5, "not a host"),
        ("tools: [a]\n      agents:", 3, "empty `agents`"),
        ("tools: [a]\n      agents: []", 3, "no one"),
        ("commands: [git push]\n      matches: [git pull]", 6, "should match"),
        ("read: [.env]\n      not_matches: [cat a/.env]", 6, "should not match"),
        ("tools: [a]\n    - { name: r, decision: ask, tools: [b] }", 6, "earlier rule"),
        ("tools: [a]\n    - { name: unlisted, decision: ask, tools: [b] }", 6, "built-in"),
        ("tools: [a]\n  approvers: [nobody]", 6, "not an approver"),
    ] {
        let text =
            format!("coding:\n  rules:\n    - name: r\n      decision: deny\n      {keys}\n");
        let error = Manifest::parse(&text).unwrap_err();
        assert!(error.line == line && error.message.contains(cause), "{keys}: {error}");
    }
    for empty in ["", "agents: {}"] {
        assert!(Manifest::parse(empty).unwrap_err().message.contains("needs `tools:`"));
    }
}
