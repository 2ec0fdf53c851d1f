//! What the guard tells its operators: alerts, Prometheus metrics and OpenTelemetry spans.
//!
//! All three are made of the audit entries that one process commits, so they hold nothing that the
//! trail does not, and they go on while a shared ledger is out of reach.

mod alerts;
mod metrics;
mod scrapers;
mod spans;
mod trend;

pub use alerts::{Alarm, AlertPace, Alerts, Bulletin};
pub use metrics::{Metrics, Readings, is_local_scrape};
pub use scrapers::Scrapers;
pub use spans::Spans;

/// A name that a caller may have chosen, as something that no chat or query takes for markup.
fn plain(name: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "_-./:()".contains(*c);
    name.chars().take(64).map(|c| Some(c).filter(is_plain).unwrap_or('?')).collect()
}
