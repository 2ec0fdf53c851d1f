//! What the core needs from the world. The documentation of each method is its contract.

mod batch;
mod chat;
mod command;
mod gate;
mod harness;
mod petition;
mod session;
mod store;
mod workspace;

pub use batch::*;
pub use chat::*;
pub use command::*;
pub use gate::*;
pub use harness::*;
pub use petition::*;
pub use session::*;
pub use store::*;
pub use workspace::*;
