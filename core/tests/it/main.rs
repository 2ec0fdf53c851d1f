//! The core, seen from outside.

mod markdown;
