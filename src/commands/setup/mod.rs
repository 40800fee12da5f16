//! `driftgate setup`: prints, writes or removes the settings that connect an agent.

mod everything;
pub mod status;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum};
use driftgate_agents::setup::{Change, DEFAULT_ENDPOINT, Setup, Telemetry};
use driftgate_agents::status::{Status, exceptions};
use driftgate_config::Endpoint;
use driftgate_engine::Location;
use driftgate_model::Agent;
use driftgate_system::install;
use serde::Serialize;

use crate::Exit;
use crate::args::ReportFormat;
use crate::context::Context;
use crate::output::style::{CAUTION, COMMAND, STRONG, paint};
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    #[arg(help = format!("{} [default: all that are installed, and the daemon]", Agent::choices()))]
    agent: Option<Agent>,
    /// Merge them into the agent's settings, with a backup
    #[arg(long)]
    write: bool,
    /// Take out what --write put in
    #[arg(long, conflicts_with = "write")]
    pub remove: bool,
    /// Whose settings: yours, or those of the project in this folder
    #[arg(long, value_enum, default_value_t)]
    scope: Scope,
    /// Also turn on the agent's telemetry, which carries commands, prompts or output to the daemon
    #[arg(long, conflicts_with = "no_otlp")]
    otlp: bool,
    /// Where the daemon takes OTLP over HTTP; implies --otlp [default: as it was last set up, or http://127.0.0.1:4318]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Take out the telemetry that --otlp turned on
    #[arg(long)]
    no_otlp: bool,
    /// Also show `driftgate status` in Claude Code's status line, unless you have one
    #[arg(long, conflicts_with = "remove")]
    status_line: bool,
    /// Leave the daemon's service alone
    #[arg(long, conflicts_with = "agent")]
    no_service: bool,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Scope {
    #[default]
    User,
    Project,
}

/// What `setup` did, and the status of the agent's hooks afterwards.
#[derive(Serialize)]
struct Report {
    /// Without `--write` or `--remove`, what each file needs.
    settings: Vec<Snippet>,
    changes: Vec<Changed>,
    /// Sentences on the agent's telemetry.
    notes: Vec<String>,
    hooks: Status,
}

/// The settings that one file needs.
#[derive(Serialize)]
struct Snippet {
    path: PathBuf,
    text: String,
}

/// A file that was written or deleted.
#[derive(Serialize)]
struct Changed {
    path: PathBuf,
    deleted: bool,
    backup: Option<PathBuf>,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    if options.status_line && options.scope == Scope::Project {
        bail!("a project's status line would replace your colleagues' own; use --scope user");
    }
    require_lasting_install(&options)?;
    let Some(agent) = options.agent else { return everything::run(&options, context, out) };
    let setup = setup_of(agent, &options, context)?;
    let plan =
        if options.write || options.remove { setup.plan(options.remove)? } else { Vec::new() };
    let report = perform(&setup, plan, &options)?;
    match options.format {
        ReportFormat::Json => output::json(out, &report)?,
        ReportFormat::Table => write_report(out, agent, &report, &options, context)?,
    }
    Ok(Exit::Success)
}

/// Hooks name this very program, so they last only as long as it stays where it is.
fn require_lasting_install(options: &Options) -> Result<()> {
    match install::runner_of(&std::env::current_exe()?) {
        Some(runner) if !options.remove => bail!(
            "this driftgate is in the cache of {runner}, and hooks that start it would gate nothing once that is emptied; install driftgate, and run `setup` from there"
        ),
        _ => Ok(()),
    }
}

/// Makes the planned changes, or without `--write` and `--remove` only reports the settings.
fn perform(setup: &Setup, plan: Vec<Change>, options: &Options) -> Result<Report> {
    let (mut settings, mut changes, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    if options.write || options.remove {
        for change in plan {
            notes.extend(telemetry_note(&change));
            if change.is_needed() {
                let backup = change.apply()?;
                changes.push(Changed {
                    path: change.path,
                    deleted: change.after.is_none(),
                    backup,
                });
            }
        }
    } else {
        settings.extend(setup.snippets()?.into_iter().map(|(path, text)| Snippet { path, text }));
    }
    if !options.remove
        && let Telemetry::On(endpoint) = &setup.telemetry
    {
        let endpoint = text::shell_word(endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT));
        notes.extend(setup.why_no_telemetry(&endpoint));
    }
    if options.status_line && (options.agent.is_some() || setup.agent == Agent::ClaudeCode) {
        notes.extend(setup.why_no_status_line());
    }
    let hooks = Status::of(setup.agent, &std::env::current_dir()?, &setup.command);
    Ok(Report { settings, changes, notes, hooks })
}

