use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn unknown(name: &str, line: &str) -> Parsed {
    Parsed::Unknown { name: name.into(), line: line.into() }
}

#[test]
fn f20_commands_are_read_as_typed_on_any_keyboard() {
    for (text, expected) in [
        ("／stop", Command::Stop),
        ("、help", Command::Help),
        ("/use　２", Command::Use("2".into())),
        ("/use ２。", Command::Use("2".into())),
        ("/use", Command::Use("".into())),
        ("/Stop", Command::Stop),
        ("／ｓｔｏｐ。", Command::Stop),
        ("/stop !!", Command::Stop),
        (" \u{200B}/ st\u{200D}atus. \n", Command::Status),
        ("/effort Ｈigh", Command::Effort("High".into())),
        ("/new", Command::New("".into())),
        ("/new。", Command::New("".into())),
        ("/new .", Command::New(".".into())),
        ("/new ..", Command::New("..".into())),
        ("/new ～/代码/项目（２）", Command::New("~/代码/项目（２）".into())),
        ("/new项目", Command::New("项目".into())),
        ("/get “my notes.md”", Command::Get("my notes.md".into())),
        ("/get 'a' 'b'", Command::Get("'a' 'b'".into())),
        ("/steer  先别改，好吗？\n  谢谢。 ", Command::Steer("先别改，好吗？\n  谢谢。".into())),
        ("/steer先别改", Command::Steer("先别改".into())),
        ("/steer：先别改 a.rs", Command::Steer("先别改 a.rs".into())),
    ] {
        assert_eq!(parse(text), Parsed::Command(expected), "{text:?}");
    }
}

#[test]
fn f20_paths_comments_and_prose_are_prompts() {
    for text in [
        "",
        "/",
        "/etc/hosts 这个文件对吗？",
        "/tmp/x",
        "/README.md",
        "/usr 满了",
        "/Users is where?",
        "/status/health returns 500",
        "/help.md",
        "/new项目/a.rs",
        "// stop",
        "/* stop */",
        "/ 2 is wrong",
        "/ divide by it",
        "/\nstop",
        "/项目",
        "、compact",
        "、还有一点",
        "请看 /stop 的实现",
        "stop",
    ] {
        assert_eq!(parse(text), Parsed::Prompt, "{text:?}");
    }
}

#[test]
fn words_after_a_command_that_takes_none_are_reported() {
    assert_eq!(parse("/stop the server please"), Parsed::Surplus(Command::Stop));
    assert_eq!(parse("/undo\n上一次"), Parsed::Surplus(Command::Undo));
    assert_eq!(parse("/stop吧"), Parsed::Surplus(Command::Stop));
}

#[test]
fn other_words_are_unknown_and_keep_their_arguments() {
    assert_eq!(parse("／Compact。"), unknown("compact", "/compact"));
    assert_eq!(parse("/plan　重构，快！"), unknown("plan", "/plan 重构，快！"));
    assert_eq!(parse("/git:commit -a"), unknown("git:commit", "/git:commit -a"));
    assert_eq!(parse("/stopp"), unknown("stopp", "/stopp"));
}

#[test]
fn the_nearest_command_is_suggested() {
    for (typed, expected) in [
        ("stpo", Some("stop")),
        ("stat", Some("status")),
        ("relase", Some("release")),
        ("list", Some("ls")),
        ("sessions", Some("ls")),
        ("cancle", Some("stop")),
        ("clear", Some("new")),
        ("compcat", Some("compact")),
        ("perm", Some("permission")),
        ("x", None),
        ("deploy", None),
    ] {
        let suggested = suggest(typed, ["compact", "permission"].into_iter());
        assert_eq!(suggested.as_deref(), expected, "{typed}");
    }
}

#[test]
fn every_synonym_leads_to_a_command() {
    let names: Vec<_> = Command::all().map(|command| command.name()).collect();
    assert!(SYNONYMS.iter().all(|(meant, _)| names.contains(meant)));
}

fn any_spelling(name: &str, styles: &[u8]) -> String {
    let wide = |c: char| char::from_u32(u32::from(c) + 0xFEE0).unwrap();
    let spell = |(c, style): (char, &u8)| match style {
        0 => c.to_ascii_uppercase().to_string(),
        1 => wide(c).to_string(),
        2 => wide(c.to_ascii_uppercase()).to_string(),
        3 => format!("{c}\u{200B}"),
        _ => c.to_string(),
    };
    name.chars().zip(styles).map(spell).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_spelling_gives_the_same_command(
        command in prop::sample::select(Command::all().collect::<Vec<_>>()),
        styles in prop::collection::vec(0..5u8, 8),
        lead in "[ 　\u{FEFF}\n]{0,2}[/／、] ?",
        trail in "[。.]?[ 　\n]{0,2}",
    ) {
        let text = format!("{lead}{}{trail}", any_spelling(command.name(), &styles));
        prop_assert_eq!(parse(&text), Parsed::Command(command));
    }

    #[test]
    fn text_without_a_leading_slash_is_a_prompt(text in "[\\p{L}\\p{N}]\\PC{0,20}") {
        prop_assert_eq!(parse(&text), Parsed::Prompt);
    }

    #[test]
    fn steering_text_stays_as_typed(text in "\\p{L}\\PC{0,20}[\\p{L}。.]") {
        let parsed = parse(&format!("/steer {text}"));
        prop_assert_eq!(parsed, Parsed::Command(Command::Steer(text.into())));
    }

    #[test]
    fn an_unknown_line_is_already_normal(text in "[/／][a-cＡ-Ｃ]{1,3}[ 　。]?\\PC{0,6}") {
        if let Parsed::Unknown { name, line } = parse(&text) {
            prop_assert_eq!(parse(&line), Parsed::Unknown { name, line });
        }
    }
}
