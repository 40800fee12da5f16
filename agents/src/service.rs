//! Runs the daemon as a user service that starts at login, under systemd on Linux and launchd on macOS.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use driftgate_system::capture;

use crate::common::env::{folder, on_path};
use crate::common::{Change, HookCommand, file};
use crate::error::{Error, Result};

/// Text in a comment of the service file that marks the file as ours, and not one that the user wrote.
const MARKER: &str = "Written by `driftgate setup`";
const UNIT: &str = "driftgate.service";
const TIMEOUT: Duration = Duration::from_secs(30);

/// The outcome of asking the service manager. An error says why it refused.
pub type Managed = std::result::Result<(), String>;

/// The program that starts a user's services.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Manager {
    Systemd,
    Launchd,
}

/// The daemon as a service on this machine.
pub struct Service {
    manager: Manager,
    /// The manager's command, `systemctl` or `launchctl`.
    program: PathBuf,
    /// The file that describes the service.
    pub path: PathBuf,
}

impl Service {
    /// `None` if this machine has neither systemd nor launchd.
    pub fn find() -> Result<Option<Self>> {
        let (manager, program, path) = if let Some(program) = on_path("systemctl") {
            let path = folder("XDG_CONFIG_HOME", ".config")?.join("systemd/user").join(UNIT);
            (Manager::Systemd, program, path)
        } else if let Some(program) = on_path("launchctl") {
            (Manager::Launchd, program, home()?.join("Library/LaunchAgents/driftgate.plist"))
        } else {
            return Ok(None);
        };
        Ok(Some(Self { manager, program, path }))
    }

    /// The edit that adds the service's file, or with no `daemon` removes it. `None` if the user
    /// wrote that file.
    pub fn plan(&self, daemon: Option<&Daemon<'_>>) -> Result<Option<Change>> {
        let before = file::read(&self.path)?;
        if before.as_ref().is_some_and(|text| !text.contains(MARKER)) {
            return Ok(None);
        }
        let after = match (daemon, self.manager) {
            (None, _) => None,
            (Some(daemon), Manager::Systemd) => Some(daemon.unit()),
            (Some(daemon), Manager::Launchd) => {
                let log = home()?.join("Library/Logs/driftgate.log");
                Some(daemon.property_list(&log.to_string_lossy()))
            }
        };
        Ok(Some(Change { path: self.path.clone(), before, after, ..Change::default() }))
    }

    /// Starts or restarts the daemon now, and makes it start at each login.
    pub fn start(&self) -> Managed {
        match self.manager {
            Manager::Systemd => {
                self.ask(&["--user", "daemon-reload"])?;
                self.ask(&["--user", "enable", UNIT])?;
                self.ask(&["--user", "restart", UNIT])
            }
            Manager::Launchd => {
                // Stopping fails if the daemon is not running, which is harmless.
                let _ = self.stop();
                self.ask(&["load", "-w", &self.path.to_string_lossy()])
            }
        }
    }

    /// Stops the daemon. Call it before the service's file is removed.
    pub fn stop(&self) -> Managed {
        match self.manager {
            Manager::Systemd => self.ask(&["--user", "disable", "--now", UNIT]),
            Manager::Launchd => self.ask(&["unload", &self.path.to_string_lossy()]),
        }
    }

    fn ask(&self, arguments: &[&str]) -> Managed {
        let name = self.program.file_name().unwrap_or_default().to_string_lossy();
        let failed = |cause: &str| format!("`{name} {}` {cause}", arguments.join(" "));
        let done = capture::run(Command::new(&self.program).args(arguments), "", TIMEOUT)
            .map_err(|cause| failed(&cause))?;
        match done.exit_code {
            0 => Ok(()),
            _ => Err(failed(&format!("failed: {}", done.stderr.trim()))),
        }
    }
}

/// How the service starts `driftgate serve`.
pub struct Daemon<'a> {
    /// The hooks' program and options. The daemon shares them, so that it uses the same store and config.
    pub command: &'a HookCommand,
    /// Environment variables that relocate the store, the config or an agent's logs. A service does not inherit them.
    pub variables: Vec<(String, String)>,
}

impl Daemon<'_> {
    fn words(&self) -> impl Iterator<Item = &str> {
        let options = self.command.options.iter().map(String::as_str);
        [&self.command.program, "serve"].into_iter().chain(options)
    }

    fn unit(&self) -> String {
        let quoted = |word: &str| {
            let word = word.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            format!("\"{}\"", word.replace('%', "%%"))
        };
        // systemd expands variables in a command's arguments, and not in its program.
        let word = |(at, word): (usize, &str)| match at {
            0 => quoted(word),
            _ => quoted(&word.replace('$', "$$")),
        };
        let command = Vec::from_iter(self.words().enumerate().map(word)).join(" ");
        let variable = |(name, value): &(String, String)| {
            format!("Environment={}\n", quoted(&format!("{name}={value}")))
        };
        let variables: String = self.variables.iter().map(variable).collect();
        format!(
            "# {MARKER}, and removed by `driftgate setup --remove`.
[Unit]
Description=driftgate

[Service]
ExecStart={command}
{variables}Restart=on-failure
RestartSec=10

[Install]
WantedBy=default.target
"
        )
    }

    fn property_list(&self, log: &str) -> String {
        let escaped =
            |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let string = |text: &str| format!("<string>{}</string>", escaped(text));
        let words: String = self.words().map(string).collect();
        let variable =
            |(name, value): &(String, String)| format!("<key>{name}</key>{}", string(value));
        let variables: String = self.variables.iter().map(variable).collect();
        let log = string(log);
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- {MARKER}. -->
<plist version="1.0">
<dict>
  <key>Label</key><string>driftgate</string>
  <key>ProgramArguments</key><array>{words}</array>
  <key>EnvironmentVariables</key><dict>{variables}</dict>
  <key>StandardErrorPath</key>{log}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
</dict>
</plist>
"#
        )
    }
}

fn home() -> Result<PathBuf> {
    std::env::home_dir().ok_or(Error::NoHome)
}
