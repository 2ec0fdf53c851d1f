//! Gets a link to dsh by whatever the settings allow, and says what stands in the way.

use std::time::Duration;

use larkrein_core::ports::{AgentLink, Gating, Trouble};

use super::api::{self, Address, Api, Refusal};
use super::launch::{LaunchError, Launcher};
use super::link::Link;
use super::login::Login;
use super::mux::Stream;
use super::{DshSettings, DshSettingsError};

/// dsh gives no sign that it is ready, other than to answer.
const STARTING_PAUSE: Duration = Duration::from_millis(200);

/// Why there is no link.
#[derive(PartialEq)]
pub(super) struct Obstacle {
    pub(super) trouble: Trouble,
    /// For the log: the cause and the fix.
    pub(super) advice: String,
}

impl From<Trouble> for Obstacle {
    fn from(trouble: Trouble) -> Self {
        let advice = match trouble {
            Trouble::LoginNeeded => {
                "dsh asks for a login; set `url` to the whole address that `dsh web` printed, \
                 with its token, and restart larkrein"
            }
            Trouble::TooOld => "this dsh is too old; upgrade it to 0.1.2 or later",
            Trouble::Unreachable | Trouble::CannotStart | Trouble::Unconfined => {
                "dsh does not answer; check `url` and start `dsh web`, or set `command`"
            }
        };
        Self { trouble, advice: advice.into() }
    }
}

impl From<LaunchError> for Obstacle {
    fn from(error: LaunchError) -> Self {
        let trouble = match error {
            LaunchError::Locked => Trouble::Unreachable,
            LaunchError::Unconfined => Trouble::Unconfined,
            LaunchError::Rival(_) | LaunchError::Exited | LaunchError::Io(_) => {
                Trouble::CannotStart
            }
        };
        Self { trouble, advice: error.to_string() }
    }
}

pub(super) struct Connector {
    pub(super) api: Api,
    login: Login,
    pub(super) launcher: Option<Launcher>,
}

impl Connector {
    pub(super) fn new(mut settings: DshSettings) -> Result<Self, DshSettingsError> {
        let Address { base, token } = Address::parse(&settings.url).ok_or(DshSettingsError::Url)?;
        let api = Api::new(base)?;
        let login = Login::new(&api, &settings.state_dir, token);
        let launcher = match settings.command.take() {
            None if settings.confinement.is_some() => {
                return Err(DshSettingsError::NothingToConfine);
            }
            Some(argv) if argv.is_empty() => return Err(DshSettingsError::EmptyCommand),
            Some(_) if !api::is_loopback(&api.base) || api.base.scheme() != "http" => {
                return Err(DshSettingsError::CommandElsewhere);
            }
            argv => argv.map(|argv| Launcher::new(argv, &api.base, settings)),
        };
        Ok(Self { api, login, launcher })
    }

    async fn open(&self, keep_cookie: bool) -> Result<(Link, Stream), Refusal> {
        let printed = match &self.launcher {
            Some(launcher) => launcher.printed_token().await,
            None => None,
        };
        Link::open(&self.api, self.login.cookie(&self.api, printed, keep_cookie).await).await
    }

    pub(super) async fn look(&self) -> (AgentLink, Option<Gating>) {
        let trouble = match (self.open(false).await, &self.launcher) {
            (Ok(_), Some(launcher)) if launcher.check_confined().is_err() => Trouble::Unconfined,
            (Ok((link, _events)), _) => {
                let gating = link.gating().await;
                link.mux.hang_up();
                return (AgentLink::Up { web_url: None }, Some(gating));
            }
            (Err(Refusal::NobodyListens), Some(_)) => return (AgentLink::Standby, None),
            (Err(Refusal::NobodyListens), None) => Trouble::Unreachable,
            (Err(Refusal::Because(trouble)), _) => trouble,
        };
        (AgentLink::Down(trouble), None)
    }

    /// Makes one attempt, which includes the wait for a dsh that it starts.
    pub(super) async fn connect(&self) -> Result<(Link, Stream), Obstacle> {
        loop {
            let attempt = self.open(true).await;
            let trouble = match (attempt, &self.launcher) {
                (Ok(connected), launcher) => {
                    if let Some(launcher) = launcher {
                        launcher.note_answer().await;
                        launcher.check_confined()?;
                    }
                    return Ok(connected);
                }
                (Err(Refusal::NobodyListens), Some(launcher)) => {
                    launcher.start().await?;
                    Trouble::Unreachable
                }
                (Err(Refusal::NobodyListens), None) => Trouble::Unreachable,
                (Err(Refusal::Because(trouble)), _) => trouble,
            };
            match &self.launcher {
                Some(launcher) if trouble != Trouble::TooOld && launcher.is_starting().await => {
                    tokio::time::sleep(STARTING_PAUSE).await;
                }
                _ => return Err(trouble.into()),
            }
        }
    }
}
