//! The directives by which a test steers a turn. The module above lists them.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::client::{self, Fault};
use super::turn::Turn;

const POLL: Duration = Duration::from_millis(20);

/// Obeys the prompt's directives, and says whether it had any.
pub(super) async fn obey(turn: &mut Turn) -> Result<bool, Fault> {
    let mut obeyed = false;
    for line in turn.prompt.text.clone().lines() {
        let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
        let number = || rest.parse().map_err(|_| Fault(-32602, format!("{name} takes a number")));
        match name {
            "!say" => turn.say(rest),
            "!say-file" => turn.say(&std::fs::read_to_string(turn.session.cwd.join(rest))?),
            "!tools" => {
                for index in 1..=number()? {
                    let place = json!({"locations": [{"path": format!("file-{index}.txt")}]});
                    let call = turn.begin_call("read", "read", place);
                    turn.end_call(&call, true);
                }
            }
            "!run" => drop(turn.run(rest, "The prompt asks for it").await?),
            "!write" => {
                let (file, text) = rest.split_once(' ').unwrap_or((rest, ""));
                turn.write(file, &format!("{text}\n"))?;
            }
            "!plan" => turn.plan(&rest.split(", ").collect::<Vec<_>>(), 0),
            "!wait" if rest.is_empty() => std::future::pending().await,
            "!wait" => {
                while !turn.session.cwd.join(rest).exists() {
                    sleep(POLL).await;
                }
            }
            "!sleep" => sleep(Duration::from_millis(number()?)).await,
            "!deaf" => turn.ignores_cancel.store(true, Ordering::Relaxed),
            "!describe" | "/about" => turn.say(&turn.session.describe()),
            "!raw" => client::send_line(&rest.replace("$SESSION", &turn.session.id)),
            "!fail" => return Err(Fault(-32603, rest.into())),
            "!stop" => {
                turn.stop_reason = rest.into();
                return Ok(true);
            }
            "!exit" => std::process::exit(1),
            _ => continue,
        }
        obeyed = true;
    }
    Ok(obeyed)
}
