//! `driftgate show`: one session, as a timeline and its metrics.

mod timeline;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::metrics;
use driftgate_api::timeline::Timeline;
use driftgate_api::view::{self, SessionDetail};
use driftgate_model::gate::{Action, Logged};
use driftgate_model::{Basis, Session};

use super::decisions;
use crate::Exit;
use crate::args::Format;
use crate::context::Context;
use crate::output::style::{FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// The session's id, or as much of its start as is unambiguous
    session: String,
    /// Only prompts and the steps that failed or are marked
    #[arg(long)]
    marked: bool,
    /// The agent, should two have a session of that id
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(options: &Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let mut api = context.api_to_read()?;
    let session = api.session(options.session.clone(), options.agent.clone())?;
    let logged = api.decisions_on(session.key.clone())?;
    let mut timeline = api.timeline(session.key.clone())?;
    timeline.steps.retain(|step| !options.marked || timeline::stands_out(step));
    match options.format {
        Format::Json => output::json(
            out,
            &SessionDetail {
                session: (&session).into(),
                timeline: &timeline.steps,
                decisions: view::decisions(&logged),
            },
        )?,
        Format::Csv => timeline::write_csv(out, &timeline.steps)?,
        Format::Table => {
            write_heading(out, &session, &timeline, context)?;
            timeline::write_table(out, &timeline, context)?;
            write_decisions(out, &logged, context)?;
            write_metrics(out, &session)?;
        }
    }
    Ok(Exit::Success)
}

fn write_heading(
    out: &mut dyn Write,
    session: &Session,
    timeline: &Timeline,
    context: &Context,
) -> Result<()> {
    let version =
        session.agent_version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let facts = [
        Some(format!("{}{version}", session.key.agent)),
        session.model.clone(),
        session.effort.as_ref().map(|effort| format!("effort {effort}")),
        session.project.as_ref().map(|project| format!("in {project}")),
        session.work.branch.as_ref().map(|branch| format!("on {branch}")),
        Some(context.minute(session.started_at)),
    ];
    let labels = session.labels.iter().map(|(key, value)| format!("{key}={value}"));
    writeln!(out, "{}", paint(STRONG, format!("Session {}", text::clean(&session.key.id))))?;
    writeln!(
        out,
        "{}",
        text::clean(&facts.into_iter().flatten().chain(labels).collect::<Vec<_>>().join(" · "))
    )?;
    if timeline.is_pruned {
        writeln!(out, "Its events were pruned. The metrics are those that it had then.")?;
    }
    if timeline.is_fork {
        writeln!(
            out,
            "A fork: the history that it repeats counts in the original, and is left out here."
        )?;
    }
    Ok(writeln!(out)?)
}

fn write_decisions(out: &mut dyn Write, logged: &[Logged], context: &Context) -> Result<()> {
    if logged.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{}", paint(STRONG, "Gate"))?;
    let mut table = Table::new(["", "", ""]);
    for (_, entry) in logged {
        let why = if entry.action == Action::Refuse {
            String::new()
        } else {
            text::wrap(&text::clean(&entry.announcement()))
        };
        table.row([
            paint(FAINT, context.local(entry.time, "%H:%M:%S")),
            decisions::action(entry),
            why,
        ]);
    }
    Ok(table.write(out, 2)?)
}

fn write_metrics(out: &mut dyn Write, session: &Session) -> Result<()> {
    const COLUMNS: usize = 3;
    let mut values = text::Values::default();
    let mut known: Vec<[String; 2]> = Vec::new();
    let mut notes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for metric in metrics::of_sessions([session]) {
        let Some(reading) = session.readings.get(metric.name) else { continue };
        if let Some(reason) = metrics::why_unknown(metric.name, reading) {
            notes.entry(format!("unknown, as {reason}")).or_default().push(metric.name);
            continue;
        }
        known.push([text::clean(metric.name), values.of(metric, session)]);
        let Ok(measure) = reading else { continue };
        let lack =
            measure.shortfall.as_ref().map(|lack| format!(", as {lack}")).unwrap_or_default();
        let note = match measure.basis {
            Some(Basis::Text) => "estimated from the thinking text",
            Some(Basis::Signature(_)) => {
                "estimated from signatures, as the thinking text is hidden"
            }
            Some(Basis::LowerBound) => "lower bounds",
            Some(Basis::Partial) => "compared only with their like",
            Some(Basis::Reported) | None => continue,
        };
        notes.entry(format!("{note}{lack}")).or_default().push(metric.name);
    }

    writeln!(out, "\n{}", paint(STRONG, "Metrics"))?;
    let mut table = Table::new(["", ">", ""].repeat(COLUMNS));
    let rows = known.len().div_ceil(COLUMNS);
    for row in 0..rows {
        let cells = known.iter().skip(row).step_by(rows);
        table.row(cells.flat_map(|[name, value]| [name.clone(), value.clone(), String::new()]));
    }
    table.write(out, 2)?;
    for (note, names) in notes {
        writeln!(out, "  {}", paint(FAINT, text::clean(&format!("{}: {note}", names.join(", ")))))?;
    }
    Ok(())
}
