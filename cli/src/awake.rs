//! Keeps the computer from dozing off while there is work, where the system has a way.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::watch;
use tokio::time::timeout;

/// Work that is over this soon is not worth a process.
const WORTHWHILE_AFTER: Duration = Duration::from_secs(3);

/// Each holds off sleep for as long as `cat` runs, and `cat` ends with our end of its input, even
/// if we are killed.
const INHIBITOR: &[&str] = if cfg!(target_os = "macos") {
    &["caffeinate", "-i", "cat"]
} else {
    &["systemd-inhibit", "--what=idle:sleep", "--who=larkrein", "--why=An agent is at work", "cat"]
};

pub(crate) async fn while_busy(mut busy: watch::Receiver<bool>) {
    while busy.wait_for(|busy| *busy).await.is_ok() {
        if timeout(WORTHWHILE_AFTER, busy.wait_for(|busy| !busy)).await.is_ok() {
            continue;
        }
        let mut command = Command::new(INHIBITOR[0]);
        command.args(&INHIBITOR[1..]).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let inhibitor =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let Ok(mut inhibitor) = inhibitor else {
            return tracing::info!(
                "{} is not installed, so this computer may sleep during a task",
                INHIBITOR[0]
            );
        };
        let _ = busy.wait_for(|busy| !busy).await;
        // Waiting closes its input.
        if !inhibitor.wait().await.is_ok_and(|status| status.success()) {
            return tracing::info!(
                "the system does not let {} keep this computer awake",
                INHIBITOR[0]
            );
        }
    }
}
