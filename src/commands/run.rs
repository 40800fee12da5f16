//! `driftgate run`: runs a command under the gate, and fails if its agent was halted or has got worse.

use std::ffi::OsString;

use anyhow::{Context as _, Result};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use driftgate_api::check::{CheckRequest, OUTLIER, Subject};
use driftgate_api::filter;
use driftgate_detectors::assertions::Status;
use driftgate_detectors::live::UNPRICED;
use driftgate_model::Agent;
use driftgate_model::batch::UserAttributes;
use driftgate_model::finding::Verdict;
use driftgate_model::gate::{Action, RUN_LABEL};
use driftgate_system::child::Child;

use super::check;
use crate::Exit;
use crate::context::Context;
use crate::gated::Gated;

#[derive(Debug, Args)]
pub struct Options {
    /// The project of its sessions [default: the repository or folder that this is run in]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    project: Option<String>,
    /// A label for its sessions; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = filter::label)]
    labels: Vec<(String, String)>,
    /// The command that starts the agent, after --
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(options: Options, context: &Context) -> Result<Exit> {
    let project =
        options.project.or_else(|| crate::context::project_of(&std::env::current_dir().ok()?));
    let mut gated = Gated::start(
        context,
        UserAttributes { project, labels: options.labels.into_iter().collect() },
    )?;
    let mut child = Child::spawn(&mut gated.command(&options.command)?)
        .with_context(|| format!("cannot start {}", options.command[0].to_string_lossy()))?;
    let exit_code = gated.supervise(&mut child, || false)?;
    drop(child);
    gated.stop_collector();
    conclude(gated, exit_code, context)
}

/// Standard output is the command's, so all of this goes to standard error.
fn conclude(mut gated: Gated, exit_code: Option<u8>, context: &Context) -> Result<Exit> {
    let halt = gated.halt()?;
    if let Some((_, entry)) = gated.first(|entry| entry.shadow && entry.action == Action::Halt)? {
        tracing::warn!("shadow mode held this back: {}", entry.announcement());
    }
    let sessions = gated.sessions()?;
    gated.api.finish(sessions.clone())?;
    let subject = Subject::Sessions(sessions);
    let report = gated.api.check(CheckRequest { subject, ..CheckRequest::default() })?;
    if let Some((_, entry)) = halt {
        tracing::error!("{}", entry.announcement());
        return Ok(Exit::Degraded);
    }
    for open in
        report.assertions.iter().filter(|checked| checked.answer.status == Status::Undecided)
    {
        tracing::warn!("the assertion `{}` is undecided: {}", open.name, open.answer.message);
    }
    for warning in report.findings.iter().filter(|it| [OUTLIER, UNPRICED].contains(&&*it.detector))
    {
        tracing::warn!("{}", warning.message);
    }
    for agent in gated.unhooked_agents()? {
        tracing::warn!(
            "{agent} ran no hooks, so the gate could refuse no call, and judged only its telemetry"
        );
    }
    let exit_code = exit_code.unwrap_or(Exit::Degraded.code());
    let sessions = context.command(&format!("sessions --label {RUN_LABEL}={}", gated.run_id));
    match report.verdict {
        _ if report.cohorts.is_empty() => {
            let agents = Agent::ALL.map(Agent::program).join(", ");
            tracing::error!(
                "saw no session; the command exited {exit_code}. It must start one of {agents}, or a program that exports OpenTelemetry or calls $DRIFTGATE_URL/api/v1/gate"
            );
            return Ok(Exit::CouldNotRun);
        }
        Verdict::Degraded => {
            check::write_report(&mut anstream::stderr(), &report, &mut *gated.api, context)?;
            return Ok(Exit::Degraded);
        }
        Verdict::Pass => tracing::info!("no halt and no finding; `{sessions}` lists what ran"),
        Verdict::Undecided => tracing::info!(
            "no halt, and too little evidence to judge drift; `{sessions}` lists what ran"
        ),
    }
    Ok(Exit::Command(exit_code))
}
