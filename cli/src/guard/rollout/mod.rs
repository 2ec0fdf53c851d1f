//! `larkrein policy replay`, `report` and `maturity`.

mod maturity;
mod replay;
mod report;

use std::time::Duration;

use clap::Subcommand;
use larkrein_core::Timestamp;
use larkrein_core::guard::{Page, TrailQuery};
use serde::de::IntoDeserializer;

use super::Guard;
use super::audit::whole_trail;
use crate::args::Format;
use crate::failure::Failure;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// List the past calls whose verdict a new manifest would change; nothing is run
    Replay(replay::Options),
    /// Compare each tool's success rate, latency and would-be refusals
    Report {
        /// The period, which is compared with the one before it
        #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = duration)]
        since: Duration,
        #[command(flatten)]
        format: Format,
    },
    /// Probe the running guard, place it from L0 to L4, and name the next step
    Maturity(Format),
}

fn duration(typed: &str) -> Result<Duration, serde::de::value::Error> {
    larkrein_core::duration(typed.into_deserializer())
}

impl Command {
    pub(super) async fn run(self, guard: Result<Guard, Failure>) -> Result<(), Failure> {
        match self {
            Self::Replay(options) => replay::run(guard, options).await,
            Self::Report { since, format } => report::run(&guard?, since, format).await,
            Self::Maturity(format) => maturity::run(guard, format).await,
        }
    }
}

/// Gives the trail to `take`, oldest first.
async fn read_trail(
    guard: &Guard,
    since: Option<Timestamp>,
    mut take: impl FnMut(Page) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let trail = whole_trail(guard).await?;
    let mut pages = TrailQuery { since, ..TrailQuery::default() }.pages(&*trail);
    while let Some(page) = pages.next().await.map_err(Failure::failed)? {
        take(page)?;
    }
    Ok(())
}

/// Enough of why there is no guard to say in passing.
fn cause(failure: &Failure) -> String {
    failure
        .message
        .split(['\n'])
        .next()
        .and_then(|it| it.split(". ").next())
        .unwrap_or_default()
        .to_owned()
}
