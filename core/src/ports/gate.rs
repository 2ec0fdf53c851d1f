//! The guard's door for coding agents, and what it needs to know of the bridge.

use std::collections::BTreeSet;
use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Body, SessionId, UserId};

/// Rules on the tool calls of coding agents.
#[async_trait]
pub trait Gate: Send + Sync {
    /// Waits for a person if the rules say so. Dropping the future withdraws that request, and an
    /// error while deciding is a denial.
    async fn clear(&self, tool_use: ToolUse) -> Clearance;
}

/// A tool call that a coding agent is about to make. It quotes the agent, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolUse {
    /// `claude`, `codex`, or a name under `[agents]`.
    pub agent: AgentName,
    /// The agent's id of the session; for a subagent, of the one that a person drives.
    pub session: SessionId,
    /// Names the session's present task and no other. Empty if that is not known.
    pub task: String,
    /// The folder in which the session was started.
    pub project: PathBuf,
    /// The folder in which the call would run.
    pub cwd: PathBuf,
    /// The tool's own name, or `acp:` and the call's kind, or for the kind `other`,
    /// `acp:other:` and its name.
    pub tool: String,
    /// Its arguments, or ACP's whole `toolCall`.
    pub input: serde_json::Value,
    /// How far the agent has come with it.
    pub stage: Stage,
}

/// When a [`ToolUse`] is put to the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Before the agent's own checks, which still follow.
    Before,
    /// The call has been through the gate, and the agent is about to ask about it too.
    AskingAgain,
    /// The agent asks, and runs the call on the gate's word alone.
    Asking,
}

/// What becomes of a [`ToolUse`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Clearance {
    /// The gate has no objection. The agent's own prompts and sandbox still apply.
    Pass,
    /// A person allowed exactly this, so the agent need not ask again.
    Approved,
    /// It must not run.
    Deny {
        /// For the model, in English.
        reason: Body,
        /// For the chat, in its language, unless a card has said it all.
        #[serde(skip)]
        notice: Option<Body>,
    },
}

/// How much of what an agent does comes before the gate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gating {
    /// There is no gate.
    #[default]
    Off,
    /// Every tool call.
    EveryCall,
    /// The calls that the agent asks about.
    Requests,
    /// Nothing: this dsh runs without the plugin.
    NoPlugin,
    /// Perhaps nothing: the agent has no mode in which it is known to ask.
    NeverAsks,
    /// Perhaps nothing: the configuration chose a mode in which it may not ask.
    ModeChosen,
    /// The agent would not say.
    Unknown,
}

/// Knows whom the gate can reach on a card. The runtime's handle does.
#[async_trait]
pub trait Roster: Send + Sync {
    /// No one, if the bridge is not working.
    async fn audience(&self, session: &SessionId) -> Audience;
}

/// The bridge's people, as they stand to one session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Audience {
    /// Whose task it runs, or who has bound it.
    pub owner: Option<UserId>,
    /// Everyone on the allowlist.
    pub users: BTreeSet<UserId>,
}
