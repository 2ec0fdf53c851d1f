//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

/// Drive, watch and approve coding agents from Feishu or Lark.
#[derive(Debug, Parser)]
#[command(version, after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// The configuration file [default: larkrein/larkrein.toml in your configuration folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
}

const AFTER_HELP: &str = "\
Environment:
  FEISHU_APP_ID, FEISHU_APP_SECRET  The app's credentials
  LARKREIN_LOG                      error, warn, info (default), debug or trace
  HTTPS_PROXY, NO_PROXY             The proxy, for API calls and the long connection alike

Exit status: 0 done, 1 failed, 2 bad usage or configuration.";

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Run in the foreground (the default)
    Run,
    /// Try everything in a browser, against a stand-in for Feishu, with no account
    #[cfg(feature = "demo")]
    Demo(crate::demo::Options),
    /// Show the connections, the work in hand and this month's API calls
    Status(Format),
    /// Read the audit trail
    #[command(subcommand)]
    Audit(AuditCommand),
    #[cfg(feature = "gateway")]
    #[command(flatten)]
    Guard(crate::guard::Command),
    /// The demo's agent, which speaks ACP on standard input and output
    #[cfg(feature = "demo")]
    #[command(hide = true)]
    ScriptedAgent { state_dir: PathBuf },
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
