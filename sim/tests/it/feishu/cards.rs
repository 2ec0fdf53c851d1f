//! The card checker, and what a person reads of a card.

use larkrein_sim::feishu::{card_text, check_card, live_tags, markdown_text};
use serde_json::{Value, json};

use super::client::{card, markdown, vector_card};

fn code(card: &Value) -> Option<i64> {
    check_card(&card.to_string()).err().map(|error| error.code)
}

#[test]
fn the_recorded_cards_pass() {
    for name in ["approval", "form", "streaming", "table"] {
        assert_eq!(check_card(&vector_card(name).to_string()), Ok(()), "{name}");
    }
}

#[test]
fn one_wrong_member_rejects_a_card() {
    let button = "/body/elements/3/columns/0/elements/0";
    let in_form = |index: usize| format!("/body/elements/0/elements/{index}");
    for (name, at, key, value, expected) in [
        ("approval", "", "schema", None, 200621),
        ("approval", "", "elements", Some(json!([])), 200621),
        ("approval", "/config", "update_multi", Some(json!(false)), 200621),
        ("approval", "/header", "subtitle", Some(Value::Null), 200621),
        ("approval", "/header", "template", Some(json!("pink")), 200621),
        ("approval", "/body/elements/2", "tag", Some(json!("note")), 200861),
        ("approval", "/body/elements/2", "element_id", Some(json!("a-b")), 300301),
        ("approval", "/body/elements/4/text", "text_color", Some(json!("#888888")), 200621),
        ("approval", button, "value", Some(json!({})), 200621),
        ("approval", button, "behaviors", None, 11310),
        ("approval", button, "form_action_type", Some(json!("submit")), 11310),
        ("approval", &format!("{button}/text"), "content", Some("长".repeat(101).into()), 200621),
        ("approval", &format!("{button}/behaviors/0"), "value", Some(json!("allow")), 200621),
        ("form", &in_form(0), "name", None, 11310),
        ("form", &in_form(0), "name", Some(json!("model")), 11310),
        ("form", &in_form(0), "max_length", Some(json!(1001)), 200621),
        ("form", &in_form(1), "initial_option", Some(json!("slow")), 11310),
        ("form", &format!("{}/options/1", in_form(1)), "value", Some(json!("fast")), 11310),
        ("form", &in_form(4), "form_action_type", Some(json!("reset")), 11310),
        ("table", "/body/elements/0/rows/0", "size", Some(json!(1)), 200915),
    ] {
        let mut card = vector_card(name);
        let object = card.pointer_mut(at).unwrap().as_object_mut().unwrap();
        match value {
            Some(value) => object.insert(key.into(), value),
            None => object.remove(key),
        };
        assert_eq!(code(&card), Some(expected), "{name} {at}/{key}");
    }
}

#[test]
fn each_limit_is_exact() {
    let rules = |count| card(json!(vec![json!({ "tag": "hr" }); count]));
    let tables = |count| markdown(&"|a|\n|-|\n|b|\n\n".repeat(count));
    let panel = |inner| {
        let title = json!({ "tag": "plain_text", "content": "x" });
        json!([{ "tag": "collapsible_panel", "header": { "title": title }, "elements": inner }])
    };
    let nested = |depth| card((0..depth).fold(json!([]), |inner, _| panel(inner)));
    // A quote takes four bytes once it is escaped twice.
    let room = (30_000 - json!(markdown("").to_string()).to_string().len()) / 4;
    let quotes = |count| markdown(&"\"".repeat(count));
    let limits: [(&dyn Fn(usize) -> Value, _, _); 4] =
        [(&rules, 200, 11310), (&tables, 3, 11310), (&nested, 5, 11310), (&quotes, room, 230025)];
    for (make, limit, expected) in limits {
        assert_eq!((code(&make(limit)), code(&make(limit + 1))), (None, Some(expected)), "{limit}");
    }
    assert_eq!(code(&card(panel(vector_card("form")["body"]["elements"].take()))), Some(11310));
}

#[test]
fn markdown_may_name_only_uploaded_images_and_real_people() {
    for (source, expected) in [
        ("![a](img_v3_abc)", None),
        ("![a](https://example.com/a.png)", Some(200570)),
        ("![a](img_1.png)", Some(200570)),
        ("<at id=ou_1></at>", None),
        ("<at id=all></at>", Some(100290)),
        ("`<at id=all></at>` &#60;at id=all&#62;\n```\n![a](b)\n```", None),
    ] {
        assert_eq!(code(&markdown(source)), expected, "{source}");
    }
}

#[test]
fn markdown_is_read_as_feishu_reads_it() {
    for (source, expected) in [
        ("Vec<String> and cat <file>", "Vec and cat "),
        ("Vec&#60;String&#62; `Vec<u8>`", "Vec<String> Vec<u8>"),
        ("?a=1&copy=2 &#38;copy &#38;#60;", "?a=1©=2 &copy &#60;"),
        ("one\ntwo<br>three\n\n**four**", "one two\nthree\nfour"),
        ("```\n<b> &amp;\n\n  x\n```\nafter", "<b> &amp;\n\n  x\nafter"),
        ("- a\n    - b\n\n|c|d|\n|-|-|\n|e||", "a\nb\nc\td\ne\t"),
        ("<font color='grey'>\n&#60;x\n</font>", "\n<x"),
    ] {
        assert_eq!(markdown_text(source), expected, "{source}");
    }
    assert_eq!(markdown_text(&format!("{} deep", ">".repeat(20_000))), "deep");
}

#[test]
fn a_card_reads_from_top_to_bottom() {
    assert_eq!(
        card_text(&vector_card("approval").to_string()),
        "Approval needed\nrm -rf target && echo <done>\nDetails\n- old\n+ new\nAllow once\nDeny\n\
         session 3 · ~/code/app"
    );
    let tags = markdown("<font color=red>a</font><br>`<at>` <A href='x'>b</a> <i>c</i>");
    assert_eq!(live_tags(&tags.to_string()), ["font", "a"]);
}
