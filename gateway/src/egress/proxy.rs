//! One call's proxy. It ends with the call, and no byte passes before its connection is on record.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use larkrein_core::guard::egress::{Destination, Network, ProxyRequest, proxy_refusal};
use larkrein_core::guard::state::Job;
use larkrein_core::guard::{Entry, Event, Hits, Redactor, Refusal, Status};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::gateway::{Gateway, unrecorded};

/// Further connections wait.
const AT_ONCE: usize = 32;
/// Each is a record in the trail. After these, the proxy closes.
const MOST_CONNECTIONS: usize = 1000;
const HEAD_LIMIT_BYTES: u64 = 32 << 10;
/// For each address of a host.
const CONNECT_WITHIN: Duration = Duration::from_secs(3);

pub(crate) struct Proxy<'a> {
    pub(crate) gateway: &'a Gateway,
    pub(crate) network: &'a Network,
    pub(crate) job: &'a Job,
    pub(crate) redactor: &'a Redactor,
}

/// Empty if the client sent nothing.
async fn read_head(client: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let (mut head, mut limited) = (Vec::new(), client.take(HEAD_LIMIT_BYTES));
    while limited.read_until(b'\n', &mut head).await? > "\r\n".len() {}
    Ok(head)
}

impl Proxy<'_> {
    pub(crate) async fn serve(&self, listener: TcpListener) {
        let (mut open, mut count) = (FuturesUnordered::new(), 0);
        while count <= MOST_CONNECTIONS {
            tokio::select! {
                accepted = listener.accept(), if open.len() < AT_ONCE => {
                    count += 1;
                    open.extend(accepted.map(|(client, _)| self.converse(client, count)));
                }
                Some(_ended) = open.next() => {}
            }
        }
        drop(listener);
        open.count().await;
    }

    async fn converse(&self, client: TcpStream, nth: usize) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut client = BufReader::new(client);
        let head = read_head(&mut client).await?;
        if head.is_empty() {
            return Ok(());
        }
        let request = ProxyRequest::parse(&head).filter(|_| head.len() < HEAD_LIMIT_BYTES as usize);
        let reached = match request {
            _ if nth > MOST_CONNECTIONS => {
                let reason = format!("A call can make at most {MOST_CONNECTIONS} connections.");
                Err(Refusal::new(Status::Limited, reason))
            }
            Some(request) => self.connect(&request.destination).await.map(|it| (request, it)),
            None => {
                let reason = "The proxy takes only CONNECT and requests for http:// addresses.";
                Err(Refusal::new(Status::Invalid, reason))
            }
        };
        let note = match &reached {
            Ok((request, (_, address))) => {
                format!("connected to {} at {address}", request.destination)
            }
            Err(refusal) => refusal.reason.clone(),
        };
        let recorded = self.gateway.record(Entry {
            status: reached.as_ref().err().map(|refusal| refusal.status),
            // A command can spell anything as a host's name.
            note: self.redactor.mask(&note, &mut Hits::new()),
            rule: "sandbox.network".to_owned(),
            arguments: None,
            ..self.job.entry(Event::Egress)
        });
        match recorded.await.map_err(unrecorded).and(reached) {
            Ok((request, (mut server, _))) => {
                server.set_nodelay(true)?;
                client.write_all(request.to_client.as_bytes()).await?;
                server.write_all(&request.to_server).await?;
                copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
            Err(refusal) => {
                let code = if refusal.status == Status::Unavailable { 502 } else { 403 };
                client.write_all(proxy_refusal(code, &refusal.reason).as_bytes()).await?;
                client.shutdown().await?;
                // Closing with a body unread would reset the connection, and lose the answer.
                tokio::io::copy_buf(&mut client, &mut tokio::io::sink()).await.map(drop)
            }
        }
    }

    async fn connect(&self, wanted: &Destination) -> Result<(TcpStream, SocketAddr), Refusal> {
        let denied = |reason| Refusal::new(Status::Denied, reason);
        let failed =
            |what| Refusal::new(Status::Unavailable, format!("{wanted} cannot be {what}."));
        self.network.check_host(wanted).map_err(denied)?;
        let found = super::resolve(&wanted.host).await.map_err(|_| failed("resolved"))?;
        for address in self.network.sandbox_addresses(wanted, &found).map_err(denied)? {
            let address = SocketAddr::new(address, wanted.port);
            if let Ok(Ok(server)) = timeout(CONNECT_WITHIN, TcpStream::connect(address)).await {
                return Ok((server, address));
            }
        }
        Err(failed("reached"))
    }
}
