//! Masking hides a known secret wherever it stands, and never what a shell would act on.

#![no_main]

use std::path::Path;

use larkrein_core::InstallKey;
use larkrein_core::mask::{Masker, is_credential_file, remove_contacts};

const SECRET: &str = "open-sesame";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let masked = Masker::new(InstallKey::new([7; 32])).with_literal(SECRET).mask(text);
    let syntax = |text: &str| text.replace(|c| !" \n$()`;|&<>\"'\\".contains(c), "");
    assert_eq!(syntax(&masked), syntax(text));
    assert!(!masked.contains(SECRET));
    remove_contacts(text);
    is_credential_file(Path::new(text));
});
