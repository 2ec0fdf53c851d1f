//! Finds the folders that a typed path or name may mean.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

const DEPTH_LIMIT: usize = 3;
const ENTRY_LIMIT: usize = 20_000;
/// Like hidden folders, these are full of names that nobody means as a workspace.
const NOT_SEARCHED: [&str; 3] = ["node_modules", "target", "vendor"];

pub(super) fn folders(typed: &Path, roots: &[PathBuf]) -> Vec<PathBuf> {
    if typed.is_absolute() {
        return existing([typed.to_owned()]);
    }
    let Some(name) = typed.iter().next() else { return Vec::new() };
    let is_bare = typed.iter().count() == 1;
    let under_roots = roots.iter().map(|root| root.join(typed));
    let own_names = roots.iter().filter(|root| is_bare && root.file_name() == Some(name));
    let exact = existing(under_roots.chain(own_names.cloned()));
    if exact.is_empty() && is_bare { existing(search(name, roots)) } else { exact }
}

/// Level by level, so that the limit cuts off the least likely places.
fn search(name: &OsStr, roots: &[PathBuf]) -> Vec<PathBuf> {
    let fold = |name: &OsStr| name.to_string_lossy().to_lowercase();
    let name = fold(name);
    let is_match = |path: &Path| path.file_name().is_some_and(|own| fold(own) == name);
    let mut found: Vec<_> = roots.iter().filter(|root| is_match(root)).cloned().collect();
    let mut waiting: VecDeque<_> = roots.iter().map(|root| (root.clone(), 1)).collect();
    let mut allowance = ENTRY_LIMIT;
    while allowance > 0
        && let Some((folder, depth)) = waiting.pop_front()
    {
        for entry in fs::read_dir(folder).into_iter().flatten().take(allowance).flatten() {
            allowance -= 1;
            let own = fold(&entry.file_name());
            if own == name {
                found.push(entry.path());
            } else if depth < DEPTH_LIMIT
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !own.starts_with('.')
                && !NOT_SEARCHED.contains(&own.as_str())
            {
                waiting.push_back((entry.path(), depth + 1));
            }
        }
    }
    found.sort();
    found
}

fn existing(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let canonical = paths.into_iter().filter_map(|path| path.canonicalize().ok());
    canonical.filter(|path| path.is_dir() && seen.insert(path.clone())).collect()
}
