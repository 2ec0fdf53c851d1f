//! Any text is a manifest that can be used, or an error with a line; and a draft grants nothing.

#![no_main]

use larkrein_core::Timestamp;
use larkrein_core::guard::state::Vault;
use larkrein_core::guard::{Caller, Executor, Manifest, draft_from_openapi};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(Ok(drafted)) = draft_from_openapi(text, None).map(|draft| Manifest::parse(&draft)) {
        assert_eq!(drafted.agents().count(), 0);
    }
    let manifest = match Manifest::parse(text) {
        Ok(manifest) => manifest,
        Err(error) => return assert!(error.line > 0 && !error.message.is_empty()),
    };
    manifest.warnings();
    for caller in manifest.agents().map(Caller::new) {
        manifest.openapi(&caller, "http://guard.test");
        for tool in manifest.tools() {
            let verdict =
                manifest.judge(&caller, tool.name(), &json!({"id": "a/b"}), Timestamp::default());
            let Ok(permit) = verdict.decision else { continue };
            assert!(manifest.offers(&caller, tool));
            if tool.executor() == Executor::Http {
                let _ = permit.http_request(&Vault::default());
            }
            if tool.executor() == Executor::Sandbox {
                let _ = permit.launch(&Vault::default()).map(|launch| launch.input(None));
            }
        }
    }
});
