//! Secrets in a file of unknown encoding.

use std::borrow::Cow;
use std::char::{REPLACEMENT_CHARACTER, decode_utf16};

use super::{Masker, SHORTEST_LITERAL_BYTES};
use crate::Blob;

impl Masker {
    /// The file with its text masked, even amid bytes of another encoding. A NUL marks a file
    /// that a marker would corrupt, so that one is returned as it is, or `None` if it holds a secret.
    pub(crate) fn mask_file(&self, bytes: &Blob) -> Option<Blob> {
        if bytes.contains(&0) {
            let utf8 = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars().chain(['\0']));
            let utf16 = |unit| {
                let units = bytes.as_chunks().0.iter().copied().map(unit);
                decode_utf16(units).map(|char| char.unwrap_or(REPLACEMENT_CHARACTER))
            };
            let orders = [u16::from_le_bytes, u16::from_be_bytes];
            let holds_secret =
                self.finds_in(utf8) || orders.into_iter().any(|order| self.finds_in(utf16(order)));
            return (!holds_secret).then(|| bytes.clone());
        }
        let mut masked = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            masked.extend(self.mask(chunk.valid()).as_bytes());
            masked.extend(chunk.invalid());
        }
        Some(masked.into())
    }

    /// Whether a readable stretch holds a secret.
    fn finds_in(&self, chars: impl Iterator<Item = char>) -> bool {
        let (mut stretch, mut ascii) = (String::new(), 0);
        chars.chain(['\0']).any(|char| {
            if char.is_whitespace() || !(char.is_control() || char == REPLACEMENT_CHARACTER) {
                stretch.push(char);
                ascii += usize::from(char.is_ascii());
                return false;
            }
            // Most stretches of a real binary are noise, which is not worth running the rules on.
            let found = std::mem::take(&mut ascii) >= SHORTEST_LITERAL_BYTES
                && matches!(self.mask(&stretch), Cow::Owned(_));
            stretch.clear();
            found
        })
    }
}
