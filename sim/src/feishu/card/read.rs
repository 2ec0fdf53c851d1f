//! What a person sees of a card: its words, buttons and form fields.

use serde_json::Value;

use super::markdown::{Token, markdown_text, tokens};

/// A button on a card.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Button {
    /// The words on it.
    pub label: String,
    /// What its callback carries.
    pub value: Option<Value>,
    /// The address it opens.
    pub url: Option<String>,
    /// The question that the person must confirm first.
    pub confirm: Option<String>,
    /// Whether it is greyed out.
    pub disabled: bool,
    /// Its `name`, which it needs in a form.
    pub name: Option<String>,
    /// The name of the form that it submits.
    pub submits: Option<String>,
}

/// A field of a form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The name of its form.
    pub form: String,
    /// Its own name.
    pub name: String,
    /// `input`, `select_static`, `multi_select_static` or `checker`.
    pub tag: String,
    /// Its label, text or placeholder.
    pub label: String,
    /// Each option's label and value.
    pub options: Vec<(String, String)>,
    /// Whether the form can be submitted only once it is filled.
    pub required: bool,
    /// What it holds before it is touched.
    pub initial: Value,
}

/// A JSON string's text, or nothing.
pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array's items, or none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Every component of the body in reading order, with the name of the form it is in.
pub(crate) fn components(card: &Value) -> Vec<(&Value, Option<&str>)> {
    let mut out = Vec::new();
    let mut ahead: Vec<_> = items(&card["body"]["elements"]).iter().map(|e| (e, None)).collect();
    ahead.reverse();
    while let Some((component, form)) = ahead.pop() {
        out.push((component, form));
        let (children, form) = match string(&component["tag"]) {
            "form" => (&component["elements"], component["name"].as_str()),
            "column_set" => (&component["columns"], form),
            _ => (&component["elements"], form),
        };
        ahead.extend(items(children).iter().rev().map(|child| (child, form)));
    }
    out
}

/// The card's runs of text in reading order, each with whether it is Markdown.
fn runs(card: &Value) -> Vec<(String, bool)> {
    let run = |text: &Value| (string(&text["content"]).to_owned(), text["tag"] != "plain_text");
    let header = &card["header"];
    let mut out = vec![run(&header["title"]), run(&header["subtitle"])];
    out.extend(items(&header["text_tag_list"]).iter().take(3).map(|tag| run(&tag["text"])));
    for (component, _) in components(card) {
        match string(&component["tag"]) {
            "markdown" => out.push(run(component)),
            "table" => {
                let columns = items(&component["columns"]);
                out.extend(columns.iter().map(|c| (string(&c["display_name"]).into(), false)));
                for row in items(&component["rows"]) {
                    out.extend(columns.iter().map(|column| match &row[string(&column["name"])] {
                        Value::String(cell) => (cell.clone(), column["data_type"] != "text"),
                        Value::Null => (String::new(), false),
                        cell => (cell.to_string(), false),
                    }));
                }
            }
            _ => {
                let own = ["label", "text", "placeholder"].map(|key| &component[key]);
                out.extend(own.into_iter().chain([&component["header"]["title"]]).map(run));
                out.extend(items(&component["options"]).iter().map(|option| run(&option["text"])));
            }
        }
    }
    out.retain(|(text, _)| !text.is_empty());
    out
}

/// The source of each run of Markdown on the card.
pub(super) fn markdown_runs(card: &Value) -> impl Iterator<Item = String> {
    runs(card).into_iter().filter_map(|(text, markdown)| markdown.then_some(text))
}

/// Everything a person can read on a card, with panels opened: the header, then each component on
/// a line of its own, button labels included. Markdown is read by [`markdown_text`].
pub fn card_text(card: &str) -> String {
    let card = serde_json::from_str(card).unwrap_or_default();
    let read = |(text, markdown): (String, _)| if markdown { markdown_text(&text) } else { text };
    runs(&card).into_iter().map(read).collect::<Vec<_>>().join("\n")
}

/// The names of the tags in a card's Markdown that Feishu would act on (`at`, `font`, `a`…),
/// leaving out line breaks and rules. Text that was escaped properly yields none.
pub fn live_tags(card: &str) -> Vec<&'static str> {
    let card = serde_json::from_str(card).unwrap_or_default();
    markdown_runs(&card)
        .flat_map(|source| tokens(&source))
        .filter_map(|token| match token {
            Token::Live { name, closing: false, .. } if !matches!(name, "br" | "hr") => Some(name),
            _ => None,
        })
        .collect()
}

pub(crate) fn buttons(card: &Value) -> Vec<Button> {
    let owned = |value: &Value| value.as_str().map(String::from);
    let button = |(button, form): (&Value, Option<&str>)| {
        let behavior = |kind| items(&button["behaviors"]).iter().find(|b| b["type"] == kind);
        Button {
            label: string(&button["text"]["content"]).into(),
            value: behavior("callback").map(|behavior| behavior["value"].clone()),
            url: behavior("open_url").and_then(|behavior| owned(&behavior["default_url"])),
            confirm: owned(&button["confirm"]["text"]["content"]),
            disabled: button["disabled"] == true,
            name: owned(&button["name"]),
            submits: form.filter(|_| button["form_action_type"] == "submit").map(String::from),
        }
    };
    components(card).into_iter().filter(|(c, _)| c["tag"] == "button").map(button).collect()
}

pub(crate) fn fields(card: &Value) -> Vec<Field> {
    let field = |(field, form): (&Value, Option<&str>)| {
        let tag = string(&field["tag"]);
        let (initial, blank) = match tag {
            "input" => ("default_value", Value::from("")),
            "select_static" => ("initial_option", Value::Null),
            "multi_select_static" => ("selected_values", Value::Array(Vec::new())),
            "checker" => ("checked", Value::from(false)),
            _ => return None,
        };
        let label = ["label", "text", "placeholder"].iter().find_map(|key| field.get(key));
        let option = |o: &Value| (string(&o["text"]["content"]).into(), string(&o["value"]).into());
        Some(Field {
            form: form?.into(),
            name: string(&field["name"]).into(),
            tag: tag.into(),
            label: label.map_or("", |label| string(&label["content"])).into(),
            options: items(&field["options"]).iter().map(option).collect(),
            required: field["required"].as_bool().unwrap_or(tag == "multi_select_static"),
            initial: field.get(initial).cloned().unwrap_or(blank),
        })
    };
    components(card).into_iter().filter_map(field).collect()
}
