//! The flags of `larkrein setup`. Each answers a question, so that no terminal is needed.

use std::time::Duration;

use larkrein_core::{Language, any_case};
use larkrein_transport_feishu::Brand;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use crate::config;

pub(crate) const EXAMPLES: &str = "\
Examples:
  larkrein setup                           Scan a QR code, and answer two or three questions
  larkrein setup --app-id cli_…            Use an app that you have; its secret is asked for
  larkrein setup --pair                    Allow one more person, by a code that they send
  larkrein setup --workspace ~/notes       Allow one more folder

With no one there:
  larkrein setup --app-id cli_… --secret-stdin --allow ou_… --workspace ~/code --no-greeting < secret

It can be run again at any time: it keeps the app, and only ever adds to the configuration.";

#[derive(Debug, Default, clap::Args)]
pub(crate) struct Options {
    /// The language of these questions and of the chat: zh or en [default: by LANG]
    #[arg(long, value_parser = keyword::<Language>)]
    pub(super) language: Option<Language>,
    /// Allow agents to work in and under this folder; may be repeated
    #[arg(long = "workspace", value_name = "DIR")]
    pub(super) workspaces: Vec<String>,
    /// Use this agent: its name, the address that dsh printed, or an ACP command; may be repeated
    /// [default: all that are installed]
    #[arg(long = "agent", value_name = "AGENT")]
    pub(super) agents: Vec<String>,
    /// Use an existing app. Its secret comes from a question, FEISHU_APP_SECRET or --secret-stdin
    #[arg(long, value_name = "ID")]
    pub(super) app_id: Option<String>,
    /// Read the app's secret from standard input
    #[arg(long, requires = "app_id")]
    pub(super) secret_stdin: bool,
    /// Where the existing app is: feishu or lark [default: feishu]
    #[arg(long, value_parser = keyword::<Brand>)]
    pub(super) brand: Option<Brand>,
    /// Create an app even though one is stored, and forget that one
    #[arg(long, conflicts_with = "app_id")]
    pub(super) new_app: bool,
    /// Allow the person with this open_id; may be repeated
    #[arg(long = "allow", value_name = "OPEN_ID", value_parser = open_id)]
    pub(super) allowed: Vec<String>,
    /// Allow whoever sends a one-time code to the bot [default: if no one is allowed yet]
    #[arg(long)]
    pub(super) pair: bool,
    /// Send no card, and wait for no tap
    #[arg(long)]
    pub(super) no_greeting: bool,
    /// Leave the guard out of a new configuration, and with it the rules for coding agents
    #[arg(long)]
    pub(super) no_guard: bool,
    /// How long the code and the tap are each waited for [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(super) wait: Option<Duration>,
    /// The address of a private deployment or a stand-in
    #[arg(long, value_name = "URL")]
    pub(super) base_url: Option<String>,
    /// Where that deployment registers apps [default: its --base-url]
    #[arg(long, value_name = "URL")]
    pub(super) accounts_url: Option<String>,
    /// Where it sends Lark's users [default: its --accounts-url]
    #[arg(long, value_name = "URL", hide = true)]
    pub(super) lark_accounts_url: Option<String>,
}

pub(super) fn keyword<T: DeserializeOwned>(typed: &str) -> Result<T, String> {
    any_case(typed.into_deserializer())
        .map_err(|error: value::Error| error.to_string().replace("variant", "value"))
}

pub(crate) fn duration(typed: &str) -> Result<Duration, &'static str> {
    let read: Result<_, value::Error> = larkrein_core::duration(typed.into_deserializer());
    let within_reason = read.ok().filter(|wait| *wait <= Duration::from_secs(3600));
    within_reason.ok_or("write a time of up to an hour with its unit, such as 90s or 10m")
}

fn open_id(typed: &str) -> Result<String, &'static str> {
    let id = Some(typed.trim().to_owned()).filter(|id| config::is_id("ou_", id));
    id.ok_or("give one open_id, which starts with ou_; with --pair you need none")
}
