//! Formatting, lints and types.

use crate::shell::{Result, cargo, command, output, run};
use crate::{fuzz, js, peers};

pub(crate) fn all() -> Result {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut fuzz::cargo_in_crate("fmt --check")?)?;
    js::check()?;
    peers::system_programs()?;
    let scripts = output(&mut command("git", "ls-files *.sh .ci/run"))?;
    run(command("shellcheck", "--shell=sh --source-path=SCRIPTDIR").args(scripts.lines()))?;
    run(&mut cargo("clippy --workspace --all-targets --locked -- -D warnings"))?;
    // In the workspace's folder, most dependencies have just been checked.
    run(&mut fuzz::cargo_in_crate(
        "clippy --no-default-features --target-dir ../target -- -D warnings",
    )?)
}
