//! What an MCP server said of a tool when it was accepted. A tool that says something else is held.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Transaction;
use crate::guard::{Entry, Refusal, Status};

/// A tool as its server describes it now.
#[derive(Clone)]
pub struct Pin {
    key: String,
    label: String,
    digest: String,
}

impl Pin {
    /// `listed` is the tool's entry in the server's `tools/list`.
    pub fn new(server: &str, listed: &Value) -> Self {
        let label = format!("{server}/{}", listed["name"].as_str().unwrap_or_default());
        let mut meaning =
            json!(["description", "inputSchema", "outputSchema"].map(|it| &listed[it]));
        meaning.sort_all_objects();
        let hash = |text: &str| hex::encode(Sha256::digest(text));
        Self { key: format!("pin/{}", hash(&label)), digest: hash(&meaning.to_string()), label }
    }

    /// The key of the record that must be read.
    pub fn record(&self) -> &str {
        &self.key
    }
}

impl Transaction<'_> {
    /// Accepts a tool that is seen for the first time.
    ///
    /// # Errors
    /// If it has changed since it was accepted. `name` is what the manifest calls it.
    pub fn check_pin(&mut self, pin: &Pin, name: &str) -> Result<(), Refusal> {
        match self.get::<String>(&pin.key) {
            None => self.accept_pin(pin),
            Some(accepted) if accepted == pin.digest => {}
            Some(_) => {
                let reason = format!(
                    "The server has changed this tool's description or schema, so it is held until \
                     the operator runs `larkrein policy accept {name}`."
                );
                return Err(Refusal::new(Status::Denied, reason));
            }
        }
        Ok(())
    }

    /// Accepts the tool as it is now.
    pub fn accept_pin(&mut self, pin: &Pin) {
        self.put(&pin.key, &pin.digest, None);
        self.note(Entry::admin(format!("accepted {:.130} as {:.16}", pin.label, pin.digest)));
    }
}