fn setup_of(agent: Agent, options: &Options, context: &Context) -> Result<Setup> {
    let endpoint = options.endpoint.clone().map(Endpoint::try_from).transpose();
    let endpoint = endpoint.map_err(|cause| anyhow!("bad --endpoint: {cause}"))?;
    let telemetry = match endpoint {
        _ if options.no_otlp => Telemetry::Off,
        Some(Endpoint(url)) => Telemetry::On(Some(url)),
        None if !options.otlp => Telemetry::AsBefore,
        None if matches!(context.store, Location::Server(_)) => {
            bail!("the daemon is elsewhere, so --otlp needs --endpoint with its address")
        }
        None => Telemetry::On(None),
    };
    let mut command = context.hook_command(&context.store)?;
    let project = (options.scope == Scope::Project).then(std::env::current_dir).transpose()?;
    // A project's settings are shared with people who installed driftgate in another folder, so
    // the hooks name it without a path if that starts this same program.
    let on_path = driftgate_agents::on_path("driftgate").and_then(|path| path.canonicalize().ok());
    if project.is_some() && on_path == Path::new(&command.program).canonicalize().ok() {
        command.program = "driftgate".to_owned();
    }
    if let Some(variable) =
        context.store.needed_variable(context.config.server.as_ref()).filter(|_| !options.remove)
    {
        tracing::warn!(
            "the hooks hold no secret, so the agent must be started with {variable} set; a token can instead go under [server] in your config"
        );
    }
    Ok(Setup { agent, command, project, telemetry, status_line: options.status_line })
}

/// A sentence on what a change does to the agent's telemetry, if the user needs to know.
fn telemetry_note(change: &Change) -> Option<String> {
    let path = shown(&change.path);
    if change.drops_telemetry {
        return Some(format!(
            "Took the telemetry that setup had added out of {path}. The gate needs none; --otlp turns it on."
        ));
    }
    change.keeps_own_telemetry.then(|| {
        format!(
            "The agent has telemetry settings of its own, so those in {path} were left as they are."
        )
    })
}

fn write_report(
    out: &mut dyn Write,
    agent: Agent,
    report: &Report,
    options: &Options,
    context: &Context,
) -> Result<()> {
    for Snippet { path, text } in &report.settings {
        writeln!(out, "{}\n{}\n", paint(STRONG, format!("In {}:", shown(path))), text.trim())?;
    }
    for Changed { path, deleted, backup } in &report.changes {
        let backup = backup.as_ref().map(|it| format!(", and kept the original as {}", shown(it)));
        let verb = if *deleted { "Deleted" } else { "Wrote" };
        writeln!(out, "{verb} {}{}.", shown(path), backup.unwrap_or_default())?;
    }
    if !options.write && !options.remove {
        writeln!(out, "Add {} to put this in place, with a backup.", paint(COMMAND, "--write"))?;
    } else if report.changes.is_empty() && options.write {
        writeln!(out, "It is set up already.")?;
    } else if report.changes.is_empty() {
        writeln!(out, "There was nothing to remove.")?;
    }
    report.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;

    let hooks = &report.hooks;
    status::write_unasked_telemetry(out, hooks, 0)?;
    if options.remove {
        for file in &hooks.files {
            writeln!(out, "There are still hooks in {}.", shown(file))?;
        }
    } else if hooks.installed && !hooks.will_run {
        writeln!(out, "{}", paint(CAUTION, "The hooks are installed, but will not run:"))?;
        status::write_problems(out, hooks, 2)?;
    } else {
        if options.write {
            writeln!(
                out,
                "The agent's next session goes through the gate; {} lists what it does.",
                paint(COMMAND, context.command("decisions"))
            )?;
        }
        writeln!(out, "{}", exceptions(agent))?;
    }
    Ok(())
}

fn shown(path: &Path) -> String {
    text::clean(&path.to_string_lossy())
}
