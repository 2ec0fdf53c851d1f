//! Decides whether Feishu would accept a card.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

use super::markdown::{Token, tokens};
use super::read::{components, items, markdown_runs, string};
use super::schema::{self, Properties, Shape};

/// The smaller reading of "30 KB".
pub(crate) const SIZE_LIMIT_BYTES: usize = 30_000;
const ELEMENT_LIMIT: usize = 200;
const DEPTH_LIMIT: usize = 5;
/// Five are documented, but cards with four have been refused.
const TABLE_LIMIT: usize = 3;

const CATCH_ALL: i64 = 11310;
const BAD_JSON: i64 = 200621;
const BAD_IMAGE: i64 = 200570;

/// Why Feishu would refuse a card.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CardError {
    /// 230025 for a card that is too large; otherwise the sub-code that Feishu gives under 230099.
    pub code: i64,
    /// The broken rule, and where.
    pub reason: String,
}

impl fmt::Display for CardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ErrCode: {}; ErrMsg: {};", self.code, self.reason)
    }
}

impl std::error::Error for CardError {}

/// The images and people that a card may name.
pub(crate) trait Directory {
    fn has_image(&self, key: &str) -> bool;
    fn has_person(&self, id: &str) -> bool;
}

struct AnyWellFormed;

impl Directory for AnyWellFormed {
    fn has_image(&self, key: &str) -> bool {
        key.starts_with("img_") && !key.contains(['.', '/'])
    }

    fn has_person(&self, id: &str) -> bool {
        id.starts_with("ou_")
    }
}

/// Checks card JSON as the stand-in does when it is sent: properties, nesting, forms, image keys,
/// mentions, and the limits of 200 elements, three tables and 30,000 bytes once escaped into a
/// request. Any well-formed image key or open id is taken to exist; `<at id=all>` is refused.
///
/// # Errors
/// The first broken rule.
pub fn check_card(card: &str) -> Result<(), CardError> {
    check_in(card, &AnyWellFormed).map(drop)
}

pub(crate) fn check_in(card: &str, directory: &dyn Directory) -> Result<Value, CardError> {
    let bytes = Value::from(card).to_string().len();
    require(bytes <= SIZE_LIMIT_BYTES, 230025, || format!("the card takes {bytes} bytes"))?;
    let card: Value = serde_json::from_str(card).map_err(|error| CardError {
        code: BAD_JSON,
        reason: format!("parse card json: {error}"),
    })?;
    let mut checker = Checker { directory, within: Vec::new(), seen: HashSet::new(), elements: 0 };
    checker.object(&card, &[schema::CARD], "")?;
    checker.object(&card["body"], &schema::BODY, "body")?;
    require(checker.elements <= ELEMENT_LIMIT, CATCH_ALL, || "element exceeds the limit".into())?;
    let shared = card["config"]["update_multi"] != false;
    require(shared, BAD_JSON, || "update_multi cannot be false".into())?;
    check_content(&card, directory)?;
    Ok(card)
}

fn require(holds: bool, code: i64, reason: impl FnOnce() -> String) -> Result<(), CardError> {
    if holds { Ok(()) } else { Err(CardError { code, reason: reason() }) }
}

fn check_content(card: &Value, directory: &dyn Directory) -> Result<(), CardError> {
    let mut tables = components(card).iter().filter(|(c, _)| c["tag"] == "table").count();
    for token in markdown_runs(card).flat_map(|source| tokens(&source)) {
        match token {
            Token::Open { name: "table", .. } => tables += 1,
            Token::Open { name: "img", detail } => check_image(&detail, directory)?,
            Token::Live { name: "at" | "person", detail, closing: false } => {
                require(directory.has_person(&detail), 100290, || {
                    format!("there is an invalid user resource (at/person): {detail}")
                })?;
            }
            _ => {}
        }
    }
    require(tables <= TABLE_LIMIT, CATCH_ALL, || "card table number over limit".into())
}

fn check_image(key: &str, directory: &dyn Directory) -> Result<(), CardError> {
    require(directory.has_image(key), BAD_IMAGE, || format!("invalid image key: {key}"))
}

struct Checker<'a> {
    directory: &'a dyn Directory,
    /// The tags of the components around the one being checked.
    within: Vec<&'a str>,
    /// Each `element_id` and `name` so far.
    seen: HashSet<(&'static str, &'a str)>,
    elements: usize,
}

impl<'a> Checker<'a> {
    fn object(&mut self, value: &'a Value, sets: &[Properties], at: &str) -> Result<(), CardError> {
        require(value.is_object(), BAD_JSON, || format!("expected an object, path: {at}"))?;
        self.elements += usize::from(value.get("tag").is_some());
        let allowed = || sets.iter().copied().flatten();
        for (key, member) in value.as_object().into_iter().flatten() {
            let Some((_, shape)) = allowed().find(|(name, _)| name.trim_end_matches('!') == key)
            else {
                let reason = format!("unknown property, property: {key}, path: {at}");
                return Err(CardError { code: BAD_JSON, reason });
            };
            self.shape(member, *shape, &format!("{at}/{key}"))?;
        }
        allowed().filter_map(|(name, _)| name.strip_suffix('!')).try_for_each(|name| {
            require(value.get(name).is_some(), BAD_JSON, || {
                format!("{name} is missing, path: {at}")
            })
        })
    }

