//! `driftgate setup` with no agent: every agent on this machine, and the daemon as a service.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use driftgate_agents::service::{Daemon, Service};
use driftgate_agents::setup::{Change, is_on_this_machine};
use driftgate_collector::discover;
use driftgate_engine::Location;
use driftgate_model::Agent;
use serde::Serialize;

use super::{Options, Report, Scope, perform, setup_of, shown, write_report};
use crate::Exit;
use crate::args::ReportFormat;
use crate::context::Context;
use crate::output;
use crate::output::style::{COMMAND, STRONG, paint};

#[derive(Serialize)]
struct Everything {
    agents: Vec<Report>,
    /// Without `--write` or `--remove`, the files that `--write` would create or change.
    would_change: Vec<PathBuf>,
    service: ServiceReport,
}

#[derive(Default, Serialize)]
struct ServiceReport {
    /// The service's file, unless there is to be no service.
    path: Option<PathBuf>,
    started: bool,
    /// What was done, or why it was not.
    note: Option<String>,
}

/// What is to happen to the daemon's service.
enum ServicePlan {
    Edit(Service, Change),
    Skip(Option<String>),
}

pub(super) fn run(options: &Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    // Every file is read and checked before any is changed.
    let mut plans = Vec::new();
    for agent in Agent::ALL.into_iter().filter(|it| options.remove || is_on_this_machine(*it)) {
        let setup = setup_of(agent, options, context)?;
        let changes = setup.plan(options.remove)?;
        if !options.remove || changes.iter().any(Change::is_needed) {
            plans.push((setup, changes));
        }
    }
    let service = plan_service(options, context)?;
    let is_dry_run = !options.write && !options.remove;
    let mut edits: Vec<(PathBuf, &str)> = Vec::new();
    for (setup, changes) in plans.iter().filter(|_| is_dry_run) {
        let needed = changes.iter().filter(|change| change.is_needed());
        edits.extend(needed.map(|change| (change.path.clone(), setup.agent.title())));
    }
    if let ServicePlan::Edit(_, change) = &service
        && is_dry_run
        && change.is_needed()
    {
        edits.push((change.path.clone(), "the daemon, from login on"));
    }

    let found: Vec<Agent> = plans.iter().map(|(setup, _)| setup.agent).collect();
    let agents = plans.into_iter().map(|(setup, changes)| perform(&setup, changes, options));
    let everything = Everything {
        agents: agents.collect::<Result<_>>()?,
        would_change: edits.iter().map(|(path, _)| path.clone()).collect(),
        service: perform_service(service, options)?,
    };
    match options.format {
        ReportFormat::Json => output::json(out, &everything)?,
        ReportFormat::Table => {
            if is_dry_run {
                write_plan(out, &found, &edits)?;
            } else {
                write_results(out, &found, &everything, options, context)?;
            }
            everything.service.note.iter().try_for_each(|note| writeln!(out, "{note}"))?;
        }
    }
    Ok(Exit::Success)
}

fn plan_service(options: &Options, context: &Context) -> Result<ServicePlan> {
    let skip = |why: &str| Ok(ServicePlan::Skip((!options.remove).then(|| why.to_owned())));
    if options.no_service || options.scope == Scope::Project {
        return Ok(ServicePlan::Skip(None));
    }
    if !options.remove && !matches!(context.store, Location::File(_)) {
        return skip(&match Service::find()?.filter(|service| service.path.exists()) {
            None => "The store is shared, so no daemon is set up on this machine.".to_owned(),
            Some(service) => format!(
                "The store is shared, but {} still starts a daemon here. To stop that, run `driftgate setup --remove` and then this again.",
                shown(&service.path)
            ),
        });
    }
    let Some(service) = Service::find()? else {
        return skip(
            "There is no systemd or launchd here to run the daemon. The hooks work without it; `driftgate serve` starts it.",
        );
    };
    let command = context.hook_command(&context.store)?;
    let daemon = Daemon { command: &command, variables: variables() };
    Ok(match service.plan((!options.remove).then_some(&daemon))? {
        Some(change) => ServicePlan::Edit(service, change),
        None => ServicePlan::Skip(Some(format!(
            "{} is your own, and is left as it is.",
            shown(&service.path)
        ))),
    })
}

