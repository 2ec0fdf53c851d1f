//! The bytes of what sled holds, in formats 1 and 2. Numbers are big-endian.

/// The key of the [`Seal`].
pub(crate) const SEAL: u8 = b's';
/// Starts the key of a [`Record`]; the row's own key follows.
pub(crate) const ROW: u8 = b'r';

/// A row's value, and where its body is.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Record<'a> {
    pub(crate) value: &'a [u8],
    pub(crate) body: Option<BodyFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BodyFile {
    pub(crate) number: u64,
    pub(crate) checksum: u32,
}

impl<'a> Record<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        match self.body {
            None => [&[0], self.value].concat(),
            Some(BodyFile { number, checksum }) => {
                [&[1][..], &number.to_be_bytes(), &checksum.to_be_bytes(), self.value].concat()
            }
        }
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Option<Self> {
        match bytes {
            [0, value @ ..] => Some(Self { value, body: None }),
            [1, rest @ ..] => {
                let (number, checksum, value) = numbers(rest)?;
                Some(Self { value, body: Some(BodyFile { number, checksum }) })
            }
            _ => None,
        }
    }
}

/// Written with every commit, because a damaged sled may drop rows without a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seal {
    pub(crate) commits: u64,
    /// Of the install key and every row.
    pub(crate) checksum: u32,
}

impl Seal {
    /// The seal of a store with no rows.
    pub(crate) fn new(install_key: &[u8]) -> Self {
        Self { commits: 0, checksum: crc32fast::hash(install_key) }
    }

    /// Adds a row to the checksum, or takes it out if it is in.
    pub(crate) fn toggle(&mut self, key: &[u8], record: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(crc32fast::hash(key));
        hasher.update(record);
        // CRCs are linear, so unmixed they would let like rows cancel each other out.
        self.checksum ^= hasher.finalize().wrapping_mul(0x9e37_79b1);
    }

    pub(crate) fn encode(self) -> Vec<u8> {
        [&self.commits.to_be_bytes()[..], &self.checksum.to_be_bytes()].concat()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let (commits, checksum, rest) = numbers(bytes)?;
        rest.is_empty().then_some(Self { commits, checksum })
    }
}

fn numbers(bytes: &[u8]) -> Option<(u64, u32, &[u8])> {
    let (long, rest) = bytes.split_first_chunk()?;
    let (short, rest) = rest.split_first_chunk()?;
    Some((u64::from_be_bytes(*long), u32::from_be_bytes(*short), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_keeps_its_bytes() {
        let body = Some(BodyFile { number: 2, checksum: 3 });
        for (record, bytes) in [
            (Record { value: b"v", body: None }, &b"\0v"[..]),
            (Record { value: b"v", body }, b"\x01\0\0\0\0\0\0\0\x02\0\0\0\x03v"),
        ] {
            assert_eq!(record.encode(), bytes);
            assert_eq!(Record::decode(bytes), Some(record));
        }
        let mut seal = Seal { commits: 7, ..Seal::new(b"key") };
        seal.toggle(b"rk", b"\0v");
        assert_eq!(seal.encode(), b"\0\0\0\0\0\0\0\x07\xcb\x27\x63\x7a");
    }

    #[test]
    fn cut_and_unknown_records_are_refused() {
        for bytes in [&b""[..], b"\x02v", b"\x01short"] {
            assert_eq!(Record::decode(bytes), None);
            assert_eq!(Seal::decode(bytes), None);
        }
    }
}
