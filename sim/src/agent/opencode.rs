//! Runs the real opencode offline, against a [`ScriptedModel`].

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use crate::{ScriptedModel, peers};

/// How to start an agent.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Variables to add to its environment.
    pub env: BTreeMap<String, String>,
}

/// `opencode acp` with all its files under `home`, which exists, and no permission rules. Its models are
/// `scripted/first`, the default, and `scripted/second`. Its shell tool is `bash`, which takes a
/// `command` and a `description`. Panics if the peer is missing.
pub fn opencode(model: &ScriptedModel, home: &Path) -> Launch {
    let abilities =
        json!({"tool_call": true, "modalities": {"input": ["text", "image"], "output": ["text"]}});
    let config = json!({
        "share": "disabled",
        "model": "scripted/first",
        "small_model": "scripted/first",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{}/v1", model.url()), "apiKey": "none"},
            "models": {"first": abilities, "second": abilities},
        }},
    });
    let mut env = BTreeMap::from([
        ("HOME".to_owned(), home.display().to_string()),
        ("NO_PROXY".to_owned(), "127.0.0.1".to_owned()),
        ("OPENCODE_CONFIG_CONTENT".to_owned(), config.to_string()),
        ("OPENCODE_PURE".to_owned(), "1".to_owned()),
        ("npm_config_offline".to_owned(), "true".to_owned()),
    ]);
    for kind in ["CACHE", "CONFIG", "DATA", "STATE"] {
        env.insert(
            format!("XDG_{kind}_HOME"),
            home.join(kind.to_lowercase()).display().to_string(),
        );
    }
    for feature in ["AUTOUPDATE", "CLAUDE_CODE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH"]
    {
        env.insert(format!("OPENCODE_DISABLE_{feature}"), "1".to_owned());
    }
    // opencode takes its own folder for a project, and leaves a file in that repository.
    let program = peers::opencode().display().to_string();
    let command = ["/bin/sh", "-c", r#"cd && exec "$0" acp"#, &program].map(String::from).into();
    Launch { command, env }
}
