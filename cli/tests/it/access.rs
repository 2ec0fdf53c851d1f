//! Closed by default: who is heard, and where an agent may work.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use larkrein_sim::feishu::{OTHER_USER, Say, Tap, USER};

use crate::rig::Rig;

fn holds(folder: &Path, text: &str) -> bool {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).any(|path| {
        let found = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(text);
        if path.is_dir() { holds(&path, text) } else { fs::read(path).is_ok_and(found) }
    })
}

#[tokio::test]
async fn a_stranger_reaches_no_agent_and_leaves_only_a_hint_in_the_log() {
    let rig = Rig::scripted("").await;
    let said = rig.feishu.say(Say::text("words of a stranger").by(OTHER_USER));
    assert_eq!(rig.feishu.wait_ack(&said).await, 200);
    rig.wait_log(&format!("add \"{OTHER_USER}\" to access.allowed_open_ids")).await;

    // An unfinished message of the owner's shows that the search would find a stored one.
    let owners = "words of the owner\n!wait";
    rig.feishu.say("!wait");
    rig.ask(owners, "Queued").await;
    assert!(holds(&rig.state_dir(), "words of the owner"));
    for trace in ["words of a stranger", OTHER_USER, &said] {
        assert!(!holds(&rig.state_dir(), trace), "{trace}");
    }
    assert!(!rig.log().contains("words of"));
    assert!(!rig.prompts().concat().contains("stranger"));
    assert!(rig.feishu.sent().iter().all(|message| message.chat != rig.feishu.message(&said).chat));
    rig.finish();
}

#[tokio::test]
async fn empty_allowlists_admit_no_one_and_authorise_nothing() {
    let mut rig = Rig::scripted("access.allowed_open_ids = []").await;
    rig.feishu.say("hello");
    rig.wait_log(&format!("add \"{USER}\" to access.allowed_open_ids")).await;
    assert!(rig.terminate().await.success());
    assert_eq!(rig.feishu.sent().len(), 0);

    rig.configure(&format!("[access]\nallowed_open_ids = ['{USER}']\nallowed_workspaces = []"));
    rig.unconfigure("access.default_workspace");
    rig.start().await;
    rig.ask("hello again", "this did not run").await;
    for command in ["/new", "/new ~/code/app", "/new /"] {
        rig.ask(command, "No workspace is allowed").await;
    }
    assert_eq!(rig.prompts(), [""; 0]);
    rig.finish();
}

#[tokio::test]
async fn a_folder_is_allowed_by_where_it_really_is() {
    let rig = Rig::scripted("").await;
    let (code, sibling) = (rig.code(), rig.path("home/code-private"));
    for folder in ["我的 项目", "a/twin", "b/twin", "a/only", "../code-private"] {
        fs::create_dir_all(code.join(folder)).unwrap();
    }
    symlink(&sibling, code.join("way-out")).unwrap();
    symlink(code.join("a/only"), rig.path("home/way-in")).unwrap();

    let outside = sibling.to_str().unwrap();
    for typed in [outside, "~/code/way-out", "way-out", "~/code/../code-private", "..", "~", "gone"]
    {
        rig.ask(format!("/new {typed}"), "There is no allowed folder").await;
    }
    rig.ask("/new twin", "Several folders have that name").await;
    rig.ask("/status", "No session is bound").await;

    for (typed, folder) in [
        ("~/code/我的 项目", "我的 项目"),
        ("scripted 我的 项目", "我的 项目"),
        ("only", "a/only"),
        ("~/way-in", "a/only"),
        ("～/code/b/twin", "b/twin"),
    ] {
        let expected = format!("New scripted session in {}", code.join(folder).display());
        rig.ask(format!("/new {typed}"), &expected).await;
    }
    rig.ask("!write here.txt hello", "Done").await;
    assert!(code.join("b/twin/here.txt").exists());
    rig.finish();
}

#[tokio::test]
async fn changes_to_access_apply_without_a_restart_and_a_fault_alone_changes_nothing() {
    let mut rig = Rig::scripted("snapshots = false").await;
    let (colleague, notes) = (|text| Say::text(text).by(OTHER_USER), rig.path("home/notes"));
    fs::create_dir(&notes).unwrap();
    rig.configure(&format!(
        "[access]\nallowed_open_ids = ['{USER}', '{OTHER_USER}']\nallowed_workspaces = ['~/code', '~/notes']"
    ));
    rig.ask("/new notes", "New scripted session").await;
    let running = rig.ask(colleague("!wait gate"), "Working").await;
    rig.prompted("!wait gate").await;
    let queued = rig.ask(colleague("never run"), "Queued").await;

    let sound = fs::read_to_string(rig.config_file()).unwrap();
    for broken in [String::new(), format!("\n= oops\n{sound}")] {
        fs::write(rig.config_file(), broken).unwrap();
        rig.ask(colleague("/status"), "API calls").await;
    }
    rig.wait_log("allows nothing new until this is mended").await;
    rig.wait_log("larkrein.toml, line 2").await;

    // No one writes: the end of the turn is the first thing that happens after the change.
    rig.configure(&format!(
        "[access]\nallowed_open_ids = ['{USER}']\nallowed_workspaces = ['~/code']"
    ));
    fs::write(rig.workspace().join("gate"), "").unwrap();
    rig.updated(&queued, "no longer allows").await;
    assert!(rig.toast(&running, Tap::button("Stop").by(OTHER_USER)).await.contains("not allowed"));
    rig.ask("/new notes", "There is no allowed folder").await;
    rig.ask("/status", "No session is bound").await;
    rig.ask("still here", "echo: still here").await;
    assert_eq!(rig.prompts(), ["!wait gate", "still here"]);
    assert_eq!(rig.feishu.connections_made(), 1);
    rig.finish();
}

#[tokio::test]
async fn no_fault_in_the_file_hides_a_removal_or_admits_a_newcomer() {
    let rig = Rig::scripted("snapshots = false").await;
    let mut sound: toml::Table = fs::read_to_string(rig.config_file()).unwrap().parse().unwrap();
    sound.remove("access");
    fs::create_dir(rig.path("home/C#")).unwrap();
    let save = |users: &str, folders: &str| {
        let access = format!("allowed_open_ids = [{users}]\nallowed_workspaces = [{folders}]");
        fs::write(rig.config_file(), format!("{sound}\n[access]\n{access}")).unwrap();
    };
    let (both, owner) = (format!("'{USER}', '{OTHER_USER}'"), format!("'{USER}'"));
    let mut unheard = Vec::new();
    for (before, users, folders) in [
        (&both, owner.clone(), "'~/C#', '~/gone'"),
        (&both, format!("{owner}, ,"), "'~/C#'"),
        (&both, format!("\n{owner}, # '{OTHER_USER}'\n'me'"), "'~/C#'"),
        (&owner, both.clone(), "'~/C#', '~/gone', '~'"),
    ] {
        save(before, "'~/C#', '~/code'");
        rig.ask("/new ~/code/app", "New scripted session").await;
        save(&users, folders);
        let said = rig.feishu.say(Say::text("/status").by(OTHER_USER));
        assert_eq!(rig.feishu.wait_ack(&said).await, 200);
        unheard.push(rig.feishu.message(&said).chat.clone());
        rig.ask("/new ~/code/app", "There is no allowed folder").await;
        rig.ask("/new ~/C#", "New scripted session").await;
    }
    assert!(rig.feishu.sent().iter().all(|message| !unheard.contains(&message.chat)));
    rig.finish();
}
