//! Each part of any answer fits and is accepted by the stand-in for Feishu, holds no live tag, and
//! together they show the source's text in order.

#![no_main]

use std::collections::BTreeMap;

use larkrein_core::markdown::{encoded_len, local_pictures, split};
use larkrein_sim::feishu::{check_card, live_tags, markdown_text};
use pulldown_cmark::{Event, Options, Parser};
use serde_json::json;

const BUDGET_BYTES: usize = 512;

/// Chinese is never markup, so it marks what has to arrive.
fn chinese(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| ('一'..='龥').contains(c))
}

libfuzzer_sys::fuzz_target!(|source: &str| {
    local_pictures(source);
    let mut shown = String::new();
    for part in split(source, &BTreeMap::new(), BUDGET_BYTES) {
        let markdown = &part.markdown;
        assert!(encoded_len(markdown).max(encoded_len(&part.plain)) <= BUDGET_BYTES);
        let element = json!({"tag": "markdown", "content": markdown});
        let card = json!({"schema": "2.0", "body": {"elements": [element]}}).to_string();
        assert_eq!(check_card(&card).map_err(|error| error.reason), Ok(()), "{markdown}");
        assert!(live_tags(&card).iter().all(|tag| ["br", "hr"].contains(tag)), "{markdown}");
        shown += &markdown_text(markdown);
    }
    let mut arrived = chinese(&shown);
    for event in Parser::new_ext(source, Options::ENABLE_TABLES) {
        if let Event::Text(text) | Event::Code(text) = event {
            let lost = chinese(&text).find(|wanted| !arrived.any(|c| c == *wanted));
            assert_eq!(lost, None, "{shown}");
        }
    }
});
