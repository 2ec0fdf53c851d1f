//! What is fixed when the stand-in starts.

/// How the stand-in behaves. The defaults suit tests.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether the documented rate limits apply: five sends a second to a chat, five patches a
    /// second to a message, ten writes a second to a card entity, and for each API 50 calls a
    /// second and 1,000 a minute. Default: `true`.
    pub rate_limits: bool,
    /// Whether deadlines (the 3 s for an ACK, redelivery, expiries) also pass in real time.
    /// Default: `false`, so only [`advance`](super::Feishu::advance) moves them and a slow machine
    /// changes no outcome.
    pub real_time: bool,
    /// The `PingInterval` that clients are told. Default: 90.
    pub ping_interval_secs: u32,
    /// What happens to a patch made while a tap on that card waits for its answer.
    pub click_race: ClickRace,
    /// Whether card callbacks carry the frame header `type=card`, as some reports say, instead of
    /// `type=event`. The official SDKs drop such frames. Default: `false`.
    pub card_frames: bool,
    /// The host in the addresses handed out; the servers always bind `127.0.0.1`, the default. A
    /// name under `.test` can be reached only through a [`Proxy`](super::Proxy).
    pub host: String,
    /// Whether to serve https and wss; see [`ca_pem`](super::Feishu::ca_pem). Default: `false`.
    #[cfg(feature = "tls")]
    pub tls: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            rate_limits: true,
            real_time: false,
            ping_interval_secs: 90,
            click_race: ClickRace::Lock,
            card_frames: false,
            host: "127.0.0.1".into(),
            #[cfg(feature = "tls")]
            tls: false,
        }
    }
}

/// The two ways in which Feishu loses an update that races a tap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClickRace {
    /// The patch is refused with `card action is lock`. The default.
    Lock,
    /// The patch succeeds, and is undone when the tap is answered.
    Revert,
}
