//! dsh's models. Choosing one for a session also makes it the default for all, which we undo.

use std::time::Duration;

use larkrein_core::SessionId;
use larkrein_core::ports::{Catalogue, HarnessError, Model, ModelChoice};
use serde_json::{Value, json};

use super::link::Link;
use crate::json::{items, string};

/// How long dsh gets to save the default, which it does after replying.
const SAVE_DEADLINE: Duration = Duration::from_secs(15);

impl Link {
    pub(super) async fn models(&self, session: &SessionId) -> Result<Catalogue, HarnessError> {
        let (snapshot, _) = self.snapshot(session, false).await?;
        let _users_default = self.default_model.read().await;
        let catalogue = self.catalogue().await?;
        let models = items(&catalogue["groups"]).iter().flat_map(|group| {
            items(&group["models"]).iter().map(|model| Model {
                provider: string(&group["id"]).into(),
                id: string(&model["id"]).into(),
                name: model["name"].as_str().unwrap_or(string(&model["id"])).into(),
                efforts: items(&model["reasoning"]["efforts"])
                    .iter()
                    .map(|effort| string(&effort["id"]).into())
                    .collect(),
            })
        });
        let chosen = choice(&snapshot.projected().model_selection["next"]);
        Ok(Catalogue {
            current: chosen.or_else(|| choice(&catalogue["default"])),
            models: models.collect(),
        })
    }

    pub(super) async fn select_model(
        &self,
        session: &SessionId,
        choice: &ModelChoice,
    ) -> Result<(), HarnessError> {
        let _changing = self.default_model.write().await;
        let default = self.catalogue().await?["default"].take();
        let mut request =
            json!({"sessionId": session, "provider": choice.provider, "model": choice.model});
        if let Some(effort) = &choice.effort {
            request["reasoningEffort"] = effort.as_str().into();
        }
        let result = self.call::<Value>("session/selectModel", json!({"request": request})).await;
        let may_have_changed = match &result {
            Ok(reply) => reply["selected"] != default,
            Err(error) => *error == HarnessError::Ambiguous,
        };
        if may_have_changed {
            self.restore(default).await.inspect_err(|error| {
                tracing::warn!(%error, "cannot restore dsh's default model; see its Web GUI");
            })?;
        }
        result.map(drop)
    }

    /// Restoring before dsh has saved its change would only be overwritten by it.
    async fn restore(&self, default: Value) -> Result<(), HarnessError> {
        let mut saved = self.settings_saved.subscribe();
        let changed = async {
            while self.catalogue().await.is_ok_and(|now| now["default"] == default) {
                let _ = saved.changed().await;
            }
        };
        let _ = tokio::time::timeout(SAVE_DEADLINE, changed).await;
        self.tell("settings/replace", json!({"ns": "agent-default-model", "section": default}))
            .await
    }

    async fn catalogue(&self) -> Result<Value, HarnessError> {
        self.call("session/modelCatalog", json!({})).await
    }
}

fn choice(selection: &Value) -> Option<ModelChoice> {
    Some(ModelChoice {
        provider: selection["provider"].as_str()?.into(),
        model: selection["model"].as_str()?.into(),
        effort: selection["reasoningEffort"].as_str().map(Into::into),
    })
}
