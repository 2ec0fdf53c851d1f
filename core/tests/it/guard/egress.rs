//! The address rules. Nothing here connects anywhere.

use std::net::IpAddr;

use larkrein_core::guard::egress::{Destination, Network, ProxyRequest};
use serde_json::{Value, json};

const PUBLIC: &str = "93.184.215.14";

fn network(list: &str) -> Network {
    Network::try_from(Value::from_iter(list.split_whitespace())).unwrap()
}

fn destination(authority: &str) -> Option<Destination> {
    let head = format!("CONNECT {authority} HTTP/1.1\r\n\r\n");
    ProxyRequest::parse(head.as_bytes()).map(|request| request.destination)
}

/// `found` is what a name resolves to.
fn reaches(list: &str, authority: &str, found: &str) -> bool {
    let wanted = destination(authority).unwrap();
    let found: IpAddr = wanted.host.parse().or_else(|_| found.parse()).unwrap();
    network(list).sandbox_addresses(&wanted, &[found]).is_ok()
}

#[test]
fn a_sandbox_reaches_what_is_listed() {
    for (list, authority, found, expected) in [
        ("Example.COM.", "example.com:443", PUBLIC, true),
        ("example.com", "EXAMPLE.com.:80", PUBLIC, true),
        ("例子.中国", "xn--fsqu00a.xn--fiqs8s:443", PUBLIC, true),
        ("example.com", "example.com:22", PUBLIC, false),
        ("example.com:22", "example.com:443", PUBLIC, false),
        ("example.com:*", "example.com:22", PUBLIC, true),
        ("example.com", "a.example.com:443", PUBLIC, false),
        ("example.com", "93.184.215.14:443", "", false),
        ("*.example.com", "a.b.example.com:443", PUBLIC, true),
        ("*.example.com", "example.com:443", PUBLIC, false),
        ("*.example.com", "badexample.com:443", PUBLIC, false),
        ("*", "93.184.215.14:443", "", true),
        ("*", "a.example.com:443", "2606:4700::1", true),
        ("*", "a.example.com:443", "64:ff9b::5db8:d70e", true),
        ("*", "localhost:80", "127.0.0.1", false),
        ("*", "db.internal:443", "10.0.0.5", false),
        ("db.internal:5432", "db.internal:5432", "10.0.0.5", true),
        ("localhost:8080", "localhost:8080", "::1", true),
        ("db.example.com:5432", "db.example.com:5432", "10.0.0.5", false),
        ("db.example.com:5432 10.0.0.0/8", "db.example.com:5432", "10.0.0.5", true),
        ("db.example.com:5432 10.0.0.0/8", "10.0.0.5:5432", "", false),
        ("*:* 10.0.0.0/8", "10.0.0.5:5432", "", false),
        ("10.0.0.0/8:5432", "10.0.0.5:5432", "", true),
        ("10.0.0.0/8", "other.example.com:443", "10.0.0.5", false),
        ("[fd12::1]:8443", "[fd12::1]:8443", "", true),
        ("fd12::/16", "[fd12::1]:443", "", true),
        ("meta.internal", "meta.internal:80", "169.254.169.254", false),
        ("0.0.0.0/0 ::/0", "169.254.169.254:80", "", false),
        ("100.64.0.0/10", "100.100.100.200:80", "", false),
        ("169.254.169.254", "169.254.169.254:80", "", true),
    ] {
        assert_eq!(reaches(list, authority, found), expected, "{list} {authority} {found}");
    }
}

#[test]
fn no_spelling_makes_a_private_address_public() {
    let hosts = "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 １２７.０.０.１ 10.1.2.3 172.31.0.1 \
        192.168.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 169.254.169.254 168.63.129.16 \
        [::] [::1] [fc00::1] [fe80::1] [ff02::1] [fd00:ec2::254] [::ffff:10.0.0.1] [::10.0.0.1] \
        [64:ff9b::a9fe:a9fe] [64:ff9b:1::a00:1] [2002:7f00:1::] [2001:0:4136:e378::1]";
    for host in hosts.split_whitespace() {
        assert!(!reaches("*:*", &format!("{host}:80"), PUBLIC), "{host}");
    }
    for broken in ["a..b:80", "a.com:99999", "a.com:", "[fe80::1%eth0]:80", "1.2.3.4.5:80", "a*:80"]
    {
        assert_eq!(destination(broken), None, "{broken}");
    }
}

#[test]
fn an_http_tool_keeps_its_internal_names_and_only_the_admitted_addresses() {
    let admitted = |list, host, found: &[&str]| {
        let found: Vec<IpAddr> = found.iter().map(|it| it.parse().unwrap()).collect();
        network(list).http_addresses(host, &found).map(|admitted| admitted.len())
    };
    for host in
        ["orders", "localhost", "a.internal", "a.b.svc", "a.svc.cluster.local.", "a.home.arpa"]
    {
        assert_eq!(admitted("", host, &["10.0.0.5"]), Ok(1), "{host}");
        assert!(admitted("", host, &["169.254.169.254"]).unwrap_err().contains("link-local"));
    }
    assert_eq!(admitted("", "api.example.com", &["10.0.0.5", PUBLIC]), Ok(1));
    assert_eq!(admitted("10.0.0.0/8", "api.example.com", &["::ffff:10.0.0.5"]), Ok(1));
    let refusal = admitted("", "api.example.com", &["10.0.0.5"]).unwrap_err();
    assert!(refusal.contains("`network: [\"10.0.0.5\"]`"), "{refusal}");
}

#[test]
fn a_list_with_a_mistake_is_refused() {
    for entry in
        ["https://a.com", "a.com/path", "a.*.com", "a.com:0", "10.1", "010.0.0.1", "off", ""]
    {
        assert!(Network::try_from(json!([entry])).is_err(), "{entry}");
    }
}

#[test]
fn a_plain_request_goes_on_for_the_host_that_was_checked() {
    let head = "POST http://me@A.test?q HTTP/1.1\r\nhost: b.test\r\nProxy-Authorization: x\r\n\
                Connection: keep-alive\r\nAccept: */*\r\n\r\n";
    let sent = ProxyRequest::parse(head.as_bytes()).unwrap().to_server;
    let expected = "POST /?q HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\nAccept: */*\r\n\r\n";
    assert_eq!(String::from_utf8(sent).unwrap(), expected);
    for other in ["GET / HTTP/1.1\r\n\r\n", "GET https://a.test/ HTTP/1.1\r\n\r\n", "\x05\x01\r\n"]
    {
        assert_eq!(ProxyRequest::parse(other.as_bytes()), None);
    }
}
