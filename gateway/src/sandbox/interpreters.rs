//! Finds the Python or Node that a tool names, wherever it is installed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use larkrein_core::guard::sandbox::Interpreter;

use super::process::{ask, command};
use crate::gateway::lock;

#[derive(Default)]
pub(super) struct Interpreters(Mutex<BTreeMap<String, Interpreter>>);

impl Interpreters {
    /// Nothing if `program` is no interpreter. `folder` is the manifest's.
    pub(super) async fn find(
        &self,
        program: &str,
        folder: &Path,
    ) -> Result<Option<Interpreter>, String> {
        let Some(question) = Interpreter::question(program) else { return Ok(None) };
        if let Some(known) = lock(&self.0).get(program).filter(|it| it.program.exists()) {
            return Ok(Some(known.clone()));
        }
        let path = match program.strip_prefix("~/") {
            Some(rest) => std::env::home_dir().unwrap_or_default().join(rest),
            None if program.contains('/') => folder.join(program),
            None => program.into(),
        };
        let answer = ask(command(path).args(question).current_dir(folder)).await;
        let found = answer.map_err(|error| error.to_string()).and_then(|answer| {
            Interpreter::from_answer(&answer).ok_or_else(|| "it did not say where it is".to_owned())
        });
        let mut found = found.map_err(|cause| {
            format!(
                "{program} does not run ({cause}). Install it, or give its path in the manifest."
            )
        })?;
        found.parts.retain(|part| part.exists());
        lock(&self.0).insert(program.to_owned(), found.clone());
        Ok(Some(found))
    }
}
