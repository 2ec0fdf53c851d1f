//! What differs between two snapshots.

use std::collections::BTreeMap;
use std::io;

use larkrein_core::Body;
use larkrein_core::ports::{Change, SnapshotError, Span};

use super::git::{OUTPUT_LIMIT_BYTES, fields};
use super::import::{FILES, MODES};
use super::{Workspace, as_path, fail};

/// One path that differs, in its contents, its permissions or both.
#[derive(Default)]
pub(super) struct Difference {
    pub(super) path: Vec<u8>,
    pub(super) file: Option<Sides>,
    pub(super) mode: Option<Sides>,
    /// One snapshot lacks it only because it was ignored then, so it may not differ at all.
    pub(super) is_unknown: bool,
    lines: Option<(u64, u64)>,
}

pub(super) struct Sides {
    pub(super) before: Option<Entry>,
    pub(super) after: Option<Entry>,
}

/// An entry of a git tree.
pub(super) struct Entry {
    pub(super) mode: u32,
    pub(super) id: String,
}

impl Difference {
    pub(super) fn name(&self) -> Body {
        String::from_utf8_lossy(&self.path).into_owned().into()
    }
}

impl Workspace<'_> {
    pub(in crate::workspace) fn changes(&self, span: &Span) -> io::Result<Vec<Change>> {
        let all = self.differences(span.before.as_str(), span.after.as_str(), "--numstat")?;
        let known = all.iter().filter(|difference| !difference.is_unknown);
        Ok(known.map(|of| Change { path: of.name(), lines: of.lines }).collect())
    }

    pub(in crate::workspace) fn diff(&self, span: &Span, limit_bytes: usize) -> io::Result<Body> {
        let (before, after) = (span.before.as_str(), span.after.as_str());
        let all = self.differences(before, after, "")?;
        // A `.env` that merely stopped being ignored must not be shown as if it were new.
        let unknown: Vec<_> = all.iter().filter(|difference| difference.is_unknown).collect();
        let after = self.revert(after, &unknown)?;
        let arguments = format!(
            "-c core.quotePath=false diff-tree -p --find-renames --relative={FILES} {before} {after}"
        );
        let patch = self.shelf.git(&arguments).output(limit_bytes)?;
        let patch = String::from_utf8_lossy(&patch).into_owned();
        if patch.len() > limit_bytes { fail(SnapshotError::TooLarge) } else { Ok(patch.into()) }
    }

    /// In the order of their paths. Lines are counted only if `options` has `--numstat`.
    pub(super) fn differences(
        &self,
        before: &str,
        after: &str,
        options: &str,
    ) -> io::Result<Vec<Difference>> {
        let left_out = [self.shelf.uncaptured(before)?, self.shelf.uncaptured(after)?];
        if before == after {
            return Ok(Vec::new());
        }
        let git = self.shelf.git(&format!("diff-tree -r -z --raw {options} {before} {after}"));
        let mut differences = parse(&git.output(OUTPUT_LIMIT_BYTES)?)
            .ok_or_else(|| io::Error::other("git's comparison cannot be read"))?;
        for difference in &mut differences {
            difference.is_unknown = difference.file.as_ref().is_some_and(|file| {
                let mut sides = [&file.before, &file.after].into_iter().zip(&left_out);
                sides.any(|(side, rest)| side.is_none() && rest.covers(as_path(&difference.path)))
            });
        }
        Ok(differences)
    }
}

/// Reads pairs of `:MODE MODE ID ID STATUS` and a path, and then any `ADDED\tREMOVED\tPATH`.
fn parse(output: &[u8]) -> Option<Vec<Difference>> {
    let mut found = BTreeMap::<&[u8], Difference>::new();
    let mut fields = fields(output);
    while let Some(field) = fields.next() {
        if let Some(raw) = field.strip_prefix(b":") {
            let words: Vec<_> = str::from_utf8(raw).ok()?.split(' ').collect();
            let entry = |side: usize| {
                let mode = u32::from_str_radix(words.get(side)?, 8).ok().filter(|&mode| mode != 0);
                Some(Entry { mode: mode?, id: (*words.get(side + 2)?).to_owned() })
            };
            let sides = Some(Sides { before: entry(0), after: entry(1) });
            let (top, path) = fields.next()?.split_at_checked(FILES.len())?;
            let difference = found.entry(path).or_insert_with(|| Difference {
                path: path.to_vec(),
                lines: Some((0, 0)),
                ..Difference::default()
            });
            if top == MODES.as_bytes() { difference.mode = sides } else { difference.file = sides }
        } else {
            let mut parts = field.splitn(3, |&byte| byte == b'\t');
            let mut count = || str::from_utf8(parts.next()?).ok()?.parse().ok();
            let lines = count().zip(count());
            if let Some(path) = parts.next()?.strip_prefix(FILES.as_bytes()) {
                found.get_mut(path)?.lines = lines;
            }
        }
    }
    Some(found.into_values().collect())
}
