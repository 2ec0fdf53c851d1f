//! An agent of your own. It says the lines that begin with `> `, and runs those that begin with
//! `$ ` once they are approved.

use larkrein_harness_adapter::Turn;
use larkrein_runtime::ports::Activity;
use tokio::process::Command;

/// One turn. `InProcess::new(work)` is the agent.
pub async fn work(turn: Turn) -> Result<String, String> {
    let mut said = "";
    for line in turn.text().lines() {
        if let Some(words) = line.strip_prefix("> ") {
            said = words;
        } else if let Some(command) = line.strip_prefix("$ ") {
            turn.remark(std::mem::take(&mut said));
            if !turn.approve("shell", command).await {
                return Ok("Left as it was.".into());
            }
            let mut shell = Command::new("sh");
            shell.args(["-c", command]).current_dir(turn.workspace()).kill_on_drop(true);
            // The program's environment may hold the app's secret.
            shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            let run = async {
                let ran = shell.output().await.is_ok_and(|output| output.status.success());
                ran.then_some(()).ok_or("COMMAND_FAILED")
            };
            turn.step(Activity::Run, command, run).await?;
        }
    }
    Ok(said.into())
}
