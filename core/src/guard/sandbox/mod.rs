//! What a sandbox is given, how each backend is told to make one, and what its end means.
//!
//! Every backend starts the same small shell program, [`ENTRY`]. It writes one byte once the sandbox
//! stands, and then reads the command from its input. So a sandbox can be started before its call,
//! a failure to start is never taken for the command's, and no argument or secret is in the argument
//! list or environment of a process outside.

mod bubblewrap;
mod cgroup;
mod container;
mod dify;
mod files;
mod launch;
mod limits;
mod outcome;
mod seatbelt;

pub use bubblewrap::bubblewrap_arguments;
pub use cgroup::{Hierarchy, scope_arguments};
pub use container::{ContainerEngine, container_arguments};
pub use dify::{DifyRequest, dify_reply};
pub use files::{Interpreter, Mount};
pub use launch::{Launch, Plan};
pub use limits::{Limit, Limits};
pub use outcome::{Ending, Printed, Ran};
pub use seatbelt::seatbelt_profile;

/// The shell program that a sandbox starts with.
pub const ENTRY: &str = "nl='\n'; printf +; IFS= read -r job && eval \"$job\"";
/// The user and group that a command runs as, unless it is the daemon's own ordinary user.
pub const NOBODY: u32 = 65_534;
/// The loopback port of the proxy, where a sandbox has a network of its own.
pub const PROXY_PORT: u16 = 3128;
/// The writable folder that a command starts in.
const WORK: &str = "/work";
/// Where a command finds programs, unless it runs in an image.
pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().map(str::to_owned)
}
