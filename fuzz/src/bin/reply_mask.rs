//! A tool's reply that was JSON stays JSON, and a phone number never gets through.

#![no_main]

use std::sync::LazyLock;

use larkrein_core::guard::state::Vault;
use larkrein_core::guard::{Hits, Keyring, Manifest, Redactor};
use serde_json::{Value, json};

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    let manifest =
        Manifest::parse("masks: { badge: '工号.?' }\ntools: []").expect("a valid manifest");
    Redactor::new(&Keyring::new([7; 32]), &manifest, &Vault::default(), None)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_json = |text: &str| serde_json::from_str::<Value>(text).is_ok();
    let masked = REDACTOR.mask(text, &mut Hits::new());
    assert!(!is_json(text) || is_json(&masked));
    let masked = REDACTOR.mask_value(&json!([format!("电话13800138000，{text}")]));
    assert!(masked[0].as_str().is_some_and(|it| !it.starts_with("电话1")));
});
