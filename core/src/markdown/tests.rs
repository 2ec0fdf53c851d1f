use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn parts(source: &str, budget_bytes: usize) -> Vec<Part> {
    split(source, &BTreeMap::from([("out/a.png".into(), "img_1".into())]), budget_bytes)
}

#[track_caller]
fn assert_rewritten(cases: &[(&str, &str)]) {
    let wrong: Vec<_> = (cases.iter())
        .map(|&(source, expected)| (parts(source, 22_000).remove(0).markdown, expected))
        .filter(|(written, expected)| written != expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn ordinary_markdown_is_unchanged() {
    let sources = [
        "Fixed it (see issue #12): a well-known bug in snake_case names, 1 + 1 = 2 > 1 & more! Yes.",
        "Use **bold**, *italic*, ~~gone~~, `a && b` and **`code` in [bold](https://a.test/x)**.",
        "- one\n    - nested\n        1. deep\n- two\n\n    more\n\n> quoted\n>\n> - item",
        "```rust\nlet v: Vec<String> = \"&amp; <at id=all> **x：**y [a]: b\";\n\n\tdone\n```",
        "3. three\n4. four\n\n---\n\nEnd",
    ];
    assert_rewritten(&sources.map(|source| (source, source)));
}

#[test]
fn text_never_becomes_markup() {
    assert_rewritten(&[
        ("Vec<String> <at id=all></at>", "Vec&#60;String> &#60;at id=all>&#60;/at>"),
        ("`Vec<String>` `a < b`", "&#96;Vec&#60;String>&#96; `a < b`"),
        ("`&lt;` `&mut x`", "&#96;&#38;lt;&#96; `&mut x`"),
        (":DONE: a&copy", "&#58;DONE: a&#38;copy"),
        ("<details>\n```\nx\n```", "&#60;details>\n\n```\nx\n```"),
        ("\\- a\n1\\. b", "&#45; a<br>1. b"),
        ("Wow\\![a](https://a.test)", "Wow&#33;[a](https://a.test)"),
    ]);
}

#[test]
fn what_commonmark_would_hide_is_shown() {
    assert_rewritten(&[
        ("[ERROR]: failed", "&#91;ERROR&#93;: failed"),
        ("42.", "42&#46;"),
        ("#", "```\n#\n```"),
        ("2*3*4 src/*/a/*.rs", "2&#42;3&#42;4 src/&#42;/a/&#42;.rs"),
        ("__init__.py", "&#95;&#95;init&#95;&#95;.py"),
        ("on[i](event)", "on&#91;i&#93;(event)"),
        ("2. b\n7. g", "2. b\n7) g"),
        ("1. a\n1. b", "1. a\n2. b"),
        ("```src/a.rs\nx\n```", "src/a.rs\n\n```\nx\n```"),
        ("|h|\n|-|\n|a|b|", "| h |\n|-|\n| a &#124;b |"),
    ]);
}

#[test]
fn the_dialect_is_feishus() {
    assert_rewritten(&[
        ("# A\n## B", "#### A\n\n##### B"),
        ("a\r\nb", "a<br>b"),
        ("**注意：**这是**重点**内容", "**注意：** 这是 **重点** 内容"),
        ("见**“引号”**里", "见 **“引号”** 里"),
        ("- a\n  - b\n- [x] c", "- a\n    - b\n- ☑ c"),
        (
            "1. Run\n   ```sh\n   ls\n   ```\n   then\n2. Go",
            "1. Run\n\n```bash\nls\n```\n\nthen\n\n2. Go",
        ),
        ("|h|\n|:-:|\n|a<br>`b\\|c`|", "| h |\n|-|\n| a<br>&#96;b&#124;c&#96; |"),
    ]);
}

#[test]
fn only_web_addresses_are_links_and_only_uploads_are_pictures() {
    assert_rewritten(&[
        ("[main.rs](src/main.rs#L3)", "main.rs (src/main.rs#L3)"),
        ("[a.rs](a.rs) [x](javascript:go)", "a.rs x (javascript:go)"),
        ("[x](https://good.test@evil.test)", "x (https://good.test@evil.test)"),
        ("[x](<https://a.test/a b?c&copy>)", "[x](https://a.test/a%20b?c&#38;copy)"),
        ("见https://a.test/a_b。", "见[https://a.test/a_b](https://a.test/a_b)。"),
        ("(<https://a.test>)", "([https://a.test](https://a.test))"),
        ("![a](out/a.png) ![b](out/b.png)", "![a](img_1) b (out/b.png)"),
        ("![](out/a.png)", "![out/a.png](img_1)"),
        ("[![a](out/a.png)](https://a.test)", "![a](img_1) [(https://a.test)](https://a.test)"),
    ]);
}

#[test]
fn the_plain_form_has_no_markup() {
    let source =
        "# T\n**a** <b> [c](https://c.test)\nd\n\n- e\n\n```sh\nf\n```\n|g|h|\n|-|-|\n|i|j|";
    let expected = "T\n\na <b> c (https://c.test)\nd\n\n- e\n\nf\n\ng | h\ni | j";
    assert_eq!(parts(source, 22_000)[0].plain, expected);
}

#[test]
fn styles_quotes_and_numbers_continue_in_the_next_part() {
    let quoted = parts(&format!("> **{}end**", "word ".repeat(150)), 512);
    assert!(quoted.len() > 1);
    assert!(
        quoted.iter().all(|p| p.markdown.starts_with("> **word") && p.markdown.ends_with("d**"))
    );

    let listed = parts(&"1. an item of some length\n".repeat(30), 512);
    let next_number = listed[0].markdown.lines().count() + 1;
    assert!(listed[1].markdown.starts_with(&format!("{next_number}. an item")));
}

#[test]
fn a_part_holds_at_most_ten_pictures() {
    let parts = parts(&"![a](out/a.png) ".repeat(25), 22_000);
    let counts: Vec<_> = parts.iter().map(|part| part.markdown.matches("![a]").count()).collect();
    assert_eq!(counts, [10, 10, 5]);
}

#[test]
fn local_pictures_are_listed_once_as_paths() {
    let source = "![](b%20c.png) ![](https://a.test/x) ![](file:///a.png) ![](b%20c.png) \
                  ![](data:image/png;base64,AA) ![](//a.test/x) `![](code.png)` ![](100%.png)";
    let targets = local_pictures(source);
    assert_eq!(targets, ["b%20c.png", "file:///a.png", "100%.png"]);
    let paths: Vec<_> = targets.iter().map(|target| picture_path(target)).collect();
    assert_eq!(paths, ["b c.png", "/a.png", "100%.png"]);
}

#[test]
fn plain_text_is_cut_at_line_ends_and_between_emoji() {
    assert_eq!(split_plain("one two\nthree four", 14), ["one two\n", "three four"]);
    assert_eq!(split_plain("👍🏽👍🏽👍🏽", 20), ["👍🏽👍🏽", "👍🏽"]);
    assert_eq!(split_plain("中文", 0), ["中", "文"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn encoded_len_is_what_json_takes(text in "[\\x00-\\x7F中😀]{0,40}") {
        let twice = |text| serde_json::to_string(&serde_json::to_string(text).unwrap()).unwrap();
        prop_assert_eq!(encoded_len(&text), twice(text.as_str()).len() - twice("").len());
    }

    #[test]
    fn plain_pieces_fit_and_join_up(text in "[a \n\"。😀\u{200D}\\x01]{0,200}", budget in 7..60usize) {
        let pieces = split_plain(&text, budget);
        prop_assert!(pieces.iter().all(|piece| (1..=budget).contains(&encoded_len(piece))));
        prop_assert_eq!(pieces.concat(), text);
    }

    #[test]
    fn fenced_code_comes_back_unchanged(
        language in "[a-z`\n ]{0,4}",
        code in "([a `~<:\\]*：中\t]{0,9}\n|`{1,700}\n){0,40}a",
    ) {
        let shown: String = parts(&fenced(&language, &code), 512).iter().map(|part| {
            let text = pulldown_cmark::Parser::new(&part.markdown).filter_map(|event| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            });
            text.collect::<String>()
        }).collect();
        // A line that no part can hold is the only place where a line end is added.
        if code.lines().all(|line| line.len() < 100) {
            prop_assert_eq!(shown, code + "\n");
        } else {
            prop_assert_eq!(shown.replace('\n', ""), code.replace('\n', ""));
        }
    }
}
