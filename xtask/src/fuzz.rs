//! Coverage-guided fuzzing with libFuzzer, on the stable toolchain.

use std::fs;
use std::process::Command;

use crate::shell::{Result, cargo, repository, run};

/// The counters that guide libFuzzer. Our crates forbid `unsafe`, so no sanitizer is needed.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// A cargo command for the fuzz crate, which gets the versions that the product is built with.
pub(crate) fn cargo_in_crate(arguments: &str) -> Result<Command> {
    fs::copy(repository().join("Cargo.lock"), repository().join("fuzz/Cargo.lock"))?;
    let mut command = cargo(arguments);
    command.current_dir(repository().join("fuzz"));
    Ok(command)
}

/// Runs each target for `seconds`, from its seeds and what earlier runs added to its corpus.
pub(crate) fn explore(seconds: &str) -> Result {
    let seconds: std::num::NonZeroU32 =
        seconds.parse().map_err(|_| format!("{seconds:?} is not a number of seconds above 0"))?;
    each_target("release", "corpus", &format!("-max_total_time={seconds} -len_control=0"))
}

/// Runs each target on its seeds and a fixed number of mutations, in the build that is quickest.
pub(crate) fn smoke() -> Result {
    let _ = fs::remove_dir_all(repository().join("fuzz/target/smoke"));
    each_target("dev", "target/smoke", "-seed=1 -runs=300")
}

fn each_target(profile: &str, corpora: &str, limit: &str) -> Result {
    let fuzz = repository().join("fuzz");
    fs::create_dir_all(fuzz.join("artifacts"))?;
    for source in fs::read_dir(fuzz.join("src/bin"))? {
        let source = source?.path();
        let name = source.file_stem().unwrap_or_default().display();
        fs::create_dir_all(fuzz.join(format!("{corpora}/{name}")))?;
        // Naming the target keeps the flags away from build scripts, which have no libFuzzer.
        run(cargo_in_crate(&format!(
            "run --quiet --profile {profile} --target host-tuple --bin {name} -- \
             {corpora}/{name} seeds/{name} {limit} -timeout=30 -verbosity=0 -print_final_stats=1 \
             -artifact_prefix=artifacts/{name}-"
        ))?
        .env("RUSTFLAGS", COVERAGE))?;
    }
    Ok(())
}
