//! The configuration file, checked and turned into each crate's settings.

mod access;
mod agents;
mod confine;
mod draft;
mod file;
mod live;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use larkrein_core::{AgentName, Settings};
use toml::Spanned;

pub(crate) use self::access::is_id;
#[cfg(feature = "demo")]
pub(crate) use self::agents::DSH_URL;
pub(crate) use self::agents::{Agent, listed};
pub(crate) use self::draft::Draft;
pub(crate) use self::file::FeishuSection;
use self::file::File;
pub(crate) use self::live::LiveAccess;
pub(crate) use self::source::Source;
use crate::failure::Failure;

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
        let access = access::read(source, &file.access)?;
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
            let name = agents::name(source, key)?;
            agents.insert(name.into(), agents::agent(source, key, section, &own, &access)?);
            models.insert(AgentName::from(name), agents::model(source, key, section)?);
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
            agents::default_agent(source, file.default_agent.as_ref(), &agents)?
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
