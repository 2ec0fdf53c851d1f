//! `confine = true`, on real bubblewrap.

use std::fs;
use std::os::unix::fs::symlink;

use larkrein_sim::{DshRig, ModelStep, ScriptedModel, dsh_steps, peers};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use toml::Value;

use crate::rig::{BINARY, Rig, eventually};
use crate::rig_agents::DSH;

/// The ids of the processes that have `word` among their arguments.
fn processes_with(word: &str) -> Vec<Pid> {
    let found = fs::read_dir("/proc").unwrap().filter_map(|entry| {
        let folder = entry.ok()?.path();
        let arguments = fs::read_to_string(folder.join("cmdline")).ok()?;
        arguments.split('\0').find(|it| *it == word)?;
        Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?)
    });
    found.collect()
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_confined_agent_sees_its_workspaces_its_home_and_what_is_listed() {
    let mut rig = Rig::new();
    rig.add_scripted();
    for folder in ["home/.ssh", "home/manuals"] {
        fs::create_dir_all(rig.path(folder)).unwrap();
    }
    for file in ["home/.ssh/key", "home/manuals/page", "home/code/app/source"] {
        fs::write(rig.path(file), "text").unwrap();
    }
    symlink("../../.ssh/key", rig.workspace().join("shortcut")).unwrap();
    symlink("manuals", rig.path("home/linked")).unwrap();
    // Not closed on exec, so the daemon inherits it.
    let _stray = rustix::io::dup(fs::File::open(rig.path("home/.ssh/key")).unwrap()).unwrap();
    let script = format!(
        r#"for file in source ~/linked/page ~/.ssh/key shortcut {config} /etc/shadow \
                /proc/$DAEMON/root$HOME/.ssh/key; do
            cat "$file" >/dev/null 2>&1 && echo "read-$(basename "$file")"
        done
        for folder in . ~/linked /usr; do touch "$folder/new" 2>/dev/null && echo "wrote-$folder"; done
        mv ../deep ../aside 2>/dev/null && echo moved
        ls ../deep/state
        ls -l /proc/self/fd | grep -q .ssh/key && echo inherited
        test -x {BINARY} || echo no-hook
        echo end"#,
        config = rig.config_file().display()
    );
    fs::write(rig.workspace().join("probe.sh"), script).unwrap();
    rig.configure("state_dir = '~/code/deep/state'\nagents.scripted.mode = 'auto'");
    let probe = async |rig: &mut Rig| {
        rig.start().await;
        let daemon = rig.pid().as_raw_pid();
        rig.ask(format!("!run DAEMON={daemon} sh probe.sh >seen\n!say probed"), "probed").await;
        fs::read_to_string(rig.workspace().join("seen")).unwrap()
    };

    // A namesake that cannot be run is passed over, as a shell would.
    fs::write(rig.path("home/manuals/bwrap"), "text").unwrap();
    let search = format!("{}:{}", rig.path("home/manuals").display(), rig.env["PATH"]);
    rig.env.insert("PATH".into(), search);
    let own = Value::from(rig.agent_dir().display().to_string());
    rig.configure(&format!(
        "[agents.scripted]\nconfine = true\nreadable = ['~/linked']\nwritable = [{own}]"
    ));
    assert_eq!(probe(&mut rig).await, "read-source\nread-page\nwrote-.\nend\n");
    assert!(rig.workspace().join("new").exists());

    let agent = rig.agent_dir().display().to_string();
    assert_ne!(processes_with(&agent), []);
    rig.kill().await;
    eventually("the agent to end", async || processes_with(&agent).is_empty().then_some(())).await;

    rig.configure("[agents.scripted]\nreadable = ['.']");
    let refused = rig.run(&["run"]).await;
    assert!(refused.code == Some(2) && refused.stderr.contains("could reach"), "{refused:?}");
    rig.configure("[agents.scripted]\nreadable = ['~/code/deep/state/credentials.toml']");
    let refused = rig.run(&["run"]).await;
    assert!(refused.code == Some(2) && refused.stderr.contains("stays hidden"), "{refused:?}");
    rig.configure("[agents.scripted]\nreadable = []");
    rig.env.insert("PATH".into(), rig.path("home/manuals").display().to_string());
    let refused = rig.run(&["run"]).await;
    assert!(
        refused.code == Some(2) && refused.stderr.contains("install bubblewrap"),
        "{refused:?}"
    );
    rig.finish();
}

/// Kills the processes that have this argument: the dsh that the test had larkrein start.
struct Started(String);

impl Drop for Started {
    fn drop(&mut self) {
        for process in processes_with(&self.0) {
            let _ = kill_process(process, Signal::KILL);
        }
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_confined_dsh_cannot_read_outside_and_no_other_dsh_is_used() {
    let (mut rig, model) = (Rig::new(), ScriptedModel::start().await.unwrap());
    let (outside, inside) = (rig.path("home/diary"), rig.workspace().join("notes"));
    fs::write(&outside, "from-outside").unwrap();
    fs::write(&inside, "from-inside").unwrap();
    let dsh = DshRig::start(DSH, &model).await;
    let command = Value::from(vec![peers::dsh(DSH).display().to_string()]);
    let env = Value::from(dsh.env().into_iter().collect::<std::collections::BTreeMap<_, _>>());
    let url = dsh.printed_url();
    rig.configure(&format!(
        "[agents.dsh]\nkind = 'dsh'\nurl = '{url}'\ncommand = {command}\nenv = {env}\nconfine = true"
    ));
    #[cfg(feature = "gateway")]
    {
        rig.configure("gateway.listen = '127.0.0.1:0'");
        fs::write(rig.path("tools.yaml"), "tools: []").unwrap();
    }
    let _started = Started(dsh.home().display().to_string());
    rig.start().await;
    rig.wait_log("was not started with the present `confine`").await;
    let read = |path| ModelStep::call("read", json!({"file_path": path}));
    let steps = [read(&outside), read(&inside), dsh_steps::write("made", "x")];
    model.script("look around", steps.into_iter().chain([ModelStep::say("looked")]));
    let waiting = rig.ask("look around", "present confine settings").await;

    dsh.kill().await;
    rig.after(&waiting.id, "looked").await;
    let shown = format!("{:?}", model.requests());
    assert!(shown.contains("from-inside") && !shown.contains("from-outside"));
    assert!(rig.workspace().join("made").exists());
    #[cfg(feature = "gateway")]
    rig.wait_status("Gated: the rules see every tool call").await;

    rig.restart().await;
    model.script("and now", [ModelStep::say("still there")]);
    rig.ask("and now", "still there").await;
    rig.finish();
}
