//! The log on standard error.

use larkrein_runtime::Event;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::failure::Failure;

pub(crate) fn start(is_on_by_default: bool) -> Result<(), Failure> {
    let wanted = std::env::var("LARKREIN_LOG").unwrap_or_default();
    let level = match wanted.trim() {
        "" if !is_on_by_default => return Ok(()),
        "" => Level::INFO,
        name => name.parse().map_err(|_| {
            Failure::usage(format!(
                "LARKREIN_LOG is {name:?}; set it to error, warn, info, debug or trace"
            ))
        })?,
    };
    // Libraries log addresses, headers and whole frames, so only our own crates are heard.
    let ours = Targets::new().with_target("larkrein", level);
    // A full disk or a closed terminal must not turn a log line into a panic.
    let log = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .log_internal_errors(false);
    log.with_writer(std::io::stderr).finish().with(ours).init();
    Ok(())
}

pub(crate) fn tell_operator(event: &Event) {
    match event {
        Event::Stranger(user) => tracing::warn!(
            "ignored a message from someone who is not allowed; to allow them, add {:?} to access.allowed_open_ids",
            user.as_str()
        ),
        Event::UnlistedGroup(chat) => tracing::warn!(
            "ignored a mention in a group that is not allowed; to allow it, add {:?} to access.allowed_groups",
            chat.as_str()
        ),
        Event::ChatFailed(error) => tracing::warn!("{error}"),
        Event::ReserveReached => tracing::warn!(
            "nine tenths of delivery.monthly_calls are spent; progress updates stop until the 1st, answers and approvals go on"
        ),
        Event::GaveUp => tracing::error!(
            "gave up a message that Feishu would not take; the session on this computer has its text"
        ),
        _ => {}
    }
}
