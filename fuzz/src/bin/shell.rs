//! Any text gets a ruling, and no text that is allowed can hide a denied command that follows it.

#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use larkrein_core::guard::{Action, Decision, Disk, Manifest, Places};
use serde_json::json;

static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| {
    Manifest::parse("coding: { rules: [{ name: n, decision: deny, commands: [ls denied] }] }")
        .unwrap()
});

/// Every folder holds a file, a hidden file and a link to itself.
struct Endless;

impl Disk for Endless {
    fn link(&self, path: &Path) -> Option<PathBuf> {
        path.ends_with("link").then(|| "link".into())
    }

    fn exists(&self, _: &Path) -> bool {
        true
    }

    fn names(&self, _: &Path, _: usize) -> Vec<String> {
        ["a", ".env", "link"].map(String::from).to_vec()
    }
}

fn decide(command: &str) -> Decision {
    let places = Places { home: "/h".into(), own: vec!["/h/.own".into()], ..Places::default() };
    let input = json!({"command": command});
    let action = Action { agent: "a", tool: "Bash", input: &input, cwd: Path::new("/h/w") };
    let ruling = MANIFEST.judge_action(action, &places, &Endless);
    assert_eq!(ruling.shown, command);
    ruling.decision
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if decide(text) == Decision::Allow {
        assert_ne!(decide(&format!("{text}\n\nls denied")), Decision::Allow);
    }
});
