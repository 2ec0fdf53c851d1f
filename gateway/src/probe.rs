//! A gateway's probes of itself, for `larkrein policy maturity`.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::rollout::{Check, Knock};
use larkrein_core::guard::state::Credential;
use larkrein_core::guard::{LedgerError, TraceId};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::gateway::{Gateway, Reads, crypto, lock, random};

const ANSWER_WITHIN: Duration = Duration::from_secs(20);

/// What a gateway found by probing itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Probed {
    /// The results.
    pub checks: Vec<Check>,
    /// The trace of its probes.
    pub trace: TraceId,
    /// How many of them the audit trail should hold.
    pub recorded: usize,
}

/// The other end is the address that this process has bound, under a name that its certificate
/// need not have.
#[derive(Debug)]
struct Ourselves;

type Verified = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Ourselves {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        crypto().signature_verification_algorithms.supported_schemes()
    }
}

fn client() -> Result<reqwest::Client, Box<dyn std::error::Error>> {
    let tls = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Ourselves))
        .with_no_client_auth();
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy();
    Ok(client.redirect(reqwest::redirect::Policy::none()).timeout(ANSWER_WITHIN).build()?)
}

impl Gateway {
    /// One at a time, so that there is one trace to tell from those of callers.
    pub(crate) async fn probe(&self) -> Result<Probed, String> {
        let _alone = self.probing.lock().await;
        let url = self.url.get().ok_or("the guard is not listening")?;
        let url = url.replace("//0.0.0.0:", &format!("//{}:", Ipv4Addr::LOCALHOST));
        let url = url.replace("//[::]:", &format!("//[{}]:", Ipv6Addr::LOCALHOST));
        let (client, trace) =
            (client().map_err(|error| error.to_string())?, TraceId::new(random()));
        let manifest = self.manifest().await;
        let (knocks, unfit) = manifest.knocks();
        let mut checks = Vec::new();
        *lock(&self.probe_trace) = Some(trace.clone());
        for knock in &knocks {
            let request = client.post(format!("{url}/tools/{}", knock.tool));
            let request = request.header("x-trace-id", trace.as_str()).json(&knock.arguments());
            let reply = self.knock(knock, request).await;
            checks.push(knock.check(reply.unwrap_or_else(|error| Err(error.0))));
        }
        // From here on the trace can be known, and must not keep a caller's refusals uncounted.
        *lock(&self.probe_trace) = None;
        checks.extend(unfit);
        checks.push(Check::sandbox(self.sandboxes.survey(&manifest).await));
        let vault = self.vault().await.map_err(|error| error.0)?;
        checks.extend(manifest.probe_vault(&vault));
        checks.push(manifest.probe_masks(&self.keyring, &vault));
        Ok(Probed {
            checks,
            trace,
            recorded: knocks.iter().filter(|it| it.agent.is_some()).count(),
        })
    }

    /// Sends `request`, with a key that lives for that long if it needs one.
    async fn knock(
        &self,
        knock: &Knock,
        request: reqwest::RequestBuilder,
    ) -> Result<Result<(u16, Value), String>, LedgerError> {
        let Some(agent) = &knock.agent else { return Ok(send(request).await) };
        let key = self.transact(Reads::Keys(&[]), |it| it.probe_key(agent, random())).await?;
        let reply = send(request.bearer_auth(&key)).await;
        let credential = Credential::new(&self.keyring, &key);
        let keys = [credential.record()];
        self.transact(Reads::Keys(&keys), |it| it.delete(keys[0])).await?;
        Ok(reply)
    }
}

async fn send(request: reqwest::RequestBuilder) -> Result<(u16, Value), String> {
    let reply = request.send().await.map_err(|error| format!("there was no answer: {error}"))?;
    Ok((reply.status().as_u16(), reply.json().await.unwrap_or_default()))
}
