//! `larkrein service`, with scripts in place of the service managers.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tokio::process::Command;

use crate::doctor::write_with_mode;
use crate::rig::{BINARY, Rig};

const ODD: &str = r#"a b %h $HOME "q" 'r' <&> \n"#;
const PROXY: &str = "http://me:it's$ecret@proxy.test:1";
/// Notes each call, and knows whether the service has been started.
const MANAGER: &str = r#"#!/bin/sh
echo "${0##*/} $* $FEISHU_APP_SECRET" >> "$HOME/calls"
case "$*" in
  *is-active*|print*/larkrein) test -e "$HOME/active" ;;
  *restart*|bootstrap*) touch "$HOME/active" ;;
  *disable*|bootout*) rm -f "$HOME/active" ;;
  *) test ! -e "$HOME/no-bus" || { echo "Failed to connect to bus" >&2; exit 1; } ;;
esac"#;
const READ_PLIST: &str =
    "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";

/// Its configuration and `PATH` have odd characters.
fn rig() -> Rig {
    let mut rig = Rig::new();
    rig.add_scripted();
    rig.configure(&format!("state_dir = '{}'", rig.state_dir().display()));
    for name in ["systemctl", "journalctl", "launchctl"] {
        write_with_mode(&rig.path(ODD).join(name), MANAGER, 0o755);
    }
    fs::copy(rig.config_file(), rig.path(ODD).join("larkrein.toml")).unwrap();
    rig.env.insert("PATH".into(), format!("{}:{}", rig.path(ODD).display(), rig.env["PATH"]));
    rig
}

