//! Formatting, lints and types.

use crate::js;
use crate::shell::{Result, cargo, run};

pub(crate) fn all() -> Result {
    run(&mut cargo("fmt --all --check"))?;
    js::check()?;
    run(&mut cargo("clippy --workspace --all-targets --locked -- -D warnings"))
}
