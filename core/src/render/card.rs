//! A card as data. Only [`Block::Markdown`] and [`Block::Live`] are interpreted by Feishu, and
//! both hold the output of the Markdown writer; all other text stays text.

use serde::{Deserialize, Serialize};

use super::Action;
use crate::markdown::Part;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Card {
    pub(super) header: Option<Header>,
    pub(super) blocks: Vec<Block>,
    /// Whether Feishu should type out the text of its [`Block::Live`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) streaming: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) tone: Tone,
    pub(super) title: String,
    pub(super) subtitle: String,
}

/// Named as Feishu names its header colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tone {
    Blue,
    Green,
    Orange,
    Red,
    Grey,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Block {
    Text(String),
    /// Small and grey.
    Note(String),
    Markdown {
        markdown: String,
        plain: String,
    },
    /// Markdown that can be written to without sending the whole card.
    Live(String),
    Rule,
    Buttons(Vec<Button>),
    Form {
        fields: Vec<Block>,
        submit: Button,
    },
    /// One choice; its value is the option's index.
    Select {
        name: String,
        placeholder: String,
        options: Vec<String>,
    },
    Check {
        name: String,
        label: String,
    },
    Input {
        name: String,
        placeholder: String,
    },
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Button {
    pub(super) label: String,
    pub(super) style: Style,
    pub(super) press: Press,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Style {
    Default,
    Primary,
    Danger,
    /// As wide as the card, for the rows of a menu.
    Row,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Press {
    Act(Action),
    Open(String),
}

impl Button {
    pub(crate) fn new(label: impl Into<String>, style: Style, action: Action) -> Self {
        Self { label: label.into(), style, press: Press::Act(action) }
    }

    pub(crate) fn link(label: impl Into<String>, url: &str) -> Self {
        Self { label: label.into(), style: Style::Default, press: Press::Open(url.to_owned()) }
    }
}

impl From<Part> for Block {
    fn from(part: Part) -> Self {
        Self::Markdown { markdown: part.markdown, plain: part.plain }
    }
}

impl Card {
    pub(crate) fn new(tone: Tone, title: impl Into<String>) -> Self {
        Self {
            header: Some(Header { tone, title: title.into(), subtitle: String::new() }),
            ..Self::default()
        }
    }

    pub(crate) fn subtitle(mut self, subtitle: impl Into<String>) -> Self {
        if let Some(header) = &mut self.header {
            header.subtitle = subtitle.into();
        }
        self
    }

    pub(crate) fn title(&self) -> &str {
        self.header.as_ref().map_or("", |header| &header.title)
    }

    /// Adds `block` unless it is empty, so callers need not check.
    pub(crate) fn push(&mut self, block: Block) {
        let empty = match &block {
            Block::Text(text) | Block::Note(text) => text.is_empty(),
            Block::Buttons(buttons) => buttons.is_empty(),
            Block::Rule => self.blocks.is_empty(),
            _ => false,
        };
        if !empty {
            self.blocks.push(block);
        }
    }

    pub(crate) fn with(mut self, block: Block) -> Self {
        self.push(block);
        self
    }

    /// Visits every text, saying whether it is Markdown.
    pub(crate) fn edit_texts(&mut self, edit: &mut dyn FnMut(&mut String, bool)) {
        if let Some(header) = &mut self.header {
            edit(&mut header.title, false);
            edit(&mut header.subtitle, false);
        }
        self.blocks.iter_mut().for_each(|block| block.edit_texts(edit));
    }

    /// The same card with no Markdown, or `None` if it had none.
    pub(crate) fn without_markdown(&self) -> Option<Self> {
        let blocks: Vec<_> = self.blocks.iter().filter_map(Block::without_markdown).collect();
        (blocks != self.blocks).then(|| Self {
            header: self.header.clone(),
            blocks,
            streaming: false,
        })
    }

    /// Only the title, which holds nothing that a person or agent wrote; `None` if that is all it was.
    pub(crate) fn bare(&self) -> Option<Self> {
        let header = self.header.as_ref()?;
        Some(Self::new(header.tone, &header.title)).filter(|bare| bare != self)
    }

    pub(crate) fn has_buttons(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::Buttons(_) | Block::Form { .. }))
    }

    /// Everything readable, for when Feishu takes no card.
    pub(crate) fn plain_text(&self) -> String {
        let mut lines: Vec<&str> = self.header.iter().map(|header| header.title.as_str()).collect();
        self.blocks.iter().for_each(|block| block.read_into(&mut lines));
        lines.join("\n")
    }

    /// The live text, if nothing else differs from `earlier`.
    pub(crate) fn only_live_text_since(&self, earlier: &Self) -> Option<&str> {
        let same = |(new, old): (&Block, &Block)| {
            new == old || matches!((new, old), (Block::Live(_), Block::Live(_)))
        };
        let same_frame = self.header == earlier.header
            && self.blocks.len() == earlier.blocks.len()
            && self.blocks.iter().zip(&earlier.blocks).all(same);
        self.blocks.iter().find_map(|block| match block {
            Block::Live(text) if same_frame && !text.is_empty() => Some(text.as_str()),
            _ => None,
        })
    }

    /// What the chat list and the phone's notification show.
    pub(crate) fn preview(&self) -> String {
        let mut lines: Vec<&str> = self.header.iter().map(|header| header.title.as_str()).collect();
        self.blocks.iter().take(1).for_each(|block| block.read_into(&mut lines));
        let words = lines.into_iter().flat_map(str::split_whitespace);
        words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).take(60).collect()
    }
}

impl Block {
    fn edit_texts(&mut self, edit: &mut dyn FnMut(&mut String, bool)) {
        match self {
            Self::Text(text) | Self::Note(text) | Self::Check { label: text, .. } => {
                edit(text, false)
            }
            Self::Markdown { markdown, plain } => {
                [markdown, plain].into_iter().for_each(|text| edit(text, true))
            }
            Self::Live(text) => edit(text, true),
            Self::Buttons(buttons) => {
                buttons.iter_mut().for_each(|button| edit(&mut button.label, false))
            }
            Self::Form { fields, .. } => fields.iter_mut().for_each(|field| field.edit_texts(edit)),
            Self::Select { options, .. } => {
                options.iter_mut().for_each(|option| edit(option, false))
            }
            Self::Rule | Self::Input { .. } => {}
        }
    }

    fn without_markdown(&self) -> Option<Self> {
        match self {
            Self::Markdown { plain, .. } => Some(Self::Text(plain.clone())),
            Self::Live(_) => None,
            Self::Form { fields, submit } => Some(Self::Form {
                fields: fields.iter().filter_map(Self::without_markdown).collect(),
                submit: submit.clone(),
            }),
            other => Some(other.clone()),
        }
    }

    fn read_into<'a>(&'a self, lines: &mut Vec<&'a str>) {
        match self {
            Self::Text(text) | Self::Note(text) | Self::Markdown { plain: text, .. } => {
                lines.push(text)
            }
            Self::Check { label, .. } => lines.push(label),
            Self::Select { options, .. } => lines.extend(options.iter().map(String::as_str)),
            Self::Form { fields, .. } => fields.iter().for_each(|field| field.read_into(lines)),
            Self::Live(_) | Self::Rule | Self::Buttons(_) | Self::Input { .. } => {}
        }
    }
}
