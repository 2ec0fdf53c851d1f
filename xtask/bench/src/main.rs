//! What larkrein costs, with every default on. `cargo xtask bench` builds and starts this.
//!
//! Each part runs the binary as its users do, checks every reply, and prints Markdown tables.
//! Linux only, since it reads `/proc`.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, or fails")]

mod bridge;
mod chat;
mod features;
mod figures;
mod gateway;
mod goals;
mod growth;
mod guard;
mod home;
mod process;
mod profile;
mod records;
mod scaling;
mod spawns;

use std::process::ExitCode;
use std::time::Instant;

use goals::Goals;

const USUAL_PARTS: &str = "bridge guard manifest writes hook sandbox features dsh tables records";
const OTHER_PARTS: &str = "soak profile";

async fn run(part: &str, goals: &mut Goals) {
    match part {
        "bridge" => bridge::beside_the_floor(goals).await,
        "guard" => guard::beside_its_peers(goals).await,
        "manifest" => guard::with_a_large_manifest(goals).await,
        "writes" => guard::audited_writes().await,
        "hook" => spawns::hook(goals).await,
        "sandbox" => spawns::sandbox().await,
        "features" => features::small_and_large(goals).await,
        "dsh" => features::through_dsh(goals).await,
        "tables" => growth::with_full_tables(goals).await,
        "records" => records::small_and_large(goals).await,
        "soak" => growth::soak(goals).await,
        "profile" => profile::bridge_then_guard().await,
        _ => unreachable!("every part that is listed has its arm"),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let asked = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    let parts = if asked.is_empty() { USUAL_PARTS } else { &asked }.split(' ');
    let known = format!("{USUAL_PARTS} {OTHER_PARTS}");
    if let Some(part) = parts.clone().find(|part| !known.split(' ').any(|it| it == *part)) {
        eprintln!("there is no part {part:?}; there are: {known}");
        return ExitCode::from(2);
    }
    let mut goals = Goals::default();
    for part in parts {
        let started = Instant::now();
        tokio::select! {
            () = run(part, &mut goals) => eprintln!("{part} took {:.0?}", started.elapsed()),
            // The servers have process groups of their own, so only dropping them ends them.
            _ = tokio::signal::ctrl_c() => return ExitCode::FAILURE,
        }
    }
    goals.print();
    ExitCode::SUCCESS
}
