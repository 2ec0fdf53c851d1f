//! A link as a QR code in text.

use anstyle::{Ansi256Color, Style};
use qrcode::{Color, EcLevel, QrCode};

use super::words::Words;
use crate::terminal;

/// With more, the registration's link would not fit 80 columns.
const MARGIN: usize = 2;
/// Themes redefine the first sixteen colours, but not these.
const WHITE_ON_BLACK: Style = Ansi256Color(231).on_default().bg_color(Some(BLACK));
const BLACK: anstyle::Color = anstyle::Color::Ansi256(Ansi256Color(16));

/// Prints the code, and what to do where it may not scan.
pub(super) fn show(words: Words, link: &str) {
    let Some((code, columns)) = draw(link) else { return };
    let (rows, window) = (columns.div_ceil(2), terminal::size());
    if window.is_some_and(|(room, _)| room < columns) {
        return terminal::notice(words.too_narrow(columns));
    }
    terminal::say(code);
    if window.is_some_and(|(_, room)| room <= rows) {
        terminal::notice(words.too_short(rows));
    }
    if !terminal::has_colour() {
        terminal::notice(words.for_dark_theme());
    }
}

/// The lines of the code, and how many columns they take. The light modules are the ones drawn, so
/// that without colour it still scans on a dark theme.
fn draw(link: &str) -> Option<(String, usize)> {
    let code = QrCode::with_error_correction_level(link, EcLevel::L).ok()?;
    let (inside, side) = (MARGIN..code.width() + MARGIN, code.width() + 2 * MARGIN);
    let is_light = |x: usize, y: usize| {
        !(inside.contains(&x) && inside.contains(&y))
            || code[(x - MARGIN, y - MARGIN)] == Color::Light
    };
    let cell = |x, y| match (is_light(x, y), is_light(x, y + 1)) {
        (true, true) => '█',
        (true, false) => '▀',
        (false, true) => '▄',
        (false, false) => ' ',
    };
    let line =
        |y| terminal::paint(WHITE_ON_BLACK, (0..side).map(|x| cell(x, y)).collect::<String>());
    Some(((0..side).step_by(2).map(line).collect::<Vec<_>>().join("\n"), side))
}
