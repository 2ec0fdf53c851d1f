//! Standard output, which holds only what a command was asked for.

use std::io::{ErrorKind, Write};

use crate::failure::Failure;

/// A reader that has had enough, such as `head`, is no failure.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    write(std::io::stdout(), text)
}

/// Drops the colours where `NO_COLOR` is set or no terminal listens.
pub(crate) fn print_styled(text: &str) -> Result<(), Failure> {
    write(anstream::stdout(), text)
}

fn write(mut stdout: impl Write, text: &str) -> Result<(), Failure> {
    crate::terminal::end_progress();
    match writeln!(stdout, "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::failed(error)),
        _ => Ok(()),
    }
}

pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    print(&serde_json::to_string_pretty(value).map_err(Failure::failed)?)
}

pub(crate) fn time(at: larkrein_core::Timestamp) -> String {
    let at = jiff::Timestamp::from_millisecond(at.as_millis().cast_signed()).unwrap_or_default();
    format!("{at:.3}")
}
