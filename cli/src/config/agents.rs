//! `[agents.NAME]` and `default_agent`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use larkrein_core::ports::ModelChoice;
use larkrein_core::{Access, AgentName};
use larkrein_harness_adapter::{AcpSettings, DshSettings};
use toml::Spanned;

use super::file::{AgentSection, Kind};
use super::{Source, confine};
use crate::failure::Failure;

pub(crate) const DSH_URL: &str = "http://127.0.0.1:3080";
const NAME_LIMIT_BYTES: usize = 40;

#[derive(Clone)]
pub(crate) enum Agent {
    Dsh(DshSettings),
    Acp(AcpSettings),
}

impl Agent {
    pub(crate) fn is_confined(&self) -> bool {
        match self {
            Self::Dsh(settings) => settings.confinement.is_some(),
            Self::Acp(settings) => settings.confinement.is_some(),
        }
    }
}

pub(super) fn name<'a>(source: &Source, key: &'a Spanned<String>) -> Result<&'a str, Failure> {
    let name = key.get_ref().trim();
    if name.is_empty() || name.len() > NAME_LIMIT_BYTES || name.contains(char::is_whitespace) {
        return Err(source.fault(key, "an agent's name is one short word, as typed after /new"));
    }
    Ok(name)
}

pub(super) fn agent(
    source: &Source,
    name: &Spanned<String>,
    section: &AgentSection,
    own: &confine::Own,
    access: &Access,
) -> Result<Agent, Failure> {
    let fault = |text: &str| source.fault(name, &format!("[agents.{}] {text}", name.get_ref()));
    let mut command = section
        .command
        .as_ref()
        .map(|words| words.iter().map(|word| word.get_ref().clone()).collect::<Vec<_>>());
    if let (Some([program, ..]), Some([typed, ..])) =
        (command.as_deref_mut(), section.command.as_deref())
    {
        // A bare name is looked up on PATH; anything else is a path like the file's others.
        *program = if program.contains('/') {
            source.path_of(typed)?.to_string_lossy().into()
        } else {
            program.trim().into()
        };
    }
    let env = section.env.clone();
    let confinement = confine::confinement(source, name, section, access, own)?;
    match section.kind {
        Kind::Dsh if section.mode.is_some() => {
            Err(fault("has `mode`, which only an ACP agent takes; remove it"))
        }
        Kind::Acp if section.url.is_some() => {
            Err(fault("has `url`, which only dsh takes; remove it"))
        }
        Kind::Dsh => Ok(Agent::Dsh(DshSettings {
            url: section.url.as_deref().map_or(DSH_URL, str::trim).to_owned(),
            command,
            state_dir: own.state_dir.to_owned(),
            confinement,
            env: env.into_iter().collect(),
            ..DshSettings::default()
        })),
        Kind::Acp => Ok(Agent::Acp(AcpSettings {
            command: command
                .filter(|words| words.first().is_some_and(|program| !program.is_empty()))
                .ok_or_else(|| fault("needs a `command`, such as [\"opencode\", \"acp\"]"))?,
            env,
            confinement,
            mode: section.mode.as_deref().map(|mode| mode.trim().to_owned()),
            workspaces: listed(access),
            ..AcpSettings::default()
        })),
    }
}

/// The folders in which an ACP agent is asked for its sessions.
pub(crate) fn listed(access: &Access) -> Vec<PathBuf> {
    access.roots.iter().chain(&access.default_workspace).cloned().collect()
}

pub(super) fn model(
    source: &Source,
    name: &Spanned<String>,
    section: &AgentSection,
) -> Result<Option<ModelChoice>, Failure> {
    let trimmed = |text: &Option<String>| text.as_deref().map(|text| text.trim().to_owned());
    match (trimmed(&section.provider), trimmed(&section.model), trimmed(&section.effort)) {
        (Some(provider), Some(model), effort) => Ok(Some(ModelChoice { provider, model, effort })),
        (None, None, None) => Ok(None),
        _ => Err(source.fault(name, &format!(
            "[agents.{}] needs both `provider` and `model`, or neither (and then no `effort`); /model in the chat lists them",
            name.get_ref()
        ))),
    }
}

pub(super) fn default_agent(
    source: &Source,
    typed: Option<&Spanned<String>>,
    agents: &BTreeMap<AgentName, Agent>,
) -> Result<AgentName, Failure> {
    let names: Vec<_> = agents.keys().map(AgentName::as_str).collect();
    let whole_file = |text: String| Failure::usage(format!("{}: {text}", source.path.display()));
    match (typed, names.as_slice()) {
        (_, []) => Err(whole_file(
            "no agent is configured; add [agents.dsh] with kind = \"dsh\", or an ACP agent"
                .to_owned(),
        )),
        (None, [only]) => Ok((*only).into()),
        (None, _) => Err(whole_file(format!(
            "there are several agents, so set default_agent to one of: {}",
            names.join(", ")
        ))),
        (Some(typed), _) => {
            let named = names.iter().find(|name| name.eq_ignore_ascii_case(typed.get_ref().trim()));
            let unknown = || {
                source.fault(typed, &format!("default_agent must be one of: {}", names.join(", ")))
            };
            named.map(|name| (*name).into()).ok_or_else(unknown)
        }
    }
}
