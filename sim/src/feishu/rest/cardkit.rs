//! CardKit: card entities, their sequence numbers and streaming.

use std::collections::HashSet;
use std::time::Duration;

use axum::http::Method;
use serde_json::{Value, json};

use super::{CARD_LIFE, CallKind, Outcome, Refusal, Request, success};
use crate::feishu::card::{card_text, check_in, string};
use crate::feishu::world::World;

const STREAMING_LIFE: Duration = Duration::from_mins(10);

pub(crate) struct Entity {
    pub(super) card: Value,
    /// The position of the one message that shows it.
    pub(super) message: Option<usize>,
    pub(super) streaming_since: Option<Duration>,
    born: Duration,
    sequence: i64,
    uuids: HashSet<String>,
}

fn bad_request(why: &str) -> Refusal {
    Refusal::violation(10002, format!("invalid parameter: {why}"))
}

/// The card in a `{"type":"card_json","data":"…"}`.
fn card_json(wrapper: &Value) -> Result<&str, Refusal> {
    let card = wrapper["data"].as_str().filter(|_| wrapper["type"] == "card_json");
    card.ok_or_else(|| bad_request("type must be card_json, and data a string"))
}

/// A member of the body that holds JSON in a string.
fn nested(request: &Request, name: &str) -> Result<Value, Refusal> {
    serde_json::from_str(request.string(name)?).map_err(|_| bad_request(name))
}

fn streams(card: &Value) -> bool {
    card["config"]["streaming_mode"] == true
}

impl World {
    pub(crate) fn is_streaming(&self, position: usize) -> bool {
        let entity = self.messages[position].card_id.as_ref().map(|id| &self.entities[id]);
        let since = entity.and_then(|entity| entity.streaming_since);
        since.is_some_and(|since| self.now() < since + STREAMING_LIFE)
    }

    fn check_entity(&self, card: &str) -> Result<Value, Refusal> {
        let parsed = check_in(card, self).map_err(|error| {
            let code = match error.code {
                230025 => 200860,
                200570 | 300301 => error.code,
                _ if error.reason == "element exceeds the limit" => 300305,
                _ => 200220,
            };
            Refusal::violation(code, error.reason)
        })?;
        self.audit(|| card_text(card))?;
        Ok(parsed)
    }

    pub(super) fn create_entity(&mut self, request: &Request) -> Outcome {
        let card = self.check_entity(card_json(&request.body)?)?;
        let (id, born) = (self.random.u64(7 << 60..1 << 63).to_string(), self.now());
        let streaming_since = streams(&card).then_some(born);
        let entity = Entity {
            card,
            message: None,
            streaming_since,
            born,
            sequence: 0,
            uuids: HashSet::new(),
        };
        self.entities.insert(id.clone(), entity);
        success(json!({ "card_id": id }))
    }

    pub(super) fn write_entity(&mut self, request: &Request) -> Outcome {
        let now = self.now();
        let missing = || Refusal::new(200740, "The card entity does not exist");
        let message = self.entities.get(&request.target).ok_or_else(missing)?.message;
        let clicked = message.is_some_and(|position| self.is_being_clicked(position));
        let entity = self.entities.get_mut(&request.target).ok_or_else(missing)?;
        let uuid = request.uuid(64)?;
        let sequence = request.body["sequence"].as_i64();
        let sequence = sequence.filter(|sequence| (1..=i32::MAX.into()).contains(sequence));
        let sequence = sequence.ok_or_else(|| bad_request("sequence"))?;
        let refusals = [
            (now >= entity.born + CARD_LIFE, 200750, "The card entity has expired"),
            (uuid.is_some_and(|uuid| entity.uuids.contains(uuid)), 200770, "UUID conflict"),
            (sequence <= entity.sequence, 300317, "sequence number compare failed"),
            (clicked, 200810, "The card is in an ongoing interaction"),
        ];
        if let Some((_, code, msg)) = refusals.into_iter().find(|(applies, ..)| *applies) {
            return Err(Refusal::new(code, msg));
        }
        if request.kind == CallKind::CardText {
            if entity.streaming_since.take_if(|since| now >= *since + STREAMING_LIFE).is_some() {
                return Err(Refusal::new(200850, "Card streaming timeout"));
            }
            entity.streaming_since.ok_or(Refusal::new(300309, "streaming mode is closed"))?;
        }

        let (card, streaming) = changed(entity.card.clone(), request)?;
        let card = self.check_entity(&card)?;
        if let Some(position) = message {
            self.replace_content(position, card.to_string());
        }
        let entity = self.entities.get_mut(&request.target).ok_or_else(missing)?;
        entity.card = card;
        entity.sequence = sequence;
        entity.uuids.extend(uuid.map(String::from));
        match streaming {
            // Replacing a card that streams does not give it ten more minutes.
            Some(true) if request.kind == CallKind::CardUpdate => {
                let running = entity.streaming_since.filter(|since| now < *since + STREAMING_LIFE);
                entity.streaming_since = running.or(Some(now));
            }
            Some(on) => entity.streaming_since = on.then_some(now),
            None => {}
        }
        success(json!({}))
    }
}

