//! The list of sessions: the agent's own, and those that we know, since agents leave out the ones
//! that are still empty.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use larkrein_core::ports::{HarnessError, SessionInfo};
use larkrein_core::{SessionId, Timestamp};
use serde_json::{Value, json};

use super::Acp;
use super::calls::Called;
use super::session::read_title;
use super::state::State;
use crate::json::{items, string};

/// Agents list their newest sessions first; older ones than fit in this many pages are left out.
const MAX_PAGES: usize = 10;
/// The folders of this many of the latest sessions are asked for by name.
const MAX_RECENT: usize = 16;

type Found = BTreeMap<SessionId, SessionInfo>;

impl Acp {
    pub(super) async fn list(&self) -> Called<Vec<SessionInfo>> {
        let mut found = Found::new();
        if self.start().await?.list {
            self.list_pages(json!({}), &mut found).await?;
            // opencode and Qwen Code list only their own folder unless they are given another.
            let mut folders = self.hub.with(|state| recent_folders(state));
            folders.extend(self.hub.with(|state| state.workspaces.clone()));
            for folder in folders.iter().filter_map(|folder| folder.to_str()) {
                let listed = self.list_pages(json!({"cwd": folder}), &mut found).await;
                // Any other error is about this folder, which may be gone.
                if let Err(error @ HarnessError::Unavailable(_)) = listed {
                    return Err(error);
                }
            }
        }
        self.hub.with(|state| add_known(state, &mut found));
        let mut sessions: Vec<_> = found.into_values().collect();
        let mut resolved = BTreeMap::new();
        for info in &mut sessions {
            if let Some(folder) = info.workspace.take().filter(|folder| folder.is_absolute()) {
                if !resolved.contains_key(&folder) {
                    resolved.insert(folder.clone(), tokio::fs::canonicalize(&folder).await.ok());
                }
                info.workspace.clone_from(&resolved[&folder]);
            }
        }
        Ok(sessions)
    }

    async fn list_pages(&self, mut params: Value, found: &mut Found) -> Called<()> {
        for _ in 0..MAX_PAGES {
            let page = self.call("session/list", params.clone(), |state, page| {
                let listed = items(&page["sessions"]).iter().filter_map(|it| listed(state, it));
                Ok((listed.collect::<Vec<_>>(), page["nextCursor"].clone()))
            });
            let (sessions, next) = page.await?;
            found.extend(sessions.into_iter().map(|info| (info.id.clone(), info)));
            if next.is_null() {
                break;
            }
            params["cursor"] = next;
        }
        Ok(())
    }
}

fn recent_folders(state: &State) -> BTreeSet<PathBuf> {
    let mut sessions: Vec<_> = state.sessions.values().collect();
    sessions.sort_by_key(|session| Reverse(session.updated_at));
    sessions.iter().take(MAX_RECENT).map(|session| session.workspace.clone()).collect()
}

fn add_known(state: &State, found: &mut Found) {
    for (id, session) in &state.sessions {
        let info = found.entry(id.clone()).or_insert_with(|| SessionInfo {
            updated_at: session.updated_at,
            ..info(id.clone(), session.workspace.clone())
        });
        info.title = session.title.clone().or(info.title.take());
        info.running = session.turn.is_some();
    }
}

fn listed(state: &mut State, entry: &Value) -> Option<SessionInfo> {
    let conversation = entry["sessionId"].as_str()?;
    let id = state.owner(conversation).unwrap_or_else(|| conversation.into());
    // opencode tells its titles in no other way.
    state.in_session(&id, |session, out| session.retitle(&entry["title"], out));
    let updated_at = string(&entry["updatedAt"]).parse::<jiff::Timestamp>().unwrap_or_default();
    Some(SessionInfo {
        title: read_title(&entry["title"]),
        updated_at: Timestamp::from_millis(updated_at.as_millisecond().try_into().unwrap_or(0)),
        archived: entry["archived"] == true,
        ..info(id, string(&entry["cwd"]).into())
    })
}

fn info(id: SessionId, workspace: PathBuf) -> SessionInfo {
    SessionInfo {
        id,
        workspace: Some(workspace),
        title: None,
        updated_at: Timestamp::default(),
        running: false,
        archived: false,
        subagent: false,
    }
}
