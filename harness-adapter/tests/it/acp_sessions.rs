//! What can be asked of an ACP agent's session beyond the contract, and the demo's scripts.

use larkrein_core::ports::{
    AgentCommand, Ending, Follow, HarnessError, ModelChoice, Prompt, PromptPart, Response,
    SessionEvent as Event,
};
use larkrein_sim::agent::{SUGGESTIONS, sample_project};
use serde_json::json;

use crate::acp_scripted::Scripted;
use crate::driver::{answer, asked, ending, prompt};

fn with_picture(text: &str) -> Prompt {
    let mut prompt = prompt(text);
    prompt.parts.push(PromptPart::Image { media_type: "image/png", bytes: vec![7; 1000].into() });
    prompt
}

#[tokio::test]
async fn a_configured_mode_is_used_or_nothing_runs() {
    let mut agent = Scripted::new();
    agent.settings.mode = Some("auto".into());
    let (mut driver, session) = agent.session().await;
    assert!(asked(&driver.turn(&session, "!run touch ran").await).is_empty());
    assert!(agent.workspace.join("ran").exists());
    driver.shutdown().await;

    agent.settings.mode = Some("carefull".into());
    let mut driver = agent.driver().await;
    let refused = driver.harness.prompt(&session, &prompt("Hello")).await;
    assert_eq!(refused, Err(HarnessError::Refused("UNKNOWN_MODE".into())));
    assert_eq!(agent.journal().len(), 1);
    driver.shutdown().await;
}

#[tokio::test]
async fn a_model_is_chosen_for_one_session_and_outlasts_its_conversation() {
    let agent = Scripted::with_quirk("no-load");
    let (mut driver, session) = agent.session().await;
    let (other, harness) = (driver.create(&agent.workspace).await, driver.harness.clone());
    let choice = |model: &str, effort: &str| ModelChoice {
        provider: "scripted".into(),
        model: model.into(),
        effort: Some(effort.into()),
    };
    for (wrong, code) in
        [(choice("tiny", "low"), "UNKNOWN_MODEL"), (choice("swift", "x"), "UNKNOWN_EFFORT")]
    {
        let refused = harness.select_model(&session, &wrong).await;
        assert_eq!(refused, Err(HarnessError::Refused(code.into())));
    }
    harness.select_model(&session, &choice("thorough", "high")).await.unwrap();
    let catalogue = harness.models(&session).await.unwrap();
    assert_eq!(catalogue.current, Some(choice("thorough", "high")));
    assert_eq!(catalogue.models[1].efforts, ["low", "high"]);

    driver.turn(&session, "!exit").await;
    for (session, expected) in
        [(session, "thorough, effort high"), (other, "swift, effort default")]
    {
        assert!(answer(&driver.turn(&session, "!describe").await).unwrap().contains(expected));
    }
    driver.shutdown().await;
}

#[tokio::test]
async fn its_own_commands_run_as_prompts() {
    let agent = Scripted::new();
    let (mut driver, session) = agent.session().await;
    let commands = driver.harness.commands(&session).await.unwrap();
    assert_eq!(commands, [AgentCommand { name: "about".into(), as_prompt: true }]);
    assert!(answer(&driver.turn(&session, "/about").await).unwrap().starts_with("mode default"));
    driver.shutdown().await;
}

#[tokio::test]
async fn what_the_agent_cannot_take_never_reaches_it() {
    let agent = Scripted::with_quirk("no-images");
    std::fs::write(agent.state_dir.join("no-steering"), "").unwrap();
    let (mut driver, session) = agent.session().await;
    let harness = driver.harness.clone();
    assert_eq!(harness.prompt(&session, &with_picture("Look")).await, Err(HarnessError::NoImages));
    let steering = |text| Prompt { steer: true, ..prompt(text) };
    harness.prompt(&session, &steering("!wait go")).await.unwrap();
    assert_eq!(harness.prompt(&session, &steering("Left")).await, Err(HarnessError::Unsupported));
    assert!(harness.sessions().await.unwrap()[0].running);

    std::fs::write(agent.workspace.join("go"), "").unwrap();
    driver.until_ended(&session).await;
    assert_eq!(agent.journal().len(), 1);
    driver.shutdown().await;
}

