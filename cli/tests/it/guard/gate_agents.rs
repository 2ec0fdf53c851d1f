//! Real agents behind the gate: each is blocked by a rule, released by a tap, and blocked while
//! larkrein is down.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use larkrein_sim::{DshRig, ModelStep, ScriptedModel, dsh_steps, peers};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::gate::{asking, gated_rig};
use crate::rig::{Rig, eventually, patiently};
use crate::rig_agents::DSH;

fn made(folder: &Path) -> Vec<&'static str> {
    ["passed", "denied", "asked", "down"]
        .into_iter()
        .filter(|it| folder.join(it).exists())
        .collect()
}

fn was_told(model: &ScriptedModel, text: &str) -> bool {
    model.requests().iter().flat_map(|it| &it.tool_results).any(|result| result.contains(text))
}

/// An agent at the desk, in the rig's home and workspace.
fn at_desk(rig: &Rig, program: &Path) -> Command {
    let mut agent = Command::new(program);
    agent.env_clear().envs(["PATH", "HOME"].map(|name| (name, &rig.env[name])));
    agent.current_dir(rig.workspace()).stdin(Stdio::null()).kill_on_drop(true);
    agent
}

/// `asking_too` runs a command in a way that the agent would also ask about by itself, which with
/// no one at the desk it cannot.
async fn desk_session(
    mut rig: Rig,
    model: &ScriptedModel,
    agent: impl Fn(&Rig) -> Command,
    [plain, asking_too]: [fn(&str) -> ModelStep; 2],
) {
    let (twice, end) = (asking_too("touch asked"), ModelStep::say("Done."));
    let first =
        [plain("touch denied"), asking_too("touch passed"), twice.clone(), plain("cat asked")];
    model.script("first task", first.into_iter().chain([twice.clone(), end.clone()]));
    model.script("second task", [twice, end.clone()]);
    model.script("third task", [plain("cat asked"), end]);
    let work = async |rig: &Rig, prompt: &str| {
        let ended = patiently("the agent", agent(rig).arg(prompt).output()).await.unwrap();
        assert!(ended.status.success(), "{ended:?}");
    };
    let tap = async |rig: &Rig, button: &str| {
        let card = asking(rig, "touch asked").await;
        rig.feishu.tap(&card, button).await;
    };
    rig.start().await;
    tokio::join!(work(&rig, "first task"), tap(&rig, "Allow for this task"));
    assert_eq!(made(&rig.workspace()), ["asked"], "a rule's allow skips no prompt of the agent's");
    assert!(was_told(model, "Not here"));
    rig.wait_cards_final().await;

    fs::write(rig.workspace().join("asked"), "the content").unwrap();
    tokio::join!(work(&rig, "second task"), tap(&rig, "Reject"));
    assert!(was_told(model, "A person rejected it"));

    rig.terminate().await;
    work(&rig, "third task").await;
    assert!(was_told(model, "the gate does not answer") && !was_told(model, "the content"));
    rig.start().await;
    work(&rig, "third task").await;
    assert!(was_told(model, "the content"));
    rig.finish();
}

