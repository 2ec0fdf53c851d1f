//! A `network:` list, and what it admits.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::Value;
use url::Host;

use super::address::{Reach, is_internal, reach, unwrapped};

const WEB_PORTS: [u16; 2] = [80, 443];
const NAME_LIMIT_BYTES: usize = 253;

/// The hosts that a tool may reach. With none, its network is off.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Value")]
pub struct Network(Vec<Rule>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rule {
    hosts: Hosts,
    ports: Ports,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Hosts {
    Public,
    Named(String),
    /// Every name that ends in this, which starts with a dot.
    Under(String),
    Range(IpNet),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ports {
    Web,
    One(u16),
    All,
}

/// A host and a port that a sandbox asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// A lower-case ASCII name, or an address in its usual form.
    pub host: String,
    /// The port.
    pub port: u16,
}

/// Reads a host as browsers do, so `0x7f.1` is an address, and never a name for the resolver.
fn canonical(host: &str) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    match Host::parse(host).ok()? {
        Host::Ipv4(address) => Some(address.to_string()),
        Host::Ipv6(address) => Some(IpAddr::from(address).to_canonical().to_string()),
        Host::Domain(name) => {
            let name = name.strip_suffix('.').unwrap_or(&name);
            let is_name = name.split('.').all(|it| !it.is_empty() && it.chars().all(is_plain));
            (is_name && name.len() <= NAME_LIMIT_BYTES).then(|| name.to_owned())
        }
    }
}

/// The colons of an IPv6 address start no port.
fn split_port(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (text, None),
    }
}

