//! Everything that the owner sends reaches the agent, or the owner is told.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use larkrein_sim::agent::{Received, journal};
use larkrein_sim::feishu::{OTHER_USER, Say};
use serde_json::json;

use crate::phone::PNG;
use crate::rig::Rig;
use crate::rig_agents::DSH;

/// What the scripted agent gets for these messages, which must make one turn.
async fn received(rig: &Rig, messages: impl IntoIterator<Item = Say>) -> Received {
    let before = rig.prompts().len();
    let ids: Vec<_> = messages.into_iter().map(|message| rig.feishu.say(message)).collect();
    rig.titled(&ids[0], "Done").await;
    rig.after(&ids[0], "echo:").await;
    let mut turns = journal(&rig.agent_dir()).split_off(before);
    assert_eq!(turns.len(), 1, "{turns:?}");
    turns.remove(0)
}

fn attached(prompt: &str) -> Vec<PathBuf> {
    let path = |line: &str| Some(line.strip_prefix("[Attached file: ")?.strip_suffix(']')?.into());
    prompt.lines().filter_map(path).collect()
}

fn burst(caption: &str) -> [Say; 4] {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let picture = || Say::image(PNG).at(now);
    [picture(), picture(), picture(), Say::text(caption)]
}

#[tokio::test]
async fn f15_f20_rich_text_and_paths_arrive_as_written() {
    let rig = Rig::scripted("").await;
    let post = Say::post(
        "Login fails",
        json!([
            [{"tag": "text", "text": "See "},
             {"tag": "a", "text": "the run", "href": "https://ci.example.test/r/88"}],
            [{"tag": "code_block", "language": "PYTHON", "text": "if user:\n    login(user)"}],
            [{"tag": "from_the_future", "text": "still read"}],
            [{"tag": "img", "image_key": "img_v3_one"}],
        ]),
    );
    let prompt = received(&rig, [post.with_resource("img_v3_one", PNG)]).await;
    assert_eq!(
        prompt.text.trim_end(),
        "Login fails\nSee [the run](https://ci.example.test/r/88)\n\
         ```python\nif user:\n    login(user)\n```\nstill read"
    );
    assert_eq!(prompt.images, [("image/png".into(), PNG.len())]);

    let path = "/etc/hosts 这个文件对吗？";
    assert_eq!(received(&rig, [path.into()]).await.text, path);
    rig.ask("／stop", "Nothing is running").await;
    rig.ask("、help", "larkrein help").await;
    rig.ask("/use　２", "Send /ls first").await;
    rig.ask(Say::post("", json!([[{"tag": "text", "text": "/status"}]])), "Workspace:").await;
    assert_eq!(rig.prompts().len(), 2);
    rig.finish();
}

#[tokio::test]
async fn f16_a_burst_of_screenshots_and_its_caption_make_one_turn() {
    let mut rig = Rig::scripted("").await;
    let caption = "why is the button cut off?";
    let prompt = received(&rig, burst(caption)).await;
    assert_eq!((prompt.text.as_str(), prompt.images.len()), (caption, 3));
    assert_eq!(received(&rig, [Say::image(PNG)]).await.images.len(), 1);

    std::fs::write(rig.agent_dir().join("no-images"), "").unwrap();
    rig.restart().await;
    let prompt = received(&rig, burst(caption)).await;
    assert!(prompt.images.is_empty() && prompt.text.ends_with(caption));
    let saved = attached(&prompt.text).into_iter().map(|path| std::fs::read(path).unwrap());
    assert_eq!(saved.collect::<Vec<_>>(), [PNG; 3]);
    assert_eq!(rig.count("they were saved as files"), 1);
    rig.finish();
}

#[tokio::test]
async fn files_keep_harmless_names_and_stay_out_of_git_and_of_the_changes() {
    let rig = Rig::scripted("").await;
    rig.user_git("init");
    let names = ["需求（终稿）.md", "需求（终稿）.md", "../../escape.sh", ".gitignore"];
    let files = names.iter().enumerate().map(|(n, name)| Say::file(name, format!("!*\n{n}")));
    let prompt = received(&rig, files.chain(["!tools 1".into()])).await;
    let paths = attached(&prompt.text);
    let saved: Vec<_> = paths.iter().map(|path| path.file_name().unwrap()).collect();
    assert_eq!(saved, [names[0], names[0], "_.._escape.sh", "gitignore"]);
    for (n, path) in paths.iter().enumerate() {
        assert!(path.starts_with(rig.workspace().join(".larkrein/inbox")));
        assert_eq!(std::fs::read_to_string(path).unwrap(), format!("!*\n{n}"));
    }
    assert_eq!(rig.user_git("status --porcelain --untracked-files=all"), "");
    rig.ask("/diff", "There are no changes").await;

    let prompt = received(&rig, [Say::file("dump.sql", vec![0; 30_000_001]), "see".into()]).await;
    assert_eq!(prompt.text, "see");
    assert_eq!(rig.count("did not get dump.sql: it is over 30 MB"), 1);
    rig.finish();
}

