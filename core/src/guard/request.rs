//! What is sent upstream. Secrets enter here and nowhere else, and arguments stay data.

use std::collections::BTreeMap;

use serde_json::Value;
use url::Url;

use super::egress::Network;
use super::manifest::{Method, Piece, Template};
use super::state::Vault;
use super::{Permit, Refusal, Server, Status};

/// A request to an HTTP API. It holds secrets, so it cannot be printed.
#[derive(Clone)]
pub struct HttpRequest {
    /// Such as `GET`.
    pub method: &'static str,
    /// On the host that the manifest names.
    pub url: String,
    /// The manifest's headers.
    pub headers: BTreeMap<String, String>,
    /// The JSON body.
    pub body: Option<Value>,
    /// The private addresses that the host may lead to.
    pub network: Network,
}

/// How to reach an MCP server. It holds secrets, so it cannot be printed.
#[derive(Clone, PartialEq, Eq)]
pub enum Endpoint {
    /// A program to start, with these variables.
    Command(Vec<String>, BTreeMap<String, String>),
    /// An address to call, with these headers.
    Url(String, BTreeMap<String, String>),
}

pub(super) fn percent_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn fill(
    template: &Template,
    arguments: &Value,
    vault: &Vault,
    escape: fn(&str) -> String,
) -> Result<String, Refusal> {
    let mut filled = String::new();
    for piece in &template.0 {
        match piece {
            Piece::Text(text) => filled.push_str(text),
            Piece::Secret(name) => filled.push_str(&escape(vault.get(name)?)),
            Piece::Value(name) => {
                let value = plain(&arguments[name]);
                // No escaping helps: servers resolve `%2E%2E` as they do `..`, and some proxies
                // decode `%2F` first.
                let climbs = value.split(['/', '\\']).any(|part| matches!(part, "." | ".."));
                if !filled.contains('?') && (value.is_empty() || climbs) {
                    let reason = format!("`{name}` cannot be empty or have `.` or `..` as a part.");
                    return Err(Refusal::new(Status::Invalid, reason));
                }
                filled.push_str(&escape(&value));
            }
        }
    }
    Ok(filled)
}

fn fill_all(
    templates: &BTreeMap<String, Template>,
    vault: &Vault,
) -> Result<BTreeMap<String, String>, Refusal> {
    let filled = |template| fill(template, &Value::Null, vault, str::to_owned);
    templates.iter().map(|(name, template)| Ok((name.clone(), filled(template)?))).collect()
}

impl Permit {
    /// The request of a tool whose executor is HTTP.
    ///
    /// # Errors
    /// If a secret is not in the vault, or an argument would change the shape of the path.
    pub fn http_request(&self, vault: &Vault) -> Result<HttpRequest, Refusal> {
        let http = self.tool.http.as_ref().expect("the executor is HTTP");
        let url = fill(&http.url, &self.arguments, vault, percent_encoded)?;
        let unfit = |_| Refusal::new(Status::Invalid, "The arguments do not make a valid address.");
        let mut url = Url::parse(&url).map_err(unfit)?;
        let (method, has_body) = match http.method {
            Method::Get => ("GET", false),
            Method::Delete => ("DELETE", false),
            Method::Post => ("POST", true),
            Method::Put => ("PUT", true),
            Method::Patch => ("PATCH", true),
        };
        let mut body = serde_json::Map::new();
        let arguments = self.arguments.as_object().into_iter().flatten();
        for (name, value) in arguments.filter(|(name, _)| !http.url.values().any(|it| it == *name))
        {
            if has_body && !http.query.iter().any(|listed| **listed == **name) {
                body.insert(name.clone(), value.clone());
                continue;
            }
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                url.query_pairs_mut().append_pair(name, &plain(item));
            }
        }
        let (headers, body) = (fill_all(&http.headers, vault)?, has_body.then(|| body.into()));
        Ok(HttpRequest { method, url: url.into(), headers, body, network: http.network.clone() })
    }
}

impl Server {
    /// How to reach it with the secrets as they are now.
    ///
    /// # Errors
    /// If a secret is not in the vault.
    pub fn endpoint(&self, vault: &Vault) -> Result<Endpoint, Refusal> {
        Ok(match &self.url {
            Some(url) => Endpoint::Url(
                fill(url, &Value::Null, vault, percent_encoded)?,
                fill_all(&self.headers, vault)?,
            ),
            None => Endpoint::Command(self.command.clone(), fill_all(&self.env, vault)?),
        })
    }
}
