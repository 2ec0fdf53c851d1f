//! DeepSeek Harness and ACP agents for larkrein, and their workspaces.

mod child;
mod dsh;

#[doc(hidden)]
pub use dsh::fuzzing;
pub use dsh::{Dsh, DshSettings, DshSettingsError};
