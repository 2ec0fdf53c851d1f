//! What a follow finds after the bridge was away or slow, or after dsh was killed.

use std::time::Duration;

use larkrein_core::ports::{
    AgentLink, Follow, Harness, HarnessError, Response, SessionRef, Trouble,
};
use larkrein_sim::{ModelGate, ModelStep, dsh_steps};

use super::bridge::{CURRENT, Scene, prompt};

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn every_turn_that_ran_while_the_bridge_was_away_is_replayed() {
    let mut scene = Scene::new(CURRENT).await;
    scene.turn("before").await;
    let from = scene.restart_bridge().await;
    for number in 0..25 {
        scene.web.prompt(scene.id(), &format!("missed {number}")).await;
    }
    scene.web.logged(scene.id(), "turn/end", 26).await;

    let mut replay = scene.bridge.follow(&scene.session, from).await;
    assert_eq!(replay.last().unwrap(), "caught up []");
    assert_eq!(replay.iter().filter(|line| line.starts_with("claimed web-")).count(), 25);
    replay.retain(|line| line.starts_with("answer"));
    assert_eq!(
        replay,
        (0..25).map(|number| format!("answer echo: missed {number}")).collect::<Vec<_>>()
    );

    let gone = SessionRef { id: "session-gone".into(), ..scene.session.clone() };
    let dsh = &scene.bridge.dsh;
    assert_eq!(dsh.follow(&gone, Follow::default()).await, Err(HarnessError::NoSuchSession));
    assert_eq!(dsh.prompt(&gone, &prompt("p", "hello")).await, Err(HarnessError::NoSuchSession));
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_killed_dsh_interrupts_its_turn_and_keeps_its_queue() {
    let mut scene = Scene::new(CURRENT).await;
    scene.model.script(
        "risky",
        [dsh_steps::write("note", ""), dsh_steps::approval("touch risky"), ModelStep::say("Over.")],
    );
    let gate = ModelGate::default();
    scene.model.script("first", [ModelStep::hold(&gate), ModelStep::say("First.")]);
    scene.begin("first").await;
    // dsh saves its log before each model call, so these two are on disk by the second of them.
    scene.bridge.say(&scene.session, "risky").await;
    scene.bridge.say(&scene.session, "waiting").await;
    gate.open();
    scene.bridge.until("asked").await;

    scene.rig.kill().await;
    assert_eq!(scene.bridge.link().await, AgentLink::Down(Trouble::Unreachable));
    let unsent = scene.bridge.dsh.prompt(&scene.session, &prompt("p", "hello")).await;
    assert_eq!(unsent, Err(HarnessError::Unavailable(Trouble::Unreachable)));
    scene.rig.launch().await;
    scene.bridge.link_up().await;
    let (dsh, id) = (scene.bridge.dsh.clone(), scene.session.id.clone());
    assert_eq!(dsh.cancel(&id).await, Ok(()));

    let replay = scene.bridge.follow(&scene.session, scene.bridge.cursor()).await;
    assert_eq!(replay[..3], ["replaying", "turn", "claimed risky: risky"]);
    assert_eq!(replay[replay.len() - 2..], ["ended Interrupted", "caught up [waiting]"]);
    assert!(!replay.iter().any(|line| line.starts_with("asked")), "{replay:?}");
    dsh.respond(&id, &scene.bridge.request().id, &Response::Allow).await.unwrap();

    dsh.unpark(&id).await.unwrap();
    assert_eq!(scene.bridge.until("claimed").await, ["turn", "claimed waiting: waiting"]);
    scene.bridge.until("ended").await;
    assert_eq!(["risky", "waiting"].map(|text| scene.model.times_begun(text)), [1, 1]);
    assert!(!scene.rig.workspace().join("risky").exists());
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn a_stalled_outlet_costs_neither_the_socket_nor_an_answer() {
    let mut scene = Scene::new(CURRENT).await;
    let stall = scene.bridge.valve.clone().lock_owned().await;
    scene.bridge.say(&scene.session, "slow").await;
    // Longer than dsh waits for the answer to a ping.
    tokio::time::sleep(Duration::from_secs(8)).await;
    drop(stall);
    assert_eq!(scene.bridge.until("ended").await[3], "answer echo: slow");
    assert_eq!(scene.turn("next").await, ["answer echo: next", "ended Completed"]);

    // More pieces than the adapter holds for a stalled outlet.
    scene.model.script("flood", [ModelStep::say_in_chunks(["x"; 5_000])]);
    let from = scene.bridge.cursor();
    let typing = Follow { number: 0, from: from.clone(), typing: true };
    scene.bridge.dsh.follow(&scene.session, typing).await.unwrap();
    scene.bridge.until("caught up").await;
    let stall = scene.bridge.valve.clone().lock_owned().await;
    scene.bridge.say(&scene.session, "flood").await;
    scene.web.logged(scene.id(), "turn/end", 3).await;
    scene.bridge.dsh.models(&scene.session).await.unwrap();
    drop(stall);
    scene.bridge.until("Lost").await;
    let replay = scene.bridge.follow(&scene.session, from).await;
    assert_eq!(replay[4], format!("answer {}", "x".repeat(5_000)));
}