/// The variables that are set here, and that move the store, the config or an agent's logs.
fn variables() -> Vec<(String, String)> {
    let names =
        RefCell::new(BTreeSet::from(["XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(String::from)));
    discover::agent_folders(None, |name| {
        names.borrow_mut().insert(name.to_owned());
        std::env::var_os(name)
    });
    let with_value = |name: String| {
        let value = std::env::var(&name).ok()?;
        // The service starts in another folder.
        let folder = std::path::absolute(&value).ok().filter(|path| path.is_dir());
        Some((name, folder.map_or(value, |folder| folder.display().to_string())))
    };
    names.into_inner().into_iter().filter_map(with_value).collect()
}

/// A manager that refuses, as in a container, does not undo the hooks, which need no daemon.
fn perform_service(plan: ServicePlan, options: &Options) -> Result<ServiceReport> {
    let (service, change) = match plan {
        ServicePlan::Edit(service, change) => (service, change),
        ServicePlan::Skip(note) => return Ok(ServiceReport { note, ..ServiceReport::default() }),
    };
    let file = shown(&service.path);
    let mut report = ServiceReport { path: Some(service.path.clone()), ..ServiceReport::default() };
    if options.write {
        change.apply()?;
        let started = service.start();
        report.started = started.is_ok();
        report.note = Some(match started {
            Ok(()) => format!(
                "The daemon runs now and from each login, by {file}. Its dashboard is at http://127.0.0.1:4318/."
            ),
            Err(cause) => format!("Wrote {file}, but the daemon was not started: {cause}"),
        });
    } else if options.remove && change.is_needed() {
        let stopped = service.stop();
        change.apply()?;
        report.note = Some(match stopped {
            Ok(()) => format!("Stopped the daemon, and deleted {file}. The store is kept."),
            Err(cause) => format!("Deleted {file}, but the daemon was not stopped: {cause}"),
        });
    }
    Ok(report)
}

fn write_plan(out: &mut dyn Write, found: &[Agent], edits: &[(PathBuf, &str)]) -> Result<()> {
    write_found(out, found)?;
    if edits.is_empty() {
        writeln!(out, "There is nothing to change.")?;
    } else {
        writeln!(out, "{} would change, with backups:", paint(COMMAND, "--write"))?;
        for (path, purpose) in edits {
            writeln!(out, "  {}  ({purpose})", shown(path))?;
        }
        let one = paint(COMMAND, "driftgate setup AGENT");
        writeln!(
            out,
            "{one} prints the exact settings, and {} undoes it all.",
            paint(COMMAND, "--remove")
        )?;
    }
    if found.contains(&Agent::ClaudeCode) {
        let flag = paint(COMMAND, "--status-line");
        writeln!(
            out,
            "Add {flag} to see the verdict and today's spend in Claude Code's status line."
        )?;
    }
    Ok(())
}

fn write_found(out: &mut dyn Write, found: &[Agent]) -> Result<()> {
    if found.is_empty() {
        writeln!(
            out,
            "Found no agent on the PATH or in your home folder; `driftgate setup AGENT` sets one up all the same."
        )?;
    } else {
        writeln!(out, "Found {}.", Vec::from_iter(found.iter().map(|it| it.title())).join(", "))?;
    }
    Ok(())
}

fn write_results(
    out: &mut dyn Write,
    found: &[Agent],
    everything: &Everything,
    options: &Options,
    context: &Context,
) -> Result<()> {
    if found.is_empty() && options.remove {
        writeln!(out, "No agent has hooks to remove.")?;
    } else if found.is_empty() {
        write_found(out, found)?;
    }
    for (agent, report) in found.iter().zip(&everything.agents) {
        writeln!(out, "{}", paint(STRONG, agent.title()))?;
        write_report(out, *agent, report, options, context)?;
        writeln!(out)?;
    }
    Ok(())
}
