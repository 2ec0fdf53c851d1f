//! Requests that only a person can settle. A decision needs the owner's identity, applies to one
//! request once, and expires into a denial. Only the agent says how a request ended.

mod card;
mod desk;
mod question;
mod row;

pub(crate) use desk::Approvals;
pub(crate) use row::{Asker, Seat};
