//! Getting the app: the one that is there, one whose id and secret are given, or a new one by scan.

use larkrein_core::UserId;
use larkrein_core::ports::ChatError;
use larkrein_transport_feishu::{Accounts, Brand, Registration, RegistrationError};
use secrecy::ExposeSecret;

use super::options::{Options, keyword};
use super::plan::{ask_until, shortened};
use super::qr;
use super::words::Words;
use crate::config::{self, Draft, FeishuSection};
use crate::credentials::{self, Credentials, ID_VARIABLE, SECRET_VARIABLE};
use crate::failure::Failure;
use crate::save::Target;
use crate::terminal::{self, Progress};

pub(super) struct App {
    pub(super) credentials: Credentials,
    pub(super) brand: Brand,
    /// Who scanned.
    pub(super) owner: Option<UserId>,
    /// Whether the ids in the allowlist are of no use, since every app has its own.
    pub(super) is_another: bool,
}

pub(super) struct Finder<'a> {
    pub(super) words: Words,
    pub(super) draft: &'a Draft,
    pub(super) options: &'a Options,
}

impl Finder<'_> {
    pub(super) async fn obtain(&self) -> Result<App, Failure> {
        let (words, options, state_dir) = (self.words, self.options, &self.draft.state_dir);
        let stored = Credentials::stored(state_dir)?;
        let named = options.app_id.clone().or_else(|| credentials::variable(ID_VARIABLE));
        let app_id = match named.or_else(|| Some(stored.as_ref()?.app_id.clone())) {
            _ if options.new_app => None,
            Some(typed) => Some(self.read_id(&typed).map_err(Failure::usage)?),
            None if terminal::is_interactive() => ask_until(&words.ask_app(), |typed| {
                (!typed.is_empty()).then(|| self.read_id(typed)).transpose()
            })?,
            None => None,
        };
        self.require_agreement(ID_VARIABLE, app_id.as_deref())?;
        let Some(app_id) = app_id else { return self.register().await };

        let is_another = stored.as_ref().is_some_and(|stored| stored.app_id != app_id);
        let credentials = self.complete(app_id, stored.as_ref().filter(|_| !is_another))?;
        let brand = credentials.brand.unwrap_or_default();
        self.sign_in(&credentials, brand).await?;
        let is_stored = stored.is_some_and(|stored| {
            !is_another && stored.secret.expose_secret() == credentials.secret.expose_secret()
        });
        // Variables that name another app are no reason to forget the stored one.
        if is_stored || (is_another && options.app_id.is_none()) {
            terminal::done(words.app_kept(&credentials.app_id));
            return Ok(App { credentials, brand, owner: None, is_another: false });
        }
        self.store(&credentials, &Target::prepare(&Credentials::file(state_dir))?)?;
        Ok(App { credentials, brand, owner: None, is_another })
    }

    /// The objection never repeats what was typed, which may be the secret.
    fn read_id(&self, typed: &str) -> Result<String, String> {
        let id = Some(typed.trim().to_owned()).filter(|id| config::is_id("cli_", id));
        id.ok_or_else(|| self.words.not_an_app_id())
    }

    fn require_agreement(&self, variable: &str, value: Option<&str>) -> Result<(), Failure> {
        match credentials::variable(variable) {
            Some(set) if Some(&*set) != value => {
                Err(Failure::usage(self.words.variable_wins(variable)))
            }
            _ => Ok(()),
        }
    }

    /// Finds the brand and the secret of an existing app.
    fn complete(
        &self,
        app_id: String,
        stored: Option<&Credentials>,
    ) -> Result<Credentials, Failure> {
        let (words, options, asks) = (self.words, self.options, terminal::is_interactive());
        let configured = self.draft.had("feishu.brand").then_some(self.draft.feishu.brand);
        let brand = match configured.or(options.brand).or(stored.and_then(|it| it.brand)) {
            None if asks && self.draft.is_new => {
                ask_until(&words.ask_brand(), |typed| match typed {
                    "" | "飞书" => Ok(Brand::Feishu),
                    _ => keyword(typed).map_err(|_| words.one_of("feishu, lark")),
                })?
            }
            brand => brand.unwrap_or_default(),
        };
        let secret = match (credentials::variable(SECRET_VARIABLE), stored) {
            _ if options.secret_stdin && !asks => terminal::read_line()?,
            (Some(secret), _) => secret,
            // Naming the stored app is the way to give it a new secret.
            (None, Some(stored)) if !asks || options.app_id.is_none() => {
                stored.secret.expose_secret().to_owned()
            }
            (None, _) if asks => terminal::ask_hidden(words.ask_secret())?,
            (None, _) => return Err(Failure::usage(words.no_secret())),
        };
        self.require_agreement(SECRET_VARIABLE, Some(&secret))?;
        Ok(Credentials { app_id, secret: secret.into(), brand: Some(brand) })
    }

    fn base_url(&self) -> Option<String> {
        self.options.base_url.clone().or_else(|| self.draft.feishu.base_url.clone())
    }

    async fn sign_in(&self, credentials: &Credentials, brand: Brand) -> Result<(), Failure> {
        let _progress = Progress::start(self.words.checking());
        let feishu = credentials.client(&FeishuSection { brand, base_url: self.base_url() })?;
        feishu.sign_in().await.map_err(|error| match error {
            ChatError::Misconfigured(code) => Failure::usage(self.words.refused(code)),
            error => Failure::failed(self.words.unreachable(error)),
        })
    }

    fn store(&self, credentials: &Credentials, file: &Target) -> Result<(), Failure> {
        let (words, app) = (self.words, &credentials.app_id);
        credentials.store(file).map_err(|it| Failure::failed(words.not_stored(app, it.message)))?;
        terminal::done(words.app_stored(app, shortened(&Credentials::file(&self.draft.state_dir))));
        Ok(())
    }

    async fn register(&self) -> Result<App, Failure> {
        let (words, options) = (self.words, self.options);
        self.require_agreement(SECRET_VARIABLE, None)?;
        let file = Target::prepare(&Credentials::file(&self.draft.state_dir))?;
        let accounts = match options.accounts_url.clone().or_else(|| self.base_url()) {
            Some(feishu) => {
                let lark = options.lark_accounts_url.clone().unwrap_or_else(|| feishu.clone());
                Accounts { feishu, lark }
            }
            None => Accounts::default(),
        };
        let failure = |error| match error {
            RegistrationError::Denied => Failure::failed(words.denied()),
            RegistrationError::Expired => Failure::failed(words.link_expired()),
            RegistrationError::Settings(error) => Failure::usage(error),
            error => Failure::failed(error),
        };
        let _connecting = Progress::start(words.connecting());
        let registration = Registration::begin(&accounts).await.map_err(failure)?;
        terminal::say(format_args!("\n{}\n", words.scan()));
        // The link comes first, or its several lines would push the code out of the window.
        terminal::say(format_args!("{}\n", registration.link()));
        qr::show(words, registration.link());
        let _waiting = Progress::start(words.awaiting_scan());
        let made = registration.confirmed().await.map_err(failure)?;
        let brand = made.brand;
        let credentials =
            Credentials { app_id: made.app_id, secret: made.app_secret, brand: Some(brand) };
        // The secret is handed out once, so nothing comes before this.
        self.store(&credentials, &file)?;
        Ok(App { credentials, brand, owner: made.owner, is_another: true })
    }
}
