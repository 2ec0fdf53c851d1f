//! Sending, reading back and media.

use std::time::Duration;

use larkrein_sim::feishu::{CHAT, CallKind, GROUP, Options, Say, USER};
use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Bot, PNG, answer, http, id_of, markdown, start, start_with, text};

fn each<'a>(answer: &'a Value, pointer: &str) -> Vec<&'a str> {
    let items = answer["data"]["items"].as_array().unwrap_or_else(|| panic!("no items: {answer}"));
    items.iter().map(|item| item.pointer(pointer).and_then(Value::as_str).unwrap_or("")).collect()
}

#[tokio::test]
async fn a_uuid_is_remembered_for_an_hour() {
    let (feishu, bot) = start().await;
    let mut body = text("once");
    body["uuid"] = "u-1".into();
    let send = async || id_of(&answer(bot.sending(CHAT, body.clone())).await);
    let first = send().await;
    feishu.advance(Duration::from_mins(59));
    assert_eq!(send().await, first);
    feishu.advance(Duration::from_mins(1));
    assert_ne!(send().await, first);
    assert_eq!(feishu.transcript(), "bot   once\nbot   once\n");
    assert_eq!((feishu.spent(), feishu.count(CallKind::Token)), (3, 1));
}

#[tokio::test]
async fn tokens_overlap_expire_and_can_be_revoked() {
    let (feishu, first) = start().await;
    let code = async |bot: &Bot| bot.get("bot/v3/info").await["code"].clone();
    feishu.advance(Duration::from_mins(90));
    assert_eq!(Bot::log_in(&feishu, http()).await.token, first.token);
    feishu.advance(Duration::from_mins(1));
    let second = Bot::log_in(&feishu, http()).await;
    assert_eq!([code(&first).await, code(&second).await], [0, 0]);
    feishu.advance(Duration::from_mins(29));
    assert_eq!([code(&first).await, code(&second).await], [99_991_663, 0]);
    feishu.revoke_tokens();
    assert_eq!(code(&second).await, 99_991_663);
}

#[tokio::test]
async fn what_no_correct_client_sends_is_refused_and_noted() {
    let (feishu, bot) = start().await;
    let typed = |kind, content: Value| json!({ "msg_type": kind, "content": content.to_string() });
    let link = json!({ "zh_cn": { "content": [[{ "tag": "md", "text": "[a](src/a.rs)" }]] } });
    let cases = [
        (json!({ "msg_type": "text", "content": { "text": "an object" } }), 9499),
        (json!({ "msg_type": "text", "content": "{}", "uuid": "u".repeat(51) }), 99_992_402),
        (text(&"x".repeat(150_000)), 230025),
        (typed("interactive", markdown(&"x".repeat(30_000))), 230025),
        (typed("interactive", markdown("![never uploaded](img_v3_1)")), 230099),
        (typed("post", link), 230001),
        (typed("file", json!({ "file_key": "file_v3_1" })), 230017),
    ];
    for (body, code) in &cases {
        assert_eq!(answer(bot.sending(CHAT, body.clone())).await["code"], *code);
    }
    assert_eq!((feishu.violations().len(), feishu.sent().len()), (cases.len(), 0));
}

#[tokio::test]
async fn a_card_can_be_patched_for_fourteen_days_and_read_back() {
    let (feishu, bot) = start().await;
    let id = bot.send_card(markdown("one")).await;
    let (updated, _) = tokio::join!(feishu.wait_text("two"), bot.patch(&id, markdown("two")));
    assert_eq!(updated.history(), ["one", "two"]);
    let path = format!("im/v1/messages/{id}");
    assert!(!each(&bot.get(&path).await, "/body/content")[0].contains("two"));
    let whole = bot.get(&format!("{path}?card_msg_content_type=user_card_content")).await;
    assert_eq!(each(&whole, "/body/content"), [markdown("two").to_string()]);

    let urgent = format!("{path}/urgent_app?user_id_type=open_id");
    bot.call(Method::PATCH, &urgent, json!({ "user_id_list": [USER] })).await;
    assert_eq!(feishu.message(&id).urgent, [USER]);

    feishu.advance(Duration::from_hours(14 * 24));
    let bot = Bot::log_in(&feishu, http()).await;
    assert_eq!(bot.patch(&id, markdown("late")).await["code"], 230031);
    feishu.recall(&id);
    assert_eq!(bot.patch(&id, markdown("gone")).await["code"], 230011);
}

