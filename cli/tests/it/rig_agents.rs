//! The agents that a [`Rig`] can be given. With more than one, configure `default_agent`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use larkrein_sim::{DshRig, DshWeb, ScriptedModel, agent};
use toml::Value;

use crate::rig::{BINARY, Rig};

/// The version of dsh that tests use unless they are about another.
pub(crate) const DSH: &str = "0.2.1rc2";

/// A real dsh, with its model and its Web GUI. Dropping it kills that dsh.
pub(crate) struct Dsh {
    pub(crate) process: DshRig,
    pub(crate) model: ScriptedModel,
    pub(crate) web: DshWeb,
}

impl Rig {
    /// A running daemon with the scripted agent, and this TOML merged into its configuration.
    pub(crate) async fn scripted(toml: &str) -> Self {
        let mut rig = Self::new();
        rig.add_scripted();
        rig.configure(toml);
        rig.start().await;
        rig
    }

    /// A running daemon attached to a real dsh, with this TOML merged into its configuration.
    pub(crate) async fn dsh(version: &str, toml: &str) -> (Self, Dsh) {
        let mut rig = Self::new();
        let dsh = rig.add_dsh(version).await;
        rig.configure(toml);
        rig.start().await;
        (rig, dsh)
    }

    /// Adds `[agents.scripted]`.
    pub(crate) fn add_scripted(&mut self) {
        let state = self.agent_dir().display().to_string();
        let command = Value::from(vec![BINARY, "scripted-agent", &state]);
        std::fs::create_dir_all(self.agent_dir()).expect("a writable folder");
        self.configure(&format!("[agents.scripted]\nkind = 'acp'\ncommand = {command}"));
    }

    /// The scripted agent's state folder, where a file switches on a quirk.
    pub(crate) fn agent_dir(&self) -> PathBuf {
        self.path("agent")
    }

    /// The text of every prompt that the scripted agent has received, in order.
    pub(crate) fn prompts(&self) -> Vec<String> {
        agent::journal(&self.agent_dir()).into_iter().map(|received| received.text).collect()
    }

    /// Starts a dsh as its user would, and adds `[agents.dsh]` with the address that it printed.
    pub(crate) async fn add_dsh(&mut self, version: &str) -> Dsh {
        let model = ScriptedModel::start().await.expect("a free port");
        let process = DshRig::start(version, &model).await;
        self.configure(&format!("[agents.dsh]\nkind = 'dsh'\nurl = '{}'", process.printed_url()));
        Dsh { web: process.web().await, process, model }
    }

    /// Adds `[agents.dsh]` for a dsh that larkrein is to start.
    pub(crate) fn add_unstarted_dsh(&mut self, version: &str, model: &ScriptedModel) -> DshRig {
        let dsh = DshRig::prepare(version, model);
        let launch = launch(dsh.command(), dsh.env().into_iter().collect());
        self.configure(&format!("[agents.dsh]\nkind = 'dsh'\nurl = '{}'\n{launch}", dsh.url()));
        dsh
    }

    /// Adds `[agents.opencode]`.
    pub(crate) fn add_opencode(&mut self, model: &ScriptedModel) {
        let home = self.path("opencode");
        std::fs::create_dir_all(&home).expect("a writable folder");
        let agent::Launch { command, env } = agent::opencode(model, &home);
        self.configure(&format!("[agents.opencode]\nkind = 'acp'\n{}", launch(command, env)));
    }
}

impl Dsh {
    /// The id of its newest session.
    pub(crate) async fn session(&self) -> String {
        let listed = self.web.call("session/list", serde_json::json!({"_request": {}})).await;
        listed["items"][0]["sessionId"].as_str().expect("a session has been made").into()
    }
}

fn launch(command: Vec<String>, env: BTreeMap<String, String>) -> String {
    format!("command = {}\nenv = {}", Value::from(command), Value::from(env))
}
