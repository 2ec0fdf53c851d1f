//! Turns, tools, background work and dsh's own queue.

use larkrein_core::ports::{Follow, Harness, HarnessError, Prompt};
use larkrein_sim::{ModelGate, ModelStep, ScriptedModel, dsh_steps};
use serde_json::json;

use super::bridge::{CURRENT, Scene, line, picture, prompt};

async fn round_trip(scene: &mut Scene) {
    let write = dsh_steps::write("made", "hi").with_remark("On it.");
    let answer = ModelStep::say_in_chunks(["好", "了"]);
    scene.model.script("make", [write, answer]);
    let (from, earlier) = (scene.bridge.cursor(), scene.bridge.seen.len());
    let turn = ["remark On it.", "tool Change made", "tool done", "answer 好了", "ended Completed"];
    assert_eq!(scene.turn("make <b> \"it\"").await, turn);
    assert_eq!(scene.model.times_begun("make <b> \"it\""), 1);
    assert!(scene.rig.workspace().join("made").exists());
    let usage =
        scene.bridge.seen[earlier..].iter().map(line).filter(|line| line == "usage 200 30 1000");
    assert_eq!(usage.count(), 2);

    let replay = scene.bridge.follow(&scene.session, from).await;
    assert_eq!(replay[4..replay.len() - 1], turn);
    assert_eq!(
        scene.bridge.follow(&scene.session, None).await,
        ["replaying", "caught up [] in part"]
    );

    scene.model.script("type", [ModelStep::say_in_chunks(["a", "b"])]);
    let typing = Follow { number: 0, from: scene.bridge.cursor(), typing: true };
    scene.bridge.dsh.follow(&scene.session, typing).await.expect("a follow");
    assert_eq!(scene.bridge.until("caught up").await, ["replaying", "caught up []"]);
    assert_eq!(scene.turn("type").await, ["typing a", "typing b", "answer ab", "ended Completed"]);

    scene.model.script("run", [dsh_steps::approval("touch ran"), ModelStep::say("Ran.")]);
    scene.begin("run").await;
    scene.bridge.allow(&scene.session).await;
    assert_eq!(
        scene.bridge.until("ended").await,
        ["tool done", "typing Ran.", "answer Ran.", "ended Completed"]
    );
    assert!(scene.rig.workspace().join("ran").exists());

    let said = scene.bridge.dsh.command(&scene.session, &"/permission read-only".into()).await;
    assert_eq!(said, Ok("preset read-only".into()));
}

