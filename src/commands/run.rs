//! `driftgate run`: runs a command under the gate, and fails if its agent was halted or has got worse.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use driftgate_engine::check::{Request, Scope};
use driftgate_engine::{Engine, filter};
use driftgate_harness::child::Child;
use driftgate_harness::launch::Launch;
use driftgate_model::batch::Given;
use driftgate_model::finding::Verdict;
use driftgate_model::gate::{Action, Entry, Logged, RUN_LABEL};
use driftgate_model::{Agent, Time};
use jiff::Timestamp;

use super::{check, decisions, hook};
use crate::Exit;
use crate::context::Context;

/// How often to look for a halt. A replay that takes long is made less often, and takes a tenth of the time.
const LOOK: Duration = Duration::from_millis(200);
/// An agent that its own hook has halted gets this long to write its logs and leave, unless it tries to go on.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);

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
    let run_id = format!("{:016x}", rand::random::<u64>());
    let project =
        options.project.or_else(|| driftgate_engine::project_of(&std::env::current_dir().ok()?));
    let labels =
        options.labels.into_iter().chain([(RUN_LABEL.to_owned(), run_id.clone())]).collect();
    let tags = Given { project, labels };
    let tags_json = serde_json::to_string(&tags)?;
    let mut watch = Watch { engine: context.engine_to_write()?, run_id, since: context.now };
    let (address, collector) =
        driftgate_server::serve_privately(&context.store, &context.config, tags)?;

    // Hooks that `setup` installed find the run in their environment. Ours are told, as an agent may clear that.
    let (mut hook, store) = (context.hook_command()?, std::path::absolute(&context.store)?);
    hook.options.extend(["--run".to_owned(), tags_json.clone()]);
    let mut launch = Launch::new(hook, format!("http://{address}"))?;
    let (program, arguments) = options.command.split_first().context("no command")?;
    let mut command = launch.command(program, arguments)?;
    command.env("DRIFTGATE_DB", store).env(hook::TAGS_VARIABLE, tags_json);
    command.envs(context.config_file.iter().map(|file| ("DRIFTGATE_CONFIG", file)));
    for (agent, problem) in &launch.problems {
        tracing::warn!("{agent} would run without hooks: {problem}");
    }

    let child = Child::spawn(&mut command)
        .with_context(|| format!("cannot start {}", program.to_string_lossy()))?;
    let exit_code = watch.supervise(child)?;
    collector.stop();
    watch.conclude(exit_code, context)
}

struct Watch {
    engine: Engine,
    run_id: String,
    since: Time,
}

impl Watch {
    /// `None` if it had to be ended.
    fn supervise(&mut self, mut child: Child) -> Result<Option<u8>> {
        let (mut pause, mut has_warned) = (LOOK, false);
        loop {
            let exit_code = child.wait(pause)?;
            let looking = Instant::now();
            match self.first(Entry::stopped) {
                Ok(Some(_)) => {
                    let has_tried_on = |entry: &Entry| entry.action == Action::Refuse;
                    while looking.elapsed() < TIME_TO_LEAVE
                        && child.wait(LOOK)?.is_none()
                        && !matches!(self.first(has_tried_on), Ok(Some(_)))
                    {}
                    child.end()?;
                    return Ok(None);
                }
                Err(error) if self.engine.config().gate.fails_closed() => return Err(error),
                Err(error) if !std::mem::replace(&mut has_warned, true) => {
                    tracing::warn!("cannot look for a halt: {error}")
                }
                _ => {}
            }
            if exit_code.is_some() {
                return Ok(exit_code);
            }
            pause = LOOK.max(10 * looking.elapsed());
        }
    }

    /// The first decision of this kind on one of the run's sessions.
    fn first(&mut self, is_wanted: fn(&Entry) -> bool) -> Result<Option<Logged>> {
        for session in self.engine.sessions_of_run(&self.run_id)? {
            self.engine.review(&session, true, Timestamp::now().into())?;
            let mut decisions = self.engine.decisions_on(&session)?.into_iter();
            if let Some(halt) =
                decisions.find(|(_, entry)| is_wanted(entry) && entry.time >= self.since)
            {
                return Ok(Some(halt));
            }
        }
        Ok(None)
    }

    /// Standard output is the command's, so all of this goes to standard error.
    fn conclude(mut self, exit_code: Option<u8>, context: &Context) -> Result<Exit> {
        let halt = self.first(Entry::stopped)?;
        if let Some((_, entry)) =
            self.first(|entry| entry.shadow && entry.action == Action::Halt)?
        {
            tracing::warn!("shadow mode held this back: {}", decisions::message(&entry));
        }
        let scope = Scope::Sessions(self.engine.sessions_of_run(&self.run_id)?);
        let report = self.engine.check(&Request::new(scope, Timestamp::now().into()))?;
        if let Some((_, entry)) = halt {
            tracing::error!("{}", decisions::message(&entry));
            return Ok(Exit::Degraded);
        }
        let exit_code = exit_code.unwrap_or(Exit::Degraded.code());
        let sessions = context.command(&format!("sessions --label {RUN_LABEL}={}", self.run_id));
        match report.verdict {
            _ if report.cohorts.is_empty() => {
                let agents = Agent::ALL.map(Agent::program).join(", ");
                tracing::error!(
                    "saw no session; the command exited {exit_code}. It must start one of {agents}, or a program that exports OpenTelemetry or calls $DRIFTGATE_URL/api/v1/gate"
                );
                return Ok(Exit::CouldNotRun);
            }
            Verdict::Degraded => {
                check::write_report(&mut anstream::stderr(), &report, &self.engine, context)?;
                return Ok(Exit::Degraded);
            }
            Verdict::Pass => tracing::info!("no halt and no drift; `{sessions}` lists what ran"),
            Verdict::Undecided => tracing::info!(
                "no halt, and too little evidence to judge drift; `{sessions}` lists what ran"
            ),
        }
        Ok(Exit::Command(exit_code))
    }
}
