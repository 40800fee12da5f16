//! Prints whether the agents' hooks are installed and will run, for `setup` and `doctor`.

use std::io::Write;

use anyhow::Result;
use driftgate_agents::status::Status;
use driftgate_model::Agent;

use crate::context::Context;
use crate::output::style::{CAUTION, FAINT, STRONG, paint};
use crate::output::text;

/// The status of each agent's hooks, for a session that starts in the working folder.
pub fn of_all(context: &Context) -> Result<Vec<Status>> {
    let folder = std::env::current_dir()?;
    let ours = context.hook_command(&context.store)?;
    Ok(Agent::ALL.into_iter().map(|agent| Status::of(agent, &folder, &ours)).collect())
}

/// Prints one line for each agent, and one for each problem.
pub fn write_all(out: &mut dyn Write, statuses: &[Status]) -> Result<()> {
    writeln!(out, "\n{}", paint(STRONG, "Hooks, for a session in this folder"))?;
    for status in statuses {
        let files: Vec<String> = status.files.iter().map(|file| super::shown(file)).collect();
        let state = match (status.installed, status.will_run) {
            (false, _) => paint(FAINT, "not installed"),
            (true, true) => format!("installed and will run, from {}", files.join(" and ")),
            (true, false) => paint(CAUTION, "installed, but will not run"),
        };
        writeln!(out, "  {:11}  {state}", status.agent)?;
        write_problems(out, status, 4)?;
        write_unasked_telemetry(out, status, 4)?;
    }
    Ok(())
}

pub(super) fn write_problems(out: &mut dyn Write, status: &Status, indent: usize) -> Result<()> {
    for problem in &status.problems {
        writeln!(out, "{:indent$}{} {}", "", text::clean(&problem.message), problem.remedy)?;
    }
    Ok(())
}

pub(super) fn write_unasked_telemetry(
    out: &mut dyn Write,
    status: &Status,
    indent: usize,
) -> Result<()> {
    for telemetry in &status.unasked_telemetry {
        let warning =
            paint(CAUTION, "Telemetry that carries commands, prompts or output is still on");
        let (file, remedy) = (super::shown(&telemetry.file), &telemetry.remedy);
        writeln!(out, "{:indent$}{warning} in {file}, from an earlier setup. {remedy}", "")?;
    }
    Ok(())
}
