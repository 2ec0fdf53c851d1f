//! The address check of HTTP tools. It is their resolver, so it covers every connection that they
//! make, after a redirect too.

use std::error::Error;
use std::fmt;
use std::net::SocketAddr;

use larkrein_core::guard::egress::Network;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

pub(crate) struct CheckedResolver(pub(crate) Network);

#[derive(Debug)]
struct Barred(String);

impl fmt::Display for Barred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Barred {}

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let network = self.0.clone();
        Box::pin(async move {
            let found = super::resolve(name.as_str()).await?;
            let admitted = network.http_addresses(name.as_str(), &found).map_err(Barred)?;
            Ok(Box::new(admitted.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

/// The check's own words, if it is why a request failed.
pub(crate) fn barred(error: &reqwest::Error) -> Option<String> {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref::<Barred>()).map(Barred::to_string)
}
