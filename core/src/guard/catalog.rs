//! A caller's own tools, as an OpenAPI document and as MCP's list.

use serde_json::{Map, Value, json};

use super::manifest::object_schema;
use super::{Caller, Manifest, SideEffect, Tool};

impl Manifest {
    fn offered<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = (&'a Tool, String)> {
        self.tools().filter(|tool| self.offers(caller, tool)).map(|tool| {
            let purpose = Some(tool.description.trim()).filter(|text| !text.is_empty());
            let asks = tool.approvals_needed() > 0 || self.crossing(&caller.agent, tool).is_some();
            let note = " (A person must approve each call. If the reply is \"pending\", nothing has \
                        happened yet: repeat the same call later.)";
            (&**tool, format!("{}{}", purpose.unwrap_or(&tool.name), if asks { note } else { "" }))
        })
    }

    /// One `POST` with a flat, inline body for each tool, which is all that Dify's importer keeps.
    pub fn openapi(&self, caller: &Caller, base_url: &str) -> Value {
        let path = |(tool, description): (&Tool, String)| {
            let content = json!({"application/json": {"schema": object_schema(&tool.parameters)}});
            let operation = json!({
                "operationId": tool.name(),
                "summary": tool.name(),
                "description": description,
                "requestBody": {"required": true, "content": content},
                "responses": {
                    "200": {"description": "The tool's result"},
                    "4XX": {"description": "No result: see status, reason and next"},
                },
            });
            (format!("/tools/{}", tool.name), json!({"post": operation}))
        };
        json!({
            "openapi": "3.0.3",
            "info": {
                "title": format!("Tools of {}", caller.agent),
                "description": "Guarded by larkrein",
                "version": env!("CARGO_PKG_VERSION"),
            },
            "servers": [{"url": base_url}],
            "paths": self.offered(caller).map(path).collect::<Map<_, _>>(),
            "components": {
                "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Api-Key"}},
            },
            "security": [{"key": []}],
        })
    }

    /// The result of `tools/list`. All of it is the manifest's wording, none an upstream's.
    pub fn mcp_tools(&self, caller: &Caller) -> Value {
        let entry = |(tool, description): (&Tool, String)| {
            json!({
                "name": tool.name(),
                "description": description,
                "inputSchema": object_schema(&tool.parameters),
                "annotations": {"readOnlyHint": tool.side_effect == SideEffect::Readonly},
            })
        };
        json!({"tools": self.offered(caller).map(entry).collect::<Vec<_>>()})
    }
}
