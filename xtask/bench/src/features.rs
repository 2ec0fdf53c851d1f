//! The bridge's features through the chat, on a usual input and on one ten times its size.

use std::fs;

use futures_util::future::join_all;
use larkrein_sim::feishu::{Message, Say};
use larkrein_sim::{DshRig, ScriptedModel};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::chat::{CHATS, Chat, SETTLE, user};
use crate::figures::{ROUNDS, Series, repeat, time};
use crate::goals::Goals;
use crate::home::output;
use crate::scaling::{Rows, SCALE};

const DSH: &str = "0.2.1rc2";
const PROSE: &str = "## 结果\n\nThe parser now reads `Vec<String>`，测试全部通过。\n\n```rust\nfn main() {}\n```\n\n";

struct Tour {
    chat: Chat,
    scale: usize,
    rows: Rows,
}

impl Tour {
    /// A process keeps memory that it has freed, which would count towards the next row's peak.
    async fn start_afresh(&mut self) {
        self.chat = Chat::larkrein().await;
        self.chat.ask("hello", "echo: hello").await;
    }

    async fn measure(&mut self, label: &'static str, once: impl AsyncFn(&Chat) -> f64) {
        self.chat.process().peak_mib();
        let times = repeat(ROUNDS, async || once(&self.chat).await).await;
        self.rows.add(label, times, self.chat.process().peak_mib());
    }

    async fn text(&mut self) {
        let (scale, is_file) = (self.scale, |reply: &Message| reply.kind == "file");
        let prose = |bytes: usize| PROSE.repeat(bytes * scale / PROSE.len()) + "The end.";
        for (label, bytes) in [("An answer of 10 KB", 10_000), ("An answer of 300 KB", 300_000)] {
            self.start_afresh().await;
            self.chat.home.write("code/app/answer.md", prose(bytes));
            let is_last = |reply: &Message| is_file(reply) || reply.text().contains("The end.");
            let say = || Say::text("!say-file answer.md");
            self.measure(label, async |chat| chat.round_trip(say(), is_last).await).await;
        }
        self.start_afresh().await;
        let flood = format!("!tools {}\n!say finished", 1000 * scale);
        self.measure("A turn of 1,000 tool calls", async |chat| chat.ask(&flood, "finished").await)
            .await;
        self.start_afresh().await;
        let text = prose(2_000_000);
        self.chat.home.write("code/app/.gitignore", "large.md");
        self.chat.home.write("code/app/large.md", &text);
        let get = async |chat: &Chat| chat.round_trip(Say::text("/get large.md"), is_file).await;
        self.measure("`/get` of 2 MB of text, masked", get).await;
        self.start_afresh().await;
        let send = async |chat: &Chat| {
            chat.feishu.say(Say::file("large.md", text.clone()));
            chat.ask("read it", "large.md").await
        };
        self.measure("A file of 2 MB to the agent", send).await;
    }

    async fn sessions(&mut self) {
        self.start_afresh().await;
        let (chat, each) = (&self.chat, 500 * self.scale / CHATS);
        let one_chat = async |index| {
            for _ in 0..each {
                chat.round_trip(Say::text("/new").by(&user(index)), |_| true).await;
                chat.round_trip(Say::text("go").by(&user(index)), |it| it.text() == "echo: go")
                    .await;
            }
        };
        join_all((0..CHATS).map(one_chat)).await;
        self.measure("`/ls` over 500 sessions", async |chat| chat.ask("/ls", "app").await).await;
        for (label, arguments, expected) in [
            ("`larkrein status` with those", "status", "scripted"),
            ("`larkrein doctor` with those", "doctor", "scripted"),
        ] {
            let run = async |chat: &Chat| {
                let command = chat.with_credentials(chat.home.larkrein(arguments));
                time(async { assert!(output(command).await.contains(expected)) }).await
            };
            self.measure(label, run).await;
        }
    }

    async fn binding(&mut self) {
        self.start_afresh().await;
        let (folder, turns) = (self.chat.home.path("agent/sessions"), 1000 * self.scale);
        let sample = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        let session: Value = serde_json::from_slice(&fs::read(&sample).unwrap()).unwrap();
        let once = async |chat: &Chat| {
            let (mut session, id) = (session.clone(), format!("long-{}", chat.feishu.spent()));
            (session["id"], session["prompts"]) = (json!(id), json!(vec![PROSE; turns]));
            let file = folder.join(&id);
            fs::write(&file, session.to_string()).unwrap();
            let taken = bind(chat, &id, "!describe", &format!("prompt {}", turns + 1)).await;
            // The agent reads every session that it lists.
            fs::remove_file(file).unwrap();
            taken
        };
        self.measure("Binding a session of 1,000 turns, and a task in it", once).await;
    }

