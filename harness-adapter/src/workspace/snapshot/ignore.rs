//! Asks git what it ignores, and names the files on which that answer depends.

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs, io};

use super::as_path;
use super::git::{Git, OUTPUT_LIMIT_BYTES, fields};

/// What is ignored and untracked beneath `folder`, as paths relative to it.
///
/// Where there is no repository, git refuses it, or it ignores `folder` as a whole, the empty
/// repository `stand_in` takes its place, so that the folder's own rules still apply.
pub(super) fn ignored(
    folder: &Path,
    stand_in: &Path,
    deadline: Instant,
) -> io::Result<Vec<Vec<u8>>> {
    let list = |top: &Path, repository: Option<&Path>| {
        let arguments = "ls-files -z --others --ignored --exclude-standard --directory";
        let mut git = Git::theirs(folder, deadline, arguments);
        git.command.env("GIT_WORK_TREE", top).envs(repository.map(|path| ("GIT_DIR", path)));
        git
    };
    let top = folder.ancestors().find(|ancestor| ancestor.join(".git").exists());
    let listed = top.map(|top| list(top, None).try_output(OUTPUT_LIMIT_BYTES)).transpose()?;
    let listed = match listed.flatten() {
        Some(listed) if listed != b"./\0" => listed,
        _ => list(folder, Some(stand_in)).output(OUTPUT_LIMIT_BYTES)?,
    };

    let mut paths: Vec<_> = fields(&listed).collect();
    paths.sort_unstable();
    // git also lists a folder that merely holds nothing but ignored things, and then those too.
    let following = paths.iter().copied().skip(1).chain([&[][..]]);
    let ignored = paths.iter().zip(following).filter_map(|(path, next)| match path {
        [name @ .., b'/'] => (!next.starts_with(path)).then(|| name.to_vec()),
        _ => Some(path.to_vec()),
    });
    Ok(ignored.collect())
}

/// Besides the `.gitignore` files beneath `folder`, what its repository has to say in it.
pub(super) fn repository_sources(folder: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for ancestor in folder.ancestors() {
        let dot_git = ancestor.join(".git");
        sources.push(ancestor.join(".gitignore"));
        if !dot_git.is_dir() {
            sources.push(dot_git.clone());
        }
        if dot_git.exists() {
            // A linked worktree or a submodule has a file here that points to the rest.
            let own = pointer(ancestor, ".git", "gitdir: ").unwrap_or(dot_git);
            let common = pointer(&own, "commondir", "").unwrap_or_else(|| own.clone());
            sources.extend([own.join("index"), common.join("config"), common.join("info/exclude")]);
            break;
        }
    }
    sources
}

/// The user's configuration, and the file of excludes that it names.
pub(super) fn user_sources(folder: &Path, deadline: Instant) -> io::Result<Vec<PathBuf>> {
    let home = env::home_dir().unwrap_or_default();
    let xdg = env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
    let global = env::var_os("GIT_CONFIG_GLOBAL").map_or(home.join(".gitconfig"), PathBuf::from);
    let git = Git::theirs(folder, deadline, "config -z --path --get core.excludesFile");
    let named = git.try_output(OUTPUT_LIMIT_BYTES)?.unwrap_or_default();
    let named = fields(&named).map(|path| as_path(path).to_owned());
    Ok(named.chain([global, xdg.join("git/config"), xdg.join("git/ignore")]).collect())
}

fn pointer(folder: &Path, name: &str, prefix: &str) -> Option<PathBuf> {
    let path = folder.join(name);
    fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() < 8192)?;
    let text = fs::read_to_string(path).ok().filter(|text| !text.contains('\0'))?;
    Some(folder.join(text.strip_prefix(prefix)?.trim_end()))
}
