//! Durable state for larkrein, on sled.
