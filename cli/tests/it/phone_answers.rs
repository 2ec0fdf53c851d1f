//! Every answer arrives whole and readable, and files come back when asked for.

use std::os::unix::fs::symlink;
use std::sync::Arc;

use larkrein_sim::feishu::{CallKind, Fault, Message, live_tags};

use crate::phone::{PNG, api_key, content};
use crate::rig::Rig;

const END: &str = "THE-END";

/// The cards that `markdown` arrives in.
async fn answer(rig: &Rig, markdown: &str) -> Vec<Arc<Message>> {
    rig.put("answer.txt", format!("{markdown}\n\n{END}"));
    parts_after(rig, &rig.feishu.say("!say-file answer.txt")).await
}

async fn parts_after(rig: &Rig, asked: &str) -> Vec<Arc<Message>> {
    rig.after(asked, END).await;
    let later = rig.feishu.messages().into_iter().skip_while(|it| it.id != asked).skip(1);
    later.filter(|message| message.title().is_empty()).collect()
}

fn joined(parts: &[Arc<Message>]) -> String {
    parts.iter().map(|part| part.text()).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_each_once_in_order(text: &str, pieces: impl IntoIterator<Item = String>) {
    let mut last = 0;
    for piece in pieces {
        let places: Vec<_> = text.match_indices(&piece).map(|(at, _)| at).collect();
        assert!(matches!(places[..], [at] if at >= last), "{piece} is at {places:?}");
        last = places[0];
    }
}

#[tokio::test]
async fn f01_every_cell_of_many_tables_arrives_even_where_feishu_refuses_the_card() {
    let rig = Rig::scripted("").await;
    let table = |n| format!("## Service {n}\n\n| Key | Value |\n|---|---|\n| k{n}. | v{n}. |\n\n");
    let tables: String = (1..=8).map(table).collect();
    let cells = || (1..=8).flat_map(|n| [format!("k{n}."), format!("v{n}.")]);
    let parts = answer(&rig, &tables).await;
    assert!(parts.len() > 1 && parts.iter().all(|part| part.is_card()));
    assert_each_once_in_order(&joined(&parts), cells());

    let asked = rig.feishu.say("!wait go\n!say-file answer.txt");
    rig.titled(&asked, "Working").await;
    let refusal = rig.feishu.inject(Fault::card_rejected().on(CallKind::Send).once());
    rig.put("go", "");
    let parts = parts_after(&rig, &asked).await;
    assert_eq!((refusal.hits(), parts[0].is_card()), (1, false));
    assert_each_once_in_order(&joined(&parts), cells());
    rig.finish();
}

#[tokio::test]
async fn f02_only_the_workspaces_pictures_are_shown_and_markup_stays_text() {
    let rig = Rig::scripted("").await;
    rig.put("图 表/trend.png", PNG);
    std::fs::write(rig.path("outside.png"), PNG).unwrap();
    symlink(rig.path("outside.png"), rig.workspace().join("link.png")).unwrap();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = format!("http://{}/trend.png", server.local_addr().unwrap());
    let code = "let v: Vec<String> = a && b; // **not bold** &amp;";
    let markdown = format!(
        "Coverage rose. ![remote]({address}) Next: the parser.\n\n\
         ![local](<图 表/trend.png>) ![escape](link.png) ![gone](gone.png)\n\n\
         It returns Vec<String>. <at id=all></at> See [the entry](src/main.rs#L3).\n\n\
         The key is {}.\n\n```rust\n{code}\n```",
        api_key()
    );
    let parts = answer(&rig, &markdown).await;
    let [card] = &parts[..] else { panic!("one card is enough") };
    for visible in [
        "Coverage rose.",
        "Next: the parser.",
        "link.png",
        "gone.png",
        "It returns Vec<String>. <at id=all></at>",
        "the entry",
        "src/main.rs",
        "The key is [secret:",
        code,
    ] {
        assert!(card.text().contains(visible), "{visible}");
    }
    assert!(card.content().contains(&format!("[remote]({address})")));
    assert_eq!(card.content().matches("img_v3_").count(), 1);
    assert_eq!(rig.feishu.count(CallKind::UploadImage), 1);
    assert!(!live_tags(card.content()).contains(&"at"));
    assert!(server.accept().is_err(), "an address that the agent wrote was fetched");

    rig.feishu.set_scope("im:resource", false);
    let parts = answer(&rig, "Here: ![local](<图 表/trend.png>)").await;
    assert!(joined(&parts).contains("图 表/trend.png"));
    rig.finish();
}

#[tokio::test]
async fn f03_a_long_chinese_answer_comes_in_numbered_parts_and_a_longer_one_as_a_file() {
    let rig = Rig::scripted("").await;
    let sentence = |n| format!("第{n}句：{}👨‍👩‍👧。", "春江潮水连海平".repeat(7));
    let row = |n| format!("| 行{n}号 | {} |\n", "海上明月".repeat(5));
    let line = |n| format!("    let 值{n}: Vec<&str> = vec![\"*_\\\\n\"];\n");
    let markdown = format!(
        "{}\n\n| 序号 | 诗句 |\n|---|---|\n{}\n```rust\n{}```",
        (0..400).map(sentence).collect::<String>(),
        (0..400).map(row).collect::<String>(),
        (0..900).map(line).collect::<String>(),
    );
    let parts = answer(&rig, &markdown).await;
    for (index, part) in parts.iter().enumerate() {
        let (text, source) = (part.text(), part.content());
        assert!(text.ends_with(&format!("({}/{})", index + 1, parts.len())));
        assert!(serde_json::to_string(source).unwrap().len() <= 24 << 10);
        assert_eq!(text.contains("海上明月"), text.contains("诗句"), "a table lacks its header");
        assert_eq!(text.contains("let 值"), source.contains("```rust"), "code lacks its fence");
    }
    let text = joined(&parts);
    assert_eq!(text.matches(['春', '👧']).count(), 400 * 8);
    let rows = (0..400).map(|n| format!("行{n}号"));
    assert_each_once_in_order(&text, rows.chain((0..900).map(|n| line(n).trim_end().into())));

    let longer = format!("{}\n\n{}", api_key(), markdown.repeat(2));
    rig.put("answer.txt", &longer);
    let opening = rig.ask("!say-file answer.txt", "All of it follows as answer.md").await;
    assert!(opening.text().contains("[secret:"));
    let file = rig.media(&opening.id).await;
    let (masked, rest) = str::from_utf8(content(&file)).unwrap().split_once("\n\n").unwrap();
    assert_eq!(file.text(), "answer.md");
    assert!(masked.starts_with("[secret:") && rest == markdown.repeat(2));

    rig.feishu.set_scope("im:resource", false);
    let text = joined(&answer(&rig, &markdown.repeat(2)).await);
    assert!(text.contains("follows in parts"));
    assert_eq!(text.matches(['春', '👧']).count(), 2 * 400 * 8);
    rig.finish();
}

#[tokio::test]
async fn f18_get_sends_files_under_their_own_names() {
    let rig = Rig::scripted("").await;
    rig.ask("/get notes.md", "No session is bound").await;
    rig.ask("/new app", "New scripted session").await;
    let get = async |typed: &str| rig.media(&rig.feishu.say(format!("/get {typed}"))).await;

    let name = "报告（终稿） v2.md";
    rig.put(&format!("文档/{name}"), "# 报告\n");
    for typed in ["文档/§", "./文档/../文档/§", "~/code/app/文档/§", "“文档/§”", "`文档/§`"]
    {
        let file = get(&typed.replace('§', name)).await;
        assert_eq!((file.text(), content(&file)), (name, "# 报告\n".as_bytes()));
    }
    let binary = b"\0\xffsome readable text";
    rig.put("build.bin", binary);
    assert_eq!(content(&*get("build.bin").await), binary);
    rig.put("keyed.bin", [b"\0\xff", api_key().as_bytes()].concat());
    rig.ask("/get keyed.bin", "seems to hold a secret").await;

    rig.put("shot.png", PNG);
    let picture = get("shot.png").await;
    assert_eq!((picture.kind.as_str(), content(&picture)), ("image", PNG));
    // A screenshot of a whole page has more rows than Feishu takes in a picture.
    let mut tall = PNG.to_vec();
    tall[20..24].copy_from_slice(&20_000_u32.to_be_bytes());
    rig.put("page.png", &tall);
    let file = get("page.png").await;
    assert_eq!((file.text(), content(&file)), ("page.png", &tall[..]));

    rig.put("run.log", [b"\xb2\xe2 key=", api_key().as_bytes(), b"\nnext\n"].concat());
    let log = get("run.log").await;
    assert!(content(&log).starts_with(b"\xb2\xe2 key=[secret:"));
    assert!(content(&log).ends_with(b"]\nnext\n"));
    rig.after(&log.id, "this copy differs from the original").await;
    assert_eq!(rig.count("this copy differs"), 1);
    rig.finish();
}

#[tokio::test]
async fn get_says_why_a_file_stays_home() {
    let rig = Rig::scripted("").await;
    rig.ask("/new app", "New scripted session").await;
    let at = |name| rig.workspace().join(name);
    std::fs::write(rig.code().join("beside.txt"), "private").unwrap();
    for name in [".env", "deploy/id_ed25519", ".git/config"] {
        rig.put(name, "private");
    }
    rig.put("empty.txt", "");
    symlink(rig.code().join("beside.txt"), at("out.txt")).unwrap();
    symlink(rig.code(), at("up")).unwrap();
    symlink(".env", at("harmless.txt")).unwrap();
    std::fs::File::create(at("huge.bin")).unwrap().set_len(30_000_001).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(at("pipe")).status().unwrap().success());

    let config = rig.config_file().display().to_string();
    for (paths, reason) in [
        (&["../beside.txt", "../absent", "out.txt", "up/beside.txt", &config][..], "leads outside"),
        (&[".env", "deploy/id_ed25519", ".git/config", "harmless.txt"], "hold credentials"),
        (&["deploy", "pipe"], "not a regular file"),
        (&["absent.txt"], "no such file"),
        (&["empty.txt"], "is empty"),
        (&["huge.bin"], "limit of 30 MB"),
        (&[""], "Write /get with the path"),
    ] {
        for path in paths {
            rig.ask(format!("/get {path}"), reason).await;
        }
    }
    assert_eq!(rig.feishu.count(CallKind::UploadFile), 0);

    rig.put("notes.md", "text");
    rig.feishu.set_scope("im:resource", false);
    rig.ask("/get notes.md", "im:resource").await;
    rig.finish();
}
