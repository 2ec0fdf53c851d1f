//! Formatting, lints and types.

use crate::shell::{Result, cargo, run};
use crate::{fuzz, js};

pub(crate) fn all() -> Result {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut fuzz::cargo_in_crate("fmt --check")?)?;
    js::check()?;
    run(&mut cargo("clippy --workspace --all-targets --locked -- -D warnings"))?;
    // In the workspace's folder, most dependencies have just been checked.
    run(&mut fuzz::cargo_in_crate(
        "clippy --no-default-features --target-dir ../target -- -D warnings",
    )?)
}
