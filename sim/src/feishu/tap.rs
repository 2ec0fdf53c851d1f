//! Turns "press this button, with these answers" into the action that Feishu's client would send.

use serde_json::{Map, Value, json};

use super::USER;
use super::card::{Field, items, string};
use super::message::Message;

/// A press for [`Feishu::tap`](super::Feishu::tap), by [`USER`] unless another is named. A label
/// converts into [`Tap::button`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Tap {
    label: String,
    nth: usize,
    pub(super) user: String,
    answers: Vec<(String, Value)>,
    terse: bool,
    pub(super) on_copy: bool,
}

impl Tap {
    /// Presses the button with exactly this label, and confirms if it asks.
    pub fn button(label: &str) -> Self {
        let (label, user) = (label.into(), USER.into());
        Self { label, nth: 0, user, answers: Vec::new(), terse: false, on_copy: false }
    }

    /// Of several buttons with the label, presses this one, counted from 0.
    pub fn nth(self, nth: usize) -> Self {
        Self { nth, ..self }
    }

    /// Pressed by `user`.
    pub fn by(self, user: &str) -> Self {
        Self { user: user.into(), ..self }
    }

    /// First fills the form's field with this name or label: a string for an input or select, a
    /// list for a multi-select, a boolean for a checker. Options go by value or by label.
    pub fn field(mut self, field: &str, answer: impl Into<Value>) -> Self {
        self.answers.push((field.into(), answer.into()));
        self
    }

    /// Submits as some clients do: without the button's `value`, and without empty fields.
    pub fn terse(self) -> Self {
        Self { terse: true, ..self }
    }

    /// Pressed on a forwarded copy of the card, which has another message id and chat.
    pub fn on_forwarded_copy(self) -> Self {
        Self { on_copy: true, ..self }
    }

    /// The callback's `action`, or why no person could make this tap.
    pub(super) fn action(&self, message: &Message) -> Result<Value, String> {
        let button = message.buttons().into_iter().filter(|b| b.label == self.label).nth(self.nth);
        let button = button.ok_or_else(|| format!("there is no button {:?}", self.label))?;
        if button.disabled || (button.value.is_none() && button.submits.is_none()) {
            return Err(format!("the button {:?} is disabled or has no callback", self.label));
        }
        let mut action = json!({ "tag": "button" });
        if let Some(value) = button.value.filter(|_| !self.terse || button.submits.is_none()) {
            action["value"] = value;
        }
        let mut fields = message.fields();
        fields.retain(|field| Some(&field.form) == button.submits.as_ref());
        let values = self.fill(&fields)?;
        if button.submits.is_some() {
            action["name"] = button.name.into();
            action["timezone"] = "Asia/Shanghai".into();
            action["form_value"] = values.into();
        }
        Ok(action)
    }

    fn fill(&self, fields: &[Field]) -> Result<Map<String, Value>, String> {
        let mut values: Map<_, _> =
            fields.iter().map(|field| (field.name.clone(), field.initial.clone())).collect();
        for (key, answer) in &self.answers {
            let field = fields.iter().find(|field| field.name == *key || field.label == *key);
            let field = field.ok_or_else(|| format!("the button submits no field {key:?}"))?;
            let value = value_of(field, answer);
            values[&field.name] = value.ok_or_else(|| format!("{key:?} cannot take {answer}"))?;
        }
        let empty =
            |value: &Value| [json!(null), json!(""), json!([]), json!(false)].contains(value);
        if let Some(field) = fields.iter().find(|f| f.required && empty(&values[&f.name])) {
            return Err(format!("the required field {:?} is empty", field.name));
        }
        values.retain(|_, value| !self.terse || !empty(value));
        Ok(values)
    }
}

impl<T: AsRef<str>> From<T> for Tap {
    fn from(label: T) -> Self {
        Self::button(label.as_ref())
    }
}

fn value_of(field: &Field, answer: &Value) -> Option<Value> {
    let option = |answer: &Value| {
        let by_value = field.options.iter().find(|(_, value)| value == string(answer));
        let found = by_value.or(field.options.iter().find(|(label, _)| label == string(answer)));
        found.map(|(_, value)| Value::from(value.as_str()))
    };
    match (field.tag.as_str(), answer) {
        ("input", Value::String(_)) | ("checker", Value::Bool(_)) => Some(answer.clone()),
        ("select_static", _) => option(answer),
        ("multi_select_static", Value::Array(_)) => items(answer).iter().map(option).collect(),
        _ => None,
    }
}
