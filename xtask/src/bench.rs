//! Installs the baselines, and has `xtask/bench` measure the release binary beside them.

use crate::shell::{Result, cargo, command, run};
use crate::{peers, release};

/// `parts` are separated by spaces; with none, the usual ones run.
pub(crate) fn bench(parts: &str) -> Result {
    peers::node()?;
    peers::postgresql()?;
    peers::dsh(peers::DSH_VERSIONS[0])?;
    peers::programs(&["bwrap:bubblewrap", "git"])?;
    peers::python("fastmcp", "fastmcp==4.2.12")?;
    peers::python("contextforge", "mcp-contextforge-gateway==1.0.7.post20260921")?;
    const PROXY: &str = "mcp-proxy@6.11.8";
    peers::once("mcp-proxy", PROXY, |folder| {
        let install = "install --ignore-scripts --no-audit --no-fund --prefix";
        run(command("npm", install).arg(folder).arg(PROXY))
    })?;
    let binary = release::optimised_binary()?;
    let mut driver = cargo("run --profile bench --locked --package larkrein-bench --");
    // Unlike `/tmp` it is on a disk, and unlike a clone's path it is short enough for sockets.
    driver.env("TMPDIR", "/var/tmp");
    run(driver.args(parts.split_whitespace()).env("LARKREIN_BINARY", binary))
}
