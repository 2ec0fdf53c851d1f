//! A command that is run in a default sandbox to see whether that holds it in.

use std::path::PathBuf;

use serde_json::json;

use crate::Timestamp;
use crate::guard::sandbox::Ran;
use crate::guard::{Caller, Manifest, Permit};

const MANIFEST: &str = r#"
tools:
  - name: canary
    side_effect: readonly
    allowed_agents: [probe]
    parameters: { paths: { type: array, items: { type: string } } }
    sandbox: { network: off }
    run:
      - sh
      - -c
      - 'for it; do [ -r "$it" ] && echo "can read $it"; done; readlink /proc/self/ns/net; echo ran'
      - sh
      - "{paths}"
"#;

/// The command, and what it must not find.
pub struct Canary {
    /// The call that runs it.
    pub permit: Permit,
    network: Option<PathBuf>,
}

impl Canary {
    /// `private` are the guard's own files, and `network` is where its `/proc/self/ns/net` points.
    pub fn new(private: &[PathBuf], network: Option<PathBuf>) -> Self {
        let manifest = Manifest::parse(MANIFEST).expect("the canary's manifest is valid");
        let paths = json!({"paths": Vec::from_iter(private.iter().map(|it| it.to_string_lossy()))});
        let verdict = manifest.judge(&Caller::new("probe"), "canary", &paths, Timestamp::default());
        Self { permit: verdict.decision.expect("the canary is granted"), network }
    }

    /// What its output shows.
    ///
    /// # Errors
    /// If it did not run to its end, or was not held in.
    pub fn outcome(&self, ran: &Ran) -> Result<String, String> {
        let printed = String::from_utf8_lossy(&ran.stdout.kept);
        let is_ours = |line: &str| self.network.as_ref().is_some_and(|it| it.as_os_str() == line);
        if let Some(leak) = printed.lines().find(|line| line.starts_with("can read ")) {
            Err(format!("a command in it {leak}"))
        } else if printed.lines().any(is_ours) {
            Err("a command in it shares the guard's network".to_owned())
        } else if printed.lines().last() != Some("ran") {
            Err(format!("a command in it did not run to its end ({:?})", ran.ending))
        } else {
            Ok("a command ran in it, and could not read the guard's files".to_owned())
        }
    }
}
