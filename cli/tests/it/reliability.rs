//! What the tests of docs/reliability.md share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use larkrein_sim::feishu::Message;
use serde_json::Value;

use crate::rig::{Rig, eventually};

impl Rig {
    /// What `larkrein status --json` prints.
    pub(crate) async fn report(&self) -> Value {
        let ran = self.run(&["status", "--json"]).await;
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"))
    }

    /// Waits until every event is acknowledged and nothing is left to do or to deliver, after
    /// which what has not happened never will.
    pub(crate) async fn drained(&self) {
        self.feishu.wait_all_acknowledged().await;
        let is_drained = async || {
            let report = self.report().await;
            let counts = ["running", "queued", "undelivered"].map(|name| &report["bridge"][name]);
            (report["running"] == true && counts == [0; 3]).then_some(())
        };
        eventually("the bridge to drain", is_drained).await;
    }

    /// Waits until the scripted agent has received this prompt.
    pub(crate) async fn prompted(&self, prompt: &str) {
        eventually(prompt, async || self.times_prompted(prompt).checked_sub(1)).await;
    }

    pub(crate) fn times_prompted(&self, prompt: &str) -> usize {
        self.prompts().iter().filter(|received| *received == prompt).count()
    }

    /// The bot's replies to the message with this id.
    pub(crate) fn replies_to(&self, id: &str) -> Vec<Arc<Message>> {
        self.feishu.sent().into_iter().filter(|sent| sent.parent.as_deref() == Some(id)).collect()
    }

    /// How many of the bot's messages, cards aside, hold `text`. Only a new message rings a phone.
    pub(crate) fn notices(&self, text: &str) -> usize {
        let sent = self.feishu.sent();
        sent.iter().filter(|sent| !sent.is_card() && sent.text().contains(text)).count()
    }

    /// Ends each `!wait gate`.
    pub(crate) fn open_gate(&self) {
        std::fs::write(self.workspace().join("gate"), "").expect("a writable folder");
    }
}

/// Every regular file in and under `folder`.
pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let files = |path: PathBuf| if path.is_file() { vec![path] } else { files_under(&path) };
    entries.flat_map(|entry| files(entry.path())).collect()
}
