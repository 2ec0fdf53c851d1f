//! Seeing what a task changed, and putting it back.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use larkrein_sim::feishu::{Message, OTHER_USER, Say, USER};

use crate::phone::{api_key, content};
use crate::rig::Rig;

/// The permissions and bytes of every file below `folder`.
fn files(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, metadata) = (entry.path(), entry.metadata().unwrap());
        if metadata.is_dir() {
            found.extend(files(&path));
        } else {
            found.insert(path.clone(), (metadata.permissions().mode(), fs::read(path).unwrap()));
        }
    }
    found
}

/// Has the agent run `command`, and gives the finished task's card.
async fn run(rig: &Rig, command: &str) -> Arc<Message> {
    let asked = rig.feishu.say(format!("!run {command}"));
    rig.feishu.tap(&*rig.titled(&asked, "Approval needed").await, "Allow").await;
    rig.titled(&asked, "Done").await
}

/// Taps Confirm on `question`, and gives the outcome.
async fn confirm(rig: &Rig, question: &Message, title: &str) -> Arc<Message> {
    rig.feishu.tap(question, "Confirm").await;
    rig.titled(&question.id, title).await
}

#[tokio::test]
async fn undo_puts_back_uncommitted_work_and_never_touches_the_repository() {
    let mut rig = Rig::scripted("").await;
    rig.user_git("init");
    for name in ["edited.txt", "staged.txt", "tool.sh", "文档/说明.md"] {
        rig.put(name, "committed\n");
    }
    rig.put(".gitignore", "build/\n");
    rig.put(".gitattributes", "*.txt text eol=lf\n");
    rig.user_git("add .");
    rig.user_git("commit -m first");
    rig.put("edited.txt", "stashed\n");
    rig.user_git("stash");
    rig.put("edited.txt", "mine, with no commit\r\n");
    rig.put("staged.txt", "staged\n");
    rig.user_git("add staged.txt");
    rig.put("staged.txt", "staged\nand more\n");
    rig.put("untracked.txt", "mine\n");
    for hook in ["post-index-change", "reference-transaction", "post-checkout"] {
        let hook = format!(".git/hooks/{hook}");
        rig.put(&hook, "#!/bin/sh\ntouch .git/hook-ran\n");
        fs::set_permissions(rig.workspace().join(hook), PermissionsExt::from_mode(0o755)).unwrap();
    }
    rig.put("build/out.txt", "old build\n");
    let mut before = files(&rig.workspace());

    let work = "echo agent > edited.txt; echo agent >> staged.txt; rm -r untracked.txt 文档; \
                chmod +x tool.sh; mkdir src; printf '\\0' > src/new.bin; echo new > build/out.txt";
    let card = run(&rig, work).await;
    let listed = "Files changed: 6 (+2 −3)\nedited.txt  +1 −1\nsrc/new.bin  binary\n\
                  staged.txt  +1 −0\ntool.sh  +0 −0\nuntracked.txt  +0 −1\n文档/说明.md  +0 −1";
    assert!(card.text().contains(listed));
    let after = files(&rig.workspace());
    rig.feishu.tap(&card, "Diff").await;
    let diff = rig.after(&card.id, "-mine, with no commit").await;
    assert!(diff.text().contains("--- a/文档/说明.md") && !diff.text().contains("build/"));

    let question = rig.ask("/undo", listed).await;
    rig.feishu.tap(&question, "Cancel").await;
    rig.restart().await;
    assert_eq!(files(&rig.workspace()), after);
    let last = rig.ask("/queue", "No messages").await;
    rig.feishu.tap(&card, "Undo").await;
    let question = rig.titled(&last.id, "Undo these changes?").await;
    let undone = confirm(&rig, &question, "Undone").await;
    before.get_mut(&rig.workspace().join("build/out.txt")).unwrap().1 = b"new\n".into();
    assert_eq!(files(&rig.workspace()), before);
    assert!(!rig.workspace().join("src").exists());

    rig.feishu.tap(&question, "Confirm").await;
    rig.feishu.tap(&undone, "Undo this").await;
    confirm(&rig, &*rig.titled(&undone.id, "Undo the undo?").await, "Undone").await;
    assert_eq!(files(&rig.workspace()), after);
    assert_eq!(rig.count("Put back:"), 2);
    rig.finish();
}

