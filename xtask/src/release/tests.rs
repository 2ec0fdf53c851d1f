//! The gate's refusals, on small repositories. Nothing is compiled.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use super::{STEPS, digest, licences, release, tag};
use crate::shell::{Result, command, output};

const MANIFEST: &str = r#"
[workspace]
[package]
name = "larkrein"
version = "0.2.1"
edition = "2024"
rust-version = "1.95"
description = "A sample"
license = "MIT"
"#;

struct Repository(TempDir);

impl Repository {
    fn new() -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.git("init --quiet");
        for (file, text) in [
            (".gitignore", "/target"),
            ("CHANGELOG.md", "## 0.2.1\n## 0.1.0\n"),
            ("Cargo.toml", &format!("{MANIFEST}exclude = ['/CHANGELOG.md', '/.gitignore']\n")),
            ("LICENSE", "MIT"),
            ("README.md", "Read me"),
            ("src/lib.rs", r#"const PAGE: &str = include_str!("page.html");"#),
            ("src/page.html", ""),
        ] {
            repository.write(file, text);
        }
        repository.commit();
        repository
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    fn git(&self, arguments: &str) -> String {
        let mut git = command("git", "-c user.name=test -c user.email=test@example.com");
        git.args(arguments.split(' ')).env("GIT_CONFIG_GLOBAL", "/dev/null");
        output(git.current_dir(self.root())).unwrap().trim().to_owned()
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.root().join(file);
        fs::create_dir_all(path.with_file_name("")).unwrap();
        fs::write(path, text).unwrap();
    }

    fn commit(&self) {
        let mut lock = command(env!("CARGO"), "generate-lockfile --offline --quiet");
        output(lock.current_dir(self.root())).unwrap();
        self.git("add --all");
        self.git("commit --quiet --allow-empty --message=Change");
    }

    /// The gate, less the steps that compile.
    fn release(&self) -> Result {
        let is_quick = |(name, _): &(&str, _)| ["source", "licences", "package"].contains(name);
        release(self.root(), &Vec::from_iter(STEPS.into_iter().filter(is_quick)))
    }

    #[track_caller]
    fn is_refused(&self, cause: &str) {
        let error = self.release().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert!(!self.root().join("target/dist").exists());
        assert!(!self.root().join("target/gate/draft/release.json").exists());
    }
}

#[test]
fn a_clean_tree_is_sealed_and_a_dirty_one_is_refused() {
    let repository = Repository::new();
    repository.release().unwrap();
    let dist = repository.root().join("target/dist");
    let checked = output(command("sha256sum", "--check SHA256SUMS").current_dir(&dist)).unwrap();
    assert_eq!(checked.lines().count(), 2);
    let named: Value =
        serde_json::from_slice(&fs::read(dist.join("release.json")).unwrap()).unwrap();
    assert_eq!(
        (&named["version"], &named["commit"]),
        (&"0.2.1".into(), &repository.git("rev-parse HEAD").into())
    );
    assert!(named["toolchain"].as_str().unwrap().starts_with("rustc 1."));
    let package = "larkrein-0.2.1.crate";
    assert_eq!(named["sha256"][package], digest(&dist.join(package)).unwrap());

    repository.write("notes.txt", "");
    repository.is_refused("the tree is dirty; commit or remove these:\n?? notes.txt");
    repository.git("clean --force --quiet");
    repository.write("README.md", "Edited");
    repository.is_refused(" M README.md");
}

#[test]
fn a_step_that_changes_the_tree_spoils_the_release() {
    let repository = Repository::new();
    let edit: super::Step = |gate| Ok(fs::write(gate.workspace.root.join("LICENSE"), "")?);
    let error = release(repository.root(), &[("edit", edit)]).unwrap_err();
    assert!(error.to_string().contains("dirty"), "{error}");
}

#[test]
fn a_faulty_package_or_a_mismatched_version_is_refused() {
    let sibling = "[dependencies]\nlarkrein-core = { path = 'core', version = '0.2.0' }";
    for (file, text, cause) in [
        ("notes.txt", "", "larkrein has the stray file notes.txt"),
        ("src/lib.rs.orig", "", "larkrein has the stray file src/lib.rs.orig"),
        ("src/a.rs", r#"include_str!("../../x");"#, "includes ../../x from outside"),
        ("src/a.rs", "// ROOT/src", "holds a path of this machine"),
        ("Cargo.toml", &MANIFEST.replace("description", "# "), "has no description"),
        ("Cargo.toml", &format!("{MANIFEST}exclude = ['/LICENSE']"), "lacks LICENSE"),
        ("Cargo.toml", &MANIFEST.replace("MIT", "GPL-3.0-only"), "has GPL-3.0-only"),
        ("Cargo.toml", &MANIFEST.replace("0.2.1", "0.3.0"), r#"0.2.1", not "#),
        (
            "Cargo.toml",
            &format!("{MANIFEST}{sibling}"),
            "larkrein-core has version 0.2.0, not 0.2.1",
        ),
        ("CHANGELOG.md", "## Unreleased\n## 0.2.1", "## Unreleased\", not"),
        ("CHANGELOG.md", "## 0.2.1\n## 0.10.0", "0.2.1 is not newer than"),
    ] {
        let repository = Repository::new();
        let root = repository.root().canonicalize().unwrap();
        repository.write(file, &text.replace("ROOT", root.to_str().unwrap()));
        if text.contains(sibling) {
            repository.write(
                "core/Cargo.toml",
                "package = { name = 'larkrein-core', version = '0.2.0' }",
            );
            repository.write("core/src/lib.rs", "");
        }
        repository.commit();
        repository.is_refused(cause);
    }
}

#[test]
fn a_run_goes_on_only_once_for_the_newest_tag_while_that_names_its_commit() {
    let (repository, reference) = (Repository::new(), "refs/tags/v0.2.1");
    let origin = TempDir::new().unwrap();
    repository.git(&format!("init --quiet --bare {}", origin.path().display()));
    repository.git(&format!("remote add origin {}", origin.path().display()));
    repository.commit();
    let commit = repository.git("rev-parse HEAD");
    let refusal = |reference, attempt| {
        let checked = tag::check_run(repository.root(), reference, &commit, attempt);
        checked.err().map(|error| error.to_string()).unwrap_or_default()
    };
    assert!(refusal(reference, "1").contains("no longer names"), "it was deleted");
    repository.git("tag --annotate --message=Release v0.2.1");
    repository.git("push --quiet origin v0.2.1 HEAD~:refs/tags/v0.1.0 HEAD~:refs/tags/vague");
    assert_eq!(refusal(reference, "1"), "");
    assert!(refusal(reference, "2").contains("never run again"));
    assert!(refusal("refs/tags/v0.2.2", "1").contains("but the version is 0.2.1"));
    assert!(refusal("refs/heads/v0.2.1", "1").contains("but the version is 0.2.1"));
    repository.git("push --quiet origin HEAD~:refs/tags/v0.10.0");
    assert!(refusal(reference, "1").contains("not newer than the last version, 0.10.0"));
    repository.git("push --quiet --force origin HEAD~:refs/tags/v0.2.1");
    assert!(refusal(reference, "1").contains("no longer names"));

    repository.commit();
    repository.is_refused("v0.2.1 is another commit");
    repository.git("tag v0.3.0");
    repository.is_refused("this commit is tagged v0.3.0, not v0.2.1");
}

#[test]
fn a_licence_passes_if_it_can_be_met_with_allowed_ones() {
    for (declared, expected) in [
        ("MIT/Apache-2.0", true),
        ("GPL-2.0-only OR MIT", true),
        ("(MIT OR Apache-2.0) AND Unicode-3.0", true),
        ("MIT AND GPL-2.0-only", false),
        ("MPL-2.0", false),
        ("no licence", false),
    ] {
        assert_eq!(licences::is_allowed(declared), expected, "{declared}");
    }
}
