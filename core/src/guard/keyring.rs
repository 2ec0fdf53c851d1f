//! Everything that is derived from the master key.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};

use crate::InstallKey;

const NONCE_BYTES: usize = 24;

/// Hashes, encrypts and authenticates under one master key.
#[derive(Clone)]
pub struct Keyring {
    pub(super) hashes: InstallKey,
    cipher: XChaCha20Poly1305,
}

impl Keyring {
    /// Wraps the master key.
    pub fn new(master: [u8; 32]) -> Self {
        let hashes = InstallKey::new(master);
        Self { cipher: XChaCha20Poly1305::new(&hashes.digest("cipher", "").into()), hashes }
    }

    /// Encrypts `plain` so that it opens only under `name`. The nonce is a keyed hash of both, so
    /// it needs no randomness and repeats only where the whole message does.
    pub(super) fn seal(&self, name: &str, plain: &str) -> Vec<u8> {
        let digest = self.hashes.digest(&format!("nonce {name}"), plain);
        let nonce = XNonce::try_from(&digest[..NONCE_BYTES]).expect("the length is a nonce's");
        let payload = Payload { msg: plain.as_bytes(), aad: name.as_bytes() };
        let sealed = self.cipher.encrypt(&nonce, payload).expect("records are far below 256 GiB");
        [nonce.as_slice(), &sealed].concat()
    }

    pub(super) fn open(&self, name: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: name.as_bytes() }).ok()
    }
}
