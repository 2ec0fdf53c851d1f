//! The history in a request of any dialect, reduced to who said what.

use serde_json::Value;

use super::ModelRequest;

/// How the texts begin that agents send in the user's role on their own account.
const NOTICES: &[&str] = &[
    "<system-reminder>",
    "<environment_context>",
    "Attached image",
    "Image sha256:",
    "Image \"",
    "Current runtime context",
    "Time sampled while",
    "The user switched this session",
    "[model changed:",
    "Background subagent ",
    "background job ",
];

/// A notice whose next block is a subagent's words.
const QUOTING_NOTICE: &str = "Its closing message:";

pub(super) enum Entry {
    Prompt(String),
    Image,
    ToolResult(String),
    Reply,
}

pub(super) struct Conversation {
    model: String,
    pub(super) entries: Vec<Entry>,
}

impl Conversation {
    pub(super) fn read(body: &Value) -> Self {
        let mut entries = Vec::new();
        for message in
            body["messages"].as_array().or(body["input"].as_array()).into_iter().flatten()
        {
            let content = &message["content"];
            match message["role"].as_str().or(message["type"].as_str()) {
                Some("assistant" | "function_call") => entries.push(Entry::Reply),
                Some("tool") => entries.push(Entry::ToolResult(text_of(content))),
                Some("function_call_output") => {
                    entries.push(Entry::ToolResult(text_of(&message["output"])))
                }
                Some("user") => read_user(content, &mut entries),
                _ => {}
            }
        }
        Self { model: body["model"].as_str().unwrap_or_default().into(), entries }
    }

    pub(super) fn request(&self) -> ModelRequest {
        let mut request = ModelRequest {
            model: self.model.clone(),
            prompts: Vec::new(),
            images: 0,
            tool_results: Vec::new(),
        };
        let fresh = self.entries.rsplit(|entry| matches!(entry, Entry::Reply)).next();
        for entry in fresh.unwrap_or_default() {
            match entry {
                Entry::Prompt(text) => request.prompts.push(text.clone()),
                Entry::Image => request.images += 1,
                Entry::ToolResult(text) => request.tool_results.push(text.clone()),
                Entry::Reply => {}
            }
        }
        request
    }
}

fn blocks(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

fn block_text(block: &Value) -> Option<&str> {
    block.as_str().or(block["text"].as_str())
}

fn text_of(content: &Value) -> String {
    blocks(content).iter().filter_map(block_text).collect()
}

fn read_user(content: &Value, entries: &mut Vec<Entry>) {
    let mut blocks = blocks(content).iter();
    while let Some(block) = blocks.next() {
        match (block["type"].as_str(), block_text(block)) {
            (Some("tool_result"), _) => entries.push(Entry::ToolResult(text_of(&block["content"]))),
            (Some("image" | "image_url"), _) => entries.push(Entry::Image),
            (_, Some(QUOTING_NOTICE)) => drop(blocks.next()),
            (_, Some(text)) if !NOTICES.iter().any(|notice| text.starts_with(notice)) => {
                entries.push(Entry::Prompt(text.into()));
            }
            _ => {}
        }
    }
}
