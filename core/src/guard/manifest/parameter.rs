//! Declared parameters, and the check that turns a caller's arguments into their canonical form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value, json};

use super::values::{Name, Pattern};
use crate::guard::answer::quoted;

const DEPTH_LIMIT: usize = 32;
/// Up to here a float is an exact whole number.
const EXACT_FLOAT: f64 = 9e15;

/// Boxed, because a map's node has room for eleven even if it holds one.
pub(crate) type Parameters = BTreeMap<Name, Box<Parameter>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
    Any,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Parameter {
    #[serde(rename = "type", deserialize_with = "crate::any_case")]
    pub(crate) kind: Kind,
    description: Option<String>,
    required: Option<bool>,
    pub(crate) default: Option<Value>,
    #[serde(rename = "enum")]
    choices: Option<Vec<Value>>,
    pattern: Option<Pattern>,
    min_length: Option<usize>,
    max_length: Option<usize>,
    minimum: Option<Number>,
    maximum: Option<Number>,
    max_items: Option<usize>,
    items: Option<Box<Parameter>>,
    properties: Option<Parameters>,
    /// Stands for the name and the rules of a tool's own parameter.
    #[serde(skip)]
    pub(crate) mark: String,
}

/// The arguments with defaults filled in and keys sorted, or what is wrong with them. A message
/// names parameters and never quotes a value.
pub(crate) fn check_arguments(parameters: &Parameters, arguments: &Value) -> Result<Value, String> {
    let given = arguments.as_object().ok_or("The arguments must be one JSON object.")?;
    check_known(parameters, given, &|_| false)
}

/// The same, but the values of those that are `hidden` are taken as they are.
pub(crate) fn check_known(
    parameters: &Parameters,
    given: &Map<String, Value>,
    hidden: &dyn Fn(&str) -> bool,
) -> Result<Value, String> {
    let mut checked = check_fields(parameters, given, "", hidden)?;
    if is_deeper(&checked, DEPTH_LIMIT) {
        return Err(format!("The arguments are nested more than {DEPTH_LIMIT} deep."));
    }
    checked.sort_all_objects();
    Ok(checked)
}

fn is_deeper(value: &Value, limit: usize) -> bool {
    match value {
        Value::Array(items) => limit == 0 || items.iter().any(|it| is_deeper(it, limit - 1)),
        Value::Object(fields) => limit == 0 || fields.values().any(|it| is_deeper(it, limit - 1)),
        _ => false,
    }
}

fn check_fields(
    parameters: &Parameters,
    given: &Map<String, Value>,
    path: &str,
    hidden: &dyn Fn(&str) -> bool,
) -> Result<Value, String> {
    if let Some(name) = given.keys().find(|name| !parameters.contains_key(name.as_str())) {
        let known: Vec<&str> = parameters.keys().map(|name| &**name).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        let name = quoted(&format!("{path}{name}"));
        return Err(format!("{name} is not a parameter. The parameters are: {known}."));
    }
    let mut checked = Map::new();
    for (name, parameter) in parameters {
        let path = format!("{path}{name}");
        // Models write null for what they mean to leave out.
        match given.get(&**name).filter(|value| !value.is_null()).or(parameter.default.as_ref()) {
            Some(value) if hidden(name) => drop(checked.insert(name.to_string(), value.clone())),
            Some(value) => drop(checked.insert(name.to_string(), parameter.check(value, &path)?)),
            None if parameter.is_required() => return Err(format!("`{path}` is required.")),
            None => {}
        }
    }
    Ok(checked.into())
}

