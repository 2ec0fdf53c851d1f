//! What people write, as pieces.

use larkrein_core::ports::Incoming;
use larkrein_sim::feishu::BOT;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::rig::{message, shown};
use crate::vectors::{sample, translate};

/// A group message in which `@_user_1` is the bot, and `@_user_10` a person with the bot's name.
fn group_message(kind: &str, content: &Value) -> Incoming {
    let mut event = sample("message-group-mention");
    let fields = &mut event["event"]["message"];
    fields["message_type"] = kind.into();
    fields["content"] = content.to_string().into();
    fields["mentions"].as_array_mut().unwrap().extend([
        json!({"key": "@_user_10", "id": {"open_id": "ou_twin"}, "name": "Coder"}),
        json!({"key": "@_user_3", "id": {"open_id": "ou_odd"}, "name": "_user_2"}),
    ]);
    message(translate(&event).unwrap())
}

fn read(kind: &str, content: Value) -> String {
    shown(&group_message(kind, &content).pieces)
}

#[test]
fn only_mentions_change_in_a_text() {
    for (typed, expected) in [
        ("@_user_1 /status", "/status"),
        ("@_user_1  indented ", " indented "),
        ("ask @_user_1 about @_user_2's fix", "ask about @Bob's fix"),
        ("@_user_10 and @_user_1好", "@Coder and 好"),
        ("@_user_3", "@_user_2"),
        ("@_user_1 ", ""),
        ("@_all, @_allowed, @_user_9 @_", "@all, @_allowed, @_user_9 @_"),
        ("\n <b>&amp; ![x](img_1)\n", "\n <b>&amp; ![x](img_1)\n"),
    ] {
        assert_eq!(read("text", json!({"text": typed})), expected, "{typed:?}");
    }
}

#[test]
fn another_bot_with_the_same_name_is_not_this_one() {
    let mut event = sample("message-group-mention");
    event["event"]["message"]["mentions"][0]["id"]["open_id"] = "ou_another_bot".into();
    let message = message(translate(&event).unwrap());
    assert!(!message.mentions_bot);
    assert_eq!(shown(&message.pieces), "@Coder review what @Bob pushed");
}

#[test]
fn rich_text_keeps_its_title_links_and_code_with_or_without_a_locale() {
    let post = json!({"title": "Login fails", "content": [
        [{"tag": "text", "text": "See "},
         {"tag": "a", "text": "the run", "href": "https://ci.example.test/r/88"}],
        [{"tag": "code_block", "language": "PYTHON", "text": "if user:\n    login(user)"}],
    ]});
    let expected = "Login fails\nSee [the run](https://ci.example.test/r/88)\n\
                    ```python\nif user:\n    login(user)\n```";
    assert_eq!(read("post", json!({"en_us": post})), expected);
    assert_eq!(read("post", post), expected);
}

#[test]
fn each_element_of_rich_text_gives_what_can_be_read() {
    let text = |words| json!({"tag": "text", "text": words});
    let md = |words: &str| json!([[{"tag": "md", "text": words}]]);
    for (lines, expected) in [
        (json!([[text("a")], [], [text("b")]]), "a\n\nb"),
        (json!([[{"tag": "at", "user_id": BOT}, text(" /stop")]]), "/stop"),
        (json!([[{"tag": "at", "user_id": "ou_x", "user_name": "Eve"}]]), "@Eve"),
        (json!([[{"tag": "at", "user_id": "all"}]]), "@all"),
        (
            json!([[{"tag": "a", "text": "http://a.test", "href": "http://a.test"}]]),
            "http://a.test",
        ),
        (
            json!([[text("a"), {"tag": "code_block", "text": "````\n@_user_1\n"}, text("b")]]),
            "a\n`````\n````\n@_user_1\n`````\nb",
        ),
        (json!([[text("a "), {"tag": "note", "elements": [text("b")]}, text(" c")]]), "a b c"),
        (json!([[text("a"), {"tag": "poll"}, null, text("b")]]), "a«unreadable poll»b"),
        (
            md("`![](img_1)` ![](img_2) ![](http://a.test)"),
            "`![](img_1)` «img_2» ![](http://a.test)",
        ),
        (md(&format!("<at user_id=\"{BOT}\">Coder</at> hi <at id=ou_x>Eve</at>")), "hi @Eve"),
        (md("@_user_1 a &amp; `<at id=all></at>`"), "a &amp; `<at id=all></at>`"),
    ] {
        assert_eq!(read("post", json!({"content": lines, "content_v2": []})), expected);
    }
}

#[test]
fn a_card_gives_its_visible_text_in_order() {
    let plain = |words| json!({"tag": "plain_text", "content": words});
    let card = json!({
        "schema": "2.0",
        "config": {"summary": {"content": "preview"}},
        "header": {"title": plain("Result")},
        "body": {"elements": [
            {"tag": "markdown", "content": "Vec&#60;T&gt; &#38;#60;<br>`&#60;`\n```\n&amp;\n```"},
            {"tag": "collapsible_panel", "header": {"title": plain("More")},
             "elements": [{"tag": "div", "text": plain("a &amp; b")}]},
            {"tag": "table", "rows": [{"n": 3, "s": "api"}],
             "columns": [{"name": "s", "display_name": "Service"}, {"name": "n"}]},
            {"tag": "button", "text": plain("Allow"),
             "behaviors": [{"type": "callback", "value": {"a": "token", "text": "hidden"}}]},
            {"tag": "img", "img_key": "img_1"},
        ]},
    });
    let expected = "Result\nVec<T> &#60;\n`&#60;`\n```\n&amp;\n```\nMore\na &amp; b\n\
                    | Service | n |\n| api | 3 |\nAllow«unreadable image»";
    assert_eq!(read("interactive", card), expected);
    let as_event = json!({"title": "Alert", "elements": [[{"tag": "text", "text": "disk full"}]]});
    assert_eq!(read("interactive", as_event), "Alert\ndisk full");
}

#[test]
fn a_voice_note_carries_its_transcript_if_any() {
    assert_eq!(read("audio", json!({"speech_to_text": "跑测试"})), "«voice Some(\"跑测试\")»");
    assert_eq!(read("audio", json!({"file_key": "file_v3_k1"})), "«voice None»");
}

#[test]
fn content_that_cannot_be_read_is_named_by_its_type() {
    for kind in ["text", "post", "interactive", "image", "file", "folder", "hongbao"] {
        assert_eq!(read(kind, json!([7])), format!("«unreadable {kind}»"));
    }
}

proptest! {
    #[test]
    fn text_without_mentions_is_never_altered(typed in "[a-c好🙂 \n@_<>&;#!`\\[\\]()]{1,40}") {
        prop_assert_eq!(read("text", json!({"text": typed})), typed.clone());
        let post = json!({"content_v2": [[{"tag": "md", "text": typed}]]});
        prop_assert_eq!(read("post", post), typed);
    }

    #[test]
    fn tangled_markdown_keeps_the_words_around_it(
        middle in r"(<at id=x>|</at>|!\[|\]\(img_1\)|&#60;|&|<br>|`|\*|好| |\n|> |@_user_1){0,24}",
    ) {
        let card = json!({"elements": [{"tag": "markdown", "content": format!("start {middle} end")}]});
        let text = read("interactive", card);
        prop_assert!(text.starts_with("start") && text.ends_with("end"), "{text:?}");
    }
}