/// Returns what it printed, and then the calls that it made.
async fn service(rig: &Rig, manager: &str, words: &str, status: i32) -> String {
    let mut command = rig.bare_command();
    command.arg("--config").arg(rig.path(ODD).join("larkrein.toml"));
    command.args(["service", "--manager", manager]).args(words.split(' '));
    let output = command.output().await.unwrap();
    let calls = fs::read(rig.path("home/calls")).unwrap_or_default();
    fs::write(rig.path("home/calls"), "").unwrap();
    let text = String::from_utf8([output.stdout, output.stderr, calls].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    assert!(!text.contains(rig.feishu.app_secret()) && !text.contains("ecret@"), "{text}");
    text
}

/// The quoted words of a unit's line, as systemd.syntax(7) reads them.
fn words(line: &str) -> Vec<String> {
    let words = serde_json::Deserializer::from_str(line).into_iter::<String>();
    let plain = |word: String| {
        assert!(!word.replace("%%", "").contains('%'), "{word} has a specifier");
        word.replace("%%", "%")
    };
    words.map(|word| plain(word.unwrap())).collect()
}

/// Runs the service's command with nothing but its own variables, and has it do a task.
async fn serve(rig: &mut Rig, argv: Vec<String>, variables: Vec<(String, String)>) {
    assert!(variables.contains(&("PATH".into(), rig.env["PATH"].clone())), "{variables:?}");
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().env("HOME", &rig.env["HOME"]).envs(variables);
    command.kill_on_drop(true);
    rig.spawn_command(command);
    rig.feishu.wait_connected().await;
    rig.ask("/help", "/stop").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_systemd_unit_runs_with_odd_paths_and_holds_no_secret() {
    let mut rig = rig();
    let file = rig.path("home/.config/systemd/user/larkrein.service");
    rig.env
        .extend([("HTTPS_PROXY", PROXY), ("A_API_KEY", "sk-1")].map(|(k, v)| (k.into(), v.into())));
    fs::write(rig.path("home/no-bus"), "").unwrap();
    assert!(service(&rig, "systemd", "install", 1).await.contains("Failed to connect to bus"));
    assert!(!file.exists() && !rig.state_dir().exists());
    fs::remove_file(rig.path("home/no-bus")).unwrap();

    let said = service(&rig, "systemd", "install", 0).await;
    for part in ["--user enable larkrein", "--user restart", "enable-linger", "on: A_API_KEY"] {
        assert!(said.contains(part), "{part}: {said}");
    }
    let unit = fs::read_to_string(&file).unwrap();
    assert!([rig.feishu.app_secret(), "ecret@", "sk-1"].iter().all(|it| !unit.contains(it)));
    for line in
        ["KillMode=process", "Delegate=yes", "Restart=on-failure", "RestartPreventExitStatus=2"]
    {
        assert!(unit.lines().any(|it| it == line), "{line}");
    }
    let private = ["credentials.toml", "service.env"].map(|name| rig.state_dir().join(name));
    assert_eq!(private.each_ref().map(|it| crate::setup::rig::mode(it)), [0o600; 2]);
    let values = |key| unit.lines().filter_map(move |line| line.strip_prefix(key)).flat_map(words);
    assert!(values("ExecStart=").all(|word| !word.replace("$$", "").contains('$')));
    let argv = values("ExecStart=").map(|word| word.replace("$$", "$")).collect();
    let pair = |it: String| it.split_once('=').map(|(k, v)| (k.into(), v.into())).unwrap();
    serve(&mut rig, argv, values("Environment=").map(pair).collect()).await;
    let environment = fs::read_to_string(format!("/proc/{}/environ", rig.pid().as_raw_pid()));
    assert!(environment.unwrap().contains(&format!("HTTPS_PROXY={PROXY}\0")));

    let again = service(&rig, "systemd", "install", 0).await;
    assert!(again.contains("Unchanged") && !again.contains("--user restart"), "{again}");
    assert!(service(&rig, "systemd", "install --restart", 0).await.contains("--user restart"));
    let logs = service(&rig, "systemd", "logs -f -n 5", 0).await;
    assert_eq!(logs, "journalctl --user-unit larkrein.service --no-pager -n 5 -f \n");
    assert!(service(&rig, "systemd", "uninstall", 0).await.contains("disable --now"));
    assert!(!file.exists() && private[0].exists() && !private[1].exists());
    assert!(service(&rig, "systemd", "uninstall", 0).await.starts_with("No service"));

    let beside = service(&rig, "systemd", "install", 0).await;
    assert!(beside.contains("that you started") && !beside.contains("--user restart"), "{beside}");
    fs::write(&file, "[Service]").unwrap();
    for verb in ["install", "uninstall"] {
        assert!(service(&rig, "systemd", verb, 1).await.contains("left alone"));
    }
    rig.env.insert("FEISHU_APP_ID".into(), "cli_another".into());
    assert!(service(&rig, "systemd", "install", 2).await.contains("would use the stored app"));
    rig.finish();
}

#[tokio::test]
async fn a_launchd_agent_parses_and_runs() {
    let mut rig = rig();
    assert!(service(&rig, "launchd", "install", 0).await.contains("launchctl bootstrap gui/"));
    let file = rig.path("home/Library/LaunchAgents/larkrein.plist");
    let parsed = Command::new("python3").args(["-c", READ_PLIST]).arg(&file).output().await;
    let plist: Value = serde_json::from_slice(&parsed.unwrap().stdout).unwrap();
    assert_eq!(plist["AbandonProcessGroup"], true);
    let argv: Vec<String> = serde_json::from_value(plist["ProgramArguments"].clone()).unwrap();
    assert_eq!(Path::new(&argv[0]), Path::new(BINARY).canonicalize().unwrap());
    let variables = plist["EnvironmentVariables"].as_object().unwrap().iter();
    let variables = variables.map(|(name, value)| (name.clone(), value.as_str().unwrap().into()));
    serve(&mut rig, argv, variables.collect()).await;

    write_with_mode(plist["StandardErrorPath"].as_str().unwrap().as_ref(), "one\ntwo\n", 0o600);
    assert_eq!(service(&rig, "launchd", "logs -n 1", 0).await, "two\n");
    assert!(service(&rig, "launchd", "uninstall", 0).await.contains("bootout") && !file.exists());
}
