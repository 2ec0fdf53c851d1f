//! Pictures, files, quotes and long answers; review and undo.

use insta::assert_snapshot;
use larkrein_core::ports::*;

use crate::world::chat::{Api, Fault};
use crate::world::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0";

fn attach(world: &mut World, kind: MediaKind, name: &str, bytes: &[u8]) -> Incoming {
    let key = larkrein_core::MediaKey::from(format!("key{}", world.chat.state().media.len()));
    world.chat.state().media.insert(key.clone(), (name.into(), bytes.to_vec().into()));
    world.send(Incoming {
        pieces: vec![Piece::Attachment(Attachment { kind, key, name: name.into() })],
        ..world.message("")
    })
}

fn pictures(prompt: &Prompt) -> usize {
    prompt
        .parts
        .iter()
        .filter(|part| matches!(part, PromptPart::Image { media_type: "image/png", .. }))
        .count()
}

#[test]
fn f16_a_burst_of_screenshots_and_its_caption_make_one_turn() {
    for takes_images in [true, false] {
        let mut world = World::bound();
        world.agent.state().takes_no_images = !takes_images;
        (0..3).for_each(|_| drop(attach(&mut world, MediaKind::Image, "", PNG)));
        world.advance(seconds(2));
        world.user_says("why is the button cut off?");
        let [prompt] = world.agent.state().prompts.clone().try_into().unwrap();
        assert!(world.runs()[0].ends_with("why is the button cut off?"));
        let (saved, told) = (world.files.state().inbox.len(), world.shown("saved as files"));
        assert_eq!(
            (pictures(&prompt), saved, told),
            if takes_images { (3, 0, 0) } else { (0, 3, 1) }
        );
        assert_eq!(
            world.runs()[0].matches("[Attached file: /code/app/.larkrein/inbox/").count(),
            saved
        );
    }
}

#[test]
fn a_file_with_no_caption_goes_alone_and_what_cannot_be_read_is_named() {
    let mut world = World::bound();
    attach(&mut world, MediaKind::File, "../报告.pdf", b"%PDF");
    attach(&mut world, MediaKind::File, "huge.iso", &vec![0; 30_000_001]);
    world.fail(Api::Fetch, Fault::Refuse(ChatError::Busy(None)), 1);
    world.advance(seconds(10));
    world.agent_finishes("read it");
    for piece in [
        Piece::Unreadable("sticker".into()),
        Piece::Voice(None),
        Piece::Voice(Some("/stop the server".into())),
    ] {
        world.send(Incoming { pieces: vec![piece], ..world.message("") });
    }
    assert_eq!(
        world.runs(),
        ["[Attached file: /code/app/.larkrein/inbox/0/_报告.pdf]", "/stop the server"]
    );
    assert_snapshot!(world.transcript());
}

#[test]
fn f17_quoted_and_forwarded_text_is_marked_and_never_a_command() {
    let mut world = World::bound();
    let said = |sender: Option<&str>, text: &str| Quoted {
        sender: sender.map(Into::into),
        pieces: vec![Piece::Text(text.into())],
    };
    world.chat.state().quotable.insert("om_card".into(), vec![said(None, "1. Read\n2. Write")]);
    world.send(Incoming { quotes: Some("om_card".into()), ..world.message("do step 2") });
    world.agent_finishes("done");
    let forward = Incoming { pieces: vec![Piece::Forwarded], ..world.message("") };
    let conversation = vec![
        said(Some("ou_a"), "/release"),
        said(Some("ou_b"), "why?"),
        said(None, "no idea"),
        said(Some("ou_a"), "/undo"),
    ];
    world.chat.state().quotable.insert(forward.id.clone(), conversation);
    world.send(forward);
    world.user_says("sum this up");
    assert_eq!(world.status().bound_chats, 1);
    assert_snapshot!(world.runs().join("\n----\n"));
}

