//! A strict stand-in for Feishu, with a scripted model and a scripted ACP agent.

pub mod agent;
pub mod feishu;
pub mod page;
pub mod peers;

mod model;
mod postgres;

pub use model::{ModelGate, ModelRequest, ModelStep, ScriptedModel};
pub use postgres::Postgres;

mod dsh_rig;
pub mod dsh_steps;
mod dsh_web;

pub use dsh_rig::DshRig;
pub use dsh_web::DshWeb;
