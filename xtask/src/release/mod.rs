//! The release gate: from a clean tree to checked artefacts in `target/dist`. It publishes nothing.

mod archive;
mod licences;
mod outside;
mod packages;
mod sbom;
mod source;
pub(crate) mod tag;
#[cfg(test)]
mod tests;
mod workspace;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::shell::{Result, output, repository};
use crate::{features, lint};
use workspace::Workspace;

type Step = fn(&Gate) -> Result;

const STEPS: [(&str, Step); 13] = [
    ("source", |gate| source::check(&gate.workspace)),
    ("build", archive::build),
    ("test", |_| crate::test()),
    ("lint", |_| lint::all()),
    ("docs", |_| lint::docs()),
    ("features", |gate| features::check(gate.workspace.features())),
    ("licences", |gate| licences::check(&gate.workspace)),
    ("package", packages::make),
    ("archive", archive::make),
    ("sbom", sbom::make),
    ("install-packages", outside::install_from_packages),
    ("install-git", outside::install_from_git),
    ("embed", outside::embed),
];

struct Gate {
    workspace: Workspace,
    /// Where the artefacts gather.
    out: PathBuf,
    /// Some steps only, with the development binary, and on any tree.
    is_rehearsal: bool,
}

impl Gate {
    fn new(root: &Path, is_rehearsal: bool) -> Result<Self> {
        let workspace = Workspace::read(root)?;
        let out = workspace.target.join(if is_rehearsal { "gate/rehearsal" } else { "gate/draft" });
        fs::create_dir_all(&out)?;
        Ok(Self { workspace, out, is_rehearsal })
    }

    fn pass(&self, (name, step): (&str, Step)) -> Result {
        eprintln!("== {name}");
        step(self).map_err(|error| format!("the release stopped at `{name}`: {error}").into())
    }
}

pub(crate) fn all() -> Result {
    release(&repository(), &STEPS)
}

/// Builds the binary that a release would hold, from any tree.
pub(crate) fn optimised_binary() -> Result<PathBuf> {
    let gate = Gate::new(&repository(), true)?;
    archive::build(&gate).map(|()| archive::binary(&gate))
}

/// Runs the named steps. Nothing that it leaves can pass for a release.
pub(crate) fn rehearse(names: &str) -> Result {
    let find = |name| {
        let known = STEPS.map(|(name, _)| name).join(" ");
        let step = STEPS.into_iter().find(|(known, _)| *known == name);
        step.ok_or_else(|| format!("there is no step {name:?}; the steps are: {known}").into())
    };
    let steps = names.split_whitespace().map(find).collect::<Result<Vec<_>>>()?;
    let gate = Gate::new(&repository(), true)?;
    steps.into_iter().try_for_each(|step| gate.pass(step))
}

fn release(root: &Path, steps: &[(&str, Step)]) -> Result {
    let gate = Gate::new(root, false)?;
    let (workspace, dist) = (&gate.workspace, gate.workspace.target.join("dist"));
    fs::remove_dir(emptied(&dist)?)?;
    emptied(&gate.out)?;
    steps.iter().try_for_each(|step| gate.pass(*step))?;
    source::require_clean(workspace)?;
    if workspace.git("rev-parse HEAD")? != workspace.commit {
        return Err("HEAD moved while the gate ran; run it again".into());
    }

    let toolchain = output(&mut workspace.command("rustc", "--version"))?;
    let release = json!({
        "name": workspace::PRODUCT,
        "version": workspace.version,
        "commit": workspace.commit,
        "toolchain": toolchain.trim(),
        "target": workspace.host,
        "sha256": digests(&gate.out)?.into_iter().map(|(name, sum)| (name, sum.into())).collect::<serde_json::Map<_, _>>(),
    });
    fs::write(gate.out.join("release.json"), format!("{release:#}\n"))?;
    let sums = digests(&gate.out)?.into_iter().map(|(name, sum)| format!("{sum}  {name}\n"));
    fs::write(gate.out.join("SHA256SUMS"), sums.collect::<String>())?;
    fs::rename(&gate.out, &dist)?;
    eprintln!(
        "{} passed the gate; nothing was published. See {}",
        workspace.version,
        dist.display()
    );
    Ok(())
}

fn emptied(folder: &Path) -> Result<&Path> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    Ok(folder)
}

/// Every file under `folder`, relative to it and sorted.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut unread) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            for entry in fs::read_dir(&path)? {
                unread.push(entry?.path());
            }
        } else {
            files.push(path.strip_prefix(folder)?.to_owned());
        }
    }
    files.sort();
    Ok(files)
}

fn digest(file: &Path) -> Result<String> {
    let bytes = fs::read(file).map_err(|error| format!("{}: {error}", file.display()))?;
    Ok(hex::encode(Sha256::digest(bytes)))
}

fn digests(folder: &Path) -> Result<Vec<(String, String)>> {
    let entry = |name: PathBuf| Ok((name.display().to_string(), digest(&folder.join(name))?));
    files_under(folder)?.into_iter().map(entry).collect()
}

/// Fails with all of the faults, if there is any.
fn refuse(faults: Vec<String>) -> Result {
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}
