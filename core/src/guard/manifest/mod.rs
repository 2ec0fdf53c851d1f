//! The manifest: who may call what, and how each tool is reached. An unknown key is an error.

mod check;
mod command;
mod condition;
mod parameter;
mod tool;
mod values;
mod written;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(super) use self::command::{Amount, Language, Sandbox};
pub(super) use self::condition::{Condition, Facts};
pub(super) use self::parameter::{Kind, Parameter, check_arguments, check_known, object_schema};
pub(super) use self::tool::{Argument, Method};
pub use self::tool::{Executor, SideEffect, Tool};
pub(super) use self::values::{Name, Piece, Rate, Template, is_name};
use self::values::{Offset, Pattern};
use self::written::Written;
pub(super) use self::written::refuse_blanks;

/// In `allowed_agents`, every agent that the manifest knows.
pub(super) const EVERY_AGENT: &str = "*";

/// A checked manifest.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(default)]
    pub(super) agents: BTreeMap<Name, Agent>,
    #[serde(default)]
    pub(super) roles: BTreeMap<Name, Role>,
    #[serde(default)]
    pub(super) approvers: BTreeMap<Name, Approver>,
    #[serde(default)]
    pub(super) servers: BTreeMap<Name, Server>,
    /// Further masking rules, by name.
    #[serde(default)]
    pub(super) masks: BTreeMap<Name, Pattern>,
    /// Where days begin, for daily caps and conditions.
    #[serde(default)]
    pub(super) utc_offset: Offset,
    #[serde(default)]
    pub(super) coding: super::coding::Section,
    #[serde(default, rename = "tools")]
    listed: Vec<Arc<Tool>>,
    #[serde(skip)]
    pub(super) tools: BTreeMap<String, Arc<Tool>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Agent {
    pub(super) roles: Vec<Name>,
    pub(super) domain: Option<Name>,
    pub(super) attributes: serde_json::Map<String, serde_json::Value>,
    /// Refusals over MCP are JSON-RPC errors, for clients that ignore `isError`.
    pub(super) mcp_errors: bool,
    pub(super) metrics: bool,
    /// What it is not granted is recorded instead of refused.
    pub(super) shadow: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Role {
    pub(super) tools: Vec<Name>,
    pub(super) when: Option<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Approver {
    pub(super) open_id: Option<Name>,
}

/// An MCP server behind the guard.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub(super) command: Vec<String>,
    pub(super) env: BTreeMap<String, Template>,
    pub(super) url: Option<Template>,
    pub(super) headers: BTreeMap<String, Template>,
    resources: Vec<Name>,
    prompts: Vec<Name>,
    interactive: Vec<Name>,
}

/// What an MCP server offers besides tools. Each is granted to agents by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    /// Listing and reading its resources.
    Resources,
    /// Listing and getting its prompts.
    Prompts,
    /// Its progress, logs, and requests for sampling and elicitation.
    Interactive,
}

impl Server {
    /// Whether `agent` is granted `share`.
    pub fn shares(&self, share: Share, agent: &str) -> bool {
        let agents = match share {
            Share::Resources => &self.resources,
            Share::Prompts => &self.prompts,
            Share::Interactive => &self.interactive,
        };
        agents.iter().any(|name| **name == *agent)
    }

    fn named_agents(&self) -> impl Iterator<Item = &Name> {
        self.resources.iter().chain(&self.prompts).chain(&self.interactive)
    }
}

/// What is wrong with a manifest, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ManifestError {
    /// Counted from 1.
    pub line: u64,
    /// The cause and the fix.
    pub message: String,
}

/// Reads YAML or JSON. An error never quotes the line, which may hold a secret.
pub(super) fn read_yaml<T: DeserializeOwned>(text: &str) -> Result<T, ManifestError> {
    serde_saphyr::from_str(text).map_err(|error| {
        let error = error.without_snippet();
        let line = error.location().map_or(1, |location| location.line().max(1));
        let rendered = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let message = rendered.rsplit_once(" at line ").map_or(&*rendered, |(cause, _)| cause);
        let source = text.lines().nth(line as usize - 1).unwrap_or_default();
        let advice = match message {
            _ if source.contains(['\u{a0}', '\u{3000}', '：', '，']) => {
                "; outside quotes, use plain ASCII spaces, colons and commas"
            }
            "invalid u32" | "invalid u64" | "invalid usize" => {
                "; write a whole number, with no quotes or unit"
            }
            "expected sequence start" => "; write a list in brackets, like [one, two]",
            "invalid boolean" => "; write true or false, with no quotes",
            _ if text.trim().is_empty() => "; a manifest needs `tools:`",
            _ => "",
        };
        ManifestError { line, message: format!("{message}{advice}") }
    })
}