#[tokio::test]
async fn files_changed_since_are_named_and_left_alone() {
    let rig = Rig::scripted("").await;
    rig.put("kept.txt", "old\n");
    rig.put("back.txt", "old\n");
    rig.task_done("!write kept.txt agent\n!write back.txt agent\n!write new.txt agent").await;
    let chat = rig.task_done("only a question").await;
    assert!(chat.button("Undo").is_none());
    let question = rig.ask("/undo", "Files changed: 3").await;
    rig.put("kept.txt", "mine\n");
    rig.put("new.txt", "mine\n");
    let outcome = confirm(&rig, &question, "Partly undone").await;
    let (back, kept) = outcome.text().split_once("Left alone").unwrap();
    assert!(back.contains("back.txt") && kept.contains("kept.txt\nnew.txt"));
    let texts = ["kept.txt", "new.txt", "back.txt"].map(|name| rig.text_of(name).unwrap());
    assert_eq!(texts, ["mine\n", "mine\n", "old\n"]);
    rig.finish();
}

#[tokio::test]
async fn a_long_diff_is_a_file_and_no_diff_shows_a_secret() {
    let rig = Rig::scripted("").await;
    let key = api_key();
    rig.task_done(format!("!write .env NAME=private\n!write a.md ``` {key}\n!say ok")).await;
    let diff = rig.ask("/diff", "+``` [secret:").await;
    assert!(diff.text().contains("a credential file") && !diff.text().contains("private"));

    let card =
        run(&rig, "seq 5000 > long.txt; cp a.md b.md; for n in $(seq 30); do echo > f$n; done")
            .await;
    assert!(
        card.text().contains("Files changed: 32 (+5031 −0)") && card.text().contains("and 20 more")
    );
    let file = rig.media(&rig.feishu.say("/diff")).await;
    let text = str::from_utf8(content(&file)).unwrap();
    assert_eq!(file.text(), "changes.diff");
    assert!(text.contains("+4999\n+5000\n") && text.contains("[secret:") && !text.contains(&key));
    rig.finish();
}

#[tokio::test]
async fn there_is_no_undo_for_tasks_that_overlapped_or_ended_unseen() {
    let users = format!("access.allowed_open_ids = ['{USER}', '{OTHER_USER}']");
    let mut rig = Rig::scripted(&users).await;
    rig.task_done("!write earlier.txt one").await;
    let slow = "!write a.txt one\n!wait ../go";
    let first = rig.feishu.say(slow);
    rig.prompted(slow).await;
    rig.ask("/undo", "still at work in that folder").await;
    let second = rig.task_done(Say::text("!write b.txt two").by(OTHER_USER)).await;
    fs::write(rig.code().join("go"), "").unwrap();
    let first =
        rig.feishu.wait_after(&first, |it| it.title() == "Done" && it.id != second.id).await;
    for card in [first, second] {
        assert!(card.text().contains("another task was at work") && card.buttons().is_empty());
    }
    rig.ask("/undo", "No diff or undo: another task was at work").await;

    let endless = "!write c.txt three\n!wait";
    let asked = rig.feishu.say(endless);
    rig.prompted(endless).await;
    rig.restart().await;
    assert!(rig.titled(&asked, "Interrupted").await.button("Undo").is_none());
    rig.ask("/undo", "did not see the task end").await;
    rig.finish();
}

#[tokio::test]
async fn a_stopped_task_can_be_undone_but_not_without_snapshots() {
    let mut rig = Rig::scripted("").await;
    let asked = rig.feishu.say("!write a.txt one\n!run true");
    rig.titled(&asked, "Approval needed").await;
    rig.feishu.say("/stop");
    assert!(rig.titled(&asked, "Stopped").await.text().contains("a.txt  +1 −0"));
    confirm(&rig, &*rig.ask("/undo", "Undo these changes?").await, "Undone").await;
    assert_eq!(rig.text_of("a.txt"), None);

    rig.terminate().await;
    rig.env.insert("PATH".into(), rig.path("tmp").display().to_string());
    rig.start().await;
    assert!(rig.task_done("!write b.txt two").await.buttons().is_empty());
    rig.ask("/undo", "git is not installed").await;

    rig.terminate().await;
    rig.configure("snapshots = false");
    rig.start().await;
    rig.task_done("!write c.txt three").await;
    rig.ask("/diff", "snapshots are turned off").await;
    rig.finish();
}