async fn stop_and_unpark(scene: &mut Scene) {
    let gate = ModelGate::default();
    scene.model.script("stuck", [ModelStep::hold(&gate)]);
    scene.begin("stuck").await;
    gate.reached().await;
    scene.bridge.say(&scene.session, "one").await;
    scene.bridge.say(&scene.session, "two").await;
    scene.bridge.dsh.cancel(&scene.session.id).await.expect("a cancel");
    assert_eq!(scene.bridge.until("ended").await, ["queued one", "queued two", "ended Stopped"]);

    let from = scene.bridge.cursor();
    assert_eq!(
        scene.bridge.follow(&scene.session, from.clone()).await,
        ["replaying", "caught up [one two]"]
    );
    scene.bridge.dsh.unpark(&scene.session.id).await.expect("an unpark");
    let mut live = scene.bridge.until("answer echo: two").await;
    live.extend(scene.bridge.until("ended").await);
    let turn = |text| {
        [
            "turn".into(),
            format!("claimed {text}: {text}"),
            format!("answer echo: {text}"),
            "ended Completed".into(),
        ]
    };
    assert_eq!(live, [turn("one"), turn("two")].concat());
    let replay = scene.bridge.follow(&scene.session, from).await;
    assert_eq!(replay[1..replay.len() - 1], live);
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_oldest_version_makes_a_round_trip_and_restarts_its_queue() {
    let mut scene = Scene::new("0.1.2a3").await;
    stop_and_unpark(&mut scene).await;
    round_trip(&mut scene).await;
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_version_with_workspaces_groups_and_archives_sessions() {
    let mut scene = Scene::new("0.1.5rc1").await;
    stop_and_unpark(&mut scene).await;
    round_trip(&mut scene).await;
    let baseline = scene.web.first_item("workspace/follow", json!({})).await;
    assert_eq!(baseline["value"]["items"][0]["sessionIds"], json!([scene.id()]));

    let other = scene.web.create(&scene.rig.workspace()).await;
    scene.web.archive(scene.id()).await;
    let sessions = scene.bridge.dsh.sessions().await.unwrap();
    let archived = |id: &str| sessions.iter().find(|it| it.id.as_str() == id).map(|it| it.archived);
    assert_eq!([archived(scene.id()), archived(&other)], [Some(true), Some(false)]);
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_turn_shows_its_tools_plan_retries_and_ending() {
    let mut scene = Scene::new(CURRENT).await;
    round_trip(&mut scene).await;
    scene.bridge.follow(&scene.session, None).await;
    let title = format!("titled {}", ScriptedModel::TITLE);
    if !scene.bridge.seen.iter().any(|event| line(event) == title) {
        scene.bridge.until(&title).await;
    }

    let todos =
        json!([{"content": "A", "status": "in_progress"}, {"content": "B", "status": "pending"}]);
    scene.model.script(
        "work",
        [
            ModelStep::call("todo_write", json!({"todos": todos})),
            ModelStep::call("read", json!({"file_path": "missing"})),
            ModelStep::call("job_list", json!({})),
            ModelStep::fail_times(500, 1),
            ModelStep::say("Worked."),
        ],
    );
    assert_eq!(
        scene.turn("work").await,
        [
            "tool Plan",
            "plan A Active, B Pending",
            "tool done",
            "tool Read missing",
            "tool failed",
            "tool Other job_list",
            "tool done",
            "retry 1",
            "answer Worked.",
            "ended Completed",
        ]
    );

    scene.model.script("refused", [ModelStep::fail(401)]);
    assert_eq!(scene.turn("refused").await, [r#"ended Failed("AUTH")"#]);

    let id = scene.web.prompt(scene.id(), "from the web").await;
    let turn = scene.bridge.until("ended").await;
    assert_eq!(
        turn[2..4],
        [format!("claimed {id}: from the web"), "answer echo: from the web".into()]
    );
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn background_work_is_named_alike_when_it_starts_and_when_it_reports() {
    let mut scene = Scene::new(CURRENT).await;
    let gate = ModelGate::default();
    scene.model.script("child", [ModelStep::hold(&gate), ModelStep::say("3 files.")]);
    let wait = "until [ -e go ] || [ ! -d \"$PWD\" ]; do sleep 0.1; done";
    let job = json!({"command": wait, "description": "Wait", "run_in_background": true, "sandbox_permissions": "danger-full-access", "justification": "To wait."});
    let starters =
        [("delegate", dsh_steps::subagent("child")), ("job", ModelStep::call("bash", job))];
    for (marker, start) in starters {
        scene
            .model
            .script(marker, [start, ModelStep::say("Started."), ModelStep::say("Finished.")]);
        scene.begin(marker).await;
        if marker == "job" {
            scene.bridge.allow(&scene.session).await;
        }
        let first = scene.bridge.until("ended").await;
        let name = first.iter().find_map(|line| line.strip_prefix("spawned ")).expect("a name");
        match marker {
            "job" => std::fs::write(scene.rig.workspace().join("go"), "").unwrap(),
            _ => gate.open(),
        }
        let second = scene.bridge.until("ended").await;
        assert_eq!(
            second,
            ["turn", &format!("resumed {name}"), "answer Finished.", "ended Completed"]
        );
    }
    let sessions = scene.bridge.dsh.sessions().await.unwrap();
    assert_eq!(sessions.iter().filter(|session| session.subagent).count(), 1);
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn only_a_removed_prompt_is_dropped() {
    let mut scene = Scene::new(CURRENT).await;
    stop_and_unpark(&mut scene).await;

    let (gate, from) = (ModelGate::default(), scene.bridge.cursor());
    scene.model.script(
        "busy",
        [ModelStep::hold(&gate), dsh_steps::write("note", ""), ModelStep::say("Steered.")],
    );
    scene.begin("busy").await;
    gate.reached().await;
    for text in ["edited", "moved", "withdrawn"] {
        scene.bridge.say(&scene.session, text).await;
    }
    let (dsh, id) = (scene.bridge.dsh.clone(), scene.session.id.clone());
    let edit = json!({"kind": "edit", "content": [{"type": "text", "text": "new words"}]});
    let log = scene.web.log(scene.id()).await;
    for (prompt, action) in [("edited", edit), ("moved", json!({"kind": "steer"}))] {
        let mut inserted = log.iter().map(|record| &record["data"]["inserted"][0]);
        let item = &inserted.find(|message| message["source"]["rpcId"] == prompt).unwrap()["id"];
        let request = json!({"sessionId": id, "itemId": item, "action": action});
        scene.web.call("session/updateQueue", json!({"request": request})).await;
    }
    dsh.withdraw(&id, &"withdrawn".into()).await.unwrap();
    let queued = ["queued edited", "queued moved", "queued withdrawn", "dropped withdrawn"];
    assert_eq!(scene.bridge.until("dropped").await, queued);
    let again = dsh.withdraw(&id, &"withdrawn".into()).await;
    assert_eq!(again, Err(HarnessError::Refused("session/queue-item-not-found".into())));
    let replay = scene.bridge.follow(&scene.session, from).await;
    assert_eq!(replay[4..], [&queued[..], &["caught up [moved edited]"]].concat());

    dsh.prompt(&scene.session, &Prompt { steer: true, ..prompt("steer", "left") }).await.unwrap();
    gate.open();
    assert_eq!(
        scene.bridge.until("claimed edited").await,
        [
            "queued steer",
            "tool Change note",
            "tool done",
            "claimed moved: moved",
            "claimed steer: left",
            "answer Steered.",
            "ended Completed",
            "turn",
            "claimed edited: new words",
        ]
    );
    scene.bridge.until("ended").await;

    scene.model.script("forever", [dsh_steps::endless()]);
    scene.begin("forever").await;
    scene.bridge.allow(&scene.session).await;
    let mut pictured = prompt("pictured", "look");
    pictured.parts.push(picture());
    dsh.prompt(&scene.session, &pictured).await.unwrap();
    dsh.cancel(&id).await.unwrap();
    dsh.unpark(&id).await.unwrap();
    assert_eq!(
        scene.bridge.until("claimed").await,
        ["queued pictured", "tool failed", "ended Stopped", "turn", "claimed pictured: look"]
    );
    assert_eq!(scene.bridge.until("ended").await, ["answer echo: look", "ended Completed"]);
    assert_eq!(scene.model.begun("look").await.images, 1);
}
