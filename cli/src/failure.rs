//! How a command fails: a message that names the cause and the fix, and an exit status.

use std::fmt::Display;
use std::process::ExitCode;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) message: String,
    status: u8,
}

impl Failure {
    /// Something went wrong that the user did not write.
    pub(crate) fn failed(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 1 }
    }

    /// The arguments, the configuration or the credentials are wrong.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { message: message.to_string(), status: 2 }
    }

    pub(crate) fn report(self) -> ExitCode {
        eprintln!("larkrein: {}", self.message);
        ExitCode::from(self.status)
    }
}
