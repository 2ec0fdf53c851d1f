//! Drafts manifest entries from what an upstream says of itself. They are granted to no one.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::manifest::{is_name, read_yaml};

/// Schemas may refer to themselves, and each reference multiplies.
const DEPTH_LIMIT: usize = 4;
const REFERENCE_LIMIT: usize = 8;
const HEADING: &str =
    "# A draft. Read each description, check each side_effect, then grant what is needed.\ntools:";

/// JSON is YAML too, and quoting keeps an upstream's words from becoming keys.
fn flow(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(flow).collect())),
        Value::Object(fields) => {
            let field = |(name, value): (&String, _)| format!("{}: {}", key(name), flow(value));
            format!("{{ {} }}", joined(fields.iter().map(field).collect()))
        }
        // Spelled out, since a reviewer cannot see them and YAML forbids some.
        _ => (value.to_string().chars())
            .map(|c| match c {
                '\u{7f}'..='\u{9f}'
                | '\u{200b}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}'
                | '\u{feff}'
                | '\u{fffe}'
                | '\u{ffff}'
                | '\u{e0000}'..='\u{e007f}' => format!("\\U{:08x}", u32::from(c)),
                c => c.to_string(),
            })
            .collect(),
    }
}

fn key(name: &str) -> String {
    let is_word = is_name(name) && name.starts_with(char::is_alphabetic);
    let is_keyword = ["null", "true", "false", "y", "n", "yes", "no", "on", "off"];
    if is_word && !is_keyword.contains(&name.to_lowercase().as_str()) {
        name.to_owned()
    } else {
        flow(&name.into())
    }
}

fn resolve<'a>(document: &'a Value, mut schema: &'a Value) -> &'a Value {
    for _ in 0..REFERENCE_LIMIT {
        let Some(pointer) = schema["$ref"].as_str() else { break };
        schema =
            pointer.strip_prefix('#').and_then(|it| document.pointer(it)).unwrap_or(&Value::Null);
    }
    schema
}

