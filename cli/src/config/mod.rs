//! The configuration file, checked and turned into each crate's settings.

mod confine;
mod draft;
mod file;
mod live;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use larkrein_core::ports::ModelChoice;
use larkrein_core::{Access, AgentName, Settings};
use larkrein_harness_adapter::{AcpSettings, DshSettings};
use toml::Spanned;

pub(crate) use self::draft::Draft;
pub(crate) use self::file::FeishuSection;
use self::file::{AccessSection, AgentSection, File, Kind};
pub(crate) use self::live::LiveAccess;
pub(crate) use self::source::Source;
use crate::failure::Failure;

pub(crate) const DSH_URL: &str = "http://127.0.0.1:3080";
const AGENT_NAME_LIMIT_BYTES: usize = 40;

#[derive(Clone)]
pub(crate) struct Config {
    /// Where it was read from.
    pub(crate) file: Option<PathBuf>,
    pub(crate) state_dir: PathBuf,
    pub(crate) keep_awake: bool,
    pub(crate) feishu: FeishuSection,
    #[cfg(feature = "gateway")]
    pub(crate) gateway: Option<crate::guard::Guard>,
    /// Whether the bridge runs beside a guard, for agents or only for its cards.
    #[cfg(feature = "gateway")]
    pub(crate) has_feishu: bool,
    pub(crate) settings: Settings,
    pub(crate) agents: BTreeMap<AgentName, Agent>,
}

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

fn no_home(what: &str) -> Failure {
    Failure::usage(format!("there is no home folder to find the default in; give {what}"))
}

/// The absolute path of the file that `--config` names, or of the usual one.
pub(crate) fn locate(path: Option<&Path>) -> Result<PathBuf, Failure> {
    let default = || dirs::config_dir().map(|folder| folder.join("larkrein/larkrein.toml"));
    let path = path.map(Path::to_owned).or_else(default).ok_or_else(|| no_home("--config"))?;
    std::path::absolute(path).map_err(Failure::usage)
}

fn state_dir(source: &Source, typed: Option<&Spanned<String>>) -> Result<PathBuf, Failure> {
    let default = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("larkrein"));
    let typed = typed.map(|typed| source.path_of(typed)).transpose()?;
    typed.or_else(default).ok_or_else(|| no_home("state_dir"))
}

/// Whether `id` has the form of Feishu's ids that start with `prefix`.
pub(crate) fn is_id(prefix: &str, id: &str) -> bool {
    id.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty() && rest.chars().all(is_in_id))
}

