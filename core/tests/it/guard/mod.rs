//! The guard's pure decisions.

mod alerts;
mod coding;
mod egress;
mod manifest;
mod masking;
mod policy;
mod rollout;
mod sandbox;
mod stats;
mod time;
mod view;

use larkrein_core::guard::Manifest;

/// A manifest of `head` and one tool `t` with these further keys.
fn manifest_text(head: &str, keys: &str) -> String {
    format!(
        "{head}\ntools:\n  - name: t\n    http: {{ method: GET, url: 'http://api.test/' }}\n    {keys}\n"
    )
}

fn manifest(head: &str, keys: &str) -> Manifest {
    Manifest::parse(&manifest_text(head, keys)).unwrap()
}
