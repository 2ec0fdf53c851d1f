//! A CycloneDX bill of materials for the archive, which it names by digest.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::workspace::{PRODUCT, Package};
use super::{Gate, archive, digest, files_under, licences};
use crate::peers;
use crate::shell::{Result, command, run};

/// The first has CycloneDX's schemas, and the second applies them.
const VALIDATOR: &str = "cyclonedx-python-lib==11.12.0 check-jsonschema==0.39.0";
const SCHEMA: &str = "bom-1.6.SNAPSHOT.schema.json";

#[derive(Deserialize)]
struct Lock {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: String,
    checksum: Option<String>,
}

fn component(kind: &str, package: &Package, sha256: &str) -> Result<Value> {
    Ok(json!({
        "type": kind,
        "bom-ref": package.stem(),
        "name": package.name,
        "version": package.version,
        "purl": format!("pkg:cargo/{}@{}", package.name, package.version.replace('+', "%2B")),
        "licenses": [{"expression": licences::expression(package)?}],
        "hashes": [{"alg": "SHA-256", "content": sha256}],
    }))
}

pub(super) fn make(gate: &Gate) -> Result {
    let (workspace, archive) = (&gate.workspace, archive::file(gate));
    let lock: Lock = toml::from_str(&fs::read_to_string(workspace.root.join("Cargo.lock"))?)?;
    let (archive_digest, mut product) = (digest(&archive)?, Value::Null);
    let (mut components, mut dependencies) = (Vec::new(), Vec::new());
    for (stem, (package, uses)) in workspace.shipped()? {
        dependencies.push(json!({"ref": stem, "dependsOn": uses}));
        if package.name == PRODUCT {
            product = component("application", package, &archive_digest)?;
            continue;
        }
        let is_it = |it: &&Locked| it.name == package.name && it.version == package.version;
        let sha256 = match lock.package.iter().find(is_it).and_then(|it| it.checksum.clone()) {
            Some(checksum) => checksum,
            None => digest(&gate.out.join(format!("{stem}.crate")))?,
        };
        components.push(component("library", package, &sha256)?);
    }
    product["properties"] = json!([
        {"name": "larkrein:archive", "value": archive.file_name().and_then(|it| it.to_str())},
        {"name": "larkrein:commit", "value": workspace.commit},
    ]);
    let bom = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": serial_number(&archive_digest)?,
        "version": 1,
        "metadata": {"component": product},
        "components": components,
        "dependencies": dependencies,
    });
    let file = gate.out.join(format!("{PRODUCT}.cdx.json"));
    fs::write(&file, format!("{bom:#}\n"))?;
    workspace.require_no_local_paths([file.clone()])?;
    validate(&file)
}

/// A UUID of the kind that may be made in any way. GitHub attests no bill without one.
fn serial_number(digest: &str) -> Result<String> {
    let part = |range| digest.get(range).ok_or("a digest has 64 digits");
    let (a, b, c, d, e) = (part(0..8)?, part(8..12)?, part(12..15)?, part(15..18)?, part(18..30)?);
    Ok(format!("urn:uuid:{a}-{b}-8{c}-8{d}-{e}"))
}

fn validate(bom: &Path) -> Result {
    let tools = peers::python("cyclonedx", VALIDATOR)?;
    let schema = files_under(&tools.join("lib"))?.into_iter().find(|file| file.ends_with(SCHEMA));
    let schema = tools.join("lib").join(schema.ok_or("the CycloneDX schema was not installed")?);
    // Otherwise the schemas that it refers to would be looked for on the web.
    let base = format!("--base-uri=file://{}", schema.display());
    run(command(tools.join("bin/check-jsonschema"), "--schemafile").arg(schema).arg(base).arg(bom))
}