fn is_in_id(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

impl Config {
    pub(crate) fn load(path: Option<&Path>) -> Result<Self, Failure> {
        Self::parse(&Source::read(&locate(path)?)?)
    }

    pub(crate) fn is_replica(&self) -> bool {
        self.database_variable().is_some()
    }

    fn parse(source: &Source) -> Result<Self, Failure> {
        let file: File = source.parse()?;
        let state_dir = state_dir(source, file.state_dir.as_ref())?;
        let access = access(source, &file.access)?;
        #[cfg(feature = "gateway")]
        let gateway = file
            .gateway
            .map(|section| {
                let agents = file.agents.keys().map(|name| name.get_ref().trim().to_owned());
                section.resolve(source, &state_dir, file.language, agents.collect())
            })
            .transpose()?;
        let own = confine::Own { state_dir: &state_dir, files: Vec::new(), gate: None };
        #[cfg(feature = "gateway")]
        let own = gateway.iter().fold(own, |own, guard| confine::Own {
            files: guard.files(),
            gate: Some(state_dir.join("gate")),
            ..own
        });
        let (mut agents, mut models) = (BTreeMap::new(), BTreeMap::new());
        for (key, section) in &file.agents {
            let name = key.get_ref().trim();
            if name.is_empty()
                || name.len() > AGENT_NAME_LIMIT_BYTES
                || name.contains(char::is_whitespace)
            {
                return Err(
                    source.fault(key, "an agent's name is one short word, as typed after /new")
                );
            }
            agents.insert(name.into(), agent(source, key, section, &own, &access)?);
            models.insert(AgentName::from(name), model(source, key, section)?);
        }
        #[cfg(feature = "gateway")]
        if let Some(agent) = file.agents.keys().next()
            && gateway.as_ref().is_some_and(crate::guard::Guard::is_replica)
        {
            return Err(source.fault(agent, "an agent's sessions stay on one computer, so a replica (gateway.database_url_env) cannot have agents. Give them a configuration and a Feishu app of their own"));
        }
        #[cfg(feature = "gateway")]
        let is_guard_alone = gateway.is_some() && agents.is_empty() && access.users.is_empty();
        #[cfg(not(feature = "gateway"))]
        let is_guard_alone = false;
        // The guard's cards need no agent, and a bridge that admits no one never asks for one.
        let default_agent = if is_guard_alone {
            "".into()
        } else {
            default_agent(source, file.default_agent.as_ref(), &agents)?
        };
        let settings = Settings {
            commands: BTreeMap::new(),
            language: file.language,
            default_agent,
            access,
            agents: models,
            snapshots: file.snapshots,
            cards: file.cards,
            delivery: file.delivery,
            retention: file.retention,
            secrets: Vec::new(),
        };
        Ok(Self {
            file: Some(source.path.clone()),
            #[cfg(feature = "gateway")]
            has_feishu: file.feishu.is_some() || !agents.is_empty(),
            #[cfg(feature = "gateway")]
            gateway,
            state_dir,
            keep_awake: file.keep_awake,
            feishu: file.feishu.unwrap_or_default(),
            settings,
            agents,
        })
    }
}

/// Which halves there are.
#[cfg(feature = "gateway")]
impl Config {
    pub(crate) fn has_guard(&self) -> bool {
        self.gateway.is_some()
    }

    pub(crate) fn has_bridge(&self) -> bool {
        self.has_feishu
    }

    pub(crate) fn uses_app(&self) -> bool {
        self.has_feishu || self.gateway.as_ref().is_some_and(crate::guard::Guard::alerts_a_chat)
    }

    /// The variable that holds a replica's URL.
    pub(crate) fn database_variable(&self) -> Option<&str> {
        self.gateway.as_ref()?.database_url_env.as_deref()
    }
}

#[cfg(not(feature = "gateway"))]
impl Config {
    pub(crate) fn has_guard(&self) -> bool {
        false
    }

    pub(crate) fn has_bridge(&self) -> bool {
        true
    }

    pub(crate) fn uses_app(&self) -> bool {
        true
    }

    pub(crate) fn database_variable(&self) -> Option<&str> {
        None
    }
}

fn ids<T: Ord + for<'a> From<&'a str>>(
    source: &Source,
    key: &str,
    prefix: &str,
    typed: &[Spanned<String>],
) -> Result<BTreeSet<T>, Failure> {
    let checked = |typed: &Spanned<String>| {
        let id = typed.get_ref().trim();
        is_id(prefix, id).then(|| id.into()).ok_or_else(|| {
            source.fault(typed, &format!(
                "access.{key} holds {id:?}; give each id by itself, starting with {prefix}. Write to the bot, and the log shows the id"
            ))
        })
    };
    typed.iter().map(checked).collect()
}

fn access(source: &Source, section: &AccessSection) -> Result<Access, Failure> {
    let folder = |key: &str, typed: &Spanned<String>| {
        let path = source.path_of(typed)?;
        let canonical =
            path.canonicalize().ok().filter(|path| path.is_dir() && path.to_str().is_some());
        canonical.ok_or_else(|| {
            source.fault(
                typed,
                &format!(
                    "access.{key} names {}, which is not a folder; create it or correct the path",
                    path.display()
                ),
            )
        })
    };
    let roots = section.allowed_workspaces.iter().map(|typed| folder("allowed_workspaces", typed));
    let mut access = Access {
        users: ids(source, "allowed_open_ids", "ou_", &section.allowed_open_ids)?,
        groups: ids(source, "allowed_groups", "oc_", &section.allowed_groups)?,
        roots: roots.collect::<Result<_, _>>()?,
        default_workspace: None,
    };
    if let Some(typed) = &section.default_workspace {
        let workspace = folder("default_workspace", typed)?;
        if !access.allows(&workspace) {
            return Err(source.fault(typed, &format!(
                "access.default_workspace is {}, which is outside access.allowed_workspaces; add it there, or choose a folder under one of them",
                workspace.display()
            )));
        }
        access.default_workspace = Some(workspace);
    }
    Ok(access)
}

fn agent(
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

fn model(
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

fn default_agent(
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
