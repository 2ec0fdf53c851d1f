//! Which app to be, and how to reach Feishu.

use std::time::Duration;

use secrecy::SecretString;
use serde::{Deserialize, Serialize};

/// The two services that speak this protocol. An app exists on only one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Brand {
    /// `feishu.cn`.
    #[default]
    Feishu,
    /// `larksuite.com`.
    Lark,
}

impl Brand {
    /// How a configuration file spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Feishu => "feishu",
            Self::Lark => "lark",
        }
    }

    pub(crate) fn base_url(self) -> &'static str {
        match self {
            Self::Feishu => "https://open.feishu.cn",
            Self::Lark => "https://open.larksuite.com",
        }
    }

    /// The brand that this is not.
    pub fn other(self) -> Self {
        match self {
            Self::Feishu => Self::Lark,
            Self::Lark => Self::Feishu,
        }
    }
}

/// What [`Feishu::new`](crate::Feishu::new) needs. Start from [`Settings::new`].
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where the app was created.
    pub brand: Brand,
    /// Replaces the brand's address, for a private deployment or a stand-in.
    pub base_url: Option<String>,
    /// The app's id, which starts with `cli_`.
    pub app_id: String,
    /// The app's secret.
    pub app_secret: SecretString,
    /// The URL of a proxy for all traffic; it may hold a password. Without it, `HTTPS_PROXY`,
    /// `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` decide, except that a plain `http` address on this
    /// computer is reached directly.
    pub proxy: Option<SecretString>,
    /// PEM certificates to trust besides the system's.
    pub extra_roots_pem: Option<String>,
    /// Deadlines and pauses.
    pub timing: Timing,
}

impl Settings {
    /// The brand's own address, the environment's proxy and the system's root certificates.
    pub fn new(brand: Brand, app_id: impl Into<String>, app_secret: SecretString) -> Self {
        Self {
            brand,
            base_url: None,
            app_id: app_id.into(),
            app_secret,
            proxy: None,
            extra_roots_pem: None,
            timing: Timing::default(),
        }
    }
}

/// Deadlines and pauses. The defaults suit a laptop on poor Wi-Fi.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long an answer may take (15 s). Two thirds of it may go on connecting, and an upload
    /// or download gets more time for its size.
    pub call: Duration,
    /// How long the socket may stay silent after a ping before it is replaced (20 s).
    pub silence: Duration,
    /// The first pause between failed attempts to connect (1 s). It doubles up to 60 times this.
    pub backoff: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            call: Duration::from_secs(15),
            silence: Duration::from_secs(20),
            backoff: Duration::from_secs(1),
        }
    }
}

/// Why [`Settings`] cannot be used. No variant repeats a value that might hold a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    /// The app id or the secret is empty.
    #[error("the Feishu app id or secret is empty; copy both from the developer console")]
    EmptyCredentials,
    /// `base_url` is not a plain web address.
    #[error("base_url must be an http or https address with no query, like https://open.feishu.cn")]
    BaseUrl,
    /// `proxy` is not a URL.
    #[error("the proxy must be a URL like http://127.0.0.1:7890")]
    Proxy,
    /// `extra_roots_pem` holds no certificate.
    #[error("the extra root certificates must be PEM, starting with -----BEGIN CERTIFICATE-----")]
    ExtraRoots,
    /// TLS could not be set up.
    #[error(
        "cannot set up TLS ({0}); install the system's CA certificates, or point SSL_CERT_FILE at \
         a PEM bundle"
    )]
    Tls(String),
}
