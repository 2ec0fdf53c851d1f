//! Lints the GitHub workflows. The tests hold them to what `docs/releasing.md` promises.

use crate::peers;
use crate::shell::{Result, command, run};

pub(crate) fn lint() -> Result {
    run(&mut command(
        peers::conda("actionlint", "actionlint=1.7.12")?.join("env/bin/actionlint"),
        "",
    ))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::{Value, json};

    use crate::shell::repository;

    fn workflow(name: &str) -> Value {
        let text = fs::read_to_string(repository().join(".github/workflows").join(name)).unwrap();
        serde_saphyr::from_str(&text).unwrap()
    }

    /// What each step of a job uses or runs.
    fn deeds(job: &Value) -> Vec<&str> {
        let steps = job["steps"].as_array().unwrap().iter();
        steps.map(|step| step["uses"].as_str().or(step["run"].as_str()).unwrap()).collect()
    }

    #[track_caller]
    fn assert_in_order(job: &Value, parts: &[&str]) {
        let mut deeds = deeds(job).into_iter();
        for part in parts {
            assert!(deeds.any(|deed| deed.contains(part)), "{part} is missing or out of order");
        }
    }

    #[test]
    fn actions_are_pinned_and_nothing_is_granted_or_skipped_by_default() {
        for file in fs::read_dir(repository().join(".github/workflows")).unwrap() {
            let workflow = workflow(file.unwrap().file_name().to_str().unwrap());
            assert_eq!(workflow["permissions"], json!({}));
            for forbidden in ["secrets.", "continue-on-error", "\"if\"", "pull_request_target"] {
                assert!(!workflow.to_string().contains(forbidden), "{forbidden}");
            }
            let jobs = workflow["jobs"].as_object().unwrap().values();
            for step in jobs.flat_map(|job| job["steps"].as_array().unwrap()) {
                assert!(!step["run"].to_string().contains("${{"), "a value could become code");
                let Some(used) = step["uses"].as_str() else { continue };
                let (action, commit) = used.split_once('@').unwrap();
                assert!(hex::decode(commit).is_ok_and(|it| it.len() == 20), "{used}");
                if action == "actions/checkout" {
                    assert_eq!(step["with"]["persist-credentials"], false);
                }
            }
        }
    }

    #[test]
    fn ci_runs_the_same_checks_and_can_only_read() {
        let jobs = workflow("ci.yml")["jobs"].take();
        assert_eq!(jobs.as_object().unwrap().len(), 1);
        assert_eq!(jobs["ci"]["permissions"], json!({"contents": "read"}));
        assert_in_order(&jobs["ci"], &["cargo xtask ci"]);
    }

    #[test]
    fn a_release_needs_a_version_tag_and_the_gate_before_it_has_any_credential() {
        let release = workflow("release.yml");
        assert_eq!(release["on"], json!({"push": {"tags": ["v[0-9]+.[0-9]+.[0-9]+"]}}));
        assert_eq!(
            release["concurrency"],
            json!({"group": "release", "cancel-in-progress": false})
        );
        let (gate, publish) = (&release["jobs"]["gate"], &release["jobs"]["publish"]);
        assert_eq!(release["jobs"].as_object().unwrap().len(), 2);
        assert_eq!(gate["permissions"], json!({"contents": "read"}));
        assert_in_order(gate, &["cargo xtask check-tag", "cargo xtask release", "upload-artifact"]);

        assert_eq!(
            (&publish["needs"], &publish["environment"]),
            (&json!("gate"), &json!("release"))
        );
        let granted = json!({"attestations": "write", "contents": "write", "id-token": "write"});
        assert_eq!(publish["permissions"], granted);
        assert_in_order(
            publish,
            &[
                "cargo xtask check-tag",
                "sha256sum --check",
                "cmp ",
                "actions/attest@",
                "actions/attest@",
                "crates-io-auth-action@",
                "cargo publish",
                "gh release create",
            ],
        );
    }
}
