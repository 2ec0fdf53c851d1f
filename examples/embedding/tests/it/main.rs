//! Each example, run against the stand-in for Feishu.

#![cfg(test)]

mod agent;
mod bridge;
mod command;
mod guard;
mod rig;
