//! The command line.

use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};

/// Drive, watch and approve coding agents from Feishu or Lark.
#[derive(Debug, Parser)]
#[command(version, after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// The configuration file [default: larkrein/larkrein.toml in your configuration folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// With no command: where a first run's set-up finds a private deployment or a stand-in
    #[arg(long, value_name = "URL")]
    pub(crate) base_url: Option<String>,
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
}

const AFTER_HELP: &str = "\
Examples:
  larkrein                          Set up if need be, then run
  larkrein setup --pair             Allow one more person
  larkrein doctor                   Find out what is wrong, and how to fix it
  larkrein service install          Keep it running in the background
  larkrein status --json            See how it is doing, from a script
  larkrein audit list -n 20         The last twenty things that happened

Environment:
  FEISHU_APP_ID, FEISHU_APP_SECRET  The app's credentials, in place of the stored ones
  NO_COLOR                          Turns colour off
  LARKREIN_LOG                      error, warn, info (default), debug or trace
  HTTPS_PROXY, NO_PROXY             The proxy, for API calls and the long connection alike

Exit status: 0 done, 1 failed, 2 bad usage or configuration.";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  echo 'source <(larkrein completions bash)' >> ~/.bashrc
  echo 'source <(larkrein completions zsh)' >> ~/.zshrc
  larkrein completions fish > ~/.config/fish/completions/larkrein.fish";

pub(crate) fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "larkrein", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Create the Feishu app by QR code, find the agents and write the configuration
    #[command(after_help = crate::setup::EXAMPLES)]
    Setup(Box<crate::setup::Options>),
    /// Run in the foreground (the default)
    Run,
    /// Try everything in a browser, against a stand-in for Feishu, with no account
    #[cfg(feature = "demo")]
    Demo(crate::demo::Options),
    /// Show the connections, the work in hand and this month's API calls
    Status(Format),
    /// Check the configuration, the app, the agents and the guard, with a fix for each failure
    #[command(after_help = crate::doctor::EXAMPLES)]
    Doctor(crate::doctor::Options),
    /// Run in the background from login on, under systemd or launchd
    #[command(after_help = crate::service::EXAMPLES)]
    Service(crate::service::Options),
    /// Read the audit trail
    #[command(subcommand)]
    Audit(AuditCommand),
    #[cfg(feature = "gateway")]
    #[command(flatten)]
    Guard(crate::guard::Command),
    /// Print a script that completes larkrein's commands in your shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Put Claude Code, Codex or dsh behind the guard's rules for coding agents
    #[cfg(feature = "gateway")]
    #[command(subcommand)]
    Hook(crate::guard::hook::Command),
    /// The demo's agent, which speaks ACP on standard input and output
    #[cfg(feature = "demo")]
    #[command(hide = true)]
    ScriptedAgent { state_dir: PathBuf },
}

impl Command {
    /// What to show beside the spinner, for a command that may take long before it prints.
    pub(crate) fn slow_work(&self) -> Option<&'static str> {
        match self {
            Self::Status(_) => Some("Asking"),
            Self::Audit(_) => Some("Reading the audit trail"),
            #[cfg(feature = "gateway")]
            Self::Guard(command) => command.slow_work(),
            _ => None,
        }
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum AuditCommand {
    /// Print the newest records, oldest first
    List {
        /// How many
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        format: Format,
    },
    #[cfg(feature = "gateway")]
    #[command(flatten)]
    Guard(crate::guard::AuditCommand),
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}
