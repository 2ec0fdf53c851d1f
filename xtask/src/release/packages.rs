//! Packages each crate, and audits what its users would get.

use std::fs;
use std::path::{Component, Path};

use toml::{Table, Value};

use super::{Gate, archive, emptied, files_under, refuse};
use crate::shell::{Result, run};

/// Every package has these, and all else is under `src`.
const TOP_FILES: [&str; 6] =
    [".cargo_vcs_info.json", "Cargo.lock", "Cargo.toml", "Cargo.toml.orig", "LICENSE", "README.md"];

pub(super) fn make(gate: &Gate) -> Result {
    let workspace = &gate.workspace;
    // The installations that follow compile the packages.
    let mut package = workspace.cargo("package --locked --no-verify --quiet --target-dir target");
    package.args(workspace.published().map(|it| format!("--package={}", it.name)));
    run(package.args(gate.is_rehearsal.then_some("--allow-dirty")))?;
    for package in workspace.published() {
        let file = format!("{}.crate", package.stem());
        fs::copy(workspace.target.join("package").join(&file), gate.out.join(file))?;
    }

    let (unpacked, mut faults) = (workspace.target.join("gate/packages"), Vec::new());
    unpack(gate, emptied(&unpacked)?)?;
    let licence = fs::read(workspace.root.join("LICENSE"))?;
    for package in workspace.published() {
        let folder = unpacked.join(package.stem());
        let mut found = [file_faults(&folder)?, manifest_faults(&folder)?].concat();
        if fs::read(folder.join("LICENSE")).is_ok_and(|text| text != licence) {
            found.push("has a LICENSE that is not the repository's".into());
        }
        faults.extend(found.into_iter().map(|fault| format!("{} {fault}", package.name)));
    }
    refuse(faults)?;
    workspace.require_no_local_paths(files_under(&unpacked)?.iter().map(|file| unpacked.join(file)))
}

pub(super) fn unpack(gate: &Gate, folder: &Path) -> Result {
    let mut files = gate.workspace.published().map(|it| format!("{}.crate", it.stem()));
    files.try_for_each(|file| archive::unpack(&gate.out.join(file), folder))
}

fn file_faults(folder: &Path) -> Result<Vec<String>> {
    let files = files_under(folder)?;
    let missing = TOP_FILES.iter().filter(|name| !files.contains(&name.into()));
    let mut faults: Vec<_> = missing.map(|name| format!("lacks {name}")).collect();
    let is_code = |file: &Path| file.starts_with("src") && file.extension() == Some("rs".as_ref());
    let mut code = String::new();
    for file in files.iter().filter(|file| is_code(file)) {
        let source = fs::read_to_string(folder.join(file))?;
        let outside = included(&source).filter(|path| leaves(&file.with_file_name(path)));
        faults.extend(
            outside.map(|path| format!("includes {path} from outside, in {}", file.display())),
        );
        code += &source;
    }
    for file in &files {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_asset = file.starts_with("src") && code.contains(&format!("{name}\""));
        if !(is_code(file) || is_asset || TOP_FILES.iter().any(|name| file == Path::new(name))) {
            faults.push(format!(
                "has the stray file {}; remove it, or exclude it in Cargo.toml",
                file.display()
            ));
        }
    }
    Ok(faults)
}

/// The files that `source` has the compiler read.
fn included(source: &str) -> impl Iterator<Item = &str> {
    let after = ["include_str!(", "include_bytes!(", "include!(", "#[path ="]
        .into_iter()
        .flat_map(|opening| source.split(opening).skip(1));
    after.filter_map(|rest| rest.trim_start().strip_prefix('"')?.split('"').next())
}

/// Whether a path, taken from the top of a package, leads out of it.
fn leaves(path: &Path) -> bool {
    let depth = path.components().try_fold(0_usize, |depth, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    });
    depth.is_none()
}

fn manifest_faults(folder: &Path) -> Result<Vec<String>> {
    let manifest: Table = fs::read_to_string(folder.join("Cargo.toml"))?.parse()?;
    let is_missing =
        |key: &&str| manifest["package"].get(key).and_then(Value::as_str).is_none_or(str::is_empty);
    let missing =
        ["description", "license", "readme", "rust-version"].into_iter().filter(is_missing);
    let mut faults: Vec<_> = missing.map(|key| format!("has no {key} in its manifest")).collect();
    let mut unread: Vec<_> = manifest.iter().collect();
    while let Some((key, value)) = unread.pop() {
        match value {
            Value::Table(table) => unread.extend(table),
            Value::Array(items) => unread.extend(items.iter().map(|item| (key, item))),
            Value::String(text)
                if key == "registry-index" || (key == "path" && leaves(text.as_ref())) =>
            {
                faults.push(format!("points outside itself with {key} = {text:?}"));
            }
            _ => {}
        }
    }
    Ok(faults)
}
