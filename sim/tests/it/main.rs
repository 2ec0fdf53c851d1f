//! Tests of the stand-ins, from outside.

mod feishu;
