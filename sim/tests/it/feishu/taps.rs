//! Card callbacks.

use std::time::Duration;

use larkrein_sim::feishu::{ClickRace, OTHER_USER, Options, Tap};
use serde_json::json;

use super::client::{assert_shaped_like_vector, markdown, start, start_with, vector_card};

#[tokio::test]
async fn the_answer_to_a_tap_shows_a_toast_and_replaces_the_card() {
    let (feishu, bot) = start().await;
    let mut socket = bot.connect(&feishu).await;
    bot.send_card(vector_card("approval")).await;
    let card = feishu.wait_button("Deny").await;
    let tap = feishu.tap(&card, Tap::button("Deny").by(OTHER_USER));
    let (event, frame) = socket.event().await;
    assert_eq!(event["event"]["operator"]["open_id"], OTHER_USER);
    assert_eq!(event["event"]["action"]["value"], json!({ "a": "deny", "id": "ap_17" }));
    let toast = json!({ "type": "success", "content": "Done" });
    let replacement = json!({ "type": "raw", "data": markdown("Denied") });
    socket.respond(frame, json!({ "toast": toast, "card": replacement })).await;
    assert_eq!(tap.await.toast.unwrap().text, "Done");
    assert_eq!(feishu.message(&card.id).history(), [card.text(), "Denied"]);

    let tap = feishu.tap(&card, Tap::button("Deny").on_forwarded_copy());
    let (event, frame) = socket.event().await;
    assert_ne!(event["event"]["context"]["open_message_id"], card.id);
    socket.respond(frame, json!({ "card": replacement })).await;
    assert_eq!((tap.await.error, feishu.message(&card.id).versions.len()), (None, 2));
    assert_eq!(feishu.violations(), [""; 0]);
}

#[tokio::test]
async fn a_form_is_filled_by_name_or_label() {
    let (feishu, bot) = start().await;
    let mut socket = bot.connect(&feishu).await;
    let card = feishu.message(&bot.send_card(vector_card("form")).await);
    let full = Tap::button("Send").field("reason", "why not").field("Model", "deep");
    drop(feishu.tap(&card, full.field("targets", ["api", "web"]).field("Remember this", true)));
    let (event, _) = socket.event().await;
    assert_shaped_like_vector(&event, 3);
    assert_eq!(
        event["event"]["action"]["form_value"],
        json!({ "reason": "why not", "model": "deep", "targets": ["api", "web"], "remember": true })
    );

    drop(feishu.tap(&card, Tap::button("Send").terse()));
    assert_eq!(
        socket.event().await.0["event"]["action"],
        json!({ "tag": "button", "name": "submit_q_3", "timezone": "Asia/Shanghai", "form_value": {} })
    );
}

#[tokio::test]
#[should_panic = "the required field \"targets\" is empty"]
async fn a_multi_select_is_required_unless_it_says_otherwise() {
    let (feishu, bot) = start().await;
    let mut form = vector_card("form");
    form["body"]["elements"][0]["elements"][2].as_object_mut().unwrap().remove("required");
    feishu.tap(&feishu.message(&bot.send_card(form).await), "Send").await;
}

#[tokio::test]
async fn a_tap_without_a_good_answer_shows_an_error_and_never_comes_again() {
    let (feishu, bot) = start().await;
    let card = feishu.message(&bot.send_card(vector_card("approval")).await);
    assert_eq!(feishu.tap(&card, "Deny").await.error, Some(200341));

    let mut socket = bot.connect(&feishu).await;
    let tap = feishu.tap(&card, "Deny");
    socket.event().await;
    feishu.advance(Duration::from_secs(3));
    assert_eq!(tap.await.error, Some(200341));
    for (response, code) in [
        (json!({ "card": { "type": "raw", "data": markdown("x").to_string() } }), 200672),
        (json!({ "card": { "type": "raw", "data": { "elements": [] } } }), 200673),
    ] {
        let tap = feishu.tap(&card, "Deny");
        let (_, frame) = socket.event().await;
        socket.respond(frame, response).await;
        assert_eq!(tap.await.error, Some(code));
    }
    feishu.advance(Duration::from_hours(8));
    socket.expect_quiet().await;
    assert_eq!(feishu.violations().len(), 2);
}

#[tokio::test]
async fn a_patch_that_races_a_tap_is_lost() {
    for (click_race, code) in [(ClickRace::Lock, 230099), (ClickRace::Revert, 0)] {
        let (feishu, bot) = start_with(Options { click_race, ..Options::default() }).await;
        let mut socket = bot.connect(&feishu).await;
        let card = feishu.message(&bot.send_card(vector_card("approval")).await);
        let tap = feishu.tap(&card, "Deny");
        let (_, frame) = socket.event().await;
        assert_eq!(bot.patch(&card.id, markdown("Denied")).await["code"], code);
        socket.ack(frame, json!({ "code": 200 })).await;
        assert_eq!(tap.await.error, None);
        assert_eq!(feishu.message(&card.id).text(), card.text());
    }
}
