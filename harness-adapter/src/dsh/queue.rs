//! Puts prompts into dsh's queue, takes them out, and starts a parked queue again.

use base64::prelude::{BASE64_STANDARD, Engine};
use larkrein_core::ports::{HarnessError, Prompt, PromptPart};
use larkrein_core::{PromptId, SessionId};
use serde_json::{Value, json};

use super::link::Link;
use crate::json::{items, string};

const NOT_QUEUED: &str = "session/queue-item-not-found";

impl Link {
    pub(super) async fn prompt(
        &self,
        session: &SessionId,
        prompt: &Prompt,
    ) -> Result<(), HarnessError> {
        let content = prompt.parts.iter().map(|part| match part {
            PromptPart::Text(text) => json!({"type": "text", "text": text}),
            PromptPart::Image { media_type, bytes } => {
                image(media_type, BASE64_STANDARD.encode(bytes))
            }
        });
        self.submit(session, &prompt.id, prompt.steer, content.collect()).await
    }

    pub(super) async fn cancel(&self, session: &SessionId) -> Result<(), HarnessError> {
        match self.tell("session/cancel", json!({"request": {"sessionId": session}})).await {
            // dsh says the same of a session that is merely not loaded, and so has no open turn.
            Err(HarnessError::NoSuchSession) => Ok(()),
            other => other,
        }
    }

    pub(super) async fn withdraw(
        &self,
        session: &SessionId,
        prompt: &PromptId,
    ) -> Result<(), HarnessError> {
        let _settled = self.requeuing.read().await;
        let log = self.read_log(session).await?;
        let item = log.queue().find(|waiting| waiting.prompt == prompt).map(|waiting| waiting.item);
        self.remove(session, item.ok_or_else(|| HarnessError::Refused(NOT_QUEUED.into()))?).await
    }

    /// Only a new prompt wakes a parked queue, so the last one is taken out and sent again.
    pub(super) async fn unpark(&self, session: &SessionId) -> Result<(), HarnessError> {
        let _requeuing = self.requeuing.write().await;
        let log = self.read_log(session).await?;
        let Some(last) = log.queue().last() else { return Ok(()) };
        let mut content = Vec::new();
        for block in items(last.content) {
            content.push(self.as_sent(session, block).await?);
        }
        match self.remove(session, last.item).await {
            Ok(()) => self.submit(session, last.prompt, last.steers, content).await,
            // It has begun to run, or its author took it back.
            Err(HarnessError::Refused(code)) if code == NOT_QUEUED => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// A block of a logged message in the form in which it is sent.
    async fn as_sent(&self, session: &SessionId, block: &Value) -> Result<Value, HarnessError> {
        match string(&block["type"]) {
            "text" => Ok(json!({"type": "text", "text": block["text"]})),
            "image" => {
                let id = &block["attachment"]["attachmentId"];
                let args = json!({"request": {"sessionId": session, "attachmentId": id}});
                let stored: Value = self.call("session/attachment", args).await?;
                Ok(image(
                    string(&stored["attachment"]["mediaType"]),
                    string(&stored["data"]).into(),
                ))
            }
            // dsh does not give an uploaded file back. The queue stays parked, and loses nothing.
            _ => Err(HarnessError::Refused("queued-file".into())),
        }
    }

    async fn submit(
        &self,
        session: &SessionId,
        id: &PromptId,
        steer: bool,
        content: Vec<Value>,
    ) -> Result<(), HarnessError> {
        // A session's first turn takes the default model, and keeps it.
        drop(self.default_model.read().await);
        let mode = if steer { "steer" } else { "queue" };
        let mut args = json!({"request": {"requestId": id, "sessionId": session, "mode": mode}});
        args["request"]["content"] = content.into();
        self.tell("session/prompt", args).await
    }

    async fn remove(&self, session: &SessionId, item: &str) -> Result<(), HarnessError> {
        let request = json!({"sessionId": session, "itemId": item, "action": {"kind": "remove"}});
        self.tell("session/updateQueue", json!({"request": request})).await
    }
}

fn image(media_type: &str, base64: String) -> Value {
    Value::from_iter([("type", "image".into()), ("mediaType", media_type.into()), ("data", base64)])
}