#[tokio::test]
async fn listing_pages_by_time_and_keeps_topics_apart() {
    let (feishu, bot) = start().await;
    let [late, _, first, second] =
        [9000, 1999, 2000, 2000].map(|time| feishu.say(Say::text("x").at(time)));
    feishu.recall(&second);
    let mut reply = text("in the topic");
    reply["reply_in_thread"] = true.into();
    let reply = bot.call(Method::POST, &format!("im/v1/messages/{late}/reply"), reply).await;

    let list = format!("im/v1/messages?container_id_type=chat&container_id={CHAT}&start_time=2");
    let page = bot.get(&format!("{list}&page_size=2")).await;
    assert_eq!(each(&page, "/message_id"), [&first, &second]);
    assert_eq!(page["data"]["items"][1]["deleted"], true);
    let token = [("page_token", page["data"]["page_token"].as_str().unwrap())];
    let page = answer(bot.request(Method::GET, &list).query(&token)).await;
    assert_eq!(
        (each(&page, "/message_id"), &page["data"]["has_more"]),
        (vec![&*late], &json!(false))
    );

    let thread = reply["data"]["thread_id"].as_str().unwrap();
    let topic =
        bot.get(&format!("im/v1/messages?container_id_type=thread&container_id={thread}")).await;
    assert_eq!(each(&topic, "/sender/sender_type"), ["user", "app"]);
    assert_eq!(bot.get(&format!("{list}000000000000")).await["code"], 99_992_402);
}

#[tokio::test]
async fn attachments_download_except_from_a_forwarded_conversation() {
    let (feishu, bot) = start().await;
    let file = feishu.message(&feishu.say(Say::file("a.txt", "hello")));
    let path = format!("im/v1/messages/{}/resources/{}", file.id, file.resources[0].key);
    let download = bot.request(Method::GET, &format!("{path}?type=file")).send().await.unwrap();
    assert_eq!(download.bytes().await.unwrap(), "hello");
    assert_eq!(bot.get(&format!("{path}?type=image")).await["code"], 234001);

    let forward = feishu.say(Say::forwarded([Say::text("red"), Say::image(PNG)]));
    let read = bot.get(&format!("im/v1/messages/{forward}")).await;
    assert_eq!(each(&read, "/upper_message_id"), ["", &forward, &forward]);
    let image: Value = serde_json::from_str(each(&read, "/body/content")[2]).unwrap();
    let key = image["image_key"].as_str().unwrap();
    let path = format!("im/v1/messages/{forward}/resources/{key}?type=image");
    assert_eq!(bot.get(&path).await["code"], 234043);
}

#[tokio::test]
async fn uploads_are_checked_and_can_then_be_sent() {
    let (feishu, bot) = start().await;
    let image = async |bytes| {
        bot.upload("im/v1/images", &[("image_type", b"message"), ("image", bytes)]).await
    };
    let wide = [&PNG[..16], &12_001_u32.to_be_bytes(), &PNG[20..]].concat();
    let heavy = [PNG, &vec![0; 10 << 20]].concat();
    for (bytes, code) in
        [(&b""[..], 234010), (b"<svg/>", 234011), (&wide, 234039), (&heavy, 234006)]
    {
        assert_eq!(image(bytes).await["code"], code);
    }
    let key = image(PNG).await["data"]["image_key"].take();
    bot.send_card(markdown(&format!("![chart]({})", key.as_str().unwrap()))).await;
    assert_eq!(bot.send("file", json!({ "file_key": key })).await["code"], 230055);

    let fields =
        [("file_type", &b"stream"[..]), ("file_name", "构建.log".as_bytes()), ("file", b"ok")];
    let file = bot.upload("im/v1/files", &fields).await["data"].take();
    let sent = feishu.message(&id_of(&bot.send("file", file).await));
    assert_eq!((sent.text(), sent.resources[0].bytes.as_slice()), ("构建.log", &b"ok"[..]));
}

#[tokio::test]
async fn scopes_the_allowance_and_the_content_audit_refuse_calls() {
    let (feishu, bot) = start().await;
    let send = async |words| answer(bot.sending(CHAT, text(words))).await["code"].take();
    feishu.set_scope("im:message:send_as_bot", false);
    assert_eq!(send("a").await, 99_991_672);
    let scopes = bot.get("application/v6/scopes").await["data"]["scopes"].take();
    let withdrawn = json!({ "scope_name": "im:message:send_as_bot", "grant_status": 2 });
    assert!(scopes.as_array().unwrap().contains(&withdrawn));
    feishu.set_scope("im:message:send_as_bot", true);

    feishu.set_content_audit(true);
    for (words, code) in [
        ("git@host.tld", 230028),
        ("a＠b\u{200b}.com.", 230028),
        ("git[at]host.tld react@18.2 @bob.", 0),
    ] {
        assert_eq!(send(words).await, code, "{words}");
    }
    feishu.set_allowance(Some(1));
    assert_eq!([send("a").await, send("b").await], [0, 99_991_403]);
    assert_eq!(feishu.violations(), [""; 0]);
}

#[tokio::test]
async fn a_chat_takes_five_sends_a_second() {
    let (feishu, bot) = start_with(Options::default()).await;
    let send = async |chat| answer(bot.sending(chat, text("x"))).await["code"].take();
    // A slow machine may need more than six tries to make six within a second.
    let mut accepted = 0;
    while send(CHAT).await == 0 {
        accepted += 1;
    }
    assert!(accepted >= 5);
    assert_eq!(feishu.calls().last().unwrap().code, Some(230020));
    assert_eq!(send(GROUP).await, 0);
    feishu.advance(Duration::from_secs(1));
    assert_eq!(send(CHAT).await, 0);
}
