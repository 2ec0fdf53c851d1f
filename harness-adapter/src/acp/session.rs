//! One session: its open turn, its last finished one, and the cursor that names the latter.
//!
//! A cursor is `TURN/REPLACEMENT`: the last finished turn, and the agent's id of the conversation
//! that replaced a lost one. Either may be empty.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use larkrein_core::ports::{Ending, Follow, ModelChoice, Prompt, SessionEvent, SessionRef};
use larkrein_core::{Body, Cursor, SessionId, Timestamp, TurnId};
use serde_json::Value;

use super::options::Options;
use super::rpc::clip;
use super::turn::{Out, Turn};
use crate::json::{items, string};

const MAX_CURSOR_BYTES: usize = 512;
const MAX_TITLE_CHARS: usize = 200;
const MAX_COMMANDS: usize = 500;

pub(super) struct Session {
    id: SessionId,
    /// The agent's id for it, which differs from ours once its context was lost.
    pub(super) conversation: String,
    pub(super) workspace: PathBuf,
    pub(super) title: Option<Body>,
    pub(super) updated_at: Timestamp,
    /// Held while the session is being opened, set up or closed.
    pub(super) gate: Arc<tokio::sync::Mutex<()>>,
    /// Present while the running process has the session open.
    pub(super) options: Option<Options>,
    pub(super) commands: Option<Vec<String>>,
    /// Chosen again after a restore, since not every agent remembers it.
    pub(super) chosen_model: Option<ModelChoice>,
    /// Whether the conversation is known to be empty, so that losing it loses nothing.
    pub(super) blank: bool,
    /// Whether the next turn must announce that the conversation was replaced.
    pub(super) context_lost: bool,
    pub(super) follow: Option<Follow>,
    pub(super) turn: Option<Box<Turn>>,
    finished: Option<(TurnId, Vec<SessionEvent>)>,
}

impl Session {
    pub(super) fn new(at: &SessionRef) -> Self {
        Self {
            id: at.id.clone(),
            conversation: at.id.to_string(),
            workspace: at.workspace.clone(),
            title: None,
            updated_at: SystemTime::now().into(),
            gate: Arc::default(),
            options: None,
            commands: None,
            chosen_model: None,
            blank: false,
            context_lost: false,
            follow: None,
            turn: None,
            finished: None,
        }
    }

    /// Begins a follow and gives its replay.
    pub(super) fn follow(&mut self, follow: &Follow) -> Vec<SessionEvent> {
        self.follow = Some(follow.clone());
        let mut events = vec![SessionEvent::Replaying(follow.number)];
        if let Some(cursor) = &follow.from {
            let (seen, replacement) = cursor.as_str().split_once('/').unwrap_or_default();
            match &self.finished {
                Some((turn, log)) if turn.as_str() != seen => events.extend_from_slice(log),
                None if self.turn.is_none() => self.adopt(replacement),
                _ => {}
            }
        }
        events.extend(self.turn.iter().flat_map(|turn| turn.replay()));
        events.extend(self.title.clone().map(SessionEvent::Titled));
        let cursor = self.cursor(self.finished.as_ref().map(|(turn, _)| turn));
        events.push(SessionEvent::CaughtUp { cursor, queued: Vec::new(), complete: false });
        events
    }

    /// Goes on with the replacement that was made before we restarted.
    fn adopt(&mut self, replacement: &str) {
        if !replacement.is_empty() && replacement != self.conversation {
            self.conversation = replacement.to_owned();
            (self.options, self.blank, self.context_lost) = (None, false, false);
        }
    }

    fn cursor(&self, after: Option<&TurnId>) -> Cursor {
        let turn = after.map_or("", TurnId::as_str);
        // A replacement is left out until it was announced, so that a restart cannot hush it up.
        let carried = self.conversation != self.id.as_str()
            && !self.context_lost
            && turn.len() + self.conversation.len() < MAX_CURSOR_BYTES;
        format!("{turn}/{}", if carried { &self.conversation } else { "" }).into()
    }

    pub(super) fn start_turn(&mut self, id: TurnId, prompt: &Prompt, out: &mut Out) {
        if std::mem::take(&mut self.context_lost) {
            out.events.push(SessionEvent::ContextLost);
        }
        self.blank = false;
        self.updated_at = SystemTime::now().into();
        self.turn = Some(Box::new(Turn::start(id, prompt, self.workspace.clone(), out)));
    }

    /// Does nothing if no turn is open.
    pub(super) fn end_turn(&mut self, ending: Ending, out: &mut Out) {
        if let Some(turn) = self.turn.take() {
            let (id, cursor) = (turn.id.clone(), self.cursor(Some(&turn.id)));
            self.finished = Some((id, turn.end(ending, cursor, out)));
        }
    }

    /// Outside a turn, text and tool calls are the history that a load replays, or what is left
    /// of a cancelled turn, and are dropped.
    pub(super) fn update(&mut self, update: &Value, now: Timestamp, out: &mut Out) {
        match (string(&update["sessionUpdate"]), &mut self.options, &mut self.turn) {
            ("session_info_update", ..) => self.retitle(&update["title"], out),
            ("available_commands_update", ..) => {
                let commands = items(&update["availableCommands"]).iter().take(MAX_COMMANDS);
                let names = commands.filter_map(|command| command["name"].as_str());
                self.commands = Some(names.map(|it| it.trim_start_matches('/').into()).collect());
            }
            ("config_option_update" | "current_mode_update", Some(options), _) => {
                options.update(update);
            }
            (_, _, Some(turn)) => turn.update(update, now, out),
            _ => {}
        }
    }

    pub(super) fn retitle(&mut self, title: &Value, out: &mut Out) {
        if let Some(title) = read_title(title).filter(|new| self.title.as_ref() != Some(new)) {
            self.title = Some(title.clone());
            out.events.push(SessionEvent::Titled(title));
        }
    }
}

pub(super) fn read_title(title: &Value) -> Option<Body> {
    let title = string(title).trim();
    (!title.is_empty()).then(|| clip(title, MAX_TITLE_CHARS).into())
}
