//! The bytes that sled hands back either decode to what encodes the same again, or are refused.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| larkrein_store::fuzzing::stored_record(bytes));
