//! Answers as the Feishu stand-in checks and shows them.

use std::collections::BTreeMap;

use larkrein_core::markdown::{Part, encoded_len, escape, split};
use larkrein_core::mask::remove_contacts;
use larkrein_sim::feishu::{check_card, live_tags, markdown_text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const BUDGET_BYTES: usize = 22_000;

#[track_caller]
fn assert_accepted(markdown: &str) {
    let element = json!({"tag": "markdown", "content": markdown});
    let card = json!({"schema": "2.0", "body": {"elements": [element]}}).to_string();
    assert_eq!(check_card(&card).map_err(|error| error.reason), Ok(()), "{markdown}");
    assert!(live_tags(&card).iter().all(|tag| ["br", "hr"].contains(tag)), "{markdown}");
}

/// Splits `source`, and checks that each part fits, is accepted and shows what its plain form does.
#[track_caller]
fn deliver(source: &str, budget_bytes: usize) -> Vec<Part> {
    let pictures = BTreeMap::from([("p.png".into(), "img_v3_p".into())]);
    let parts = split(source, &pictures, budget_bytes);
    for part in &parts {
        assert!(encoded_len(&part.markdown).max(encoded_len(&part.plain)) <= budget_bytes);
        assert_accepted(&part.markdown);
        // Markup that Feishu misread would show as one of these, or swallow one.
        let signs = |text: &str| text.replace(|c| !"*~`[]<\\$".contains(c), "");
        let shown = markdown_text(&part.markdown);
        if !part.markdown.contains("](") {
            assert_eq!(signs(&shown), signs(&part.plain), "{}", part.markdown);
        }
    }
    parts
}

fn shown(parts: &[Part]) -> String {
    parts.iter().map(|part| markdown_text(&part.markdown) + "\n").collect()
}

fn chinese(text: &str) -> String {
    text.replace(|c| !('一'..='龥').contains(&c), "")
}

/// Each `§` becomes a Chinese character that differs from those around it.
fn numbered(template: &str) -> String {
    let mut characters = ('一'..='龥').cycle();
    template.chars().filter_map(|c| if c == '§' { characters.next() } else { Some(c) }).collect()
}

fn outline(parts: &[Part], edge_chars: usize) -> String {
    let outline = parts.iter().enumerate().map(|(index, part)| {
        let mut chars: Vec<char> = part.markdown.chars().collect();
        if chars.len() > 2 * edge_chars {
            chars.splice(edge_chars..chars.len() - edge_chars, "\n⋮\n".chars());
        }
        let size = encoded_len(&part.markdown);
        format!("── part {}, {size} bytes\n{}\n", index + 1, String::from_iter(chars))
    });
    outline.collect()
}

#[test]
fn f01_eight_tables_arrive_three_to_a_card() {
    let table = |n| {
        format!("## Service {n}\n| Check | Result |\n|---|---|\n| up | {n} |\n| slow | no |\n\n")
    };
    let parts = deliver(&(1..=8).map(table).collect::<String>(), BUDGET_BYTES);
    insta::assert_snapshot!(outline(&parts, 1000));
}

#[test]
fn f02_a_web_picture_becomes_a_link() {
    let source = "Coverage rose. ![trend](https://ci.example.test/trend.png) Next: the parser.";
    insta::assert_snapshot!(
        deliver(source, BUDGET_BYTES)[0].markdown,
        @"Coverage rose. [trend](https://ci.example.test/trend.png) Next: the parser."
    );
}

#[test]
fn f03_a_long_chinese_answer_arrives_whole() {
    let prose: String =
        (0..1250).map(|n| format!("第{n}句说明了解析器的一处改动和原因🎉。")).collect();
    let rows: String =
        (0..700).map(|n| format!("| row {n} | \"ok\" and some more words |\n")).collect();
    let code: String =
        (0..900).map(|n| format!("    let v{n}: Vec<String> = vec![\"项\"];\n")).collect();
    let source =
        format!("# 报告\n{prose}\n\n| Name | State |\n|-|-|\n{rows}\n```rust\n{code}```\n完。");
    let parts = deliver(&source, BUDGET_BYTES);

    let shown = shown(&parts);
    assert_eq!(chinese(&shown), chinese(&source));
    assert!(shown.contains(&code));
    let numbers = shown.lines().filter_map(|line| line.strip_prefix("row ")?.split('\t').next());
    assert!(numbers.eq((0..700).map(|n| n.to_string())));
    insta::assert_snapshot!(outline(&parts, 60));
}

#[test]
fn f09_a_part_is_still_accepted_without_its_contacts() {
    let source =
        "Hi!dev@example.test(work), <a_@example.test>, https://a.test/?to=dev@example.test";
    let removed = remove_contacts(&deliver(source, BUDGET_BYTES)[0].markdown).unwrap();
    assert_accepted(&removed);
    assert!(!markdown_text(&removed).contains('@'));
}

#[test]
fn oversized_and_deeply_nested_input_arrives_whole() {
    let long = "§".repeat(3000);
    for template in [
        format!("|a|b|\n|-|-|\n|§|§|\n|{long}|§|\n|§|§|"),
        format!("|{long}|\n|-|\n|§|"),
        format!("{}|\n{}|\n{}|", "|§".repeat(80), "|-".repeat(80), "|§".repeat(80)),
        format!("[§](https://a.test/{})§", "a".repeat(3000)),
        format!("# [**`{long}`**](https://a.test)"),
        format!("```\n{long}\n```"),
        format!("{}§", ">".repeat(5000)),
        format!("{}§", "999999999. - ".repeat(2000)),
        format!("{0}§{0}", "*".repeat(5000)),
        format!("{}§{}", "![".repeat(2000), "](p.png)".repeat(2000)),
        format!("§{}§", " ".repeat(5000)),
    ] {
        let source = numbered(&template);
        assert_eq!(chinese(&shown(&deliver(&source, 512))), chinese(&source));
    }
}

/// Fragments of Markdown in any order, so that most of it is malformed.
fn soup() -> impl Strategy<Value = String> {
    let inline = "§ § § §§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§ a 1 * ** ** *** _ __ ~ ~~ ` ` [ ] ![ \
        ( ) ](p.png) ](a.rs) ](https://a.test) https://a.test/x <at\u{A0}id=all> <br> < > & &amp; \
        &#10; &copy | \\ ! # : :OK: . - + = $ \" ： 。 😀 \u{3000}";
    let breaks = [
        " ",
        " ",
        "\t",
        "\n",
        "\n",
        "\r",
        "\n\n",
        "\n- ",
        "\n  - ",
        "\n    - ",
        "\n1. ",
        "\n   7. ",
        "- ",
        "> ",
        "\n> ",
        "\n  ",
        "\n    ",
        "\n# ",
        "\n---\n",
        "\n```\n",
        "\n  ```\n",
        "\n~~~\n",
        "- [x] ",
        "<at id=all>",
        "\n\n|h|h|\n|-|-|\n|",
        "|\n|",
    ];
    let pieces: Vec<_> = inline.split(' ').chain(breaks).collect();
    prop::collection::vec(prop::sample::select(pieces), 0..150)
        .prop_map(|all| numbered(&all.concat()))
}

/// Well-formed lists and quotes around paragraphs, fences and tables, as lines.
fn nested_blocks() -> impl Strategy<Value = String> {
    let leaves =
        vec!["§ **§** §", "§§§§§§§§§§§§§§§§§§§§§§§§§§§§§§", "# §", "```\nx\n```", "|h|\n|-|\n|§|"];
    let leaf = prop::sample::select(leaves).prop_map(String::from);
    let blocks = leaf.prop_recursive(10, 60, 4, |inner| {
        let marker = prop::sample::select(vec!["- ", "1. ", "2. ", "100. ", "> "]);
        (marker, prop::collection::vec(inner, 1..4)).prop_map(|(marker, blocks)| {
            let indent = if marker == "> " { marker.into() } else { " ".repeat(marker.len()) };
            marker.to_owned() + &blocks.join("\n\n").replace('\n', &format!("\n{indent}"))
        })
    });
    prop::collection::vec(blocks, 1..6).prop_map(|blocks| numbered(&blocks.join("\n\n")))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_is_lost_or_repeated(source in soup(), budget_bytes in 512..900usize) {
        let parts = deliver(&source, budget_bytes);
        prop_assert_eq!(chinese(&shown(&parts)), chinese(&source));
        // The plain form repeats a link's address in each part that has some of its label.
        if !source.contains("](https") {
            let plain: String = parts.iter().map(|part| part.plain.as_str()).collect();
            prop_assert_eq!(chinese(&plain), chinese(&source));
        }
    }

    #[test]
    fn nesting_never_turns_text_into_code(source in nested_blocks(), budget_bytes in 512..900usize) {
        let parts = deliver(&source, budget_bytes);
        let shown = shown(&parts);
        prop_assert_eq!(chinese(&shown), chinese(&source));
        prop_assert!(!shown.contains(['*', '#', '-', '>', '|', '`']), "{}", outline(&parts, 900));
    }

    #[test]
    fn escaped_text_shows_as_itself(text in "[ -~中\n]{0,30}[!-~]") {
        let escaped = escape(&text);
        assert_accepted(&escaped);
        prop_assert_eq!(markdown_text(&escaped), text);
    }
}
