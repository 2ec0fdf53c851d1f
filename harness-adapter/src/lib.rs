//! DeepSeek Harness and ACP agents for larkrein, and their workspaces.

mod acp;
mod child;
mod confine;
mod dsh;
mod in_process;
mod json;
mod workspace;

#[doc(hidden)]
pub use acp::fuzzing as acp_fuzzing;
pub use acp::{Acp, AcpSettings};
pub use child::find_program;
pub use confine::check_confinement;
#[doc(hidden)]
pub use dsh::fuzzing;
pub use dsh::{DSH_GATE_ID, DSH_GATE_PLUGIN, Dsh, DshSettings, DshSettingsError, dsh_gate_patch};
pub use in_process::{InProcess, Turn};
pub use workspace::LocalWorkspaces;
