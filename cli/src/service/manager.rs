//! The commands of systemd and launchd.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use larkrein_core::service::{LABEL, Service, UNIT};

use crate::credentials::{ID_VARIABLE, SECRET_VARIABLE};
use crate::failure::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Manager {
    Systemd,
    Launchd,
}

fn command(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).env_remove(ID_VARIABLE).env_remove(SECRET_VARIABLE);
    command
}

fn call(program: &str, arguments: &[&str]) -> Result<(), Failure> {
    let failed =
        |why: &str| Failure::failed(format!("`{program} {}` failed: {why}", arguments.join(" ")));
    let output = command(program, arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| failed(&error.to_string()))?;
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(()) } else { Err(failed(said.trim())) }
}

fn systemctl(arguments: &[&str]) -> Result<(), Failure> {
    call("systemctl", &[&["--user"], arguments].concat())
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn launchctl(verb: &str) -> Result<(), Failure> {
    call("launchctl", &[verb, &format!("{}/{LABEL}", domain())])
}

fn under(folder: Option<PathBuf>, name: &str) -> Result<PathBuf, Failure> {
    Ok(folder.ok_or_else(|| Failure::usage("there is no home folder; set HOME"))?.join(name))
}

fn launchd_log() -> Result<PathBuf, Failure> {
    under(dirs::home_dir(), "Library/Logs/larkrein.log")
}

impl Manager {
    pub(super) const NATIVE: Self =
        if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    pub(super) fn file(self) -> Result<PathBuf, Failure> {
        match self {
            Self::Systemd => under(dirs::config_dir(), &format!("systemd/user/{UNIT}")),
            Self::Launchd => {
                under(dirs::home_dir(), &format!("Library/LaunchAgents/{LABEL}.plist"))
            }
        }
    }

    pub(super) fn text(self, service: &Service) -> Result<String, Failure> {
        Ok(match self {
            Self::Systemd => service.unit(),
            Self::Launchd => service.property_list(&launchd_log()?.to_string_lossy()),
        })
    }

    pub(super) fn require(self) -> Result<(), Failure> {
        let answered = match self {
            Self::Systemd => systemctl(&["show-environment"]),
            Self::Launchd => call("launchctl", &["print", &domain()]),
        };
        answered.map_err(|failure| {
            Failure::failed(format!(
                "{}. Nothing was changed. This needs a login session of your own (not sudo or su) with systemd or launchd; elsewhere, have your supervisor start `larkrein run`",
                failure.message
            ))
        })
    }

    pub(super) fn is_loaded(self) -> bool {
        match self {
            Self::Systemd => systemctl(&["is-active", "--quiet", UNIT]).is_ok(),
            Self::Launchd => launchctl("print").is_ok(),
        }
    }

    /// Has it start at every login.
    pub(super) fn enable(self) -> Result<(), Failure> {
        match self {
            Self::Systemd => {
                systemctl(&["daemon-reload"]).and_then(|()| systemctl(&["enable", UNIT]))
            }
            Self::Launchd => launchctl("enable"),
        }
    }

    /// Starts it from `file` as that is now, after ending the one that `is_loaded`.
    pub(super) fn restart(self, file: &Path, is_loaded: bool) -> Result<(), Failure> {
        match self {
            Self::Systemd => systemctl(&["restart", UNIT]),
            Self::Launchd => {
                if is_loaded {
                    launchctl("bootout")?;
                }
                call("launchctl", &["bootstrap", &domain(), &file.to_string_lossy()])
            }
        }
    }

    /// Ends it, and deletes its `file`.
    pub(super) fn remove(self, file: &Path) -> Result<(), Failure> {
        match self {
            Self::Systemd => systemctl(&["disable", "--now", UNIT])?,
            Self::Launchd if self.is_loaded() => launchctl("bootout")?,
            Self::Launchd => {}
        }
        std::fs::remove_file(file).map_err(|error| {
            Failure::failed(format!("cannot delete {}: {error}", file.display()))
        })?;
        if self == Self::Systemd { systemctl(&["daemon-reload"]) } else { Ok(()) }
    }

    /// Becomes the program that shows the log, so it returns only a failure.
    pub(super) fn show_log(self, lines: u32, follow: bool) -> Result<(), Failure> {
        let mut viewer = match self {
            Self::Systemd => command("journalctl", &["--user-unit", UNIT, "--no-pager"]),
            Self::Launchd => command("tail", &[]),
        };
        viewer.args(["-n", &lines.to_string()]).args(follow.then_some("-f"));
        viewer.args((self == Self::Launchd).then(launchd_log).transpose()?);
        let error = viewer.exec();
        Err(Failure::failed(format!("cannot run {}: {error}", viewer.get_program().display())))
    }
}
