use std::path::Path;
use std::sync::{Arc, Mutex};

use larkrein_contract::driver::{Driver, asked, ending};
use larkrein_contract::harness::{Deed, Fixture, check};
use larkrein_embedding::agent::work;
use larkrein_harness_adapter::{InProcess, Turn};
use larkrein_runtime::ports::{Ending, Harness, Outcome, SessionEvent};
use tokio::sync::Notify;

use crate::rig::Rig;

const NEVER: &str = "think for ever";

struct Watched {
    rig: Rig,
    received: Arc<Mutex<Vec<String>>>,
}

impl Fixture for Watched {
    const LISTS_SESSIONS: bool = false;

    async fn harness(&self) -> Arc<dyn Harness> {
        let received = self.received.clone();
        Arc::new(InProcess::new(move |turn: Turn| {
            received.lock().unwrap().push(turn.text().to_owned());
            async move {
                if turn.text() == NEVER { std::future::pending().await } else { work(turn).await }
            }
        }))
    }

    fn workspace(&self) -> &Path {
        &self.rig.project
    }

    fn prompt_to(&self, deed: Deed<'_>) -> String {
        match deed {
            Deed::Answer(text) => format!("> {text}"),
            Deed::AskToRun { remark, command, answer } => {
                format!("> {remark}\n$ {command}\n> {answer}")
            }
            Deed::NeverFinish => NEVER.into(),
        }
    }

    fn times_received(&self, prompt: &str) -> usize {
        self.received.lock().unwrap().iter().filter(|it| *it == prompt).count()
    }
}

#[tokio::test]
async fn keeps_the_contract() {
    check(&Watched { rig: Rig::new(), received: Arc::default() }).await;
}

#[tokio::test]
async fn runs_what_is_approved_in_the_chat() {
    let rig = Rig::new();
    let running = rig.run(rig.bridge(InProcess::new(work))).await;
    rig.feishu.say("> One moment.\n$ touch made\n> It is **made**.");
    let card = rig.feishu.wait_button("允许").await;
    assert!(card.text().contains("touch made") && !rig.project.join("made").exists());
    rig.feishu.tap(&card, "允许").await;
    rig.feishu.wait_text("It is made.").await;
    assert!(rig.project.join("made").exists());
    rig.finish(running).await;
}

#[tokio::test]
async fn a_failure_a_panic_and_an_abandoned_request_all_end() {
    let impatience = Arc::new(Notify::new());
    let signal = impatience.clone();
    let agent = InProcess::new(move |turn: Turn| {
        let impatience = signal.clone();
        async move {
            assert_ne!(turn.text(), "panic");
            tokio::select! {
                _ = turn.approve("shell", "true") => Ok("answered".into()),
                () = impatience.notified() => Err("TIMEOUT".into()),
            }
        }
    });
    let mut driver = Driver::start(Arc::new(agent)).await;
    let session = driver.create(Path::new("/unused")).await;
    assert_eq!(ending(&driver.turn(&session, "panic").await), &Ending::Interrupted);

    driver.prompt(&session, "ask").await;
    let request = asked(&driver.until_asked(&session).await)[0].id.clone();
    impatience.notify_one();
    let rest = driver.until_ended(&session).await;
    assert_eq!(rest[0], SessionEvent::Settled(request, Outcome::Void));
    assert_eq!(ending(&rest), &Ending::Failed("TIMEOUT".into()));
}
