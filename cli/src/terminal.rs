//! Talking to the person at the terminal, on standard error: colour, progress and questions.
//! Colour is dropped where `NO_COLOR` is set or no terminal listens.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdin};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use larkrein_core::Language;
use rustix::termios::{self, LocalModes, OptionalActions};

use crate::failure::Failure;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const NOTICE: Style = AnsiColor::Yellow.on_default();
pub(crate) const BOLD: Style = Style::new().bold();

/// Work that ends sooner shows no progress.
const SLOW_AFTER: Duration = Duration::from_millis(500);
const FRAME: Duration = Duration::from_millis(125);

static SPINNER: Mutex<Option<(mpsc::Sender<()>, JoinHandle<()>)>> = Mutex::new(None);

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub(crate) fn has_colour() -> bool {
    anstream::AutoStream::choice(&stderr()) != anstream::ColorChoice::Never
}

/// The window's columns and rows.
pub(crate) fn size() -> Option<(usize, usize)> {
    let size = termios::tcgetwinsize(stderr()).ok().filter(|size| size.ws_col > 0)?;
    Some((size.ws_col.into(), size.ws_row.into()))
}

/// Chinese if the locale is, else English.
pub(crate) fn language() -> Language {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(set).unwrap_or_default();
    if locale.to_lowercase().starts_with("zh") { Language::Zh } else { Language::En }
}

/// Whether there is someone to ask.
pub(crate) fn is_interactive() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

fn show(text: impl Display) {
    end_progress();
    let _ = write!(anstream::stderr(), "{text}");
}

pub(crate) fn say(text: impl Display) {
    show(format_args!("{text}\n"));
}

pub(crate) fn done(text: impl Display) {
    say(format_args!("{} {text}", paint(GOOD, "✓")));
}

pub(crate) fn notice(text: impl Display) {
    say(format_args!("{} {text}", paint(NOTICE, "!")));
}

/// One line of standard input, without the space around it.
pub(crate) fn read_line() -> Result<String, Failure> {
    let mut line = String::new();
    match stdin().read_line(&mut line) {
        Ok(0) => Err(Failure::usage("standard input ended before the answer came")),
        Ok(_) => Ok(line.trim_start_matches('\u{feff}').trim().to_owned()),
        Err(error) => Err(Failure::usage(format!("cannot read the answer: {error}"))),
    }
}

pub(crate) fn ask(question: impl Display) -> Result<String, Failure> {
    show(format_args!("{} ", paint(BOLD, question)));
    read_line()
}

/// Asks without echoing what is typed.
pub(crate) fn ask_hidden(question: impl Display) -> Result<String, Failure> {
    let usual = termios::tcgetattr(stdin()).map_err(Failure::failed)?;
    let mut hidden = usual.clone();
    hidden.local_modes = (usual.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    termios::tcsetattr(stdin(), OptionalActions::Now, &hidden).map_err(Failure::failed)?;
    let answer = ask(question);
    termios::tcsetattr(stdin(), OptionalActions::Now, &usual).map_err(Failure::failed)?;
    answer
}

/// A spinner with the time so far, until this is dropped or anything is printed. It has a thread,
/// so it also turns while the runtime's own is busy.
#[must_use = "the spinner ends when this is dropped"]
pub(crate) struct Progress(());

impl Progress {
    /// `doing` is a few words, since a line that wraps cannot be drawn over.
    pub(crate) fn start(doing: impl Into<String>) -> Self {
        end_progress();
        if stderr().is_terminal() {
            let (doing, (stop, stopped)) = (doing.into(), mpsc::channel());
            let spinner = (stop, thread::spawn(move || spin(&doing, &stopped)));
            *SPINNER.lock().unwrap_or_else(PoisonError::into_inner) = Some(spinner);
        }
        Self(())
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        end_progress();
    }
}

/// Clears the spinner's line, if there is one.
pub(crate) fn end_progress() {
    let spinner = SPINNER.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some((stop, thread)) = spinner {
        drop(stop);
        let _ = thread.join();
    }
}

fn spin(doing: &str, stopped: &mpsc::Receiver<()>) {
    let (began, mut pause, mut drawn_bytes) = (Instant::now(), SLOW_AFTER, 0);
    for frame in "|/-\\".chars().cycle() {
        if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
            break;
        }
        let line = format!("{frame} {doing} {}s", began.elapsed().as_secs());
        let _ = write!(stderr(), "\r{line}");
        (pause, drawn_bytes) = (FRAME, line.len());
    }
    if drawn_bytes > 0 {
        // Spaces work on every terminal, and no character is wider than its bytes.
        let _ = write!(stderr(), "\r{}\r", " ".repeat(drawn_bytes));
    }
}
