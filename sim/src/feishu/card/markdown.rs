//! Feishu's Markdown dialect, read into a flat list that the checker, the tests' view of the text
//! and the chat page all work from. Where clients differ, the reading that loses more is taken.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;

/// Tags that Feishu acts on. Any other tag vanishes.
const LIVE_TAGS: &str = "at person font a link text_tag number_tag local_datetime audio raw br hr";

/// The commoner entities that are decoded even without a semicolon.
const BARE_ENTITIES: [(&str, &str); 12] = [
    ("amp", "&"),
    ("lt", "<"),
    ("gt", ">"),
    ("quot", "\""),
    ("copy", "©"),
    ("reg", "®"),
    ("nbsp", "\u{a0}"),
    ("para", "¶"),
    ("sect", "§"),
    ("times", "×"),
    ("not", "¬"),
    ("curren", "¤"),
];

/// One step through a document. Being flat, deep nesting costs no stack.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub(crate) enum Token {
    /// Starts an element, by its HTML name. `detail` is a link's address, an image's key, a code
    /// block's language or a list's first number.
    Open {
        name: &'static str,
        detail: String,
    },
    Close {
        name: &'static str,
    },
    Text {
        text: String,
    },
    /// A live tag. `detail` is the value of its first attribute.
    Live {
        name: &'static str,
        detail: String,
        closing: bool,
    },
}

pub(crate) fn tokens(source: &str) -> Vec<Token> {
    let mut out = Vec::new();
    let mut open = Vec::new();
    let mut in_code = false;
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let text = |text: &str| Token::Text { text: text.into() };
    let live = |name| Token::Live { name, detail: String::new(), closing: false };
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                in_code = matches!(tag, Tag::CodeBlock(_));
                let (name, detail) = element(tag);
                open.push(name);
                out.push(Token::Open { name, detail });
            }
            Event::End(tag) => {
                in_code &= tag != TagEnd::CodeBlock;
                out.extend(open.pop().map(|name| Token::Close { name }));
            }
            // Text that differs from its source was an entity, and is not decoded again.
            Event::Text(run) if in_code || source.get(range) != Some(&run) => out.push(text(&run)),
            Event::Text(run) => out.push(text(&decode_bare_entities(&run))),
            Event::Code(code) => out.extend([
                Token::Open { name: "code", detail: String::new() },
                text(&code),
                Token::Close { name: "code" },
            ]),
            Event::Html(html) | Event::InlineHtml(html) => read_html(&html, &mut out),
            Event::SoftBreak => out.push(text(" ")),
            Event::HardBreak => out.push(live("br")),
            Event::Rule => out.push(live("hr")),
            _ => {}
        }
    }
    out
}

fn element(tag: Tag) -> (&'static str, String) {
    let name = match tag {
        Tag::Link { dest_url, .. } => return ("a", decode_bare_entities(&dest_url)),
        Tag::Image { dest_url, .. } => return ("img", dest_url.into_string()),
        Tag::CodeBlock(CodeBlockKind::Fenced(language)) => return ("pre", language.into_string()),
        Tag::List(Some(start)) => return ("ol", start.to_string()),
        Tag::CodeBlock(CodeBlockKind::Indented) => "pre",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Heading { level, .. } => ["h1", "h2", "h3", "h4", "h5", "h6"][level as usize - 1],
        Tag::BlockQuote(_) => "blockquote",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "p",
    };
    (name, String::new())
}

fn read_html(mut html: &str, out: &mut Vec<Token>) {
    while !html.is_empty() {
        let (text, rest) = html.split_once('<').unwrap_or((html, ""));
        let (tag, rest) = rest.split_once('>').unwrap_or((rest, ""));
        html = rest;
        // Feishu has no HTML blocks, so the text between tags is still decoded.
        for (index, run) in text.split('&').enumerate() {
            let entity = run.strip_prefix('#').and_then(|run| run.split_once(';'));
            let decoded = entity.and_then(|(digits, rest)| {
                Some(format!("{}{rest}", char::from_u32(digits.parse().ok()?)?))
            });
            let text = match decoded {
                _ if index == 0 => run.into(),
                Some(decoded) => decoded,
                None => decode_bare_entities(&format!("&{run}")),
            };
            out.push(Token::Text { text });
        }
        let name = tag.trim_matches('/').split_whitespace().next().unwrap_or_default();
        if let Some(name) = LIVE_TAGS.split(' ').find(|live| live.eq_ignore_ascii_case(name)) {
            let value = tag.split_once('=').and_then(|(_, rest)| rest.split_whitespace().next());
            let detail = value.unwrap_or_default().trim_matches(['"', '\'']).into();
            out.push(Token::Live { name, detail, closing: tag.starts_with('/') });
        }
    }
}

fn decode_bare_entities(text: &str) -> String {
    let mut runs = text.split('&');
    let mut out = String::from(runs.next().unwrap_or_default());
    for run in runs {
        let entity = BARE_ENTITIES.iter().find_map(|(name, decoded)| {
            run.strip_prefix(name).map(|rest| [decoded, rest.strip_prefix(';').unwrap_or(rest)])
        });
        out.extend(entity.unwrap_or(["&", run]));
    }
    out
}

/// What a person reads of a card's Markdown: entities decoded, markup and `<word>` tags gone, one
/// line for each block or table row, a tab between cells, and a space for a lone newline.
pub fn markdown_text(source: &str) -> String {
    let mut out = String::new();
    let end_line = |out: &mut String| {
        if !out.is_empty() && !out.ends_with('\n') {
            out.push('\n');
        }
    };
    for token in tokens(source) {
        match token {
            Token::Text { text } => out.push_str(&text),
            Token::Close { name: "td" } => out.push('\t'),
            Token::Close { name: "tr" } => {
                out.pop();
                out.push('\n');
            }
            Token::Open { name, .. } | Token::Close { name } => {
                if !matches!(name, "a" | "img" | "code" | "em" | "strong" | "del" | "td") {
                    end_line(&mut out);
                }
            }
            Token::Live { name: "br", .. } => out.push('\n'),
            Token::Live { name: "hr", .. } => end_line(&mut out),
            Token::Live { name: "at" | "person", detail, closing: false } => {
                out.extend(["@", &detail]);
            }
            Token::Live { .. } => {}
        }
    }
    out.truncate(out.trim_end_matches('\n').len());
    out
}
