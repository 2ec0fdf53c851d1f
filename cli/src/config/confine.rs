//! An agent's `confine`, `readable` and `writable`.

use std::path::{Path, PathBuf};

use larkrein_core::Access;
use larkrein_core::confine::{Confinement, SYSTEM_PATHS};
use toml::Spanned;

use super::Source;
use super::file::AgentSection;
use crate::failure::Failure;

/// larkrein's own things, which a confined agent must not reach.
pub(super) struct Own<'a> {
    pub(super) state_dir: &'a Path,
    /// Besides the configuration.
    pub(super) files: Vec<PathBuf>,
    /// The part of them that agents do need.
    pub(super) gate: Option<PathBuf>,
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub(super) fn confinement(
    source: &Source,
    name: &Spanned<String>,
    section: &AgentSection,
    access: &Access,
    own: &Own,
) -> Result<Option<Confinement>, Failure> {
    if !section.confine {
        let unused = "`readable` and `writable` apply to a confined agent; add confine = true";
        let listed = section.readable.iter().chain(&section.writable).next();
        return listed.map_or(Ok(None), |typed| Err(source.fault(typed, unused)));
    }
    let existing = |typed: &Spanned<String>| {
        let path = source.path_of(typed)?;
        if resolved(&path).starts_with(resolved(own.state_dir)) {
            return Err(source.fault(typed, "this is in state_dir, which holds larkrein's keys and stays hidden; take it off the list"));
        }
        let missing = format!("{} does not exist; create it or correct the path", path.display());
        path.exists().then_some(path).ok_or_else(|| source.fault(typed, &missing))
    };
    let listed = |typed: &[Spanned<String>]| typed.iter().map(existing).collect::<Result<_, _>>();
    let (readable, writable): (Vec<_>, Vec<_>) =
        (listed(&section.readable)?, listed(&section.writable)?);
    let is_ours = |folder: &&Path| folder.ends_with("larkrein") || folder.ends_with(".larkrein");
    let hidden = source.path.parent().filter(is_ours).into_iter().chain([own.state_dir]);
    let confinement = Confinement {
        writable: [access.roots.clone(), writable].concat(),
        readable: readable.into_iter().chain(own.gate.clone()).collect(),
        hidden: hidden.map(Path::to_owned).collect(),
    };
    // A single file cannot stay hidden: an editor that saves it puts another in its place.
    let all = |paths: &[PathBuf]| paths.iter().map(|path| resolved(path)).collect();
    let Confinement { writable, readable, hidden } = &confinement;
    // In /etc, what is private is hidden at each start.
    let system = SYSTEM_PATHS.into_iter().filter(|it| *it != "/etc").map(PathBuf::from);
    let readable = Vec::from_iter(system.chain(readable.clone()));
    let seen =
        Confinement { writable: all(writable), readable: all(&readable), hidden: all(hidden) };
    match own.files.iter().chain([&source.path]).find(|file| seen.shows(&resolved(file))) {
        None => Ok(Some(confinement)),
        Some(file) => Err(source.fault(name, &format!(
            "[agents.{}] is confined, but could reach {}; move that to ~/.config/larkrein, or out of the folders that it sees",
            name.get_ref(),
            file.display()
        ))),
    }
}
