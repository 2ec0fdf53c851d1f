//! The chat page: who may use it, and a click-through in Chromium.

use larkrein_sim::feishu::{Feishu, Options, Say, USER};
use larkrein_sim::page::{ChatPage, Language, PageOptions};
use larkrein_sim::peers;
use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Bot, Socket, card, http, id_of, markdown, start_with, vector_card};
use super::node_sdk::node;

#[tokio::test]
async fn the_page_needs_its_token_and_a_loopback_host() {
    let feishu = Feishu::start();
    let page = ChatPage::start(&feishu, PageOptions::default()).unwrap();
    let http = http().build().unwrap();
    let (origin, token) = page.url().trim_end_matches('/').rsplit_once('/').unwrap();
    assert!(origin.starts_with("http://127.0.0.1:"));
    let cut = token.get(..31).unwrap();
    for (path, host, status) in [
        (format!("{token}/"), "127.0.0.1:1", 200),
        (format!("{token}/main.js"), "localhost:2", 200),
        (format!("{token}/"), "localhost.example.test", 403),
        (format!("{cut}/"), "localhost", 403),
        (format!("{cut}x/events"), "localhost", 403),
        (String::new(), "localhost", 403),
    ] {
        let response =
            http.get(format!("{origin}/{path}")).header("host", host).send().await.unwrap();
        assert_eq!(response.status(), status, "{path} {host}");
        assert_eq!(response.headers().contains_key("content-security-policy"), status == 200);
    }
    let form = reqwest::multipart::Form::new().text("text", "hi");
    http.post(format!("{origin}/{cut}x/say")).multipart(form).send().await.unwrap();
    assert_eq!(feishu.messages().len(), 0);
}

