//! Keys are in the ledger, and metrics matter most when that is away. So a key that is scraping
//! when it goes may go on.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Timestamp;
use crate::guard::state::Credential;
use crate::guard::{Refusal, Status};

/// Longer than the pause between two scrapes.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

/// The keys that have lately been shown the metrics.
#[derive(Default)]
pub struct Scrapers {
    remembered_until: BTreeMap<String, Timestamp>,
}

impl Scrapers {
    /// Whether `credential` may scrape, given how it was `checked` against ledger and manifest.
    ///
    /// # Errors
    /// If it was refused, or could not be checked and is not remembered.
    pub fn admit(
        &mut self,
        now: Timestamp,
        credential: &Credential,
        checked: Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        // A token shares its key's record, and may have expired.
        if credential.is_token() {
            return checked;
        }
        self.remembered_until.retain(|_, until| now < *until);
        let is_remembered = self.remembered_until.remove(credential.record()).is_some();
        if !(is_remembered && checked.as_ref().is_err_and(|it| it.status == Status::Unavailable)) {
            checked?;
        }
        self.remembered_until.insert(credential.record().to_owned(), now + REMEMBERED_FOR);
        Ok(())
    }
}
