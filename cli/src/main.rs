//! The `larkrein` command: arguments, the configuration file, wiring and terminal output.

mod args;
mod audit;
mod awake;
mod config;
mod control;
mod credentials;
mod daemon;
#[cfg(feature = "demo")]
mod demo;
mod doctor;
mod failure;
#[cfg(feature = "gateway")]
mod guard;
mod installed;
mod instance;
mod json_lines;
mod line;
mod logging;
mod output;
mod save;
mod service;
mod setup;
mod status;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Args, AuditCommand, Command};
use crate::config::Config;
use crate::failure::Failure;

fn main() -> ExitCode {
    #[cfg(feature = "gateway")]
    larkrein_gateway::serve_sandbox_helper();
    let args = Args::parse();
    larkrein_store::hush_sled_panics();
    #[cfg(feature = "gateway")]
    if let Some(Command::Hook(command)) = args.command {
        return command.run(|| Config::load(args.config.as_deref()));
    }
    // One thread is plenty for a program that mostly waits, and costs the least.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the system gives a process its poll handle");
    let outcome = runtime.block_on(dispatch(args));
    // Whatever still blocks, such as a read of the terminal, is of no use to anyone now.
    runtime.shutdown_background();
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

async fn dispatch(args: Args) -> Result<(), Failure> {
    // Doctor's findings say all that the adapters would warn of.
    logging::start(!matches!(args.command, Some(Command::Doctor(_))))?;
    let config = || Config::load(args.config.as_deref());
    match (&args.command, args.base_url) {
        (None, base_url) => setup::if_needed(args.config.as_deref(), base_url).await?,
        (Some(_), Some(_)) => {
            return Err(Failure::usage("--base-url goes after `setup`, or with no command"));
        }
        (Some(_), None) => {}
    }
    let command = args.command.unwrap_or(Command::Run);
    let _progress = command.slow_work().map(terminal::Progress::start);
    match command {
        Command::Setup(options) => setup::run(args.config.as_deref(), &options).await,
        Command::Completions { shell } => output::print(args::completions(shell).trim_end()),
        Command::Doctor(options) => doctor::run(args.config.as_deref(), &options).await,
        Command::Service(options) => service::run(args.config.as_deref(), &options).await,
        Command::Run => daemon::run(config()?).await,
        Command::Status(format) => status::show(config()?, format).await,
        Command::Audit(AuditCommand::List { limit, format }) => {
            audit::list(&config()?, limit, format).await
        }
        #[cfg(feature = "gateway")]
        Command::Audit(AuditCommand::Guard(command)) => command.run(&config()?).await,
        #[cfg(feature = "gateway")]
        Command::Guard(command) => command.run(config).await,
        #[cfg(feature = "gateway")]
        Command::Hook(_) => unreachable!("it runs without a runtime"),
        #[cfg(feature = "demo")]
        Command::Demo(options) => demo::run(options).await,
        #[cfg(feature = "demo")]
        Command::ScriptedAgent { state_dir } => {
            larkrein_sim::agent::serve_stdio(&state_dir).await.map_err(Failure::failed)
        }
    }
}
