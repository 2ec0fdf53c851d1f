//! The guard, through the real binary, in front of upstreams that the tests start.

mod approvals;
mod console;
mod doors;
mod example;
mod guardrails;
mod mcp;
mod records;
mod rig;
mod rollout;
mod rules;
mod watch;
