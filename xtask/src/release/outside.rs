//! Uses the release as others will, outside the checkout. These builds share a target folder and
//! are not optimised, so that each dependency is compiled about once.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use toml::{Table, Value};

use super::workspace::PRODUCT;
use super::{Gate, files_under, packages};
use crate::shell::{Result, command, output, run};

const EXAMPLES: &str = "examples/embedding";

fn cargo(gate: &Gate, folder: &Path, arguments: &str) -> Command {
    let mut cargo = command(env!("CARGO"), arguments);
    cargo.arg("--target-dir").arg(gate.workspace.target.join("gate/outside"));
    cargo.current_dir(folder).env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

/// A folder in which the unpacked packages stand in for their published selves.
fn with_packages(gate: &Gate) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    packages::unpack(gate, folder.path())?;
    let libraries = gate.workspace.published().filter(|it| it.name != PRODUCT);
    let patches = libraries.map(|it| format!("{} = {{ path = \"{}\" }}\n", it.name, it.stem()));
    fs::create_dir(folder.path().join(".cargo"))?;
    let config = format!("[patch.crates-io]\n{}", String::from_iter(patches));
    fs::write(folder.path().join(".cargo/config.toml"), config)?;
    Ok(folder)
}

/// Points the lock file at the unpacked packages, and keeps every other version as it is.
fn relock(project: &Path) -> Result {
    let metadata = "metadata --quiet --format-version 1 --filter-platform host-tuple";
    output(command(env!("CARGO"), metadata).current_dir(project)).map(drop)
}

fn install(gate: &Gate, folder: &Path, source: &[&str]) -> Result {
    run(cargo(gate, folder, "install --locked --debug").arg("--root").arg(folder).args(source))?;
    round_trip(gate, &folder.join("bin").join(PRODUCT))
}

pub(super) fn install_from_packages(gate: &Gate) -> Result {
    let folder = with_packages(gate)?;
    let project = format!("{PRODUCT}-{}", gate.workspace.version);
    relock(&folder.path().join(&project))?;
    install(gate, folder.path(), &["--path", &project])
}

pub(super) fn install_from_git(gate: &Gate) -> Result {
    let (url, commit) =
        (format!("file://{}", gate.workspace.root.display()), &gate.workspace.commit);
    install(gate, tempfile::tempdir()?.path(), &["--git", &url, "--rev", commit, PRODUCT])
}

/// A message, an approval and an answer through `binary`, in an empty home.
pub(super) fn round_trip(gate: &Gate, binary: &Path) -> Result {
    let test = "test --locked --workspace --test it -- --exact installed::works_in_an_empty_home";
    eprintln!("a round trip through {}", binary.display());
    let report = output(gate.workspace.cargo(test).env("LARKREIN_INSTALLED", binary))?;
    if !report.contains("ok. 1 passed") {
        return Err(format!("the round trip did not run:\n{report}").into());
    }
    Ok(())
}

pub(super) fn embed(gate: &Gate) -> Result {
    let (root, folder) = (&gate.workspace.root, with_packages(gate)?);
    let project = folder.path().join("embedder");
    for file in files_under(&root.join(EXAMPLES))? {
        fs::create_dir_all(project.join(&file).with_file_name(""))?;
        fs::copy(root.join(EXAMPLES).join(&file), project.join(file))?;
    }
    // It becomes a workspace of its own, which knows our crates by their versions alone.
    let mut top: Table = fs::read_to_string(root.join("Cargo.toml"))?.parse()?;
    let Some(Value::Table(mut shared)) = top.remove("workspace") else {
        return Err("Cargo.toml has no [workspace]".into());
    };
    shared.retain(|key, _| ["package", "dependencies", "lints"].contains(&key));
    let dependencies = shared["dependencies"].as_table_mut().into_iter().flatten();
    for dependency in dependencies.filter_map(|(_, it)| it.as_table_mut()) {
        dependency.remove("path");
    }
    let mut manifest: Table = fs::read_to_string(project.join("Cargo.toml"))?.parse()?;
    manifest.insert("workspace".into(), shared.into());
    fs::write(project.join("Cargo.toml"), manifest.to_string())?;
    fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock"))?;
    relock(&project)?;
    run(&mut cargo(gate, &project, "test --locked"))
}
