//! `driftgate hook`: answers one event of a running agent. Nothing that goes wrong here may block it by accident.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use clap::Args;
use driftgate_agents::reply::HookEvent;
use driftgate_api::Caller;
use driftgate_config::Config;
use driftgate_engine::hooks::Message;
use driftgate_engine::ingest::Reader;
use driftgate_engine::{Location, Purpose, connect, failures};
use driftgate_gate::{Fail, Settings};
use driftgate_model::Agent;
use driftgate_model::batch::UserAttributes;
use driftgate_model::gate::Reply;
use jiff::Timestamp;

use crate::args::Global;
use crate::gated::TAGS_VARIABLE;

/// How long to wait for the payload, and then for a stored halt. Twice this is within the agents' own limit on a hook.
const GRACE: Duration = Duration::from_millis(4500);

#[derive(Debug, Args)]
pub struct Options {
    #[arg(help = Agent::choices())]
    agent: Agent,
    /// The project and labels of the `driftgate run` that this is part of, as JSON
    #[arg(long, env = TAGS_VARIABLE, hide = true)]
    run: Option<String>,
    /// Has no effect. It records that `setup` added telemetry settings for this endpoint
    #[arg(long, alias = "added-otlp", hide = true)]
    asked_otlp: Option<String>,
    /// Only end this turn of Codex, for the hook that started this process
    #[arg(long, num_args = 2, value_names = ["THREAD", "TURN"], hide = true)]
    interrupt: Vec<String>,
}

enum Progress {
    Payload(Arc<[u8]>, HookEvent),
    Settings(Settings),
    Decided(Result<Reply>),
}

pub fn run(options: Options, global: &Global) -> ExitCode {
    let (started, agent, config_file) = (Instant::now(), options.agent, &global.config);
    let config = config_file.as_deref().map_or_else(Config::own, Config::from_file);
    let store_of = |global: &Global| global.store(config.as_ref().unwrap_or(&Config::default()));
    // Inside `run` there is no key to a shared store, and the environment names the way to it.
    let is_in_run =
        [TAGS_VARIABLE, "DRIFTGATE_SERVER"].iter().all(|name| std::env::var_os(name).is_some());
    let location = match store_of(global) {
        Ok(Location::Server(_) | Location::ClickHouse(_)) if is_in_run => {
            store_of(&Global::default())
        }
        named => named,
    };
    let store = anchor(&location);
    #[cfg(unix)]
    if let [thread, turn] = options.interrupt.as_slice() {
        if let Err(cause) = driftgate_agents::interrupt_turn(thread, turn) {
            log(
                store.as_deref(),
                &format!("{agent} {thread:.80}: its server did not end the turn: {cause}"),
            );
        }
        return ExitCode::SUCCESS;
    }
    let mut settings = config
        .as_ref()
        .map_or_else(|_| Config::failure_policy(config_file.as_deref()), |config| config.gate);

    // On a thread of its own, so that neither a hang nor a panic keeps the agent from its answer.
    let (sender, progress) = mpsc::channel();
    let halts = location.as_ref().ok().cloned();
    let job = Job { options, location, is_tunable: config_file.is_none() };
    let _ = std::thread::Builder::new()
        .spawn(move || sender.send(Progress::Decided(job.decide(config, &sender))).is_ok());
    let (mut payload, mut event) = (None, HookEvent::default());
    let decided = loop {
        // Only the payload says whose halt to look up, and an overloaded agent is slow to send it.
        let timeout =
            settings.timeout().max(if payload.is_none() { GRACE } else { Duration::ZERO });
        match progress.recv_timeout(timeout.saturating_sub(started.elapsed())) {
            Ok(Progress::Payload(bytes, read)) => (payload, event) = (Some(bytes), read),
            Ok(Progress::Settings(tuned)) => settings = tuned,
            Ok(Progress::Decided(decided)) => break decided.map_err(|error| format!("{error:#}")),
            Err(RecvTimeoutError::Timeout) => {
                break Err("it took longer than gate.timeout_ms".to_owned());
            }
            Err(RecvTimeoutError::Disconnected) => break Err("it crashed".to_owned()),
        }
    };

    let session = event.session_id.as_deref().unwrap_or("no session");
    let log = |message: &str| log(store.as_deref(), &format!("{agent} {session:.80}: {message}"));
    let reply = decided.unwrap_or_else(|cause| {
        log(&cause);
        if let Some(halt) =
            halts.zip(payload).and_then(|(at, payload)| stored_halt(at, agent, payload))
        {
            return halt;
        }
        settings.fail = if event.is_before_work(agent) { settings.fail } else { Fail::Open };
        settings.undecided(&cause)
    });
    let answer = event.answer(agent, &reply);
    answer.shortfall.as_deref().into_iter().for_each(log);
    // The agent may be gone by now.
    let _ = answer.stdout.map(|json| writeln!(std::io::stdout(), "{json}"));
    let _ = answer.stderr.map(|text| writeln!(std::io::stderr(), "{text}"));
    ExitCode::from(answer.exit_code)
}

