//! Every decision of the guard.
//!
//! A call is judged by the [`Manifest`], admitted by transitions on the records of a [`Ledger`],
//! attempted by whoever drives this module, and concluded here again: masked, capped and audited.

mod answer;
mod attempt;
mod audit;
mod breaker;
mod catalog;
mod coding;
pub mod egress;
mod examiner;
mod gate_call;
mod import;
mod keyring;
mod ledger;
mod manifest;
mod policy;
mod redact;
mod request;
pub mod rollout;
pub mod sandbox;
pub mod state;
mod stats;
mod trace;
mod trail;
pub mod view;
pub mod watch;

pub use answer::{Answer, Output, Refusal, Status};
pub use attempt::{Attempt, Attempts, Conclusion, READ_LIMIT_BYTES};
pub use audit::{Chain, Entry, Event, Head, Verifier};
pub use breaker::Breaker;
pub use coding::{Action, Decision, Disk, Places, Ruling, commands_in};
pub use gate_call::{Bench, GateCall, Site};
pub use import::{draft_from_mcp, draft_from_openapi};
pub use keyring::Keyring;
pub use ledger::{Change, Commit, Edit, Ledger, LedgerError, Versioned};
pub use manifest::{Executor, Manifest, ManifestError, Server, Share, SideEffect, Tool};
pub use policy::{Caller, Need, Permit, Verdict};
pub use redact::{Hits, Redactor};
pub use request::{Endpoint, HttpRequest};
pub use rollout::{Shift, Trial};
pub use stats::{Ending, Histogram, Stats, Tally, ToolStats};
pub use trace::{Call, TraceId};
pub use trail::{Index, Page, Pages, Trail, TrailQuery, story};
