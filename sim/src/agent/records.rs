//! What the agent keeps in its state folder: a file for each session, and a journal of prompts.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const JOURNAL: &str = "journal.jsonl";
const SESSIONS: &str = "sessions";

const MODES: [&str; 2] = ["auto", "default"];
const MODELS: [&str; 3] = ["scripted/swift", "scripted/thorough", "offline/tiny"];
const EFFORTS: [&str; 3] = ["default", "low", "high"];

/// A prompt as the agent received it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Received {
    /// The agent's id for its session.
    pub session: String,
    /// Its text blocks, joined by line breaks.
    pub text: String,
    /// The media type and the size in bytes of each picture.
    pub images: Vec<(String, usize)>,
}

/// Every prompt that an agent with this state folder has received, in order.
pub fn journal(state_dir: &Path) -> Vec<Received> {
    let lines = fs::read_to_string(state_dir.join(JOURNAL)).unwrap_or_default();
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

impl Received {
    pub(super) fn log(&self, state_dir: &Path) -> io::Result<()> {
        let mut journal =
            File::options().create(true).append(true).open(state_dir.join(JOURNAL))?;
        journal.write_all(format!("{}\n", json!(self)).as_bytes())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Session {
    pub(super) id: String,
    pub(super) cwd: PathBuf,
    pub(super) prompts: Vec<String>,
    pub(super) updated_at: SystemTime,
    model: String,
    effort: String,
    /// Not stored, so that a client must set it again after a load.
    #[serde(skip)]
    pub(super) asks: bool,
}

impl Session {
    pub(super) fn new(cwd: PathBuf) -> Self {
        Self {
            id: format!("scripted-{:016x}", fastrand::u64(..)),
            cwd,
            prompts: Vec::new(),
            updated_at: SystemTime::now(),
            model: MODELS[0].into(),
            effort: EFFORTS[0].into(),
            asks: false,
        }
    }

    pub(super) fn stored(state_dir: &Path) -> impl Iterator<Item = Self> {
        let files = fs::read_dir(state_dir.join(SESSIONS)).into_iter().flatten().flatten();
        files.filter_map(|file| serde_json::from_slice(&fs::read(file.path()).ok()?).ok())
    }

    /// Replaces its file in one step, since tests kill the agent at any moment.
    pub(super) fn store(&self, state_dir: &Path) -> io::Result<()> {
        let (draft, folder) = (state_dir.join(&self.id), state_dir.join(SESSIONS));
        fs::create_dir_all(&folder)?;
        fs::write(&draft, serde_json::to_vec(self)?)?;
        fs::rename(draft, folder.join(&self.id))
    }

    pub(super) fn title(&self) -> Option<String> {
        Some(self.prompts.first()?.lines().next()?.chars().take(40).collect())
    }

    pub(super) fn describe(&self) -> String {
        let (mode, prompts) = (MODES[usize::from(self.asks)], self.prompts.len());
        format!("mode {mode}, model {}, effort {}, prompt {prompts}", self.model, self.effort)
    }

    pub(super) fn config_options(&self) -> Value {
        let select = |id: &str, category: &str, current: &str, values: &[&str]| {
            let named = |value: &&str| json!({"value": value, "name": value.rsplit('/').next()});
            let options: Vec<_> = values.iter().map(named).collect();
            json!({
                "id": id, "name": id, "category": category, "type": "select",
                "currentValue": current, "options": options,
            })
        };
        json!([
            select("mode", "mode", MODES[usize::from(self.asks)], &MODES),
            select("model", "model", &self.model, &MODELS),
            select("effort", "thought_level", &self.effort, &EFFORTS),
        ])
    }

    /// Whether the option has such a value.
    pub(super) fn set(&mut self, option: &str, value: &str) -> bool {
        match option {
            "mode" if MODES.contains(&value) => self.asks = value == "default",
            "model" if MODELS.contains(&value) => self.model = value.into(),
            "effort" if EFFORTS.contains(&value) => self.effort = value.into(),
            _ => return false,
        }
        true
    }
}
