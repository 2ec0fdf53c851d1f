//! The readable text of a card, from top to bottom.

use serde_json::Value;

use super::writer::{Source, Writer};
use super::{items, post, text};

/// The members that hold something visible, in the order in which they are drawn. Buttons' values
/// are not among them, so they never reach an agent.
const VISIBLE: [&str; 11] = [
    "header", "title", "subtitle", "body", "label", "text", "fields", "elements", "columns",
    "options", "actions",
];

pub(super) fn read(node: &Value, writer: &mut Writer<'_>) {
    writer.start_line();
    match (node, text(&node["tag"])) {
        (Value::String(words), _) => writer.text(words),
        (Value::Array(nodes), _) => {
            for node in nodes {
                // An event describes a card as lines of rich text.
                if node.is_array() {
                    writer.start_line();
                    post::line(node, Source::Card, writer);
                } else {
                    read(node, writer);
                }
            }
        }
        (_, "markdown" | "lark_md") => writer.markdown(text(&node["content"]), Source::Card),
        (_, "plain_text") => writer.text(text(&node["content"])),
        (_, "img") => writer.picture("", Source::Card),
        (_, "table") => table(node, writer),
        _ => VISIBLE.iter().filter_map(|name| node.get(name)).for_each(|n| read(n, writer)),
    }
}

fn table(table: &Value, writer: &mut Writer<'_>) {
    // Feishu shows no more, and the work is columns times rows.
    let columns = || items(&table["columns"]).iter().take(50);
    row(columns().map(|column| column.get("display_name").unwrap_or(&column["name"])), writer);
    for cells in items(&table["rows"]) {
        row(columns().map(|column| &cells[text(&column["name"])]), writer);
    }
}

fn row<'a>(cells: impl Iterator<Item = &'a Value>, writer: &mut Writer<'_>) {
    writer.start_line();
    for cell in cells {
        writer.text("| ");
        match cell {
            Value::Number(number) => writer.text(&number.to_string()),
            cell => writer.markdown(text(cell), Source::Card),
        }
        writer.text(" ");
    }
    writer.text("|");
}
