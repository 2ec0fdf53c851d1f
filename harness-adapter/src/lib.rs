//! DeepSeek Harness and ACP agents for larkrein, and their workspaces.

mod child;
