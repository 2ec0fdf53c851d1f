//! Approvals and questions, answered from either side.

use larkrein_core::ports::{
    Answer, Ask, Harness, HarnessError, Outcome, Question, Response, SessionEvent,
};
use larkrein_sim::{ModelStep, dsh_steps};
use serde_json::json;

use super::bridge::{CURRENT, Scene};

impl Scene {
    async fn respond(&self, response: Response) -> Result<(), HarnessError> {
        self.bridge.dsh.respond(&self.session.id, &self.bridge.request().id, &response).await
    }

    /// Reads to the end of the turn, in which the last request must settle.
    async fn outcome(&mut self) -> Outcome {
        let id = self.bridge.request().id;
        self.bridge.until("ended").await;
        let settled = self.bridge.seen.iter().find_map(|event| match event {
            SessionEvent::Settled(settled, outcome) if *settled == id => Some(*outcome),
            _ => None,
        });
        settled.expect("the request was settled")
    }

    async fn ask(&mut self, marker: &str, step: ModelStep) -> Ask {
        self.model.script(marker, [step, ModelStep::say("Over.")]);
        self.begin(marker).await;
        self.bridge.until("asked").await;
        self.bridge.request().ask
    }

    fn made(&self, file: &str) -> bool {
        self.rig.workspace().join(file).exists()
    }

