//! The core's simulation at length, and the proof that it can fail.

use std::fs;
use std::process::Stdio;

use crate::shell::{Result, cargo, command, output, repository, run};

const SIMULATION: &str = "--locked --package larkrein-core --test it -- simulation --nocapture";

/// A fault to plant: what it does, its file under `core/src`, the text there, and its replacement.
const BUGS: [[&str; 4]; 5] = [
    [
        "a redelivered message is taken as new",
        "chat/inbox.rs",
        "|| self.rows.get(&id).is_some()",
        "",
    ],
    [
        "a uuid is trusted for longer than Feishu remembers it",
        "delivery/lane.rs",
        "Duration::from_secs(50 * 60)",
        "Duration::MAX",
    ],
    [
        "a prompt in doubt is sent again without a log to prove that it never ran",
        "task/turn.rs",
        "Stage::Sent if complete =>",
        "Stage::Sent =>",
    ],
    [
        "any allowed person can approve",
        "approval/desk/decision.rs",
        ".owner != tap.user",
        ".owner != tap.user && false",
    ],
    [
        "a restart follows a session from now instead of from its cursor",
        "task/follow.rs",
        "from: session.cursor.clone()",
        "from: None",
    ],
];

pub(crate) fn soak(schedules: &str) -> Result {
    schedules.parse::<u64>().map_err(|_| format!("{schedules:?} is not a number of schedules"))?;
    run(cargo(&format!("test --profile soak {SIMULATION}")).env("LARKREIN_SCHEDULES", schedules))
}

/// Works on a copy, so the checkout is never changed.
pub(crate) fn plant() -> Result {
    let copy = repository().join("target/planted");
    for file in output(&mut command("git", "ls-files"))?.lines() {
        fs::create_dir_all(copy.join(file).with_file_name(""))?;
        fs::write(copy.join(file), fs::read(repository().join(file))?)?;
    }
    for [fault, file, right, wrong] in BUGS {
        let path = copy.join("core/src").join(file);
        let source = fs::read_to_string(&path)?;
        if source.matches(right).count() != 1 {
            return Err(format!("`{right}` is not in {file} exactly once; update this list").into());
        }
        fs::write(&path, source.replace(right, wrong))?;
        let mut test = cargo(&format!("test --quiet --target-dir target {SIMULATION}"));
        let log = test
            .current_dir(&copy)
            .env("RUST_BACKTRACE", "0")
            .stdout(Stdio::null())
            .output()?
            .stderr;
        fs::write(&path, source)?;
        let log = String::from_utf8(log)?;
        let (Some((_, seed)), Some(check)) = (
            log.split_once("LARKREIN_SEED="),
            log.lines().skip_while(|line| !line.contains("panicked")).nth(1),
        ) else {
            return Err(format!("the simulation did not catch this: {fault}\n{log}").into());
        };
        eprintln!(
            "caught with seed {}: {fault}\n  {check}",
            seed.lines().next().unwrap_or_default()
        );
    }
    Ok(())
}
