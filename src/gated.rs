//! Runs one command under the gate, with a collector and hooks of its own, and ends it if it is halted.

use std::ffi::OsString;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use driftgate_agents::launch::Launch;
use driftgate_agents::status::{self, Problem};
use driftgate_api::{Api, Filter};
use driftgate_config::Server;
use driftgate_engine::Location;
use driftgate_model::batch::{Source, UserAttributes};
use driftgate_model::gate::{Action, Entry, Logged, RUN_LABEL};
use driftgate_model::{Agent, SessionKey, Time};
use driftgate_server::Listening;
use driftgate_system::child::Child;

use crate::context::Context;

/// The environment variable through which a run passes its project and labels to its hooks.
pub const TAGS_VARIABLE: &str = "DRIFTGATE_RUN";

/// How often to look for a halt. A replay that takes long is made less often, and takes a tenth of the time.
const LOOK: Duration = Duration::from_millis(200);
/// An agent that its own hook has halted gets this long to write its logs and leave, unless it tries to go on.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);

pub struct Gated {
    pub api: Box<dyn Api>,
    pub run_id: String,
    since: Time,
    launch: Launch,
    variables: Vec<(&'static str, OsString)>,
    collector: Option<Listening>,
}

impl Gated {
    pub fn start(context: &Context, mut tags: UserAttributes) -> Result<Self> {
        let run_id = format!("{:016x}", rand::random::<u64>());
        tags.labels.insert(RUN_LABEL.to_owned(), run_id.clone());
        let (mut api, tags_json) = (context.api_to_write()?, serde_json::to_string(&tags)?);
        // A token that lacks a scope must be refused now, and not once the agent runs.
        api.sessions_in(Vec::new(), Vec::new())?;
        api.sessions_of_run(run_id.clone())?;
        let (address, collector) =
            driftgate_server::serve_privately(&context.store, &context.config, tags)?;

        // The agent must not get the key to a shared store, so its hooks go through the collector.
        let url = format!("http://{address}");
        let store = match &context.store {
            file @ Location::File(_) => file.absolute()?,
            _ => Location::Server(Server { url: url.clone(), token: None }),
        };
        // Hooks that `setup` installed find the run in their environment. Ours are told, as an agent may clear that.
        let mut hook = context.hook_command(&store)?;
        hook.options.extend(["--run".to_owned(), tags_json.clone()]);
        let mut variables = vec![
            store.file().map_or(("DRIFTGATE_SERVER", url.clone().into()), |file| {
                ("DRIFTGATE_DB", file.into())
            }),
            (TAGS_VARIABLE, tags_json.into()),
        ];
        variables.extend(context.config_file.iter().map(|file| ("DRIFTGATE_CONFIG", file.into())));
        let launch = Launch::new(hook, url)?;
        Ok(Self { api, run_id, since: context.now, launch, variables, collector: Some(collector) })
    }

    pub fn command(&mut self, words: &[OsString]) -> Result<Command> {
        let (program, arguments) = words.split_first().context("the agent's command is empty")?;
        self.check_hooks(words)?;
        let mut command = self.launch.command(program, arguments)?;
        command.env_remove("DRIFTGATE_DB").env_remove("DRIFTGATE_SERVER");
        command.envs(self.variables.iter().cloned());
        for (agent, problem) in &self.launch.problems {
            tracing::warn!("{agent} would run without hooks: {problem}");
        }
        Ok(command)
    }

    /// Says so if the agent would skip its hooks. With `gate.fail = "closed"` it is then not started.
    fn check_hooks(&self, words: &[OsString]) -> Result<()> {
        let Some((agent, problems)) = status::obstacles_to_run(words, &std::env::current_dir()?)
        else {
            return Ok(());
        };
        for Problem { message, remedy, .. } in problems {
            if self.api.config().gate.fails_closed() {
                bail!(
                    "{agent} would run without hooks, and gate.fail is closed. {message} {remedy}"
                );
            }
            tracing::warn!(
                "{agent} will run without hooks, so no call can be refused, and only its telemetry is judged. {message} {remedy}"
            );
        }
        Ok(())
    }

    /// The agents with a session in this run whose hooks never reached the gate.
    pub fn unhooked_agents(&mut self) -> Result<Vec<Agent>> {
        let labels = [(RUN_LABEL.to_owned(), self.run_id.clone())].into_iter().collect();
        let mut sessions = self.api.sessions(Filter { labels, ..Filter::default() })?;
        sessions.retain(|session| !session.sources.contains(&Source::Gate));
        let has_one = |agent: &Agent| sessions.iter().any(|it| it.key.agent == agent.name());
        Ok(Agent::ALL.into_iter().filter(has_one).collect())
    }

    /// Waits for the child and returns its exit code. `None` if it had to be ended, for a halt or by
    /// `is_time_up`.
    pub fn supervise(
        &mut self,
        child: &mut Child,
        is_time_up: impl Fn() -> bool,
    ) -> Result<Option<u8>> {
        let (mut pause, mut has_warned) = (LOOK, false);
        loop {
            let exit_code = child.wait(pause)?;
            let looking = Instant::now();
            match self.halt() {
                Ok(Some(_)) => {
                    let has_tried_on = |entry: &Entry| entry.action == Action::Refuse;
                    while looking.elapsed() < TIME_TO_LEAVE
                        && child.wait(LOOK)?.is_none()
                        && !matches!(self.first(has_tried_on), Ok(Some(_)))
                    {}
                    child.end()?;
                    return Ok(None);
                }
                Err(error) if self.api.config().gate.fails_closed() => return Err(error),
                Err(error) if !std::mem::replace(&mut has_warned, true) => {
                    tracing::warn!("cannot look for a halt: {error}")
                }
                _ => {}
            }
            if exit_code.is_some() {
                return Ok(exit_code);
            }
            if is_time_up() {
                child.end()?;
                return Ok(None);
            }
            pause = LOOK.max(10 * looking.elapsed());
        }
    }

    /// Lets the requests in progress end.
    pub fn stop_collector(&mut self) {
        self.collector.take().into_iter().for_each(Listening::stop);
    }

    pub fn sessions(&mut self) -> Result<Vec<SessionKey>> {
        Ok(self.api.sessions_of_run(self.run_id.clone())?)
    }

    pub fn halt(&mut self) -> Result<Option<Logged>> {
        self.first(Entry::stopped)
    }

    /// The first decision of this kind on one of the run's sessions.
    pub fn first(&mut self, is_wanted: fn(&Entry) -> bool) -> Result<Option<Logged>> {
        for session in self.sessions()? {
            self.api.review_run(session.clone())?;
            let mut decisions = self.api.decisions_on(session)?.into_iter();
            if let Some(halt) =
                decisions.find(|(_, entry)| is_wanted(entry) && entry.time >= self.since)
            {
                return Ok(Some(halt));
            }
        }
        Ok(None)
    }
}
