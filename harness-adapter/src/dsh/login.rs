//! Keeps dsh's cookie, which outlives both the token it came from and a restart of dsh.
//!
//! The cookie amounts to a shell, so its file is for the owner alone.

use std::io;
use std::path::{Path, PathBuf};

use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use tokio::fs;
use tokio::io::AsyncWriteExt;

use super::api::{self, Api};

pub(super) struct Login {
    file: PathBuf,
    pasted: Option<SecretString>,
}

impl Login {
    pub(super) fn new(api: &Api, state_dir: &Path, pasted: Option<SecretString>) -> Self {
        let name = format!("dsh-{}-{}.cookie", api::host(&api.base), api::port(&api.base));
        Self { file: state_dir.join(name), pasted }
    }

    /// A new cookie if dsh takes one of our tokens, which also puts off its expiry; otherwise the
    /// stored one, which may be empty. With `keep`, a new one is stored.
    pub(super) async fn cookie(
        &self,
        api: &Api,
        printed: Option<SecretString>,
        keep: bool,
    ) -> HeaderValue {
        for token in printed.iter().chain(&self.pasted) {
            if let Some(cookie) = api.exchange(token).await {
                if keep && let Err(error) = self.store(&cookie).await {
                    tracing::warn!(%error, "cannot keep dsh's cookie; make state_dir writable");
                }
                return header(cookie.expose_secret());
            }
        }
        header(fs::read_to_string(&self.file).await.unwrap_or_default().trim())
    }

    async fn store(&self, cookie: &SecretString) -> io::Result<()> {
        let folder = self.file.parent().expect("the file was joined to a folder");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).await?;
        let draft = self.file.with_extension("new");
        let mut options = fs::OpenOptions::new();
        let mut file =
            options.write(true).create(true).truncate(true).mode(0o600).open(&draft).await?;
        file.write_all(cookie.expose_secret().as_bytes()).await?;
        file.flush().await?;
        file.sync_all().await?;
        fs::rename(draft, &self.file).await
    }
}

fn header(cookie: &str) -> HeaderValue {
    let mut value = HeaderValue::from_str(cookie).unwrap_or(HeaderValue::from_static(""));
    value.set_sensitive(true);
    value
}