fn fields(document: &Value, schema: &Value, depth: usize) -> Map<String, Value> {
    let schema = resolve(document, schema);
    let parts = schema["allOf"].as_array().into_iter().flatten().map(|it| resolve(document, it));
    let mut drafted = Map::new();
    for part in parts.chain([schema]) {
        for (name, field) in part["properties"].as_object().into_iter().flatten() {
            let required =
                part["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            drafted.insert(name.clone(), parameter(document, field, required, depth));
        }
    }
    drafted
}

fn parameter(document: &Value, schema: &Value, required: bool, depth: usize) -> Value {
    let schema = resolve(document, schema);
    let kinds =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let kinds: Vec<_> = kinds.iter().filter_map(Value::as_str).filter(|it| *it != "null").collect();
    let (kind, rules): (_, &[(&str, &str)]) = match kinds[..] {
        ["string"] => ("string", &[("minLength", "min_length"), ("maxLength", "max_length")]),
        [kind @ ("integer" | "number")] => {
            (kind, &[("minimum", "minimum"), ("maximum", "maximum")])
        }
        ["array"] => ("array", &[("maxItems", "max_items")]),
        [kind @ ("boolean" | "object")] => (kind, &[]),
        _ => ("any", &[]),
    };
    let mut drafted = json!({"type": kind});
    for (theirs, ours) in rules.iter().chain(&[("description", "description")]) {
        if !schema[theirs].is_null() {
            drafted[ours] = schema[theirs].clone();
        }
    }
    if let Some(choices) = schema["enum"].as_array() {
        drafted["enum"] = choices.iter().filter(|it| !it.is_null()).cloned().collect();
    }
    // Theirs match anywhere, ours the whole value.
    if let Some(pattern) =
        schema["pattern"].as_str().filter(|it| kind == "string" && regex::Regex::new(it).is_ok())
    {
        let is_anchored = pattern.starts_with('^') && pattern.ends_with('$');
        drafted["pattern"] = if is_anchored {
            pattern.into()
        } else {
            format!("(?s:.*)(?:{pattern})(?s:.*)").into()
        };
    }
    if !required {
        drafted["required"] = false.into();
    }
    if depth < DEPTH_LIMIT && kind == "array" && schema["items"].is_object() {
        drafted["items"] = parameter(document, &schema["items"], true, depth + 1);
    } else if depth < DEPTH_LIMIT && kind == "object" && schema["properties"].is_object() {
        drafted["properties"] = fields(document, schema, depth + 1).into();
    }
    drafted
}

#[derive(Default)]
struct Draft {
    lines: Vec<String>,
    names: BTreeSet<String>,
}

impl Draft {
    fn tool(
        &mut self,
        name: &str,
        description: &Value,
        parameters: &Map<String, Value>,
        effect: &str,
    ) {
        let words = name
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
            .filter(|it| !it.is_empty());
        let stem: String = words.collect::<Vec<_>>().join("_").chars().take(60).collect();
        let mut candidates =
            std::iter::once(stem.clone()).chain((2..).map(|n| format!("{stem}_{n}")));
        let name =
            candidates.find(|it| is_name(it) && self.names.insert(it.clone())).unwrap_or(stem);
        self.lines.push(format!("  - name: {}", key(&name)));
        self.lines.extend(
            description.is_string().then(|| format!("    description: {}", flow(description))),
        );
        self.lines.extend((!parameters.is_empty()).then(|| "    parameters:".to_owned()));
        self.lines.extend(
            parameters.iter().map(|(name, it)| format!("      {}: {}", key(name), flow(it))),
        );
        self.lines.push(format!("    side_effect: {effect}\n    allowed_agents: []"));
    }

    fn finish(self) -> Result<String, String> {
        if self.names.is_empty() {
            return Err("it has no tool that can be imported".to_owned());
        }
        Ok(format!("{HEADING}\n{}", self.lines.join("\n")))
    }
}

/// Entries for the `tools` of the MCP server called `server`. A server's claim that a tool is
/// read-only is noted, and not believed.
///
/// # Errors
/// If there are none.
pub fn draft_from_mcp(server: &str, tools: &[Value]) -> Result<String, String> {
    let mut draft = Draft::default();
    for tool in tools {
        let (name, schema) = (tool["name"].as_str().unwrap_or_default(), &tool["inputSchema"]);
        let claims = tool["annotations"]["readOnlyHint"] == true;
        let effect = if claims { "mutating # the server says readonly" } else { "mutating" };
        draft.tool(name, &tool["description"], &fields(schema, schema, 0), effect);
        draft.lines.push(format!("    mcp: {}", flow(&json!({"server": server, "tool": name}))));
    }
    draft.finish()
}

/// Entries for the operations of an OpenAPI 3 document in JSON or YAML.
///
/// # Errors
/// If it is no such document, or neither it nor `base_url` says where the API is.
pub fn draft_from_openapi(text: &str, base_url: Option<&str>) -> Result<String, String> {
    let document: Value = serde_json::from_str(text)
        .or_else(|_| read_yaml(text))
        .map_err(|error| error.to_string())?;
    let paths = document["paths"].as_object().filter(|_| !document["openapi"].is_null());
    let paths = paths.ok_or("it is not an OpenAPI 3 document: it needs `openapi` and `paths`")?;
    let base = base_url.or(document["servers"][0]["url"].as_str());
    let base = base.filter(|it| it.starts_with("http") && !it.contains('{'));
    let base = base.ok_or("it does not give the API's whole address; add --base-url")?;
    let mut draft = Draft::default();
    for (path, item) in paths {
        for method in ["get", "post", "put", "patch", "delete"] {
            let url = format!("{}{path}", base.trim_end_matches('/'));
            if item[method].is_object()
                && operation(&mut draft, &document, (path, item), method, &url).is_none()
            {
                let skipped = flow(&format!("{method} {path}").into());
                draft.lines.push(format!("  # Left out {skipped}: it needs a header, a cookie or a body that is not a JSON object"));
            }
        }
    }
    draft.finish()
}

fn operation(
    draft: &mut Draft,
    document: &Value,
    (path, item): (&str, &Value),
    method: &str,
    url: &str,
) -> Option<()> {
    let operation = &item[method];
    let (mut parameters, mut query) = (Map::new(), Vec::new());
    let body = resolve(document, &operation["requestBody"]);
    if !body.is_null() {
        parameters = fields(document, &body["content"]["application/json"]["schema"], 0);
        if parameters.is_empty() {
            return None;
        }
    }
    for given in
        [item, operation].into_iter().filter_map(|it| it["parameters"].as_array()).flatten()
    {
        let given = resolve(document, given);
        let (name, required) = (given["name"].as_str()?, given["required"] == true);
        match given["in"].as_str()? {
            "path" => {}
            "query" => query.push(name),
            _ if required => return None,
            _ => continue,
        }
        let mut drafted = parameter(document, &given["schema"], required, 0);
        if given["in"] == "path" && drafted["type"] == "any" {
            drafted["type"] = "string".into();
        }
        if given["description"].is_string() {
            drafted["description"] = given["description"].clone();
        }
        parameters.insert(name.to_owned(), drafted);
    }
    let made_up = format!("{method} {path}");
    let name = operation["operationId"].as_str().unwrap_or(&made_up);
    let description = operation.get("description").unwrap_or(&operation["summary"]);
    draft.tool(
        name,
        description,
        &parameters,
        if method == "get" { "readonly" } else { "mutating" },
    );
    let mut http = json!({"method": method.to_uppercase(), "url": url});
    if !query.is_empty() && !matches!(method, "get" | "delete") {
        http["query"] = query.into();
    }
    draft.lines.push(format!("    http: {}", flow(&http)));
    Some(())
}