#[tokio::test]
async fn a_file_is_only_ever_a_download() {
    let feishu = Feishu::start();
    let page = ChatPage::start(&feishu, PageOptions::default()).unwrap();
    let file = feishu.message(&feishu.say(Say::file("page.html", "<h1>hi</h1>")));
    let url = format!("{}media/{}", page.url(), file.resources[0].key);
    let response = http().build().unwrap().get(url).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/octet-stream");
    assert_eq!(response.headers()["content-disposition"], "attachment");
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_person_clicks_through_the_page_on_a_desktop() {
    click_through(Language::En, 1280).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_person_clicks_through_the_page_on_a_phone() {
    click_through(Language::Zh, 375).await;
}

async fn click_through(language: Language, width: u32) {
    let (feishu, bot) = start_with(Options { rate_limits: false, ..Options::default() }).await;
    let options = PageOptions {
        banner: "Feishu and the <b>bot</b> are stand-ins.".into(),
        prompts: ["answer", "approval", "form", "stream"].map(String::from).into(),
        language,
    };
    let page = ChatPage::start(&feishu, options).expect("the page starts");
    let socket = bot.connect(&feishu).await;
    let mut person = node("page.cjs");
    person
        .env("PAGE_URL", page.url())
        .env("WIDTH", width.to_string())
        .env("CHROMIUM", peers::chromium());
    tokio::select! {
        status = person.status() => assert!(status.expect("node runs").success(), "{}", feishu.transcript()),
        () = play_bot(&feishu, &bot, socket, page.url()) => {}
    }
    assert_eq!(feishu.violations(), [""; 0]);
}

const ANSWER: &str = "#### Fixed\n\nThe parser dropped `Vec<String>` and **&#60;b&#62;tags&#60;/b&#62;**. \
    See [the guide](https://example.test/guide), not [this](javascript:void).<img src=x>\n\n\
    1. Reproduced it\n2. Changed one line\n    - 中文也可以\n\n\
    ```diff\n fn parse(text: &str) {\n-    strip(text)\n+    escape(text, Escape::Everything, \"a line too long for a phone\")\n }\n```\n\n\
    |Test|Result|\n|-|-|\n|one|ok|\n|two|ok|\n|three|ok|\n|four|ok|\n|five|ok|\n|six|ok|\n\n\
    > <font color='green'>42 passed</font>";

/// Shows a card for each suggestion, and otherwise says what it received.
async fn play_bot(feishu: &Feishu, bot: &Bot, mut socket: Socket, page_url: &str) {
    loop {
        let (envelope, frame) = socket.event().await;
        let event = &envelope["event"];
        if let Some(action) = event.get("action") {
            let text = json!({ "tag": "plain_text", "content": action.to_string() });
            let card =
                json!({ "type": "raw", "data": card(json!([{ "tag": "div", "text": text }])) });
            let toast = json!({ "type": "success", "content": "Received" });
            socket.respond(frame, json!({ "toast": toast, "card": card })).await;
            continue;
        }
        socket.ack(frame, json!({ "code": 200 })).await;
        let Some(id) = event["message"]["message_id"].as_str() else { continue };
        let reply = async |kind: &str, content: Value| {
            let body = json!({ "msg_type": kind, "content": content.to_string() });
            id_of(&bot.call(Method::POST, &format!("im/v1/messages/{id}/reply"), body).await)
        };
        let message = feishu.message(id);
        match message.text() {
            "answer" => {
                let mut answer = vector_card("table");
                let tag = json!({ "tag": "plain_text", "content": "12 s" });
                answer["header"]["text_tag_list"] =
                    json!([{ "tag": "text_tag", "text": tag, "color": "green" }]);
                answer["body"] = markdown(ANSWER)["body"].take();
                reply("interactive", answer).await;
            }
            "approval" => {
                let mut approval = vector_card("approval");
                let text = json!({ "tag": "plain_text", "content": "Really?" });
                approval["body"]["elements"][3]["columns"][0]["elements"][0]["confirm"] =
                    json!({ "title": text, "text": text });
                let id = reply("interactive", approval).await;
                let urgent = format!("im/v1/messages/{id}/urgent_app?user_id_type=open_id");
                bot.call(Method::PATCH, &urgent, json!({ "user_id_list": [USER] })).await;
            }
            "form" => {
                let mut form = vector_card("form");
                form["body"]["elements"][0]["elements"][1]["required"] = true.into();
                reply("interactive", form).await;
            }
            "stream" => {
                let entity =
                    json!({ "type": "card_json", "data": vector_card("streaming").to_string() });
                let made = bot.call(Method::POST, "cardkit/v1/cards", entity).await["data"].take();
                reply("interactive", json!({ "type": "card", "data": made })).await;
                let entity = made["card_id"].as_str().expect("an id");
                let path = format!("cardkit/v1/cards/{entity}/elements/answer/content");
                bot.call(Method::PUT, &path, json!({ "content": "Typing on", "sequence": 1 }))
                    .await;
            }
            "" => {
                let fields =
                    [("image_type", &b"message"[..]), ("image", &message.resources[0].bytes)];
                let uploaded = bot.upload("im/v1/images", &fields).await;
                let key = uploaded["data"]["image_key"].as_str().expect("a key");
                let label = json!({ "tag": "plain_text", "content": "Open" });
                let open = json!([{ "type": "open_url", "default_url": format!("{page_url}media/{key}") }]);
                let elements = json!([
                    { "tag": "markdown", "content": format!("![your picture]({key})") },
                    { "tag": "button", "text": label, "behaviors": open },
                ]);
                reply("interactive", card(elements)).await;
            }
            text => {
                let (kind, attached) = (&message.kind, message.resources.len());
                let place = message.parent.as_ref().map(|parent| feishu.message(parent));
                let place = place.as_ref().map_or("nothing", |parent| parent.text());
                let line = json!([{ "tag": "text", "text": format!("{kind} {text:?} +{attached} under {place}") }]);
                reply("post", json!({ "zh_cn": { "content": [line] } })).await;
            }
        }
    }
}
