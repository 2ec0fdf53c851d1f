//! Feishu and Lark for larkrein: the long connection and REST calls.