impl Destination {
    pub(super) fn parse(authority: &str, usual_port: u16) -> Option<Self> {
        let (host, port) = split_port(authority);
        Some(Self { host: canonical(host)?, port: port.map_or(Ok(usual_port), str::parse).ok()? })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl Rule {
    fn parse(text: &str) -> Option<Self> {
        let (host, port) = split_port(text.trim());
        let ports = match port {
            None => Ports::Web,
            Some("*") => Ports::All,
            Some(port) => Ports::One(port.parse().ok().filter(|port| *port > 0)?),
        };
        let bare = host.trim_start_matches('[').trim_end_matches(']');
        let single = bare.parse().map(|address: IpAddr| address.to_canonical().into());
        let hosts = match (single.or_else(|_| bare.parse::<IpNet>()), host.strip_prefix("*.")) {
            _ if host == "*" => Hosts::Public,
            (Ok(range), _) => Hosts::Range(range),
            (_, parent) => {
                // `10.1` or `010.0.0.1` is not the address that its author had in mind.
                let name = canonical(parent.unwrap_or(host))
                    .filter(|name| name.parse::<IpAddr>().is_err())?;
                if parent.is_some() { Hosts::Under(format!(".{name}")) } else { Hosts::Named(name) }
            }
        };
        Some(Self { hosts, ports })
    }

    fn has_port(&self, port: u16) -> bool {
        match self.ports {
            Ports::Web => WEB_PORTS.contains(&port),
            Ports::One(own) => own == port,
            Ports::All => true,
        }
    }

    fn names(&self, host: &str) -> bool {
        match (&self.hosts, host.parse::<IpAddr>()) {
            (Hosts::Named(name), Err(_)) => name == host,
            (Hosts::Under(suffix), Err(_)) => host.ends_with(suffix),
            (Hosts::Range(_), Ok(address)) => self.covers(address),
            _ => false,
        }
    }

    /// A wide range, such as `0.0.0.0/0`, does not bring a metadata service along.
    fn covers(&self, address: IpAddr) -> bool {
        let Hosts::Range(range) = self.hosts else { return false };
        let is_link_local = |address| reach(address) == Reach::LinkLocal;
        (range.contains(&address) || range.contains(&unwrapped(address)))
            && (!is_link_local(address)
                || (is_link_local(range.network()) && is_link_local(range.broadcast())))
    }
}

impl TryFrom<Value> for Network {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let is_off = |word: &str| ["off", "none", "false", "no"].contains(&&*word.to_lowercase());
        let rule = |entry: &Value| {
            entry.as_str().filter(|it| !is_off(it)).and_then(Rule::parse).ok_or_else(|| {
                format!(
                    "{entry} is not a host; write it like example.com, \"*.example.com\", \
                     db.internal:5432 or 10.0.0.0/8, with no scheme or path"
                )
            })
        };
        match value {
            Value::Null | Value::Bool(false) => Ok(Self::default()),
            Value::String(word) if is_off(word.trim()) => Ok(Self::default()),
            Value::Array(entries) => entries.iter().map(rule).collect::<Result<_, _>>().map(Self),
            _ => Err("write `network: off`, or list hosts, as in `network: [example.com]`; \
                      `[\"*\"]` is every public host"
                .to_owned()),
        }
    }
}

impl Network {
    /// Whether it lists nothing.
    pub fn is_off(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has_only_addresses(&self) -> bool {
        self.0.iter().all(|it| matches!(it.hosts, Hosts::Range(_)) && it.ports == Ports::Web)
    }

    /// Whether a sandbox may ask for `wanted` at all. If not, it must not even be resolved, since a
    /// lookup carries data out too.
    ///
    /// # Errors
    /// Says what to list.
    pub fn check_host(&self, wanted: &Destination) -> Result<(), String> {
        let mut rules = self.0.iter().filter(|rule| rule.has_port(wanted.port));
        if rules.any(|rule| rule.hosts == Hosts::Public || rule.names(&wanted.host)) {
            return Ok(());
        }
        Err(format!("{wanted} is not listed; to allow it, add \"{wanted}\" to `sandbox.network`."))
    }

    /// Those of `wanted`'s addresses that a sandbox may connect to.
    ///
    /// # Errors
    /// If there is none. Says what to list.
    pub fn sandbox_addresses(
        &self,
        wanted: &Destination,
        found: &[IpAddr],
    ) -> Result<Vec<IpAddr>, String> {
        self.check_host(wanted)?;
        let is_named = self.0.iter().any(|it| it.has_port(wanted.port) && it.names(&wanted.host));
        // An address without a port vouches for a listed name on that name's port.
        let is_covered = |address| {
            let fits = |it: &Rule| it.has_port(wanted.port) || (is_named && it.ports == Ports::Web);
            self.0.iter().any(|rule| fits(rule) && rule.covers(address))
        };
        sift(&wanted.host, is_named, found, is_covered).map_err(|(cause, address)| {
            let entry = Destination { host: address.to_string(), port: wanted.port };
            format!("{cause}; to allow it, add \"{entry}\" to `sandbox.network`.")
        })
    }

    /// Those addresses of `host`, the name in an HTTP tool's `url`, that it may connect to.
    ///
    /// # Errors
    /// If there is none. Says what to list.
    pub fn http_addresses(&self, host: &str, found: &[IpAddr]) -> Result<Vec<IpAddr>, String> {
        let is_covered = |address| self.0.iter().any(|rule| rule.covers(address));
        sift(host.trim_end_matches('.'), true, found, is_covered).map_err(|(cause, address)| {
            format!("{cause}; to allow it, add `network: [\"{address}\"]` to the tool's `http`.")
        })
    }
}

fn sift(
    host: &str,
    is_named: bool,
    found: &[IpAddr],
    is_covered: impl Fn(IpAddr) -> bool,
) -> Result<Vec<IpAddr>, (String, IpAddr)> {
    let is_meant_private = is_named && host.parse::<IpAddr>().is_err() && is_internal(host);
    let admits = |address: &IpAddr| match reach(*address) {
        Reach::Public => true,
        Reach::Private if is_meant_private => true,
        Reach::Private | Reach::LinkLocal => is_covered(*address),
    };
    let (admitted, refused): (Vec<_>, Vec<_>) = found.iter().copied().partition(admits);
    match refused.first() {
        Some(&address) if admitted.is_empty() => {
            let kind = if reach(address) == Reach::Private { "private" } else { "link-local" };
            Err((format!("{host} leads to the {kind} address {address}"), address))
        }
        _ => Ok(admitted),
    }
}
