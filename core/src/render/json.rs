//! Feishu's card JSON 2.0. An unknown or null property would have the whole card refused.

use serde_json::{Value, json};

use super::card::Press;
use super::{Block, Button, Card, Style};
use crate::machine::DeliveryId;
use crate::{Body, InstallKey};

/// The `element_id` of [`Block::Live`].
pub(crate) const LIVE_ELEMENT: &str = "live";
/// Feishu's limit on a button's label.
const LABEL_CHARS: usize = 100;

impl Card {
    /// `mark` goes on the first element, so that the card can be found in the chat again.
    pub(crate) fn to_json(&self, key: &InstallKey, id: DeliveryId, mark: Option<&str>) -> Body {
        let writer = Writer { key, id };
        let mut elements: Vec<Value> =
            self.blocks.iter().map(|block| writer.block(block)).collect();
        if elements.first().is_none_or(|first| first.get("element_id").is_some()) {
            elements.insert(0, json!({"tag": "div", "text": plain(" ")}));
        }
        if let Some(mark) = mark {
            elements[0]["element_id"] = mark.into();
        }
        let mut card = json!({
            "schema": "2.0",
            "config": {
                "update_multi": true,
                "enable_forward": !self.has_buttons(),
                "summary": {"content": self.preview()},
            },
        });
        card["body"]["elements"] = elements.into();
        if self.streaming {
            card["config"]["streaming_mode"] = true.into();
        }
        if let Some(header) = &self.header {
            card["header"] = json!({"title": plain(&header.title), "template": header.tone});
            if !header.subtitle.is_empty() {
                card["header"]["subtitle"] = plain(&header.subtitle);
            }
        }
        card.to_string().into()
    }
}

fn plain(text: &str) -> Value {
    json!({"tag": "plain_text", "content": text})
}

struct Writer<'a> {
    key: &'a InstallKey,
    id: DeliveryId,
}

impl Writer<'_> {
    fn block(&self, block: &Block) -> Value {
        match block {
            Block::Text(text) => json!({"tag": "div", "text": plain(text)}),
            Block::Note(text) => json!({
                "tag": "div",
                "text": {"tag": "plain_text", "content": text, "text_size": "notation", "text_color": "grey"},
            }),
            Block::Markdown { markdown, .. } => json!({"tag": "markdown", "content": markdown}),
            Block::Live(markdown) => {
                json!({"tag": "markdown", "element_id": LIVE_ELEMENT, "content": markdown})
            }
            Block::Rule => json!({"tag": "hr"}),
            Block::Buttons(buttons) => match buttons.as_slice() {
                [only] => self.button(only),
                several => {
                    let column = |button| json!({"tag": "column", "width": "auto", "elements": [self.button(button)]});
                    let columns: Vec<_> = several.iter().map(column).collect();
                    json!({"tag": "column_set", "flex_mode": "flow", "horizontal_spacing": "8px", "columns": columns})
                }
            },
            Block::Form { fields, submit } => {
                let mut button = self.button(submit);
                // A submit can arrive without its value, so the name carries the action too.
                button["name"] = button["behaviors"][0]["value"]["a"].clone();
                button["form_action_type"] = "submit".into();
                let elements: Vec<_> =
                    fields.iter().map(|field| self.block(field)).chain([button]).collect();
                json!({"tag": "form", "name": "form", "elements": elements})
            }
            Block::Select { name, placeholder, options } => {
                let option = |(index, label): (usize, &String)| json!({"text": plain(label), "value": index.to_string()});
                let options: Vec<_> = options.iter().enumerate().map(option).collect();
                json!({
                    "tag": "select_static", "name": name, "width": "fill",
                    "placeholder": plain(placeholder), "options": options,
                })
            }
            Block::Check { name, label } => {
                json!({"tag": "checker", "name": name, "text": plain(label)})
            }
            Block::Input { name, placeholder } => {
                json!({"tag": "input", "name": name, "width": "fill", "placeholder": plain(placeholder)})
            }
        }
    }

    fn button(&self, button: &Button) -> Value {
        let behaviour = match &button.press {
            Press::Act(action) => {
                json!({"type": "callback", "value": {"a": action.sign(self.key, self.id)}})
            }
            Press::Open(url) => json!({"type": "open_url", "default_url": url}),
        };
        let (kind, width) = match button.style {
            Style::Default => ("default", "default"),
            Style::Primary => ("primary_filled", "default"),
            Style::Danger => ("danger", "default"),
            Style::Row => ("default", "fill"),
        };
        let label: String = button.label.chars().take(LABEL_CHARS).collect();
        json!({"tag": "button", "type": kind, "width": width, "text": plain(&label), "behaviors": [behaviour]})
    }
}
