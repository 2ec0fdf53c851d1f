//! The one optimised build, and the archive that holds it. Needs GNU tar.

use std::fs;
use std::path::{Path, PathBuf};

use super::workspace::PRODUCT;
use super::{Gate, emptied, files_under, licences, outside};
use crate::features::UNIFICATION;
use crate::shell::{Result, command, output, run};

fn stem(gate: &Gate) -> String {
    format!("{PRODUCT}-{}-{}", gate.workspace.version, gate.workspace.host)
}

pub(super) fn file(gate: &Gate) -> PathBuf {
    gate.out.join(format!("{}.tar.gz", stem(gate)))
}

/// A folder of its own, so that no other build can replace the binary before it is packed.
fn build_folder(gate: &Gate) -> PathBuf {
    gate.workspace.target.join("gate/optimised")
}

pub(super) fn binary(gate: &Gate) -> PathBuf {
    build_folder(gate).join("release").join(PRODUCT)
}

pub(super) fn build(gate: &Gate) -> Result {
    let remap =
        |(folder, name): (PathBuf, _)| format!("--remap-path-prefix={}={name}", folder.display());
    let flags: Vec<_> = gate.workspace.local_folders()?.into_iter().map(remap).collect();
    let mut build =
        gate.workspace.cargo("build --locked --release --package larkrein --target-dir");
    build.arg(build_folder(gate)).env_remove(UNIFICATION);
    run(build.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")))?;
    gate.workspace.require_no_local_paths([binary(gate)])
}

pub(super) fn make(gate: &Gate) -> Result {
    let (workspace, staging) = (&gate.workspace, gate.workspace.target.join("gate/archive"));
    let folder = emptied(&staging)?.join(stem(gate));
    fs::create_dir(&folder)?;
    for name in ["CHANGELOG.md", "LICENSE", "README.md", "README.zh.md"] {
        fs::copy(workspace.root.join(name), folder.join(name))?;
    }
    fs::write(folder.join("THIRD-PARTY-LICENSES.txt"), licences::notices(workspace)?)?;
    workspace.require_no_local_paths(files_under(&folder)?.iter().map(|file| folder.join(file)))?;
    let built = match gate.is_rehearsal {
        true => workspace.target.join("debug").join(PRODUCT),
        false => binary(gate),
    };
    fs::copy(&built, folder.join(PRODUCT))
        .map_err(|error| format!("there is no binary at {}: {error}", built.display()))?;

    // Neither the time of the build nor its user or umask gets in.
    let time = workspace.git("log -1 --format=%ct")?;
    let options = format!(
        "--create --gzip --sort=name --mtime=@{time} --owner=0 --group=0 --numeric-owner \
         --mode=u=rwX,go=rX --file"
    );
    run(command("tar", &options).arg(file(gate)).arg(stem(gate)).current_dir(&staging))?;
    let elsewhere = tempfile::tempdir()?;
    unpack(&file(gate), elsewhere.path())?;
    outside::round_trip(gate, &elsewhere.path().join(stem(gate)).join(PRODUCT))
}

/// The files get the present time, or Cargo would take an earlier build of them for current.
pub(super) fn unpack(archive: &Path, folder: &Path) -> Result {
    let mut tar = command("tar", "--extract --gzip --touch --no-same-owner --file");
    output(tar.arg(archive).current_dir(folder)).map(drop)
}
