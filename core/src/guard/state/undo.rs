//! The calls that would undo a trace's work, made up when that work is done.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Job, Transaction};
use crate::guard::manifest::{Argument, Piece};
use crate::guard::request::plain;
use crate::guard::{Conclusion, Status, TraceId};

const KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// How to undo one call.
#[derive(Serialize, Deserialize)]
pub struct Undo {
    /// Who made the call. The rollback runs with their rights.
    pub agent: String,
    /// The tool that they called.
    pub undoes: String,
    /// The tool and arguments that undo it, or why there are none.
    pub call: Result<(String, Value), String>,
}

impl Undo {
    /// What the keys of a trace's records start with.
    pub fn records(trace: &TraceId) -> String {
        format!("undo/{trace}/")
    }
}

/// A placeholder that stands alone keeps its value's type.
fn fill(argument: &Argument, arguments: &Value, result: &Value) -> Result<Value, String> {
    let look_up = |piece: &Piece| match piece {
        Piece::Text(text) | Piece::Secret(text) => Ok(Value::from(text.as_str())),
        Piece::Value(name) => match name.strip_prefix("result.") {
            Some(path) => result.pointer(&format!("/{}", path.replace('.', "/"))).cloned(),
            None => Some(arguments[name].clone()),
        }
        .ok_or_else(|| format!("its reply had no {{{name}}}")),
    };
    match argument {
        Argument::Fixed(value) => Ok(value.clone()),
        Argument::Filled(template) => match &template.0[..] {
            [alone] => look_up(alone),
            pieces => pieces
                .iter()
                .map(|it| look_up(it).map(|it| plain(&it)))
                .collect::<Result<String, _>>()
                .map(Value::from),
        },
    }
}

impl Transaction<'_> {
    /// Remembers how to undo `job`, if its tool declares that and it changed something or may have.
    pub fn remember_undo(&mut self, job: &Job, conclusion: &Conclusion) {
        let Some(rollback) = &job.permit.tool.rollback else { return };
        let call = match &conclusion.answer {
            Err(refusal) if refusal.status != Status::OutcomeUnknown => return,
            Err(_) => Err("its outcome is unknown".to_owned()),
            Ok(_) => {
                let result = serde_json::from_str(&conclusion.raw).unwrap_or_default();
                let filled = (rollback.arguments.iter()).map(|(name, it)| {
                    Ok((name.to_string(), fill(it, &job.permit.arguments, &result)?))
                });
                filled.collect::<Result<Value, String>>().map(|it| (rollback.tool.to_string(), it))
            }
        };
        let key = format!(
            "{}{:016}-{}",
            Undo::records(&job.call.trace),
            self.now.as_millis(),
            job.call.id
        );
        let undo = Undo { agent: job.entry.agent.clone(), undoes: job.call.tool.clone(), call };
        self.put(&key, &undo, Some(self.now + KEPT));
    }

    /// What is left to undo, newest first, each with its key. Everything under the trace's
    /// [`records`](Undo::records) must have been read.
    pub fn undos(&self) -> Vec<(String, Undo)> {
        self.all().into_iter().rev().collect()
    }
}
