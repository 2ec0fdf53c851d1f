//! How far an address or a name reaches.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{Ipv4Net, Ipv6Net};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Public,
    /// This machine, its networks, and whatever else is not routed on the internet.
    Private,
    /// With the clouds' metadata services, which hand out credentials.
    LinkLocal,
}

const fn v4(a: u8, b: u8, c: u8, d: u8, bits: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), bits)
}

const fn v6(first: u16, second: u16, bits: u8) -> Ipv6Net {
    Ipv6Net::new_assert(std::net::Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), bits)
}

const LINK_LOCAL_V4: [Ipv4Net; 4] = [
    v4(169, 254, 0, 0, 16),
    v4(100, 100, 100, 200, 32), // Alibaba Cloud
    v4(100, 96, 0, 96, 32),     // Volcengine
    v4(168, 63, 129, 16, 32),   // Azure
];
const LINK_LOCAL_V6: [Ipv6Net; 2] = [v6(0xfe80, 0, 10), v6(0xfd00, 0xec2, 32)];
const PRIVATE_V4: [Ipv4Net; 12] = [
    v4(0, 0, 0, 0, 8),
    v4(10, 0, 0, 0, 8),
    v4(100, 64, 0, 0, 10),
    v4(127, 0, 0, 0, 8),
    v4(172, 16, 0, 0, 12),
    v4(192, 0, 0, 0, 24),
    v4(192, 0, 2, 0, 24),
    v4(192, 168, 0, 0, 16),
    v4(198, 18, 0, 0, 15),
    v4(198, 51, 100, 0, 24),
    v4(203, 0, 113, 0, 24),
    v4(224, 0, 0, 0, 3),
];
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Teredo with the other protocol assignments, and documentation.
const PRIVATE_V6: [Ipv6Net; 3] = [v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x3fff, 0, 20)];

const INTERNAL_SUFFIXES: [&str; 13] = [
    ".consul",
    ".corp",
    ".home",
    ".home.arpa",
    ".internal",
    ".intranet",
    ".lan",
    ".local",
    ".localdomain",
    ".localhost",
    ".private",
    ".svc",
    ".test",
];

/// The IPv4 address that a mapped, compatible, NAT64 or 6to4 address leads to, or else itself.
pub(super) fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(wrapped) = address else { return address };
    match wrapped.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0 | 1, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => {
            Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)).into()
        }
        _ => address,
    }
}

pub(super) fn reach(address: IpAddr) -> Reach {
    let (is_link_local, is_private) = match unwrapped(address) {
        IpAddr::V4(it) => (
            LINK_LOCAL_V4.iter().any(|range| range.contains(&it)),
            PRIVATE_V4.iter().any(|range| range.contains(&it)),
        ),
        IpAddr::V6(it) => (
            LINK_LOCAL_V6.iter().any(|range| range.contains(&it)),
            !GLOBAL_V6.contains(&it) || PRIVATE_V6.iter().any(|range| range.contains(&it)),
        ),
    };
    match (is_link_local, is_private) {
        (true, _) => Reach::LinkLocal,
        (false, true) => Reach::Private,
        (false, false) => Reach::Public,
    }
}

/// Whether no one outside can own `name`, so that whoever wrote it meant a private address.
pub(super) fn is_internal(name: &str) -> bool {
    !name.contains('.') || INTERNAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}
