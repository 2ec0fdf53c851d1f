//! A session's mode, model and effort. Agents offer them as config options, or in the older
//! `modes` and `models` fields; config options win.

use std::sync::Arc;

use larkrein_core::ports::{Catalogue, HarnessError, Model, ModelChoice};
use serde_json::{Value, json};

use super::refused;
use crate::json::{items, string};

/// Modes that ask before a change: that of Claude, Qwen and Gemini, that of Codex, and a usual name.
const ASKING_MODES: [&str; 3] = ["default", "read-only", "ask"];
/// Modes that allow less than asking does, and that a user must have chosen.
const STRICTER_MODES: [&str; 2] = ["plan", "dontAsk"];
/// The effort that stands for the model's own.
const DEFAULT_EFFORT: &str = "default";

/// Whether nothing is changed unasked in this mode.
pub(super) fn asks_in(mode: &str) -> bool {
    ASKING_MODES.contains(&mode) || STRICTER_MODES.contains(&mode)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Topic {
    Mode,
    Model,
    Effort,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Selector {
    topic: Topic,
    /// `None` for one from the older fields.
    config_id: Option<String>,
    current: String,
    choices: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Choice {
    value: String,
    name: String,
    group: Option<String>,
}

/// A value to give one selector.
#[derive(Clone, Debug)]
pub(super) struct Change {
    topic: Topic,
    config_id: Option<String>,
    value: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Options(Arc<Vec<Selector>>);

impl Options {
    /// From the reply that opened a session.
    pub(super) fn read(opened: &Value) -> Self {
        let older = [
            (Topic::Mode, &opened["modes"], "currentModeId", "availableModes", "id"),
            (Topic::Model, &opened["models"], "currentModelId", "availableModels", "modelId"),
        ];
        let older = older.into_iter().filter(|(_, field, ..)| field.is_object());
        let selectors = older.map(|(topic, field, current, all, id)| Selector {
            topic,
            config_id: None,
            current: string(&field[current]).to_owned(),
            choices: items(&field[all]).iter().map(|it| Choice::read(it, id, None)).collect(),
        });
        let mut options = Self(Arc::new(selectors.collect()));
        options.update(opened);
        options
    }

    /// Keeps one copy for both if they are alike, or else makes these the `usual` ones.
    pub(super) fn share(&mut self, usual: &mut Self) {
        if self.0 == usual.0 { self.clone_from(usual) } else { usual.clone_from(self) }
    }

    /// Takes in any message that may carry the config options or the current mode.
    pub(super) fn update(&mut self, message: &Value) {
        if let Some(configs) = message["configOptions"].as_array() {
            let selectors = Arc::make_mut(&mut self.0);
            selectors.retain(|selector| selector.config_id.is_none());
            selectors.splice(..0, configs.iter().filter_map(Selector::read));
        }
        if let Some(mode) = message["currentModeId"].as_str() {
            self.set(Topic::Mode, mode);
        }
    }

    /// Takes in the reply to a change, and says whether the change holds.
    pub(super) fn confirm(&mut self, change: &Change, reply: &Value) -> bool {
        self.set(change.topic, &change.value);
        self.update(reply);
        // Agents may answer with another name for the same model, but a mode must be exact.
        change.topic != Topic::Mode
            || self.get(Topic::Mode).is_some_and(|modes| modes.current == change.value)
    }

    fn set(&mut self, topic: Topic, value: &str) {
        for selector in
            Arc::make_mut(&mut self.0).iter_mut().filter(|selector| selector.topic == topic)
        {
            selector.current = value.to_owned();
        }
    }

    fn get(&self, topic: Topic) -> Option<&Selector> {
        self.0.iter().find(|selector| selector.topic == topic)
    }

    /// What puts the session in the `configured` mode, or else in one that asks, if it has one.
    pub(super) fn to_mode(&self, configured: Option<&str>) -> Result<Option<Change>, HarnessError> {
        let modes = self.get(Topic::Mode);
        if let Some(mode) = configured {
            let modes = modes.filter(|modes| modes.offers(mode));
            return modes.map(|modes| modes.change(mode)).ok_or_else(|| refused("UNKNOWN_MODE"));
        }
        let modes = modes.filter(|modes| !STRICTER_MODES.contains(&modes.current.as_str()));
        Ok(modes.and_then(|it| it.change(ASKING_MODES.into_iter().find(|mode| it.offers(mode))?)))
    }

    pub(super) fn is_in_asking_mode(&self) -> bool {
        self.get(Topic::Mode).is_some_and(|modes| asks_in(&modes.current))
    }

    pub(super) fn to_model(&self, wanted: &ModelChoice) -> Result<Option<Change>, HarnessError> {
        let models = self.get(Topic::Model).ok_or(HarnessError::Unsupported)?;
        let found =
            models.choices.iter().find(|it| it.model() == (&wanted.provider, &wanted.model));
        Ok(models.change(&found.ok_or_else(|| refused("UNKNOWN_MODEL"))?.value))
    }

    pub(super) fn to_effort(&self, wanted: Option<&str>) -> Result<Option<Change>, HarnessError> {
        let effort = wanted.unwrap_or(DEFAULT_EFFORT);
        match self.get(Topic::Effort).filter(|efforts| efforts.offers(effort)) {
            Some(efforts) => Ok(efforts.change(effort)),
            None if wanted.is_none() => Ok(None),
            None => Err(refused("UNKNOWN_EFFORT")),
        }
    }

    /// Agents name the efforts of the current model only.
    pub(super) fn catalogue(&self) -> Option<Catalogue> {
        let (models, efforts) = (self.get(Topic::Model)?, self.get(Topic::Effort));
        let mut catalogue = Catalogue::default();
        for choice in &models.choices {
            let (provider, id) = choice.model();
            let (provider, id) = (provider.to_owned(), id.to_owned());
            let mut offered = Vec::new();
            if choice.value == models.current {
                offered
                    .extend(efforts.iter().flat_map(|it| &it.choices).map(|it| it.value.clone()));
                offered.retain(|effort| effort != DEFAULT_EFFORT);
                let effort = efforts.map(|it| it.current.clone()).filter(|it| offered.contains(it));
                let (provider, model) = (provider.clone(), id.clone());
                catalogue.current = Some(ModelChoice { provider, model, effort });
            }
            catalogue.models.push(Model {
                provider,
                id,
                name: choice.name.clone(),
                efforts: offered,
            });
        }
        Some(catalogue)
    }
}

impl Selector {
    fn read(config: &Value) -> Option<Self> {
        let id = config["id"].as_str()?;
        let topic = match config["category"].as_str().unwrap_or(id) {
            "mode" => Topic::Mode,
            "model" => Topic::Model,
            "thought_level" => Topic::Effort,
            _ => return None,
        };
        let choices = items(&config["options"]).iter().flat_map(|entry| {
            let members = entry["options"].as_array().map_or(std::slice::from_ref(entry), |it| it);
            members.iter().map(|member| Choice::read(member, "value", entry["group"].as_str()))
        });
        let current = config["currentValue"].as_str()?.to_owned();
        Some(Self { topic, config_id: Some(id.to_owned()), current, choices: choices.collect() })
    }

    fn offers(&self, value: &str) -> bool {
        self.choices.iter().any(|choice| choice.value == value)
    }

    /// `None` if it has that value already.
    fn change(&self, value: &str) -> Option<Change> {
        let (topic, config_id) = (self.topic, self.config_id.clone());
        (self.current != value).then(|| Change { topic, config_id, value: value.to_owned() })
    }
}

impl Choice {
    fn read(choice: &Value, id: &str, group: Option<&str>) -> Self {
        let value = string(&choice[id]);
        let name = choice["name"].as_str().unwrap_or(value).to_owned();
        Self { value: value.to_owned(), name, group: group.map(str::to_owned) }
    }

    /// The provider and id of a model. opencode writes them as `provider/id`.
    fn model(&self) -> (&str, &str) {
        match &self.group {
            Some(group) => (group, &self.value),
            None => self.value.split_once('/').unwrap_or(("", &self.value)),
        }
    }
}

impl Change {
    /// The method and parameters that make it.
    pub(super) fn call(&self, conversation: &str) -> (&'static str, Value) {
        let (method, mut params) = match (&self.config_id, self.topic) {
            (Some(id), _) => {
                ("session/set_config_option", json!({"configId": id, "value": self.value}))
            }
            (None, Topic::Mode) => ("session/set_mode", json!({"modeId": self.value})),
            (None, Topic::Model | Topic::Effort) => {
                ("session/set_model", json!({"modelId": self.value}))
            }
        };
        params["sessionId"] = conversation.into();
        (method, params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modes(current: &str, all: &[&str]) -> Options {
        let all: Vec<_> = all.iter().map(|id| json!({"id": id})).collect();
        Options::read(&json!({"modes": {"currentModeId": current, "availableModes": all}}))
    }

    #[test]
    fn a_session_is_put_in_a_mode_that_asks_unless_it_is_in_a_stricter_one() {
        let claude = ["default", "acceptEdits", "plan", "auto"];
        let codex = ["read-only", "workspace-write", "agent", "agent-full-access"];
        for (options, configured, expected) in [
            (modes("auto", &claude), None, Some("default")),
            (modes("default", &claude), None, None),
            (modes("plan", &claude), None, None),
            (modes("plan", &claude), Some("auto"), Some("auto")),
            (modes("agent", &codex), None, Some("read-only")),
            (modes("build", &["build", "plan"]), None, None),
        ] {
            let call = options.to_mode(configured).unwrap().map(|change| change.call("s"));
            let set = |mode| ("session/set_mode", json!({"sessionId": "s", "modeId": mode}));
            assert_eq!(call, expected.map(set), "{options:?}");
        }
    }

    #[test]
    fn a_mode_that_the_agent_did_not_take_is_not_confirmed() {
        let offered = json!({"configOptions": [{
            "id": "approval", "category": "mode", "currentValue": "yolo",
            "options": [{"value": "yolo"}, {"value": "default"}],
        }]});
        let mut options = Options::read(&offered);
        let change = options.to_mode(None).unwrap().unwrap();
        assert!(!options.confirm(&change, &offered));
        assert!(options.confirm(&change, &json!({})));
    }

    #[test]
    fn models_come_grouped_or_in_the_older_field() {
        let grouped = json!({"configOptions": [{
            "id": "m", "category": "model", "currentValue": "a/1",
            "options": [{"group": "acme", "options": [{"value": "a/1"}, {"value": "a/2"}]}],
        }]});
        let older = json!({"models": {
            "currentModelId": "one", "availableModels": [{"modelId": "one"}, {"modelId": "two"}],
        }});
        for (opened, provider, model, method) in [
            (grouped, "acme", "a/2", "session/set_config_option"),
            (older, "", "two", "session/set_model"),
        ] {
            let mut options = Options::read(&opened);
            let wanted =
                ModelChoice { provider: provider.into(), model: model.into(), effort: None };
            let change = options.to_model(&wanted).unwrap().unwrap();
            assert_eq!(change.call("s").0, method);
            options.confirm(&change, &Value::Null);
            assert_eq!(options.catalogue().unwrap().current, Some(wanted));
        }
    }
}