/// The card after the write, and whether the write turns streaming on or off.
fn changed(mut card: Value, request: &Request) -> Result<(String, Option<bool>), Refusal> {
    let mut streaming = None;
    match request.kind {
        CallKind::CardUpdate => {
            let card = card_json(&request.body["card"])?;
            let on = streams(&serde_json::from_str(card).unwrap_or_default());
            return Ok((card.into(), Some(on)));
        }
        CallKind::CardSettings => {
            let settings = nested(request, "settings")?;
            streaming = settings["config"]["streaming_mode"].as_bool();
            merge(&mut card["config"], &settings["config"])?;
        }
        CallKind::CardText => {
            let text = request.string("content")?;
            if !(1..=100_000).contains(&text.chars().count()) {
                return Err(Refusal::invalid("content"));
            }
            let (siblings, index) = locate(&mut card, &request.part)?;
            if siblings[index]["tag"] != "markdown" {
                return Err(Refusal::violation(300310, "only Markdown can be streamed"));
            }
            siblings[index]["content"] = text.into();
        }
        _ if request.method == Method::POST => insert(&mut card, request)?,
        _ => {
            let (siblings, index) = locate(&mut card, &request.part)?;
            match request.method {
                Method::PUT => siblings[index] = nested(request, "element")?,
                Method::PATCH => merge(&mut siblings[index], &nested(request, "partial_element")?)?,
                _ => drop(siblings.remove(index)),
            }
        }
    }
    Ok((card.to_string(), streaming))
}

fn merge(object: &mut Value, changes: &Value) -> Result<(), Refusal> {
    for (key, value) in changes.as_object().ok_or_else(|| bad_request("expected an object"))? {
        object[key] = value.clone();
    }
    Ok(())
}

fn insert(card: &mut Value, request: &Request) -> Result<(), Refusal> {
    let Value::Array(elements) = nested(request, "elements")? else {
        return Err(bad_request("elements"));
    };
    let target = string(&request.body["target_element_id"]);
    let (siblings, index) = match request.string("type")? {
        "insert_before" => locate(card, target)?,
        "insert_after" => locate(card, target).map(|(siblings, index)| (siblings, index + 1))?,
        "append" => {
            let container = match target {
                "" => &mut card["body"],
                _ => locate(card, target).map(|(siblings, index)| &mut siblings[index])?,
            };
            let siblings = container["elements"].as_array_mut();
            let siblings = siblings.ok_or_else(|| bad_request("the target holds no elements"))?;
            let end = siblings.len();
            (siblings, end)
        }
        _ => return Err(bad_request("type")),
    };
    siblings.splice(index..index, elements);
    Ok(())
}

/// The list that holds the element with this `element_id`, and its index there.
fn locate<'a>(card: &'a mut Value, id: &str) -> Result<(&'a mut Vec<Value>, usize), Refusal> {
    fn within<'a>(parent: &'a mut Value, id: &str) -> Option<(&'a mut Vec<Value>, usize)> {
        let key = if parent["tag"] == "column_set" { "columns" } else { "elements" };
        let siblings = parent.get_mut(key)?.as_array_mut()?;
        match siblings.iter().position(|element| element["element_id"] == id) {
            Some(index) => Some((siblings, index)),
            None => siblings.iter_mut().find_map(|child| within(child, id)),
        }
    }
    within(&mut card["body"], id).ok_or_else(|| Refusal::violation(300313, "no such element_id"))
}
