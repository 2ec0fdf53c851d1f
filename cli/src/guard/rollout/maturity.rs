//! `larkrein policy maturity`.

use larkrein_core::guard::rollout::{Check, Maturity, TrailProbe};
use larkrein_core::guard::{Chain, Head, Verifier};
use larkrein_gateway::{Order, Probed};

use super::{cause, read_trail};
use crate::args::Format;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::guard::commands::print_lines;
use crate::guard::socket::{order, presence};
use crate::output;

async fn probe(guard: &Guard) -> Result<Vec<Check>, Failure> {
    let manifest = Check::manifest(guard.manifest().as_ref().map_err(|it| it.message.clone()));
    let running = presence(guard).await;
    let mut checks = vec![manifest, Check::daemon(running.as_ref().map(|it| &*it.url))];
    if running.is_none() {
        return Ok(checks);
    }
    let probed: Probed = order(guard, Order::Probe).await?;
    let head: Head = order(guard, Order::Head).await?;
    let verifier = Verifier::new(Chain::new(&guard.keyring()?), head, None);
    let mut trail = TrailProbe::new(verifier, probed.trace, probed.recorded);
    read_trail(guard, None, |page| {
        page.lines.iter().for_each(|line| trail.line(line));
        Ok(())
    })
    .await?;
    checks.extend(probed.checks.into_iter().chain(trail.checks()));
    Ok(checks)
}

pub(super) async fn run(guard: Result<Guard, Failure>, format: Format) -> Result<(), Failure> {
    let maturity = Maturity::of(match guard {
        Ok(guard) => probe(&guard).await?,
        Err(failure) => vec![Check::manifest(Err(cause(&failure)))],
    });
    if format.json {
        return output::print_json(&maturity);
    }
    let Maturity { level, name, next, checks } = maturity;
    let lines = checks.iter().map(|Check { level, name, passed, found, .. }| {
        format!("L{level}  {:<4}  {name:<13}  {found}", if *passed { "ok" } else { "FAIL" })
    });
    print_lines(lines.chain([format!("\nLevel: L{level}, {name}\nNext: {next}")]), "")
}
