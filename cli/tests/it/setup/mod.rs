//! `larkrein setup`, from an empty home. Every run is pointed at the stand-in.

mod existing_app;
mod new_app;
pub(crate) mod rig;
