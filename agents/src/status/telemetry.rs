//! Finds the telemetry that the first release's `setup` turned on without being asked.

use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use serde::Serialize;

use super::real;
use crate::HookCommand;
use crate::setup::{Setup, Telemetry};

/// Settings that make an agent export commands, prompts or output, though nobody chose that.
#[derive(Debug, Serialize)]
pub struct UnaskedTelemetry {
    pub file: PathBuf,
    /// A sentence on how to turn it off, or keep it.
    pub remedy: String,
}

/// In the user's settings, and in those of the project in `folder`.
pub(super) fn unasked(agent: Agent, folder: &Path, ours: &HookCommand) -> Vec<UnaskedTelemetry> {
    let mut found: Vec<UnaskedTelemetry> = Vec::new();
    for (project, option) in [(None, ""), (Some(folder.to_owned()), " --scope project")] {
        let setup = Setup { agent, command: ours.clone(), project, telemetry: Telemetry::AsBefore };
        // A file that cannot be read is reported among the problems of the hooks.
        for change in setup.plan(false).unwrap_or_default() {
            // In the home folder, the project's settings are the user's.
            let is_new = found.iter().all(|known| real(&known.file) != real(&change.path));
            if change.drops_telemetry && is_new {
                let remedy = format!(
                    "Run `driftgate setup {agent} --write{option}` to turn it off, or add --otlp to keep it."
                );
                found.push(UnaskedTelemetry { file: change.path, remedy });
            }
        }
    }
    found
}