    fn shape(&mut self, value: &'a Value, shape: Shape, at: &str) -> Result<(), CardError> {
        let text = string(value);
        let one_of = |words: &str, word| words.split(' ').any(|allowed| allowed == word);
        let pixels = |text: &str| text.strip_suffix("px").is_some_and(|n| n.parse::<i16>().is_ok());
        let fits = match shape {
            Shape::Any => !value.is_null(),
            Shape::Bool => value.is_boolean(),
            Shape::Str => value.is_string(),
            Shape::Short(limit) => value.is_string() && text.chars().count() <= limit,
            Shape::Int(low, high) => value.as_i64().is_some_and(|n| (low..=high).contains(&n)),
            Shape::Word(words) => one_of(words, text),
            Shape::Colour => one_of(schema::COLOURS, text.split('-').next().unwrap_or_default()),
            Shape::Pixels => text.split(' ').all(|part| part == "0" || pixels(part)),
            Shape::Width(words) => one_of(words, text) || pixels(text),
            Shape::Object(properties) => return self.object(value, &[properties], at),
            Shape::Component => return self.component(value, at),
            Shape::List(shape) => {
                for (index, item) in items(value).iter().enumerate() {
                    self.shape(item, *shape, &format!("{at}/{index}"))?;
                }
                value.is_array()
            }
            Shape::Behavior if value["type"] == "open_url" => {
                self.object(value, &[schema::OPEN_URL], at)?;
                ["http://", "https://"].iter().any(|s| string(&value["default_url"]).starts_with(s))
            }
            Shape::Behavior => {
                self.object(value, &[schema::CALLBACK], at)?;
                value["value"].is_object()
            }
        };
        require(fits, BAD_JSON, || format!("invalid value, path: {at}"))
    }

    fn component(&mut self, value: &'a Value, at: &str) -> Result<(), CardError> {
        let tag = string(&value["tag"]);
        let Some([own, shared]) = schema::component(tag) else {
            let code = if matches!(tag, "action" | "note") { 200861 } else { BAD_JSON };
            return Err(CardError { code, reason: format!("unsupported tag {tag:?}, path: {at}") });
        };
        self.within.push(tag);
        self.object(value, &[schema::COMMON, own, shared], at)?;
        let containers = ["form", "collapsible_panel", "column_set"];
        let depth = self.within.iter().filter(|tag| containers.contains(tag)).count();
        self.within.pop();

        let rule = |holds, code, rule: &str| require(holds, code, || format!("{rule}, path: {at}"));
        rule(depth <= DEPTH_LIMIT, CATCH_ALL, "containers nest too deeply")?;
        let in_set = self.within.last() == Some(&"column_set");
        rule((tag == "column") == in_set, BAD_JSON, "a column_set holds columns, and only it")?;
        let on_top = self.within.is_empty() || !matches!(tag, "form" | "table");
        rule(on_top, CATCH_ALL, "a form or table goes directly in the body")?;
        if let Some(id) = value["element_id"].as_str() {
            let well_formed = id.len() <= 20
                && id.starts_with(|c: char| c.is_ascii_alphabetic())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let fresh = self.seen.insert(("element_id", id));
            rule(well_formed && fresh, 300301, "bad or duplicate element_id")?;
        }
        if let Some(name) = value["name"].as_str() {
            let fresh = !name.is_empty() && self.seen.insert(("name", name));
            rule(fresh, CATCH_ALL, "empty or duplicate name")?;
        }
        match tag {
            "img" => check_image(string(&value["img_key"]), self.directory),
            "form" => rule(has_submit(value), CATCH_ALL, "a form needs a submit button"),
            "table" => items(&value["rows"]).iter().try_for_each(|row| {
                rule(row.is_object(), 200914, "a row is an object")?;
                let known =
                    |key: &String| items(&value["columns"]).iter().any(|c| c["name"] == *key);
                let mut keys = row.as_object().into_iter().flat_map(|row| row.keys());
                rule(keys.all(known), 200915, "a row's key has no column")
            }),
            "button" | "select_static" | "multi_select_static" | "input" | "checker" => {
                let broken = broken_control_rule(value, self.within.contains(&"form"));
                broken.map_or(Ok(()), |broken| rule(false, CATCH_ALL, broken))
            }
            _ => Ok(()),
        }
    }
}

fn has_submit(component: &Value) -> bool {
    let mut children = items(&component["elements"]).iter().chain(items(&component["columns"]));
    component["form_action_type"] == "submit" || children.any(has_submit)
}

fn broken_control_rule(control: &Value, in_form: bool) -> Option<&'static str> {
    let tag = string(&control["tag"]);
    let has = |key| control.get(key).is_some();
    let options = items(&control["options"]);
    let values: HashSet<_> = options.iter().map(|option| string(&option["value"])).collect();
    let mut chosen = items(&control["selected_values"]).iter().chain(control.get("initial_option"));
    let needs_behavior = tag == "button" || (tag == "select_static" && !in_form);
    [
        (in_form && !has("name"), "a form's component needs a name"),
        (
            tag == "button" && in_form != has("form_action_type"),
            "a button has a form_action_type in a form, and only there",
        ),
        (tag == "multi_select_static" && !in_form, "a multi-select goes in a form"),
        (needs_behavior && items(&control["behaviors"]).is_empty(), "behaviors are missing"),
        (values.len() < options.len() || values.contains(""), "empty or duplicate option value"),
        (chosen.any(|value| !values.contains(string(value))), "a chosen value is no option"),
    ]
    .into_iter()
    .find_map(|(broken, rule)| broken.then_some(rule))
}
