//! What can go wrong with the database, in words that hold no password and no stored value.

use std::error::Error;
use std::time::Duration;

use larkrein_core::guard::LedgerError;

/// For a connection, and for each query or transaction.
pub(super) const DEADLINE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// It may pass by itself.
    Passing(String),
    /// Someone must change something.
    Lasting(String),
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        // Its detail would quote rows.
        if let Some(said) = error.as_db_error() {
            let fix = match said.code().code() {
                "28000" | "28P01" => "Check the user and password in its URL",
                "3D000" => "Create the database, or correct its name in the URL",
                "42501" | "3F000" => "Make the URL's user the owner of the database",
                _ => return Self::Passing(format!("PostgreSQL says: {}", said.message())),
            };
            return Self::Lasting(format!("PostgreSQL says: {}. {fix}", said.message()));
        }
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        Self::Passing(format!("cannot reach PostgreSQL: {error}{cause}"))
    }
}

impl From<Fault> for LedgerError {
    fn from((Fault::Passing(text) | Fault::Lasting(text)): Fault) -> Self {
        Self(text)
    }
}

pub(super) async fn in_time<T, E: Into<Fault>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, Fault> {
    let late = |_| Fault::Passing(format!("PostgreSQL did not answer within {DEADLINE:?}"));
    tokio::time::timeout(DEADLINE, work).await.map_err(late)?.map_err(Into::into)
}
