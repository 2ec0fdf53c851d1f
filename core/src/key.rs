//! The installation's secret key, from which every value that must not be guessable is derived.

use hmac::{Hmac, Mac};
use sha2::Sha256;

/// Random bytes made once for each state folder.
#[derive(Clone)]
pub struct InstallKey(Hmac<Sha256>);

impl InstallKey {
    /// Wraps 32 random bytes.
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(Hmac::new_from_slice(&bytes).expect("HMAC takes a key of any length"))
    }

    /// A keyed hash of `value`. Different purposes give unrelated hashes.
    pub fn digest(&self, purpose: &str, value: &str) -> [u8; 32] {
        let mac = self.0.clone().chain_update(purpose).chain_update([0]).chain_update(value);
        mac.finalize().into_bytes().into()
    }

    /// The first `digits` hex digits of [`digest`](Self::digest).
    pub fn hex(&self, purpose: &str, value: &str, digits: usize) -> String {
        let mut text = [0; 64];
        hex::encode_to_slice(self.digest(purpose, value), &mut text).expect("two digits a byte");
        String::from_utf8_lossy(text.get(..digits).unwrap_or(&text)).into_owned()
    }
}

impl std::fmt::Debug for InstallKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("InstallKey(..)")
    }
}
