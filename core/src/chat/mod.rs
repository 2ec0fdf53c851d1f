//! What people send: who is heard, each message's one effect, commands, menus and taps.

mod access;
mod added;
mod catch_up;
mod early;
mod held;
mod inbox;
mod info;
mod menu;
mod models;
mod order;
mod passthrough;
mod review;
mod row;
mod sessions;
mod tap;

pub(crate) use inbox::{Chats, mark_finished};
