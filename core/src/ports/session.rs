//! What happens in a session, in words that fit every agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Body, CallId, Cursor, PromptId, RequestId, Timestamp, TurnId};

/// An event in a followed session. Those from `Claimed` to `Settled` belong to the open turn.
///
/// The core stores only the cursors of `TurnEnded` and `CaughtUp`, so an open turn is replayed
/// from its start by every new follow. A replay may also repeat the last few finished turns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionEvent {
    /// The follow with this [`number`](super::Follow::number) begins; what an earlier one said
    /// about the open turn is void.
    Replaying(u64),
    /// The replay is over. Every request that still waits has been reported as `Asked`.
    CaughtUp {
        /// A follow from here would replay the open turn, if there is one, and nothing earlier.
        cursor: Cursor,
        /// People's prompts in the agent's own queue, in order, however old.
        queued: Vec<PromptId>,
        /// Whether a prompt that is in neither the replay nor `queued` is sure not to have run.
        /// Only an agent with a durable log can say so.
        complete: bool,
    },
    /// This follow broke although the link stands; follow again.
    Lost,
    /// A person's prompt entered the agent's own queue.
    Queued(PromptId),
    /// A queued prompt was removed and will not run.
    Dropped(PromptId),
    /// A turn opened.
    TurnStarted(TurnId),
    /// The turn took up a person's prompt. It may take several, or none.
    Claimed {
        /// Ours, or any other id for a prompt typed elsewhere.
        prompt: PromptId,
        /// Its text.
        text: Body,
    },
    /// The turn left a subagent or job of this name working in the background.
    Spawned(String),
    /// The turn took up the result of background work, named as in `Spawned` if the agent says.
    Resumed(Option<String>),
    /// More text of the message being written.
    Typing(Body),
    /// Text that the agent wrote beside a tool call. Never the result.
    Remark(Body),
    /// Text that the agent wrote with no tool call. The last after each claimed prompt is a result.
    Answer(Body),
    /// A tool call began, or more is known about it. It may be repeated.
    ToolStarted {
        /// The call.
        call: CallId,
        /// What kind of thing it does.
        activity: Activity,
        /// What it does that to: a command, a path, a pattern. May be empty.
        object: Body,
        /// When it began, by the agent's log or else the clock.
        at: Timestamp,
    },
    /// A tool call ended.
    ToolEnded {
        /// The call.
        call: CallId,
        /// Whether the tool itself failed.
        failed: bool,
        /// When it ended.
        at: Timestamp,
    },
    /// The agent's whole plan as it now stands.
    Plan(Vec<PlanItem>),
    /// Tokens spent since the last such event.
    Usage(Usage),
    /// The model call failed and the agent will try again.
    Retrying {
        /// Counts from 1.
        attempt: u32,
        /// The pause before it.
        after: Duration,
    },
    /// The agent waits for a person. Not replayed once settled.
    Asked(Request),
    /// The gate refused a call, and the agent cannot be told why. Not replayed.
    Blocked(Body),
    /// A request waits no longer. Replayed too.
    Settled(RequestId, Outcome),
    /// The turn closed, and with it every request it had.
    TurnEnded {
        /// How.
        ending: Ending,
        /// A follow from here starts after this turn.
        cursor: Cursor,
    },
    /// The session's title. Reported before `CaughtUp` too, if there is one.
    Titled(Body),
    /// The agent could not restore the conversation, and goes on without it in the same folder.
    ContextLost,
}

/// What a tool call does, in terms that a person knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Runs a command or code.
    Run,
    /// Reads a file.
    Read,
    /// Writes, edits, moves or deletes a file.
    Change,
    /// Searches files.
    Search,
    /// Searches or reads the web.
    Browse,
    /// Hands work to a subagent.
    Delegate,
    /// Plans.
    Plan,
    /// Asks the person.
    Ask,
    /// Anything else; the object is then the tool's name.
    Other,
}

/// One line of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanItem {
    /// What is to be done.
    pub text: Body,
    /// How far it is.
    pub state: PlanState,
}

/// How far a line of a plan is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanState {
    /// Not begun.
    Pending,
    /// Being done.
    Active,
    /// Done.
    Done,
}

/// Token counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Read by the model, not counting `cached`.
    pub input: u64,
    /// Written by the model.
    pub output: u64,
    /// Read from the provider's cache.
    pub cached: u64,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The agent finished.
    Completed,
    /// Someone cancelled it.
    Stopped,
    /// It reached a limit on tokens or steps.
    CutShort,
    /// The agent crashed or was killed.
    Interrupted,
    /// It failed with this code, such as `AUTH`, `QUOTA`, `RATE_LIMIT`, `SERVER`, `TRANSPORT`,
    /// `TIMEOUT`, `CONTEXT_WINDOW_EXCEEDED` or `REFUSAL`. Never the provider's text.
    Failed(String),
}

/// Something that only a person can settle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Names exactly this request.
    pub id: RequestId,
    /// What is asked.
    pub ask: Ask,
}

/// What a person is asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    /// May a tool call run?
    Approval {
        /// The tool's name.
        tool: Body,
        /// Why the agent wants it. May be empty.
        reason: Body,
        /// All that would be done: the whole command, or else every argument. Never shortened.
        action: Body,
    },
    /// Questions to answer together. A plan review is one.
    Questions(Vec<Question>),
}

/// One question. Free text is always an answer too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// The question.
    pub text: Body,
    /// Markdown that goes with it, such as the plan to review. May be empty.
    pub detail: Body,
    /// The choices' labels.
    pub options: Vec<Body>,
    /// Whether several may be chosen.
    pub multiple: bool,
}

/// A person's answer to a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// Run this one call, once.
    Allow,
    /// Do not run it; or, to questions, no answer will come.
    Reject,
    /// One for each question, in order.
    Answers(Vec<Answer>),
}

/// The answer to one question.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// Indexes into [`Question::options`].
    pub chosen: Vec<usize>,
    /// Free text.
    pub text: Option<Body>,
}

/// How a request ended, by the agent's own account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The call may run.
    Allowed,
    /// The call was refused, or the questions were dismissed.
    Rejected,
    /// The questions were answered.
    Answered,
    /// It ended with no decision.
    Void,
}
