//! The real binary, between the stand-in for Feishu and scripted or real agents.

// The scripted agent is a part of the binary only with this feature.
#![cfg(feature = "demo")]
// Lets clippy know that the helpers are test code too.
#![cfg(test)]

mod access;
mod acp_chat;
mod configuration;
#[cfg(target_os = "linux")]
mod confine;
mod demo;
mod doctor;
mod dsh_requests;
mod dsh_sessions;
#[cfg(feature = "gateway")]
mod guard;
mod installed;
mod phone;
mod phone_answers;
mod phone_attention;
mod phone_groups;
mod phone_inbound;
mod phone_review;
mod phone_steering;
mod reliability;
mod reliability_agents;
mod reliability_feishu;
mod reliability_kills;
mod reliability_privacy;
mod reliability_process;
mod rig;
mod rig_agents;
mod round_trips;
mod service;
mod setup;
