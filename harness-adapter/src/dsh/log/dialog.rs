//! Approvals and questions as dsh offers them to its clients, and the answers that it takes.

use larkrein_core::ports::{Answer, Question, Response};
use serde_json::{Value, json};

use super::event::Approval;
use crate::json::{items, string};

/// A request that dsh holds open. It carries no id that the log knows, and no command.
#[derive(Clone)]
pub(in crate::dsh) struct Dialog {
    /// What an answer must name.
    pub(in crate::dsh) event_id: String,
    pub(in crate::dsh) session: String,
    subject: Subject,
}

#[derive(Clone)]
enum Subject {
    Approval { tool: String, call_id: String },
    Questions(Vec<Value>),
}

impl Dialog {
    /// Reads an item of the `$events` stream, if it is a request that we know.
    pub(in crate::dsh) fn read(item: &Value) -> Option<Self> {
        let request = &item["request"];
        let subject = match string(&item["event"]) {
            "approval/request" => Subject::Approval {
                tool: string(&request["toolName"]).into(),
                call_id: string(&request["callId"]).into(),
            },
            "user-questions/request" => Subject::Questions(items(&request["questions"]).to_vec()),
            _ => return None,
        };
        Some(Self {
            event_id: item["eventId"].as_str()?.into(),
            session: item["agentId"].as_str()?.into(),
            subject,
        })
    }

    pub(super) fn is_for(&self, approval: &Approval) -> bool {
        matches!(&self.subject, Subject::Approval { tool, call_id }
            if *tool == approval.tool && *call_id == approval.call_id)
    }

    pub(super) fn questions(&self) -> Option<&[Value]> {
        match &self.subject {
            Subject::Questions(questions) => Some(questions),
            Subject::Approval { .. } => None,
        }
    }

    /// `response` in dsh's form, or `None` if it does not fit. dsh itself would take anything.
    pub(in crate::dsh) fn outcome(&self, response: &Response) -> Option<Value> {
        let value = match (&self.subject, response) {
            (Subject::Approval { .. }, Response::Allow) => json!("allowed-once"),
            (Subject::Approval { .. }, Response::Reject) => json!("rejected"),
            (Subject::Questions(_), Response::Reject) => {
                let error = json!({
                    "name": "UserQuestionError",
                    "message": "dismissed",
                    "code": "ASK_CANCELLED",
                });
                return Some(json!({"kind": "rejected", "error": error}));
            }
            (Subject::Questions(questions), Response::Answers(answers))
                if questions.len() == answers.len() =>
            {
                let answers =
                    questions.iter().zip(answers).map(|(asked, given)| answer(asked, given));
                json!({"answers": answers.collect::<Option<Vec<_>>>()?})
            }
            (Subject::Approval { .. }, Response::Answers(_))
            | (Subject::Questions(_), Response::Allow | Response::Answers(_)) => return None,
        };
        Some(json!({"kind": "result", "value": value}))
    }
}

pub(super) fn question(question: &Value) -> Question {
    let options = items(&question["options"]);
    let explained = options.iter().filter_map(|option| {
        Some(format!("- {}: {}\n", string(&option["label"]), option["description"].as_str()?))
    });
    // A plan under review is shown alone.
    let detail = question["detail"].as_str().map_or_else(|| explained.collect(), String::from);
    Question {
        text: string(&question["question"]).into(),
        detail: detail.into(),
        options: options.iter().map(|option| string(&option["label"]).into()).collect(),
        multiple: question["multiSelect"] == true,
    }
}

fn answer(question: &Value, answer: &Answer) -> Option<Value> {
    let labels = answer.chosen.iter().map(|&index| question["options"][index]["label"].as_str());
    let mut value = json!({"id": question["id"], "selected": labels.collect::<Option<Vec<_>>>()?});
    // Any free text, even empty, turns the approval of a plan into a request for changes.
    if let Some(text) = answer.text.as_deref().filter(|text| !text.is_empty()) {
        value["custom"] = text.into();
    }
    Some(value)
}
