//! What dsh's tools do, in a person's terms. Their names change, so any other tool still shows.

use larkrein_core::Body;
use larkrein_core::ports::{Activity, Outcome};
use serde_json::Value;

use crate::dsh::json::text;
use crate::json::{items, string};

const SHELLS: [&str; 2] = ["bash", "pwsh"];
const QUESTION_TOOL: &str = "ask_user_question";
const PLAN_REVIEW_TOOL: &str = "exit_plan_mode";

pub(super) struct Call {
    /// Chosen by the model, which may repeat it.
    pub(super) id: String,
    pub(super) tool: String,
    /// A string if the model wrote no valid JSON.
    arguments: Value,
}

impl Call {
    pub(super) fn read(data: &Value, id_key: &str) -> Self {
        let arguments = &data["arguments"];
        Self {
            id: string(&data[id_key]).into(),
            tool: string(&data["name"]).into(),
            arguments: serde_json::from_str(string(arguments))
                .unwrap_or_else(|_| arguments.clone()),
        }
    }

    pub(super) fn activity(&self) -> (Activity, Body) {
        let (activity, key) = match self.tool.as_str() {
            "bash" | "pwsh" => (Activity::Run, "command"),
            "run_code" => (Activity::Run, "description"),
            "read" | "read_image" => (Activity::Read, "file_path"),
            "write" | "edit" | "apply_patch" => (Activity::Change, "file_path"),
            "glob" | "grep" => (Activity::Search, "pattern"),
            "web_search" => (Activity::Browse, "queries"),
            "web_fetch" => (Activity::Browse, "url"),
            "subagent" | "subagent_fork" | "send_message" | "list_agents" | "interrupt_agent"
            | "workflow" | "ralph" => (Activity::Delegate, "description"),
            "todo_write" | PLAN_REVIEW_TOOL | "create_goal" | "get_goal" | "update_goal" => {
                (Activity::Plan, "objective")
            }
            QUESTION_TOOL => (Activity::Ask, ""),
            other => return (Activity::Other, other.into()),
        };
        let object = match &self.arguments[key] {
            Value::Array(several) => several.iter().map(string).collect::<Vec<_>>().join(", "),
            one => string(one).into(),
        };
        (activity, object.into())
    }

    /// All that the call would do. A shell command comes first as written; of its other arguments
    /// only its caption and what `reason` already shows are left out.
    pub(super) fn action(&self, reason: &str) -> String {
        let shell = self.arguments.as_object().filter(|_| SHELLS.contains(&self.tool.as_str()));
        let (Some(arguments), Some(command)) = (shell, self.arguments["command"].as_str()) else {
            return self
                .arguments
                .as_str()
                .map_or_else(|| format!("{:#}", self.arguments), Into::into);
        };
        let rest = arguments.iter().filter(|(key, value)| match key.as_str() {
            "command" | "description" => false,
            "justification" | "sandbox_permissions" => {
                !value.as_str().is_some_and(|value| reason.contains(value))
            }
            _ => true,
        });
        let rest: serde_json::Map<_, _> = rest.map(|(k, v)| (k.clone(), v.clone())).collect();
        if rest.is_empty() {
            command.into()
        } else {
            format!("{command}\n\n{:#}", Value::from(rest))
        }
    }

    /// Whether these are the questions that this call puts. dsh does not say.
    pub(super) fn asks(&self, questions: &[Value]) -> bool {
        fn gist(question: &Value) -> [&Value; 3] {
            [&question["id"], &question["question"], &question["options"][0]["label"]]
        }
        match (self.tool.as_str(), questions) {
            (PLAN_REVIEW_TOOL, [review]) => review["detail"] == self.arguments["plan"],
            (QUESTION_TOOL, _) => {
                items(&self.arguments["questions"]).iter().map(gist).eq(questions.iter().map(gist))
            }
            _ => false,
        }
    }

    /// How the questions of this call ended, if it is of a kind that puts any.
    pub(super) fn outcome(&self, result: &CallResult) -> Option<Outcome> {
        let says = |words| result.text.contains(words);
        Some(match self.tool.as_str() {
            QUESTION_TOOL | PLAN_REVIEW_TOOL if result.code == "ASK_CANCELLED" => Outcome::Rejected,
            QUESTION_TOOL if result.text.starts_with(r#"{"answers""#) => Outcome::Answered,
            PLAN_REVIEW_TOOL if says("chose to keep planning") => Outcome::Answered,
            PLAN_REVIEW_TOOL if says("dismissed") => Outcome::Rejected,
            PLAN_REVIEW_TOOL if !result.failed => Outcome::Answered,
            QUESTION_TOOL | PLAN_REVIEW_TOOL => Outcome::Void,
            _ => return None,
        })
    }

    /// The job or subagent that this call left working.
    pub(super) fn spawned(&self, result: &CallResult) -> Option<String> {
        if result.failed {
            None
        } else if self.tool == "send_message" {
            self.arguments["agent_id"].as_str().map(Into::into)
        } else if self.arguments["run_in_background"] == true {
            job_named_in(&result.text)
        } else if SHELLS.contains(&self.tool.as_str()) {
            job_named_in(result.text.rsplit_once("[still running after ")?.1)
        } else {
            None
        }
    }

    /// The job whose end this call saw, after which dsh sends no notice of it.
    pub(super) fn collected(&self, result: &CallResult) -> Option<String> {
        let status = result.text.rsplit_once("[status: ").map(|(_, status)| status);
        let over = match self.tool.as_str() {
            "job_kill" => true,
            "job_output" => status.is_some_and(|status| !status.starts_with("running")),
            _ => false,
        };
        self.arguments["job_id"].as_str().filter(|_| over && !result.failed).map(Into::into)
    }
}

/// Only dsh's wording links a job's start to its notice.
pub(super) fn job_named_in(sentence: &str) -> Option<String> {
    let (_, rest) = sentence.split_once(" job ")?;
    rest.split([' ', ']', '\n']).next().map(Into::into)
}

pub(super) struct CallResult {
    pub(super) call_id: String,
    pub(super) failed: bool,
    code: String,
    /// Of a long output, only its two ends.
    text: String,
}

impl CallResult {
    pub(super) fn read(data: &Value) -> Self {
        let message = &data["message"];
        // Before 0.2 the result is wrapped in one more block.
        let wrapped = &message["content"][0];
        let result = if wrapped["type"] == "tool-result" { wrapped } else { message };
        Self::new(&message["source"]["callId"], result, &data["error"])
    }

    /// The result of a call made from inside `run_code`.
    pub(super) fn read_nested(data: &Value) -> Self {
        Self::new(&data["subCallId"], data, &data["error"])
    }

    fn new(call_id: &Value, result: &Value, error: &Value) -> Self {
        const END_BYTES: usize = 512;
        let mut text = text(&result["content"], "\n");
        if text.len() > 2 * END_BYTES {
            let middle =
                text.ceil_char_boundary(END_BYTES)..text.ceil_char_boundary(text.len() - END_BYTES);
            text.replace_range(middle, "\n");
            text.shrink_to_fit();
        }
        Self {
            call_id: string(call_id).into(),
            failed: result["isError"] == true,
            code: string(&error["code"]).into(),
            text,
        }
    }
}