    fn told_model(&self) -> String {
        self.model.requests().pop().expect("a request").tool_results.concat()
    }
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn the_first_decision_wins_and_the_log_says_which() {
    let mut scene = Scene::new(CURRENT).await;
    let ask = scene.ask("ours", dsh_steps::approval("touch ours")).await;
    let reason = "escalate sandbox to danger-full-access: It needs wider access.".into();
    assert_eq!(ask, Ask::Approval { tool: "bash".into(), reason, action: "touch ours".into() });
    let misfit = scene.respond(Response::Answers(Vec::new())).await;
    assert_eq!(misfit, Err(HarnessError::Refused("answer-does-not-fit".into())));
    scene.respond(Response::Allow).await.unwrap();
    assert_eq!((scene.outcome().await, scene.made("ours")), (Outcome::Allowed, true));
    let old = scene.bridge.request().id;

    scene.ask("refuse", dsh_steps::approval("touch refuse")).await;
    scene.bridge.dsh.respond(&scene.session.id, &old, &Response::Allow).await.unwrap();
    scene.respond(Response::Reject).await.unwrap();
    assert_eq!((scene.outcome().await, scene.made("refuse")), (Outcome::Rejected, false));

    scene.ask("theirs", dsh_steps::approval("touch theirs")).await;
    scene.web.decide(scene.id(), false).await;
    scene.respond(Response::Allow).await.unwrap();
    assert_eq!((scene.outcome().await, scene.made("theirs")), (Outcome::Rejected, false));

    scene.ask("stopped", dsh_steps::approval("touch stopped")).await;
    scene.web.cancel(scene.id()).await;
    assert_eq!(scene.outcome().await, Outcome::Void);

    scene.ask("later", dsh_steps::approval("touch later")).await;
    let before = scene.bridge.request();
    let from = scene.restart_bridge().await;
    let replay = scene.bridge.follow(&scene.session, from.clone()).await;
    assert_eq!(
        replay[4..],
        ["tool Run touch later", "asked to approve touch later", "caught up []"]
    );
    assert_eq!(scene.bridge.request(), before);
    scene.respond(Response::Allow).await.unwrap();
    assert_eq!((scene.outcome().await, scene.made("later")), (Outcome::Allowed, true));
    let replay = scene.bridge.follow(&scene.session, from).await;
    assert_eq!(replay[4..7], ["tool Run touch later", "settled Allowed", "tool done"]);

    // With no browser open, a client that passed on this request would fail it.
    scene.bridge.dsh.unfollow(&scene.session.id).await;
    scene.model.script("unbound", [dsh_steps::approval("touch unbound"), ModelStep::say("Over.")]);
    scene.web.prompt(scene.id(), "unbound").await;
    scene.web.logged(scene.id(), "approval/asked", 6).await;
    let replay = scene.bridge.follow(&scene.session, None).await;
    assert_eq!(replay[0], "replaying");
    scene.web.decide(scene.id(), true).await;
    scene.bridge.until("ended").await;
    assert!(scene.made("unbound"));
}

#[tokio::test]
#[ignore = "needs the peers: cargo xtask test"]
async fn questions_and_plan_reviews_are_answered_from_either_side() {
    let mut scene = Scene::new(CURRENT).await;
    let questions = json!([
        {"id": "c", "question": "Colour?", "options": [{"label": "Red", "description": "Warm"}, {"label": "Blue"}]},
        {"id": "e", "question": "Extras?", "multi_select": true, "options": [{"label": "A"}, {"label": "B"}]},
    ]);
    let ask = scene
        .ask("form", ModelStep::call("ask_user_question", json!({"questions": questions})))
        .await;
    let question = |text: &str, detail: &str, options: [&str; 2], multiple| Question {
        text: text.into(),
        detail: detail.into(),
        options: options.map(Into::into).into(),
        multiple,
    };
    let expected = [
        question("Colour?", "- Red: Warm\n", ["Red", "Blue"], false),
        question("Extras?", "", ["A", "B"], true),
    ];
    assert_eq!(ask, Ask::Questions(expected.into()));

    let before = scene.bridge.request();
    let from = scene.restart_bridge().await;
    scene.bridge.follow(&scene.session, from).await;
    assert_eq!(scene.bridge.request(), before);
    let choose = |chosen: &[usize], text: Option<&str>| Answer {
        chosen: chosen.into(),
        text: text.map(Into::into),
    };
    for misfit in [vec![choose(&[0], None)], vec![choose(&[2], None), choose(&[], None)]] {
        assert!(matches!(
            scene.respond(Response::Answers(misfit)).await,
            Err(HarnessError::Refused(_))
        ));
    }
    scene
        .respond(Response::Answers(vec![choose(&[1], None), choose(&[0, 1], Some("and C"))]))
        .await
        .unwrap();
    assert_eq!(scene.outcome().await, Outcome::Answered);
    assert_eq!(
        scene.told_model(),
        r#"{"answers":[{"id":"c","selected":["Blue"]},{"id":"e","selected":["A","B"],"custom":"and C"}]}"#
    );

    scene.ask("theirs", dsh_steps::question("Sure?", &["Yes", "No"])).await;
    scene.web.answer(scene.id(), &["No"]).await;
    assert_eq!(scene.outcome().await, Outcome::Answered);

    scene.ask("dismiss", dsh_steps::question("Sure?", &["Yes", "No"])).await;
    scene.respond(Response::Reject).await.unwrap();
    assert_eq!(scene.outcome().await, Outcome::Rejected);

    scene.bridge.dsh.command(&scene.session, &"/plan".into()).await.unwrap();
    for (marker, response, outcome, told) in [
        ("ignore", Response::Reject, Outcome::Rejected, None),
        (
            "revise",
            Response::Answers(vec![choose(&[], Some("shorter"))]),
            Outcome::Answered,
            Some("shorter"),
        ),
        (
            "accept",
            Response::Answers(vec![choose(&[0], Some(""))]),
            Outcome::Answered,
            Some("Plan approved"),
        ),
    ] {
        let ask = scene
            .ask(marker, ModelStep::call("exit_plan_mode", json!({"plan": "# Plan\n\nDo it."})))
            .await;
        assert!(matches!(&ask, Ask::Questions(review) if &*review[0].detail == "# Plan\n\nDo it."));
        scene.respond(response).await.unwrap();
        assert_eq!(scene.outcome().await, outcome, "{marker}");
        assert!(told.is_none_or(|told| scene.told_model().contains(told)), "{marker}");
    }
}
