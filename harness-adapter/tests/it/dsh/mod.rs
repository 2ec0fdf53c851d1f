//! The dsh adapter against real dsh, and its reading of logs against recordings.

mod bridge;
mod catalogue;
mod contract;
mod link;
mod log;
mod recovery;
mod requests;
mod turns;
