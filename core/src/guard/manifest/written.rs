//! A manifest as it was written, for what its types do not show: blank values, and the text that
//! fingerprints and marks stand for.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{ManifestError, Name, Tool};
use crate::guard::examiner::mark;

#[derive(Deserialize)]
pub(super) struct Written {
    #[serde(default, deserialize_with = "present")]
    pub(super) tools: Option<Option<Vec<WrittenTool>>>,
    #[serde(default, deserialize_with = "present")]
    pub(super) coding: Option<Value>,
    #[serde(default)]
    pub(super) servers: Value,
    #[serde(default)]
    pub(super) roles: Value,
    #[serde(default)]
    pub(super) agents: Value,
}

/// `Some` even for a key with no value.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// What is kept of a tool's entry. As a `Value` each would take some 4 KiB, which the allocator
/// does not give back.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub(super) struct WrittenTool {
    json: String,
    blank: Option<String>,
    /// Each one's blank key, if any, and its mark.
    parameters: Vec<(String, (Option<String>, String))>,
}

impl From<Value> for WrittenTool {
    fn from(mut entry: Value) -> Self {
        entry.sort_all_objects();
        let parameters = entry["parameters"].as_object().into_iter().flatten();
        let parameters =
            parameters.map(|(name, it)| (name.clone(), (blank_key(it), parameter_mark(name, it))));
        Self { json: entry.to_string(), blank: blank_key(&entry), parameters: parameters.collect() }
    }
}

impl WrittenTool {
    /// Gives `tool` its fingerprint and its parameters their marks.
    pub(super) fn identify(self, tool: &mut Tool, servers: &Value) -> Result<(), ManifestError> {
        refuse(&tool.name, self.blank)?;
        let mut written = BTreeMap::from_iter(self.parameters);
        for (name, parameter) in &mut tool.parameters {
            let unwritten = || (None, parameter_mark(name, &Value::Null));
            let (blank, mark) = written.remove(&**name).unwrap_or_else(unwritten);
            refuse(name, blank)?;
            parameter.mark = mark;
        }
        let mut server = json!(tool.mcp.as_ref().map(|mcp| &servers[&*mcp.server]));
        server.sort_all_objects();
        tool.fingerprint = hex::encode(Sha256::digest(format!("[{},{server}]", self.json)));
        Ok(())
    }
}

fn parameter_mark(name: &str, declaration: &Value) -> String {
    let rules = declaration.as_object().into_iter().flatten();
    let rules: Vec<_> = rules.filter(|(key, _)| *key != "description").collect();
    mark(&json!([name, rules]))
}

fn blank_key(entry: &Value) -> Option<String> {
    let mut fields = entry.as_object()?.iter();
    fields.find(|(_, value)| value.is_null()).map(|(key, _)| key.clone())
}

fn refuse(name: &Name, blank_key: Option<String>) -> Result<(), ManifestError> {
    blank_key.map_or(Ok(()), |key| {
        Err(name.fault(format!("has an empty `{key}`; fill it in or remove it")))
    })
}

/// A `when:` or `pattern:` whose value was lost must not read as no rule at all.
pub(crate) fn refuse_blanks(name: &Name, entry: &Value) -> Result<(), ManifestError> {
    refuse(name, blank_key(entry))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::Manifest;

    /// Stored approvals and audit entries hold these.
    #[test]
    fn fingerprints_and_marks_stand_for_the_sorted_entries() {
        let server = json!({"url": "https://tools.example.test/mcp"});
        let id = json!({"type": "number", "description": "Which", "maximum": 0.5});
        let entry = json!({
            "side_effect": "readonly", "name": "t", "mcp": {"server": "s"}, "parameters": {"id": id},
        });
        let text = json!({"servers": {"s": server}, "tools": [entry]}).to_string();
        let manifest = Manifest::parse(&text).unwrap();
        let (tool, mut both) = (manifest.tool("t").unwrap(), json!([entry, server]));
        both.sort_all_objects();
        assert_eq!(tool.fingerprint, hex::encode(Sha256::digest(both.to_string())));
        let rules = json!(["id", [["maximum", 0.5], ["type", "number"]]]);
        assert_eq!(tool.parameters["id"].mark, mark(&rules));
    }
}
