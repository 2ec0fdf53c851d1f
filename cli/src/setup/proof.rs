//! The two things that set-up asks for in the chat: a code, and a tap.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use larkrein_core::{Errand, ErrandNews, Language, UserId};
use larkrein_transport_feishu::{CALLBACKS, SCOPES};

use super::words::Words;
use crate::failure::Failure;
use crate::line::Line;
use crate::terminal::{self, BOLD, Progress};

pub(crate) fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// Shows a one-time code, and returns who sent it to the bot.
pub(crate) async fn pair(
    line: &Line,
    words: Words,
    allowed: &BTreeSet<UserId>,
    wait: Duration,
) -> Result<UserId, Failure> {
    let until = SystemTime::now() + wait;
    loop {
        let (errand, code) = Errand::pairing(random(), allowed.clone(), until.into());
        let mut news = line.begin(errand).await?;
        terminal::say(format_args!("\n{}", words.send_code(terminal::paint(BOLD, code))));
        terminal::say(words.console_hint());
        loop {
            let _progress = Progress::start(words.awaiting_code());
            match news.next(until).await?.ok_or_else(|| Failure::failed(words.code_expired()))? {
                ErrandNews::Done(user) => return Ok(user),
                ErrandNews::WrongCode { tries_left: 0 } => {
                    return Err(Failure::failed(words.too_many_codes()));
                }
                ErrandNews::WrongCode { tries_left } => {
                    terminal::notice(words.wrong_code(tries_left));
                }
                ErrandNews::Submitted(_) => {}
                ErrandNews::Exposed => break terminal::notice(words.exposed()),
            }
        }
    }
}

/// Sends `user` a card and waits for their tap, which proves both ways of the path.
pub(super) async fn greet(
    line: &Line,
    language: Language,
    user: UserId,
    wait: Duration,
) -> Result<(), Failure> {
    let (words, until) = (Words(language), SystemTime::now() + wait);
    let (errand, card) = Errand::greeting(random(), user, language, until.into());
    let mut news = line.begin(errand).await?;
    let _sending = Progress::start(words.connecting());
    line.send(&card).await.map_err(|error| {
        let scopes: Vec<_> = SCOPES.iter().filter(|it| it.required).map(|it| it.name).collect();
        Failure::failed(words.not_sent(error, scopes.join(", ")))
    })?;
    terminal::say(words.tap_card());
    let _waiting = Progress::start(words.awaiting_tap());
    news.next(until).await?.ok_or_else(|| Failure::failed(words.no_tap(CALLBACKS.join(", "))))?;
    terminal::done(words.tapped());
    Ok(())
}