/// The JSON Schema of an object with these fields and no others.
pub(crate) fn object_schema(parameters: &Parameters) -> Value {
    let properties: Map<_, _> =
        parameters.iter().map(|(name, it)| (name.to_string(), it.schema())).collect();
    let mut schema =
        json!({"type": "object", "properties": properties, "additionalProperties": false});
    let required = parameters.iter().filter(|(_, it)| it.is_required()).map(|(name, _)| &**name);
    let required: Vec<&str> = required.collect();
    // OpenAPI 3.0 forbids an empty list.
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

impl Parameter {
    pub(super) fn is_required(&self) -> bool {
        self.required.unwrap_or(self.default.is_none())
    }

    pub(super) fn is_always_there(&self) -> bool {
        self.is_required() || self.default.is_some()
    }

    /// Whether the manifest says what its text, or that of its items, looks like.
    pub(crate) fn has_stated_form(&self) -> bool {
        self.pattern.is_some()
            || self.choices.is_some()
            || self.items.as_deref().is_some_and(Self::has_stated_form)
    }

    fn check(&self, value: &Value, path: &str) -> Result<Value, String> {
        let wrong = || format!("`{path}` must be {}.", self.rules());
        let checked = match (self.kind, value) {
            // Dify shows the model an object or a list as a string.
            (Kind::Array | Kind::Object, Value::String(text)) => {
                let inner = serde_json::from_str(text).ok().filter(|it: &Value| !it.is_string());
                return self.check(&inner.ok_or_else(wrong)?, path);
            }
            (Kind::Any, _) | (Kind::Boolean, Value::Bool(_)) => value.clone(),
            (Kind::String, Value::String(text)) if self.admits_text(text) => value.clone(),
            (Kind::Integer | Kind::Number, Value::Number(number)) => {
                self.number(number).ok_or_else(wrong)?.into()
            }
            (Kind::Array, Value::Array(items))
                if self.max_items.is_none_or(|most| items.len() <= most) =>
            {
                let check = |(index, item): (usize, &Value)| match &self.items {
                    Some(each) => each.check(item, &format!("{path}[{index}]")),
                    None => Ok(item.clone()),
                };
                items.iter().enumerate().map(check).collect::<Result<_, _>>()?
            }
            (Kind::Object, Value::Object(fields)) => match &self.properties {
                Some(properties) => {
                    check_fields(properties, fields, &format!("{path}."), &|_| false)?
                }
                None => value.clone(),
            },
            _ => return Err(wrong()),
        };
        let is_same = |choice: &Value| {
            *choice == checked || (choice.is_f64() && choice.as_f64() == checked.as_f64())
        };
        let is_offered = self.choices.as_ref().is_none_or(|all| all.iter().any(is_same));
        if is_offered { Ok(checked) } else { Err(wrong()) }
    }

    fn admits_text(&self, text: &str) -> bool {
        let lengths = self.min_length.unwrap_or(0)..=self.max_length.unwrap_or(usize::MAX);
        lengths.contains(&text.chars().count())
            && self.pattern.as_ref().is_none_or(|pattern| pattern.whole().is_match(text))
    }

    /// `5.0` becomes `5`, so that both are one call and both are an integer.
    fn number(&self, number: &Number) -> Option<Number> {
        let float = number.as_f64()?;
        let is_whole = float.fract() == 0.0 && float.abs() < EXACT_FLOAT;
        let number = if is_whole { Number::from(float as i64) } else { number.clone() };
        let bound = |bound: &Option<Number>| bound.as_ref().and_then(Number::as_f64);
        let fits = (self.kind == Kind::Number || !number.is_f64())
            && bound(&self.minimum).is_none_or(|least| float >= least)
            && bound(&self.maximum).is_none_or(|most| float <= most);
        fits.then_some(number)
    }

    /// What it must be, in words.
    fn rules(&self) -> String {
        let kind = match self.kind {
            Kind::String => "a string",
            Kind::Integer => "an integer",
            Kind::Number => "a number",
            Kind::Boolean => "true or false",
            Kind::Array => "a JSON array",
            Kind::Object => "a JSON object",
            Kind::Any => "any JSON value",
        };
        let rules = [
            Some(kind.to_owned()),
            self.choices.as_ref().map(|choices| format!("one of {}", json!(choices))),
            self.pattern.as_ref().map(|pattern| format!("matching {}", pattern.source)),
            self.min_length.map(|least| format!("at least {least} characters")),
            self.max_length.map(|most| format!("at most {most} characters")),
            self.minimum.as_ref().map(|least| format!("at least {least}")),
            self.maximum.as_ref().map(|most| format!("at most {most}")),
            self.max_items.map(|most| format!("at most {most} items")),
        ];
        rules.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// The description repeats the rules, because Dify drops every other keyword.
    fn schema(&self) -> Value {
        let description = match &self.description {
            Some(text) => format!("{} ({})", text.trim(), self.rules()),
            None => self.rules(),
        };
        let items = self.items.as_ref().map_or_else(|| json!({}), |items| items.schema());
        let keywords = [
            ("type", json!((self.kind != Kind::Any).then_some(self.kind))),
            ("description", json!(description)),
            ("default", json!(self.default)),
            ("enum", json!(self.choices)),
            ("pattern", json!(self.pattern.as_ref().map(Pattern::anchored))),
            ("minLength", json!(self.min_length)),
            ("maxLength", json!(self.max_length)),
            ("minimum", json!(self.minimum)),
            ("maximum", json!(self.maximum)),
            ("maxItems", json!(self.max_items)),
            ("items", json!((self.kind == Kind::Array).then_some(items))),
        ];
        let mut schema = self.properties.as_ref().map_or_else(|| json!({}), object_schema);
        for (keyword, value) in keywords.into_iter().filter(|(_, value)| !value.is_null()) {
            schema[keyword] = value;
        }
        schema
    }

    /// A rule that could never apply would only look like protection.
    pub(super) fn check_declaration(&self) -> Result<(), String> {
        let (text, numbers) = (&[Kind::String][..], &[Kind::Integer, Kind::Number][..]);
        for (key, is_set, kinds) in [
            ("pattern", self.pattern.is_some(), text),
            ("min_length", self.min_length.is_some(), text),
            ("max_length", self.max_length.is_some(), text),
            ("minimum", self.minimum.is_some(), numbers),
            ("maximum", self.maximum.is_some(), numbers),
            ("max_items", self.max_items.is_some(), &[Kind::Array]),
            ("items", self.items.is_some(), &[Kind::Array]),
            ("properties", self.properties.is_some(), &[Kind::Object]),
        ] {
            if is_set && !kinds.contains(&self.kind) {
                return Err(format!("has `{key}`, which its type does not take"));
            }
        }
        for value in self.default.iter().chain(self.choices.iter().flatten()) {
            let misfit = |cause| format!("has {value} as a default or choice, but {cause}");
            self.check(value, "it").map_err(misfit)?;
        }
        let fields = self.properties.iter().flat_map(BTreeMap::values);
        fields.chain(&self.items).try_for_each(|it| it.check_declaration())
    }
}
