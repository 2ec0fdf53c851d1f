//! The files that have systemd or launchd run larkrein. Paths and values stay text in them, and
//! secrets stay out.

use std::collections::BTreeMap;

/// The name of the systemd unit.
pub const UNIT: &str = "larkrein.service";
/// The label of the launchd agent.
pub const LABEL: &str = "larkrein";
/// Is in every file made here, and tells it from one that its user wrote.
pub const MARK: &str = "Written by `larkrein service install`, which replaces it.";

/// What a service manager does not give, and larkrein or its agents need. The lock that keeps a
/// second copy from starting is in `TMPDIR`.
const KEPT: [&str; 15] = [
    "PATH",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "LARKREIN_LOG",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "DSH_HOME",
];
/// Each is also read in lower case.
const PROXIES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"];
const RESTART_SECONDS: u32 = 10;

/// The installer's environment, sorted by where each variable goes.
#[derive(Default)]
pub struct Environment {
    /// Into the service's own file.
    pub open: BTreeMap<String, String>,
    /// Into a file that only its owner can read.
    pub secret: BTreeMap<String, String>,
    /// The names of those that look like an agent's login, and go nowhere.
    pub left_out: Vec<String>,
}

impl Environment {
    /// `database` names the variable that holds a replica's URL.
    pub fn sort(all: impl IntoIterator<Item = (String, String)>, database: Option<&str>) -> Self {
        let mut sorted = Self::default();
        for (name, value) in all {
            let is_proxy = PROXIES.iter().any(|it| it.eq_ignore_ascii_case(&name));
            if database == Some(&*name) || is_proxy && value.contains('@') {
                sorted.secret.insert(name, value);
            } else if is_proxy || KEPT.contains(&&*name) {
                sorted.open.insert(name, value);
            } else if ["_API_KEY", "_AUTH_TOKEN"].iter().any(|it| name.ends_with(it)) {
                sorted.left_out.push(name);
            }
        }
        sorted
    }

    /// The shell script that sets the secret ones.
    pub fn secret_script(&self) -> String {
        let line = |(name, value): (&String, &String)| {
            format!("export {name}='{}'\n", value.replace('\'', r"'\''"))
        };
        self.secret.iter().map(line).collect()
    }
}

/// A command to keep running.
pub struct Service {
    command: Vec<String>,
    variables: BTreeMap<String, String>,
}

impl Service {
    /// `secret_script` is where [`Environment::secret_script`] is stored, if that is not empty.
    ///
    /// # Errors
    /// If a path or value has a control character, which a property list cannot hold.
    pub fn new(
        program: &str,
        config: &str,
        environment: &Environment,
        secret_script: &str,
    ) -> Result<Self, String> {
        let shell: &[&str] = if !environment.secret.is_empty() {
            &["/bin/sh", "-c", r#". "$0" && exec "$@""#, secret_script]
        } else if program.contains(['"', '\'', '\\', '$']) {
            // systemd takes these in an argument, but not in the name of a program.
            &["/bin/sh", "-c", r#"exec "$0" "$@""#]
        } else {
            &[]
        };
        let words = shell.iter().copied().chain([program, "--config", config, "run"]);
        let service =
            Self { command: words.map(Into::into).collect(), variables: environment.open.clone() };
        let mut texts = service.command.iter().chain(service.variables.values());
        match texts.find(|text| text.contains(char::is_control)).cloned() {
            Some(text) => Err(format!("{text:?} has a control character; rename or correct it")),
            None => Ok(service),
        }
    }

    /// A systemd user unit.
    pub fn unit(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
        };
        let words = self.command.iter().map(|word| quoted(word).replace('$', "$$"));
        let command = Vec::from_iter(words).join(" ");
        let variable =
            |(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")));
        let variables: String = self.variables.iter().map(variable).collect();
        format!(
            "# {MARK}
# Put your own settings beside it with: systemctl --user edit {UNIT}
[Unit]
Description=larkrein: coding agents in Feishu, and their guard
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{variables}SyslogIdentifier=larkrein
Restart=on-failure
RestartSec={RESTART_SECONDS}
# A wrong configuration or secret is not mended by trying again.
RestartPreventExitStatus=2
# A dsh that larkrein started goes on with its turns.
KillMode=process
# The sandbox makes control groups under this one.
Delegate=yes
# From systemd 254: lets it start again while that dsh is still in the group.
DelegateSubgroup=larkrein

[Install]
WantedBy=default.target
"
        )
    }

    /// A launchd agent that writes to `log`.
    pub fn property_list(&self, log: &str) -> String {
        let string = |text: &str| {
            let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            format!("<string>{escaped}</string>")
        };
        let command: String =
            self.command.iter().map(|it| format!("    {}\n", string(it))).collect();
        let variable =
            |(name, value): (&String, &String)| format!("    <key>{name}</key>{}\n", string(value));
        let (variables, log) =
            (String::from_iter(self.variables.iter().map(variable)), string(log));
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- {MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{command}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>{RESTART_SECONDS}</integer>
  <key>AbandonProcessGroup</key><true/>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
        )
    }
}
