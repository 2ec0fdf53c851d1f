//! https and wss, through the proxy.

use larkrein_sim::feishu::{Feishu, Options, Proxy};
use reqwest::Certificate;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::client::{Bot, http};

#[tokio::test]
async fn both_ports_serve_tls_to_a_client_that_trusts_the_authority() {
    let options = Options { tls: true, host: "open.feishu.test".into(), ..Options::default() };
    let (feishu, proxy) = (Feishu::with(options).unwrap(), Proxy::start());
    let proxied = || http().http1_only().proxy(reqwest::Proxy::all(proxy.url()).unwrap());
    let authority = Certificate::from_pem(feishu.ca_pem().unwrap().as_bytes()).unwrap();
    let trusting = || proxied().tls_certs_only([authority.clone()]);

    let url = Bot::log_in(&feishu, trusting()).await.socket_url(&feishu).await;
    let upgrade = trusting()
        .build()
        .unwrap()
        .get(format!("https://{}", url.strip_prefix("wss://").unwrap()))
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", "c3RhbmQtaW4tc3RhbmQtaQ==");
    assert_eq!(upgrade.send().await.unwrap().status(), 101);
    let [rest, socket] = [feishu.base_url(), &url].map(|url| url.split('/').nth(2).unwrap());
    assert_ne!(rest, socket);
    assert_eq!(proxy.tunnels(), [rest, socket]);

    let untrusting = proxied().build().unwrap().get(feishu.base_url()).send().await;
    assert!(format!("{:?}", untrusting.unwrap_err()).contains("UnknownIssuer"));
}

#[tokio::test]
async fn the_proxy_refuses_names_that_are_not_its_own() {
    let (feishu, proxy) = (Feishu::start(), Proxy::start());
    let port = feishu.base_url().rsplit(':').next().unwrap();
    let mut tcp = tokio::net::TcpStream::connect(proxy.url().replace("http://", "")).await.unwrap();
    let request = format!("CONNECT stand-in.invalid:{port} HTTP/1.1\r\n\r\n");
    tcp.write_all(request.as_bytes()).await.unwrap();
    let mut answer = String::new();
    tcp.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 403"), "{answer}");
    assert_eq!(proxy.tunnels(), [""; 0]);
}
