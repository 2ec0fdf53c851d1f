//! The real `opencode acp`, with a scripted model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use larkrein_core::ports::{Ask, Ending, Harness, ModelChoice, PromptPart, Response};
use larkrein_harness_adapter::{Acp, AcpSettings};
use larkrein_sim::{ModelGate, ModelStep, ScriptedModel, agent};
use serde_json::json;
use tempfile::TempDir;

use crate::acp_process::{all_end, allow, lingering};
use crate::contract::{self, Deed, Fixture};
use crate::driver::{Driver, answer, asked, ending};

struct Opencode {
    model: ScriptedModel,
    workspace: PathBuf,
    home: TempDir,
}

impl Opencode {
    async fn new() -> Self {
        let home = TempDir::new().unwrap();
        let workspace = home.path().canonicalize().unwrap().join("project");
        std::fs::create_dir(&workspace).unwrap();
        Self { model: ScriptedModel::start().await.unwrap(), workspace, home }
    }

    fn script(&self, steps: impl IntoIterator<Item = ModelStep>) -> String {
        let marker = format!("task {:016x}", fastrand::u64(..));
        self.model.script(&marker, steps);
        marker
    }

    fn prompt_to_run(&self, command: &str) -> String {
        self.prompt_to(Deed::AskToRun { remark: "Running.", command, answer: "Over." })
    }
}

impl Fixture for Opencode {
    async fn harness(&self) -> Arc<dyn Harness> {
        let agent::Launch { command, env } = agent::opencode(&self.model, self.home.path());
        let workspaces = vec![self.workspace.clone()];
        Arc::new(Acp::new(AcpSettings { command, env, workspaces, ..AcpSettings::default() }))
    }

    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn prompt_to(&self, deed: Deed<'_>) -> String {
        self.script(match deed {
            Deed::Answer(text) => vec![ModelStep::say(text)],
            Deed::AskToRun { remark, command, answer } => {
                let arguments = json!({"command": command, "description": "A test"});
                vec![ModelStep::remark_and_call(remark, "bash", arguments), ModelStep::say(answer)]
            }
            Deed::NeverFinish => {
                vec![ModelStep::hold(&ModelGate::default()), ModelStep::say("No.")]
            }
        })
    }

    fn times_received(&self, prompt: &str) -> usize {
        self.model.times_begun(prompt)
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn keeps_the_contract() {
    contract::check(&Opencode::new().await).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_users_own_rules_win_and_the_rest_asks() {
    let opencode = Opencode::new().await;
    let global = opencode.home.path().join("config/opencode");
    std::fs::create_dir_all(&global).unwrap();
    let rule = |pattern: &str, action: &str| json!({"permission": {"bash": {pattern: action}}});
    std::fs::write(global.join("opencode.json"), rule("touch *", "deny").to_string()).unwrap();
    let project = opencode.workspace.join("opencode.json");
    std::fs::write(project, rule("mkdir *", "allow").to_string()).unwrap();
    let mut driver = Driver::start(opencode.harness().await).await;
    let session = driver.create(&opencode.workspace).await;

    for (command, file, runs) in [("touch a", "a", false), ("mkdir b", "b", true)] {
        // A request would leave this turn open.
        let turn = driver.turn(&session, &opencode.prompt_to_run(command)).await;
        assert_eq!(answer(&turn), Some("Over."));
        assert_eq!(opencode.workspace.join(file).exists(), runs, "{command}");
    }

    let file = opencode.workspace.join("c");
    let write = ModelStep::call("write", json!({"filePath": file, "content": "新的一行\n"}));
    for (prompt, shown) in [
        (opencode.prompt_to_run("echo > c"), "echo > c"),
        (opencode.script([write, ModelStep::say("Over.")]), "+新的一行"),
    ] {
        driver.prompt(&session, &prompt).await;
        let request = asked(&driver.until_asked(&session).await)[0].clone();
        assert!(matches!(&request.ask, Ask::Approval { action, .. } if action.contains(shown)));
        driver.respond(&session, &request.id, &Response::Reject).await.unwrap();
        driver.until_ended(&session).await;
        assert!(!file.exists());
    }

    // A subagent's request would never reach us, and the turn would hang.
    let job = opencode.prompt_to_run("echo > d");
    let task = json!({"description": "A test", "prompt": job, "subagent_type": "general"});
    let delegate = opencode.script([ModelStep::call("task", task), ModelStep::say("Alone.")]);
    assert_eq!(answer(&driver.turn(&session, &delegate).await), Some("Alone."));
    driver.shutdown().await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn models_pictures_commands_and_failures_pass_through() {
    let opencode = Opencode::new().await;
    let mut driver = Driver::start(opencode.harness().await).await;
    let session = driver.create(&opencode.workspace).await;
    let harness = driver.harness.clone();
    assert!(harness.commands(&session).await.unwrap().iter().any(|it| it.name == "init"));

    let second = ModelChoice { provider: "scripted".into(), model: "second".into(), effort: None };
    harness.select_model(&session, &second).await.unwrap();
    assert_eq!(harness.models(&session).await.unwrap().current, Some(second));
    let mut prompt = crate::driver::prompt("What is this?");
    let dot =
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    prompt.parts.push(PromptPart::Image { media_type: "image/gif", bytes: dot.to_vec().into() });
    harness.prompt(&session, &prompt).await.unwrap();
    assert_eq!(ending(&driver.until_ended(&session).await), &Ending::Completed);
    let request = opencode.model.requests().pop().unwrap();
    assert_eq!((request.model.as_str(), request.images), ("second", 1));

    let other = driver.create(&opencode.workspace).await;
    assert_eq!(harness.models(&other).await.unwrap().current.unwrap().model, "first");
    // opencode passes on the text of an error, but not its status.
    let failed = driver.turn(&other, &opencode.script([ModelStep::fail(401)])).await;
    assert_eq!((answer(&failed), ending(&failed)), (None, &Ending::Failed("UNKNOWN".into())));
    driver.shutdown().await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_tool_in_a_group_of_its_own_ends_with_the_agent() {
    let opencode = Opencode::new().await;
    let mut driver = Driver::start(opencode.harness().await).await;
    let session = driver.create(&opencode.workspace).await;
    let linger = "trap '' TERM; echo $$ $PPID > draft; mv draft pids; sleep 600";
    allow(&mut driver, &session, &opencode.prompt_to_run(linger)).await;
    let pids = lingering(&opencode.workspace).await;
    driver.shutdown().await;
    all_end(&pids).await;
}
