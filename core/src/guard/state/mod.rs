//! The guard's shared state, and the pure transitions on it.
//!
//! Whoever drives them reads the records that a transition names into a [`Transaction`], applies
//! it, and offers the [`Commit`](super::Commit) to the ledger. If another process was quicker, it
//! starts again. So any number of gateways can share one ledger.

mod approval;
mod bridge;
mod gate;
mod identity;
mod pin;
mod quota;
mod run;
mod session;
mod transaction;
mod undo;
mod vault;

pub(super) use approval::SLOT_DIGITS;
pub use approval::{APPROVALS, Approval, Standing};
pub use bridge::{BRIDGE, TERM, records_of_rows};
pub use gate::{Asking, Door, Progress};
pub use identity::{Credential, Holder, KEYS, KeyRecord, TOKEN_LIFETIME};
pub use pin::Pin;
pub(super) use quota::DAILY_CAP_REACHED;
pub use quota::Flood;
pub(super) use quota::{DAILY_CAP, Quota, RATE_LIMIT};
pub(super) use run::SHOWN_LIMIT_BYTES;
pub use run::{Admission, Job};
pub use session::{Provenance, SESSION_LIFETIME, Session};
pub use transaction::Transaction;
pub use undo::Undo;
pub use vault::{VAULT, Vault};