    async fn snapshots(&mut self) {
        self.start_afresh().await;
        let (home, files) = (&self.chat.home, 2000 * self.scale);
        for file in 0..files {
            let text = format!("line {file}\n").repeat(100);
            home.write(&format!("code/repository/folder{}/{file}", file / 40), text);
        }
        for arguments in [["init", "--quiet"], ["add", "--all"]] {
            let mut git = home.command("git");
            git.args(arguments).current_dir(home.path("code/repository"));
            output(git).await;
        }
        sleep(SETTLE).await;
        self.chat.ask("/new repository", "repository").await;
        let task = async |chat: &Chat| chat.ask("look", "echo: look").await;
        self.chat.process().peak_mib();
        let first = Series(vec![task(&self.chat).await]);
        self.rows.add("The first task in 2,000 files", first, self.chat.process().peak_mib());
        self.measure("A later task, with its snapshot", task).await;

        let edits = (0..files / 100).map(|file| format!("!write folder0/new{file} fresh\n"));
        let id = self.chat.feishu.say(Say::text(&edits.collect::<String>()));
        self.chat.feishu.wait_after(&id, |card| card.button("Undo").is_some()).await;
        let is_diff = |reply: &Message| reply.kind == "file" || reply.text().contains("+fresh");
        let diff = async |chat: &Chat| chat.round_trip(Say::text("/diff"), is_diff).await;
        self.measure("`/diff` of 20 files among them", diff).await;
        let undo = async |chat: &Chat| {
            let file = chat.home.path("code/repository/folder0/new0");
            let existed = file.exists();
            let taken = time(async {
                let id = chat.feishu.say("/undo");
                let card =
                    chat.feishu.wait_after(&id, |card| card.button("Confirm").is_some()).await;
                chat.feishu.tap(&card, "Confirm").await;
                chat.feishu.wait_after(&id, |card| card.button("Undo this").is_some()).await
            });
            let taken = taken.await;
            assert_ne!(file.exists(), existed);
            taken
        };
        self.measure("`/undo` of those", undo).await;
    }
}

/// The milliseconds to bind the session `id`, and to get the answer to `prompt` in it.
async fn bind(chat: &Chat, id: &str, prompt: &str, answer: &str) -> f64 {
    chat.ask(&format!("/use {id}"), "Bound to").await + chat.ask(prompt, answer).await
}

async fn tour(scale: usize) -> Rows {
    let mut tour = Tour { chat: Chat::new(false), scale, rows: Rows::default() };
    tour.text().await;
    tour.sessions().await;
    tour.binding().await;
    tour.snapshots().await;
    tour.rows
}

pub(crate) async fn small_and_large(goals: &mut Goals) {
    Rows::report("Through the chat", &tour(1).await, &tour(SCALE).await, goals);
}

/// dsh's own work, with a scripted model, is part of the time.
async fn dsh_tour(dsh: &DshRig, scale: usize) -> Rows {
    let agent = format!("[agents.dsh]\nkind = 'dsh'\nurl = '{}'", dsh.printed_url());
    let mut chat = Chat::with_agent(|_| agent, false);
    chat.restart().await;
    for _ in 0..20 * scale {
        chat.ask("go", "echo: go").await;
    }
    let listed = dsh.web().await.call("session/list", json!({"_request": {}})).await;
    let newest = listed["items"][0]["sessionId"].as_str().unwrap();
    let mut tour = Tour { chat, scale, rows: Rows::default() };
    tour.measure("A task after 20 turns", async |chat| chat.ask("go", "echo: go").await).await;
    let once = async |chat: &Chat| {
        chat.ask("/release", "Released").await;
        bind(chat, newest, "go", "echo: go").await
    };
    tour.measure("Binding that session, and a task in it", once).await;
    tour.rows
}

pub(crate) async fn through_dsh(goals: &mut Goals) {
    let model = ScriptedModel::start().await.unwrap();
    let dsh = DshRig::start(DSH, &model).await;
    Rows::report("Through dsh", &dsh_tour(&dsh, 1).await, &dsh_tour(&dsh, SCALE).await, goals);
}
