//! Rich text: lines of elements, as text with Markdown links and code blocks.

use larkrein_core::ports::Piece;
use serde_json::Value;

use super::writer::{Source, Writer};
use super::{items, nonempty, text};

pub(super) fn read(content: &Value, writer: &mut Writer<'_>) {
    // The post is either the content itself or wrapped in a locale such as `zh_cn`.
    let wrapped = content.as_object().into_iter().flat_map(|locales| locales.values());
    let mut candidates = std::iter::once(content).chain(wrapped);
    let Some(post) = candidates.find(|post| !lines(post).is_empty() || post["title"].is_string())
    else {
        return;
    };
    writer.text(text(&post["title"]));
    for line in lines(post) {
        writer.end_line();
        self::line(line, Source::Post, writer);
    }
}

fn lines(post: &Value) -> &[Value] {
    match items(&post["content_v2"]) {
        [] => items(&post["content"]),
        newer => newer,
    }
}

pub(super) fn line(line: &Value, source: Source, writer: &mut Writer<'_>) {
    let elements = line.as_array().map_or(std::slice::from_ref(line), Vec::as_slice);
    for (index, element) in elements.iter().enumerate() {
        let words = text(&element["text"]);
        match text(&element["tag"]) {
            "text" => writer.text(words),
            "md" => writer.markdown(words, source),
            "a" => match text(&element["href"]) {
                href if href.is_empty() || href == words => writer.text(words),
                href if words.is_empty() => writer.text(href),
                href => writer.text(&format!("[{words}]({href})")),
            },
            "at" => writer.mention(text(&element["user_id"]), text(&element["user_name"])),
            "img" => writer.picture(text(&element["image_key"]), source),
            "media" | "file" => writer.file(element),
            "emotion" => writer.text(&format!(":{}:", text(&element["emoji_type"]))),
            "hr" => writer.text("---"),
            "code_block" => {
                writer.start_line();
                writer.text(&fenced(text(&element["language"]), words));
                if index + 1 < elements.len() {
                    writer.end_line();
                }
            }
            tag => {
                if !readable_text(element, writer) && !tag.is_empty() {
                    writer.piece(Piece::Unreadable(tag.to_owned()));
                }
            }
        }
    }
}

/// Writes whatever words an unknown element has, and says whether it had any.
fn readable_text(value: &Value, writer: &mut Writer<'_>) -> bool {
    if let Some(words) = nonempty(value) {
        writer.text(words);
        return true;
    }
    let members = ["title", "text", "content", "elements"].into_iter().filter_map(|n| value.get(n));
    members.chain(items(value)).fold(false, |found, inner| readable_text(inner, writer) | found)
}

fn fenced(language: &str, code: &str) -> String {
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let language = language.replace(|c: char| c == '`' || c.is_whitespace(), "").to_lowercase();
    let language = if language == "plain_text" { "" } else { &language };
    format!("{fence}{language}\n{}\n{fence}", code.strip_suffix('\n').unwrap_or(code))
}
