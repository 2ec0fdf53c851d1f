//! Sessions and their tasks. The queue is ours: an agent gets one prompt at a time, so every agent
//! queues alike and a waiting message can still be recalled. The agent's events are the only truth
//! about what ran, and every event can be applied twice.

mod binding;
mod card;
mod control;
mod ending;
mod follow;
mod gate;
mod prepare;
mod progress;
mod prompt;
mod row;
mod tasks;
mod turn;

pub(crate) use card::{change_lines, no_undo_words, snapshot_words};
pub(crate) use follow::SESSION_ID_LIMIT_BYTES;
pub(crate) use row::{Binding, Review, Said};
pub(crate) use tasks::{Submission, Tasks};
