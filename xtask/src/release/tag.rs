//! Whether this run of the release workflow may go on.

use std::path::Path;

use super::source::{self, numbers};
use super::workspace::Workspace;
use crate::shell::{Result, repository};

pub(crate) fn check() -> Result {
    let variable = |name| std::env::var(name).map_err(|_| format!("{name} is not set"));
    let (reference, commit) = (variable("GITHUB_REF")?, variable("GITHUB_SHA")?);
    check_run(&repository(), &reference, &commit, &variable("GITHUB_RUN_ATTEMPT")?)
}

pub(super) fn check_run(root: &Path, reference: &str, commit: &str, attempt: &str) -> Result {
    if attempt != "1" {
        return Err("a release is never run again, since part of it may be out; \
                    raise the version and tag that"
            .into());
    }
    let workspace = Workspace::read(root)?;
    let version = &workspace.version;
    if reference != format!("refs/tags/v{version}") {
        return Err(format!("this run is for {reference}, but the version is {version}").into());
    }
    // The checkout's own tags are those of the moment when the run began.
    let listed = workspace.git("ls-remote --tags origin")?;
    let tags = || listed.lines().filter_map(|line| line.split_once('\t'));
    // An annotated tag is listed twice, and last with the commit that it leads to.
    let named = tags().rfind(|(_, name)| name.trim_end_matches("^{}") == reference);
    if named.map(|(id, _)| id) != Some(commit) || workspace.commit != commit {
        return Err(format!("v{version} no longer names {commit}, which this run is for").into());
    }
    let mut released = tags().filter_map(|(_, name)| name.strip_prefix("refs/tags/v"));
    if let Some(newer) = released.find(|other| numbers(other) > numbers(version)) {
        return Err(format!("{version} is not newer than the last version, {newer}").into());
    }
    source::check(&workspace)
}
