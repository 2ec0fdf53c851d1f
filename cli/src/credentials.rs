//! The app's id and secret: from the environment, else from the file that `setup` wrote. That file
//! is in the state folder, since people share and publish their configuration folders.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use larkrein_transport_feishu::{self as feishu, Brand, Feishu};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use toml_edit::Value;

use crate::config::FeishuSection;
use crate::failure::Failure;
use crate::save::Target;

pub(crate) const ID_VARIABLE: &str = "FEISHU_APP_ID";
pub(crate) const SECRET_VARIABLE: &str = "FEISHU_APP_SECRET";

#[derive(Clone)]
pub(crate) struct Credentials {
    pub(crate) app_id: String,
    pub(crate) secret: SecretString,
    /// Stored too, for a set-up that is cut off before it has written the configuration.
    pub(crate) brand: Option<Brand>,
}

#[derive(Deserialize)]
struct Stored {
    app_id: String,
    app_secret: String,
    brand: Option<Brand>,
}

pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn not_set(name: &str) -> Failure {
    Failure::usage(format!(
        "{name} is not set, and none is stored. Run `larkrein setup`, or copy it from the app's Credentials page in the Feishu developer console and export it"
    ))
}

impl Credentials {
    pub(crate) fn file(state_dir: &Path) -> PathBuf {
        state_dir.join("credentials.toml")
    }

    pub(crate) fn load(state_dir: &Path) -> Result<Self, Failure> {
        Self::find(state_dir)?.ok_or_else(|| not_set(ID_VARIABLE))
    }

    /// `None` if no app is named anywhere.
    pub(crate) fn find(state_dir: &Path) -> Result<Option<Self>, Failure> {
        let secret = variable(SECRET_VARIABLE).map(SecretString::from);
        Ok(match (variable(ID_VARIABLE), secret) {
            (Some(app_id), Some(secret)) => Some(Self { app_id, secret, brand: None }),
            (Some(app_id), None) => {
                let stored = Self::stored(state_dir)?.filter(|stored| stored.app_id == app_id);
                Some(stored.ok_or_else(|| not_set(SECRET_VARIABLE))?)
            }
            (None, Some(secret)) => Self::stored(state_dir)?.map(|it| Self { secret, ..it }),
            (None, None) => Self::stored(state_dir)?,
        })
    }

    pub(crate) fn stored(state_dir: &Path) -> Result<Option<Self>, Failure> {
        let path = Self::file(state_dir);
        let place = path.display();
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => {
                read.map_err(|error| Failure::usage(format!("cannot read {place}: {error}")))?
            }
        };
        if path.metadata().is_ok_and(|it| it.permissions().mode() & 0o077 != 0) {
            return Err(Failure::usage(format!(
                "other users can read the app's secret; run: chmod 600 {place}"
            )));
        }
        // The parser's own message would quote the secret.
        let Stored { app_id, app_secret, brand } = toml::from_str(&text).map_err(|_| {
            Failure::usage(format!(
                "{place} must hold app_id and app_secret, each in quotes; correct it, or delete it and run `larkrein setup`"
            ))
        })?;
        Ok(Some(Self { app_id: app_id.trim().into(), secret: app_secret.trim().into(), brand }))
    }

    pub(crate) fn store(&self, file: &Target) -> Result<(), Failure> {
        let fields = [
            ("app_id", Some(self.app_id.as_str())),
            ("app_secret", Some(self.secret.expose_secret())),
            ("brand", self.brand.map(Brand::name)),
        ];
        let line =
            |(key, value): (&str, Option<&str>)| Some(format!("{key} = {}\n", Value::from(value?)));
        file.write_private(&fields.into_iter().filter_map(line).collect::<String>())
    }

    /// The app's side of the chat. It touches no network yet.
    pub(crate) fn client(&self, section: &FeishuSection) -> Result<Feishu, Failure> {
        let mut settings = feishu::Settings::new(section.brand, &self.app_id, self.secret.clone());
        settings.base_url = section.base_url.clone();
        Feishu::new(settings).map_err(|error| Failure::usage(format!("[feishu]: {error}")))
    }
}
