//! Connects whichever agent a command starts, for that run alone and without changing any settings.
//!
//! This takes scripts for `sh` and symbolic links, so `run` and `suite run` refuse to start on Windows.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
#[cfg(unix)]
use std::{fs, os::unix::fs::PermissionsExt};

use driftgate_model::Agent;
use driftgate_system::keys::keyless;
use tempfile::TempDir;

use crate::adapters::adapter;
use crate::common::{ENDPOINT_VARIABLE, HookCommand, RunSetup};
use crate::error::{Error, Result, failed_to};

#[cfg(unix)]
const OWNER_ONLY: u32 = 0o700;

/// The temporary files of one run, which are deleted when this is dropped.
pub struct Launch {
    folder: TempDir,
    hook: HookCommand,
    endpoint: String,
    /// The agents that could not be connected. Each matters only if the command starts that agent.
    pub problems: Vec<(Agent, Error)>,
}

impl Launch {
    /// Creates the folder for a run whose agents call `hook` and send their telemetry to `endpoint`.
    pub fn new(hook: HookCommand, endpoint: String) -> Result<Self> {
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(fs::Permissions::from_mode(OWNER_ONLY));
        let folder = folder
            .prefix("driftgate-run-")
            .tempdir()
            .map_err(failed_to("create a folder in", &std::env::temp_dir()))?;
        Ok(Self { folder, hook, endpoint, problems: Vec::new() })
    }

    /// The user's command, in an environment that connects every agent that it may start.
    pub fn command(&mut self, program: &OsString, arguments: &[OsString]) -> Result<Command> {
        let mut run = RunSetup {
            folder: self.folder.path(),
            hook: &self.hook,
            endpoint: &self.endpoint,
            program: Path::new(program),
            variables: Vec::new(),
            wrappers: Vec::new(),
            problems: &mut self.problems,
        };
        for agent in Agent::ALL {
            adapter(agent).prepare_run(&mut run)?;
        }
        run.prepend("PATH", &self.folder.path().join("bin"));
        let mut program = program.clone();
        for (agent, script) in &run.wrappers {
            let wrapper = run.write(&format!("bin/{}", agent.program()), script)?;
            #[cfg(unix)]
            fs::set_permissions(&wrapper, fs::Permissions::from_mode(OWNER_ONLY))
                .map_err(failed_to("write", &wrapper))?;
            // A program that is named by its path is not looked up in `PATH`.
            if run.path_in_command(*agent).is_some() {
                program = wrapper.into();
            }
        }
        let mut command = keyless(program);
        export_telemetry(&mut command, &self.endpoint);
        command.args(arguments).envs(run.variables);
        Ok(command)
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        for agent in Agent::ALL {
            adapter(agent).finish_run(self.folder.path());
        }
    }
}

/// Points any program that uses OpenTelemetry, or calls the gate's API, at `endpoint`.
fn export_telemetry(command: &mut Command, endpoint: &str) {
    // An inherited endpoint for logs or traces would outrank ours, and inherited headers hold
    // another service's keys.
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("OTEL_EXPORTER_OTLP_") {
            command.env_remove(name);
        }
    }
    command.envs([
        (ENDPOINT_VARIABLE, endpoint),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_LOGS_EXPORTER", "otlp"),
        ("OTEL_TRACES_EXPORTER", "otlp"),
        ("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "10000"),
        ("DRIFTGATE_URL", endpoint),
    ]);
}
