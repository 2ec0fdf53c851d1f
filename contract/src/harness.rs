//! What every [`Harness`] must do. Each adapter's tests run [`check`] with a [`Fixture`] of theirs.

use std::path::Path;
use std::sync::Arc;

use larkrein_core::ports::{
    Activity, Ask, Ending, Harness, HarnessError, Outcome, Response, SessionEvent as Event,
    SessionRef,
};

use crate::driver::{Driver, answer, asked, cursor, ending, turn_id};

/// One agent, and the way to make it behave as a case needs.
pub trait Fixture {
    /// Whether the agent has [`Harness::sessions`].
    const LISTS_SESSIONS: bool = true;

    /// A new adapter for the same agent, as after a restart of the bridge.
    fn harness(&self) -> impl Future<Output = Arc<dyn Harness>>;

    /// A canonical folder for sessions.
    fn workspace(&self) -> &Path;

    /// A prompt that makes the agent do this. No two calls have equal arguments.
    fn prompt_to(&self, deed: Deed<'_>) -> String;

    /// How often the agent began to work on exactly this prompt.
    fn times_received(&self, prompt: &str) -> usize;
}

/// What an agent is to do in one turn.
#[derive(Clone, Copy, Debug)]
pub enum Deed<'a> {
    /// Answer with this text.
    Answer(&'a str),
    /// Write `remark`, ask to run the shell `command` in the workspace, then write `answer`.
    #[expect(missing_docs, reason = "the variant's doc names them")]
    AskToRun { remark: &'a str, command: &'a str, answer: &'a str },
    /// Keep the turn open.
    NeverFinish,
}

/// Runs the whole contract on one session, since real agents are slow to start.
pub async fn check(fixture: &impl Fixture) {
    let mut driver = Driver::start(fixture.harness().await).await;
    let session = driver.create(fixture.workspace()).await;
    let mut case = Case { fixture, driver, session, turns: Vec::new() };

    case.answers_a_prompt_sent_as_typed().await;
    case.runs_only_what_was_allowed(Response::Allow, Outcome::Allowed).await;
    case.runs_only_what_was_allowed(Response::Reject, Outcome::Rejected).await;
    case.replays_what_follows_a_cursor().await;
    case.stops_a_turn().await;
    case.stops_a_turn_that_waits_for_approval().await;
    case.lists_the_session().await;
    case.goes_on_after_a_restart().await;

    let mut ids: Vec<_> = case.turns.iter().map(|turn| turn_id(turn)).collect();
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), case.turns.len(), "a turn's id was used again");
    case.driver.shutdown().await;
}

struct Case<'a, F> {
    fixture: &'a F,
    driver: Driver,
    session: SessionRef,
    turns: Vec<Vec<Event>>,
}

