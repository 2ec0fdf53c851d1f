//! Dify's protocol for running code, as a call of a tool that has `code`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::guard::manifest::Language;
use crate::guard::{Answer, Caller, Manifest, Refusal, Status, TraceId};

/// What Dify posts. Its `enable_network` is always true, so the manifest decides instead, and its
/// `preload` is ignored, as by Dify's own service.
#[derive(Deserialize)]
pub struct DifyRequest {
    language: String,
    code: String,
}

impl DifyRequest {
    /// The tool that runs it for `caller`, and that tool's arguments.
    ///
    /// # Errors
    /// If there is no such language, or the caller has no tool for it.
    pub fn into_call(
        self,
        manifest: &Manifest,
        caller: &Caller,
    ) -> Result<(String, Value), Refusal> {
        let Ok(language) = Language::deserialize(json!(self.language)) else {
            return Err(Refusal::new(Status::Invalid, "The language must be python3 or nodejs."));
        };
        let able = manifest.tools.values();
        let able =
            able.filter(|tool| tool.code.as_ref().is_some_and(|it| it.contains_key(&language)));
        // With no grant it is still put to the policy, which refuses it on the record.
        let tool = able.min_by_key(|tool| !manifest.offers(caller, tool)).ok_or_else(|| {
            let reason = format!(
                "No tool of the manifest has `{}` under `code`. The operator can add one.",
                self.language
            );
            Refusal::new(Status::Denied, reason)
        })?;
        Ok((tool.name().to_owned(), json!({"language": self.language, "code": self.code})))
    }
}

/// The body of the reply, which goes with HTTP 200: of any other, Dify shows only the number. Any
/// text in `error` fails the node, so ordinary stderr stays out of it.
pub fn dify_reply(answer: Answer, trace: &TraceId) -> Value {
    let (result, error) = match answer {
        Ok(output) => {
            let result: Value = serde_json::from_str(&output.json).unwrap_or_default();
            let cut = "The output is over the tool's max_reply_kb.";
            let error = if result["truncated"] == true { cut } else { "" };
            (result, error.to_owned())
        }
        Err(Refusal { detail: Some(result), reason, .. }) => {
            let error = format!("{reason}\n{}", result["stderr"].as_str().unwrap_or_default());
            (*result, error)
        }
        Err(refusal) => {
            let code = match refusal.status {
                Status::Limited => -503,
                Status::Failed | Status::Unavailable | Status::OutcomeUnknown => -500,
                Status::Unauthorized
                | Status::Invalid
                | Status::Denied
                | Status::Pending
                | Status::Running => -400,
            };
            let message = format!("{} (trace {trace})", refusal.reason);
            // Dify checks the shape of `data` before it looks at `code`.
            let data = json!({"stdout": "", "stderr": "", "error": message, "exit_code": -1});
            return json!({"code": code, "message": message, "data": data});
        }
    };
    let data = json!({
        "stdout": result["stdout"],
        "stderr": result["stderr"],
        "error": error,
        "exit_code": result["exit_code"].as_i64().unwrap_or(-1),
    });
    json!({"code": 0, "message": "success", "data": data})
}
