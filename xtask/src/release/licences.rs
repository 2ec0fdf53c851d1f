//! The licences of what the binary is built from, and their texts.

use std::collections::BTreeMap;
use std::fs;

use spdx::{Expression, ParseMode};

use super::workspace::{Package, Workspace};
use super::{files_under, refuse};
use crate::shell::Result;

/// These ask for no more than their text to go with the binary.
const ALLOWED: [&str; 11] = [
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
];
/// `dirs` needs this one. Its licence also asks us to say where its source is, as the notices do.
const EXCEPTION: (&str, &str) = ("option-ext", "MPL-2.0");
const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// Its licence as strict SPDX. Older crates write `MIT/Apache-2.0`.
pub(super) fn expression(package: &Package) -> Result<String> {
    let declared = package.license.as_deref().unwrap_or_default();
    Ok(Expression::canonicalize(declared)?.unwrap_or_else(|| declared.to_owned()))
}

pub(super) fn is_allowed(declared: &str) -> bool {
    Expression::parse_mode(declared, ParseMode::LAX).is_ok_and(|expression| {
        expression.evaluate(|it| it.license.id().is_some_and(|id| ALLOWED.contains(&id.name)))
    })
}

pub(super) fn check(workspace: &Workspace) -> Result {
    let mut faults = Vec::new();
    for (stem, (package, _)) in workspace.shipped()? {
        let declared = package.license.as_deref().unwrap_or("no licence");
        if !is_allowed(declared) && (package.name.as_str(), declared) != EXCEPTION {
            faults.push(format!("{stem} has {declared}; allowed are {}", ALLOWED.join(", ")));
        }
        if package.source.as_ref().is_some_and(|source| source != CRATES_IO) {
            faults.push(format!("{stem} is not from crates.io"));
        }
    }
    refuse(faults)
}

/// The licence files that it ships, or else the standard texts of what it declares.
fn texts(package: &Package) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for file in files_under(&package.folder())? {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let kinds = ["license", "licence", "copying", "copyright", "notice", "unlicense"];
        if kinds.iter().any(|kind| name.starts_with(kind)) && !name.ends_with(".rs") {
            texts.push(String::from_utf8_lossy(&fs::read(package.folder().join(file))?).into());
        }
    }
    if texts.is_empty() {
        let declared = Expression::parse(&expression(package)?)?;
        let ids = declared.requirements().filter_map(|it| it.req.license.id());
        texts.extend(ids.map(|id| id.text().to_owned()));
    }
    Ok(texts)
}

/// Each text once, under the crates that it belongs to.
pub(super) fn notices(workspace: &Workspace) -> Result<String> {
    let mut holders = BTreeMap::<String, Vec<String>>::new();
    for (stem, (package, _)) in workspace.shipped()? {
        if package.source.is_some() {
            let holder =
                format!("{stem} ({}) {}", expression(package)?, package.authors.join(", "));
            for text in texts(package)? {
                holders.entry(text.trim().to_owned()).or_default().push(holder.trim().to_owned());
            }
        }
    }
    let rule = "=".repeat(80);
    let sections =
        holders.iter().map(|(text, who)| format!("\n{rule}\n{}\n\n{text}\n", who.join("\n")));
    Ok(format!(
        "larkrein is built from these crates, under these licences.\n\
         Each is used unchanged, and its source is on crates.io.\n{}",
        String::from_iter(sections)
    ))
}