#[tokio::test]
async fn f17_quotes_and_forwards_are_marked_and_never_run_as_commands() {
    let rig = Rig::scripted("").await;
    rig.put("steps.md", "1. Read `Vec<u8>`\n2. Delete the cache\n\n/release");
    let card = rig.ask("!say-file steps.md", "Delete the cache").await;
    let prompt = received(&rig, [Say::text("do step 2").quoting(&card.id)]).await.text;
    let lines: Vec<_> = prompt.lines().filter(|line| !line.is_empty()).collect();
    let [heading, quoted @ .., "do step 2"] = &lines[..] else { panic!("{prompt}") };
    assert!(heading.starts_with("[Quoted message") && quoted.iter().all(|it| it.starts_with('>')));
    assert!(prompt.contains("Vec<u8>") && prompt.contains("2. Delete the cache"), "{prompt}");

    let picture = rig.feishu.say(Say::image(PNG).missed());
    let prompt = received(&rig, [Say::text("and this?").quoting(&picture)]).await;
    assert_eq!(prompt.images.len(), 1);
    let command = rig.feishu.say(Say::text("/release").missed());
    let prompt = received(&rig, [Say::text("what is this?").quoting(&command)]).await;
    assert!(prompt.text.contains("> /release\n"));

    let said = ["/release", "it broke", "!write hacked.txt yes", "since Monday"];
    let by = |n: usize| if n.is_multiple_of(2) { OTHER_USER } else { "ou_third" };
    let messages = said.iter().enumerate().map(|(n, text)| Say::text(text).by(by(n)));
    let forward = Say::forwarded(messages.chain([Say::file("trace.log", "x").by(by(0))]));
    let prompt = received(&rig, [forward, "sum up".into()]).await.text;
    let expected =
        said.iter().enumerate().map(|(n, it)| format!("> [Person {}]\n> {it}\n", n % 2 + 1));
    assert!(prompt.starts_with("[Forwarded conversation") && prompt.ends_with("sum up"));
    assert!(prompt.contains(&expected.collect::<String>()), "{prompt}");
    assert_eq!(rig.count("(file) cannot be read"), 1);
    assert_eq!((rig.count("Released"), rig.text_of("hacked.txt")), (0, None));

    rig.feishu.recall(&command);
    let prompt = received(&rig, [Say::text("and now?").quoting(&command)]).await;
    assert_eq!(prompt.text, "and now?");
    assert_eq!(rig.count("could not be read"), 1);
    rig.finish();
}

#[tokio::test]
async fn f18_a_transcript_is_used_and_what_cannot_be_read_is_named() {
    let rig = Rig::scripted("").await;
    assert_eq!(received(&rig, [Say::audio(Some("/release"))]).await.text, "/release");
    assert_eq!(rig.count("Heard: /release"), 1);
    rig.ask(Say::audio(None), "no transcript").await;
    rig.ask(Say::typed("sticker", json!({"file_key": "file_v3_s"})), "(sticker)").await;
    rig.ask(Say::typed("hologram", json!({"beam": 3})), "(hologram)").await;
    let lost = Say::typed("file", json!({"file_key": "file_v3_lost", "file_name": "lost.pdf"}));
    let card = rig.titled(&rig.feishu.say(lost), "Not run").await;
    rig.after(&card.id, "did not get lost.pdf").await;
    assert_eq!(rig.prompts().len(), 1);
    rig.finish();
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn f16_dsh_gets_pictures_or_their_files_as_its_model_allows() {
    let (mut rig, dsh) = Rig::dsh(DSH, "").await;
    let ids = burst("what is cut off?").map(|message| rig.feishu.say(message));
    rig.after(&ids[3], "echo: what is cut off?").await;
    assert_eq!(dsh.model.requests().iter().map(|it| it.images).collect::<Vec<_>>(), [3]);

    rig.terminate().await;
    rig.configure("[agents.dsh]\nprovider = 'deepseek-official'\nmodel = 'deepseek-v4-pro'");
    rig.start().await;
    rig.ask("/new app", "New dsh session").await;
    let ids = burst("and here?").map(|message| rig.feishu.say(message));
    rig.after(&ids[3], "they were saved as files").await;
    rig.titled(&ids[0], "Done").await;
    rig.ask("still well?", "echo: still well?").await;
    let [_, pictured, later] = &dsh.model.requests()[..] else { panic!("three turns ran") };
    assert_eq!((pictured.model.as_str(), pictured.images, later.images), ("deepseek-v4-pro", 0, 0));
    let saved = attached(&pictured.prompts.join("\n")).into_iter();
    assert_eq!(saved.map(|path| std::fs::read(path).unwrap()).collect::<Vec<_>>(), [PNG; 3]);
    rig.finish();
}
