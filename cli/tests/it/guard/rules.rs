use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use super::rig::Guard;

#[tokio::test]
async fn a_coding_agents_command_or_path_is_explained_from_the_real_disk() {
    let manifest =
        "coding: { rules: [{ name: no_make, decision: deny, agents: [codex], commands: [make] }] }";
    let guard = Guard::new(manifest, &[]).await;
    let workspace = guard.rig.workspace();
    fs::write(workspace.join(".env"), "").unwrap();
    symlink(guard.rig.config_file(), workspace.join("notes")).unwrap();
    let state = guard.rig.state_dir().join("a").display().to_string();
    for (agent, option, value, verdict, rule) in [
        ("claude", "--command", "make", "allow", "builds_and_tests"),
        ("codex", "--command", "ls && make", "deny", "no_make"),
        ("claude", "--command", "cat .e*", "ask", "credentials"),
        ("claude", "--read", "notes", "deny", "larkrein_itself"),
        ("claude", "--write", &state, "deny", "larkrein_itself"),
        ("claude", "--write", "~/.codex/hooks.json", "deny", "larkrein_itself"),
    ] {
        let mut command = guard.rig.command(&["policy", "explain", agent, option, value, "--json"]);
        let output = command.current_dir(&workspace).output().await.unwrap();
        let said: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(said["verdict"] == verdict && said["rule"] == rule, "{value}: {said}");
    }
    assert_eq!(guard.rig.run(&["policy", "explain", "claude"]).await.code, Some(2));
}

#[tokio::test]
async fn a_rule_for_a_misspelt_agent_is_warned_of() {
    let rule = "{ name: no_make, decision: deny, agents: [Codex, 'c*', cluade], commands: [make] }";
    let guard = Guard::new(&format!("coding: {{ rules: [{rule}] }}"), &[]).await;
    let said = guard.rig.run(&["policy", "check"]).await.stdout;
    assert_eq!(said.matches("Warning").count(), 1, "{said}");
    assert!(said.contains("`cluade` is not") && said.contains("mean `claude`?"), "{said}");
}
