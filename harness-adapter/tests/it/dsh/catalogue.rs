//! Sessions, models, pictures and dsh's own commands.

use larkrein_core::ports::{Harness, HarnessError, ModelChoice, SessionRef};

use super::bridge::{CURRENT, Scene, picture, prompt};

fn choice(model: &str, effort: Option<&str>) -> ModelChoice {
    ModelChoice {
        provider: "deepseek-official".into(),
        model: model.into(),
        effort: effort.map(Into::into),
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_model_is_changed_for_one_session_only() {
    let mut scene = Scene::new(CURRENT).await;
    let (dsh, session) = (scene.bridge.dsh.clone(), scene.session.clone());
    let default = scene.web.default_model().await;
    let catalogue = dsh.models(&session).await.unwrap();
    assert_eq!(catalogue.current, Some(choice("deepseek-flash", None)));
    let pro = catalogue.models.iter().find(|model| model.id == "deepseek-v4-pro").unwrap();
    assert_eq!(pro.efforts, ["off", "low", "high", "max"]);

    let other = SessionRef { id: dsh.create(&session.workspace).await.unwrap(), ..session.clone() };
    let (max, low) =
        (choice("deepseek-v4-pro", Some("max")), choice("deepseek-flash", Some("low")));
    tokio::try_join!(dsh.select_model(&session, &max), dsh.select_model(&other, &low)).unwrap();
    assert_eq!(dsh.models(&session).await.unwrap().current, Some(max));
    assert_eq!(dsh.models(&other).await.unwrap().current, Some(low));
    let unknown = dsh.select_model(&session, &choice("deepseek-v4-pro", Some("bogus"))).await;
    assert_eq!(unknown, Err(HarnessError::Refused("session/model-unavailable".into())));

    let mut pictured = prompt("pictured", "look");
    pictured.parts.push(picture());
    assert_eq!(dsh.prompt(&session, &pictured).await, Err(HarnessError::NoImages));
    scene.turn("which").await;
    assert_eq!(scene.model.begun("which").await.model, "deepseek-v4-pro");
    dsh.prompt(&other, &pictured).await.unwrap();
    assert_eq!(scene.model.begun("look").await.images, 1);
    assert_eq!(scene.web.default_model().await, default);
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn sessions_are_listed_by_their_real_folders_and_take_commands() {
    let mut scene = Scene::new(CURRENT).await;
    let (dsh, folder) = (scene.bridge.dsh.clone(), scene.rig.workspace());
    // dsh cuts this for its previews, in the middle of a character.
    scene.turn(&format!("x{}", "😀".repeat(300))).await;
    let (link, doomed) = (folder.join("link"), folder.join("doomed"));
    std::os::unix::fs::symlink(&folder, &link).unwrap();
    std::fs::create_dir(&doomed).unwrap();
    let (linked, homeless) = (scene.web.create(&link).await, scene.web.create(&doomed).await);
    std::fs::remove_dir(doomed).unwrap();

    let sessions = dsh.sessions().await.unwrap();
    let find = |id: &str| sessions.iter().find(|session| session.id.as_str() == id).unwrap();
    assert_eq!(find(&linked).workspace, Some(folder));
    assert_eq!(find(&homeless).workspace, None);
    let ours = find(scene.id());
    assert!(ours.title.is_some() && !ours.archived && !ours.subagent, "{ours:?}");
    assert!(ours.updated_at.as_millis() > 0 && ours.updated_at <= find(&linked).updated_at);

    let commands = dsh.commands(&scene.session).await.unwrap();
    assert!(commands.iter().any(|command| command.name == "compact" && !command.as_prompt));
    let unknown = dsh.command(&scene.session, &"/nope".into()).await;
    assert_eq!(unknown, Err(HarnessError::Refused("unknown-command".into())));
}
