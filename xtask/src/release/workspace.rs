//! What Cargo and git say about the checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::features::UNIFICATION;
use crate::shell::{Result, command, output};

/// The package of the binary.
pub(super) const PRODUCT: &str = "larkrein";

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) license: Option<String>,
    pub(super) authors: Vec<String>,
    pub(super) dependencies: Vec<Dependency>,
    /// `None` for ours.
    pub(super) source: Option<String>,
    features: BTreeMap<String, Vec<String>>,
    manifest_path: PathBuf,
    publish: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Dependency {
    pub(super) name: String,
    pub(super) req: String,
    pub(super) path: Option<PathBuf>,
}

impl Package {
    pub(super) fn folder(&self) -> PathBuf {
        self.manifest_path.with_file_name("")
    }

    /// The name of its `.crate` file, and of the folder in that.
    pub(super) fn stem(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    pub(super) fn is_published(&self) -> bool {
        self.source.is_none() && self.publish.is_none()
    }
}

/// A package in the binary, and the stems of those that it uses.
pub(super) type Shipped<'a> = (&'a Package, BTreeSet<String>);

pub(super) struct Workspace {
    pub(super) root: PathBuf,
    /// Always in the checkout, since a folder that others share is not ours to empty.
    pub(super) target: PathBuf,
    pub(super) host: String,
    pub(super) version: String,
    pub(super) commit: String,
    packages: Vec<Package>,
}

impl Workspace {
    pub(super) fn read(root: &Path) -> Result<Self> {
        let ask = |program, arguments: &str| output(command(program, arguments).current_dir(root));
        let host = ask("rustc", "--print host-tuple")?.trim().to_owned();
        let metadata = format!("metadata --locked --format-version 1 --filter-platform {host}");
        let metadata = ask(env!("CARGO"), &metadata).map_err(|error| {
            format!(
                "{error}\nAfter a change of version, run `cargo update --workspace` and commit."
            )
        })?;
        let Metadata { packages } = serde_json::from_str(&metadata)?;
        let product = packages.iter().find(|package| package.name == PRODUCT);
        let version = product.ok_or("the workspace has no larkrein")?.version.clone();
        let commit = ask("git", "rev-parse HEAD")?.trim().to_owned();
        let (root, target) = (root.components().collect(), root.join("target"));
        Ok(Self { root, target, host, version, commit, packages })
    }

    pub(super) fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = command(program, arguments);
        command.current_dir(&self.root);
        command
    }

    pub(super) fn cargo(&self, arguments: &str) -> Command {
        self.command(env!("CARGO"), arguments)
    }

    pub(super) fn git(&self, arguments: &str) -> Result<String> {
        Ok(output(&mut self.command("git", arguments))?.trim_end().to_owned())
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.source.is_none())
    }

    pub(super) fn published(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.is_published())
    }

    pub(super) fn features(&self) -> impl Iterator<Item = (&str, &BTreeMap<String, Vec<String>>)> {
        self.published().map(|package| (package.name.as_str(), &package.features))
    }

    /// Everything that the binary is built from, by stem. `cargo metadata` would add what only
    /// the features of tests bring in.
    pub(super) fn shipped(&self) -> Result<BTreeMap<String, Shipped<'_>>> {
        let tree = format!("tree --locked --package {PRODUCT} --edges no-dev --prefix depth");
        let (mut shipped, mut users) = (BTreeMap::<_, Shipped>::new(), Vec::<String>::new());
        for line in output(self.cargo(&tree).env_remove(UNIFICATION))?.lines() {
            let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
            users.truncate(line.strip_suffix(rest).unwrap_or_default().parse()?);
            let is_named = |it: &&Package| {
                format!("{rest} ").starts_with(&format!("{} v{} ", it.name, it.version))
            };
            let package = self.packages.iter().find(is_named).ok_or(format!("unknown: {rest}"))?;
            if let Some((_, uses)) = users.last().and_then(|user| shipped.get_mut(user)) {
                uses.insert(package.stem());
            }
            shipped.entry(package.stem()).or_insert((package, BTreeSet::new()));
            users.push(package.stem());
        }
        Ok(shipped)
    }

    /// The folders that a compiler may name, each with what to write in its place. Those of a
    /// registry's sources are named after its host.
    pub(super) fn local_folders(&self) -> Result<Vec<(PathBuf, &'static str)>> {
        let sysroot = output(&mut self.command("rustc", "--print sysroot"))?;
        let foreign = self.packages.iter().filter(|package| package.source.is_some());
        let registries: BTreeSet<_> =
            foreign.filter_map(|it| Some(it.folder().parent()?.to_owned())).collect();
        let mut folders = vec![(self.root.clone(), "larkrein"), (sysroot.trim().into(), "rust")];
        folders.extend(registries.into_iter().map(|folder| (folder, "crates")));
        Ok(folders)
    }

    /// Fails if one of `files` names a folder of this machine.
    pub(super) fn require_no_local_paths(
        &self,
        files: impl IntoIterator<Item = PathBuf>,
    ) -> Result {
        let (local, mut faults) = (self.local_folders()?, Vec::new());
        for file in files {
            let text = String::from_utf8_lossy(&std::fs::read(&file)?).into_owned();
            let folders = local.iter().map(|(folder, _)| format!("{}/", folder.display()));
            let named = folders.filter(|folder| text.contains(folder));
            faults.extend(
                named.map(|it| format!("{} holds a path of this machine: {it}", file.display())),
            );
        }
        super::refuse(faults)
    }
}
