//! Lists and makes sessions, and runs dsh's own commands in them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use larkrein_core::ports::{AgentCommand, HarnessError, SessionInfo};
use larkrein_core::{Body, SessionId, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::link::Link;
use super::log::Projections;
use crate::json::{items, string};

/// `/compact` waits for the model.
const COMMAND_DEADLINE: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
struct List {
    items: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    session_id: SessionId,
    cwd: Option<PathBuf>,
    updated_at: Option<f64>,
    running: Option<bool>,
    origin: Option<String>,
    projections: Option<Projections>,
}

impl Link {
    pub(super) async fn sessions(&self) -> Result<Vec<SessionInfo>, HarnessError> {
        let rows = self.rows().await?;
        let archived = self.archived().await?;
        let describe = move |row: Row| SessionInfo {
            workspace: row.cwd.and_then(|cwd| cwd.canonicalize().ok()),
            title: row.projections.and_then(|it| it.values.title.as_str().map(Into::into)),
            updated_at: Timestamp::from_millis(row.updated_at.unwrap_or_default() as u64),
            running: row.running == Some(true),
            archived: archived.contains(row.session_id.as_str()),
            subagent: row.origin.as_deref() == Some("subagent"),
            id: row.session_id,
        };
        let described = tokio::task::spawn_blocking(|| rows.into_iter().map(describe).collect());
        described.await.map_err(|_| HarnessError::Ambiguous)
    }

    pub(super) async fn running_sessions(&self) -> Result<HashSet<SessionId>, HarnessError> {
        let running = self.rows().await?.into_iter().filter(|row| row.running == Some(true));
        Ok(running.map(|row| row.session_id).collect())
    }

    async fn rows(&self) -> Result<Vec<Row>, HarnessError> {
        Ok(self.call::<List>("session/list", json!({"_request": {}})).await?.items)
    }

    /// Some builds of dsh have no workspaces, and so nothing archived.
    async fn archived(&self) -> Result<HashSet<String>, HarnessError> {
        let baseline = match self.mux.open("workspace/follow", json!({})).first().await {
            Err(HarnessError::Unsupported) => Value::Null,
            other => other?,
        };
        Ok(items(&baseline["value"]["archivedSessionIds"])
            .iter()
            .map(|id| string(id).into())
            .collect())
    }

    pub(super) async fn create(&self, folder: &Path) -> Result<SessionId, HarnessError> {
        let path = folder.to_str().ok_or_else(|| HarnessError::Refused("path-not-utf8".into()))?;
        // Made by its folder alone, a session is in none of the Web GUI's workspaces.
        let request = match self
            .call::<Value>("workspace/create", json!({"request": {"path": path}}))
            .await
        {
            Ok(made) => json!({"workspaceId": made["workspace"]["workspaceId"]}),
            Err(HarnessError::Unsupported) => json!({"cwd": path}),
            Err(error) => return Err(error),
        };
        let made: Value = self.call("session/create", json!({"request": request})).await?;
        made["sessionId"].as_str().map(Into::into).ok_or(HarnessError::Ambiguous)
    }

    pub(super) async fn commands(
        &self,
        session: &SessionId,
    ) -> Result<Vec<AgentCommand>, HarnessError> {
        let commands: Value = self.call("commands/list", json!({"agentId": session})).await?;
        let names = items(&commands).iter().filter_map(|command| command["name"].as_str());
        Ok(names.map(|name| AgentCommand { name: name.into(), as_prompt: false }).collect())
    }

    pub(super) async fn command(
        &self,
        session: &SessionId,
        line: &Body,
    ) -> Result<Body, HarnessError> {
        let execute = |attachments: &str| {
            let args = json!({"agentId": session, "line": line, attachments: []});
            self.call_within::<Value>(COMMAND_DEADLINE, "commands/execute", args)
        };
        let reply = match execute("submittedAttachments").await {
            // Its name in 0.1.2.
            Err(HarnessError::Refused(code)) if code == "gateway/arguments-invalid" => {
                execute("images").await
            }
            other => other,
        };
        let reply = reply?.ok_or_else(|| HarnessError::Refused("unknown-command".into()))?;
        Ok(string(&reply["result"]["text"]).into())
    }
}
