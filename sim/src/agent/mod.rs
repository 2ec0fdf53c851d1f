//! A scripted coding agent that speaks the Agent Client Protocol, for tests and for the demo.
//!
//! Like the real ones, it begins each session in a mode in which it asks nothing. In a folder made
//! by [`sample_project`] it acts on the [`SUGGESTIONS`]. Anywhere, it obeys the lines of a prompt
//! that are directives, in order:
//!
//! | Directive | What it does |
//! |---|---|
//! | `!say TEXT` | Writes the text. Before a tool call that is a remark, after the last the answer |
//! | `!say-file PATH` | Writes the file's content |
//! | `!tools N` | Makes that many tool calls that do nothing |
//! | `!run COMMAND` | Runs it with `sh`, in the `default` mode only if the client allows it |
//! | `!write PATH TEXT` | Writes the text and a line break to a file, unasked |
//! | `!plan A, B` | Shows a plan whose first step is in progress |
//! | `!wait PATH` | Waits until the file exists; with no path, until the turn is cancelled |
//! | `!sleep MILLISECONDS` | Waits that long |
//! | `!deaf` | Ignores a cancel from here on |
//! | `!describe` | Writes the session's mode, model, effort and number of prompts |
//! | `!raw LINE` | Sends the line to the client, with the session's id for `$SESSION` |
//! | `!fail TEXT` | Ends the turn with an error of this text, such as `429 rate limit` |
//! | `!stop REASON` | Ends the turn with this stop reason |
//! | `!exit` | Ends the process |
//!
//! Paths are relative to the session's folder. A turn that has written nothing since its last tool
//! call answers `echo: ` and the prompt. The agent's own slash command, `/about`, is `!describe`.
//!
//! It offers the `_session/steering` extension, and ends its answer with `steered: ` and each text.
//!
//! An empty file in the state folder switches on a quirk: `no-images`, `no-load`, `no-steering`,
//! `ends-when-steered` or `needs-login`.

mod client;
mod demo;
mod directives;
mod opencode;
mod records;
mod server;
mod turn;

pub use demo::{SUGGESTIONS, Suggestion, sample_project};
pub use opencode::{Launch, opencode};
pub use records::{Received, journal};
pub use server::serve_stdio;