impl Manifest {
    /// Reads and checks a manifest.
    ///
    /// # Errors
    /// The first thing that is wrong with it.
    pub fn parse(text: &str) -> Result<Self, ManifestError> {
        let mut manifest: Self = read_yaml(text)?;
        let written: Written = read_yaml(text)?;
        if written.tools.is_none() && written.coding.is_none() {
            let message = "a manifest needs `tools:` or `coding:`".to_owned();
            return Err(ManifestError { line: 1, message });
        }
        let entries = written.tools.flatten().unwrap_or_default();
        for (mut listed, entry) in std::mem::take(&mut manifest.listed).into_iter().zip(entries) {
            let tool = Arc::get_mut(&mut listed).expect("it has just been read");
            entry.identify(tool, &written.servers)?;
            tool.declare_code_parameters()?;
            if tool.run.is_some() || tool.code.is_some() {
                tool.sandbox.get_or_insert_default();
            }
            if manifest.tools.contains_key(&*tool.name) {
                return Err(tool.name.fault("is the name of an earlier tool too"));
            }
            manifest.tools.insert(tool.name.to_string(), listed);
        }
        for (section, names) in [
            (&written.roles, Vec::from_iter(manifest.roles.keys())),
            (&written.agents, Vec::from_iter(manifest.agents.keys())),
        ] {
            names.into_iter().try_for_each(|name| refuse_blanks(name, &section[&**name]))?;
        }
        let granted = manifest.tools.values().flat_map(|tool| &tool.allowed_agents);
        let shared = manifest.servers.values().flat_map(Server::named_agents);
        for name in granted.chain(shared).filter(|name| &***name != EVERY_AGENT) {
            manifest.agents.entry(name.clone()).or_default();
        }
        manifest.check()?;
        let coding = written.coding.unwrap_or_default();
        manifest.coding.check(&coding, manifest.approvers.keys().map(|name| &**name))?;
        Ok(manifest)
    }

    /// Every tool, by name.
    pub fn tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.tools.values()
    }

    /// The tool of this name.
    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.get(name)
    }

    /// The name of every agent.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.agents.keys().map(|name| &**name)
    }

    /// The MCP server of this name.
    pub fn server(&self, name: &str) -> Option<&Server> {
        self.servers.get(name)
    }

    /// The names of the servers that grant `share` to `caller`. A token is for tools alone.
    pub fn servers_sharing_with(&self, share: Share, caller: &super::Caller) -> Vec<&str> {
        let shares =
            |server: &Server| caller.scope.is_none() && server.shares(share, &caller.agent);
        let sharing = self.servers.iter().filter(|(_, server)| shares(server));
        sharing.map(|(name, _)| &**name).collect()
    }

    /// Whether `agent` wants refusals over MCP as JSON-RPC errors.
    pub fn wants_mcp_errors(&self, agent: &str) -> bool {
        self.agents.get(agent).is_some_and(|agent| agent.mcp_errors)
    }

    /// Whether `holder` may read `/metrics`, which names every tool that has been called.
    ///
    /// # Errors
    /// For an agent without `metrics: true`.
    pub fn shows_metrics(&self, holder: &super::state::Holder) -> Result<(), super::Refusal> {
        let super::state::Holder::Agent(caller) = holder else { return Ok(()) };
        let reason = "This agent has no `metrics: true` in the manifest.";
        let granted = self.agents.get(caller.agent.as_str()).filter(|agent| agent.metrics);
        granted.map(drop).ok_or_else(|| super::Refusal::new(super::Status::Denied, reason))
    }

    /// The approver who has this Feishu `open_id`.
    pub fn approver_with(&self, open_id: &str) -> Option<&str> {
        let mut approvers = self.approvers.iter();
        approvers.find(|(_, it)| it.open_id.as_deref() == Some(open_id)).map(|(name, _)| &**name)
    }

    /// The names of the secrets that it uses.
    pub fn secrets(&self) -> std::collections::BTreeSet<&str> {
        let http = self.tools.values().filter_map(|tool| tool.http.as_ref());
        let of_tools = http.flat_map(|http| http.headers.values().chain([&http.url]));
        let of_servers = (self.servers.values())
            .flat_map(|it| it.env.values().chain(it.headers.values()).chain(&it.url));
        let of_commands = self.tools.values().flat_map(|tool| tool.env.values().map(|it| &it.0));
        of_tools.chain(of_commands).chain(of_servers).flat_map(Template::secrets).collect()
    }
}
