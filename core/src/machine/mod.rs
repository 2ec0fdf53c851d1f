//! The frame that every concern is built on: inputs and effects, tables, timers and the clock.

mod call;
mod env;
mod numbers;
mod step;
mod table;
mod timers;

pub(crate) use call::{AgentOp, ChatOp, Fault, FileOp, Op, Returned, Value, Waiter};
pub use call::{Call, Ports, Reply};
pub(crate) use env::Env;
pub(crate) use env::reserve_from;
pub(crate) use numbers::{DeliveryId, RequestNo, SessionNo, Tag, TaskId};
pub use step::{Effect, Event, Input, Receipt, Step};
pub use table::UnreadableRow;
pub(crate) use table::{Record, Table};
pub(crate) use timers::Timer;
