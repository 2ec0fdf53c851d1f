//! The guard, through the real binary, in front of upstreams that the tests start.

mod approvals;
#[cfg(feature = "postgres")]
mod cluster;
mod console;
#[cfg(feature = "postgres")]
mod database;
#[cfg(target_os = "linux")]
mod dify_code;
mod doors;
#[cfg(target_os = "linux")]
mod egress;
mod example;
mod gate;
mod gate_agents;
mod guardrails;
mod mcp;
mod records;
#[cfg(feature = "postgres")]
mod replicas;
mod rig;
mod rollout;
mod rules;
#[cfg(target_os = "linux")]
mod sandbox;
mod watch;
