//! A bridge between the stand-in and the scripted agent: larkrein, or the floor.

use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use larkrein_sim::feishu::{Feishu, Message, Options, Say, USER};

use crate::figures::{Series, time};
use crate::home::{Home, baseline, binary};
use crate::process::Process;

pub(crate) const CHATS: usize = 20;
/// Past the last card updates and erasures.
pub(crate) const SETTLE: Duration = Duration::from_secs(3);

pub(crate) struct Chat {
    process: Option<Process>,
    pub(crate) feishu: Feishu,
    pub(crate) home: Home,
    is_floor: bool,
}

/// What some short tasks cost, each.
pub(crate) struct Cost {
    pub(crate) delay_ms: f64,
    pub(crate) cpu_ms: f64,
    pub(crate) written_kib: f64,
    pub(crate) api_calls: f64,
}

pub(crate) fn user(index: usize) -> String {
    format!("ou_bench{index}")
}

impl Drop for Chat {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.feishu.violations().is_empty());
    }
}

impl Chat {
    pub(crate) fn new(is_floor: bool) -> Self {
        let agent = |home: &Home| {
            let command = format!("[{:?}, 'scripted-agent', {:?}]", binary(), home.path("agent"));
            format!("[agents.scripted]\nkind = 'acp'\ncommand = {command}")
        };
        Self::with_agent(agent, is_floor)
    }

    /// `agent` gives its section of the configuration.
    pub(crate) fn with_agent(agent: impl FnOnce(&Home) -> String, is_floor: bool) -> Self {
        let feishu = Feishu::with(Options { rate_limits: false, ..Options::default() }).unwrap();
        let (home, url) = (Home::new(), feishu.base_url());
        let users: Vec<_> = (0..CHATS).map(user).chain([USER.to_owned()]).collect();
        home.write("code/app/README.md", "An application.\n");
        // Near the default allowance, progress cards would stop and flatter the figures.
        let config = format!(
            "state_dir = 'state'\nlanguage = 'en'\nfeishu.base_url = {url:?}\n\
             delivery.monthly_calls = 100_000_000\n\
             [access]\nallowed_open_ids = {users:?}\nallowed_workspaces = ['code']\n\
             default_workspace = 'code/app'\n{}\n",
            agent(&home),
        );
        home.write("larkrein.toml", config);
        Self { process: None, feishu, home, is_floor }
    }

    pub(crate) async fn larkrein() -> Self {
        let mut chat = Self::new(false);
        chat.restart().await;
        chat
    }

    pub(crate) fn with_credentials(&self, mut command: Command) -> Command {
        command.env("FEISHU_APP_ID", self.feishu.app_id());
        command.env("FEISHU_APP_SECRET", self.feishu.app_secret());
        command
    }

    /// The milliseconds from its start to its connection.
    pub(crate) async fn restart(&mut self) -> f64 {
        self.process = None;
        self.feishu.wait_disconnected().await;
        let mut command = self.home.larkrein("run");
        if self.is_floor {
            command = self.home.command("node");
            command.arg(baseline("floor.cjs")).arg(binary()).args(["scripted-agent", "agent"]);
            command.env("FEISHU_BASE_URL", self.feishu.base_url());
        }
        time(async {
            self.process = Some(Process::start(&mut self.with_credentials(command)));
            self.feishu.wait_connected().await;
        })
        .await
    }

    pub(crate) fn process(&self) -> &Process {
        self.process.as_ref().unwrap()
    }

    /// The milliseconds from the push of `message` to the reply that `fits`.
    pub(crate) async fn round_trip(&self, message: Say, fits: impl Fn(&Message) -> bool) -> f64 {
        time(async {
            let id = self.feishu.say(message);
            let chat = self.feishu.message(&id).chat.clone();
            self.feishu.wait_after(&id, |reply| reply.chat == chat && fits(reply)).await;
        })
        .await
    }

    pub(crate) async fn ask(&self, line: &str, expected: &str) -> f64 {
        self.round_trip(Say::text(line), |reply| reply.text().contains(expected)).await
    }

    /// Each chat sends its next task when it has the answer to the one before.
    pub(crate) async fn converse(&self, chats: usize, tasks_each: usize) -> Series {
        let one_chat = async |chat| {
            let mut times = Vec::new();
            for task in 0..tasks_each {
                let prompt = format!("task {chat} {task}");
                let (message, answer) =
                    (Say::text(&prompt).by(&user(chat)), format!("echo: {prompt}"));
                times.push(self.round_trip(message, |reply| reply.text() == answer).await);
            }
            times
        };
        Series(join_all((0..chats).map(one_chat)).await.concat())
    }

    /// Of 1,000 short tasks in 20 chats.
    pub(crate) async fn cost(&self) -> Cost {
        let counters =
            || [self.process().cpu_ms(), self.process().written_kib(), self.feishu.spent() as f64];
        let before = counters();
        let times = self.converse(CHATS, 50).await;
        tokio::time::sleep(SETTLE).await;
        let after = counters();
        let [cpu_ms, written_kib, api_calls] =
            std::array::from_fn(|at| (after[at] - before[at]) / times.0.len() as f64);
        Cost { delay_ms: times.median(), cpu_ms, written_kib, api_calls }
    }
}
