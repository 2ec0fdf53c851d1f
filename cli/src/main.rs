//! Drive, watch and approve coding agents from Feishu.

fn main() {}
