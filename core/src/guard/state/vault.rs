//! The secrets of upstreams: one encrypted record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Transaction;
use crate::guard::manifest::is_name;
use crate::guard::{Entry, Refusal, Status};

/// The key of the vault's record.
pub const VAULT: &str = "vault";
/// A shorter value could not be scrubbed from replies without striking ordinary words.
const SHORTEST_BYTES: usize = 6;
const LONGEST_BYTES: usize = 16 << 10;
const MOST_SECRETS: usize = 256;

/// Secrets by name. It cannot be printed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Vault(BTreeMap<String, String>);

impl Vault {
    /// The names of the secrets.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    pub(crate) fn get(&self, name: &str) -> Result<&str, Refusal> {
        self.0.get(name).map(String::as_str).ok_or_else(|| {
            let reason = format!(
                "The tool lacks a secret; the operator must run `larkrein secret set {name}`."
            );
            Refusal::new(Status::Unavailable, reason)
        })
    }
}

/// These need [`VAULT`] to have been read.
impl Transaction<'_> {
    /// The secrets.
    pub fn vault(&self) -> Vault {
        self.get(VAULT).unwrap_or_default()
    }

    /// Stores or replaces a secret, without the white space around it.
    ///
    /// # Errors
    /// If the name or the value is unfit, or the vault is full.
    pub fn set_secret(&mut self, name: &str, value: &str) -> Result<(), String> {
        let (mut vault, value) = (self.vault(), value.trim_start_matches('\u{feff}').trim());
        if !is_name(name) {
            return Err("a secret's name has 1 to 64 ASCII letters, digits, `_` and `-`".to_owned());
        }
        if !(SHORTEST_BYTES..=LONGEST_BYTES).contains(&value.len())
            || value.contains(char::is_control)
        {
            return Err(format!(
                "a secret is one line of {SHORTEST_BYTES} to {LONGEST_BYTES} bytes, read from standard input"
            ));
        }
        let done = vault.0.insert(name.to_owned(), value.to_owned()).map_or("set", |_| "rotated");
        if vault.0.len() > MOST_SECRETS {
            return Err(format!("the vault holds {MOST_SECRETS} secrets already; remove one"));
        }
        self.put(VAULT, &vault, None);
        self.note(Entry::admin(format!("secret {name} {done}")));
        Ok(())
    }

    /// Removes a secret.
    ///
    /// # Errors
    /// If there is none of this name.
    pub fn remove_secret(&mut self, name: &str) -> Result<(), String> {
        let mut vault = self.vault();
        vault
            .0
            .remove(name)
            .ok_or_else(|| format!("there is no secret {name:?}; see `larkrein secret list`"))?;
        self.put(VAULT, &vault, None);
        self.note(Entry::admin(format!("secret {name} removed")));
        Ok(())
    }
}
