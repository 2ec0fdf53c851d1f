//! Steps for a [`ScriptedModel`](crate::ScriptedModel) that call dsh's own tools.
//!
//! Every shell command asks for an approval: on a host with no sandbox, dsh refuses any other.

use serde_json::json;

use crate::ModelStep;

/// Writes a file in the workspace, which needs no approval.
pub fn write(path: &str, content: &str) -> ModelStep {
    ModelStep::call("write", json!({"file_path": path, "content": content}))
}

/// Asks for an approval to run a shell command.
pub fn approval(command: &str) -> ModelStep {
    let arguments = json!({
        "command": command,
        "description": "Run it",
        "sandbox_permissions": "danger-full-access",
        "justification": "It needs wider access.",
    });
    ModelStep::call("bash", arguments)
}

/// Puts one question with a single choice.
pub fn question(text: &str, labels: &[&str]) -> ModelStep {
    let options: Vec<_> = labels.iter().map(|label| json!({"label": label})).collect();
    let questions = json!([{"id": "only", "question": text, "options": options}]);
    ModelStep::call("ask_user_question", json!({"questions": questions}))
}

/// Starts a subagent, whose `prompt` may hold a marker of its own. The next step ends this turn,
/// and the one after it serves the turn that dsh starts once the subagent has finished.
pub fn subagent(prompt: &str) -> ModelStep {
    ModelStep::call("subagent", json!({"description": "Help out", "prompt": prompt}))
}

/// Once allowed, runs until it is cancelled or its workspace is removed.
pub fn endless() -> ModelStep {
    approval(r#"while [ -d "$PWD" ]; do sleep 0.2; done"#)
}