#[tokio::test]
async fn a_long_turn_is_replayed_within_bounds_with_its_text_and_title() {
    let agent = Scripted::new();
    let (mut driver, session) = agent.session().await;
    driver.harness.follow(&session, Follow { number: 0, from: None, typing: true }).await.unwrap();
    driver.prompt(&session, "Big\n!tools 1000\n!say So far\n!wait").await;
    let typing = Event::Typing("So far".into());
    let live = driver.until(&session, |event| *event == typing).await;
    assert_eq!(live.iter().filter(|it| matches!(it, Event::ToolEnded { .. })).count(), 1000);

    driver.harness.follow(&session, Follow { number: 0, from: None, typing: true }).await.unwrap();
    let replay = driver.until(&session, |event| matches!(event, Event::CaughtUp { .. })).await;
    assert!(matches!(
        replay[..3],
        [Event::Replaying(_), Event::TurnStarted(_), Event::Claimed { .. }]
    ));
    assert!(replay.len() < 300, "{}", replay.len());
    assert!(replay.contains(&typing) && replay.contains(&Event::Titled("Big".into())));
    driver.shutdown().await;
}

#[tokio::test]
async fn unknown_requests_are_refused_and_an_oversized_update_is_skipped() {
    let mut agent = Scripted::new();
    let opening = json!({"id": 1, "result": {"protocolVersion": 1}});
    let script = format!(
        r#"read _; echo '{opening}'; read _
        printf '{{"method":"session/update","params":"'; head -c 17000000 /dev/zero; echo '"}}'
        echo '{{"id":"x","method":"fs/read_text_file"}}'; read -r reply
        case $reply in *-32601*'"id":"x"'*) echo '{{"id":2,"result":{{"sessionId":"s"}}}}';; esac"#
    );
    agent.settings.command = vec!["sh".into(), "-c".into(), script + "; read _"];
    let mut driver = agent.driver().await;
    assert_eq!(driver.harness.create(&agent.workspace).await, Ok("s".into()));
    driver.shutdown().await;
}

#[tokio::test]
async fn the_demo_really_fixes_its_project() {
    let agent = Scripted::new();
    sample_project(&agent.workspace).unwrap();
    let (mut driver, session) = agent.session().await;
    let [explain, check, repair, watch, prices, _] = SUGGESTIONS;
    for (text, response, expected) in [
        (check.zh, Response::Reject, "**没有运行**"),
        (check.en, Response::Allow, "| FAIL | 12x3 | 36 | 15 |"),
        (repair.zh, Response::Allow, "**全部通过**"),
    ] {
        driver.prompt(&session, text).await;
        let request = asked(&driver.until_asked(&session).await)[0].id.clone();
        driver.respond(&session, &request, &response).await.unwrap();
        let turn = driver.until_ended(&session).await;
        assert!(answer(&turn).unwrap().contains(expected), "{:?}", answer(&turn));
    }
    assert!(answer(&driver.turn(&session, explain.en).await).unwrap().contains("price * count"));
    assert!(answer(&driver.turn(&session, prices.en).await).unwrap().len() > 24 << 10);

    driver.prompt(&session, watch.en).await;
    driver.until(&session, |event| matches!(event, Event::ToolEnded { .. })).await;
    driver.cancel(&session).await;
    assert_eq!(ending(&driver.until_ended(&session).await), &Ending::Stopped);

    let file = agent.workspace.join("my notes.txt");
    std::fs::write(&file, "12345").unwrap();
    let attached = with_picture(&format!("Saved at {}, thanks", file.display()));
    driver.harness.prompt(&session, &attached).await.unwrap();
    let turn = driver.until_ended(&session).await;
    for expected in ["`image/png`, 1000 bytes", "`my notes.txt`, 5 bytes", "scripted", repair.en] {
        assert!(answer(&turn).unwrap().contains(expected), "{:?}", answer(&turn));
    }
    driver.shutdown().await;
}
