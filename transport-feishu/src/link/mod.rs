//! The long connection, kept up for ever.

mod assembly;
mod backoff;
mod connection;
mod dial;
mod frame;
mod intake;
mod wake;

use larkrein_core::ports::{ChatLink, Inlet, LoginRefused};
use tokio::time::{Instant, sleep_until};

pub(crate) use self::assembly::Assembler;
use self::backoff::Backoff;
use self::dial::DialError;
pub(crate) use self::frame::Frame;
use self::wake::Wake;
use crate::rest::Api;

pub(crate) async fn listen(api: &Api, inlet: &dyn Inlet) -> LoginRefused {
    let mut link = Link { api, inlet, reported: None, was_up: false };
    let mut wake = Wake::new();
    loop {
        // Waking abandons whatever was going on: a socket, a dial or a long pause.
        tokio::select! {
            refused = link.keep_up() => return refused,
            () = wake.next() => link.went_down("the computer was asleep".into()),
        }
    }
}

struct Link<'a> {
    api: &'a Api,
    inlet: &'a dyn Inlet,
    reported: Option<ChatLink>,
    was_up: bool,
}

impl Link<'_> {
    async fn keep_up(&mut self) -> LoginRefused {
        let mut backoff = Backoff::new(self.api.settings.timing.backoff);
        loop {
            let mut started = Instant::now();
            let reason = match dial::dial(self.api).await {
                Ok(dialled) => {
                    self.was_up = true;
                    self.report(ChatLink::Up);
                    let reason = connection::serve(dialled, self.api, self.inlet).await;
                    backoff.connection_lasted(started.elapsed());
                    started = Instant::now();
                    reason
                }
                Err(DialError::Refused(reason)) if !self.was_up => return LoginRefused(reason),
                Err(DialError::Refused(reason) | DialError::Crowded(reason)) => {
                    backoff.slow_down();
                    reason
                }
                Err(DialError::Failed(reason)) => reason,
            };
            self.went_down(reason);
            // Counted from the start of the attempt, so that a hanging one does not add to the gap.
            sleep_until(started + backoff.next_pause()).await;
        }
    }

    fn went_down(&mut self, reason: String) {
        self.api.network.forget_connections();
        self.report(ChatLink::Down(reason));
    }

    fn report(&mut self, state: ChatLink) {
        if self.reported.as_ref() != Some(&state) {
            tracing::debug!(?state, "the Feishu connection changed");
            self.reported = Some(state.clone());
            self.inlet.link(state);
        }
    }
}