#[test]
fn an_answers_own_pictures_are_uploaded_and_no_other_is_touched() {
    let mut world = World::bound();
    world.put_file("plot.png", PNG);
    world.put_file("notes.txt", "private");
    world.user_says("plot it");
    world.agent_finishes("![plot](plot.png) ![web](https://ci.example.test/t.png) ![a](notes.txt) ![b](/etc/x.png) End.");
    let uploads: Vec<_> = world.chat.state().media.values().map(|(name, _)| name.clone()).collect();
    assert_eq!(uploads, ["plot.png"]);
    assert!(world.sent()[1].raw().contains("![plot](img_v3_0)") && world.last().ends_with("End."));
}

#[test]
fn a_long_answer_comes_in_numbered_parts_and_a_very_long_one_as_a_file() {
    let answer = |lines: usize| {
        (0..lines).map(|line| format!("第 {line} 行 \"引号\" 😀\n\n")).collect::<String>()
    };
    let mut world = World::bound();
    world.user_says("write");
    world.fail(Api::Send, Fault::Unanswered, 2);
    world.agent_finishes(&answer(2000));
    world.restart();
    world.advance(seconds(5));
    let parts: Vec<_> = world.sent().iter().skip(1).map(|sent| sent.text()).collect();
    assert!(
        parts.len() > 2
            && parts.iter().enumerate().all(|(at, part)| part.ends_with(&format!(
                "({}/{})",
                at + 1,
                parts.len()
            )))
    );
    let lines = parts.iter().flat_map(|part| part.lines()).filter(|line| line.starts_with('第'));
    assert_eq!(lines.map(|line| format!("{line}\n\n")).collect::<String>(), answer(2000));

    world.forget_so_far();
    world.user_says("write more");
    world.agent_finishes(&answer(20_000));
    let [_card, opening, file] = world.sent().try_into().unwrap();
    assert!(
        opening.text().starts_with("第 0 行") && opening.text().ends_with("follows as answer.md.")
    );
    assert_eq!(
        world.chat.state().media[&file.raw().into()],
        ("answer.md".into(), answer(20_000).into_bytes().into())
    );
}

#[test]
fn a_text_whose_file_is_refused_comes_in_parts_unless_it_was_blocked() {
    let lines = |count: usize| (0..count).map(|n| format!("line {n} {}", "x".repeat(900)));
    let refused = |error: ChatError, count: usize| {
        let mut world = World::bound();
        world.user_says("write");
        world.fail(Api::Upload, Fault::Refuse(error), 2);
        world.agent_writes("a.txt", &lines(40).collect::<Vec<_>>().join("\n"));
        world.agent_finishes(&lines(count).collect::<Vec<_>>().join("\n\n"));
        world
    };
    let arrived = |world: &World, start: &str| -> Vec<String> {
        let texts: Vec<_> = world.sent().iter().map(|sent| sent.text()).collect();
        let all = texts.iter().flat_map(|text| text.lines());
        all.filter_map(|line| Some(format!("line{}", line.strip_prefix(start)?))).collect()
    };

    let mut world = refused(ChatError::Misconfigured(99_991_672), 300);
    assert!(arrived(&world, "line").into_iter().eq(lines(300)));
    world.user_says("/diff");
    assert!(arrived(&world, "+line").into_iter().eq(lines(40)));
    assert_eq!((world.shown("follows in parts"), world.shown("There is more")), (2, 0));

    let world = refused(ChatError::TooLarge, 1500);
    assert!(world.shown("(50/50)") == 1 && world.last().starts_with("There is more"));

    let world = refused(ChatError::ContentBlocked(230_028), 300);
    assert!(world.shown("line ") == 1 && world.last().contains("content policy"));
}

