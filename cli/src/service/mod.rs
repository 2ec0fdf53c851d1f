//! `larkrein service`: has systemd or launchd run larkrein from login on.

mod manager;

use std::path::{Path, PathBuf};

use larkrein_core::service::{Environment, MARK, Service};
use secrecy::ExposeSecret;

use self::manager::Manager;
use crate::config::{self, Config};
use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::save::Target;
use crate::{doctor, installed, output};

pub(crate) const EXAMPLES: &str = "\
Examples:
  larkrein service install      Start larkrein now and at every login, with this shell's PATH
  larkrein service logs -f      Follow its log
  larkrein service uninstall    Stop it; the configuration and the state stay

Install again after a change to PATH or the proxy, and with --restart after any other.";

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    #[command(subcommand)]
    command: Command,
    /// The service manager, in place of this system's
    #[arg(long, global = true, hide = true)]
    manager: Option<Manager>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Write the systemd user unit or launchd agent, and start it
    Install {
        /// Start it anew even if the service is unchanged, as after an upgrade or an edit
        #[arg(long)]
        restart: bool,
    },
    /// Stop the service and remove it
    Uninstall,
    /// Show the service's log
    Logs {
        /// How many lines
        #[arg(long, short = 'n', default_value_t = 100)]
        lines: u32,
        /// Go on showing new lines
        #[arg(long, short)]
        follow: bool,
    },
}

pub(crate) async fn run(file: Option<&Path>, options: &Options) -> Result<(), Failure> {
    let manager = options.manager.unwrap_or(Manager::NATIVE);
    match options.command {
        Command::Install { restart } => install(manager, &config::locate(file)?, restart).await,
        Command::Uninstall => uninstall(manager, file),
        Command::Logs { lines, follow } => manager.show_log(lines, follow),
    }
}

fn secret_script(config: &Config) -> PathBuf {
    config.state_dir.join("service.env")
}

fn text(path: &Path) -> Result<&str, Failure> {
    path.to_str().ok_or_else(|| Failure::usage(format!("{path:?} is not UTF-8; rename it")))
}

/// The service's file, if there is one. One that its user wrote is an error.
fn installed_text(file: &Path) -> Result<Option<String>, Failure> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Ok(text) if text.contains(MARK) => Ok(Some(text)),
        _ => Err(Failure::failed(format!(
            "{} was not written by larkrein, so it is left alone; move it away first",
            file.display()
        ))),
    }
}

/// A link on `PATH` outlives an upgrade, and the versioned folder that it leads to may not.
fn program() -> Result<PathBuf, Failure> {
    let real = std::env::current_exe().and_then(|it| it.canonicalize()).map_err(Failure::failed)?;
    let is_this =
        |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|it| it == real);
    Ok(installed::locate("larkrein").filter(is_this).unwrap_or(real))
}

/// The credentials that only the environment has, and the service would therefore lack.
fn unstored_credentials(config: &Config) -> Result<Option<Credentials>, Failure> {
    let state_dir = &config.state_dir;
    let app = match config.uses_app() {
        true => Credentials::load(state_dir)?,
        false => return Ok(None),
    };
    match Credentials::stored(state_dir)? {
        Some(stored) if stored.app_id != app.app_id => Err(Failure::usage(format!(
            "FEISHU_APP_ID names {}, but the service would use the stored app {}. Unset the variables, or store that app with `larkrein setup --app-id {0}`",
            app.app_id, stored.app_id
        ))),
        Some(stored) if stored.secret.expose_secret() == app.secret.expose_secret() => Ok(None),
        _ => Ok(Some(app)),
    }
}

fn environment(config: &Config) -> Result<Environment, Failure> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let database = config.database_variable();
    let environment = Environment::sort(all, database);
    match database.filter(|name| !environment.secret.contains_key(*name)) {
        Some(name) => Err(Failure::usage(format!(
            "{name} is not set; export the database's URL in it, and install again"
        ))),
        None => Ok(environment),
    }
}

async fn install(manager: Manager, config_file: &Path, restart: bool) -> Result<(), Failure> {
    let (config, file) = (Config::load(Some(config_file))?, manager.file()?);
    let (environment, script) = (environment(&config)?, secret_script(&config));
    let service =
        Service::new(text(&program()?)?, text(config_file)?, &environment, text(&script)?);
    let wanted = manager.text(&service.map_err(Failure::usage)?)?;
    let (app, before) = (unstored_credentials(&config)?, installed_text(&file)?);
    manager.require()?;

    let secrets = environment.secret_script();
    let is_same = app.is_none()
        && before.as_ref() == Some(&wanted)
        && std::fs::read_to_string(&script).unwrap_or_default() == secrets;
    let names = |names: Vec<&String>| Vec::from_iter(names.into_iter().cloned()).join(", ");
    if let Some(app) = app {
        let stored = Credentials::file(&config.state_dir);
        app.store(&Target::prepare(&stored)?)?;
        output::print(&format!(
            "Stored the app's id and secret in {}, mode 0600.",
            stored.display()
        ))?;
    }
    if secrets.is_empty() {
        let _ = std::fs::remove_file(&script);
    } else {
        Target::prepare(&script)?.write_private(&secrets)?;
        let names = names(environment.secret.keys().collect());
        output::print(&format!("Stored {names} in {}, mode 0600.", script.display()))?;
    }
    Target::prepare(&file)?.write(&wanted)?;
    let (done, kept) =
        (if is_same { "Unchanged:" } else { "Wrote" }, names(environment.open.keys().collect()));
    let (place, config_file) = (file.display(), config_file.display());
    output::print(&format!("{done} {place}, which runs {config_file} with this shell's {kept}."))?;
    if !environment.left_out.is_empty() {
        output::print(&format!(
            "Not passed on: {}. If an agent needs one, put it in that agent's `env` in the configuration.",
            names(environment.left_out.iter().collect())
        ))?;
    }

    manager.enable()?;
    let is_running = doctor::is_running(&config).await;
    output::print(match (manager.is_loaded(), is_running) {
        (true, true) if is_same && !restart => "The service is running already.",
        (false, true) => {
            "A larkrein that you started is running, so the service starts at the next login. To hand over now, stop it and install again."
        }
        (is_loaded, _) => {
            manager.restart(&file, is_loaded)?;
            "Started the service. `larkrein doctor` checks it, and `larkrein service logs` shows its log."
        }
    })?;
    if manager == Manager::Systemd {
        output::print("It ends when you log out. To run it from boot on: loginctl enable-linger")?;
    }
    Ok(())
}

fn uninstall(manager: Manager, config_file: Option<&Path>) -> Result<(), Failure> {
    let file = manager.file()?;
    if installed_text(&file)?.is_none() {
        return output::print(&format!("No service is installed: there is no {}.", file.display()));
    }
    manager.remove(&file)?;
    // A broken configuration must not keep the service installed.
    if let Ok(config) = Config::load(config_file) {
        let _ = std::fs::remove_file(secret_script(&config));
    }
    output::print(&format!(
        "Stopped the service and deleted {}. The configuration, the state and any dsh that it started stay.",
        file.display()
    ))
}
