//! Test and release gates of larkrein.

mod bench;
mod features;
mod fuzz;
mod js;
mod lint;
mod peers;
mod purity;
mod release;
mod shell;
mod soak;
mod workflows;

use std::process::ExitCode;

use shell::{Result, cargo, run};

const USAGE: &str = "usage: cargo xtask <command>

  peers  install the real programs that the tests drive, into $LARKREIN_PEERS or .peers
  test   run every test, including those that need the peers, and smoke-run the fuzzers
  kills  kill the daemon 200 times under traffic, with each kind of agent
  fuzz [SECONDS|smoke]
         run each fuzz target for that long (default: 60), or as briefly as `test` does
  soak [SCHEDULES]
         run that many schedules of the core's simulation (default: 1000000)
  plant  plant five bugs in a copy of the core, and check that the simulation finds each
  bench [PART...]
         measure the release binary beside its baselines; see docs/performance.md
  lint   check formatting, lints and types, in Rust, JavaScript, shell and the workflows
  ci     test, then lint
  release
         the whole gate, from a clean tree to the artefacts in target/dist; publishes nothing
  rehearse STEP...
         run only these steps of it, on any tree; makes no release
  check-tag
         in the release workflow: refuse a rerun, and a tag that moved or is not the newest";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.join(" ").as_str() {
        "peers" => peers::install(),
        "test" => test(),
        "kills" => kills(),
        "fuzz smoke" => fuzz::smoke(),
        "fuzz" => fuzz::explore("60"),
        line if let Some(seconds) = line.strip_prefix("fuzz ") => fuzz::explore(seconds),
        "soak" => soak::soak("1000000"),
        line if let Some(schedules) = line.strip_prefix("soak ") => soak::soak(schedules),
        "plant" => soak::plant(),
        "bench" => bench::bench(""),
        line if let Some(parts) = line.strip_prefix("bench ") => bench::bench(parts),
        "lint" => lint::all(),
        "ci" => test().and_then(|()| lint::all()),
        "release" => release::all(),
        line if let Some(steps) = line.strip_prefix("rehearse ") => release::rehearse(steps),
        "check-tag" => release::tag::check(),
        _ => Err(USAGE.into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn test() -> Result {
    peers::install()?;
    purity::check()?;
    run(&mut cargo("test --workspace --locked --no-fail-fast -- --include-ignored"))?;
    fuzz::smoke()
}

fn kills() -> Result {
    peers::install()?;
    let tests = "test -p larkrein --locked reliability_kills -- --include-ignored --nocapture";
    run(cargo(tests).env("LARKREIN_KILLS", "200"))
}
