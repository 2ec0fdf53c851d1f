//! What a sandbox says to its proxy. A connection serves one destination, whatever follows on it.

use super::Destination;

/// `Host` is written anew, so that it names the host that was checked.
const DROPPED_HEADERS: [&str; 5] =
    ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

/// The first request on a connection to the proxy.
#[derive(Debug, PartialEq, Eq)]
pub struct ProxyRequest {
    /// Where it wants to go.
    pub destination: Destination,
    /// What the client is told once that is reached.
    pub to_client: &'static str,
    /// What the server is sent ahead of the client's further bytes.
    pub to_server: Vec<u8>,
}

impl ProxyRequest {
    /// Reads a head, up to and with its empty line: a `CONNECT`, or a request for an `http://` URL.
    pub fn parse(head: &[u8]) -> Option<Self> {
        let mut lines = head.split_inclusive(|byte| *byte == b'\n');
        let words: Vec<_> = str::from_utf8(lines.next()?).ok()?.split_ascii_whitespace().collect();
        let [method, target, version @ ("HTTP/1.0" | "HTTP/1.1")] = words[..] else { return None };
        if method == "CONNECT" {
            return Some(Self {
                destination: Destination::parse(target, 443)?,
                to_client: "HTTP/1.1 200 Connection established\r\n\r\n",
                to_server: Vec::new(),
            });
        }
        let (_, rest) = target.split_once("://").filter(|it| it.0.eq_ignore_ascii_case("http"))?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let destination = Destination::parse(authority.rsplit('@').next()?, 80)?;
        let (host, slash) = (destination.to_string(), if path.starts_with('/') { "" } else { "/" });
        let host = host.strip_suffix(":80").unwrap_or(&host);
        let start =
            format!("{method} {slash}{path} {version}\r\nHost: {host}\r\nConnection: close\r\n");
        let is_kept = |line: &&[u8]| {
            let name = line.split(|byte| *byte == b':').next().unwrap_or_default().trim_ascii();
            !DROPPED_HEADERS.iter().any(|dropped| name.eq_ignore_ascii_case(dropped.as_bytes()))
        };
        let to_server = start.bytes().chain(lines.filter(is_kept).flatten().copied()).collect();
        Some(Self { destination, to_client: "", to_server })
    }
}

/// The proxy's own answer. Clients show only the first line of a refused `CONNECT`, so `reason`,
/// which is one line, stands there too.
pub fn proxy_refusal(code: u16, reason: &str) -> String {
    let length = reason.len() + 1;
    format!(
        "HTTP/1.1 {code} {reason}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{reason}\n"
    )
}