async fn install(rig: &mut Rig, agent: &str) {
    rig.add_scripted();
    let ran = rig.run(&["hook", "install", agent]).await;
    assert_eq!(ran.code, Some(0), "{ran:?}");
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn claude_code_obeys_the_gate() {
    let (mut rig, model) = (gated_rig(), ScriptedModel::start().await.unwrap());
    install(&mut rig, "claude").await;
    let claude = |rig: &Rig| {
        let mut claude = at_desk(rig, &peers::claude());
        claude.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", "test");
        let quiet = [
            "DISABLE_TELEMETRY",
            "DISABLE_AUTOUPDATER",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        ];
        claude.envs(quiet.map(|name| (name, "1"))).args(["--permission-mode", "default", "-p"]);
        claude
    };
    let bash = |command: &str| ModelStep::call("Bash", json!({"command": command}));
    desk_session(rig, &model, claude, [bash, bash]).await;
}

/// What `/hooks` would write into Codex's configuration, by Codex's own account.
async fn codex_trust(rig: &Rig) -> String {
    let mut server = at_desk(rig, &peers::codex());
    let mut server =
        server.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "0"}}});
    let list = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [rig.workspace()]}});
    server
        .stdin
        .as_mut()
        .unwrap()
        .write_all(format!("{hello}\n{list}\n").as_bytes())
        .await
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    loop {
        let line = patiently("Codex's hooks", lines.next_line()).await.unwrap().unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        if let Some(hooks) = reply["result"]["data"][0]["hooks"].as_array() {
            let trust = |it: &Value| {
                format!("[hooks.state.{}]\ntrusted_hash = {}\n", it["key"], it["currentHash"])
            };
            return hooks.iter().map(trust).collect();
        }
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn codex_obeys_the_gate_once_its_hooks_are_trusted() {
    let (mut rig, model) = (gated_rig(), ScriptedModel::start().await.unwrap());
    install(&mut rig, "codex").await;
    let config = format!(
        "model = 'm'
        model_provider = 'scripted'
        approval_policy = 'on-request'
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}
        model_providers.scripted = {{ name = 'scripted', base_url = '{}/v1', wire_api = 'responses' }}\n",
        model.url()
    );
    let file = rig.path("home/.codex/config.toml");
    fs::write(&file, &config).unwrap();
    let hook = async || rig.run(&["status"]).await.stdout;
    assert!(hook().await.contains("until it is trusted"));
    fs::write(&file, config + &codex_trust(&rig).await).unwrap();
    assert!(hook().await.contains("installed"));

    let codex = |rig: &Rig| {
        let mut codex = at_desk(rig, &peers::codex());
        codex.args(["exec", "--skip-git-repo-check", "-s", "workspace-write"]);
        codex.args(["-c", "approval_policy='on-request'"]);
        codex
    };
    let plain = |command: &str| ModelStep::call("exec_command", json!({"cmd": command}));
    let escalated = |command: &str| {
        let arguments = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed"});
        ModelStep::call("exec_command", arguments)
    };
    desk_session(rig, &model, codex, [plain, escalated]).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_dsh_that_we_start_obeys_the_gate() {
    let (mut rig, model) = (gated_rig(), ScriptedModel::start().await.unwrap());
    let dsh = rig.add_unstarted_dsh(DSH, &model);
    let (twice, end) = (dsh_steps::approval("touch asked"), ModelStep::say("Finished."));
    let first = [dsh_steps::approval("touch denied"), twice.clone(), twice.clone()];
    model.script(
        "first task",
        first.into_iter().chain([dsh_steps::approval("touch passed"), end.clone()]),
    );
    model.script("second task", [twice, end.clone()]);
    model.script("third task", [dsh_steps::write("down", "text"), end]);
    rig.start().await;

    let said = rig.feishu.say("first task");
    let card = asking(&rig, "touch asked").await;
    assert!(card.text().contains("outside the agent's own sandbox"));
    rig.feishu.tap(&card, "Allow for this task").await;
    // The rules allow this one, so dsh's own request is not answered for it.
    let own = asking(&rig, "touch passed").await;
    rig.feishu.tap(&own, "Reject").await;
    rig.after(&said, "Finished.").await;
    assert_eq!(made(&rig.workspace()), ["asked"]);
    assert!(was_told(&model, "Not here."));
    rig.wait_status("Gated: the rules see every tool call").await;

    rig.feishu.say("second task");
    let card = asking(&rig, "touch asked").await;
    rig.feishu.say("/stop");
    rig.updated(&card, "Void").await;
    rig.wait_cards_final().await;

    rig.kill().await;
    let web = dsh.web().await;
    let session = web.create(&rig.workspace()).await;
    web.prompt(&session, "third task").await;
    web.logged(&session, "turn/end", 1).await;
    assert!(was_told(&model, "its gate does not answer"));
    assert_eq!(made(&rig.workspace()), ["asked"]);
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn an_attached_dsh_is_reported_as_ungated_until_the_plugin_is_installed() {
    let (mut rig, model) = (gated_rig(), ScriptedModel::start().await.unwrap());
    let dsh = DshRig::start("0.1.2a3", &model).await;
    rig.configure(&format!("[agents.dsh]\nkind = 'dsh'\nurl = '{}'", dsh.printed_url()));
    rig.env.insert("DSH_HOME".into(), dsh.home().display().to_string());
    rig.start().await;
    rig.ask("hello", "Run larkrein hook install dsh").await;
    rig.feishu.wait_text("echo: hello").await;

    assert_eq!(rig.run(&["hook", "install", "dsh"]).await.code, Some(0));
    let web = dsh.web().await;
    eventually("dsh to load the plugin", async || {
        let listed = web.call("pluginInventory/list", json!({})).await;
        let is_loaded =
            |it: &Value| it["entryId"] == "include:larkrein-gate" && it["fiberPhase"] == "active";
        listed["entries"].as_array()?.iter().any(is_loaded).then_some(())
    })
    .await;
    rig.wait_status("Gated: the rules see every tool call").await;

    model.script("at the desk", [dsh_steps::approval("touch asked"), ModelStep::say("Done.")]);
    let session = web.create(&dsh.workspace()).await;
    web.prompt(&session, "at the desk").await;
    let card = asking(&rig, "touch asked").await;
    assert!(card.text().contains(&format!("dsh · {}", dsh.workspace().display())));
    rig.feishu.tap(&card, "Allow").await;
    web.logged(&session, "turn/end", 1).await;
    assert_eq!(made(&dsh.workspace()), ["asked"]);
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn opencodes_requests_pass_through_the_rules() {
    let (mut rig, model) = (gated_rig(), ScriptedModel::start().await.unwrap());
    rig.add_opencode(&model);
    let bash = |name: &str| {
        ModelStep::call(
            "bash",
            json!({"command": format!("touch {name}"), "description": "Run it"}),
        )
    };
    let write = ModelStep::call(
        "write",
        json!({"filePath": rig.workspace().join("passed"), "content": "text"}),
    );
    let server =
        peers::node_modules().join("@modelcontextprotocol/server-filesystem/dist/index.js");
    let server = json!({"type": "local", "command": ["node", server, rig.workspace()]});
    let config = rig.path("opencode/config/opencode");
    fs::create_dir_all(&config).unwrap();
    fs::write(config.join("opencode.json"), json!({"mcp": {"files": server}}).to_string()).unwrap();
    let mcp =
        ModelStep::call("files_create_directory", json!({"path": rig.workspace().join("by-mcp")}));
    // opencode asks twice about this one: for the folder, and for the command.
    let outside = bash(&format!("asked {}", rig.path("home/outside").display()));
    model.script("the task", [write, outside, mcp, bash("denied"), ModelStep::say("Finished.")]);
    rig.start().await;
    let said = rig.feishu.say("the task");
    rig.feishu.tap(&*asking(&rig, "touch asked").await, "Allow").await;
    let card = asking(&rig, "by-mcp").await;
    assert!(card.text().contains("Tool: files_create_directory"));
    rig.feishu.tap(&card, "Allow").await;
    rig.after(&said, "Not here.").await;
    rig.wait_cards_final().await;
    assert_eq!(made(&rig.workspace()), ["passed", "asked"]);
    assert!(rig.workspace().join("by-mcp").exists());
    assert_eq!(rig.count("Not gated"), 0);
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_confined_opencode_is_gated_and_its_scripts_cannot_read_larkreins_files() {
    let (mut rig, model) = (gated_rig(), ScriptedModel::start().await.unwrap());
    rig.add_opencode(&model);
    // The rig starts it through a shell, which hides where it is installed.
    let program = toml::Value::from(peers::opencode().display().to_string());
    rig.configure(&format!("[agents.opencode]\nconfine = true\nreadable = [{program}]"));
    let own = ["larkrein.toml", "tools.yaml", "state/guard/master.key"];
    let own = own.map(|name| rig.path(name).display().to_string());
    let script =
        format!("for file in {}; do test -e $file && echo $file; done; echo end", own.join(" "));
    fs::write(rig.workspace().join("probe.sh"), script).unwrap();
    let bash = |command| ModelStep::call("bash", json!({"command": command, "description": "Run"}));
    model.script("the task", [bash("sh probe.sh >seen"), bash("touch denied")]);
    rig.start().await;
    assert!(own.iter().all(|file| Path::new(file).exists()));
    rig.ask("the task", "Not here.").await;
    rig.wait_cards_final().await;
    assert_eq!(fs::read_to_string(rig.workspace().join("seen")).unwrap(), "end\n");
    rig.finish();
}
