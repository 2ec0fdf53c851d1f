//! A release is one commit, and everything in it names one version.

use super::refuse;
use super::workspace::Workspace;
use crate::shell::Result;

/// Three plain numbers, which compare as versions do.
pub(super) fn numbers(version: &str) -> Option<[u64; 3]> {
    let number = |part: &str| part.parse().ok().filter(|it: &u64| it.to_string() == part);
    version.split('.').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

pub(super) fn require_clean(workspace: &Workspace) -> Result {
    match workspace.git("status --porcelain --untracked-files=all")?.as_str() {
        "" => Ok(()),
        changes => Err(format!("the tree is dirty; commit or remove these:\n{changes}").into()),
    }
}

pub(super) fn check(workspace: &Workspace) -> Result {
    require_clean(workspace)?;
    let (version, mut faults) = (workspace.version.as_str(), Vec::new());
    let ours = numbers(version).ok_or(format!("the version {version} is not three numbers"))?;
    for package in workspace.members() {
        let name = &package.name;
        if package.version != version {
            faults.push(format!("{name} has version {}, not {version}", package.version));
        }
        let siblings =
            package.dependencies.iter().filter(|it| it.path.is_some() && it.name != *name);
        faults.extend(siblings.filter(|it| it.req != format!("^{version}")).map(|it| {
            format!("{name} asks for {} {}, not {version}; see Cargo.toml", it.name, it.req)
        }));
    }

    let changelog = std::fs::read_to_string(workspace.root.join("CHANGELOG.md"))?;
    let mut sections = changelog.lines().filter_map(|line| line.strip_prefix("## ")).map(str::trim);
    let first = sections.next().unwrap_or_default();
    if first != version {
        faults.push(format!("CHANGELOG.md begins with \"## {first}\", not \"## {version}\""));
    }
    if let Some(earlier) = sections.find(|it| numbers(it).is_none_or(|it| it >= ours)) {
        faults.push(format!("{version} is not newer than \"## {earlier}\" in CHANGELOG.md"));
    }

    let tag = format!("v{version}");
    let here = workspace.git("tag --points-at HEAD --list v[0-9]*")?;
    let others = here.lines().filter(|other| *other != tag);
    faults.extend(others.map(|other| format!("this commit is tagged {other}, not {tag}")));
    if here.is_empty() && !workspace.git(&format!("tag --list {tag}"))?.is_empty() {
        faults.push(format!("{tag} is another commit; raise the version"));
    }
    refuse(faults)
}