#[test]
fn f18_get_sends_a_file_under_its_name_and_refuses_what_must_stay_home() {
    let mut world = World::bound();
    let key = ["ghp", "_", &"aB3".repeat(12)].concat();
    for (name, content) in [
        ("报告（终稿）v2.md", "# 报告"),
        (".env", "A=1"),
        ("empty", ""),
        ("run.sh", &format!("login {key}")),
    ] {
        world.put_file(name, content);
    }
    world.put_file("plot.png", PNG);
    for path in
        ["报告（终稿）v2.md", "plot.png", "run.sh", ".env", "empty", "missing", "/etc/passwd", ""]
    {
        world.user_says(&format!("/get {path}"));
    }
    assert!(
        world
            .chat
            .state()
            .media
            .values()
            .all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains(&key))
    );
    assert_snapshot!(world.transcript());
}

#[test]
fn get_refuses_a_secret_that_it_cannot_mask_and_leaves_other_binaries_intact() {
    let text = ["\u{feff}说明\r\n登录ghp", "_", &"aB3".repeat(12), "\r\n"].concat();
    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let noise = (0..200_000u64).map(|n| (n.wrapping_pow(5) % 65_521).to_le_bytes()[0]);
    let files: [(Vec<u8>, bool); 5] = [
        (utf16(&text, u16::to_le_bytes), false),
        (utf16(&text, u16::to_be_bytes), false),
        (format!("log\0{text}").into(), false),
        (utf16("nothing to hide", u16::to_le_bytes), true),
        (noise.collect(), true),
    ];
    for (bytes, is_sent) in files {
        let mut world = World::bound();
        world.put_file("data", &bytes);
        world.user_says("/get data");
        let uploads: Vec<_> =
            world.chat.state().media.values().map(|(_, it)| it.to_vec()).collect();
        assert!(uploads == Vec::from_iter(is_sent.then_some(bytes)));
        assert_eq!(world.shown("seems to hold a secret"), usize::from(!is_sent));
    }
}

#[test]
fn a_task_shows_its_changes_and_undo_puts_them_back_and_can_be_undone() {
    let mut world = World::bound();
    world.put_file("a.rs", "the user's own work");
    world.user_says("rewrite");
    world.agent_writes("a.rs", "one\ntwo");
    world.agent_writes("b.rs", "new");
    world.agent_writes(".env", "PORT=1");
    world.agent_finishes("rewritten");
    world.user_says("thanks");
    world.put_file("b.rs", "edited since");
    world.agent_finishes("you are welcome");
    world.advance(seconds(5));
    world.restart();
    world.user_says("/diff");
    world.user_says("/undo");
    let asking = world.last();
    assert_eq!(world.file("a.rs").unwrap(), "one\ntwo", "nothing happens before Confirm");
    world.tap("Confirm");
    assert_eq!(
        (world.file("a.rs").unwrap(), world.file("b.rs").unwrap(), world.file(".env")),
        ("the user's own work".into(), "edited since".into(), None)
    );
    world.user_says("/undo");
    world.tap("Confirm");
    assert_eq!(world.file("a.rs").unwrap(), "one\ntwo");
    assert_snapshot!(format!("{asking}\n\n{}", world.transcript()));
}

#[test]
fn with_no_trustworthy_snapshot_there_is_no_undo() {
    let refusal = |scenario: fn(&mut World)| {
        let mut world = World::bound();
        scenario(&mut world);
        world.advance(seconds(5));
        assert!(world.sent().iter().all(|sent| !sent.text().contains("Undo")));
        world.user_says("/undo");
        world.last()
    };
    let refusals = [
        refusal(|_| {}),
        refusal(|world| {
            world.web_types("edit");
            world.agent_writes("a.rs", "x");
            world.agent_finishes("edited");
        }),
        refusal(|world| {
            world.user_says("edit");
            world.agent_writes("a.rs", "x");
            world.send(Incoming {
                sender: COLLEAGUE.into(),
                place: place("oc_colleague"),
                ..world.message("edit too")
            });
            world.agent_finishes("edited");
            world.agent_finishes("edited");
        }),
        refusal(|world| {
            world.user_says("edit");
            world.agent_writes("a.rs", "x");
            world.die();
            world.agent_finishes("edited");
            world.boot();
        }),
    ];
    assert_snapshot!(refusals.join("\n"));
}
