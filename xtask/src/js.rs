//! Lints every script and stylesheet, and type-checks the scripts, by the settings in `xtask/node`.

use crate::peers;
use crate::shell::{Result, command, run};

pub(crate) fn check() -> Result {
    // The packages are not beside the scripts, so each tool is told where to look.
    let modules = peers::node()?.join("node_modules");
    let eslint = "--config xtask/node/eslint.config.mjs --max-warnings 0 .";
    run(command(modules.join(".bin/eslint"), eslint).env("NODE_PATH", &modules))?;
    run(command(modules.join(".bin/tsc"), "--project xtask/node --baseUrl")
        .arg(&modules)
        .arg("--typeRoots")
        .arg(modules.join("@types")))
}
