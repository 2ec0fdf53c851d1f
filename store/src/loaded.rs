//! The rows of a store, on their way from its thread to the one that keeps them.
//!
//! They travel in a few large buffers, which go back to the system. As many small allocations they
//! would stay in that thread's heap, where nothing reuses them.

use std::ops::Range;

use larkrein_core::ports::{Row, Stored};
use larkrein_core::{Blob, InstallKey};

pub(crate) struct Loaded {
    install_key: [u8; 32],
    keys: String,
    values: Vec<u8>,
    rows: Vec<(Range<usize>, Range<usize>, Option<Blob>)>,
}

impl Loaded {
    pub(crate) fn new(install_key: [u8; 32]) -> Self {
        Self { install_key, keys: String::new(), values: Vec::new(), rows: Vec::new() }
    }

    pub(crate) fn push(&mut self, key: &str, value: &[u8], body: Option<Blob>) {
        let starts = (self.keys.len(), self.values.len());
        self.keys.push_str(key);
        self.values.extend_from_slice(value);
        self.rows.push((starts.0..self.keys.len(), starts.1..self.values.len(), body));
    }

    pub(crate) fn unpack(self) -> Stored {
        let row = |(key, value, body): (Range<usize>, Range<usize>, _)| Row {
            key: self.keys.get(key).expect("a whole key was pushed").to_owned(),
            value: self.values[value].to_vec(),
            body,
        };
        let mut rows: Vec<_> = self.rows.into_iter().map(row).collect();
        rows.sort_by(|a, b| a.key.cmp(&b.key));
        Stored { key: InstallKey::new(self.install_key), rows }
    }
}
