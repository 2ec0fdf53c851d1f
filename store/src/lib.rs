//! Durable state for larkrein, on sled.
//!
//! [`SledStore`] keeps these in the state folder:
//!
//! | Path | Holds |
//! |---|---|
//! | `store.lock` | The id of the process that has the store open |
//! | `store/format` | The version of this layout |
//! | `store/key` | The install key |
//! | `store/commits` | A copy of the commit counter, which shows up a rollback |
//! | `store/journal` | The newest commits, with their bodies and audit lines |
//! | `store/sled/` | The rows, up to the last checkpoint |
//! | `store/bodies/` | One file for each older body, because sled never erases what it held |
//! | `audit/` | The audit trail, as numbered JSON Lines files |

mod audit;
mod bodies;
mod database;
mod disk;
mod fault;
mod format_1;
mod journal;
mod keeper;
mod layout;
#[cfg(feature = "guard")]
mod ledger;
mod lines;
mod loaded;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod record;
mod sled_records;
mod sled_store;

pub use audit::read_audit;
pub use fault::hush_sled_panics;
#[cfg(feature = "guard")]
pub use ledger::{SledLedger, SledTrail};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::{Database, Lease, PostgresLedger};
pub use sled_store::{SledStore, read_stored};

#[doc(hidden)]
pub mod fuzzing {
    /// Decodes `bytes` as each kind of stored record. Panics if one encodes differently again.
    pub fn stored_record(bytes: &[u8]) {
        use crate::record::{Record, Seal};

        assert!(Record::decode(bytes).is_none_or(|record| record.encode() == bytes));
        assert!(Seal::decode(bytes).is_none_or(|seal| seal.encode() == bytes));
        // The same bytes as an entry of the journal, behind a length and checksum that fit.
        let head = [bytes.len() as u32, crc32fast::hash(bytes)].map(u32::to_be_bytes).concat();
        let frames = crate::journal::frames(&[&head, bytes].concat());
        assert!(frames.len() <= 1);
        // Nothing follows the entry, so it cannot have a body with any length.
        assert!(frames.iter().flat_map(|frame| &frame.entry.bodies).all(|body| body.length == 0));
    }
}
