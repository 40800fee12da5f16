//! `driftgate doctor`: which sources were seen, what they lack, and the setting that would supply it.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_agents::status::Status;
use driftgate_analysis::project::overlap::Suggestion;
use driftgate_api::doctor::{
    AgentReport, DoctorReport, FormatChange, GateFailures, SourceCoverage,
};
use driftgate_engine::ingest::Inputs;
use driftgate_engine::{failures, has_unknown_logs};
use driftgate_model::batch::Source;
use serde::Serialize;

use super::setup::status;
use crate::Exit;
use crate::args::ReportFormat;
use crate::context::Context;
use crate::output::style::{CAUTION, COMMAND, FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

#[derive(Serialize)]
struct WithHooks {
    #[serde(flatten)]
    report: DoctorReport,
    hooks: Vec<Status>,
}

pub fn run(options: &Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let report = || {
        // Hooks log their failures on this machine, wherever the store is.
        let gate_failures = failures::summary(&context.store);
        anyhow::Ok(DoctorReport { gate_failures, ..context.api_to_read()?.doctor()? })
    };
    if options.format == ReportFormat::Json {
        output::json(out, &WithHooks { report: report()?, hooks: status::of_all(context)? })?;
        return Ok(Exit::Success);
    }
    // These need no store, and matter most when that cannot be read.
    write_places(out, context)?;
    status::write_all(out, &status::of_all(context)?)?;
    if let Some(GateFailures { path, count, last }) = &failures::summary(&context.store) {
        let heading = format!("Hooks have logged {}", text::count(*count, "failure"));
        writeln!(
            out,
            "\n{} in {}. The last:\n  {}",
            paint(CAUTION, heading),
            text::clean(&path.to_string_lossy()),
            text::clean(last)
        )?;
    }
    let report = report()?;
    write_format_changes(out, &report.format_changes)?;
    for agent in &report.agents {
        write_agent(out, agent, context)?;
    }
    write_aliases(out, &report.suggested_aliases)?;
    if report.agents.is_empty() {
        writeln!(
            out,
            "\nNo source has been seen yet. {} reads the session folders above,",
            paint(COMMAND, context.command("serve"))
        )?;
        writeln!(
            out,
            "and takes OpenTelemetry at http://127.0.0.1:4318. `driftgate setup AGENT` prints an agent's settings."
        )?;
    }
    Ok(Exit::Success)
}

fn write_places(out: &mut dyn Write, context: &Context) -> Result<()> {
    let (folders, mut table) = (Inputs::agent_folders(), Table::new(["", "", ""]));
    let configs = context.config.origin.files().map(|file| ("config", file));
    if context.store.file().is_none() {
        table.row([paint(FAINT, "store"), context.store.to_string(), String::new()]);
    }
    let store = context.store.file().map(std::path::PathBuf::from);
    for (what, path) in store
        .iter()
        .map(|file| ("store", file))
        .chain(configs)
        .chain(folders.paths().iter().map(|folder| ("sessions", folder)))
    {
        let state = if !path.exists() {
            paint(FAINT, "does not exist")
        } else if what == "sessions" && has_unknown_logs(path) {
            paint(CAUTION, "its newest logs are of no known format")
        } else {
            String::new()
        };
        table.row([paint(FAINT, what), text::clean(&path.to_string_lossy()), state]);
    }
    Ok(table.write(out, 0)?)
}

fn write_format_changes(out: &mut dyn Write, changes: &[FormatChange]) -> Result<()> {
    if !changes.is_empty() {
        let heading = "A format seems to have changed, so figures may be too low";
        writeln!(out, "\n{}. Upgrade driftgate. This one does not read:", paint(CAUTION, heading))?;
    }
    for FormatChange { agent, unread, files, example } in changes {
        let agent = agent.as_deref().unwrap_or("an agent");
        let files = text::count(*files, "file");
        let line = format!("{agent}'s {unread}, in {files} such as {example}");
        writeln!(out, "  {}", text::clean(&line))?;
    }
    Ok(())
}

fn write_aliases(out: &mut dyn Write, suggestions: &[Suggestion]) -> Result<()> {
    if !suggestions.is_empty() {
        let heading = paint(CAUTION, "Some projects seem to be one repository");
        writeln!(out, "\n{heading}. To give them one history, add this to your own config:")?;
        writeln!(out, "  {}", paint(COMMAND, "[projects]"))?;
    }
    for Suggestion { project, same_as, files, shared_files } in suggestions {
        // A JSON string is a TOML string too.
        let [old, new] = [project, same_as].map(|name| serde_json::json!(text::clean(name)));
        let evidence = format!("# they share {shared_files} of its {files} files");
        writeln!(
            out,
            "  {}  {}",
            paint(COMMAND, format!("{old} = {new}")),
            paint(FAINT, evidence)
        )?;
    }
    Ok(())
}

fn write_agent(out: &mut dyn Write, agent: &AgentReport, context: &Context) -> Result<()> {
    writeln!(out, "\n{}", paint(STRONG, text::clean(&agent.agent)))?;
    let mut routes = Table::new(["", "", ""]);
    for seen in &agent.routes {
        let (name, amount) = match seen.used {
            None if seen.route == Source::Gate.name() => {
                ("the gate".to_owned(), text::count(seen.records, "event"))
            }
            None => ("session files".to_owned(), text::count(seen.records, "line")),
            Some(used) => (
                format!("OTLP {}", seen.route),
                format!("{}, {used} of use", text::count(seen.records, "record")),
            ),
        };
        let when = format!(
            "last seen {}, first on {}",
            text::age(context.now.since(seen.last_seen_at)),
            context.date(seen.first_seen_at)
        );
        routes.row([name, amount, when]);
    }
    routes.write(out, 2)?;
    agent.coverage.iter().try_for_each(|coverage| write_coverage(out, coverage))?;
    if agent.coverage.is_empty() {
        writeln!(
            out,
            "  {}{}",
            paint(CAUTION, "No session yet"),
            agent.remedy.as_ref().map_or(".".to_owned(), |remedy| format!(": {remedy}."))
        )?;
    }
    Ok(())
}

fn write_coverage(out: &mut dyn Write, coverage: &SourceCoverage) -> Result<()> {
    let name = |source: &Source| match (source, &coverage.dialect) {
        (Source::File, _) => "session files".to_owned(),
        (Source::Stream, _) => "printed streams".to_owned(),
        (Source::Atif, _) => "ATIF trajectories".to_owned(),
        (Source::Gate, _) => "the gate".to_owned(),
        (Source::Otlp, Some(dialect)) => format!("OTLP ({dialect})"),
        (Source::Otlp, None) => "OTLP metrics".to_owned(),
    };
    let sources = coverage.sources.iter().map(name).collect::<Vec<_>>().join(" and ");
    let state = if coverage.gaps.is_empty() {
        ": nothing is unknown."
    } else {
        ". Unknown, or known only in part:"
    };
    writeln!(out, "  {} from {sources}{state}", text::count(coverage.sessions, "session"))?;
    for gap in &coverage.gaps {
        let share = (gap.sessions < coverage.examined)
            .then(|| format!(" (in {} of the last {})", gap.sessions, coverage.examined));
        let reason = gap.reason.split("; ").next().unwrap_or_default();
        let remedy =
            gap.remedy.as_deref().map_or(paint(FAINT, "no setting supplies it"), |remedy| {
                paint(COMMAND, text::clean(remedy))
            });
        writeln!(out, "    {}{}", gap.metrics.join(", "), share.unwrap_or_default())?;
        writeln!(out, "      {} → {remedy}", text::clean(reason))?;
    }
    Ok(())
}
