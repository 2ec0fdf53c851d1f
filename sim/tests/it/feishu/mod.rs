//! The Feishu stand-in, driven by a bare client and by the official Node SDK.

mod cards;
mod client;
mod faults;
mod frames;
mod node_sdk;
mod page;
mod rest;
mod socket;
mod streaming;
mod taps;
mod tls;
