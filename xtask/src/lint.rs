//! Formatting, lints and types.

use crate::shell::{Result, cargo, command, output, run};
use crate::{features, fuzz, js, peers, workflows};

pub(crate) fn all() -> Result {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut fuzz::cargo_in_crate("fmt --check")?)?;
    js::check()?;
    peers::system_programs()?;
    let scripts = output(&mut command("git", "ls-files *.sh .ci/run"))?;
    run(command("shellcheck", "--shell=sh --source-path=SCRIPTDIR").args(scripts.lines()))?;
    workflows::lint()?;
    run(&mut cargo("clippy --workspace --all-targets --locked -- -D warnings"))?;
    features::check_one("larkrein", "")?;
    // In the workspace's folder, most dependencies have just been checked.
    run(&mut fuzz::cargo_in_crate(
        "clippy --no-default-features --target-dir ../target -- -D warnings",
    )?)
}

pub(crate) fn docs() -> Result {
    let doc = "doc --workspace --lib --all-features --no-deps --locked";
    run(cargo(doc).env("RUSTDOCFLAGS", "-D warnings"))
}
