//! Test and release gates of larkrein.

fn main() {}
