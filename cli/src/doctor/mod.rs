//! `larkrein doctor`: looks at everything at once, and prints what the core makes of it. It sends
//! no message, opens no long connection and starts no dsh.

mod agents;
mod app;
mod live;
mod store;

use std::path::Path;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use larkrein_core::doctor::{self, Check, Daemon, Finding, Report, Verdict};

use crate::args::Format;
use crate::config::{self, Config};
use crate::control::{self, Request, Running};
use crate::failure::Failure;
use crate::terminal::{self, GOOD, NOTICE, Progress};
use crate::{installed, output};

pub(crate) const EXAMPLES: &str = "\
Examples:
  larkrein doctor           Check everything, and print a fix for each failure
  larkrein doctor --json    The same, for a script
  larkrein doctor --live    Then try messages, taps and cards in the chat, with your help

It is safe beside a running larkrein. Exit status: 0 if nothing failed, else 1.";

/// Above every deadline of the things that are asked, but an agent's start.
const DEADLINE: Duration = Duration::from_secs(60);
const WITH_A_CONFIGURATION: [&str; 7] =
    ["credentials", "app", "agents", "gate", "sandbox", "store", "allowance"];

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Also walk through what only a real tenant can show: sends you cards, and asks what you see
    #[arg(long)]
    live: bool,
    /// How long each step of the walk waits
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = crate::setup::duration)]
    wait: Duration,
    /// Where a stand-in for the other brand is
    #[arg(long, value_name = "URL", hide = true)]
    other_brand_url: Option<String>,
    #[command(flatten)]
    format: Format,
}

/// The findings of `work`, unless it takes too long.
pub(crate) async fn in_time(check: &str, work: impl Future<Output = Vec<Finding>>) -> Vec<Finding> {
    let late = format!("no answer within {} s", DEADLINE.as_secs());
    let fix = "Try again; if it stays so, see what holds it up with LARKREIN_LOG=debug";
    let outcome = tokio::time::timeout(DEADLINE, work).await;
    outcome.unwrap_or_else(|_| vec![Check(check).failed(late, fix)])
}

pub(crate) async fn run(file: Option<&Path>, options: &Options) -> Result<(), Failure> {
    let progress = Progress::start("Checking");
    let findings = match Config::load(file) {
        Err(failure) => without_configuration(&failure),
        Ok(config) => {
            let daemon = daemon(&config).await;
            let place = config::locate(file)?;
            let mut findings = vec![Check("configuration").ok(place.display()), daemon.finding()];
            findings.extend(examine(&config, &daemon, options).await);
            drop(progress);
            if options.live {
                findings.extend(live::walk(&config, &daemon, &findings, options.wait).await);
            }
            findings
        }
    };
    let report = Report::of(findings);
    if options.format.json {
        output::print_json(&report)?;
    } else {
        output::print_styled(&describe(&report))?;
    }
    if report.ok { Ok(()) } else { Err(Failure::failed("some checks failed; each has its fix")) }
}

fn without_configuration(failure: &Failure) -> Vec<Finding> {
    let fix = "Correct the file, or make one with `larkrein setup`";
    let on_path = Vec::from_iter(installed::agents()).join(", ");
    let skipped = WITH_A_CONFIGURATION.map(|name| match name {
        "agents" if !on_path.is_empty() => {
            Check(name).unknown(format!("it needs the configuration; on PATH: {on_path}"))
        }
        _ => Check(name).unknown("it needs the configuration"),
    });
    [Check("configuration").failed(&failure.message, fix)].into_iter().chain(skipped).collect()
}

pub(crate) async fn is_running(config: &Config) -> bool {
    !matches!(daemon(config).await, Daemon::Stopped)
}

async fn daemon(config: &Config) -> Daemon {
    match control::ask::<Running>(&config.state_dir, &Request::Status).await {
        Some(Ok(Running { pid, bridge: Ok(status) })) => Daemon::Running(pid, Some(status.into())),
        Some(Ok(Running { pid, bridge: Err(why) })) => {
            Daemon::Ailing(format!("process {pid} runs, but takes no messages: {why}"))
        }
        Some(Err(error)) => Daemon::Ailing(format!("it runs, but does not answer: {error}")),
        #[cfg(feature = "gateway")]
        None => crate::guard::doctor::daemon(config).await,
        #[cfg(not(feature = "gateway"))]
        None => Daemon::Stopped,
    }
}

async fn examine(config: &Config, daemon: &Daemon, options: &Options) -> Vec<Finding> {
    let bridge = async {
        if !config.has_bridge() {
            return Vec::new();
        }
        let other_brand_url = options.other_brand_url.as_deref();
        let ((mut findings, facts), (store, status)) = tokio::join!(
            app::examine(config, daemon, other_brand_url),
            store::open(config, daemon)
        );
        let status = status.as_ref().map(Option::as_ref).map_err(|why| *why);
        findings.push(doctor::allowance(status, facts.as_ref()));
        findings.extend(store);
        findings
    };
    #[cfg(feature = "gateway")]
    let guard = crate::guard::doctor::examine(config, daemon);
    #[cfg(not(feature = "gateway"))]
    let guard = std::future::ready(Vec::new());
    let folder = store::folder(&config.state_dir);
    let (bridge, agents, guard) =
        tokio::join!(in_time("app", bridge), agents::examine(config, daemon), guard);
    [bridge, folder, agents, guard].concat()
}

fn describe(report: &Report) -> String {
    let width = report.findings.iter().map(|it| it.check.chars().count()).max().unwrap_or_default();
    let lines = report.findings.iter().map(|Finding { check, verdict, found, fix }| {
        let (style, word) = match verdict {
            Verdict::Ok => (GOOD, "ok  "),
            Verdict::Warning => (NOTICE, "warn"),
            Verdict::Failed => (AnsiColor::Red.on_default().bold(), "FAIL"),
            Verdict::Unknown => (Style::new().dimmed(), "?   "),
        };
        let fix = fix.as_ref().map(|fix| format!("      {:width$}  Fix: {fix}\n", ""));
        let verdict = terminal::paint(style, word);
        format!("{verdict}  {check:width$}  {found}\n{}", fix.unwrap_or_default())
    });
    format!("{}\n{}", String::from_iter(lines), report.summary())
}
