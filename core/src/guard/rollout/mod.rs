//! Changing a policy safely: trying it on live calls or past ones, comparing the results, and
//! finding out how much of the guard is really at work.

mod canary;
mod judgement;
mod maturity;
mod probe;
mod recorded;
mod replay;
mod report;
mod rows;
mod sheet;
mod trial;

pub use canary::Canary;
pub use judgement::{Judgement, Passage};
pub use maturity::{Check, Maturity, TrailProbe};
pub use probe::Knock;
pub use recorded::Doubt;
pub use replay::{Comparison, Finding, Replay, Summary};
pub use report::{Report, ReportRow, ReportRule};
pub use rows::{BadRow, CallFile, Row};
pub use trial::{Notes, Shift, Trial};