/// Looks up a stored halt, for when the gate cannot decide. It takes no lock, and has its own time limit.
fn stored_halt(store: Location, agent: Agent, payload: Arc<[u8]>) -> Option<Reply> {
    // A file always answers in the end, even on a machine that hooks have overloaded. A server may not.
    let timeout = if store.file().is_some() { GRACE } else { GRACE / 2 };
    let look_up = move || {
        let reader = Reader::new(&store, &Config::default());
        let message = Message::of_hook(&reader, agent, &payload, Timestamp::now()).ok()?;
        let mut api = connect(&store, Config::default(), Purpose::Halts).ok()?;
        api.stored_halt(message.run_name()).ok()?
    };
    let (sender, found) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(look_up()).is_ok()).ok()?;
    found.recv_timeout(timeout).ok()?
}

/// Logs a usage error and exits with 0. The usual exit code, 2, would make most agents refuse every call.
pub fn misused(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    let store = anchor(&Global::default().store(&Config::default()));
    log(store.as_deref(), error.to_string().lines().next().unwrap_or_default());
    ExitCode::SUCCESS
}

/// The file that the log goes beside.
fn anchor(location: &driftgate_api::Result<Location>) -> Option<PathBuf> {
    location.as_ref().map_or_else(|_| Location::usual().ok()?.anchor(), Location::anchor)
}

fn log(store: Option<&Path>, message: &str) {
    let _ = store.map(|store| failures::append(store, Timestamp::now().into(), message));
}

struct Job {
    options: Options,
    location: driftgate_api::Result<Location>,
    /// Whether a repository's `driftgate.toml` applies.
    is_tunable: bool,
}

impl Job {
    fn decide(
        self,
        config: driftgate_config::Result<Config>,
        progress: &Sender<Progress>,
    ) -> Result<Reply> {
        let (agent, mut payload) = (self.options.agent, Vec::new());
        std::io::stdin().read_to_end(&mut payload)?;
        let event = HookEvent::of(&payload);
        let _ = progress.send(Progress::Payload(payload.as_slice().into(), event.clone()));
        let store = &self.location?;
        let mut config = config?;
        if let Some(folder) = event
            .folder(agent)
            .map(PathBuf::from)
            .or(std::env::current_dir().ok())
            .filter(|_| self.is_tunable)
        {
            // The agent can write that file, and must not get rid of the gate by breaking it.
            match config.tuned_at(&folder) {
                Ok(tuned) => config = tuned,
                Err(error) => log(store.anchor().as_deref(), &format!("ignored {error}")),
            }
        }
        let _ = progress.send(Progress::Settings(config.gate));

        let reader = Reader::new(store, &config);
        let mut api = connect(store, config, Purpose::Gate)?;
        let mut message = Message::of_hook(&reader, agent, &payload, Timestamp::now())
            .context("the payload cannot be read")?;
        message.can_warn = event.can_warn(agent);
        message.tags = self
            .options
            .run
            .map_or(Ok(UserAttributes::default()), |json| serde_json::from_str(&json))
            .context("bad --run")?;
        if let Some(mode) = event.mode(agent) {
            message.envelope.context.mode = Some(mode);
        }
        api.act_for(Caller { run: Some(message.run_name().id), ..Caller::default() });
        Ok(message.ask_gate(&reader, &mut *api)?)
    }
}
