//! `[access]`: who is heard, and in which folders agents may work.

use std::collections::BTreeSet;

use larkrein_core::Access;
use toml::Spanned;

use super::Source;
use super::file::AccessSection;
use crate::failure::Failure;

/// Whether `id` has the form of Feishu's ids that start with `prefix`.
pub(crate) fn is_id(prefix: &str, id: &str) -> bool {
    id.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty() && rest.chars().all(is_in_id))
}

pub(super) fn is_in_id(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn ids<T: Ord + for<'a> From<&'a str>>(
    source: &Source,
    key: &str,
    prefix: &str,
    typed: &[Spanned<String>],
) -> Result<BTreeSet<T>, Failure> {
    let checked = |typed: &Spanned<String>| {
        let id = typed.get_ref().trim();
        is_id(prefix, id).then(|| id.into()).ok_or_else(|| {
            source.fault(typed, &format!(
                "access.{key} holds {id:?}; give each id by itself, starting with {prefix}. Write to the bot, and the log shows the id"
            ))
        })
    };
    typed.iter().map(checked).collect()
}

pub(super) fn read(source: &Source, section: &AccessSection) -> Result<Access, Failure> {
    let folder = |key: &str, typed: &Spanned<String>| {
        let path = source.path_of(typed)?;
        let canonical =
            path.canonicalize().ok().filter(|path| path.is_dir() && path.to_str().is_some());
        canonical.ok_or_else(|| {
            source.fault(
                typed,
                &format!(
                    "access.{key} names {}, which is not a folder; create it or correct the path",
                    path.display()
                ),
            )
        })
    };
    let roots = section.allowed_workspaces.iter().map(|typed| folder("allowed_workspaces", typed));
    let mut access = Access {
        users: ids(source, "allowed_open_ids", "ou_", &section.allowed_open_ids)?,
        groups: ids(source, "allowed_groups", "oc_", &section.allowed_groups)?,
        roots: roots.collect::<Result<_, _>>()?,
        default_workspace: None,
    };
    if let Some(typed) = &section.default_workspace {
        let workspace = folder("default_workspace", typed)?;
        if !access.allows(&workspace) {
            return Err(source.fault(typed, &format!(
                "access.default_workspace is {}, which is outside access.allowed_workspaces; add it there, or choose a folder under one of them",
                workspace.display()
            )));
        }
        access.default_workspace = Some(workspace);
    }
    Ok(access)
}
