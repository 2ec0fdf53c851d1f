//! `/model` and `/effort`, from the agent's own catalogue.

use super::inbox::Chats;
use super::menu::{Group, Item, Kind, Menu};
use super::order::{Asked, Job, Next, fault_words};
use super::row::Order;
use crate::Body;
use crate::delivery::Cx;
use crate::machine::{AgentOp, Env, Returned, SessionNo, Value};
use crate::ports::{Catalogue, Model, ModelChoice};

/// The model and its effort, in words.
pub(super) fn describe(env: &Env, choice: &ModelChoice) -> (String, String) {
    let model = if choice.provider.is_empty() {
        choice.model.clone()
    } else {
        format!("{}/{}", choice.provider, choice.model)
    };
    (
        env.excerpt(&model, 100),
        choice
            .effort
            .as_ref()
            .map_or_else(|| env.words.default_effort(), |effort| env.excerpt(effort, 30)),
    )
}

pub(super) fn selected(
    cx: &mut Cx,
    asked: &Asked,
    choice: &ModelChoice,
    returned: Returned,
) -> Next {
    if returned.is_err() {
        return Err(fault_words(&cx.env, returned));
    }
    let (model, effort) = describe(&cx.env, choice);
    Ok(asked.reply(cx, cx.env.words.model_selected(model, effort)))
}

fn choice_of(model: &Model, effort: Option<&String>) -> ModelChoice {
    ModelChoice {
        provider: model.provider.clone(),
        model: model.id.clone(),
        effort: effort.cloned(),
    }
}

fn groups(
    env: &Env,
    session: SessionNo,
    catalogue: &Catalogue,
    current: Option<&Model>,
) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for model in &catalogue.models {
        let efforts = [None].into_iter().chain(model.efforts.iter().map(Some));
        let choice = |effort| {
            let choice = choice_of(model, effort);
            (describe(env, &choice).1, Order::SelectModel(session, choice))
        };
        let mark = if current == Some(model) { "✓ " } else { "" };
        let item = Item {
            label: format!("{mark}{}", env.excerpt(&model.name, 60)),
            choices: efforts.map(choice).collect(),
        };
        let name = env.excerpt(&model.provider, 60);
        match groups.iter_mut().rfind(|group| group.name == name) {
            Some(group) => group.items.push(item),
            None => groups.push(Group { name, items: vec![item] }),
        }
    }
    groups
}

impl Chats {
    pub(super) fn read_catalogue(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        effort: Option<Body>,
    ) -> Next {
        let session = self.bound(&cx.env, asked)?;
        self.require_owner(&cx.env, asked)?;
        self.call_about(&mut cx.env, asked, session, AgentOp::Models)?;
        Ok(Some(Job::Catalogue(session, effort)))
    }

    pub(super) fn catalogue_read(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        session: SessionNo,
        effort: Option<Body>,
        returned: Returned,
    ) -> Next {
        let words = cx.env.words;
        let catalogue = match returned {
            Ok(Value::Models(catalogue)) if catalogue.models.is_empty() => {
                return Err(words.no_models());
            }
            Ok(Value::Models(catalogue)) => catalogue,
            failed => return Err(fault_words(&cx.env, failed)),
        };
        let is_current = |model: &&Model| {
            catalogue.current.as_ref().is_some_and(|current| {
                (&current.provider, &current.model) == (&model.provider, &model.id)
            })
        };
        let current = catalogue.models.iter().find(is_current);
        let Some(effort) = effort else {
            let now = catalogue.current.as_ref().map(|current| describe(&cx.env, current));
            let note =
                now.map(|(model, effort)| words.current_model(model, effort)).unwrap_or_default();
            let menu =
                Menu::new(Kind::Models, asked, groups(&cx.env, session, &catalogue, current), note);
            self.open_menu(cx, &asked.to, menu);
            return Ok(None);
        };
        let model =
            current.filter(|model| !model.efforts.is_empty()).ok_or_else(|| words.no_efforts())?;
        let known = model.efforts.iter().find(|known| known.eq_ignore_ascii_case(&effort));
        if known.is_none() && !effort.eq_ignore_ascii_case("default") {
            return Err(words.usage_effort(cx.env.excerpt(&model.efforts.join(", "), 300)));
        }
        self.select_model(cx, asked, session, choice_of(model, known))
    }

    pub(super) fn select_model(
        &mut self,
        cx: &mut Cx,
        asked: &Asked,
        session: SessionNo,
        choice: ModelChoice,
    ) -> Next {
        self.require_owner(&cx.env, asked)?;
        self.call_about(&mut cx.env, asked, session, |session| {
            AgentOp::SelectModel(session, choice.clone())
        })?;
        cx.env.audit_by("model", "chosen", &session, &asked.sender);
        Ok(Some(Job::Selecting(choice)))
    }
}
