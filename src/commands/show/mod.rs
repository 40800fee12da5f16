//! `driftgate show`: one session, as a timeline and its metrics.

mod timeline;

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::metrics;
use driftgate_analysis::trajectory::Trajectory;
use driftgate_engine::view::{self, SessionDetail};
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
    let mut engine = context.engine_to_read()?;
    let (session, trajectory) = engine.session(&options.session, options.agent.as_deref())?;
    let logged = engine.decisions_on(&session.key)?;
    let mut steps = view::timeline(&trajectory);
    steps.retain(|step| !options.marked || timeline::stands_out(step));
    match options.format {
        Format::Json => output::json(
            out,
            &SessionDetail {
                session: (&session).into(),
                timeline: &steps,
                decisions: view::decisions(&logged),
            },
        )?,
        Format::Csv => timeline::write_csv(out, &steps)?,
        Format::Table => {
            write_heading(out, &session, &trajectory, context)?;
            timeline::write_table(out, &steps, trajectory.cwd(), context)?;
            write_decisions(out, &logged, context)?;
            write_metrics(out, &session)?;
        }
    }
    Ok(Exit::Success)
}

fn write_heading(
    out: &mut dyn Write,
    session: &Session,
    trajectory: &Trajectory,
    context: &Context,
) -> Result<()> {
    let version =
        session.agent_version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let facts = [
        Some(format!("{}{version}", session.key.agent)),
        session.model.clone(),
        session.effort.as_ref().map(|effort| format!("effort {effort}")),
        session.project.as_ref().map(|project| format!("in {project}")),
        Some(context.minute(session.started_at)),
    ];
    let labels = session.labels.iter().map(|(key, value)| format!("{key}={value}"));
    writeln!(out, "{}", paint(STRONG, format!("Session {}", text::clean(&session.key.id))))?;
    writeln!(
        out,
        "{}",
        text::clean(&facts.into_iter().flatten().chain(labels).collect::<Vec<_>>().join(" · "))
    )?;
    if trajectory.is_pruned {
        writeln!(out, "Its events were pruned. The metrics are those that it had then.")?;
    }
    if trajectory.inherited_steps > 0 {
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
            text::wrap(&text::clean(&decisions::message(entry)))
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