impl<F: Fixture> Case<'_, F> {
    async fn begin(&mut self, deed: Deed<'_>) {
        self.driver.prompt(&self.session, &self.fixture.prompt_to(deed)).await;
    }

    /// The whole turn, given the events that were already taken.
    async fn finish(&mut self, mut turn: Vec<Event>) -> Vec<Event> {
        turn.extend(self.driver.until_ended(&self.session).await);
        self.turns.push(turn.clone());
        turn
    }

    async fn answers(&mut self, text: &str) -> Vec<Event> {
        self.begin(Deed::Answer(text)).await;
        let turn = self.finish(Vec::new()).await;
        assert_eq!((answer(&turn), ending(&turn)), (Some(text), &Ending::Completed));
        turn
    }

    async fn answers_a_prompt_sent_as_typed(&mut self) {
        let typed = self.fixture.prompt_to(Deed::Answer("好的 ✅"))
            + "\n  \"quoted\" \\n $HOME `id` <b>中文</b> 🦀";
        let id = self.driver.prompt(&self.session, &typed).await;
        let turn = self.finish(Vec::new()).await;

        let claimed = Event::Claimed { prompt: id, text: typed.as_str().into() };
        let started = turn.iter().position(|event| matches!(event, Event::TurnStarted(_)));
        assert!(turn[started.unwrap()..].contains(&claimed), "{turn:?}");
        assert_eq!((answer(&turn), ending(&turn)), (Some("好的 ✅"), &Ending::Completed));
        assert!(!turn.iter().any(|event| matches!(event, Event::Typing(_))), "{turn:?}");
        assert_eq!(self.fixture.times_received(&typed), 1);
    }

    async fn runs_only_what_was_allowed(&mut self, response: Response, outcome: Outcome) {
        let proof = self.fixture.workspace().join(format!("{outcome:?}.txt"));
        let command = format!("echo ran >> {outcome:?}.txt # {}", "and so on ".repeat(200).trim());
        self.begin(Deed::AskToRun { remark: "One moment.", command: &command, answer: "Done." })
            .await;
        let opening = self.driver.until_asked(&self.session).await;
        let request = asked(&opening)[0].clone();
        let Ask::Approval { action, .. } = &request.ask else { panic!("{request:?}") };
        assert!(action.contains(&command), "the action is only {}", &**action);
        assert!(!proof.exists(), "it ran before anyone answered");

        let replay = self.driver.follow(&self.session, None).await;
        assert_eq!((turn_id(&replay), asked(&replay)), (turn_id(&opening), vec![&request]));

        self.driver.respond(&self.session, &request.id, &response).await.unwrap();
        let turn = self.finish(replay).await;
        // A second answer may be refused or ignored, but must change nothing.
        let _ = self.driver.respond(&self.session, &request.id, &Response::Allow).await;

        let settled: Vec<_> = turn.iter().filter(|it| matches!(it, Event::Settled(..))).collect();
        assert_eq!(settled, [&Event::Settled(request.id, outcome)]);
        assert!(turn.contains(&Event::Remark("One moment.".into())), "{turn:?}");
        assert_ne!(answer(&turn), Some("One moment."));
        let ran = std::fs::read_to_string(proof).ok();
        assert_eq!(ran.as_deref(), (outcome == Outcome::Allowed).then_some("ran\n"));
        if outcome == Outcome::Allowed {
            assert_eq!((answer(&turn), ending(&turn)), (Some("Done."), &Ending::Completed));
            assert_ran_a_command(&turn, "echo ran");
        }
    }

    async fn replays_what_follows_a_cursor(&mut self) {
        let before = cursor(self.turns.last().unwrap()).clone();
        let turn = self.answers("To be replayed.").await;

        let replay = self.driver.follow(&self.session, Some(before)).await;
        let last = replay.iter().rposition(|event| matches!(event, Event::TurnStarted(_)));
        let last = &replay[last.expect("the turn is replayed")..];
        assert_eq!((turn_id(last), answer(last)), (turn_id(&turn), Some("To be replayed.")));
        assert_eq!(ending(last), &Ending::Completed);
        assert!(asked(&replay).is_empty(), "a settled request was replayed");

        let replay = self.driver.follow(&self.session, None).await;
        assert!(!replay.iter().any(|event| matches!(event, Event::TurnStarted(_))), "{replay:?}");
    }

    async fn stops_a_turn(&mut self) {
        self.driver.cancel(&self.session).await;
        let prompt = self.fixture.prompt_to(Deed::NeverFinish);
        self.driver.prompt(&self.session, &prompt).await;
        crate::driver::eventually(|| self.fixture.times_received(&prompt) == 1).await;
        self.driver.cancel(&self.session).await;
        assert_eq!(ending(&self.finish(Vec::new()).await), &Ending::Stopped);
        self.answers("After a stop.").await;
    }

    async fn stops_a_turn_that_waits_for_approval(&mut self) {
        let command = "echo ran >> stopped.txt";
        self.begin(Deed::AskToRun { remark: "Wait.", command, answer: "Too late." }).await;
        let opening = self.driver.until_asked(&self.session).await;
        let request = asked(&opening)[0].id.clone();
        self.driver.cancel(&self.session).await;
        assert_eq!(ending(&self.finish(opening).await), &Ending::Stopped);

        let _ = self.driver.respond(&self.session, &request, &Response::Allow).await;
        self.answers("After a late approval.").await;
        assert!(!self.fixture.workspace().join("stopped.txt").exists());
    }

    async fn lists_the_session(&mut self) {
        let sessions = self.driver.harness.sessions().await;
        if !F::LISTS_SESSIONS {
            return assert_eq!(sessions, Err(HarnessError::Unsupported));
        }
        let sessions = sessions.unwrap();
        let listed: Vec<_> = sessions.iter().filter(|info| info.id == self.session.id).collect();
        let [info] = listed[..] else { panic!("{sessions:?}") };
        assert_eq!(info.workspace.as_deref(), Some(self.fixture.workspace()));
        assert!(info.title.is_some() && info.updated_at.as_millis() > 0, "{info:?}");
    }

    async fn goes_on_after_a_restart(&mut self) {
        let from = cursor(self.turns.last().unwrap()).clone();
        self.driver.shutdown().await;
        self.driver = Driver::start(self.fixture.harness().await).await;
        self.lists_the_session().await;
        let replay = self.driver.follow(&self.session, Some(from)).await;

        let command = "echo ran >> restarted.txt";
        self.begin(Deed::AskToRun { remark: "Again.", command, answer: "Restarted." }).await;
        let opening = self.driver.until_asked(&self.session).await;
        let request = asked(&opening)[0].id.clone();
        let earlier = self.turns.iter().flat_map(|turn| asked(turn)).any(|it| it.id == request);
        assert!(!earlier, "a request's id was used again");
        self.driver.respond(&self.session, &request, &Response::Allow).await.unwrap();
        let turn = self.finish(opening).await;

        let said: Vec<_> =
            turn.iter().filter(|it| matches!(it, Event::Remark(_) | Event::Answer(_))).collect();
        assert_eq!(said, [&Event::Remark("Again.".into()), &Event::Answer("Restarted.".into())]);
        assert!(![replay, turn].concat().contains(&Event::ContextLost));
    }
}

fn assert_ran_a_command(turn: &[Event], beginning: &str) {
    let started = turn.iter().find_map(|event| match event {
        Event::ToolStarted { call, activity: Activity::Run, object, .. } => {
            object.starts_with(beginning).then_some(call)
        }
        _ => None,
    });
    let ended = turn.iter().find_map(|event| match event {
        Event::ToolEnded { call, failed: false, .. } => Some(call),
        _ => None,
    });
    assert!(started.is_some() && started == ended, "{turn:?}");
}
