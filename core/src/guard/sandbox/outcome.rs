//! How a command ended, and what its caller is told.

use serde_json::{Value, json};

use super::launch::MARGIN_BYTES;
use crate::guard::{Answer, Hits, Output, READ_LIMIT_BYTES, Redactor, Refusal, Status, Tool};

/// Dify's programs print their result between two of these.
const RESULT_MARKER: &str = "<<RESULT>>";
/// For the keys and the exit code.
const FRAME_BYTES: usize = 80;

/// Why a command is no longer running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It ended with this status; 128 and a signal's number if that killed it.
    Exited(i32),
    /// The kernel killed it, or a part of it, at its memory limit, and it then failed.
    OutOfMemory,
    /// We killed it at its timeout.
    TimedOut,
    /// We killed it for printing more than is ever read.
    Flooded,
}

/// The start of one of a command's outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printed {
    /// What was kept.
    pub kept: Vec<u8>,
    /// How much there was.
    pub total_bytes: usize,
}

/// A command that was started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ran {
    /// How it ended.
    pub ending: Ending,
    /// Its output, not yet masked.
    pub stdout: Printed,
    /// Its errors, not yet masked.
    pub stderr: Printed,
}

impl Printed {
    /// Takes more output, of which `limit_bytes` are kept in all. False once it is a flood.
    pub fn push(&mut self, bytes: &[u8], limit_bytes: usize) -> bool {
        self.kept.extend(bytes.iter().take(limit_bytes.saturating_sub(self.kept.len())));
        self.total_bytes += bytes.len();
        self.total_bytes <= READ_LIMIT_BYTES
    }

    fn is_cut(&self) -> bool {
        self.total_bytes > self.kept.len()
    }

    /// What is between Dify's markers is masked by itself, so that it stays valid JSON.
    fn masked(&self, redactor: &Redactor, hits: &mut Hits) -> String {
        let text = String::from_utf8_lossy(&self.kept);
        let parts: Vec<_> =
            text.splitn(3, RESULT_MARKER).map(|it| redactor.mask(it, hits)).collect();
        let mut masked = parts.join(RESULT_MARKER);
        // A secret that was cut in two is not recognised, and masks may have moved it forward.
        if self.is_cut() {
            masked.truncate(masked.floor_char_boundary(masked.len().saturating_sub(MARGIN_BYTES)));
        }
        masked
    }
}

/// The start of `text` that takes at most `room` bytes in JSON, and how many it takes.
fn fitted(text: &str, room: usize) -> (&str, usize) {
    let mut used = 0;
    for (at, character) in text.char_indices() {
        let width = match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            ..' ' => 6,
            _ => character.len_utf8(),
        };
        if used + width > room {
            return (text.split_at(at).0, used);
        }
        used += width;
    }
    (text, used)
}

impl Ran {
    fn result(&self, stdout: &str, stderr: &str) -> Value {
        let code = match self.ending {
            Ending::Exited(code) => Some(code),
            Ending::OutOfMemory | Ending::TimedOut | Ending::Flooded => None,
        };
        json!({"exit_code": code, "stdout": stdout, "stderr": stderr})
    }

    /// The result before masking.
    pub(crate) fn raw(&self) -> String {
        let [stdout, stderr] =
            [&self.stdout, &self.stderr].map(|it| String::from_utf8_lossy(&it.kept));
        self.result(&stdout, &stderr).to_string()
    }

    pub(crate) fn answer(&self, tool: &Tool, redactor: &Redactor, hits: &mut Hits) -> Answer {
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|it| it.masked(redactor, hits));
        let room = (tool.max_reply_kb << 10) - FRAME_BYTES;
        let (shown, used) = fitted(&stdout, room - fitted(&stderr, room / 4).1);
        let errors = fitted(&stderr, room - used).0;
        let mut result = self.result(shown, errors);
        if shown.len() < stdout.len() || self.stdout.is_cut() {
            result["truncated"] = true.into();
        }
        if errors.len() < stderr.len() || self.stderr.is_cut() {
            result["stderr_truncated"] = true.into();
        }
        let cause = match self.ending {
            Ending::Exited(0) => {
                return Ok(Output { json: result.to_string(), is_mcp: false, is_fallback: false });
            }
            Ending::Exited(137) => {
                "was killed (status 137), probably at its memory limit".to_owned()
            }
            Ending::Exited(code) => format!("exited with status {code}"),
            Ending::OutOfMemory => "was killed at its memory limit".to_owned(),
            Ending::TimedOut => format!("was killed at its timeout of {:?}", tool.timeout()),
            Ending::Flooded => format!("was killed for printing over {READ_LIMIT_BYTES} bytes"),
        };
        // Only through the network can a command leave anything half done.
        let may_have_acted = !tool.is_readonly()
            && tool.sandbox().is_some_and(|plan| !plan.network().is_off())
            && !matches!(self.ending, Ending::Exited(..128));
        let status = if may_have_acted { Status::OutcomeUnknown } else { Status::Failed };
        let refusal = Refusal::new(status, format!("The command {cause}."));
        Err(Refusal { detail: Some(Box::new(result)), ..refusal })
    }
}
