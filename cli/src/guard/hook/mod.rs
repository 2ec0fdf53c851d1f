//! `larkrein hook`: the hook that Claude Code and Codex run, and how each agent is made to use the gate.

mod client;
mod dsh;
mod settings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use clap::{Subcommand, ValueEnum};
use larkrein_core::doctor::Hook as Installation;

use super::Guard;
use super::gate::Folder;
use crate::config::Config;
use crate::failure::Failure;
use crate::output;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Have an agent put its tool calls to the gate; while larkrein is not running, they are blocked
    Install {
        #[arg(ignore_case = true)]
        agent: Hooked,
    },
    /// Take the gate out of an agent's settings
    Uninstall {
        #[arg(ignore_case = true)]
        agent: Hooked,
    },
    /// The hook that Claude Code runs; it reads the call on standard input
    Claude(Socket),
    /// The hook that Codex runs; it reads the call on standard input
    Codex(Socket),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Socket {
    /// The gate's socket [default: found from the configuration]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
}

/// An agent whose own settings can put it behind the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Hooked {
    Claude,
    Codex,
    Dsh,
}

impl Hooked {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Dsh => "dsh",
        }
    }

    /// The folder of its settings. `variable` looks in the environment that it runs in.
    fn home(self, variable: impl Fn(&str) -> Option<PathBuf>) -> PathBuf {
        let own = match self {
            Self::Claude => "CLAUDE_CONFIG_DIR",
            Self::Codex => "CODEX_HOME",
            Self::Dsh => "DSH_HOME",
        };
        let user = variable("HOME").or_else(dirs::home_dir).unwrap_or_default();
        let named = variable(own).filter(|it| !it.as_os_str().is_empty());
        let named = named.unwrap_or_else(|| format!("~/.{}", self.name()).into());
        named.strip_prefix("~").map(|rest| user.join(rest)).unwrap_or(named)
    }

    /// Reads its settings, and changes nothing. A dsh that larkrein starts needs no installation.
    pub(crate) fn installation(self, config: &Config) -> Installation {
        let found = match self {
            Self::Dsh => dsh::inspect(config),
            _ => settings::inspect(self, &Folder::of(config).socket()),
        };
        found.unwrap_or_else(|failure| Installation::Broken(failure.message))
    }

    fn outdated(self) -> Installation {
        Installation::Broken(format!(
            "it was edited, or is for another copy of larkrein; run `larkrein hook install {}`",
            self.name()
        ))
    }

    fn set(self, config: &Config, wanted: bool) -> Result<Vec<PathBuf>, Failure> {
        match self {
            Self::Dsh => dsh::set(config, wanted),
            _ => {
                settings::set(self, wanted.then(|| Folder::of(config).socket())).map(|it| vec![it])
            }
        }
    }
}

/// For each agent that has the gate in its settings, whether that works.
pub(crate) fn summary(config: &Config) -> BTreeMap<&'static str, String> {
    let line = |agent: &Hooked| match agent.installation(config) {
        Installation::Absent => None,
        Installation::Working => Some((agent.name(), "installed".to_owned())),
        Installation::Broken(fix) => Some((agent.name(), format!("not working: {fix}"))),
    };
    Hooked::value_variants().iter().filter_map(line).collect()
}

fn inherited(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(Into::into)
}

/// A file that is not there is empty.
fn read(path: &Path) -> Result<String, Failure> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(Failure::failed(format!("cannot read {}: {error}", path.display()))),
    }
}

impl Command {
    /// It runs before every tool call, so it has no runtime and no log.
    pub(crate) fn run(self, config: impl Fn() -> Result<Config, Failure>) -> ExitCode {
        let socket =
            |given: Socket| given.socket.map_or_else(|| Ok(Folder::of(&config()?).socket()), Ok);
        let done = match self {
            Self::Claude(given) => client::run(Hooked::Claude, || socket(given)),
            Self::Codex(given) => client::run(Hooked::Codex, || socket(given)),
            Self::Install { agent } => config().and_then(|config| install(agent, &config)),
            Self::Uninstall { agent } => config().and_then(|config| uninstall(agent, &config)),
        };
        done.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
    }
}

fn listed(files: &[PathBuf]) -> String {
    files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(" and ")
}

fn install(agent: Hooked, config: &Config) -> Result<(), Failure> {
    Guard::of(config)?;
    let (files, name) = (listed(&agent.set(config, true)?), agent.name());
    let next = match (agent.installation(config), agent) {
        (Installation::Broken(fix), _) => format!("One step remains: {fix}."),
        (_, Hooked::Dsh) => "A dsh that is running loads it within seconds.".to_owned(),
        _ => format!("Start {name} again if it is running."),
    };
    output::print(&format!(
        "The gate is in {files}.\n{next}\nWhile larkrein is not running, {name} can use no tool; `larkrein hook uninstall {name}` undoes this."
    ))
}

fn uninstall(agent: Hooked, config: &Config) -> Result<(), Failure> {
    output::print(&format!("The gate is not in {} now.", listed(&agent.set(config, false)?)))
}
