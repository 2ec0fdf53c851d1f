//! CardKit entities.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Bot, id_of, markdown, start, vector_card};

/// Returns the entity's path and its message's id.
async fn send_entity(bot: &Bot) -> (String, String) {
    let card = json!({ "type": "card_json", "data": vector_card("streaming").to_string() });
    let made = bot.call(Method::POST, "cardkit/v1/cards", card).await;
    let content = json!({ "type": "card", "data": made["data"] });
    let message = id_of(&bot.send("interactive", content.clone()).await);
    assert_eq!(bot.send("interactive", content).await["code"], 230099, "an entity is sent once");
    (format!("cardkit/v1/cards/{}", made["data"]["card_id"].as_str().expect("an id")), message)
}

#[tokio::test]
async fn text_streams_in_sequence_for_ten_minutes() {
    let (feishu, bot) = start().await;
    let (card, message) = send_entity(&bot).await;
    let write = async |sequence, text| {
        let body = json!({ "sequence": sequence, "content": text });
        bot.call(Method::PUT, &format!("{card}/elements/answer/content"), body).await["code"].take()
    };
    assert_eq!([write(2, "He").await, write(2, "Hell").await], [0, 300317]);
    feishu.advance(Duration::from_mins(10));
    assert_eq!([write(3, "Hell").await, write(4, "Hell").await], [200850, 300309]);

    let settings = json!({ "config": { "streaming_mode": true } }).to_string();
    let reopen = json!({ "sequence": 5, "settings": settings });
    bot.call(Method::PATCH, &format!("{card}/settings"), reopen).await;
    assert_eq!(write(6, "Hello").await, 0);
    assert_eq!(feishu.message(&message).text(), "Working\nHello");

    let whole = json!({ "type": "card_json", "data": markdown("Done").to_string() });
    bot.call(Method::PUT, &card, json!({ "sequence": 7, "card": whole })).await;
    assert_eq!(write(8, "more").await, 300309);
    assert_eq!((feishu.message(&message).text(), feishu.violations()), ("Done", vec![]));
}

#[tokio::test]
async fn elements_are_added_changed_and_removed() {
    let (feishu, bot) = start().await;
    let (card, message) = send_entity(&bot).await;
    let element = |id| json!({ "tag": "markdown", "element_id": id, "content": id });
    let list = |id| json!([element(id)]).to_string();
    let before =
        json!({ "type": "insert_before", "target_element_id": "answer", "elements": list("a") });
    let steps: [(_, _, Value, _); 5] = [
        (Method::POST, "", json!({ "type": "append", "elements": list("z") }), "… z"),
        (Method::POST, "", before, "a … z"),
        (Method::PUT, "/a", json!({ "element": element("b").to_string() }), "b … z"),
        (Method::PATCH, "/z", json!({ "partial_element": r#"{"content":"y"}"# }), "b … y"),
        (Method::DELETE, "/answer", json!({}), "b y"),
    ];
    for (sequence, (method, path, mut body, expected)) in (1..).zip(steps) {
        body["sequence"] = sequence.into();
        bot.call(method, &format!("{card}/elements{path}"), body).await;
        assert_eq!(
            feishu.message(&message).text().replace('\n', " "),
            format!("Working {expected}")
        );
    }
}
